"""Describe a run, so that `merge` and `--resume` can tell whether two runs belong together."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from rvsel._version import __version__
from rvsel.core.arrays import Ints
from rvsel.methods.base import Method
from rvsel.settings.option import get_option_spec
from rvsel.settings.run import AnalysisSettings
from rvsel.site_tables.opening import split_file_argument
from rvsel.store.compatibility import list_unverifiable_inputs
from rvsel.store.metadata import GENOTYPES_ROLE, ChunkMetadata, InputMetadata, RunMetadata, TraitMetadata
from rvsel.store.schema import ResultSchema
from rvsel.store.sketch import Hashes, TraitSketch, mix_bits
from rvsel.traits.cohort import Cohort

log = logging.getLogger(__name__)

_HASHED_BLOCK_BYTES = 1 << 16
# A larger file is sampled, so that a chunk does not read all of it.
_MAX_HASHED_GENOTYPE_BYTES = 1 << 23
_MAX_HASHED_TABLE_BYTES = 1 << 28
_SAMPLED_BLOCK_COUNT = 64
_DIGEST_LENGTH = 16  # hexadecimal digits


def build_run_metadata(
    *,
    analysis: AnalysisSettings,
    method: Method,
    cohort: Cohort,
    sample_keys: Ints,
    mask_names: Sequence[str],
    labels_by_mask: Mapping[str, Sequence[str]],
    sparsities: Sequence[float | None],
    genotype_paths: Sequence[str] | None,
    chunk: ChunkMetadata | None,
) -> RunMetadata:
    """Return the metadata of a run's store.

    Parameters
    ----------
    analysis, method, cohort
        The run's settings, the method made from them, and its samples and traits.
    sample_keys
        Shape (cohort samples,). A 64-bit hash of each sample's ID.
    mask_names
        In the order that the stored mask indexes refer to.
    labels_by_mask
        The definition of each mask, before the limits on frequency.
    sparsities
        For each sample set, the L1 bound of the sparse components, or None if the method has none.
    genotype_paths
        The genotype files, or None for arrays in memory. The run then has no input files.
    chunk
        None unless the run is one part of several.
    """
    settings = analysis.to_dict()
    settings["run"] = {"carriers": analysis.run.carriers}  # the other options of this group change no result
    traits = _describe_traits(cohort, sample_keys, sparsities)
    schema = ResultSchema(
        command=analysis.method.command,
        traits=tuple(cohort.trait_names),
        masks=tuple(mask_names),
        rules=tuple(method.rules),
        primary_p_column=method.primary_p_column,
        screen_threshold=method.screen_threshold,
        selects_variants=method.selects_variants,
        region_columns=tuple(method.region_columns),
        candidate_columns=tuple(method.candidate_columns),
        has_binary_trait=any(trait.case_count is not None for trait in traits),
        fdr=settings["method"].get("fdr"),
        flank=method.flank,
    )
    metadata = RunMetadata(
        rvsel_version=__version__,
        settings=json.loads(json.dumps(settings)),  # tuples become lists, so that they equal the stored settings
        schema=schema,
        sample_counts=dict(cohort.sample_counts),
        inputs=() if genotype_paths is None else _describe_inputs(analysis, genotype_paths, cohort),
        traits=traits,
        skipped_traits=dict(cohort.skipped_traits),
        chunk=chunk,
        labels_by_mask={mask: sorted(set(labels)) for mask, labels in labels_by_mask.items()},
        sketches=_sketch_traits(cohort, sample_keys),
    )
    if chunk is not None and chunk.part_count > 1:
        for file in list_unverifiable_inputs(metadata):
            log.warning("'rvsel merge' will refuse this chunk, because %s is a pipe. Save it as a file.", file.path)
    return metadata


def _describe_inputs(
    analysis: AnalysisSettings, genotype_paths: Sequence[str], cohort: Cohort
) -> tuple[InputMetadata, ...]:
    inputs = [_describe_file(GENOTYPES_ROLE, path) for path in genotype_paths]
    assert analysis.genotypes is not None
    pipe_paths = [path for path in analysis.genotypes.vcf if path not in genotype_paths]
    inputs += [InputMetadata(role=GENOTYPES_ROLE, path=path) for path in pipe_paths]
    for group in analysis.list_input_groups():
        for setting in fields(group):
            value = analysis.method.feature_path if setting.name == "prior_features" else getattr(group, setting.name)
            if setting.name == "kinship":
                value = analysis.model.kinship_paths
            if get_option_spec(setting).is_file and value:
                paths = value if isinstance(value, tuple) else (value,)
                inputs += [_describe_argument(setting.name, path) for path in paths]
    # Rerunning regenie's step 1 writes an identical --pred list, so the files that it names are described too.
    for sample_set in cohort.sample_sets:
        inputs += [_describe_file("pred", trait.predictions.path) for trait in sample_set.traits if trait.predictions]
    return tuple(inputs)


def _describe_argument(role: str, argument: str) -> InputMetadata:
    """The digest of FILE:COLUMNS covers the choice of columns too."""
    path, columns = split_file_argument(argument)
    described = _describe_file(role, path)
    if not columns:
        return described
    digest = hashlib.sha256(",".join([str(described.digest), *columns]).encode()).hexdigest()[:_DIGEST_LENGTH]
    return replace(described, path=argument, digest=digest)


def _describe_file(role: str, path: str) -> InputMetadata:
    """The digest covers the file's size and contents: for a large file, evenly spaced blocks from end to end."""
    file = Path(path)
    if path == "-" or not file.is_file():
        return InputMetadata(role=role, path=path)
    stat = file.stat()
    offsets: Sequence[int] = range(0, stat.st_size, _HASHED_BLOCK_BYTES)
    if stat.st_size > (_MAX_HASHED_GENOTYPE_BYTES if role == GENOTYPES_ROLE else _MAX_HASHED_TABLE_BYTES):
        last_offset = stat.st_size - _HASHED_BLOCK_BYTES
        offsets = [last_offset * index // (_SAMPLED_BLOCK_COUNT - 1) for index in range(_SAMPLED_BLOCK_COUNT)]
    hasher = hashlib.sha256()
    with file.open("rb") as stream:
        for offset in offsets:
            stream.seek(offset)
            hasher.update(stream.read(_HASHED_BLOCK_BYTES))
        stream.seek(max(0, stat.st_size - _HASHED_BLOCK_BYTES))
        # With these two, a file of one block has the digest that every version of the format gives it.
        hasher.update(stream.read() + str(stat.st_size).encode())
    digest = hasher.hexdigest()[:_DIGEST_LENGTH]
    return InputMetadata(role=role, path=path, byte_count=stat.st_size, digest=digest, modification_time=stat.st_mtime)


def _describe_traits(
    cohort: Cohort, sample_keys: Ints, sparsities: Sequence[float | None]
) -> tuple[TraitMetadata, ...]:
    """Each digest covers the trait's values and covariates, and does not depend on the order of the samples."""
    traits = {}
    for index, (sample_set, sparsity) in enumerate(zip(cohort.sample_sets, sparsities, strict=True)):
        members = sample_set.members
        multipliers = sample_keys[members].view(np.uint64) | np.uint64(1)
        covariate_hash = sum(_hash_values(column[members], multipliers) for column in sample_set.covariate_columns)
        for trait in sample_set.traits:
            trait_hash = " ".join(str(_hash_values(column, multipliers)) for column in trait.columns)
            traits[trait.name] = TraitMetadata(
                name=trait.name,
                type=trait.type,
                sample_count=len(members),
                case_count=trait.case_count,
                covariates=tuple(sample_set.covariate_names[1:]),
                sample_set=index,
                digest=_compute_digest(f"{trait_hash} {covariate_hash}".encode()),
                sparsities=() if sparsity is None else (sparsity,),
            )
    return tuple(traits[name] for name in cohort.trait_names)


def _sketch_traits(cohort: Cohort, sample_keys: Ints) -> dict[str, TraitSketch]:
    """As in the digests, the covariates may have any order."""
    sketches = {}
    for sample_set in cohort.sample_sets:
        members = sample_set.members
        covariate_hashes = np.zeros(len(members), np.uint64)
        for column in sample_set.covariate_columns:
            covariate_hashes += _to_bits(column[members])
        id_hashes = sample_keys[members].view(np.uint64)
        for trait in sample_set.traits:
            value_hashes = np.zeros(len(members), np.uint64)
            for column in trait.columns:
                value_hashes = mix_bits(value_hashes + _to_bits(column))
            sketches[trait.name] = TraitSketch.from_hashes(id_hashes, value_hashes + covariate_hashes)
    return sketches


def _to_bits(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).view(np.uint32)


def _hash_values(values: np.ndarray, multipliers: Hashes) -> int:
    """Return the sum, modulo 2**64, of each value's float32 bits times its sample's odd multiplier."""
    return int((_to_bits(values) * multipliers).sum())


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]
