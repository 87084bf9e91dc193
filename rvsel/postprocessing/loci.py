"""Group a trait's overlapping significant regions into loci."""

from dataclasses import dataclass

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.intervals import assign_clusters


@dataclass(frozen=True)
class Locus:
    rows: Ints  # the indexes of its regions, by ascending p-value
    start: int
    end: int

    @property
    def lead_row(self) -> int:
        return int(self.rows[0])


def find_loci(*, contig: Ints, start: Ints, end: Ints, neg_log10_p: Floats, is_significant: Bools) -> list[Locus]:
    """Return the loci of one trait, by ascending p-value of their lead regions. Ties keep their genomic order.

    Parameters
    ----------
    contig, start, end
        Shape (regions,). Each region's contig index and closed interval.
    neg_log10_p, is_significant
        Shape (regions,). Only significant regions belong to a locus, or connect two others.
    """
    significant = np.flatnonzero(is_significant)
    if len(significant) == 0:
        return []
    significant = significant[np.lexsort((start[significant], contig[significant]))]
    cluster = assign_clusters(contig[significant], start[significant], end[significant], gap=0)
    loci = []
    for rows in np.split(significant, np.flatnonzero(np.diff(cluster)) + 1):
        ranked_rows = rows[np.argsort(-neg_log10_p[rows], kind="stable")]
        loci.append(Locus(ranked_rows, start=int(start[rows].min()), end=int(end[rows].max())))
    return sorted(loci, key=lambda locus: -neg_log10_p[locus.lead_row])
