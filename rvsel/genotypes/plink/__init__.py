"""The PLINK 1 and PLINK 2 readers."""
