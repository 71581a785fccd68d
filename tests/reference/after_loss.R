# Writes after_loss.json: what follows a robust or quantile fit, on R's own stackloss and warpbreaks.
# Run it in this folder.
library(MASS)
library(quantreg)

weights <- rep(1:3, 7)
robust <- function(fit) {
  list(fitted = unname(fitted(fit)), scaled = unname(fit$wresid / fit$s), weight = unname(fit$w))
}
exactly <- function(...) rlm(stack.loss ~ ., stackloss, maxit = 1000, acc = 1e-13, ...)
huber <- exactly()
rows <- model.matrix(huber)
added <- coef(huber)[3:4]
cells <- rlm(breaks ~ wool + tension, warpbreaks, maxit = 1000, acc = 1e-13)
means <- emmeans::emmeans(cells, "tension")

jsonlite::write_json(
  list(
    stackloss = cbind(setNames(stackloss, c("air", "water", "acid", "loss")), w = weights),
    warpbreaks = warpbreaks,
    huber = robust(huber),
    weighted = robust(rlm(stack.loss ~ ., stackloss, weights = weights, maxit = 1000, acc = 1e-13)),
    fitted_errors = unname(sqrt(rowSums(rows %*% vcov(huber) * rows))),
    wald_f = drop(added %*% solve(vcov(huber)[3:4, 3:4], added)) / 2,
    lower_quartile = unname(fitted(rq(stack.loss ~ ., 0.27, stackloss))),
    log_quartile = unname(exp(fitted(rq(log(stack.loss) ~ ., 0.73, stackloss)))),
    means = summary(means)[c("tension", "emmean", "SE")],
    contrasts = summary(pairs(means))[c("estimate", "SE")]
  ),
  "after_loss.json",
  digits = NA, auto_unbox = TRUE, dataframe = "columns"
)
