"""Build the variant filter of a run, with the reference of --af-file."""

import pyarrow as pa

from rvsel.core.contigs import ContigNaming
from rvsel.genotypes.filters import VariantFilter
from rvsel.settings.genotypes import Filters
from rvsel.site_tables.frequencies import ReferenceFrequencies


def create_variant_filter(
    filters: Filters, contig_naming: ContigNaming, conditioned_names: pa.Array | None = None
) -> VariantFilter:
    """Read the files that `filters` names. The parameters are those of `VariantFilter`."""
    reference = (
        ReferenceFrequencies(filters.af_file, min(filters.maf_limits), contig_naming) if filters.af_file else None
    )
    return VariantFilter(filters, conditioned_names, reference, contig_naming)
