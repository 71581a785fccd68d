# Errors of Huber, MM and quantile fits to simulated rows, for tests/inference/test_loss_errors.py.
suppressMessages({library(MASS); library(quantreg); library(sandwich)})
set.seed(1)
n <- 150
rows <- data.frame(t = 1:n, firm = sample(25, n, TRUE), year = sample(20, n, TRUE))
rows$x <- round(runif(n, 0, 3), 4)
rows$z <- round(rnorm(n), 4)
rows$w <- sample(3, n, TRUE)
rows$y <- round(1 + rows$x + rnorm(25)[rows$firm] + (0.5 + rows$x / 2) * rt(n, 3), 4)
X <- model.matrix(~ x + z, rows)

errors <- function(covariance) unname(sqrt(diag(covariance)))
case <- function(loss, options, covariance, weighted = FALSE) {
  if (weighted) options$weights <- "w"
  list(options = c(loss, options), std_errors = errors(covariance))
}

# sandwich's bread for rlm misreads weights, so the rows are multiplied through instead.
reweighted <- function(name, weighted) {
  root <- if (weighted) sqrt(rows$w) else 1
  scaled <- X * root
  method <- if (name == "mm") "MM" else "M"
  fit <- rlm(I(rows$y * root) ~ scaled - 1, method = method, acc = 1e-13, maxit = 1000)
  # It also takes the size of psi', which for the bisquare can be negative.
  slope <- crossprod(scaled, scaled * fit$psi(fit$residuals / fit$s, deriv = 1)) / fit$s
  bread <- if (name == "mm") n * solve(slope) else bread(fit)
  around <- function(meat) sandwich(fit, bread. = bread, meat. = meat)
  one <- function(options, covariance) case(list(loss = name), options, covariance, weighted)
  by_cluster <- function(columns) {
    clusters <- rows[columns]
    fewest <- min(lengths(lapply(clusters, unique)))
    meat <- meatCL(fit, clusters, type = "HC1", cadjust = FALSE, multi0 = FALSE)
    one(list(std_errors = "cluster", cluster = columns), around(meat) * fewest / (fewest - 1))
  }
  by_row <- function(type) one(list(std_errors = tolower(type)), around(meatHC(fit, type)))
  in_time <- NeweyWest(fit, lag = 3, prewhite = FALSE, sandwich = FALSE)
  c(
    lapply(c("HC0", "HC1", "HC2", "HC3"), by_row),
    list(
      one(list(std_errors = "classical"), vcov(fit)),
      by_cluster("firm"),
      by_cluster(c("firm", "year")),
      one(list(std_errors = "hac", lags = 3, time = "t"), around(in_time))
    )
  )
}

at_quantile <- function(tau, weighted) {
  sizes <- if (weighted) rows$w else rep(1, n)
  fit <- rq(y ~ x + z, tau, rows, weights = sizes)
  # summary.rq multiplies the rows by their weights.
  kernel <- summary(fit, se = "ker", covariance = TRUE)
  scores <- X * sizes * (tau - (residuals(fit) < 1e-9))
  meat <- crossprod(rowsum(scores, rows$firm)) * 25 / 24 * (n - 1) / (n - 3)
  one <- function(options, covariance) case(list(quantile = tau), options, covariance, weighted)
  list(
    one(list(std_errors = "hc0"), kernel$cov),
    one(list(std_errors = "hc1"), kernel$cov * n / (n - 3)),
    one(list(std_errors = "cluster", cluster = "firm"), kernel$Hinv %*% meat %*% kernel$Hinv)
  )
}

cases <- c(
  reweighted("huber", FALSE), reweighted("huber", TRUE), reweighted("mm", FALSE),
  at_quantile(0.5, FALSE), at_quantile(0.9, FALSE), at_quantile(0.25, TRUE)
)
huber <- rlm(y ~ x * z, rows, acc = 1e-13, maxit = 1000)
figures <- list(rows = as.list(rows), cases = cases, type_two = car::Anova(huber)$F[1:3])
jsonlite::write_json(figures, "tests/reference/loss_errors.json", auto_unbox = TRUE, digits = NA)
