"""Compare the metadata of two runs: can they be merged, and can one resume the other?"""

import json
from dataclasses import dataclass, fields
from typing import Any

from rvsel.errors import DataError
from rvsel.settings.genotypes import Genotypes
from rvsel.settings.methods import NO_PRIOR_FEATURES
from rvsel.settings.option import get_option_flag, get_option_spec
from rvsel.settings.scores import Scores
from rvsel.store.file import StoreReader
from rvsel.store.metadata import GENOTYPES_ROLE, InputMetadata, RunMetadata, TraitMetadata
from rvsel.store.relatedness import FILE_SOURCE, SEARCH_SOURCE, RelatednessSummary

# Runs on different chromosomes may differ in these.
_PER_CHROMOSOME_SETTINGS = {"range", "gene", "condition", "build", "haploid_dosage"}
# They may also differ in having these files. Any other kind of file must be given to all of them, or to none.
_PER_CHROMOSOME_ROLES = {"extract", "exclude", "sex"}
_TRAIT_TABLE_ROLES = ("pheno", "covar")
# What these files contribute is compared, through the digests of the traits and the pairs, and the masks' labels.
_PARSED_ROLES = {*_TRAIT_TABLE_ROLES, "keep", "remove", "masks", "kinship"}
_MIN_SHARED_SAMPLE_FRACTION = 0.7


@dataclass(frozen=True)
class _ComparedField:
    value: Any
    is_printable: bool = False  # whether an error message quotes the value


def check_mergeable(first: StoreReader, second: StoreReader, is_same_input: bool) -> None:
    """Raise `DataError` that names the first difference that prevents merging the two stores.

    `is_same_input` is true for the chunks of one run, and false for runs on different chromosomes.
    """
    first_fields = _get_compatibility_fields(first.metadata, is_same_input)
    second_fields = _get_compatibility_fields(second.metadata, is_same_input)
    for description, field in (first_fields | second_fields).items():
        first_value = first_fields.get(description, _ComparedField(None)).value
        second_value = second_fields.get(description, _ComparedField(None)).value
        if first_value != second_value:
            values = f" ({first_value} and {second_value})" if field.is_printable else ""
            raise _make_mismatch_error(first, second, f"{description}{values}")
    if not _have_same_masks(first.metadata, second.metadata):
        raise _make_mismatch_error(first, second, "the labels of the masks")
    for first_trait, second_trait in zip(first.metadata.traits, second.metadata.traits, strict=True):
        is_same_trait = first_trait.type == second_trait.type and first_trait.sample_set == second_trait.sample_set
        if is_same_trait and first_trait.digest != second_trait.digest:
            may_differ_in_samples = not is_same_input and not first.metadata.cohorts
            is_same_trait = may_differ_in_samples and _have_same_values(first, second, first_trait, second_trait)
        if not is_same_trait:
            raise _make_mismatch_error(first, second, f"the samples, values or covariates of '{first_trait.name}'")
    if not _have_same_relatives(first.metadata, second.metadata):
        raise DataError(
            f"{first.name} and {second.name} were adjusted for different pairs of relatives. Find the pairs once, with "
            "'rvsel kinship' on all chromosomes, and give its table to every part with --kinship."
        )
    if is_same_input:
        for store in (first, second):
            for file in list_unverifiable_inputs(store.metadata):
                raise DataError(
                    f"{store.name} read its --{file.role.replace('_', '-')} from a pipe, so the chunks may have had "
                    "different inputs. Save it as a file, and run the chunks again."
                )


def check_shared_samples(first: StoreReader, second: StoreReader) -> None:
    """Raise `DataError` if two mergeable runs analysed a trait in largely different samples."""
    for name, sketch in first.metadata.sketches.items():
        shared_fraction = sketch.estimate_shared_fraction(second.metadata.sketches.get(name, sketch))
        if shared_fraction < _MIN_SHARED_SAMPLE_FRACTION:
            difference = f"the samples of '{name}', of which they share about {shared_fraction:.0%}"
            raise _make_mismatch_error(first, second, difference)


def list_unverifiable_inputs(metadata: RunMetadata) -> list[InputMetadata]:
    """Return the inputs that have no digest, and whose contents `merge` cannot compare in any other way."""
    return [file for file in metadata.inputs if file.digest is None and file.role not in _PARSED_ROLES]


def list_resume_conflicts(previous: RunMetadata, current: RunMetadata) -> list[str]:
    """Describe why `current` cannot resume `previous`. The list is empty if it can.

    A changed version, setting or file is reported in preference to the other fields, whose changes it causes.
    """
    if previous.rvsel_version != current.rvsel_version:
        return [f"the version of rvsel ({previous.rvsel_version})"]
    changed_settings = [
        f"the setting '{name}'"
        for group, settings in current.settings.items()
        for name, value in settings.items()
        if previous.settings.get(group, {}).get(name) != value
    ]
    changed_files = [
        f"the file {file.path}" if file.digest else f"the pipe {file.path}, which cannot be compared"
        for file in current.inputs
        if file.digest is None or file not in previous.inputs
    ]
    previous_header = previous.to_stored_dict()
    changed_keys = [
        f"its '{key}'" for key, value in current.to_stored_dict().items() if previous_header.get(key) != value
    ]
    return changed_settings or changed_files or changed_keys


def _get_compatibility_fields(metadata: RunMetadata, is_same_input: bool) -> dict[str, _ComparedField]:
    """Return what merged stores must agree on, by description. Paths may differ, because jobs copy their inputs."""
    compared = {
        "the command": _ComparedField(metadata.schema.command, is_printable=True),
        "the number of --scores": _ComparedField(len(metadata.cohorts), is_printable=True),
        "the order, samples or --min-cell of the cohorts": _ComparedField(
            [(cohort.sample_counts, cohort.case_counts, cohort.min_cell) for cohort in metadata.cohorts]
        ),
        "the traits": _ComparedField(metadata.schema.traits),
        "the masks": _ComparedField(metadata.schema.masks),
    }
    input_groups = metadata.analysis.list_input_groups()
    flag_by_role = {
        setting.name: get_option_flag(setting)
        for group in input_groups
        for setting in fields(group)
        if get_option_spec(setting).is_file
    }
    genotype_roles = [setting.name for setting in fields(Genotypes) if get_option_spec(setting).is_file]
    # These name files too. What they contribute is compared, through the digests of the inputs and of the traits.
    score_settings = [setting.name for setting in fields(Scores)]
    ignored_settings = {
        *flag_by_role,
        *genotype_roles,
        *score_settings,
        *(() if is_same_input else _PER_CHROMOSOME_SETTINGS),
    }
    # An option that the store's version of rvsel lacked has its default.
    for group, defaults in json.loads(json.dumps(metadata.analysis.to_dict())).items():
        for name, value in {**defaults, **metadata.settings.get(group, {})}.items():
            if name not in ignored_settings:
                compared[f"the setting '{name}'"] = _ComparedField(value, is_printable=True)
    # This value of a file option names no file, so the comparison of the inputs does not cover it.
    has_no_features = metadata.settings.get("method", {}).get("prior_features") == NO_PRIOR_FEATURES
    compared[f"having --prior-features {NO_PRIOR_FEATURES}"] = _ComparedField(has_no_features)
    if is_same_input:
        chunk_count = None if metadata.chunk is None else metadata.chunk.part_count
        compared["the number of chunks"] = _ComparedField(chunk_count, is_printable=True)
        compared["the version of rvsel"] = _ComparedField(metadata.rvsel_version, is_printable=True)
    for role, flag in flag_by_role.items():
        if role in _PARSED_ROLES:
            continue
        if role not in _PER_CHROMOSOME_ROLES:
            compared[f"having {flag}"] = _ComparedField(bool(metadata.list_digests(role)))
        if is_same_input:
            compared[f"the {flag} file"] = _ComparedField(metadata.list_digests(role))
    return compared


def _have_same_masks(first: RunMetadata, second: RunMetadata) -> bool:
    if first.labels_by_mask and second.labels_by_mask:
        return first.labels_by_mask == second.labels_by_mask
    return _have_same_files(first, second, "masks")


def _have_same_relatives(first: RunMetadata, second: RunMetadata) -> bool:
    """Runs in different samples, such as X in one sex, have different pairs. Their sources are compared instead."""
    first_summary = first.relatedness or RelatednessSummary()
    second_summary = second.relatedness or RelatednessSummary()
    if first_summary.digest == second_summary.digest:
        return True
    has_same_samples = [trait.digest for trait in first.traits] == [trait.digest for trait in second.traits]
    if has_same_samples or first_summary.sources != second_summary.sources:
        return False
    role_by_source = {FILE_SOURCE: "kinship", SEARCH_SOURCE: GENOTYPES_ROLE}
    roles = (role for source, role in role_by_source.items() if source in first_summary.sources)
    return all(_have_same_files(first, second, role) for role in roles)


def _have_same_files(first: RunMetadata, second: RunMetadata, role: str) -> bool:
    digests = first.list_digests(role)
    return None not in digests and digests == second.list_digests(role)


def _have_same_values(
    first: StoreReader, second: StoreReader, first_trait: TraitMetadata, second_trait: TraitMetadata
) -> bool:
    """Whether a trait whose digests differ has the same values and covariates in the samples that both runs have."""
    first_sketch = first.metadata.sketches.get(first_trait.name)
    second_sketch = second.metadata.sketches.get(second_trait.name)
    if first_sketch and second_sketch:
        has_same_samples = first_sketch.id_checksums == second_sketch.id_checksums
    else:
        has_same_samples = first_trait.sample_count == second_trait.sample_count
    if has_same_samples:
        return False
    has_same_tables = all(_have_same_files(first.metadata, second.metadata, role) for role in _TRAIT_TABLE_ROLES)
    if has_same_tables and first.metadata.list_digests("pheno"):
        return True
    is_equal = first_sketch.compare_values(second_sketch) if first_sketch and second_sketch else None
    if is_equal is None:
        raise DataError(
            f"{first.name} and {second.name} differ in the samples of '{first_trait.name}' "
            f"({first_trait.sample_count:,} and {second_trait.sample_count:,}) and in the files of its values or "
            "covariates. Run both with the same --pheno and --covar, and choose samples with --keep or --remove."
        )
    return is_equal


def _make_mismatch_error(first: StoreReader, second: StoreReader, difference: str) -> DataError:
    return DataError(f"{first.name} and {second.name} differ in {difference}. Run one of them again to match.")
