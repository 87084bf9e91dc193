"""Open the cohorts of a meta-analysis, and match their traits."""

import contextlib
import logging
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rvsel.core.formatting import format_truncated_list
from rvsel.errors import DataError, UsageError
from rvsel.io.text import read_text
from rvsel.score_files.archive import ArchiveReader, find_export
from rvsel.score_files.manifest import ExportedTrait
from rvsel.settings.scores import EXPORT_SUFFIX
from rvsel.settings.traits import Traits

log = logging.getLogger(__name__)

_MAX_SCALE_RATIO = 3.0  # of two cohorts' residual standard deviations; more suggests other units


@dataclass(frozen=True)
class CohortFile:
    name: str
    paths: list[Path]
    archive: ArchiveReader


class CohortTrait(NamedTuple):
    """A trait in one cohort."""

    cohort: int
    sample_set: int
    index_in_set: int
    description: ExportedTrait


def open_cohorts(prefixes: Sequence[str], resources: contextlib.ExitStack) -> list[CohortFile]:
    """A cohort is named by the last part of its prefix, or by all of it if those are not distinct."""
    names = [prefix.removesuffix(EXPORT_SUFFIX) for prefix in prefixes]
    if repeated := [name for name, count in Counter(map(_resolve_path, names)).items() if count > 1]:
        raise DataError(f"--scores has the cohort {repeated[0]} twice. Give each cohort once.")
    if len({Path(name).name for name in names}) == len(names):
        names = [Path(name).name for name in names]
    return [_open_cohort(prefix, name, resources) for prefix, name in zip(prefixes, names, strict=True)]


def _resolve_path(name: str) -> Path:
    return Path(name).resolve()


def _open_cohort(prefix: str, name: str, resources: contextlib.ExitStack) -> CohortFile:
    if (path := find_export(prefix)) is not None:
        archive = resources.enter_context(ArchiveReader(path, str(path)))
        if (chunk := archive.manifest.chunk) is not None and chunk[1] > 1:
            raise DataError(f"{path} is chunk {chunk[0]}/{chunk[1]} of an export. Join the chunks with 'rvsel merge'.")
        return CohortFile(name, [path], archive)
    from rvsel.score_files.raremetal import convert_study, find_study_files

    paths = find_study_files(prefix)
    if not paths:
        raise DataError(
            f"There is no {prefix.removesuffix(EXPORT_SUFFIX)}{EXPORT_SUFFIX}, nor a score file of RAREMETALWORKER or "
            "rvtests with that prefix. Give --scores the --out of 'rvsel export'."
        )
    file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (the stack closes it)
    convert_study(prefix, file)
    return CohortFile(name, paths, resources.enter_context(ArchiveReader(file, str(paths[0]))))


def expand_trait_map(values: Sequence[str]) -> tuple[str, ...]:
    """Return the rules of --trait-map, with each file replaced by its lines."""
    rules: list[str] = []
    for value in values:
        is_file = "=" not in value and Path(value).exists()
        for line_number, line in enumerate(read_text(value).splitlines() if is_file else [value], 1):
            if line.strip() and not all(part.strip() for part in line.partition("=")):
                if is_file:
                    raise DataError(f"{value}, line {line_number}: expected OLD=NEW, not '{line.strip()}'.")
                raise UsageError(f"--trait-map cannot be '{value}'. Give OLD=NEW, COHORT:OLD=NEW or an existing file.")
            rules += ["=".join(part.strip() for part in line.split("=", 1))] if line.strip() else []
    return tuple(rules)


def match_traits(cohorts: list[CohortFile], rules: Sequence[str], settings: Traits) -> dict[str, list[CohortTrait]]:
    """Return the requested traits by name, each with the cohorts that have it."""
    traits = _rename_traits(cohorts, rules)
    names = list(dict.fromkeys(settings.trait)) or list(traits)
    listing = "; ".join(
        f"{cohort.name} has {format_truncated_list(name for name in traits if index in _list_cohorts(traits[name]))}"
        for index, cohort in enumerate(cohorts)
    )
    if unknown := [name for name in names if name not in traits]:
        raise DataError(f"No cohort has the trait '{unknown[0]}': {listing}. Check --trait and --trait-map.")
    for index, cohort in enumerate(cohorts):
        shared = [name for name in names if index in _list_cohorts(traits[name]) and len(traits[name]) > 1]
        if len(cohorts) > 1 and not shared:
            raise DataError(
                f"{cohort.name} shares none of the requested traits with another cohort: {listing}. "
                "Give a trait one name with --trait-map OLD=NEW, or leave the cohort out."
            )
    if len(names) > 1 and not (settings.trait or settings.all_traits):
        raise DataError(f"The scores have several traits: {listing}. Give --trait or --all-traits.")
    if incomplete := [name for name in names if len(traits[name]) < len(cohorts)]:
        log.warning(
            "Only some cohorts have %s. If the others use another name, give --trait-map.",
            format_truncated_list(incomplete, conjunction="and"),
        )
    for name in names:
        _check_comparable(name, traits[name], cohorts)
    return {name: traits[name] for name in names}


def _list_cohorts(traits: list[CohortTrait]) -> list[int]:
    return [trait.cohort for trait in traits]


def _rename_traits(cohorts: list[CohortFile], rules: Sequence[str]) -> dict[str, list[CohortTrait]]:
    new_names: dict[str, str] = {}
    for old, new in (rule.split("=", 1) for rule in rules):
        if new_names.setdefault(old, new) != new:
            raise UsageError(f"--trait-map renames '{old}' to both '{new_names[old]}' and '{new}'. Keep one.")
    unused = dict.fromkeys(new_names)
    traits: dict[str, list[CohortTrait]] = {}
    for index, cohort in enumerate(cohorts):
        for set_index, sample_set in enumerate(cohort.archive.manifest.sample_sets):
            for trait_index, trait in enumerate(sample_set.traits):
                old = next((old for old in (f"{cohort.name}:{trait.name}", trait.name) if old in new_names), "")
                unused.pop(old, None)
                name = new_names.get(old, trait.name)
                if index in _list_cohorts(traits.setdefault(name, [])):
                    raise UsageError(f"--trait-map gives two traits of {cohort.name} the name '{name}'.")
                traits[name].append(CohortTrait(index, set_index, trait_index, trait))
    if unused:
        raise DataError(
            f"--trait-map renames '{next(iter(unused))}', which no cohort has. The traits are "
            f"{format_truncated_list(traits)}, and the cohorts {format_truncated_list(file.name for file in cohorts)}."
        )
    return traits


def _check_comparable(name: str, traits: list[CohortTrait], cohorts: list[CohortFile]) -> None:
    first = traits[0]
    for other in traits[1:]:
        first_name = cohorts[first.cohort].name
        other_name = cohorts[other.cohort].name
        if first.description.type is not other.description.type:
            raise DataError(
                f"The trait '{name}' is {first.description.type} in {first_name} and {other.description.type} in "
                f"{other_name}, so their effects cannot be pooled. Give it one coding in both."
            )
        if first.description.transform != other.description.transform:
            raise DataError(
                f"The trait '{name}' has --transform {first.description.transform} in {first_name} and "
                f"{other.description.transform} in {other_name}. Compute both with the same transform."
            )
    scales = [trait.description.get_fit(None).effect_scale for trait in traits]
    if max(scales) > _MAX_SCALE_RATIO * min(scales):
        log.warning(
            "The residual standard deviation of %s ranges from %.3g to %.3g between the cohorts. If their units "
            "differ, beta has no meaning, and --transform none misweights them.",
            name,
            min(scales),
            max(scales),
        )
