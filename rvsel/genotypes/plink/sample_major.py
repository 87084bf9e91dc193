"""Decode a sample-major .bed, which early versions of PLINK wrote, with pandas-plink."""

from rvsel.errors import import_extra
from rvsel.genotypes.dense_calls import NO_HAPLOIDS, scan_doses
from rvsel.genotypes.random_access import RowScanner, iter_consecutive_runs
from rvsel.genotypes.records import VariantRows
from rvsel.genotypes.sparse_calls import CallEntries, SampleSubset

_CALLS_PER_BLOCK = 2**21


def make_sample_major_scanner(path: str, sample_count: int, variant_count: int) -> RowScanner:
    # This module is private, so the `plink` extra pins the version. The public readers cannot replace it: they always
    # parse the .bim and the .fam too, and accept only uncompressed files of six columns.
    library = import_extra("pandas_plink._bed_read", "plink", f"The sample-major file {path}")
    max_rows = 4 * (1 + _CALLS_PER_BLOCK // (4 * sample_count))  # whole bytes of the file
    alt_doses = library.read_bed(
        path,
        nrows=sample_count,
        ncols=variant_count,
        row_chunk=sample_count,
        col_chunk=max_rows,
        ref=library.Allele.a0,  # counts the allele in column 5 of the .bim
    )

    def scan_rows(rows: VariantRows, subset: SampleSubset, entries: CallEntries) -> int:
        for first, stop in iter_consecutive_runs(rows, max_rows):
            first_record = int(rows.record[first])
            doses = alt_doses[:, first_record : first_record + stop - first].compute(scheduler="synchronous")
            stop_row = scan_doses(doses.T.flatten(), NO_HAPLOIDS, subset, entries, first, stop)
            if stop_row < stop:
                return stop_row
        return len(rows)

    return scan_rows
