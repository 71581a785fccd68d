# Fits with absorbed effects by fixest, on simulated panels. Writes absorbed.json.
library(fixest)
library(splines)
library(jsonlite)
setFixest_notes(FALSE)
set.seed(16)

with_values <- function(panel) {
  n <- nrow(panel)
  unit_effect <- rnorm(max(panel$unit))[panel$unit]
  firm_effect <- rnorm(max(panel$firm))[panel$firm]
  panel$x <- round(rnorm(n) + unit_effect + firm_effect, 2)
  panel$z <- round(rnorm(n) + panel$year / 3, 2)
  panel$g <- sample(c("a", "b", "c"), n, replace = TRUE)
  panel$w <- sample(1:3, n, replace = TRUE)
  signal <- panel$x - panel$z / 2 + (panel$g == "b") + 2 * unit_effect - firm_effect
  panel$y <- round(signal + panel$year / 5 + rnorm(n), 2)
  panel
}

grid <- expand.grid(year = 1:5, unit = 1:30)
grid$firm <- sample(6, nrow(grid), replace = TRUE)
unbalanced <- expand.grid(year = 1:5, unit = 1:60)
unbalanced$firm <- sample(45, nrow(unbalanced), replace = TRUE)
unbalanced <- unbalanced[runif(nrow(unbalanced)) < 0.5, ]
disconnected <- transform(grid, firm = sample(3, nrow(grid), replace = TRUE) + 3 * (unit %% 3))
# A chain: each unit spends its last year at the next unit's firm.
chain <- transform(expand.grid(year = 1:4, unit = 1:60), firm = unit + (year == 4 & unit < 60))
panels <- lapply(
  list(balanced = grid, unbalanced = unbalanced, disconnected = disconnected, chain = chain),
  with_values
)

case <- function(panel, formula, weighted = FALSE) {
  data <- panels[[panel]]
  fit <- feols(
    as.formula(formula), data, weights = if (weighted) ~w, vcov = "iid",
    fixef.tol = 2.3e-12, fixef.iter = 1e6,
    fixef.algo = demeaning_algo(iter_warmup = 0, extraProj = 3) # the default stops early on a chain
  )
  list(
    panel = panel, formula = formula, weighted = weighted, rows = nobs(fit),
    estimates = I(unname(coef(fit))), std_errors = I(unname(se(fit))),
    levels = I(unname(fit$fixef_sizes)),
    statistics = list(
      degrees_of_freedom = degrees_freedom(fit, "resid"),
      r_squared = unname(r2(fit, "r2")), adjusted_r_squared = unname(r2(fit, "ar2")),
      within_r_squared = unname(r2(fit, "wr2")), f_value = fitstat(fit, "wald")$wald$stat
    ),
    # fixest's likelihood ignores weights, so it is a reference only without them.
    criteria = if (weighted) list() else c(AIC(fit), BIC(fit))
  )
}

cases <- list(
  case("balanced", "y ~ x + z | unit"),
  case("balanced", "y ~ x + z | unit + year"),
  case("balanced", "y ~ x * g + ns(z, 3) | unit + year"),
  case("balanced", "y ~ x + z | unit + firm^year"),
  case("unbalanced", "y ~ x + z | unit"),
  case("unbalanced", "y ~ x + z | unit + firm"),
  case("unbalanced", "y ~ x + z + g | unit + firm + year"),
  case("unbalanced", "y ~ x + z | unit", weighted = TRUE),
  case("unbalanced", "y ~ x + z | unit + firm + year", weighted = TRUE),
  case("disconnected", "y ~ x + z | unit + firm"),
  case("chain", "y ~ x + z | unit + firm"),
  case("chain", "y ~ x + z | unit + firm + year", weighted = TRUE)
)
panels <- lapply(panels, as.list)
write_json(list(panels = panels, cases = cases), "absorbed.json", auto_unbox = TRUE, digits = 13)
