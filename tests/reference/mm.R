# Writes mm.json: MM estimates as MASS::rlm gives them, and the least S scale that R finds.
# Run it from this folder, with LEASTWISE_DATA set. It needs MASS, robustbase and jsonlite.

read <- function(file) read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), file))

# The s at which the bisquare losses of these residuals sum to half the degrees of freedom.
s_scale <- function(residuals, rank) {
  excess <- function(s) {
    sum(1 - pmax(0, 1 - (residuals / s / 1.548)^2)^3) - (length(residuals) - rank) / 2
  }
  uniroot(excess, c(1e-6, 10) * max(abs(residuals)), tol = 1e-13)$root
}

# rlm's best answer from ten seeds, and its bisquare step from lmrob's more thorough S estimate.
mm <- function(file, formula, weights = NULL) {
  rows <- read(file)
  frame <- model.frame(as.formula(formula), rows)
  roots <- if (is.null(weights)) 1 else sqrt(rows[[weights]])
  x <- model.matrix(as.formula(formula), frame) * roots
  y <- model.response(frame) * roots
  seeded <- lapply(1:10, function(seed) {
    set.seed(seed)
    MASS::rlm(x, y, method = "MM", acc = 1e-12, maxit = 1000)
  })
  scales <- sapply(seeded, function(fit) fit$s)
  own <- seeded[[which.min(scales)]]
  control <- robustbase::lmrob.control(
    tuning.chi = 1.548, nResample = 5000, best.r.s = 20, k.max = 5000, refine.tol = 1e-10
  )
  start <- robustbase::lmrob.S(x, y, control)$coefficients
  scale <- s_scale(y - x %*% start, ncol(x))
  best <- start
  for (step in 1:1000) {
    best <- lm.wfit(x, y, MASS::psi.bisquare(drop(y - x %*% best) / scale))$coefficients
  }
  described <- function(coefficients, scale) {
    fitted <- head(unname(drop(x %*% coefficients) / roots), 8)
    list(coefficients = unname(coefficients), fitted = fitted, scale = scale)
  }
  list(
    file = file, formula = formula, weights = weights,
    rlm = c(described(coef(own), own$s), worst_scale = max(scales)),
    thorough = described(best, scale)
  )
}

jsonlite::write_json(
  list(
    phones = mm("textbook/phones.csv", "calls ~ year"),
    Animals = mm("textbook/Animals.csv", "log(brain) ~ log(body)"),
    stackloss = mm("textbook/stackloss.csv", "stack.loss ~ Air.Flow + Water.Temp + Acid.Conc."),
    mtcars = mm("mtcars.csv", "mpg ~ wt + hp"),
    weighted = mm("mtcars.csv", "mpg ~ wt + hp", "carb"),
    through_zero = mm("mtcars.csv", "disp ~ 0 + wt + hp"),
    anorexia = mm("textbook/anorexia.csv", "Postwt ~ Prewt + Treat"),
    ToothGrowth = mm("textbook/ToothGrowth.csv", "len ~ dose + supp"),
    Fish = mm("Fish.csv", "Weight ~ Length1 + Height + Species"),
    wage1 = mm("textbook/wage1.csv", "log(wage) ~ educ + exper + tenure + female"),
    ties = mm("textbook/wage1.csv", "educ ~ tenure + female"),
    wagepan = mm("textbook/wagepan.csv", "lwage ~ educ + expersq + union + married + factor(year)")
  ),
  "mm.json", auto_unbox = TRUE, digits = NA, pretty = TRUE, null = "null"
)
