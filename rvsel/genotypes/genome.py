"""The species and the genome build: from `--build`, or else from the headers and the contigs of the files."""

from collections.abc import Sequence

from rvsel.core.contigs import ContigNaming, infer_contig_naming, normalize_contig
from rvsel.genotypes.header import parse_header_lines
from rvsel.genotypes.reader import GenotypeReader

_BUILD_BY_X_LENGTH = {"155270560": "GRCh37", "156040895": "GRCh38", "154259566": "T2T"}


def read_contig_naming(readers: Sequence[GenotypeReader], build: str | None) -> ContigNaming:
    """Return the naming of the contigs of `readers`. If `build` is None, the length of X in a header identifies it."""
    header = "\n".join(dict.fromkeys(reader.header for reader in readers))
    length_by_contig = {line.get("ID", ""): line.get("length", "") for line in parse_header_lines(header, "contig")}
    contigs = {*length_by_contig, *(contig for reader in readers for contig in reader.list_known_contigs())}
    return infer_contig_naming(contigs, build or _find_build(length_by_contig), _parse_autosome_count(header))


def _find_build(length_by_contig: dict[str, str]) -> str | None:
    for contig, length in length_by_contig.items():
        if length in _BUILD_BY_X_LENGTH and normalize_contig(contig) == "X":
            return _BUILD_BY_X_LENGTH[length]
    return None


def _parse_autosome_count(header: str) -> int | None:
    for line in parse_header_lines(header, "chrSet"):  # plink2 writes it for a species other than human
        if line.get("autosomePairCt", "").isdecimal():
            return int(line["autosomePairCt"])
    return None
