# Two-stage least squares and its tests, for tests/fitting/test_instruments.py.
suppressMessages({library(fixest); library(sandwich)})
setFixest_notes(FALSE)

# A simulated, unbalanced panel, in which the noise is uneven and shared within firms and years.
set.seed(16)
rows <- expand.grid(year = 1:12, firm = 1:25)[-sample(300, 40), ]
n <- nrow(rows)
by_firm <- function() rnorm(25)[rows$firm]
rows <- within(rows, {
  x <- rnorm(n) + by_firm()
  z1 <- rnorm(n) + by_firm() / 2
  z2 <- exp(rnorm(n) / 2)
  z3 <- rnorm(n)
  g <- sample(c("a", "b", "c"), n, TRUE)
  judge <- sample(c("j1", "j2", "j3", "j4"), n, TRUE)
  w <- sample(1:4, n, TRUE)
  step <- seq_len(n)
  hidden <- rnorm(n) + by_firm() / 2 + rnorm(12)[year] / 2
  d <- x / 2 + z1 + log(z2) + (judge == "j2") + hidden + rnorm(n)
  e <- z3 - z1 / 3 + hidden / 2 + rnorm(n)
  y <- 1 + x + d / 2 + (g == "b") + hidden + rnorm(n) * (1 + abs(z1))
  rm(hidden)
})
rows <- data.frame(lapply(rows, function(column) if (is.double(column)) round(column, 3) else column))

# Estimates and errors by fixest
by_fixest <- function(formula, vcov = "iid", data = rows, ...) {
  fit <- feols(as.formula(formula), data, vcov = vcov, fixef.tol = 1e-11, ...)
  table <- coeftable(fit)
  residual_sum <- sum(resid(fit)^2 * if (is.null(weights(fit))) 1 else weights(fit), na.rm = TRUE)
  tested <- fitstat(fit, ~ ivwald1 + wh, simplify = FALSE)
  statistic <- function(name) unname(sapply(tested[startsWith(names(tested), name)], `[[`, "stat"))
  list(formula = formula, terms = I(sub("^fit_", "", rownames(table))), estimate = I(unname(table[, 1])),
       std_error = I(unname(table[, 2])), p_value = I(unname(table[, 4])), residual_sum = residual_sum,
       first_stage = I(statistic("ivwald1")), wu_hausman = statistic("wh"))
}
one <- "y ~ x + g | d ~ z1 + log(z2)"
two <- "y ~ x | d + e ~ z1 + log(z2) + z3"
firms <- "y ~ x | firm | d ~ z1 + log(z2)"
both <- "y ~ x + g | firm + year | d + e ~ z1 + z3 + judge"
fits <- list(
  one = by_fixest(one),
  two = by_fixest(two),
  no_controls = by_fixest("y ~ 1 | d ~ z1"),
  no_intercept = by_fixest("y ~ x - 1 | d ~ z1 + z3"),
  judges = by_fixest("y ~ x + g | d ~ judge"),
  products = by_fixest("y ~ x | d + d:x ~ z1 + z1:x + z3"),
  endogenous_levels = by_fixest("y ~ x | g ~ z1 + z3 + judge"),
  weights = by_fixest(two, weights = ~w),
  frequencies = by_fixest(two, "hc1", rows[rep(seq_len(n), rows$w), ]),
  hc1 = by_fixest(two, "hc1"),
  cluster = by_fixest(two, ~firm, weights = ~w),
  two_ways = by_fixest(one, ~ firm + year),
  lags = by_fixest("y ~ x | d ~ z1 + l(z3)", panel.id = ~ firm + year),
  driscoll_kraay = by_fixest(firms, DK(2) ~ year),
  firms = by_fixest(firms),
  firms_clustered = by_fixest(firms, ~firm, weights = ~w),
  firms_alone = by_fixest("y ~ 1 | firm | d ~ z1", "hc1"),
  both = by_fixest(both),
  both_clustered = by_fixest(both, ~firm)
)

# The tests, each from its definition, by lm and sandwich

# The jackknife of a regression on X that has these residuals, by solving without each firm in turn.
jackknife <- function(X, residuals) {
  move <- function(out) solve(crossprod(X[-out, ] * sqrt(w[-out])), colSums((X * w * residuals)[out, ]))
  moves <- sapply(split(seq_len(n), rows$firm), move)
  tcrossprod(moves) * (1 - 1 / ncol(moves))
}
covariances <- list(
  cr3 = function(fit) jackknife(model.matrix(fit), fit$residuals),
  classical = vcov,
  hc0 = function(fit) vcovHC(fit, "HC0"),
  hc3 = function(fit) vcovHC(fit, "HC3"),
  cluster = function(fit) vcovCL(fit, rows$firm, type = "HC1"),
  hac = function(fit) NeweyWest(fit, lag = 3, prewhite = FALSE)
)
W <- cbind(1, rows$x)
Z <- with(rows, cbind(z1, log(z2), z3))
w <- rows$w
wald_f <- function(response, controls, tested, covariance) {
  fit <- lm(response ~ 0 + controls + tested, weights = w)
  last <- ncol(controls) + seq_len(NCOL(tested))
  drop(coef(fit)[last] %*% solve(covariance(fit)[last, last], coef(fit)[last])) / length(last)
}
residuals_2sls <- function(response, X) {
  fitted <- lm.wfit(cbind(W, Z), X, w)$fitted.values
  drop(response - X %*% lm.wfit(fitted, response, w)$coefficients)
}
# The least value of the criterion of two-step GMM, given the covariance S of the moments.
gmm_criterion <- function(X, S) {
  root <- solve(t(chol(S)), t(cbind(W, Z) * w))
  sum(lm.fit(root %*% X, root %*% rows$y)$residuals^2)
}
by_definition <- function(kind, E) {
  covariance <- covariances[[kind]]
  X <- cbind(W, E)
  u <- residuals_2sls(rows$y, X)
  scores <- cbind(W, Z) * w * u
  G <- length(unique(rows$firm))
  information <- crossprod(cbind(W, Z) * sqrt(w))
  S <- switch(kind,
    classical = information * sum(w * u^2) / n,
    hc0 = crossprod(scores),
    cr3 = information %*% jackknife(cbind(W, Z), u) %*% information,
    hc3 = crossprod(scores / (1 - hatvalues(lm(u ~ W + Z, weights = w)))),
    cluster = crossprod(rowsum(scores, rows$firm)) * G / (G - 1) * (n - 1) / (n - ncol(scores)),
    hac = t(scores) %*% pmax(1 - abs(outer(1:n, 1:n, "-")) / 4, 0) %*% scores
  )
  at <- function(slope) wald_f(rows$y - slope * E[, 1], W, Z, covariance)
  figures <- list(
    first_stage = I(apply(E, 2, wald_f, W, Z, covariance)),
    overidentification = gmm_criterion(X, S),
    endogeneity = wald_f(rows$y, X, lm.wfit(cbind(W, Z), E, w)$residuals, covariance),
    anderson_rubin = at(0)
  )
  if (ncol(E) == 2) {
    given_other <- function(j) wald_f(residuals_2sls(E[, j], cbind(W, E[, -j])), W, Z, covariance)
    return(c(figures, list(conditional = sapply(1:2, given_other) * 3 / 2)))
  }
  second <- lm(rows$y ~ 0 + lm.wfit(cbind(W, Z), X, w)$fitted.values, weights = w)
  second$residuals <- u
  critical <- qf(0.99, 3, if (kind %in% c("cluster", "cr3")) G - 1 else n - 5)
  end <- function(far) uniroot(function(b) at(b) - critical, c(coef(second)[3], far), tol = 1e-13)$root
  c(figures, list(std_error = sqrt(covariance(second)[3, 3]), confidence_set = c(end(-5), end(5))))
}
tests <- lapply(setNames(nm = names(covariances)), function(kind) {
  list(one = by_definition(kind, cbind(rows$d)), two = by_definition(kind, cbind(rows$d, rows$e)))
})

mroz <- read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), "textbook/mroz.csv"))
wages <- by_fixest("log(wage) ~ exper + exper^2 | educ ~ motheduc + fatheduc", data = mroz)
figures <- list(simulated_rows = as.list(rows), fits = fits, tests = tests, mroz = wages)
jsonlite::write_json(figures, "tests/reference/instruments.json", auto_unbox = TRUE, digits = NA)
