# Paths are relative to Snakemake's working directory. These values assume the repository's root.
command: forward
out: build/workflow
chunks: 3
threads: 2

# Options that name files. Snakemake reruns the workflow if one of these files changes. A list repeats the option.
files:
  vcf: test_data/cohort.vcf.gz
  pheno: test_data/cohort.pheno.tsv
  covar: test_data/cohort.covar.tsv
  regions: test_data/cohort.genes.bed

# Other options, with one command-line argument in each list item.
options: [--all-traits, --max-maf, 0.01]
