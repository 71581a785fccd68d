# A job is a line of R about the table d. The answer is its value if that is numbers, or else null.
d <- data.table::fread(commandArgs(trailingOnly = TRUE)[1], data.table = FALSE, stringsAsFactors = TRUE)
cat("ready\n")
jobs <- file("stdin", "r")
while (length(job <- readLines(jobs, n = 1))) {
  value <- suppressWarnings(suppressMessages(eval(str2expression(job), globalenv())))
  if (is.numeric(value)) {
    cat("[", paste(sprintf("%.17g", value), collapse = ","), "]\n", sep = "")
  } else {
    cat("null\n")
  }
  flush(stdout())
}
