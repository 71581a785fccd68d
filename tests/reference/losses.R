# Writes losses.json: Huber, MM and quantile fits of whole formulas, with their R² and their
# errors on held-out rows. The table is simulated. Run it from this folder.
library(MASS)
library(quantreg)
library(robustbase)
library(splines)

set.seed(18)
n <- 160
d <- data.frame(
  x = round(runif(n, 1, 9), 3),
  z = round(rnorm(n), 3),
  g = sample(c("a", "b", "c"), n, TRUE, c(0.5, 0.3, 0.2)),
  count = sample(1:3, n, TRUE),
  w = round(runif(n, 0.5, 2), 3)
)
d$y <- round(30 + 2 * d$x - d$z + 3 * (d$g == "b") + rt(n, 4), 4)
d$y[seq(5, n, 20)] <- d$y[seq(5, n, 20)] + 40
train <- d[1:120, ]
test <- d[121:n, ]

fitters <- list(
  huber = function(f, d) rlm(f, d, weights = w, maxit = 1000, acc = 1e-13),
  mm = function(f, d) rlm(f, d, weights = w, method = "MM", maxit = 1000, acc = 1e-13),
  quantile = function(f, d) rq(f, 0.73, d, weights = w)
)
fit <- function(loss, formula, rows, weighted = FALSE) {
  if (!weighted) rows$w <- 1
  f <- as.formula(formula)
  suppressWarnings(fitters[[loss]](f, rows))
}
pinball <- function(r) mean(r * (0.73 - (r < 0)))
huber <- function(u) mean(ifelse(abs(u) <= 1.345, u^2 / 2, 1.345 * (abs(u) - 1.345 / 2)))

formulas <- c("y ~ x + z + g", "log(y) ~ x * g", "y ~ ns(x, 3) + z", "y ~ 0 + x + z", "y ~ 1")
predictions <- lapply(setNames(nm = names(fitters)), function(loss) {
  each <- lapply(setNames(nm = formulas), function(f) unname(fitted(fit(loss, f, train)))[1:12])
  c(each, list(weighted = unname(predict(fit(loss, formulas[1], train, TRUE), train))[1:12]))
})

held_out <- function(loss) {
  model <- fit(loss, formulas[1], train)
  r <- test$y - predict(model, test)
  r0 <- test$y - coef(fit(loss, "y ~ 1", train))[[1]]
  if (loss == "quantile") {
    list(loss = pinball(r), baseline_loss = pinball(r0),
         share_below = mean(r < 0), baseline_share_below = mean(r0 < 0))
  } else {
    list(loss = huber(r / model$s), baseline_loss = huber(r0 / model$s),
         median_error = median(abs(r)), baseline_median_error = median(abs(r0)))
  }
}

robust <- summary(lmrob(y ~ x + z + g, train))
r1 <- function(f, null) 1 - fit("quantile", f, train)$rho / null
jsonlite::write_json(
  list(
    table = as.list(d),
    predictions = predictions,
    held_out = list(huber = held_out("huber"), quantile = held_out("quantile")),
    lmrob = list(r_squared = robust$r.squared, adjusted_r_squared = robust$adj.r.squared),
    r1 = r1(formulas[1], fit("quantile", "y ~ 1", train)$rho),
    r1_from_zero = r1(formulas[4], 0.73 * sum(train$y)),
    objective = 120 * pinball(train$w * resid(fit("quantile", formulas[1], train, TRUE)))
  ),
  "losses.json", digits = NA, auto_unbox = TRUE
)
