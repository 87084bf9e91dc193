# Rscript family_example.R DIRECTORY GMMAT_SOURCE_DIRECTORY > outputs/families.tsv
# DIRECTORY has the cohorts of family_example.py. A burden has SKAT's weights, scaled to a maximum of 1.
suppressMessages({library(SKAT); library(survival); library(Matrix)})
arguments <- commandArgs(trailingOnly = TRUE)
source(file.path(arguments[2], "R", "glmmkin.R"))

read_cohort <- function(name) {
  prefix <- file.path(arguments[1], name)
  table <- cbind(read.delim(paste0(prefix, ".pheno.tsv")), read.delim(paste0(prefix, ".covar.tsv"))[c("u1", "u2")])
  bits <- rawToBits(readBin(paste0(prefix, ".bed"), "raw", 1e7)[-(1:3)])
  doses <- matrix(2 - colSums(matrix(as.integer(bits), 2)), nrow(table))
  gene <- read.delim(paste0(prefix, ".truth.tsv"))$region
  genes <- lapply(split(seq_along(gene), factor(gene, unique(gene))), function(j) doses[, j[colSums(doses[, j]) > 0]])
  relationships <- diag(nrow(table))
  dimnames(relationships) <- list(table$IID, table$IID)
  if (file.exists(paste0(prefix, ".kin0"))) {
    pairs <- read.delim(paste0(prefix, ".kin0"))
    relationships[cbind(pairs$IID1, pairs$IID2)] <- relationships[cbind(pairs$IID2, pairs$IID1)] <- 2 * pairs$KINSHIP
  }
  list(table = table, genes = genes, relationships = relationships)
}

compute_burden <- function(doses) {
  weights <- dbeta(colMeans(doses) / 2, 1, 25)
  as.vector(doses %*% weights) / max(weights)
}

write_rows <- function(outcome, column, values) {
  cat(sprintf("%s\t%s\t%s\t%.6g\n", outcome, names(values), column, values), sep = "")
}

cat("#", R.version.string, "with SKAT", format(packageVersion("SKAT")), "and survival",
    format(packageVersion("survival")), "and the R sources of GMMAT",
    read.dcf(file.path(arguments[2], "DESCRIPTION"))[, "Version"], "; written by family_example.R\n")
cat("outcome\tregion\tcolumn\tvalue\n")

cohort <- read_cohort("quantitative")
null_model <- SKAT_NULL_emmaX(trait ~ u1 + u2, data = cohort$table, K = cohort$relationships)
write_rows("quantitative", "p_skat", sapply(cohort$genes, function(doses) SKAT(doses, null_model)$p.value))
write_rows("quantitative", "p_burden", sapply(cohort$genes, function(doses) SKAT(doses, null_model, r.corr = 1)$p.value))

cohort <- read_cohort("binary")
fit <- glmmkin(trait ~ u1 + u2, cohort$table, Matrix(cohort$relationships, sparse = TRUE), "IID", family = binomial())
write_rows("binary", "p_burden", sapply(cohort$genes, function(doses) {
  burden <- compute_burden(doses)
  projection <- as.vector(burden %*% fit$Sigma_iX)
  variance <- sum(burden * (fit$Sigma_i %*% burden)) - sum(projection * (fit$cov %*% projection))
  pchisq(sum(burden * fit$scaled.residuals)^2 / variance, 1, lower.tail = FALSE)
}))

cohort <- read_cohort("survival")
null_fit <- coxph(Surv(entry, time, event) ~ u1 + u2, cohort$table)
results <- sapply(cohort$genes, function(doses) {
  table <- cbind(cohort$table, burden = compute_burden(doses))
  fit <- coxph(Surv(entry, time, event) ~ burden + u1 + u2, table, init = c(0, coef(null_fit)))
  c(pchisq(fit$score, 1, lower.tail = FALSE), coef(fit)[[1]], sqrt(fit$var[1, 1]))
})
for (k in 1:3) write_rows("survival", c("p_burden", "beta_burden", "se_burden")[k], results[k, ])
