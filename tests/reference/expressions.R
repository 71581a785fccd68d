# Writes expressions.json: fits of formulas with arithmetic and comparisons, as R computes them.
# Run it from this folder, with LEASTWISE_DATA set. It needs sandwich and jsonlite.

model <- function(file, formula, slopes = c(), weights = NULL) {
  list(file = file, formula = formula, slopes = slopes, weights = weights)
}
models <- list(
  model("textbook/wage1.csv",
        "log(wage / 10) ~ I((exper - 5)^2 / 1000) + I(educ >= 12) + log((tenure + 1) / exper)",
        c("exper", "tenure")),
  model("textbook/wagepan.csv",
        "lwage ~ union * I(year >= 1984) + I(educ %in% c(12, 16) & !married) + abs(educ - 11.5)",
        c("union")),
  model("mtcars.csv", "I(100 / mpg) ~ wt + I(wt / hp) + exp(-disp / 100) + I(2^drat - qsec^-2)",
        c("wt", "hp", "disp", "drat", "qsec"), weights = "carb"),
  model("mtcars.csv", "I(mpg > 20) ~ factor(cyl) / wt + I(-drat^2 + wt^drat)", c("drat")),
  model("Fish.csv",
        "log(Height / Width) ~ I(Species == 'Perch') * log(Length1, base = 3) + sqrt(Weight + Width)",
        c("Length1", "Weight"), weights = "Length2"),
  model("textbook/anorexia.csv",
        "I(Postwt - Prewt) ~ I(Treat != 'Cont') + Prewt + I((Prewt - 82) * (Prewt > 82))"),
  model("marketing.csv",
        "sales ~ I(youtube / (1 + facebook + newspaper)) + I(youtube > 200 | facebook < 10)",
        c("newspaper"))
)

# The average slope by a five-point derivative, and the joint test of every term with the column.
describe_variable <- function(fit, rows, name) {
  at <- function(step) {
    rows[[name]] <- rows[[name]] + step
    colMeans(model.matrix(delete.response(terms(fit)), rows, xlev = fit$xlevels) *
               rows$.weight / mean(rows$.weight))
  }
  h <- if (min(rows[[name]]) > 0) min(rows[[name]]) / 2000 else 0.0005
  change <- (8 * (at(h) - at(-h)) - (at(2 * h) - at(-2 * h))) / (12 * h)
  labels <- attr(terms(fit), "term.labels")
  others <- labels[!sapply(labels, function(label) name %in% all.vars(str2lang(label)))]
  without <- lm(reformulate(c("1", others), formula(fit)[[2]]), rows, weights = .weight)
  list(
    effect = sum(change * coef(fit)),
    effect_std_error = sqrt(drop(change %*% vcov(fit) %*% change)),
    f_value = anova(without, fit)$F[2]
  )
}

describe <- function(case) {
  rows <- read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), case$file), fileEncoding = "UTF-8-BOM")
  rows$.weight <- if (is.null(case$weights)) 1 else rows[[case$weights]]
  fit <- lm(as.formula(case$formula), rows, weights = .weight)
  # A category's baseline is R's own choice, so only the other coefficients are compared.
  is_number <- !grepl("Intercept|factor\\([a-z]+\\)[0-9]$", names(coef(fit)))
  list(
    file = case$file, formula = case$formula, weights = case$weights,
    fitted = unname(head(fitted(fit), 20)),
    r_squared = summary(fit)$r.squared,
    slopes = unname(sort(coef(fit)[is_number])),
    classical = unname(sort(sqrt(diag(vcov(fit)))[is_number])),
    hc3 = unname(sort(sqrt(diag(sandwich::vcovHC(fit, "HC3")))[is_number])),
    variables = sapply(case$slopes, describe_variable, fit = fit, rows = rows, simplify = FALSE)
  )
}

jsonlite::write_json(lapply(models, describe), "expressions.json",
                     auto_unbox = TRUE, digits = NA, null = "null")
