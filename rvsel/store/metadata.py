"""What a store records about its run, and the only conversion to and from the stored JSON keys."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

from rvsel.core.run_counts import RunCounts
from rvsel.core.trait_type import TraitType
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.methods import Ccrs, Forward, MethodSettings, Pset, RegionTests
from rvsel.settings.option import Settings
from rvsel.settings.regions import Regions
from rvsel.settings.run import AnalysisSettings, Model, Run
from rvsel.settings.scores import Scores
from rvsel.settings.traits import Traits
from rvsel.store.relatedness import RelatednessSummary
from rvsel.store.schema import ResultSchema
from rvsel.store.sketch import TraitSketch

FORMAT_VERSION = 2
GENOTYPES_ROLE = "genotypes"

StoredDict = dict[str, Any]  # a JSON object
SettingsGroup = TypeVar("SettingsGroup", bound=Settings)

# What a run did before these options existed.
_VERSION_1_METHOD_SETTINGS = {"screen_test": "skat", "finemap": "region"}
_METHOD_SETTINGS: dict[str, type[MethodSettings]] = {
    method.command: method for method in (Forward, Ccrs, Pset, RegionTests)
}


@dataclass(frozen=True, kw_only=True)
class InputMetadata:
    """A file that the run read. A pipe has no size, digest or modification time."""

    role: str  # GENOTYPES_ROLE, or the name of the setting that gave the path
    path: str
    byte_count: int | None = None
    digest: str | None = None
    modification_time: float | None = None  # seconds since the epoch

    def to_stored_dict(self) -> StoredDict:
        return {
            "role": self.role,
            "path": self.path,
            "bytes": self.byte_count,
            "digest": self.digest,
            "modified": self.modification_time,
        }

    @classmethod
    def from_stored_dict(cls, stored: StoredDict) -> "InputMetadata":
        return cls(
            role=stored["role"],
            path=stored["path"],
            byte_count=stored["bytes"],
            digest=stored["digest"],
            modification_time=stored["modified"],
        )


@dataclass(frozen=True, kw_only=True)
class TraitMetadata:
    name: str
    type: TraitType
    sample_count: int
    case_count: int | None  # of cases or events; None for a quantitative trait
    covariates: tuple[str, ...]  # without the intercept; a category's indicator is NAME=LEVEL
    sample_set: int  # equal for traits with the same samples
    digest: str  # of the trait's values and covariates
    # The distinct L1 bounds of the sparse components: none if the method has no components, one for a single run,
    # and several if merged runs chose different bounds.
    sparsities: tuple[float, ...]

    @property
    def informative_count(self) -> int | None:
        """The number of events, or of the rarer of cases and controls. None for a quantitative trait."""
        if self.case_count is None or self.type is TraitType.SURVIVAL:
            return self.case_count
        return min(self.case_count, self.sample_count - self.case_count)

    def to_stored_dict(self) -> StoredDict:
        sparsity = list(self.sparsities) if len(self.sparsities) > 1 else next(iter(self.sparsities), None)
        return {
            "name": self.name,
            "type": self.type.value,
            "samples": self.sample_count,
            "cases": self.case_count,
            "covariates": list(self.covariates),
            "sample_set": self.sample_set,
            "digest": self.digest,
            "sparsity": sparsity,
        }

    @classmethod
    def from_stored_dict(cls, stored: StoredDict) -> "TraitMetadata":
        sparsities = stored["sparsity"]
        if not isinstance(sparsities, list):
            sparsities = [] if sparsities is None else [sparsities]
        return cls(
            name=stored["name"],
            type=TraitType(stored["type"]),
            sample_count=stored["samples"],
            case_count=stored["cases"],
            covariates=tuple(stored["covariates"]),
            sample_set=stored["sample_set"],
            digest=stored["digest"],
            sparsities=tuple(sparsities),
        )


@dataclass(frozen=True, kw_only=True)
class CohortMetadata:
    """One cohort of a meta-analysis. Field names are stored keys."""

    name: str
    min_cell: int
    omitted_variant_count: int  # by `min_cell`, in the whole export; the largest count of any sample set
    sample_counts: dict[str, int]  # for each of the run's traits that the cohort has
    case_counts: dict[str, int]  # likewise, of the binary ones


@dataclass(frozen=True, kw_only=True)
class ChunkMetadata:
    """The part of the input that `--chunk I/N` selected. A bound is (contig, position), or None at the input's end."""

    part: int  # I, from 1
    part_count: int  # N
    start: tuple[str, int] | None
    end: tuple[str, int] | None  # the start of the next chunk

    def to_stored_dict(self) -> StoredDict:
        return {
            "part": self.part,
            "of": self.part_count,
            "start": None if self.start is None else list(self.start),
            "end": None if self.end is None else list(self.end),
        }

    @classmethod
    def from_stored_dict(cls, stored: StoredDict) -> "ChunkMetadata":
        return cls(
            part=stored["part"],
            part_count=stored["of"],
            start=None if stored["start"] is None else tuple(stored["start"]),
            end=None if stored["end"] is None else tuple(stored["end"]),
        )


@dataclass(frozen=True, kw_only=True)
class RunMetadata:
    """The header of a store: enough for `merge` and `--resume` to tell whether two runs belong together."""

    rvsel_version: str
    # The options as JSON values, by group and name. They are compared and written back in this form, which preserves
    # the options of any version of rvsel. Use `analysis` to read one.
    settings: Mapping[str, Mapping[str, Any]]
    schema: ResultSchema
    sample_counts: Mapping[str, int]  # `Cohort.sample_counts`
    inputs: tuple[InputMetadata, ...]  # empty for arrays in memory
    traits: tuple[TraitMetadata, ...]
    skipped_traits: Mapping[str, str] = field(default_factory=dict)  # `Cohort.skipped_traits`
    chunk: ChunkMetadata | None
    format_version: int = FORMAT_VERSION
    # Early stores have neither of these.
    labels_by_mask: Mapping[str, list[str]] = field(default_factory=dict)  # each list is sorted
    sketches: Mapping[str, TraitSketch] = field(default_factory=dict)  # by trait
    relatedness: RelatednessSummary | None = None  # None without genotype files, and in stores before --kinship
    cohorts: tuple[CohortMetadata, ...] = ()  # in the order of --scores

    @cached_property
    def analysis(self) -> AnalysisSettings:
        """`settings` as the classes of the Python API."""
        settings = self.settings
        method_settings = {**_VERSION_1_METHOD_SETTINGS, **settings["method"]}
        return AnalysisSettings(
            method=_make_settings(_METHOD_SETTINGS[self.schema.command], method_settings),
            genotypes=_make_settings(Genotypes, settings["genotypes"]) if settings["genotypes"] else None,
            traits=_make_settings(Traits, settings["traits"]),
            regions=_make_settings(Regions, settings["regions"]),
            filters=_make_settings(Filters, settings["filters"]),
            model=_make_settings(Model, settings["model"]),
            run=_make_settings(Run, settings["run"]),
            scores=_make_settings(Scores, settings["scores"]) if settings.get("scores") else None,
        )

    @property
    def max_maf(self) -> float:
        """The highest frequency in any region. A variant above it counts as common.

        A run with only --max-mac has no such limit, and uses the default of --max-maf.
        """
        return max(self.analysis.filters.max_maf, default=MethodSettings.default_max_maf)

    def list_digests(self, role: str) -> list[str | None]:
        """Return the digest of each input file with this `role`."""
        return [file.digest for file in self.inputs if file.role == role]

    def to_stored_dict(self) -> StoredDict:
        """Return the store's header. Changing it does not affect this object."""
        optional_keys = {
            "mask_labels": copy.deepcopy(self.labels_by_mask),
            "sketches": {name: sketch.to_stored_list() for name, sketch in self.sketches.items()},
            "relatedness": self.relatedness and self.relatedness.to_stored_dict(),
            "cohorts": list(map(asdict, self.cohorts)),
        }
        return {
            "rvsel": self.rvsel_version,
            "settings": copy.deepcopy(self.settings),
            "layout": _serialize_schema(self.schema),
            "samples": dict(self.sample_counts),
            "inputs": [file.to_stored_dict() for file in self.inputs],
            "traits": [trait.to_stored_dict() for trait in self.traits],
            "skipped_traits": dict(self.skipped_traits),
            "chunk": None if self.chunk is None else self.chunk.to_stored_dict(),
            "format_version": self.format_version,
            **{key: value for key, value in optional_keys.items() if value},
        }

    @classmethod
    def from_stored_dict(cls, stored: StoredDict) -> "RunMetadata":
        return cls(
            rvsel_version=stored["rvsel"],
            settings=stored["settings"],
            schema=_deserialize_schema(stored["layout"]),
            sample_counts=stored["samples"],
            inputs=tuple(map(InputMetadata.from_stored_dict, stored["inputs"])),
            traits=tuple(map(TraitMetadata.from_stored_dict, stored["traits"])),
            skipped_traits=stored.get("skipped_traits", {}),
            chunk=None if stored["chunk"] is None else ChunkMetadata.from_stored_dict(stored["chunk"]),
            format_version=stored["format_version"],
            labels_by_mask=stored.get("mask_labels", {}),
            sketches={name: TraitSketch.from_stored_list(texts) for name, texts in stored.get("sketches", {}).items()},
            relatedness=RelatednessSummary.from_stored_dict(stored["relatedness"]) if "relatedness" in stored else None,
            cohorts=tuple(CohortMetadata(**cohort) for cohort in stored.get("cohorts", ())),
        )


@dataclass(frozen=True)
class SegmentMetadata:
    """The header of a record, which covers the regions that start after the previous segment, up to `position`."""

    contig: str
    position: int
    last_position: int  # of the last variant read on the contig; 0 if there was none
    counts: RunCounts
    permutation_min_log_p: dict[str, list[float]]  # by trait, the smallest log p-value of each permutation
    # Stand for the samples with far more private variants than others, so that they can be counted.
    outlier_tokens: list[int] = field(default_factory=list)
    # The `last_position` of each whole contig before `contig` that the record also covers.
    earlier_last_positions: dict[str, int] = field(default_factory=dict)

    @property
    def last_positions(self) -> dict[str, int]:
        """The position of the last variant read on each of the record's contigs that has one."""
        positions = self.earlier_last_positions | {self.contig: self.last_position}
        return {contig: position for contig, position in positions.items() if position}

    def to_stored_dict(self) -> StoredDict:
        return {
            "contig": self.contig,
            "position": self.position,
            "last_position": self.last_position,
            "counts": self.counts.to_stored_dict(),
            "minima": self.permutation_min_log_p,
            "outliers": self.outlier_tokens,
            "earlier_contigs": self.earlier_last_positions,
        }

    @classmethod
    def from_stored_dict(cls, stored: StoredDict) -> "SegmentMetadata":
        return cls(
            contig=stored["contig"],
            position=stored["position"],
            last_position=stored["last_position"],
            counts=RunCounts.from_stored_dict(stored["counts"]),
            permutation_min_log_p=stored["minima"],
            outlier_tokens=stored.get("outliers", []),
            earlier_last_positions=stored.get("earlier_contigs", {}),
        )


def get_stored_versions(stored: StoredDict) -> tuple[int, str]:
    """Return the versions of the format and of rvsel, which the header of every format has."""
    return stored["format_version"], stored["rvsel"]


def _make_settings(group: type[SettingsGroup], stored: Mapping[str, Any]) -> SettingsGroup:
    """An option that is not in `stored` takes its default, and one that `group` lacks is ignored."""
    return group(**{setting.name: stored[setting.name] for setting in fields(group) if setting.name in stored})


def _serialize_schema(schema: ResultSchema) -> StoredDict:
    return {
        "command": schema.command,
        "traits": list(schema.traits),
        "masks": list(schema.masks),
        "rules": list(schema.rules),
        "headline": schema.primary_p_column,
        "screen": schema.screen_threshold,
        "selects": schema.selects_variants,
        "columns": list(schema.region_columns),
        "variant_columns": list(schema.candidate_columns),
        "has_binary": schema.has_binary_trait,
        "fdr": schema.fdr,
        "flank": schema.flank,
    }


def _deserialize_schema(stored: StoredDict) -> ResultSchema:
    return ResultSchema(
        command=stored["command"],
        traits=tuple(stored["traits"]),
        masks=tuple(stored["masks"]),
        rules=tuple(stored["rules"]),
        primary_p_column=stored["headline"],
        screen_threshold=stored["screen"],
        selects_variants=stored["selects"],
        region_columns=tuple(stored["columns"]),
        candidate_columns=tuple(stored["variant_columns"]),
        has_binary_trait=stored["has_binary"],
        fdr=stored["fdr"],
        flank=stored.get("flank"),
    )
