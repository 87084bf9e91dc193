"""Join the parts of one cohort's export: its chunks, its chromosomes, or what a job wrote between checkpoints."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from rvsel.atomic_files import AtomicFiles
from rvsel.core.contigs import fold_contig
from rvsel.core.formatting import format_truncated_list
from rvsel.errors import DataError
from rvsel.score_files.archive import ArchiveReader, ArchiveWriter
from rvsel.score_files.manifest import BlockKind, Manifest
from rvsel.score_files.tables import PAIRS_TABLE, ROWS_TABLE, VARIANTS_TABLE, name_trait_table


def join_archives(paths: Sequence[Path], destination: Path, chunk: list[int] | None) -> Manifest:
    """Copy the blocks of `paths`, in that order, and return the new manifest, which has this `chunk`."""
    manifest = None
    with AtomicFiles() as files:
        writer = ArchiveWriter(files.open_file(destination))
        for path in paths:
            with ArchiveReader(path, str(path)) as part:
                for block in part.manifest.blocks:
                    table_names = [ROWS_TABLE, PAIRS_TABLE]
                    if block.kind is BlockKind.VARIANTS:
                        trait_count = len(part.manifest.sample_sets[block.sample_set].traits)
                        table_names = [VARIANTS_TABLE, *map(name_trait_table, range(trait_count))]
                    writer.add_block(part.read_encoded_block(block, table_names))
                manifest = _join_manifests(manifest or part.manifest, part.manifest)
        assert manifest is not None
        manifest = writer.finish_archive(replace(manifest, chunk=chunk, checkpoint=None))
        files.commit()
    return manifest


def sort_and_validate_exports(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` with each run's chunks in order. Raise `DataError` unless they are parts of one export."""
    runs: dict[str, list[tuple[Path, Manifest]]] = {}
    for path in paths:
        with ArchiveReader(path, str(path)) as part:
            runs.setdefault(part.manifest.run_digest, []).append((path, part.manifest))
    path_by_contig: dict[str, Path] = {}
    for run in runs.values():
        run.sort(key=lambda pair: pair[1].chunk or [])
        for contig in dict.fromkeys(fold_contig(block.contig) for _, manifest in run for block in manifest.blocks):
            if contig in path_by_contig:
                raise DataError(
                    f"{path_by_contig[contig]} and {run[0][0]} both cover contig {contig}, and differ in their inputs "
                    "or options. Merge only the parts of one cohort's export; --scores combines cohorts."
                )
            path_by_contig[contig] = run[0][0]
    parts = [pair for run in runs.values() for pair in run]
    for (first_path, first), (second_path, second) in pairwise(parts):
        second_fields = _list_shared_fields(second)
        for description, value in _list_shared_fields(first).items():
            if value != second_fields[description]:
                raise DataError(f"{first_path} and {second_path} differ in {description}. Export one of them again.")
    for run in runs.values():
        _validate_chunks(run)
    return [path for path, _ in parts]


def _validate_chunks(run: list[tuple[Path, Manifest]]) -> None:
    for (first_path, first), (second_path, second) in pairwise(run):
        if (
            first.chunk is None
            or second.chunk is None
            or first.chunk == second.chunk
            or first.chunk[1] != second.chunk[1]
        ):
            raise DataError(f"{first_path} and {second_path} overlap. Give each chunk of one run once.")
    path, manifest = run[0]
    if manifest.chunk is not None:
        chunk_count = manifest.chunk[1]
        present = [other.chunk for _, other in run]
        if missing := [
            f"{part}/{chunk_count}" for part in range(1, chunk_count + 1) if [part, chunk_count] not in present
        ]:
            raise DataError(f"The export {path} lacks chunk {format_truncated_list(missing)}. Merge all its chunks.")


def _list_shared_fields(manifest: Manifest) -> dict[str, object]:
    return {
        "--min-cell": manifest.min_cell,
        "--flank": manifest.flank,
        "the source of the labels": manifest.has_consequence_labels,
        "the traits, or their samples, values or covariates": [
            [(trait.name, trait.transform, trait.digest) for trait in sample_set.traits]
            for sample_set in manifest.sample_sets
        ],
    }


def _join_manifests(first: Manifest, second: Manifest) -> Manifest:
    """With --pred, each part has the fits of its own contigs."""
    sample_sets = [
        replace(
            own,
            covariate_count=max(own.covariate_count, other.covariate_count),
            traits=[
                replace(trait, fits=trait.fits | other_trait.fits)
                for trait, other_trait in zip(own.traits, other.traits, strict=True)
            ],
        )
        for own, other in zip(first.sample_sets, second.sample_sets, strict=True)
    ]
    labels = sorted({*first.labels, *second.labels})
    return replace(first, sample_sets=sample_sets, labels=labels, build=first.build or second.build)
