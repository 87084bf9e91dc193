"""The cohorts of the whole-scan validation: their genotypes, duplicate groups, genes, labels and input files."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.speed.genotype_files import write_bed_files
from benchmarks.speed.population import simulate_sites
from rvsel.core.arrays import Bools, Floats, Ints
from validation.real_data import RARE_MAX_MAF, get_vcf_path, load_real_cohort

GENE_COUNT = 40
GENE_SIZE = 200  # in rare variants
LABEL_PROBABILITIES = {"lof": 0.08, "damaging": 0.2, "benign": 0.37, "synonymous": 0.35}
MASKS = "lof,lof+damaging,lof+damaging+benign"
UNMASKED_LABEL = "synonymous"

COALESCENT_SAMPLE_COUNT = 100_000
COALESCENT_LENGTH = 2_400_000
_COALESCENT_MUTATION_RATE = 0.3e-8  # a fifth of the human rate, which keeps the .bed file near 1 GB
_COHORT_SEED = 12
_VARIANTS_PER_BATCH = 256


@dataclass(frozen=True)
class Cohort:
    """The genotypes of one locus. `directory` has its genes.bed and labels.tsv."""

    directory: Path
    genotype_options: tuple[str, ...]
    sample_ids: list[str]
    covariates: dict[str, np.ndarray]  # age and sex, which are independent of the genotypes, and any ancestry
    variant_names: list[str]
    positions: Ints
    allele_counts: sparse.csr_array  # of the minor allele, variants by samples

    @property
    def sample_count(self) -> int:
        return len(self.sample_ids)

    @functools.cached_property
    def mac(self) -> Ints:
        return np.add.reduceat(self.allele_counts.data, self.allele_counts.indptr[:-1], dtype=np.int32)

    @functools.cached_property
    def maf(self) -> Floats:
        return self.mac / (2 * self.sample_count)

    @functools.cached_property
    def is_rare(self) -> Bools:
        return self.maf <= RARE_MAX_MAF

    @functools.cached_property
    def groups(self) -> Ints:
        """For each variant, the index of the locus's first variant with the same genotypes."""
        matrix = self.allele_counts
        index_by_hash: dict[int, int] = {}
        hashes = (
            hash(matrix.indices[start:stop].tobytes() + matrix.data[start:stop].tobytes())
            for start, stop in itertools.pairwise(matrix.indptr)
        )
        return np.array([index_by_hash.setdefault(value, index) for index, value in enumerate(hashes)])

    @functools.cached_property
    def group_by_name(self) -> dict[str, int]:
        return dict(zip(self.variant_names, self.groups.tolist(), strict=True))

    @functools.cached_property
    def genes(self) -> dict[str, Ints]:
        """The indexes of each gene's rare variants. Genes are evenly spaced, and most variants lie between them."""
        blocks = np.array_split(np.flatnonzero(self.is_rare), GENE_COUNT)
        return {f"GENE{index + 1}": block[:GENE_SIZE] for index, block in enumerate(blocks)}

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """The label of each variant, which is independent of its genotypes."""
        rng = np.random.default_rng(_COHORT_SEED)
        return rng.choice(list(LABEL_PROBABILITIES), len(self.positions), p=list(LABEL_PROBABILITIES.values()))

    def write_labels(self, path: Path, labels: np.ndarray) -> None:
        """Write the `labels` of the genes' variants, in the format of `--anno`."""
        rows = [(self.variant_names[index], name, labels[index]) for name, gene in self.genes.items() for index in gene]
        write_rows(path, rows)


def write_rows(path: Path, rows: Iterable[Sequence[object]]) -> None:
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")


@functools.cache
def load_cohort(name: str, data_directory: Path, work_directory: Path) -> Cohort:
    """Return the cohort "real" or "coalescent", and write its files under `work_directory`."""
    directory = work_directory / name
    directory.mkdir(parents=True, exist_ok=True)
    cohort = _load_real_cohort(data_directory, directory) if name == "real" else _load_coalescent_cohort(directory)
    contig = cohort.variant_names[0].split(":")[0]
    positions = cohort.positions
    intervals = [(contig, positions[gene[0]] - 1, positions[gene[-1]], name) for name, gene in cohort.genes.items()]
    write_rows(directory / "genes.bed", intervals)
    cohort.write_labels(directory / "labels.tsv", cohort.labels)
    return cohort


def _load_real_cohort(data_directory: Path, directory: Path) -> Cohort:
    real_cohort = load_real_cohort(data_directory, max_maf=0.5)
    variants = real_cohort.variants
    carriers = variants.carriers
    shape = (len(variants), real_cohort.sample_count)
    _, age, sex, *_ = real_cohort.covariates.T
    return Cohort(
        directory=directory,
        genotype_options=("--vcf", get_vcf_path(data_directory)),
        sample_ids=real_cohort.sample_ids.to_pylist(),
        covariates={"age": age, "sex": sex, "ancestry": real_cohort.ancestry},
        variant_names=variants.sites.format_names().to_pylist(),
        positions=variants.sites.position,
        allele_counts=sparse.csr_array((carriers.dose.astype(np.int8), carriers.sample, carriers.start), shape),
    )


def _load_coalescent_cohort(directory: Path) -> Cohort:
    prefix = directory / "genotypes"
    matrix_path = directory / "allele_counts.npz"
    positions_path = directory / "positions.npy"  # written last, so it marks complete files
    if not positions_path.exists():
        positions, allele_counts = _simulate_minor_allele_counts()
        starts = range(0, len(positions), _VARIANTS_PER_BATCH)
        batches = (allele_counts[start : start + _VARIANTS_PER_BATCH].toarray() for start in starts)
        write_bed_files(str(prefix), batches, positions, COALESCENT_SAMPLE_COUNT)
        sparse.save_npz(matrix_path, allele_counts, compressed=False)
        np.save(positions_path, positions)
    positions = np.load(positions_path)
    rng = np.random.default_rng(_COHORT_SEED)
    age = rng.normal(size=COALESCENT_SAMPLE_COUNT)
    sex = rng.integers(2, size=COALESCENT_SAMPLE_COUNT)
    return Cohort(
        directory=directory,
        genotype_options=("--bfile", str(prefix)),
        sample_ids=[f"s{index}" for index in range(COALESCENT_SAMPLE_COUNT)],
        covariates={"age": age, "sex": sex},
        variant_names=[f"1:{position}:A:G" for position in positions],
        positions=positions,
        allele_counts=sparse.load_npz(matrix_path),
    )


def _simulate_minor_allele_counts() -> tuple[Ints, sparse.csr_array]:
    """Return the 1-based positions, and the minor allele counts as variants by samples."""
    positions, alt_counts = simulate_sites(
        COALESCENT_SAMPLE_COUNT,
        sequence_length=COALESCENT_LENGTH,
        max_frequency=1,
        seed=_COHORT_SEED,
        mutation_rate=_COALESCENT_MUTATION_RATE,
    )
    batches = []
    for start in range(0, len(positions), _VARIANTS_PER_BATCH):
        calls = alt_counts[start : start + _VARIANTS_PER_BATCH].toarray()
        is_alt_major = calls.sum(axis=1) > COALESCENT_SAMPLE_COUNT
        calls[is_alt_major] = 2 - calls[is_alt_major]
        batches.append(sparse.csr_array(calls))
    return positions + 1, sparse.vstack(batches, format="csr")
