"""Open an argument of the form FILE or FILE:COLUMN1,COLUMN2."""

from pathlib import Path

from rvsel.core.contigs import HUMAN_CONTIG_NAMING, ContigNaming
from rvsel.errors import DataError
from rvsel.io.compression import InputFile
from rvsel.site_tables.site_file import SiteFile
from rvsel.site_tables.table_file import TableFile
from rvsel.site_tables.vcf_file import VcfFile

_VCF_SIGNATURES = (b"##fileformat=VCF", b"BCF\x02")


def split_file_argument(argument: str) -> tuple[str, list[str]]:
    """Return the path and the chosen columns. The path is the longest prefix before a colon that names a file."""
    parts = argument.split(":")
    for part_count in range(len(parts), 0, -1):
        path = ":".join(parts[:part_count])
        if Path(path).exists():
            columns = (column.strip() for column in ":".join(parts[part_count:]).split(","))
            return path, list(dict.fromkeys(filter(None, columns)))
    return argument, []


def open_site_file(argument: str, contig_naming: ContigNaming = HUMAN_CONTIG_NAMING) -> tuple[SiteFile, list[str]]:
    """Return the file that `argument` names, and the columns of values that it chooses, if any."""
    path, columns = split_file_argument(argument)
    if Path(path).is_fifo():
        raise DataError(f"{path} is a pipe, which can be read only once. Give a file.")
    with InputFile(path, allow_stdin=False).open_decompressed() as stream:
        is_vcf = stream.read(max(map(len, _VCF_SIGNATURES))).startswith(_VCF_SIGNATURES)
    site_file: SiteFile
    if is_vcf:
        site_file = VcfFile(path, contig_naming)
    else:
        site_file = TableFile(path, columns, contig_naming)
        columns = [column for column in columns if column not in site_file.position_columns]
    site_file.require_columns(columns)
    return site_file, columns
