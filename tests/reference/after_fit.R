# Covariances, linear hypotheses and influence measures, for tests/postfit/test_hypotheses.py and
# test_residuals.py. Each case is written for R, and then as Leastwise takes it.
suppressMessages({library(car); library(sandwich)})
read <- function(name) read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), name), fileEncoding = "UTF-8-BOM")
SHOWN_ROWS <- 12

case <- function(file, formula, ours, hypothesis, our_hypothesis, multiples, our_combination,
                 weights = NULL, cluster = NULL) {
  rows <- read(file)
  rows$.weight <- if (is.null(weights)) 1 else rows[[weights]]
  environment(formula) <- environment()
  fit <- lm(formula, rows, weights = .weight, na.action = na.exclude)
  complete <- update(fit, na.action = na.omit)
  covariances <- list(classical = vcov(fit), hc1 = vcovHC(complete, "HC1"), hc3 = vcovHC(complete, "HC3"))
  if (!is.null(cluster)) covariances$cluster <- vcovCL(complete, rows[[cluster]], type = "HC1")
  row <- setNames(numeric(length(coef(fit))), names(coef(fit)))
  row[names(multiples)] <- multiples

  under <- function(kind) {
    covariance <- covariances[[kind]]
    freedom <- if (kind == "cluster") length(unique(rows[[cluster]])) - 1 else df.residual(fit)
    test <- linearHypothesis(fit, hypothesis, vcov. = covariance, error.df = freedom, test = "F")
    estimate <- sum(row * coef(fit))
    error <- sqrt(drop(row %*% covariance %*% row))
    list(
      covariance = covariance[lower.tri(covariance, diag = TRUE)],
      test = list(f_value = test$F[2], degrees_of_freedom = test$Df[2], p_value = test$`Pr(>F)`[2]),
      estimate = list(
        estimate = estimate, std_error = error, t_value = estimate / error,
        p_value = 2 * pt(-abs(estimate / error), freedom),
        ci_low = estimate - qt(0.975, freedom) * error, ci_high = estimate + qt(0.975, freedom) * error
      )
    )
  }
  shown <- unique(c(which.max(cooks.distance(fit)), round(seq(1, nrow(rows), length.out = SHOWN_ROWS))))
  measures <- list(
    fitted = fitted(fit), residual = residuals(fit), leverage = hatvalues(fit),
    studentised = rstudent(fit), cooks_distance = cooks.distance(fit)
  )
  is_dropped <- is.na(residuals(fit))
  list(
    file = file, formula = ours, weights = weights, cluster = cluster,
    hypothesis = our_hypothesis, combination = our_combination,
    errors = sapply(names(covariances), under, simplify = FALSE),
    rows = nrow(rows), shown = shown - 1,
    residuals = lapply(measures, function(values) unname(replace(values, is_dropped, NA)[shown]))
  )
}

cases <- list(
  wage1 = case(
    "textbook/wage1.csv",
    log(wage) ~ female + educ + exper + I(exper^2) + tenure + I(tenure^2) + female:educ,
    "log(wage) ~ female + educ + exper + exper^2 + tenure + tenure^2 + female:educ",
    c("exper = 0", "I(exper^2) = 0"), "exper = 0, exper^2 = 0",
    c(female = 1, `female:educ` = 12.5), "female + 12.5 * female:educ", cluster = "tenure"
  ),
  wagepan = case(
    "textbook/wagepan.csv", lwage ~ union + married + expersq + educ, "lwage ~ union + married + expersq + educ",
    c("union = married", "educ = 0.1"), "union = married, 1 = 10 * educ",
    c(union = 0.5, married = 0.5), "(union + married) / 2", weights = "educ", cluster = "nr"
  ),
  anorexia = case(
    "textbook/anorexia.csv", Postwt ~ Prewt + Treat, "Postwt ~ Prewt + C(Treat, base=CBT)",
    c("TreatCont = 0", "TreatFT = 0"), "Treat = 0",
    c(`(Intercept)` = 1, Prewt = 80, TreatFT = 1), "(intercept) + 80 * Prewt + Treat[FT] - Treat[CBT]"
  ),
  mtcars = case(
    "mtcars.csv", mpg ~ wt + log(hp) + qsec, "mpg ~ wt + log(hp) + qsec",
    c("(Intercept) = 50", "wt - log(hp) = 1"), "intercept = 50; wt = log(hp) + 1",
    c(wt = -1, qsec = 3), "3 * qsec - wt", weights = "carb", cluster = "gear"
  ),
  fish = case(
    "Fish.csv", Weight ~ Height + Width - 1, "Weight ~ Height + Width - 1",
    "Height = Width", "Height = Width",
    c(Height = 1, Width = 1), "Height + Width", weights = "Length1", cluster = "Species"
  ),
  mroz = case(
    "textbook/mroz.csv", log(wage) ~ educ + exper + motheduc + fatheduc, "log(wage) ~ educ + exper + motheduc + fatheduc",
    c("motheduc = 0", "fatheduc = 0"), "motheduc = fatheduc = 0",
    c(educ = 4), "educ * 4"
  )
)
jsonlite::write_json(cases, "tests/reference/after_fit.json", auto_unbox = TRUE, digits = NA, pretty = TRUE, null = "null", na = "null")
