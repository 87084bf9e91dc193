"""`rvsel.find_relatives`."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from rvsel.api.common import start_workers
from rvsel.atomic_files import AtomicFiles
from rvsel.core.formatting import format_count
from rvsel.errors import DataError
from rvsel.genotypes.source import open_genotypes
from rvsel.kinship.coverage import MIN_AUTOSOME_COUNT, declares_few_autosomes
from rvsel.kinship.output import build_pair_table, write_pair_table
from rvsel.kinship.planning import COMMAND_BUDGET
from rvsel.kinship.search import search_relatives
from rvsel.settings.genotypes import Genotypes
from rvsel.settings.kinship import DUPLICATE_KINSHIP, FIRST_DEGREE_KINSHIP, SECOND_DEGREE_KINSHIP, Kinship
from rvsel.store.relatedness import SearchStatus

log = logging.getLogger(__name__)

_ALTERNATIVE = "make a table from common variants with 'plink2 --make-king-table --king-table-filter 0.0442'"


def find_relatives(
    genotypes: Genotypes,
    settings: Kinship | None = None,
    *,
    progress: Callable[[str, float | None], None] = lambda position, fraction: None,
) -> pa.Table:
    """Find the pairs of samples that are related to the third degree or closer.

    Parameters
    ----------
    genotypes
        Files that span most of the genome. Only the autosomes are used, and a pedigree is ignored.
    settings
        With `out`, the table is also written to PREFIX.kin0, which `Model(kinship=...)` reads.
    progress
        Called with the last position read, as text, and the fraction of the reading that is done, or None.

    Returns
    -------
    pyarrow.Table
        A row for each pair: its IDs, the number of variants compared (NSNP), the number of which both samples carry
        the minor allele (SHARED), and the kinship coefficient (KINSHIP), which is 0.25 for a parent and a child.

    Raises
    ------
    DataError
        If the genotypes have too few autosomes or too few variants to reveal even first-degree relatives.
    """
    settings = settings or Kinship()
    with AtomicFiles() as files, open_genotypes(genotypes) as source, start_workers(settings.threads) as workers:
        output_file = files.open_file(Path(f"{settings.out}.kin0")) if settings.out else None
        result = None if declares_few_autosomes(source) else search_relatives(source, COMMAND_BUDGET, workers, progress)
        if result is None or result.status is SearchStatus.TOO_SHORT:
            raise DataError(
                f"{source.label} has its variants on fewer than {MIN_AUTOSOME_COUNT} autosomes, or largely on one, "
                "where a shared haplotype looks like kinship. Give all chromosomes: repeat the option for each file."
            )
        if result.status is SearchStatus.TOO_FEW_VARIANTS:
            raise DataError(
                f"{source.label} has too few rare variants for each sample to reveal relatives. Give more variants, "
                f"or {_ALTERNATIVE}."
            )
        table = build_pair_table(result, source.samples, settings.min_kinship)
        if output_file is not None:
            write_pair_table(table, output_file)
            files.commit()
    bounds = [SECOND_DEGREE_KINSHIP, FIRST_DEGREE_KINSHIP, DUPLICATE_KINSHIP]
    pair_counts = np.bincount(np.digitize(table["KINSHIP"].to_numpy(), bounds), minlength=len(bounds) + 1)
    log.info(
        "%s among %s samples, from %s variants. Duplicates or twins: %s; first degree: %s; second: %s; third: %s.",
        format_count(len(table), "related pair"),
        *(f"{count:,}" for count in (len(source.samples), result.variant_count, *pair_counts[::-1])),
    )
    if result.status is SearchStatus.INCOMPLETE:
        log.warning("There are too few rare variants to find every close pair. Give more, or %s.", _ALTERNATIVE)
    return table
