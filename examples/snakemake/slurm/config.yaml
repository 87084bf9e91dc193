# Requires snakemake-executor-plugin-slurm.
# Add slurm_account and slurm_partition to default-resources if your cluster requires them.
executor: slurm
jobs: 100
retries: 2
rerun-incomplete: true
latency-wait: 60
default-resources:
  mem_mb: 4000
  runtime: 60
