"""A fragmented assembly on disk: many small contigs with signals, and regions of every kind."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import rvsel
from tests.support.edge_cases import draw_rare_doses
from tests.support.genotype_writers import Panel, add_header_field, format_vcf, write_genotypes, write_vcf
from tests.support.study import write_traits

SAMPLE_COUNT = 300
CONTIG_PERIOD = 16  # contigs whose indexes differ by it have the same role
_BCSQ_DESCRIPTION = "Format: Consequence|gene|transcript|biotype|strand|amino_acid_change|dna_change"

# The number of variants of each role. The contigs 2, 5 and 13 have signals, and one sample is an outlier on 5.
_VARIANT_COUNTS = (3, 4, 12, 1, 7, 24, 2, 3, 5, 1, 3, 9, 4, 11, 2, 3)
_SIGNAL_ROLES = (2, 5, 13)
_OUTLIER_ROLE = 5
_ROLES_WITHOUT_GENES = (6, 7, 15)
_DISTANT_GENE_ROLE = 8  # its gene lies beyond the flank of every variant
_TWO_SEGMENT_ROLE = 11  # its windows restart at 5 Mb
_X_INDEX = 10


@dataclass
class Assembly:
    directory: Path
    genotypes: dict  # by format, keyword arguments of `rvsel.Genotypes`
    regions: dict  # by kind, keyword arguments of `rvsel.Regions`

    def run_scan(self, genotypes, regions, *, method=None, filters=None, model=None, **run_options):
        """Scan two traits with different samples. `genotypes` and `regions` are keyword arguments of their settings."""
        return rvsel.scan(
            method or rvsel.Forward(screen=0.02, max_resamples=0, flank=12_345),
            rvsel.Genotypes(**genotypes),
            rvsel.Traits(pheno=self.directory / "traits.tsv", trait=("y", "gaps"), allow_unmatched=True),
            rvsel.Regions(**regions),
            rvsel.Filters(max_maf=0.05, **filters or {}),
            model or rvsel.Model(),
            rvsel.Run(**{"threads": 1} | run_options),
        )


def write_assembly(directory, contig_count):
    rng = np.random.default_rng(3)
    contigs = ["chrX" if index == _X_INDEX else f"Scaf{index}" for index in range(contig_count)]
    panel, genetic_values = _simulate_panel(rng, contigs)
    traits = {name: genetic_values + rng.normal(size=SAMPLE_COUNT) for name in ("y", "gaps")}
    traits["gaps"][rng.random(SAMPLE_COUNT) < 0.1] = np.nan
    write_traits(directory / "traits.tsv", panel.samples, traits)
    genotypes = {kind: write_genotypes(kind, directory, panel) for kind in ("bed", "vcf", "vcf.gz")}
    genotypes["annotated"] = {"vcf": write_vcf("vcf.gz", directory / "annotated", _format_annotated_vcf(panel))}
    regions = {"windows": {"window": 5, "step": 2}, "consequences": {"consequences": "BCSQ"}}
    for kind, (file_name, lines) in _format_region_files(panel, contigs).items():
        (directory / file_name).write_text("".join(f"{line}\n" for line in lines))
        regions[kind] = {"regions": directory / file_name}
    return Assembly(directory, genotypes, regions)


def _simulate_panel(rng, contigs):
    """Return the panel, and each sample's genetic value. Only the last period of contigs has signals."""
    dose_parts = []
    position_parts = []
    genetic_values = np.zeros(SAMPLE_COUNT)
    for index in range(len(contigs)):
        role = index % CONTIG_PERIOD
        doses = draw_rare_doses(rng, SAMPLE_COUNT, _VARIANT_COUNTS[role], max_maf=0.02).astype(float)
        position = 1 + 2000 * np.arange(doses.shape[1])
        if role == _OUTLIER_ROLE:
            doses[:, 10:] = np.eye(SAMPLE_COUNT)[:, [index % SAMPLE_COUNT]]
        if role == _TWO_SEGMENT_ROLE:
            position[3:] += 5_000_000
        if role in _SIGNAL_ROLES and index >= len(contigs) - CONTIG_PERIOD:
            doses[:, :3] = rng.binomial(2, [0.3, 0.03, 0.03], (SAMPLE_COUNT, 3))
            doses[:, 9] = doses[:, 1]
            genetic_values += doses[:, :3] @ [1.5 * (role == 2), 3, 1]
        doses[(rng.random(doses.shape) < 0.005) & (doses == 0)] = np.nan
        dose_parts.append(doses)
        position_parts.append(position)
    contig = np.repeat(contigs, list(map(len, position_parts)))
    panel = Panel(np.hstack(dose_parts), contig, np.concatenate(position_parts))
    # An ID that spells coordinates on another contig stands for both variants.
    ids = [*panel.id[:-3], f"{contigs[-3]}:1:A:G", *panel.id[-2:]]
    return replace(panel, id=ids), genetic_values


def _format_annotated_vcf(panel):
    """Each contig has one gene, whose name recurs on every fifth contig."""
    text = add_header_field(format_vcf(panel), "INFO", "BCSQ", ".", "String", _BCSQ_DESCRIPTION)
    index_by_contig = {contig: index for index, contig in enumerate(dict.fromkeys(panel.contig))}
    lines = []
    for line in text.splitlines():
        fields = line.split("\t")
        if not line.startswith("#"):
            term = "missense" if int(fields[1]) % 3 else "stop_gained"
            fields[7] = f"BCSQ={term}|G{index_by_contig[fields[0]] % 5}|T|c|+||{fields[1]}A>G"
        lines.append("\t".join(fields) + "\n")
    return "".join(lines)


def _format_region_files(panel, contigs):
    """Return the file name and the lines of each kind of regions."""
    names = panel.format_names()
    genes = ["Absent\t0\t100\tOther"]
    id_sets = []
    coordinate_sets = []
    undeclared_sets = []
    for index, contig in enumerate(contigs):
        role = index % CONTIG_PERIOD
        if role in _ROLES_WITHOUT_GENES:
            continue
        start = 3_000_000 if role == _DISTANT_GENE_ROLE else 0
        genes.append(f"{contig.upper()}\t{start}\t{start + 7000}\tG{index - (role == 4)}")
        genes.append(f"{contig}\t{start + 5000}\t{start + 6_000_000}\tH{index}")
        rows = np.flatnonzero(np.array(panel.contig) == contig).tolist()
        if role % 3 == 0:  # the set has members on the next contig too
            rows += [row for row in (rows[-1] + 1, rows[-1] + 2) if row < len(names)]
        ids = [panel.id[row] for row in rows[1:]]
        coordinates = [names[row] for row in rows[1:]]
        id_sets.append(f"S{index}\t{contig}\t7\t{','.join([*ids, f'absent{index}'])}")
        coordinate_sets.append(f"S{index}\t{contig}\t7\t{','.join([*coordinates, f'{contig}:77:A:G'])}")
        undeclared_sets += [f"S{index}\t{name}" for name in (*ids[:2], *coordinates[2:], f"absent{index}")]
    id_sets.append(f"Both\t{contigs[-4]}\t7\t{panel.id[-3]}")
    id_sets.append(f"Prefixed\t{contigs[-3]}\t7\t{panel.id[-3]}")
    return {
        "genes": ("genes.bed", genes),
        "ids": ("ids.txt", id_sets),
        "coordinates": ("coordinates.txt", coordinate_sets),
        "undeclared": ("undeclared.SetID", undeclared_sets),
    }
