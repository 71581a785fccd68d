# Whether simulated groups differ in their slopes. Writes spread.json.
library(jsonlite)
set.seed(17)

case <- function(slopes, rows, noise = 1) {
  g <- rep(seq_along(slopes), each = rows)
  x <- round(rnorm(length(g)), 2)
  table <- data.frame(g, x, y = round(slopes[g] * x + rep_len(noise, max(g))[g] * rnorm(length(g)), 2))
  fits <- sapply(split(table, g), function(one) coef(summary(lm(y ~ x, one)))["x", 1:2])
  b <- fits[1, ]
  se <- fits[2, ]
  scores <- function(common) sum(qnorm(pt(-abs(b - common) / se, rows - 2))^2)
  q <- optimize(scores, range(b), tol = 1e-10)$objective
  from_median <- (b - median(b)) / sqrt(se^2 + pi / 2 * median(se)^2 / length(b))
  list(
    table = table,
    quartiles = unname(quantile(b)),
    p_value = pchisq(q, length(b) - 1, lower.tail = FALSE),
    anova = anova(lm(y ~ factor(g) + x, table), lm(y ~ factor(g) * x, table))[2, "Pr(>F)"],
    holm = unname(p.adjust(2 * pt(-abs(from_median), rows - 2), "holm"))
  )
}

cases <- list(
  alike = case(rep(1, 4), 100),
  apart = case(c(0.8, 1, 1.2), 100),
  two_odd = case(c(3, -0.5, rep(1, 13)), 20, noise = c(1, 0.5)),
  tiny = case(rep(1, 20), 4, noise = c(1, 10))
)
write_json(cases, "spread.json", digits = NA, auto_unbox = TRUE, dataframe = "columns")
