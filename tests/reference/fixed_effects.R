# Absorbed effects and what uses them, by fixest and by lm with dummy variables, on the simulated
# panels of absorbed.json. Writes fixed_effects.json.
library(fixest)
library(emmeans)
library(jsonlite)
setFixest_notes(FALSE)

panels <- lapply(read_json("absorbed.json", simplifyVector = TRUE)$panels, as.data.frame)

case <- function(panel, keys, weighted = FALSE) {
  data <- panels[[panel]]
  data$weight <- if (weighted) data$w else 1
  formula <- paste("y ~ x + z + g |", paste(keys, collapse = " + "))
  fit <- feols(as.formula(formula), data, weights = ~weight, fixef.tol = 2.3e-12, fixef.iter = 1e6)
  used <- data[obs(fit), ]
  dummies <- lm(
    reformulate(c(paste0("factor(", keys, ")"), "x", "z", "g"), "y"), used, weights = weight
  )
  shown <- seq(1, nrow(used), by = 7)
  new <- transform(used[shown, ], x = x + 1, z = -z)
  interval <- function(kind) {
    suppressWarnings(predict(dummies, new, interval = kind, weights = new$weight))[, "upr"]
  }
  effects <- fixef(fit, fixef.tol = 2.3e-12, fixef.iter = 1e6, notes = FALSE)
  pairs <- summary(pairs(emmeans(dummies, "g", nesting = NULL, nuisance = keys)))
  list(
    panel = panel, formula = formula, weighted = weighted, rows = obs(fit)[shown] - 1,
    effects = lapply(effects, as.list), prediction = predict(fit, new),
    mean_upper = interval("confidence"), row_upper = interval("prediction"),
    fitted = fitted(dummies)[shown], leverage = hatvalues(dummies)[shown],
    studentised = rstudent(dummies)[shown], cooks_distance = cooks.distance(dummies)[shown],
    covariance = vcov(dummies)[c("x", "z"), c("x", "z")],
    contrasts = pairs[c("estimate", "SE", "p.value")]
  )
}

cases <- list(
  case("unbalanced", "unit"),
  case("unbalanced", "unit", weighted = TRUE),
  case("unbalanced", c("unit", "year")),
  case("balanced", c("year", "unit", "firm"), weighted = TRUE),
  case("disconnected", c("unit", "firm"))
)
write_json(cases, "fixed_effects.json", auto_unbox = TRUE, digits = 12, dataframe = "columns")
