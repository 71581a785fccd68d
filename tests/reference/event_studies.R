# Event studies by fixest, on a simulated unbalanced panel. Writes event_studies.json.
library(fixest)
library(jsonlite)
setFixest_notes(FALSE)
set.seed(7)

panel <- expand.grid(year = 2015:2020, town = 1:30)
panel <- panel[runif(nrow(panel)) < 0.9, ]
n <- nrow(panel)
panel$treated <- as.integer(panel$town %% 3 == 0)
panel$group <- ifelse(panel$treated == 1, "bus", "none")
panel$post <- as.integer(panel$year > 2018)
panel$w <- sample(1:3, n, replace = TRUE)
panel$x <- round(rnorm(n), 2)
panel$d <- round(3 * panel$treated * panel$post + rnorm(n), 2)
panel$y <- round(rnorm(30)[panel$town] + panel$year / 5 + panel$d + panel$x + rnorm(n), 2)

case <- function(ours, theirs, weighted = FALSE) {
  fit <- feols(
    as.formula(theirs), panel, weights = if (weighted) ~w, vcov = "iid", fixef.tol = 2.3e-12
  )
  before <- if (grepl("2015", names(coef(fit))[1])) wald(fit, "201[567]", print = FALSE)
  list(
    formula = ours, weighted = weighted, estimates = I(unname(coef(fit))),
    std_errors = I(unname(se(fit))), fitted = unname(fitted(fit)),
    clustered_errors = I(unname(se(fit, cluster = ~town))),
    before = list(
      f_value = before$stat, p_value = before$p,
      clustered_f_value = if (!is.null(before)) {
        wald(fit, "201[567]", cluster = ~town, print = FALSE)$stat
      }
    )
  )
}

event <- "y ~ i(year, treated, ref = 2018) | town + year"
cases <- list(
  case("y ~ treated:C(year, base=2018) | town + year", event),
  case("y ~ treated:C(year, base=2018) | town + year", event, weighted = TRUE),
  case("y ~ treated * C(year, base=2018) | town + year", event),
  case("y ~ group:C(year, base=2018) | town + year", event),
  case("y ~ treated:C(year, base=2018) | town", "y ~ i(year, treated, ref = 2018) | town"),
  case("y ~ x:C(year) | year", "y ~ i(year, x) | year"),
  case(
    "y ~ x | town + year | d ~ treated:C(year, base=2018)",
    "y ~ x | town + year | d ~ i(year, treated, ref = 2018)"
  )
)
write_json(
  list(panel = as.list(panel), cases = cases), "event_studies.json",
  auto_unbox = TRUE, digits = 13, null = "null"
)
