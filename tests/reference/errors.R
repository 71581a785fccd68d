# Clustered and HAC standard errors, for tests/inference/test_robust_errors.py.
suppressMessages({library(fixest); library(sandwich)})
read <- function(name) read.csv(file.path(Sys.getenv("LEASTWISE_DATA"), name))

# Refits without each cluster in turn, so it is right whatever becomes singular.
jackknife <- function(formula, rows, cluster, term) {
  slope <- function(kept) coef(lm(formula, rows[kept, ]))[[term]]
  moves <- sapply(unique(cluster), function(one) slope(cluster != one)) - slope(TRUE)
  sqrt(sum(moves^2) * (1 - 1 / length(moves)))
}
by_fixest <- function(fit, term) as.list(setNames(coeftable(fit)[term, c(2, 4)], c("std_error", "p_value")))

panel <- read("misleading/panel.csv")
wages <- read("textbook/wagepan.csv")
blanks <- subset(read("misleading/cluster_missing.csv"), firm != "")
ties <- read("misleading/hac_ties_1.csv")
figures <- list(
  panel = by_fixest(feols(y ~ d + post | firm, panel, cluster = ~firm), "d"),
  wagepan = by_fixest(feols(lwage ~ union + married + expersq | nr + year, wages, cluster = ~nr), "union"),
  blanks = by_fixest(feols(y ~ x, blanks, cluster = ~firm), "x"),
  panel_jackknife = jackknife(y ~ d + post + factor(firm), panel, panel$firm, "d"),
  ties = sqrt(vcovPL(lm(y ~ x, ties), cluster = seq_len(nrow(ties)), order.by = ties$t, lag = 1, adjust = FALSE)["x", "x"])
)
jsonlite::write_json(figures, "tests/reference/errors.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
