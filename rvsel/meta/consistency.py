"""Detect cohorts that must not be pooled: another genome build, or the same samples twice."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, to_bools
from rvsel.core.formatting import format_truncated_list
from rvsel.core.grouping import find_equal_pairs
from rvsel.core.variant_names import format_variant_names
from rvsel.errors import DataError
from rvsel.meta.cohorts import CohortFile
from rvsel.meta.matching import SourceVariants, mark_covered, read_source_variants
from rvsel.meta.source import ScoreSource
from rvsel.score_files.manifest import Block, BlockKind
from rvsel.score_files.tables import KEY_POSITION_SHIFT

_BUILD_SYNONYMS = {"hg19": "GRCh37", "hg38": "GRCh38"}
_EXAMPLE_COUNT = 3
_MIN_COMPARED_COUNT = 20
_MAX_CONFLICT_FRACTION = (
    0.3  # of the shared positions; sites with several ALT alleles share their REF, and do not count
)
# Cohorts of any two ancestries share most of the variants that are this common in one of them.
_MIN_COMMON_MAF = 0.1
_MIN_SHARED_COMMON_FRACTION = 0.1
_MIN_DISJOINT_COUNT = 300  # so many rare variants each, and none in both, do not arise by chance
# Independent cohorts seldom have equal counts of a variant that has this many alleles.
_MIN_DISTINCTIVE_MAC = 5
_MIN_DISTINCTIVE_COUNT = 10
_MAX_EQUAL_FRACTION = 0.7


def check_declared_builds(cohorts: list[CohortFile]) -> str | None:
    """Return the genome build that the cohorts declare, if any."""
    names_by_build = {}
    for cohort in cohorts:
        if (build := cohort.archive.manifest.build) is not None:
            names_by_build[_BUILD_SYNONYMS.get(build, build)] = cohort.name
    named_builds = {build: name for build, name in names_by_build.items() if build != "none"}
    if len(named_builds) > 1:
        builds = " and ".join(f"{name} is on {build}" for build, name in named_builds.items())
        raise DataError(
            f"The cohorts have different genome builds: {builds}. Lift the genotypes over, and export again."
        )
    return next(iter(named_builds or names_by_build), None)


def check_sources(
    sources_by_sample_set: list[list[ScoreSource]], cohorts: list[CohortFile], allow_unmatched: bool
) -> None:
    """Compare each pair of cohorts that share a trait, on the variants of one block."""
    pairs = {
        (pair[0].cohort, pair[1].cohort): pair for sources in sources_by_sample_set for pair in combinations(sources, 2)
    }
    for first, second in pairs.values():
        names = (cohorts[first.cohort].name, cohorts[second.cohort].name)
        digests = [{trait.digest for trait in source.description.traits} for source in (first, second)]
        if digests[0] & digests[1] - {""}:
            raise _make_repetition_error(names, "they have the same samples and trait values")
        block = _find_shared_block(first, second)
        if block is None:
            continue
        parts = [read_source_variants(source, block.contig, block.start, block.end) for source in (first, second)]
        _check_distinct_samples(parts[0], parts[1], block.contig, names)
        if not allow_unmatched:
            _check_same_build(parts[0], parts[1], block.contig, names)
    if not allow_unmatched:
        _check_overlap(list({source.cohort: source for pair in pairs.values() for source in pair}.values()), cohorts)


def _find_shared_block(first: ScoreSource, second: ScoreSource) -> Block | None:
    """Return the largest of the first few blocks of `first` that overlap variants of `second`."""
    shared = []
    for block in first.list_all_blocks(BlockKind.VARIANTS):
        if second.list_blocks(BlockKind.VARIANTS, block.contig, block.start, block.end):
            shared.append(block)
            if len(shared) == _EXAMPLE_COUNT:
                break
    return max(shared, key=lambda block: block.row_count, default=None)


def _check_overlap(sources: list[ScoreSource], cohorts: list[CohortFile]) -> None:
    for source in sources:
        if not any(_find_shared_block(source, other) for other in sources if other is not source):
            other = next(other for other in sources if other is not source)
            extents = [
                f"{cohorts[example.cohort].name} has "
                + format_truncated_list(
                    (
                        f"{block.contig}:{block.start}-{block.end}"
                        for block in example.list_all_blocks(BlockKind.VARIANTS)
                    ),
                    _EXAMPLE_COUNT,
                )
                for example in (source, other)
            ]
            raise DataError(
                f"The variants of {cohorts[source.cohort].name} overlap no other cohort's: {'; '.join(extents)}. "
                "Check the genome build, join one cohort's chromosomes with 'rvsel merge', or pass --allow-unmatched."
            )


def _check_distinct_samples(first: SourceVariants, second: SourceVariants, contig: str, names: tuple[str, str]) -> None:
    own, other = find_equal_pairs(first.records["key"] >> 1, second.records["key"] >> 1)
    own_mac = first.records["mac"][own]
    other_mac = second.records["mac"][other]
    is_distinctive = np.maximum(own_mac, other_mac) >= _MIN_DISTINCTIVE_MAC
    is_equal = is_distinctive & np.isclose(own_mac, other_mac, rtol=0, atol=0.01)
    if is_equal.sum() >= max(_MIN_DISTINCTIVE_COUNT, _MAX_EQUAL_FRACTION * is_distinctive.sum()):
        raise _make_repetition_error(
            names,
            f"{is_equal.sum():,} of {is_distinctive.sum():,} variants have the same allele count in both, such as "
            + _format_examples(first, contig, own[is_equal]),
        )


def _make_repetition_error(names: tuple[str, str], evidence: str) -> DataError:
    return DataError(f"{names[0]} and {names[1]} are one cohort: {evidence}. Give each cohort's samples once.")


def _check_same_build(first: SourceVariants, second: SourceVariants, contig: str, names: tuple[str, str]) -> None:
    own, other = find_equal_pairs(*(part.records["key"] >> KEY_POSITION_SHIFT for part in (first, second)))
    own_alleles, other_alleles = (
        [pc.utf8_slice_codeunits(pc.ascii_upper(part.sites[name].take(rows)), 0, 1) for name in ("ref", "alt")]
        for part, rows in ((first, own), (second, other))
    )
    is_compatible = _compare_texts(own_alleles[0], other_alleles[0])
    is_compatible |= first.records["key"][own] >> 1 == second.records["key"][other] >> 1
    conflicts = np.flatnonzero(~is_compatible)
    remedy = "Check that they have the same genome build and strand, or pass --allow-unmatched."
    if len(own) >= _MIN_COMPARED_COUNT and len(conflicts) > _MAX_CONFLICT_FRACTION * len(own):
        raise DataError(
            f"{names[0]} and {names[1]} have other REF alleles at {len(conflicts):,} of {len(own):,} shared positions: "
            f"{_format_examples(first, contig, own[conflicts])} against "
            f"{_format_examples(second, contig, other[conflicts])}. {remedy}"
        )

    compared_rows = []
    for part, counterpart in ((first, second), (second, first)):
        rows = np.flatnonzero(mark_covered(counterpart, part.records["key"] >> KEY_POSITION_SHIFT))
        records = part.records[rows]
        is_shared = np.isin(records["key"] >> 1, counterpart.records["key"] >> 1)
        is_common = records["mac"] >= _MIN_COMMON_MAF * records["allele_count"]
        lacks_common = (
            is_common.sum() >= _MIN_COMPARED_COUNT and is_shared[is_common].mean() < _MIN_SHARED_COMMON_FRACTION
        )
        if not (lacks_common or (len(rows) >= _MIN_DISJOINT_COUNT and not is_shared.any())):
            return
        compared_rows.append(rows[~is_shared & (is_common | (not lacks_common))])
    raise DataError(
        f"{names[0]} and {names[1]} share almost no variant where both have some: the first has "
        f"{_format_examples(first, contig, compared_rows[0])}, and the second "
        f"{_format_examples(second, contig, compared_rows[1])}. {remedy}"
    )


def _compare_texts(first: pa.ChunkedArray, second: pa.ChunkedArray) -> Bools:
    return np.array(to_bools(pc.equal(first, second).combine_chunks()))


def _format_examples(part: SourceVariants, contig: str, rows: np.ndarray) -> str:
    position, _, ref, alt = (column.combine_chunks() for column in part.sites.take(rows[:_EXAMPLE_COUNT]).columns)
    return ", ".join(format_variant_names(contig, position, ref, alt).to_pylist())
