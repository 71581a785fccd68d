# Writes huber.json: Huber's estimates as MASS::rlm gives them, once it has converged.
# Run it from this folder, with LEASTWISE_DATA set. It needs MASS and jsonlite.

read <- function(file) read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), file))

huber <- function(rows, formula, ...) {
  frame <- model.frame(as.formula(formula), rows)
  x <- model.matrix(as.formula(formula), frame)
  fit <- MASS::rlm(x, model.response(frame), ..., acc = 1e-12, maxit = 10000)
  stopifnot(fit$converged)
  list(formula = formula, coefficients = unname(coef(fit)), scale = fit$s)
}

# Frequency weights are repeated rows.
real <- function(file, formula, weights = NULL, kind = "precision") {
  rows <- read(file)
  if (is.null(weights)) {
    fit <- huber(rows, formula)
  } else if (kind == "precision") {
    fit <- huber(rows, formula, weights = rows[[weights]])
  } else {
    fit <- huber(rows[rep(seq_len(nrow(rows)), rows[[weights]]), ], formula)
  }
  c(fit, list(file = file, weights = weights, kind = kind))
}

# Simulated ratings from 1 to 5, of which there are only a few distinct rows.
tied <- function(count) {
  rows <- data.frame(a = sample(0:2, count, TRUE), b = sample(0:1, count, TRUE))
  rows$y <- pmin(5, pmax(1, round(2 + rows$a / 2 + rows$b + rt(count, 2))))
  c(huber(rows, "y ~ a + b"), lapply(rows, paste, collapse = ""))
}

set.seed(1)
jsonlite::write_json(
  list(
    real = list(
      stackloss = real("textbook/stackloss.csv", "stack.loss ~ Air.Flow + Water.Temp + Acid.Conc."),
      phones = real("textbook/phones.csv", "calls ~ year"),
      Animals = real("textbook/Animals.csv", "brain ~ body"),
      wage1 = real("textbook/wage1.csv", "wage ~ educ + exper + tenure + female"),
      schooling = real("textbook/wage1.csv", "educ ~ female + married + tenure"),
      Longley = real("nist/Longley.csv", "y ~ x1 + x2 + x3 + x4 + x5 + x6"),
      through_zero = real("mtcars.csv", "disp ~ 0 + wt + hp"),
      precision = real("mtcars.csv", "mpg ~ wt + hp", "carb"),
      frequency = real("mtcars.csv", "mpg ~ wt + hp", "carb", "frequency")
    ),
    tied = lapply(c(20, 51, 100, 400), tied)
  ),
  "huber.json", auto_unbox = TRUE, digits = NA, null = "null", pretty = TRUE
)
