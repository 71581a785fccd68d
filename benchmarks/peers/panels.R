# R's fixest. A job is a formula, and the answer is the slopes and their errors' logarithms.
suppressMessages(library(fixest))
setFixest_nthreads(parallel::detectCores())
setFixest_notes(FALSE)

table <- read.csv(commandArgs(trailingOnly = TRUE)[1])
cat("ready\n")
jobs <- file("stdin", "r")
while (length(job <- readLines(jobs, n = 1))) {
  model <- feols(as.formula(job), table, cluster = ~unit, lean = TRUE)
  slopes <- sprintf("%.17g", c(coef(model), log(se(model))))
  cat("[", paste(slopes, collapse = ","), "]\n", sep = "")
  flush(stdout())
}
