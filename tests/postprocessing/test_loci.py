import numpy as np

from rvsel.postprocessing.loci import find_loci


def summarize_loci(regions):
    """Each region is (contig, start, end, -log10 p), and is significant if the last is above 3."""
    contig, start, end, neg_log10_p = np.array(regions).T
    loci = find_loci(contig=contig, start=start, end=end, neg_log10_p=1.0 * neg_log10_p, is_significant=neg_log10_p > 3)
    return [(locus.rows.tolist(), locus.start, locus.end) for locus in loci]


def test_regions_join_if_they_have_a_position_in_common():
    regions = [(0, 1, 100, 4), (0, 10, 20, 6), (0, 100, 110, 5), (0, 111, 120, 9), (1, 115, 130, 7)]
    assert summarize_loci(regions) == [([3], 111, 120), ([4], 115, 130), ([1, 2, 0], 1, 110)]


def test_region_that_is_not_significant_connects_nothing():
    assert summarize_loci([(0, 1, 10, 5), (0, 5, 25, 1), (0, 20, 30, 5)]) == [([0], 1, 10), ([2], 20, 30)]
    assert summarize_loci([(0, 1, 10, 1)]) == []
