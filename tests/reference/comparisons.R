# Writes comparisons.json: nested models, with R's anova and with robust Wald tests.
# Run it from this folder, with LEASTWISE_DATA set. It needs sandwich and jsonlite.

pair <- function(file, ours, small, large, weights = NULL, cluster = NULL) {
  list(file = file, ours = ours, small = small, large = large, weights = weights, cluster = cluster)
}
pairs <- list(
  pair("textbook/wage1.csv",
       c("log(wage) ~ educ + exper", "log(wage) ~ female * educ + exper + exper^2"),
       log(wage) ~ educ + exper, log(wage) ~ female * educ + exper + I(exper^2)),
  pair("textbook/ToothGrowth.csv", c("len ~ supp + dose", "len ~ supp * C(dose)"),
       len ~ supp + dose, len ~ supp * factor(dose)),
  pair("mtcars.csv", c("mpg ~ I(wt + drat)", "mpg ~ wt + drat + hp"),
       mpg ~ I(wt + drat), mpg ~ wt + drat + hp, weights = "disp"),
  pair("marketing.csv", c("sales ~ youtube", "sales ~ poly(youtube, 3)"),
       sales ~ youtube, sales ~ poly(youtube, 3)),
  pair("Fish.csv", c("Weight ~ Width - 1", "Weight ~ Species + Width"),
       Weight ~ Width - 1, Weight ~ Species + Width),
  pair("textbook/anorexia.csv", c("Postwt ~ Treat - 1", "Postwt ~ Prewt * Treat"),
       Postwt ~ Treat - 1, Postwt ~ Prewt * Treat, weights = "Prewt"),
  pair("textbook/wagepan.csv", c("lwage ~ union + year", "lwage ~ union + married + C(year)"),
       lwage ~ union + year, lwage ~ union + married + factor(year), cluster = "nr")
)

# The smaller model's columns, in terms of the larger's, span the coefficients that it allows.
wald <- function(small, large, covariance, freedom) {
  allowed <- qr.coef(qr(model.matrix(large)), model.matrix(small))
  restrictions <- t(qr.Q(qr(allowed), complete = TRUE)[, -seq_len(ncol(allowed)), drop = FALSE])
  values <- restrictions %*% coef(large)
  count <- nrow(restrictions)
  f <- drop(t(values) %*% solve(restrictions %*% covariance %*% t(restrictions), values)) / count
  list(degrees_of_freedom = count, f_value = f, p_value = pf(f, count, freedom, lower.tail = FALSE))
}

describe <- function(one) {
  rows <- read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), one$file), fileEncoding = "UTF-8-BOM")
  rows$w <- if (is.null(one$weights)) 1 else rows[[one$weights]]
  fits <- lapply(list(one$small, one$large), function(f) lm(f, rows, weights = w))
  small <- fits[[1]]
  large <- fits[[2]]
  classical <- anova(small, large)
  tests <- list(
    classical = list(
      degrees_of_freedom = classical$Df[2], f_value = classical$F[2], p_value = classical$`Pr(>F)`[2]
    ),
    hc3 = wald(small, large, sandwich::vcovHC(large, "HC3"), large$df.residual)
  )
  if (!is.null(one$cluster)) {
    clusters <- rows[[one$cluster]]
    covariance <- sandwich::vcovCL(large, clusters, type = "HC1")
    tests$cluster <- wald(small, large, covariance, length(unique(clusters)) - 1)
  }
  list(
    file = one$file, formulas = one$ours, weights = one$weights, cluster = one$cluster,
    r_squared = sapply(fits, function(fit) summary(fit)$r.squared),
    aic = sapply(fits, AIC), tests = tests
  )
}

jsonlite::write_json(lapply(pairs, describe), "comparisons.json",
                     auto_unbox = TRUE, digits = NA, pretty = TRUE, null = "null")
