"""Runs to report on, and readers of the report's files."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel import scan
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.regions import Regions
from rvsel.settings.run import Model, Run
from rvsel.settings.traits import Traits
from rvsel.store.file import Record, StoreWriter, open_store
from rvsel.store.schema import RegionStatus, StoredTable

DEMO = Path(__file__).parents[2] / "test_data" / "cohort"

MARKUP_GENE = "</script><!--<img/src=x/onerror=alert(1)>$data"
MARKUP_TRAIT = "<b>level</b>&amp;%{x}"

# The cohort with small cells. Its cases are the first samples.
_SAMPLE_COUNT = 400
_CASE_COUNT = 100
# By gene and position, the indexes of each variant's carriers. A carrier who is listed twice is homozygous.
_CARRIERS = {
    "MIXED": {
        100: [*range(20), *range(100, 110)],
        110: [*range(20, 30), 110, 111],  # two controls
        120: [30, 31],
        130: [32],
        140: [*range(40, 45), *range(120, 125), 124],
        **{150 + index: [carrier] for index, carrier in enumerate([*range(93, 98), *range(200, 205)])},
    },
    "LONE": {1000: [50]},
    "ONE_PERSON": {position: [51] for position in range(2000, 2006)},
    "SINGLETONS": {position: [position - 2940] for position in range(3000, 3006)},
    "FEW_CONTROLS": {4000: [*range(70, 80), 130]},
    MARKUP_GENE: {5000: [*range(80, 92), *range(140, 146)], 5010: [*range(80, 92), *range(140, 146)]},
}

# The windows of a tiled run, in base pairs.
_WINDOW_STEP = 2500
_WINDOW_LENGTH = 5000


def read_page_data(path):
    """Return the JSON that the page embeds."""
    html = Path(path).read_text("utf-8")
    return json.loads(re.search(r'<script type="application/json" id="data">(.*?)</script>', html, re.S)[1])


def read_page_without_scripts(path):
    """Return the page's text and data, which precede its scripts."""
    return Path(path).read_text("utf-8").partition("<script>")[0]


def decode_rows(columns):
    """Convert a table in the page's data to a dictionary for each row."""
    decoded = [
        [values["words"][code] for code in values["codes"]] if isinstance(values, dict) else values
        for values in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*decoded, strict=True)]


def read_tsv(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def make_demo_run(out, method, *settings, run=None, **region_options):
    """Scan the demo cohort, by gene unless `region_options` are given. `run` holds further options of `Run`."""
    genotypes = Genotypes(vcf=f"{DEMO}.vcf.gz")
    traits = Traits(pheno=f"{DEMO}.pheno.tsv", covar=f"{DEMO}.covar.tsv")
    regions = Regions(**(region_options or {"regions": f"{DEMO}.genes.bed"}))
    scan(method, genotypes, traits, regions, Run(out=str(out), threads=1, **(run or {})), *settings)
    return out


def make_tiled_run(source, out, region_count, rows_per_segment=1000):
    """Write a store of overlapping windows on 22 contigs, resampled from `source`.

    That is a run with one trait and rule, and with `finemap="region"`, as resampled rows have no loci.
    """
    store = open_store(source)
    rng = np.random.default_rng(1)
    segments, tables = zip(*store.read_tables(StoredTable.ROWS), strict=True)
    source_rows = pa.concat_tables(tables).combine_chunks()
    is_screened_out = source_rows["status"].to_numpy() == RegionStatus.SCREENED_OUT
    probability = np.where(is_screened_out, 0.95 / is_screened_out.sum(), 0.05 / (~is_screened_out).sum())
    segment_count = region_count // rows_per_segment
    with Path(f"{out}.store").open("wb") as file:
        writer = StoreWriter(file)
        writer.write_metadata(store.metadata)
        for index in range(segment_count):
            sampled = rng.choice(len(source_rows), rows_per_segment, p=probability)
            contig = str(1 + 22 * index // segment_count)
            start = _WINDOW_STEP * (index * rows_per_segment + np.arange(rows_per_segment)) + 1
            log_p = _draw_log_p(rng, is_screened_out[sampled])
            rows = _replace_windows(source_rows.take(sampled), contig, start, log_p)
            segment = replace(segments[0], contig=contig, last_position=int(start[-1]))
            writer.write_record(Record(segment, {StoredTable.ROWS: rows}))
        writer.write_end()
    return out


def _draw_log_p(rng, is_screened_out):
    """Draw uniform p-values on each row's side of the screen. Of those that pass it, 1% get a strong signal."""
    row_count = len(is_screened_out)
    log_p = np.log(np.where(is_screened_out, rng.uniform(0.05, 1, row_count), rng.uniform(0, 0.05, row_count)))
    log_p[~is_screened_out & (rng.random(row_count) < 0.01)] *= 7
    return log_p


def _replace_windows(rows, contig, start, log_p):
    end = start + _WINDOW_LENGTH - 1
    start_text = pa.array(start).cast(pa.string())
    end_text = pa.array(end).cast(pa.string())
    name = pc.binary_join_element_wise(f"{contig}:", start_text, "-", end_text, "")
    columns = {"start": start, "end": end, "region": name, "log_p_skat": log_p, "log_p_region": log_p}
    for column, values in columns.items():
        rows = rows.set_column(rows.column_names.index(column), column, pa.array(values))
    return rows


def write_small_cell_cohort(directory):
    """Write a cohort that has each kind of small cell, and markup in its names."""
    samples = [f"PERSON{index}" for index in range(_SAMPLE_COUNT)]
    vcf_lines = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=1>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    bed_lines = []
    for gene, carriers_by_position in _CARRIERS.items():
        bed_lines.append(f"1\t{min(carriers_by_position) - 1}\t{max(carriers_by_position)}\t{gene}")
        for position, carriers in carriers_by_position.items():
            calls = np.array(["0/0", "0/1", "1/1"])[np.bincount(carriers, minlength=_SAMPLE_COUNT)]
            vcf_lines.append("\t".join(["1", str(position), f"<i>id{position}", "A", "C", ".", ".", ".", "GT", *calls]))

    level = np.random.default_rng(1).normal(size=_SAMPLE_COUNT)
    level[[*_CARRIERS["MIXED"][100], *_CARRIERS[MARKUP_GENE][5000]]] += 1.5
    level[[30, 31]] += 9
    level[[50, 51]] += 6
    trait_lines = [f"IID\t{MARKUP_TRAIT}\tdisease\tproband"]
    for index, sample in enumerate(samples):
        trait_lines.append(f"{sample}\t{level[index]}\t{int(index < _CASE_COUNT)}\tPERSON{index % 3}")

    for name, lines in {"cohort.vcf": vcf_lines, "genes.bed": bed_lines, "traits.tsv": trait_lines}.items():
        (directory / name).write_text("\n".join(lines) + "\n")


def make_small_cell_run(directory, name, method, max_maf=0.05):
    """Scan the cohort that `write_small_cell_cohort` wrote to `directory`, and return the prefix `directory / name`."""
    scan(
        method,
        Genotypes(vcf=directory / "cohort.vcf"),
        Traits(pheno=directory / "traits.tsv", trait=(MARKUP_TRAIT, "disease"), covar_cols="proband"),
        Regions(regions=directory / "genes.bed"),
        Filters(max_maf=max_maf),
        Model(transform="none"),
        Run(out=str(directory / name), threads=1, carriers=method.command != "test"),
    )
    return directory / name
