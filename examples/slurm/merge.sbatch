#!/usr/bin/env bash
# Merge the chunks of scan.sbatch, and write the report. The arguments are its output directory and the number of chunks.
#
#SBATCH --job-name=rvsel-merge
#SBATCH --mem=4G
#SBATCH --time=0:30:00
set -euo pipefail

output_directory=${1:?Give the output directory of scan.sbatch}
chunk_count=${2:?Give the number of chunks}

rvsel merge "$output_directory/chunks/"*"-of-$chunk_count.store" --out "$output_directory/run"
rvsel report "$output_directory/run"
