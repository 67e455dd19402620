# Time flexmix as mixture_worker.py times the others, but without standard errors.
# Usage: Rscript flexmix_worker.R TABLE CLASSES
suppressMessages(library(flexmix))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
table$chosen <- table$chosen == 1
table$case <- match(table$case, unique(table$case))  # it uses the cases as indices
formula <- as.formula(paste("chosen ~", paste(names(table)[-(1:4)], collapse = " + "), "| person"))
set.seed(0)
cat("ready\n")
flush(stdout())
seconds <- system.time(
  fit <- flexmix(formula, table, k = as.integer(arguments[2]), model = FLXMRcondlogit(strata = ~case))
)[["elapsed"]]
cat(sprintf('{"seconds": %f, "llf": %f}\n', seconds, logLik(fit)))
