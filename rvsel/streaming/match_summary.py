"""The counts and diagnostics of the match between regions and genotypes that belong to no position."""

from collections.abc import Mapping
from itertools import islice

import pyarrow as pa

from rvsel.core.contig_groups import list_contigs
from rvsel.core.run_counts import Diagnostic, RunCounts
from rvsel.core.variants import Sites
from rvsel.regions.base import EXAMPLE_COUNT, RegionDefinitions
from rvsel.streaming.exclusion_log import make_absent_rows


def summarize_matches(
    definitions: RegionDefinitions,
    region_diagnostics: Mapping[Diagnostic, tuple[str, ...]],
    contigs: list[str],
    first_sites: Sites | None,
) -> tuple[pa.Table, RunCounts, pa.Array | None]:
    """Return the excluded rows, the counts and `UnmatchedSummary.matched_ids`, given all `contigs` of the input.

    `contigs` may have groups in place of their members.
    The diagnostics include examples of both sides, which `diagnostics` quotes if little or nothing matched.
    `first_sites` starts with the input's first site.
    """
    absent_names, counts, matched_ids = definitions.summarize_unmatched(contigs)
    for kind, texts in region_diagnostics.items():
        counts.add_diagnostics(kind, texts)
    names = (name for contig in contigs for name in list_contigs(contig))
    counts.add_diagnostics(Diagnostic.GENOTYPE_CONTIG, islice(names, EXAMPLE_COUNT))
    counts.add_diagnostics(Diagnostic.REGION_CONTIG, definitions.get_contig_keys()[:EXAMPLE_COUNT])
    if first_sites is not None:
        counts.add_diagnostics(Diagnostic.GENOTYPE_EXAMPLE, [_describe_first_site(first_sites)])
    return make_absent_rows(absent_names), counts, matched_ids


def _describe_first_site(sites: Sites) -> str:
    name = sites.slice(0, 1).format_names()[0].as_py()
    variant_id = sites.id[0].as_py()
    return name if variant_id in (".", name) else f"{name} (ID {variant_id})"
