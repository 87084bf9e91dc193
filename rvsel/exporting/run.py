"""Run an export: set up as a scan does, write a part at each checkpoint, and join the parts."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel._version import __version__
from rvsel.atomic_files import PARTIAL_SUFFIX, AtomicFiles, open_locked_file
from rvsel.core.formatting import format_count
from rvsel.core.parallel import Workers
from rvsel.core.run_counts import ABSENT_REASON, RunCounts
from rvsel.core.trait_type import TraitType
from rvsel.engine.provenance import CohortDescription, describe_cohort, describe_inputs
from rvsel.engine.scan import ProgressCallback
from rvsel.engine.setup import fit_cohort
from rvsel.engine.sparsity import LEADING_VARIANT_COUNT, choose_sparsity
from rvsel.errors import DataError, UsageError
from rvsel.exporting.blocks import Part, iterate_parts
from rvsel.exporting.description import describe_fit
from rvsel.exporting.variant_statistics import MAX_SPARSE_MAF, SampleSetModels, derive_secret
from rvsel.genotypes.source import GenotypeSource
from rvsel.models.base import NullModel
from rvsel.models.design import Design
from rvsel.score_files.archive import ArchiveReader, ArchiveWriter
from rvsel.score_files.joining import join_archives
from rvsel.score_files.manifest import ALL_CONTIGS, BlockKind, ExportedSampleSet, ExportedTrait, Manifest, TraitFit
from rvsel.scores.genotype_scorer import GenotypeScorer
from rvsel.settings.methods import Ccrs
from rvsel.settings.option import get_option_flag, require_valid_usage
from rvsel.settings.run import AnalysisSettings
from rvsel.settings.scores import EXPORT_SUFFIX, META_ANALYSIS_OPTIONS, Export
from rvsel.streaming.block_filter import GenotypeBlockFilter
from rvsel.streaming.diagnostics import check_counts
from rvsel.streaming.region_stream import RegionStream

log = logging.getLogger(__name__)

_WINDOW_MULTIPLE = 4  # the meta-analysis forms its windows among fewer variants, and from other starts
_LEADING_VARIANT_MULTIPLE = 3  # CCRS chooses its sparsity among the rarer ones


def refuse_meta_analysis_options(groups: tuple) -> None:
    """Raise `UsageError` if one of the settings `groups` has an option of `META_ANALYSIS_OPTIONS`."""
    for group in groups:
        for setting in fields(group):
            require_valid_usage(
                setting.name not in META_ANALYSIS_OPTIONS or getattr(group, setting.name) == setting.default,
                f"An export holds every variant of its regions. Give {get_option_flag(setting)} to the meta-analysis.",
            )


def run_export(
    analysis: AnalysisSettings, source: GenotypeSource, workers: Workers, progress: ProgressCallback
) -> Path:
    """Write PREFIX.scores.zip, and return its path."""
    path = Path(f"{analysis.run.out}{EXPORT_SUFFIX}")
    chunk = analysis.run.parse_chunk()
    with _lock_directory(Path(f"{path}{PARTIAL_SUFFIX}")) as directory:
        exporter = _Exporter(analysis, source, workers)
        part_paths, after = _find_finished_parts(directory, exporter.manifest if analysis.run.resume else None)
        for part in exporter.iterate_parts(after):
            part_paths.append(directory / f"{len(part_paths)}{EXPORT_SUFFIX}")
            _write_part(part, exporter.describe_part(part), part_paths[-1])
            progress(f"{part.checkpoint.contig}:{part.checkpoint.last_position:,}", part.checkpoint.progress)
        if not part_paths:  # an empty chunk
            part_paths.append(directory / f"0{EXPORT_SUFFIX}")
            _write_part(None, exporter.manifest, part_paths[0])
        manifest = join_archives(part_paths, path, chunk=None if chunk is None else list(chunk))
        if chunk is None and not any(block.kind is BlockKind.VARIANTS for block in manifest.blocks):
            path.unlink()
            raise DataError(f"No variant of {source.label} passes the filters and --min-cell {manifest.min_cell}.")
    log_export_summary(manifest, path)
    return path


def log_export_summary(manifest: Manifest, path: Path) -> None:
    blocks = [block for block in manifest.blocks if block.sample_set == 0]
    variant_count = sum(block.row_count for block in blocks if block.kind is BlockKind.VARIANTS)
    trait_count = sum(len(sample_set.traits) for sample_set in manifest.sample_sets)
    contents = f"{format_count(variant_count, 'variant')} and {format_count(trait_count, 'trait')}"
    log.info("Wrote %s (%.1f MB), with %s.", path, path.stat().st_size / 1e6, contents)
    if manifest.min_cell == 1:
        log.info("With --min-cell 1, it reveals the residuals and the nearby genotypes of individual carriers.")
    else:
        omitted_count = sum(block.omitted_count for block in blocks)
        log.info("--min-cell %d left out %s.", manifest.min_cell, format_count(omitted_count, "variant"))


class _Exporter:
    def __init__(self, analysis: AnalysisSettings, source: GenotypeSource, workers: Workers) -> None:
        assert isinstance(analysis.method, Export) and analysis.method.min_cell is not None
        self._min_cell = analysis.method.min_cell
        self._flank = analysis.method.flank
        self._workers = workers
        self._analysis, self._null_models, self._variant_filter, self._relatedness = fit_cohort(
            analysis, source, workers, is_export=True
        )
        cohort = self._null_models.cohort
        regions = analysis.regions
        window = _WINDOW_MULTIPLE * regions.window
        self._stream = RegionStream(
            source,
            GenotypeBlockFilter(cohort, self._variant_filter, packed_maf=MAX_SPARSE_MAF),
            replace(regions, mask=("all",), window=window, step=window // 2),
            workers,
            flank=self._flank,
        )
        self._secrets = [derive_secret(sample_set.traits[0].values) for sample_set in cohort.sample_sets]
        self._fits: dict[tuple[str, int], list[TraitFit]] = {}  # by contig and sample set
        self._designs: dict[int, tuple[NullModel, Design]] = {}  # by sample set, for its latest mixed model
        self.manifest = self._describe_run(source)
        log.info("Relatives: %s", self._relatedness.format_text())
        if self._relatedness.pair_count and len(cohort.trait_names) > 1:
            log.info("With related pairs, each trait has its own LD, and so costs as much as the first.")

    def iterate_parts(self, after: tuple[str, int] | None) -> Iterator[Part]:
        chunk = self._analysis.run.parse_chunk()
        allow_unmatched = self._analysis.traits.allow_unmatched
        is_whole_input = after is None and chunk is None
        if is_whole_input:
            self._stream.run_site_precheck(allow_unmatched)
        counts = RunCounts()
        absent_tables: list[pa.Table] = []
        events = self._stream.iterate_events(chunk, after)
        for part in iterate_parts(events, self._get_models, self._flank, self._workers):
            counts.add_counts(part.checkpoint.counts)
            excluded = part.checkpoint.excluded
            absent_tables.append(excluded.filter(pc.equal(excluded["reason"], ABSENT_REASON)))
            yield part
        if is_whole_input:
            check_counts(counts, allow_unmatched, absent_tables)
            self._variant_filter.warn_unmatched_lists()

    def describe_part(self, part: Part) -> Manifest:
        key = self._get_fit_key(part.checkpoint.contig)
        sample_sets = []
        for index, sample_set in enumerate(self.manifest.sample_sets):
            if fits := self._fits.get((key, index)):
                traits = [replace(trait, fits={key: fit}) for trait, fit in zip(sample_set.traits, fits, strict=True)]
                sample_set = replace(sample_set, traits=traits)
            sample_sets.append(sample_set)
        checkpoint = [part.checkpoint.contig, part.checkpoint.position]
        return replace(self.manifest, sample_sets=sample_sets, labels=sorted(part.labels), checkpoint=checkpoint)

    def _get_fit_key(self, contig: str) -> str:
        return contig if self._analysis.traits.pred else ALL_CONTIGS

    def _get_models(self, contig: str, sample_set: int) -> SampleSetModels:
        scorers = [trait.scorer for trait in self._null_models.get_fitted_traits(contig, sample_set)]
        models = [scorer.model for scorer in scorers if isinstance(scorer, GenotypeScorer)]
        key = (self._get_fit_key(contig), sample_set)
        if key not in self._fits:
            self._fits[key] = [describe_fit(model, self._min_cell) for model in models]
        design = self._null_models.designs[sample_set]
        if models[0].design.whitening is not None:
            if sample_set not in self._designs or self._designs[sample_set][0] is not models[0]:
                self._designs[sample_set] = models[0], models[0].design.remove_variances()
            design = self._designs[sample_set][1]
        return SampleSetModels(design=design, models=models, min_cell=self._min_cell, secret=self._secrets[sample_set])

    def _describe_run(self, source: GenotypeSource) -> Manifest:
        analysis = self._analysis
        null_models = self._null_models
        cohort = null_models.cohort
        description = describe_cohort(cohort, null_models.sample_keys, self._relatedness)
        metadata_by_name = {trait.name: trait for trait in description.traits}
        leading_variants = self._stream.read_leading_variants(_LEADING_VARIANT_MULTIPLE * LEADING_VARIANT_COUNT)
        sample_sets = []
        for sample_set, design, variants in zip(cohort.sample_sets, null_models.designs, leading_variants, strict=True):
            traits = [
                ExportedTrait(
                    name=trait.name,
                    type=trait.type,
                    transform=analysis.model.transform if trait.type is TraitType.QUANTITATIVE else None,
                    case_count=trait.case_count,
                    digest=metadata_by_name[trait.name].digest,
                    fits={},
                )
                for trait in sample_set.traits
            ]
            rows = np.flatnonzero(variants.maf <= Ccrs.default_max_maf)[:LEADING_VARIANT_COUNT]
            exported_set = ExportedSampleSet(
                sample_count=design.sample_count,
                covariates=list(sample_set.covariate_names[1:]),
                covariate_count=design.covariate_count,
                sparsity=choose_sparsity(variants.take(rows), design),
                traits=traits,
            )
            sample_sets.append(exported_set)
        chunk = analysis.run.parse_chunk()
        return Manifest(
            min_cell=self._min_cell,
            flank=self._flank,
            build=source.contig_naming.build,
            sample_sets=sample_sets,
            has_consequence_labels=self._stream.annotation_field is not None,
            run_digest=self._compute_run_digest(source, description),
            chunk=None if chunk is None else list(chunk),
        )

    def _compute_run_digest(self, source: GenotypeSource, description: CohortDescription) -> str:
        """Files count by their contents, because jobs copy their inputs. A pipe equals nothing."""
        analysis = self._analysis
        inputs = describe_inputs(analysis, source.paths, description)
        path_options = {file.role for file in inputs} | {"vcf", "bfile", "pfile", "bgen", "bgen_sample"}
        settings = [
            (name, value)
            for group, values in analysis.to_dict().items()
            for name, value in values.items()
            if group != "run" and name not in path_options
        ]
        digests = [file.digest or np.random.default_rng().bytes(8).hex() for file in inputs]
        return hashlib.sha256(
            json.dumps([__version__, settings, digests, self._relatedness.digest]).encode()
        ).hexdigest()[:16]


@contextmanager
def _lock_directory(directory: Path) -> Iterator[Path]:
    """Create and lock `directory`. It is deleted at the end, unless its parts could serve --resume."""
    had_parts = any(directory.glob(f"*{EXPORT_SUFFIX}"))
    with open_locked_file(directory / "lock", str(directory).removesuffix(EXPORT_SUFFIX + PARTIAL_SUFFIX)):
        try:
            yield directory
        except (DataError, UsageError):
            if not had_parts:
                shutil.rmtree(directory)
            raise
    shutil.rmtree(directory)


def _find_finished_parts(directory: Path, manifest: Manifest | None) -> tuple[list[Path], tuple[str, int] | None]:
    """Return the intact parts of an earlier run like that of `manifest`, and the checkpoint of the last one."""
    paths: list[Path] = []
    after = None
    while manifest is not None and (path := directory / f"{len(paths)}{EXPORT_SUFFIX}").exists():
        try:
            with ArchiveReader(path, str(path)) as part:
                part.verify_checksums()
        except DataError:
            break
        if (part.manifest.run_digest, part.manifest.chunk) != (manifest.run_digest, manifest.chunk):
            log.warning("Restarting from the beginning: the earlier export had other inputs or options.")
            break
        if part.manifest.checkpoint is None:
            break
        after = (part.manifest.checkpoint[0], part.manifest.checkpoint[1])
        paths.append(path)
    for path in set(directory.glob(f"*{EXPORT_SUFFIX}")) - set(paths):
        path.unlink()
    if after is not None:
        log.info("Resuming after %s.", format_count(len(paths), "finished part"))
    return paths, after


def _write_part(part: Part | None, manifest: Manifest, path: Path) -> None:
    with AtomicFiles(is_exclusive=True) as files:
        writer = ArchiveWriter(files.open_file(path))
        for block in part.blocks if part else ():
            writer.add_block(block)
        writer.finish_archive(manifest)
        files.commit()
