"""Choose and load the related pairs of a scan. Only the modules of the sources that apply are imported."""

import hashlib

import numpy as np

from rvsel.core.parallel import Workers
from rvsel.core.relatedness import Relatedness
from rvsel.genotypes.source import GenotypeSource
from rvsel.kinship.coverage import find_search_obstacle
from rvsel.numerics.random import hash_strings
from rvsel.settings.run import AnalysisSettings
from rvsel.store.relatedness import FILE_SOURCE, PEDIGREE_SOURCE, SEARCH_SOURCE, RelatednessSummary, SearchStatus
from rvsel.store.sketch import mix_bits
from rvsel.traits.cohort import Cohort

_DIGEST_BYTES = 8
_DIGEST_VALUE_SCALE = 1e6


def load_relatedness(
    analysis: AnalysisSettings, source: GenotypeSource, cohort: Cohort, workers: Workers, skips_search: bool = False
) -> tuple[Relatedness | None, RelatednessSummary]:
    """Return the relatedness of `cohort.samples`, or None if no pair is related, and its description for the store.

    Without --kinship, the pairs are those of the pedigree and of a search of the genotypes. That search does not depend
    on the chunk, the regions, the variant filters or the analysed samples. With `skips_search` it is not run.
    """
    matrices: dict[str, Relatedness] = {}
    status = SearchStatus.DISABLED
    if paths := analysis.model.kinship_paths:
        from rvsel.kinship.files import read_kinship_files

        allow_unmatched = analysis.traits.allow_unmatched
        matrices[FILE_SOURCE] = read_kinship_files(paths, source.samples, cohort.samples, allow_unmatched)
    elif not analysis.model.kinship:
        if source.samples.parents is not None:
            from rvsel.kinship.pedigree import compute_pedigree_relatedness

            if (expected := compute_pedigree_relatedness(source.samples, cohort.samples)) is not None:
                matrices[PEDIGREE_SOURCE] = expected
        status = find_search_obstacle(source, workers) or SearchStatus.DEFERRED
    if status is SearchStatus.DEFERRED and not skips_search:
        from rvsel.kinship.planning import SCAN_BUDGET
        from rvsel.kinship.search import search_relatives

        result = search_relatives(source, SCAN_BUDGET, workers)
        status = result.status
        if status.has_searched:
            matrices[SEARCH_SOURCE] = result.relatedness.take_samples(cohort.samples)
    if not matrices:
        return None, RelatednessSummary(search_status=status)
    relatedness = next(iter(matrices.values()))
    if len(matrices) > 1:
        from rvsel.kinship.pairs import add_estimated_pairs

        relatedness = add_estimated_pairs(matrices[PEDIGREE_SOURCE], matrices[SEARCH_SOURCE])
    has_pairs = len(relatedness.value) > 0
    summary = RelatednessSummary(
        sources=tuple(matrices),
        search_status=status,
        pair_count=len(relatedness.value),
        related_sample_count=len(np.union1d(relatedness.first, relatedness.second)),
        digest=_compute_digest(relatedness, cohort) if has_pairs else None,
    )
    return relatedness if has_pairs else None, summary


def _compute_digest(relatedness: Relatedness, cohort: Cohort) -> str:
    """Return a digest that does not depend on the order of the samples.

    It is keyed by the first trait's values, so that it cannot be inverted by trying every pair of a list of IDs.
    """
    keys = hash_strings(cohort.ids).view(np.uint64)
    pair_keys = mix_bits(keys[relatedness.first]) + mix_bits(keys[relatedness.second])
    values = np.rint(np.append(relatedness.value, relatedness.diagonal) * _DIGEST_VALUE_SCALE).astype(np.int64)
    checksum = mix_bits(np.append(pair_keys, keys) + values.view(np.uint64)).sum()
    sample_set = cohort.sample_sets[0]
    secret = sample_set.traits[0].values[np.argsort(keys[sample_set.members])].astype(np.float32)
    return hashlib.blake2b(secret.tobytes() + checksum.tobytes(), digest_size=_DIGEST_BYTES).hexdigest()
