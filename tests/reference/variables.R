# Writes variables.json: joint tests, average slopes and type II tests, as R computes them.
# Run it from this folder, with LEASTWISE_DATA set. It needs car, sandwich and jsonlite.

model <- function(file, ours, formula, factors = c()) {
  list(file = file, ours = ours, formula = formula, factors = factors)
}
models <- list(
  model("marketing.csv", "sales ~ youtube * facebook + log(youtube)",
        sales ~ youtube * facebook + log(youtube)),
  model("textbook/wage1.csv", "log(wage) ~ female * educ + exper + exper^2 + tenure + tenure^2",
        log(wage) ~ female * educ + exper + I(exper^2) + tenure + I(tenure^2)),
  model("textbook/ToothGrowth.csv", "len ~ supp * C(dose, base=2)", len ~ supp * dose, "dose"),
  model("textbook/Animals.csv", "log(brain) ~ log(body)", log(brain) ~ log(body)),
  model("textbook/anorexia.csv", "Postwt ~ Prewt * Treat", Postwt ~ Prewt * Treat),
  model("mtcars.csv", "mpg ~ wt * hp * C(am) + sqrt(disp)", mpg ~ wt * hp * am + sqrt(disp), "am"),
  model("Fish.csv", "sqrt(Weight) ~ Species * log(Length1) + Width",
        sqrt(Weight) ~ Species * log(Length1) + Width),
  model("misleading/gap.csv", "y ~ treated * year", y ~ treated * year),
  model("misleading/trend.csv", "y ~ year + year^2", y ~ year + I(year^2)),
  model("misleading/main_effect.csv", "y ~ a * b", y ~ a * b),
  model("misleading/loglog.csv", "log(y) ~ log(x)", log(y) ~ log(x))
)

# The model matrix's mean row, with one column given other values.
mean_row <- function(fit, rows, name, values) {
  rows[[name]] <- values
  colMeans(model.matrix(delete.response(terms(fit)), rows, xlev = fit$xlevels))
}

# A five-point derivative for a number; the second level less the first for two levels.
average_change <- function(fit, rows, name) {
  values <- rows[[name]]
  at <- function(other) mean_row(fit, rows, name, other)
  if (is.factor(values)) {
    if (nlevels(values) != 2) return(NULL)
    return(at(levels(values)[2]) - at(levels(values)[1]))
  }
  h <- if (min(values) > 0) min(values) / 1000 else 0.01
  (8 * (at(values + h) - at(values - h)) - (at(values + 2 * h) - at(values - 2 * h))) / (12 * h)
}

describe_variable <- function(fit, rows, name) {
  labels <- attr(terms(fit), "term.labels")
  others <- labels[!sapply(labels, function(label) name %in% all.vars(str2lang(label)))]
  without <- lm(reformulate(c("1", others), formula(fit)[[2]]), rows)
  test <- anova(without, fit)
  figures <- list(
    degrees_of_freedom = test$Df[2], f_value = test$F[2], p_value = test$`Pr(>F)`[2],
    unique_share = summary(fit)$r.squared - summary(without)$r.squared
  )
  change <- average_change(fit, rows, name)
  if (!is.null(change)) {
    figures$effect <- sum(change * coef(fit))
    figures$effect_std_error <- sqrt(drop(change %*% vcov(fit) %*% change))
  }
  figures
}

# The column of F is named in two ways.
f_values <- function(table) table[[grep("^F", names(table))]]

describe_model <- function(model) {
  rows <- read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), model$file),
                   stringsAsFactors = TRUE, fileEncoding = "UTF-8-BOM")
  rows[model$factors] <- lapply(rows[model$factors], factor)
  fit <- lm(model$formula, rows)
  names <- all.vars(model$formula[[3]])
  type_two <- function(...) head(f_values(car::Anova(fit, ...)), -1)
  list(
    file = model$file, formula = model$ours, r_squared = summary(fit)$r.squared,
    variables = sapply(names, describe_variable, fit = fit, rows = rows, simplify = FALSE),
    terms = list(classical = I(type_two()), hc1 = I(type_two(vcov. = sandwich::vcovHC(fit, "HC1"))))
  )
}

jsonlite::write_json(lapply(models, describe_model), "variables.json",
                     auto_unbox = TRUE, digits = 12, pretty = TRUE)
