"""The one rule by which contig names from different files are compared."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from rvsel.core.spans import Span

PSEUDOAUTOSOMAL_KEYS = ("XY", "PAR1", "PAR2")  # PLINK's contigs for the pseudoautosomal regions, with positions on X
# The two pseudoautosomal regions of X, 1-based and inclusive.
_PSEUDOAUTOSOMAL_REGIONS = {
    "GRCh37": ((60_001, 2_699_520), (154_931_044, 155_260_560)),
    "GRCh38": ((10_001, 2_781_479), (155_701_383, 156_030_895)),
    "T2T": ((1, 2_394_410), (153_925_835, 154_259_566)),
}
_PSEUDOAUTOSOMAL_REGIONS["hg19"] = _PSEUDOAUTOSOMAL_REGIONS["GRCh37"]
_PSEUDOAUTOSOMAL_REGIONS["hg38"] = _PSEUDOAUTOSOMAL_REGIONS["GRCh38"]

HUMAN_AUTOSOME_COUNT = 22
_SEX_LINKED_KEYS = ("X", "Y", "MT")
_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_NONHUMAN_AUTOSOME_KEYS = frozenset(map(str, range(27, 100)))
_REFSEQ_HUMAN_CHROMOSOME = re.compile(r"NC_0000([01]\d|2[0-4])\.\d+", re.IGNORECASE)
_REFSEQ_HUMAN_MITOCHONDRION = "NC_012920."


def fold_contig(name: str) -> str:
    """Return the key under which `chr1`, `CHR01` and `NC_000001.11` match `1`, in any species.

    Keys are for comparisons only: output keeps the spelling of the genotype file.
    """
    return _abbreviate_contig(name).upper()


def normalize_contig(name: str) -> str:
    """Return the key of a human contig, under which PLINK's `23` also matches `X`."""
    return HUMAN_CONTIG_NAMING.normalize_name(name)


def may_be_sex_linked(name: str) -> bool:
    """Return whether the contig `name` is X, Y or MT under any `ContigNaming`."""
    return HUMAN_CONTIG_NAMING.get_sex_linked_key(name) is not None


@functools.cache
def _abbreviate_contig(name: str) -> str:
    if name.upper().startswith(_REFSEQ_HUMAN_MITOCHONDRION):
        return "MT"
    if accession := _REFSEQ_HUMAN_CHROMOSOME.fullmatch(name):
        number = str(int(accession[1]))
        return _HUMAN_CODES.get(number, number)
    if name[:3].lower() == "chr":
        name = name[3:]
    if name.upper() in ("M", "MT"):
        return "MT"
    if name.upper() in ("X", "Y", *PSEUDOAUTOSOMAL_KEYS):
        return name.upper()
    number = name.removesuffix(".0")  # as a table library writes a column of numbers
    return str(int(number)) if number.isdecimal() else name


@dataclass(frozen=True)
class ContigNaming:
    """What a contig name means for the genotypes of a run.

    Attributes
    ----------
    is_human
        Whether 23 to 26 are PLINK's codes for X, Y, XY and MT. Otherwise they are autosomes.
    build
        The genome build, if known. With "none", every contig is an autosome.
    pseudoautosomal_keys
        Those of `PSEUDOAUTOSOMAL_KEYS` that the genotypes are known to have as contigs of their own.
    """

    is_human: bool = True
    build: str | None = None
    pseudoautosomal_keys: tuple[str, ...] = ()

    def abbreviate_name(self, name: str) -> str:
        """Return the key of `name` for use in a region's name: a scaffold keeps its letter case."""
        name = _abbreviate_contig(name)
        return _HUMAN_CODES.get(name, name) if self.is_human else name

    def normalize_name(self, name: str) -> str:
        """Return the key that all spellings of the contig `name` have."""
        return self.abbreviate_name(name).upper()

    def get_sex_linked_key(self, name: str) -> str | None:
        """Return "X", "Y" or "MT", or None if the contig `name` is diploid."""
        key = self.normalize_name(name)
        return key if key in _SEX_LINKED_KEYS and self.build != "none" else None

    def list_pseudoautosomal_regions(self) -> list[dict[str, tuple[int, int]]]:
        """Return the start and end of PAR1 and PAR2 in `build`, or in each of GRCh37 and GRCh38 if that is None."""
        builds = (self.build,) if self.build else ("GRCh37", "GRCh38")
        return [dict(zip(("PAR1", "PAR2"), _PSEUDOAUTOSOMAL_REGIONS[build], strict=True)) for build in builds]

    def is_pseudoautosomal(self, name: str) -> bool:
        return self.normalize_name(name) in PSEUDOAUTOSOMAL_KEYS

    def get_chromosome_key(self, name: str) -> str:
        """Return the key of the chromosome that the positions of `name` refer to: X for a pseudoautosomal contig."""
        key = self.normalize_name(name)
        return "X" if key in PSEUDOAUTOSOMAL_KEYS else key

    def expand_spans(self, spans: Iterable[Span]) -> tuple[Span, ...]:
        """Repeat a user's `spans` for each `fold_contig` key under which the genotypes may have their positions."""
        located_spans = [located for span in spans for located in self._locate_span(span)]
        coded_spans = [
            Span(code, span.start, span.end)
            for span in located_spans
            for code, key in _HUMAN_CODES.items()
            if self.is_human and key == span.contig
        ]
        return (*located_spans, *coded_spans)

    def _locate_span(self, span: Span) -> list[Span]:
        """Return the parts of `span` by contig key. X includes its pseudoautosomal contigs."""
        key = self.normalize_name(span.contig)
        if self.get_chromosome_key(key) != "X":
            return [Span(key, span.start, span.end)]
        x_keys = ("X", *PSEUDOAUTOSOMAL_KEYS)
        if key == "X":
            return [Span(x_key, span.start, span.end) for x_key in x_keys]
        spans = [Span(x_key, span.start, span.end) for x_key in (PSEUDOAUTOSOMAL_KEYS if key == "XY" else (key,))]
        for bounds_by_key in self.list_pseudoautosomal_regions() if self.is_human else ():
            for region_key, (start, end) in bounds_by_key.items():
                if key in ("XY", region_key) and span.start <= end and start <= span.end:
                    spans += [Span(x_key, max(start, span.start), min(end, span.end)) for x_key in ("X", "XY")]
        return spans


HUMAN_CONTIG_NAMING = ContigNaming()
LITERAL_CONTIG_NAMING = ContigNaming(is_human=False)


def infer_contig_naming(contigs: Iterable[str], build: str | None, autosome_count: int | None = None) -> ContigNaming:
    """Return the naming of genotypes that have `contigs`.

    The species follows from `build`, or else from the `autosome_count` that a header declares, or else from `contigs`.
    """
    keys = set(map(fold_contig, contigs))
    if build is not None:
        is_human = build != "none"
    elif autosome_count is not None:
        is_human = autosome_count <= HUMAN_AUTOSOME_COUNT
    else:
        # PLINK writes either numbers or letters for all of X, Y, XY and MT.
        has_numbers_beside_letters = {"23", "24", "25"} <= keys and not keys.isdisjoint(_SEX_LINKED_KEYS)
        is_human = keys.isdisjoint(_NONHUMAN_AUTOSOME_KEYS) and not has_numbers_beside_letters
    keys = set(map(ContigNaming(is_human).normalize_name, keys))
    return ContigNaming(is_human, build, tuple(key for key in PSEUDOAUTOSOMAL_KEYS if key in keys))
