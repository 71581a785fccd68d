# The optimum of quantreg's simplex method, on real data and on simulated ties. Writes quantile.json.
library(jsonlite)
library(quantreg)
set.seed(18)
data(engel)
data(barro)

case <- function(formula, table, weights = rep(1, nrow(table))) {
  frame <- model.frame(formula, table)
  x <- model.matrix(formula, frame)
  y <- model.response(frame)
  quantiles <- c(0.001, 0.1, 0.25, 0.5, 0.9, 0.999)
  objective <- function(tau) {
    r <- drop(y - x %*% coef(suppressWarnings(rq(y ~ x - 1, tau, weights = weights))))
    sum(weights * r * (tau - (r < 0)))
  }
  list(
    x = unname(x[, colnames(x) != "(Intercept)", drop = FALSE]),
    y = unname(y),
    weights = weights,
    intercept = "(Intercept)" %in% colnames(x),
    quantiles = quantiles,
    objectives = sapply(quantiles, objective)
  )
}

simulated <- data.frame(a = sample(0:4, 200, TRUE), b = round(rnorm(200), 1))
simulated$count <- rpois(200, 1 + simulated$a)
simulated$exact <- round(0.3 * simulated$a - 0.7 * simulated$b + rbinom(200, 1, 0.3) * rnorm(200), 2)

cases <- list(
  stackloss = case(stack.loss ~ ., stackloss),
  engel = case(foodexp ~ income, engel),
  engel_through_zero = case(foodexp ~ income - 1, engel),
  barro = case(y.net ~ lgdp2 + mse2 + fse2 + lexp2 + Iy2, barro),
  longley = case(Employed ~ ., longley),
  weighted_cars = case(mpg ~ hp + factor(cyl), mtcars, mtcars$wt),
  only_categories = case(breaks ~ wool + tension, warpbreaks),
  sprays = case(count ~ spray, InsectSprays),
  simulated_counts = case(count ~ a + b, simulated),
  simulated_copies = case(count ~ a + b, simulated[rep(1:30, 5), ]),
  simulated_exact_fit = case(exact ~ a + b, simulated)
)
write_json(cases, "quantile.json", digits = NA, auto_unbox = TRUE)
