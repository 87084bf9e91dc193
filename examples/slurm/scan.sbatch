#!/usr/bin/env bash
# Scan one chunk in each task of a job array. The arguments are an output directory, then an rvsel command without --out:
#
#   job=$(sbatch --parsable --array=1-50 scan.sbatch results forward --pfile cohort --pheno traits.tsv)
#   sbatch --dependency="afterok:$job" merge.sbatch results 50
#
# To rerun some tasks, set CHUNKS to the total number of chunks: CHUNKS=50 sbatch --array=7,31 scan.sbatch ...
#
#SBATCH --job-name=rvsel
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=1:00:00
#SBATCH --requeue
set -euo pipefail

output_directory=${1:?Give an output directory, then the rvsel command}
shift
chunk_number=${SLURM_ARRAY_TASK_ID:?Submit this with --array=1-N}
chunk_count=${CHUNKS:-$SLURM_ARRAY_TASK_COUNT}

# rvsel takes its thread count from the allocation. exec lets it receive Slurm's signals, and a requeued task resumes.
exec rvsel "$@" --chunk "$chunk_number/$chunk_count" --resume \
    --out "$output_directory/chunks/$chunk_number-of-$chunk_count"
