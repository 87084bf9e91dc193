"""The description and the index of an export. Field names are the keys of manifest.json."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, Self

from rvsel._version import __version__
from rvsel.core.trait_type import TraitType

FORMAT_VERSION = 1
ALL_CONTIGS = ""  # the key of a `TraitFit` that does not depend on the contig


class BlockKind(StrEnum):
    VARIANTS = "variants"  # with a table for each trait
    REGIONS = "regions"  # the members of regions, with every product within each region
    FLANKS = "flanks"  # the larger products among all nearby variants


@dataclass(frozen=True, kw_only=True)
class TraitFit:
    """What the scores' distribution depends on, apart from the variant."""

    is_normal: bool
    mean_variance: float  # of the residuals: 1 for a quantitative trait
    residual_norm: float
    max_absolute_residual: float
    effect_scale: float  # the residual standard deviation in the trait's units; 1 for log odds
    # A histogram of the residuals of a quantitative trait that is not normal. Values ascend.
    residual_values: list[float] = field(default_factory=list)
    residual_counts: list[int] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ExportedTrait:
    name: str
    type: TraitType
    transform: str | None  # the value of --transform; None if the family has none
    case_count: int | None
    digest: str  # of the values and the covariates, so that the parts of an export can be compared
    fits: dict[str, TraitFit]  # by contig with --pred, and otherwise under `ALL_CONTIGS`

    def get_fit(self, contig: str | None) -> TraitFit:
        return self.fits.get(contig or ALL_CONTIGS) or next(iter(self.fits.values()))


@dataclass(frozen=True, kw_only=True)
class ExportedSampleSet:
    """Traits that share their variants and products."""

    sample_count: int
    covariates: list[str]  # without the intercept
    covariate_count: int  # with the intercept and the variants of --condition
    sparsity: float | None  # the bound of CCRS's components that cross-validation chose
    traits: list[ExportedTrait]


@dataclass(frozen=True, kw_only=True)
class Block:
    """Some tables of one sample set. All their variants lie from `start` to `end` on `contig`."""

    name: str  # the directory of the tables in the archive
    kind: BlockKind
    sample_set: int
    contig: str
    start: int
    end: int
    row_count: int
    omitted_count: int = 0  # of the variants that `min_cell` left out
    # For FLANKS: the block has the pairs of its variants from `tile_start` to `tile_end` with later ones up to `end`.
    tile_start: int = 0
    tile_end: int = 0


@dataclass(frozen=True, kw_only=True)
class Manifest:
    min_cell: int
    flank: int | None  # None for a file of another tool, whose window is unknown
    build: str | None
    sample_sets: list[ExportedSampleSet]
    has_consequence_labels: bool = False  # whether the labels are Sequence Ontology terms, from a VCF
    labels: list[str] = field(default_factory=list)  # that any variant has
    blocks: list[Block] = field(default_factory=list)  # for each kind, sample set and contig, by ascending start
    run_digest: str = ""  # of the settings and the input files, but for the chunk
    chunk: list[int] | None = None  # I and N of --chunk
    checkpoint: list[Any] | None = None  # the contig and the position that an unfinished export has reached
    format_version: int = FORMAT_VERSION
    rvsel_version: str = __version__

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        blocks = [Block(**{**block, "kind": BlockKind(block["kind"])}) for block in stored["blocks"]]
        sample_sets = [
            ExportedSampleSet(**{**sample_set, "traits": list(map(_parse_trait, sample_set["traits"]))})
            for sample_set in stored["sample_sets"]
        ]
        return cls(**{**stored, "blocks": blocks, "sample_sets": sample_sets})


def _parse_trait(stored: dict[str, Any]) -> ExportedTrait:
    fits = {contig: TraitFit(**fit) for contig, fit in stored["fits"].items()}
    return ExportedTrait(**{**stored, "type": TraitType(stored["type"]), "fits": fits})
