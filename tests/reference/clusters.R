# Errors of every kind in a simulated, unbalanced panel, for tests/inference/test_panel_errors.py.
suppressMessages(library(fixest))
set.seed(1)
rows <- expand.grid(year = 2001:2016, firm = 1:24)
rows <- rows[runif(nrow(rows)) < 0.7, ]
n <- nrow(rows)
rows$state <- (rows$firm + 1) %/% 2
rows$product <- sample(10, n, replace = TRUE)
shared <- function() rnorm(24)[rows$firm] + rnorm(16)[rows$year - 2000] + rnorm(10)[rows$product]
rows$x <- round(shared() + rnorm(n), 3)
rows$z <- round(rnorm(n), 3)
rows$d <- round(rows$z + shared() / 2 + rnorm(n), 3)
rows$y <- round(rows$x * shared() + shared() + rnorm(n), 3)
rows$w <- sample(3, n, replace = TRUE)

case <- function(formula, vcov, options, weighted = FALSE) {
  weights <- if (weighted) rows$w
  fit <- feols(as.formula(formula), rows, weights = weights, fixef.tol = 1e-11)
  found <- withCallingHandlers(coeftable(fit, vcov = vcov), warning = stop)["x", ]
  if (weighted) options$weights <- "w"
  list(formula = formula, options = options, std_error = found[[2]], p_value = found[[4]])
}
clustered <- function(formula, columns, ...) {
  case(formula, reformulate(columns), list(cluster = columns, std_errors = "cluster"), ...)
}
in_time <- list(time = "year", std_errors = "driscoll-kraay")

cases <- list(
  clustered("y ~ x + d", c("firm", "year")),
  clustered("y ~ x + d", c("firm", "year"), weighted = TRUE),
  clustered("y ~ x", c("firm", "year", "product")),
  clustered("y ~ x | firm", "year"),
  clustered("y ~ x | firm + year", "state"),
  clustered("y ~ x | firm + year", "product"),
  clustered("y ~ x | firm + year + product", c("state", "year"), weighted = TRUE),
  clustered("y ~ x | d ~ z", c("firm", "year")),
  case("y ~ x + d", DK ~ year, in_time),
  case("y ~ x | firm", DK(4) ~ year, c(in_time, lags = 4), weighted = TRUE),
  case("y ~ x + d | firm + year", DK ~ year, in_time),
  case("y ~ x | d ~ z", DK ~ year, in_time),
  case("y ~ x + d | firm + year", "hc1", list(std_errors = "hc1"), weighted = TRUE),
  case("y ~ x + d | firm", "hc2", list(std_errors = "hc2")),
  case("y ~ x + d | firm", "hc3", list(std_errors = "hc3"))
)
figures <- list(rows = as.list(rows), cases = cases)
jsonlite::write_json(figures, "tests/reference/clusters.json", auto_unbox = TRUE, digits = NA)
