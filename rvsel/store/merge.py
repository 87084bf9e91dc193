"""Check that stores are the parts of one analysis, and concatenate them in genomic order."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

from rvsel.core.contigs import infer_contig_naming
from rvsel.core.formatting import format_truncated_list
from rvsel.errors import DataError
from rvsel.store.compatibility import check_mergeable, check_shared_samples
from rvsel.store.file import Record, StoreReader
from rvsel.store.merged_counts import AbsentIdFilter, count_unanalysed_regions
from rvsel.store.metadata import GENOTYPES_ROLE, ChunkMetadata, CohortMetadata, RunMetadata

# Numbered chromosomes come first, then these, and then any other contig by name.
_NAMED_CONTIG_RANKS = {"X": 1001, "Y": 1002, "XY": 1003, "MT": 1004}
_OTHER_CONTIG_RANK = 2000
_MAX_LISTED_CHUNKS = 20


def sort_and_validate_stores(stores: list[StoreReader]) -> list[StoreReader]:
    """Return `stores` in genomic order.

    Parameters
    ----------
    stores
        The chunks of one run, runs on different chromosomes, or both, in any order.

    Raises
    ------
    DataError
        If a part is missing or repeated, or was run with other settings or inputs.
    """
    runs = _group_by_run(stores)
    chunked_runs = [run for run in runs if run[0].metadata.chunk is not None]
    unmatched_chunks = [store for run in chunked_runs if _find_missing_parts(run) for store in run]
    for run in chunked_runs:
        run.sort(key=lambda store: _get_chunk(store).part)
        _validate_chunks(run, unmatched_chunks)

    contigs_by_run = _list_contig_keys(runs)
    store_by_contig: dict[str, StoreReader] = {}
    for run, contigs in zip(runs, contigs_by_run, strict=True):
        check_mergeable(runs[0][0], run[0], is_same_input=False)
        for contig in contigs:
            if contig in store_by_contig:
                raise DataError(
                    f"{store_by_contig[contig].name} and {run[0].name} both cover contig {contig}. Give it once."
                )
            store_by_contig[contig] = run[0]
    # A sex chromosome or the mitochondrion may be analysed in one sex, or in a subset.
    autosomal_stores = [store for contig, store in store_by_contig.items() if contig not in _NAMED_CONTIG_RANKS]
    for first, second in pairwise(dict.fromkeys(autosomal_stores)):
        check_shared_samples(first, second)
    run_order = sorted(range(len(runs)), key=lambda index: _compute_genomic_sort_key(contigs_by_run[index]))
    return [store for index in run_order for store in runs[index]]


def merge_metadata(stores: list[StoreReader]) -> RunMetadata:
    """Return the metadata of the concatenation of the validated `stores`, whose metadata are left unchanged."""
    parts = [store.metadata for store in stores]
    inputs = {(file.role, file.digest or file.path): file for part in parts for file in part.inputs}

    settings = {group: dict(values) for group, values in parts[0].settings.items()}
    for group, name in (("regions", "range"), ("regions", "gene"), ("model", "condition")):
        values_by_part = [part.settings[group][name] for part in parts]
        is_unrestricted = group == "regions" and not all(values_by_part)  # a part without a filter took every region
        settings[group][name] = [] if is_unrestricted else list(dict.fromkeys(chain(*values_by_part)))

    traits = []
    for index, trait in enumerate(parts[0].traits):
        sparsities = {sparsity for part in parts for sparsity in part.traits[index].sparsities}
        traits.append(replace(trait, sparsities=tuple(sorted(sparsities))))
    return replace(
        parts[0],
        settings=settings,
        inputs=tuple(inputs.values()),
        traits=tuple(traits),
        cohorts=_merge_cohorts(parts),
        chunk=None,
    )


def iterate_merged_records(stores: list[StoreReader]) -> Iterator[Record]:
    """Yield the records of the validated `stores`. The first has the counts of the regions that no run analysed."""
    located_count, unlocated_count = count_unanalysed_regions(_group_by_run(stores))
    absent_id_filter = AbsentIdFilter(stores)
    for store in stores:
        for record in map(absent_id_filter.filter_record, store.read_records()):
            counts = record.segment.counts
            counts = replace(counts, regions_on_other_contigs=located_count, unmatched_sets=unlocated_count)
            yield replace(record, segment=replace(record.segment, counts=counts))
            located_count = 0
            unlocated_count = 0


def _merge_cohorts(parts: list[RunMetadata]) -> tuple[CohortMetadata, ...]:
    """Each cohort keeps its first name. Its omitted variants are summed over its distinct exports."""
    cohorts = []
    for exports in zip(*(part.cohorts for part in parts), strict=True):
        count_by_digest = {export.digest: export.omitted_variant_count for export in exports}
        cohorts.append(replace(exports[0], omitted_variant_count=sum(count_by_digest.values())))
    return tuple(cohorts)


def _group_by_run(stores: list[StoreReader]) -> list[list[StoreReader]]:
    """Group the chunks that have the same genotypes and `--range`. Any other store is a run by itself."""
    runs: dict[Hashable, list[StoreReader]] = {}
    for index, store in enumerate(stores):
        metadata = store.metadata
        run_key: Hashable = index
        if metadata.chunk is not None:
            run_key = (tuple(metadata.list_digests(GENOTYPES_ROLE)), metadata.analysis.regions.range)
        runs.setdefault(run_key, []).append(store)
    return list(runs.values())


def _get_chunk(store: StoreReader) -> ChunkMetadata:
    assert store.metadata.chunk is not None
    return store.metadata.chunk


def _find_missing_parts(chunks: list[StoreReader]) -> list[int]:
    present_parts = {_get_chunk(store).part for store in chunks}
    return [part for part in range(1, _get_chunk(chunks[0]).part_count + 1) if part not in present_parts]


def _validate_chunks(chunks: list[StoreReader], unmatched_chunks: list[StoreReader]) -> None:
    """Raise `DataError` unless `chunks`, sorted by part, are one complete run.

    `unmatched_chunks` are those of every incomplete run. One of them may have been meant as the missing part.
    """
    for first, second in pairwise(chunks):
        check_mergeable(first, second, is_same_input=True)
        part = _get_chunk(first).part
        if part == _get_chunk(second).part:
            raise DataError(f"{first.name} and {second.name} are both chunk {part}. Give it once.")
    if missing_parts := _find_missing_parts(chunks):
        part_count = _get_chunk(chunks[0]).part_count
        missing_text = format_truncated_list((f"{part}/{part_count}" for part in missing_parts), _MAX_LISTED_CHUNKS)
        substitutes = [store for store in unmatched_chunks if _get_chunk(store).part in missing_parts]
        source = "--scores, in the same order" if chunks[0].metadata.cohorts else "genotypes"
        cause = ""
        if substitutes:
            other_source = "--scores, another order of them" if chunks[0].metadata.cohorts else "genotypes"
            cause = f" {substitutes[0].name} comes from other {other_source} or another --range."
        raise DataError(
            f"The run of {chunks[0].name} lacks chunk {missing_text}.{cause} "
            f"Run the missing chunks on the same {source}, and merge all of them."
        )
    for first, second in pairwise(chunks):
        if _get_chunk(first).end != _get_chunk(second).start:
            raise DataError(f"{first.name} does not end where {second.name} starts. Run both with the same index file.")


def _list_contig_keys(runs: list[list[StoreReader]]) -> list[list[str]]:
    """Return for each of `runs` the keys of its contigs, whose names are interpreted together."""
    contigs_by_run = [_list_contigs(run) for run in runs]
    builds = {run[0].metadata.settings.get("genotypes", {}).get("build") for run in runs}
    all_contigs = [contig for contigs in contigs_by_run for contig in contigs]
    contig_naming = infer_contig_naming(all_contigs, "none" if builds == {"none"} else None)
    return [list(map(contig_naming.normalize_name, contigs)) for contigs in contigs_by_run]


def _list_contigs(run: list[StoreReader]) -> list[str]:
    """Return the contigs on which `run` read a variant."""
    segments = (record.segment for store in run for record in store.read_records(tables=()))
    return list(dict.fromkeys(contig for segment in segments for contig in segment.last_positions))


def _compute_genomic_sort_key(contigs: list[str]) -> tuple[int, str]:
    first_contig = contigs[0] if contigs else ""
    if first_contig.isdecimal():
        return int(first_contig), first_contig
    return _NAMED_CONTIG_RANKS.get(first_contig, _OTHER_CONTIG_RANK), first_contig
