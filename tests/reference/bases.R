# Writes bases.json: scale(), poly() and ns() as R computes them, alone and in models.
# Run it from this folder, with LEASTWISE_DATA set. It needs car, sandwich and jsonlite.
library(splines)

samples <- list(
  smooth = sin(1:41) * 10 + 3,
  skewed = exp(5 * cos(1:30)),
  years = 1990 + (1:25)^1.1,
  tied_inside = c(1:6, rep(7, 9), 8:14),
  tied_at_ends = c(rep(0, 12), 1:14, rep(20, 12))
)
of_sample <- function(x) {
  new <- c(min(x) - 2, min(x), quantile(x, c(0.13, 0.5, 0.81), names = FALSE), max(x), max(x) + 3)
  at_new <- function(basis) unname(unclass(predict(basis, new))[, , drop = FALSE])
  splines <- lapply(1:7, function(df) {
    basis <- suppressWarnings(ns(x, df))
    list(knots = sort(c(attr(basis, "knots"), attr(basis, "Boundary.knots"))), at = at_new(basis))
  })
  list(x = x, new = new, splines = splines, poly = at_new(poly(x, 5)))
}

model <- function(file, ours, formula, weights = NULL) {
  list(file = file, ours = ours, formula = formula, weights = weights)
}
models <- list(
  model("textbook/wage1.csv", "log(wage) ~ ns(exper, 4) + poly(tenure, 3) + scale(educ)",
        log(wage) ~ ns(exper, 4) + poly(tenure, 3) + scale(educ)),
  model("textbook/wage1.csv", "wage ~ spline(educ, 4) + female * ns(tenure, df=5)",
        wage ~ ns(educ, 4) + female * ns(tenure, df = 5), "exper"),
  model("marketing.csv", "sales ~ spline(log(youtube), 3) * poly(facebook, 2)",
        sales ~ ns(log(youtube), 3) * poly(facebook, 2)),
  model("textbook/anorexia.csv", "Postwt ~ Treat * spline(Prewt, 2)",
        Postwt ~ Treat * ns(Prewt, 2)),
  model("mtcars.csv", "mpg ~ poly(hp / wt, 2) + poly(disp, 3, raw=TRUE)",
        mpg ~ poly(hp / wt, 2) + poly(disp, 3, raw = TRUE), "carb"),
  model("Fish.csv", "scale(Weight) ~ Species + spline(Length1, 3) + scale(Width) * scale(Height)",
        scale(Weight) ~ Species + ns(Length1, 3) + scale(Width) * scale(Height))
)

# The derivative of the model matrix's mean row. At a repeated knot, the error of a central
# difference is in proportion to its step, so two steps are combined to cancel it.
average_change <- function(fit, rows, name) {
  values <- rows[[name]]
  at <- function(other) {
    rows[[name]] <- other
    matrix <- model.matrix(delete.response(terms(fit)), rows, xlev = fit$xlevels)
    apply(matrix, 2, weighted.mean, w = rows$.weight)
  }
  h <- sd(values) / 1e6
  central <- function(step) (at(values + step) - at(values - step)) / (2 * step)
  2 * central(h) - central(2 * h)
}

of_model <- function(one) {
  path <- file.path(Sys.getenv("LEASTWISE_DATA"), one$file)
  rows <- read.csv(path, stringsAsFactors = TRUE, fileEncoding = "UTF-8-BOM")
  rows$.weight <- if (is.null(one$weights)) 1 else rows[[one$weights]]
  fit <- suppressWarnings(lm(one$formula, rows, weights = .weight))
  tests <- car::Anova(fit)
  numbers <- Filter(function(name) is.numeric(rows[[name]]), all.vars(one$formula[[3]]))
  slopes <- sapply(numbers, function(name) {
    change <- average_change(fit, rows, name)
    c(sum(change * coef(fit)), sqrt(change %*% vcov(fit) %*% change))
  }, simplify = FALSE)
  list(
    file = one$file, formula = one$ours, weights = one$weights,
    estimates = unname(coef(fit)),
    classical = unname(sqrt(diag(vcov(fit)))),
    hc3 = unname(sqrt(diag(sandwich::vcovHC(fit, "HC3")))),
    vifs = unname(diag(solve(cov.wt(model.matrix(fit)[, -1], rows$.weight, cor = TRUE)$cor))),
    term_freedoms = head(tests$Df, -1), term_f_values = head(tests$`F value`, -1),
    slopes = slopes
  )
}

results <- list(samples = lapply(samples, of_sample), models = lapply(models, of_model))
jsonlite::write_json(results, "bases.json", digits = I(17), auto_unbox = TRUE, null = "null")
