# Writes groups.json: lm on each group's rows of real tables, with errors from sandwich.
# Run it from this folder, with LEASTWISE_DATA set. It needs sandwich and jsonlite.
library(sandwich)

read <- function(file) read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), file))

case <- function(file, formula, by, in_r = formula, weights = NULL, errors = "classical") {
  table <- read(file)
  table$.weights <- if (is.null(weights)) 1 else table[[weights]]
  groups <- split(table, table[by], drop = TRUE, lex.order = TRUE)
  fits <- lapply(unname(groups), function(rows) {
    fit <- lm(as.formula(in_r), rows, weights = .weights)
    covariance <- if (errors == "classical") vcov(fit) else vcovHC(fit, toupper(errors))
    list(
      keys = I(unlist(rows[1, by], use.names = FALSE)),
      coefficients = unname(coef(fit)),
      std_errors = unname(sqrt(diag(covariance))),
      rows = nobs(fit),
      r_squared = summary(fit)$r.squared,
      residual_std_error = sigma(fit)
    )
  })
  options <- list(by = I(by), std_errors = errors)
  options$weights <- weights
  list(file = file, formula = formula, options = options, fits = fits)
}

cases <- list(
  case("mtcars.csv", "mpg ~ wt + hp", "cyl"),
  case("mtcars.csv", "log(mpg) ~ log(wt)", c("am", "vs"), weights = "carb"),
  case("mtcars.csv", "mpg ~ wt + hp - 1", "am", errors = "hc1"),
  case("textbook/wagepan.csv", "lwage ~ educ + expersq * union", "year", errors = "hc3"),
  case("textbook/wagepan.csv", "lwage ~ educ + C(married, base=0)", c("union", "year"),
       in_r = "lwage ~ educ + factor(married)", weights = "educ", errors = "hc2")
)

jsonlite::write_json(cases, "groups.json", auto_unbox = TRUE, digits = 13)
