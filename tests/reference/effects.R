# Writes effects.json: adjusted means, their pairs and average effects, as R's emmeans gives them.
# Run it from this folder, with LEASTWISE_DATA set. It needs emmeans, sandwich and jsonlite.

suppressMessages(library(emmeans))
library(splines)

model <- function(file, ours, formula, questions, factors = c(), weights = NULL, errors = "classical",
                  cluster = NULL) {
  as.list(environment())
}
means <- function(variables, by = NULL, at = NULL) c(list(kind = "means"), as.list(environment()))
pairs_of <- function(variables, adjust, by = NULL, at = NULL) {
  c(list(kind = "contrasts"), as.list(environment()))
}
trend <- function(variables, by = NULL, at = NULL) c(list(kind = "trend"), as.list(environment()))
average <- function(variables, by = NULL, at = NULL) {
  c(list(kind = "average"), as.list(environment()))
}

models <- list(
  model("textbook/anorexia.csv", "Postwt ~ Prewt + Treat", Postwt ~ Prewt + Treat, list(
    means("Treat"), pairs_of("Treat", "tukey"), pairs_of("Treat", "holm"), pairs_of("Treat", "none"))),
  model("textbook/anorexia.csv", "Postwt ~ Prewt * C(Treat, base=CBT)", Postwt ~ Prewt * Treat,
        errors = "hc3", list(
    means("Treat", at = list(Prewt = c(75, 90))), pairs_of("Treat", "tukey", at = list(Prewt = 90)),
    trend("Prewt", by = "Treat"), average("Treat"), average("Prewt"))),
  model("textbook/ToothGrowth.csv", "len ~ supp * C(dose)", len ~ supp * dose, factors = "dose", list(
    means("dose"), means(c("supp", "dose")), means("dose", by = "supp"),
    pairs_of(c("supp", "dose"), "tukey"), pairs_of("dose", "holm", by = "supp"))),
  model("Fish.csv", "sqrt(Weight) ~ Species * log(Length1) + Width",
        sqrt(Weight) ~ Species * log(Length1) + Width, weights = "Height", list(
    means("Species"), pairs_of("Species", "tukey"), average("Length1", by = "Species"),
    trend("Length1", by = "Species", at = list(Length1 = c(15, 30))), average("Length1"))),
  # No car has 8 cylinders and 4 gears.
  model("mtcars.csv", "mpg ~ C(cyl) * C(gear) + wt", mpg ~ cyl * gear + wt,
        factors = c("cyl", "gear"), list(
    means("cyl"), means("cyl", by = "gear"), pairs_of("cyl", "tukey", by = "gear"),
    pairs_of(c("cyl", "gear"), "holm"))),
  model("mtcars.csv", "mpg ~ C(cyl) + am * wt + I(hp / wt)", mpg ~ cyl + am * wt + I(hp / wt),
        factors = "cyl", weights = "qsec", errors = "hc1", list(
    means("cyl"), means("am"), pairs_of("cyl", "tukey"), average("wt", by = "gear"),
    average("wt", by = c("vs", "am"), at = list(hp = c(100, 200))))),
  model("textbook/wage1.csv", "log(wage) ~ female * educ + exper + exper^2 + married",
        log(wage) ~ female * educ + exper + I(exper^2) + married, errors = "hc1", list(
    means("female"), pairs_of(c("female", "married"), "tukey"), trend("educ", by = "female"),
    trend("exper", at = list(exper = c(5, 30))), average("exper", by = "married"))),
  model("textbook/wage1.csv", "log(wage) ~ spline(exper, 4) * C(female) + poly(educ, 2) + scale(tenure)",
        log(wage) ~ ns(exper, 4) * female + poly(educ, 2) + scale(tenure), factors = "female",
        errors = "hc2", list(
    means("female"), pairs_of("female", "none", at = list(exper = c(3.5, 30))),
    trend("exper", by = "female", at = list(exper = c(3.5, 30))), average("educ", by = "married"),
    average("tenure"))),
  model("textbook/wagepan.csv", "lwage ~ C(year, base=1980) * union + educ",
        lwage ~ year * union + educ, factors = "year", errors = "cluster", cluster = "nr", list(
    means("year"), pairs_of("year", "holm"), average("year", by = "married")))
)

figures <- function(grid, ...) {
  table <- as.data.frame(summary(grid, infer = TRUE, ...))
  list(estimate = I(table[[match("SE", names(table)) - 1]]), std_error = I(table$SE),
       p_value = I(table$p.value), ci_low = I(table$lower.CL), ci_high = I(table$upper.CL))
}

# emmeans has no averages over rows. These are the mean rows of R's own model matrix, which emmeans
# then turns into estimates. A number's derivative is by five points, and the first level is the base.
average_rows <- function(fit, rows, weights, name) {
  at <- function(values) {
    rows[[name]] <- values
    matrix <- model.matrix(delete.response(terms(fit)), rows, xlev = fit$xlevels)
    colSums(matrix * weights) / sum(weights)
  }
  x <- rows[[name]]
  if (is.factor(x)) return(t(sapply(levels(x)[-1], function(level) at(level) - at(levels(x)[1]))))
  h <- 1e-3
  t((8 * (at(x + h) - at(x - h)) - (at(x + 2 * h) - at(x - 2 * h))) / (12 * h))
}

averages <- function(question, fit, rows, covariance, freedom) {
  members <- list(seq_len(nrow(rows)))
  if (length(question$by)) members <- split(members[[1]], rev(rows[question$by]), drop = TRUE)
  settings <- if (length(question$at)) question$at[[1]] else NA
  matrix <- NULL
  for (group in members) for (setting in settings) {
    own <- rows[group, ]
    if (!is.na(setting)) own[[names(question$at)]] <- setting
    matrix <- rbind(matrix, average_rows(fit, own, own$weight, question$variables))
  }
  figures(emmobj(coef(fit), covariance, list(row = seq_len(nrow(matrix))), matrix, df = freedom))
}

answer <- function(question, fit, rows, covariance, freedom) {
  if (question$kind == "average") return(averages(question, fit, rows, covariance, freedom))
  by <- c(names(question$at), question$by)
  given <- list(fit, data = rows, at = as.list(question$at), vcov. = covariance, df = freedom)
  if (question$kind == "trend") {
    # Its differences are one-sided, so three steps are extrapolated to a step of zero.
    trends <- lapply(c(1, 2, 4) * 1e-3, function(step) {
      do.call(emtrends, c(given, list(specs = by, var = question$variables, delta.var = step)))
    })
    trends[[1]]@linfct <- (8 * trends[[1]]@linfct - 6 * trends[[2]]@linfct + trends[[3]]@linfct) / 3
    return(figures(trends[[1]]))
  }
  grid <- do.call(emmeans, c(given, list(specs = question$variables, by = by)))
  if (question$kind == "means") return(figures(grid))
  found <- figures(pairs(grid), adjust = question$adjust)
  c(found, list(contrast = I(as.character(summary(pairs(grid))$contrast))))
}

describe_model <- function(model) {
  rows <- read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), model$file),
                   stringsAsFactors = TRUE, fileEncoding = "UTF-8-BOM")
  rows[model$factors] <- lapply(rows[model$factors], factor)
  rows$weight <- if (is.null(model$weights)) 1 else rows[[model$weights]]
  fit <- lm(model$formula, rows, weights = weight)
  freedom <- fit$df.residual
  if (!is.null(model$cluster)) freedom <- length(unique(rows[[model$cluster]])) - 1
  covariance <- switch(model$errors,
    classical = vcov(fit, complete = FALSE),
    cluster = sandwich::vcovCL(fit, rows[[model$cluster]], type = "HC1"),
    sandwich::vcovHC(fit, toupper(model$errors)))
  questions <- lapply(model$questions, function(question) {
    c(question, list(expected = answer(question, fit, rows, covariance, freedom)))
  })
  options <- list(std_errors = model$errors, weights = model$weights, cluster = model$cluster)
  list(file = model$file, formula = model$ours, options = options, questions = questions)
}

emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
jsonlite::write_json(lapply(models, describe_model), "effects.json",
                     auto_unbox = TRUE, digits = 12, null = "null", na = "null")
