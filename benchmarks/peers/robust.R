# R's rlm and rq. A job is huber, mm, or one of rq's methods. The answer is the slopes.
suppressMessages({library(MASS); library(quantreg)})

table <- read.csv(commandArgs(trailingOnly = TRUE)[1])
y <- table$y
x <- cbind(1, as.matrix(table[names(table) != "y"]))

# From the matrix, which is quicker than from a formula. summary gives rlm's standard errors.
fit <- function(job) {
  set.seed(1)
  switch(job,
    huber = summary(rlm(x, y))$coefficients[, 1],
    mm = summary(rlm(x, y, method = "MM"))$coefficients[, 1],
    rq.fit(x, y, method = job)$coefficients
  )
}

cat("ready\n")
jobs <- file("stdin", "r")
while (length(job <- readLines(jobs, n = 1))) {
  slopes <- sprintf("%.17g", suppressWarnings(fit(job))[-1])
  cat("[", paste(slopes, collapse = ","), "]\n", sep = "")
  flush(stdout())
}
