"""Read and validate traits and covariates, and align them with the genotyped samples."""
