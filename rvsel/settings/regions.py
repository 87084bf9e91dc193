"""How variants are grouped into regions and masks."""

import re
from dataclasses import dataclass

from rvsel.core.spans import CONTIG_END, Span
from rvsel.errors import UsageError
from rvsel.settings.option import Settings, define_option, require_valid_usage

_COORDINATE_FORMATS = ("bed", "glist", "gtf", "gff3", "refflat", "genepred", "rvtests")
_VARIANT_SET_FORMATS = ("regenie", "saige", "epacts", "setid", "plink-set")
REGION_FORMATS = _COORDINATE_FORMATS + _VARIANT_SET_FORMATS

# CHROM, CHROM:POSITION, CHROM:FROM- or CHROM:FROM-TO.
_RANGE_PATTERN = r"(?P<contig>.+):(?P<start>\d{1,15})(?:(?P<dash>-)(?P<end>\d{1,15})?)?|(?P<whole_contig>[^:]+)"
# --range is split at commas, so thousands separators leave fragments: 1:1,000-2,000 gives 000-2 and 000.
_RANGE_FRAGMENT_PATTERN = r"\d{3}|\d+-\d+"


@dataclass(frozen=True, kw_only=True)
class Regions(Settings):
    """Regions and masks"""

    regions: str | None = define_option(
        None, "File that defines genes or variant sets. Default: sliding windows.", metavar="FILE"
    )
    regions_format: str | None = define_option(
        None, "Format of --regions. Default: detected from the file's content and name.", choices=REGION_FORMATS
    )
    gene_span: bool = define_option(
        False, "Include the introns of a gene model. By default a gene is its exons and 2 bases on either side."
    )
    gene: tuple[str, ...] = define_option((), "Analyse only the genes or sets with these names.", metavar="A,B")
    range: tuple[str, ...] = define_option(
        (),
        "Analyse only the regions that overlap these intervals, or the windows within them.",
        metavar="CHROM[:FROM-TO]",
    )
    window: int = define_option(50, "Size of a sliding window, in variants.")
    step: int = define_option(25, "Distance between the starts of consecutive windows, in variants.")
    anno: str | None = define_option(
        None, "Annotation file in regenie's format: a variant, a set and a label on each line.", metavar="FILE"
    )
    masks: str | None = define_option(
        None, "Mask file in regenie's format: a mask's name and its labels on each line.", metavar="FILE"
    )
    mask: tuple[str, ...] = define_option(
        (),
        "Masks to analyse, each a list of labels joined by +. For an annotated VCF, lof and missense are predefined.",
        metavar="A,A+B",
    )
    consequences: str | None = define_option(
        None,
        "INFO field that holds the variant consequences. The default masks are then lof and lof+missense.",
        choices=("CSQ", "ANN", "BCSQ"),
    )
    weights_col: int | None = define_option(None, "Column of --anno that holds the variant weights, counted from 1.")
    weights_file: str | None = define_option(
        None, "File of weights for the listed variants: an ID and a weight on each line.", metavar="FILE"
    )

    def validate_fields(self) -> None:
        require_valid_usage(
            1 <= self.step <= self.window, "--step must lie between 1 and --window, or variants would be skipped."
        )
        require_valid_usage(self.regions or not self.regions_format, "--regions-format needs --regions.")
        require_valid_usage(self.regions or not self.gene_span, "--gene-span needs a gene model in --regions.")
        require_valid_usage(not (self.masks and self.mask), "Give --masks or --mask, not both.")
        require_valid_usage(not (self.anno and self.consequences), "Give --anno or --consequences, not both.")
        require_valid_usage(self.weights_col is None or self.anno, "--weights-col needs --anno.")
        require_valid_usage(self.weights_col is None or self.weights_col >= 4, "--weights-col must be 4 or more.")
        require_valid_usage(
            not (self.weights_col and self.weights_file), "Give --weights-col or --weights-file, not both."
        )
        require_valid_usage(
            self.regions or self.anno or not self.weights_file, "--weights-file needs --regions or --anno."
        )
        self.parse_spans()

    def parse_spans(self) -> tuple[Span, ...]:
        """Return the intervals of `range`, or raise `UsageError` if one is malformed."""
        return tuple(map(_parse_span, self.range))


def _parse_span(text: str) -> Span:
    match = re.fullmatch(_RANGE_PATTERN, text)
    if match is None or re.fullmatch(_RANGE_FRAGMENT_PATTERN, text):
        raise UsageError(f"--range cannot be '{text}'. Write CHROM or CHROM:FROM-TO, without thousands separators.")
    if match["whole_contig"]:
        return Span(match["whole_contig"])
    start = int(match["start"])
    if match["end"]:
        end = int(match["end"])
    elif match["dash"]:
        end = CONTIG_END
    else:
        end = start
    require_valid_usage(start <= end, f"--range {text} ends before it starts.")
    return Span(match["contig"], start, end)
