# Writes unusual_rows.json: studentised residuals, leverages and robust fits, as R computes them.
# Run it from this folder, with LEASTWISE_DATA set. It needs MASS and jsonlite.

read <- function(file) read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), file))

# The rows that an MM fit leaves over five robust deviations away, and the largest of their errors
# over the standard error of predicting it from the other rows.
masked <- function(formula, rows) {
  set.seed(1)
  robust <- MASS::rlm(formula, rows, method = "MM", maxit = 100)
  far <- which(abs(resid(robust)) > 5 * robust$s)
  predicted <- predict(lm(formula, rows[-far, ]), rows[far, ], se.fit = TRUE)
  errors <- model.response(model.frame(formula, rows))[far] - predicted$fit
  sizes <- abs(errors) / sqrt(predicted$se.fit^2 + predicted$residual.scale^2)
  list(rows = unname(far), largest = max(sizes))
}

stackloss <- read("textbook/stackloss.csv")
trimmed_sum <- function(rows) sum(resid(lm(stack.loss ~ ., stackloss[rows, ]))^2)

jsonlite::write_json(
  list(
    slip = max(abs(rstudent(lm(y ~ x, read("misleading/slip.csv"))))),
    lever = max(hatvalues(lm(y ~ x, read("misleading/lever.csv")))),
    phones = masked(calls ~ year, read("textbook/phones.csv")),
    Animals = masked(log(brain) ~ log(body), read("textbook/Animals.csv")),
    stackloss_best_17 = min(combn(21, 17, trimmed_sum))
  ),
  "unusual_rows.json", auto_unbox = TRUE, digits = NA, pretty = TRUE
)
