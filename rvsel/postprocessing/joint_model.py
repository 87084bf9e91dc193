"""Read what a run stored of its regions and loci, and fit each trait's joint model."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Floats, to_bools, to_floats, to_ints
from rvsel.core.parallel import Workers
from rvsel.finemapping.features import RESERVED_FEATURES
from rvsel.finemapping.joint import GroupAnswer, JointFit, fit_joint_model, list_indexes_by_group
from rvsel.finemapping.priors import FeatureSource
from rvsel.finemapping.region_model import Region
from rvsel.finemapping.statistics import FitVariants, LocusStatistics, RegionStatistics
from rvsel.selection.bayes.summary import EffectSummary
from rvsel.settings.methods import NO_PRIOR_FEATURES, ScreenedMethodSettings
from rvsel.store.file import StoreReader
from rvsel.store.nested import decode_tuple
from rvsel.store.schema import CONTIG_COLUMN, NESTED_STATISTICS, NESTED_VARIANTS, StoredTable

# A region that is less probably associated keeps the probabilities of the pass, none of which can then be reported.
_MIN_REFITTED_PROBABILITY = 0.005


@dataclass
class TraitInputs:
    regions: dict[int, Region] = field(default_factory=dict)  # by stored row, of the first rule
    loci: list[LocusStatistics] = field(default_factory=list)
    # From the regions that may be associated, but whose Bayes factor was too small for their statistics to be stored.
    stored_answers: list[GroupAnswer] = field(default_factory=list)


@dataclass(frozen=True)
class TraitFit:
    joint: JointFit
    regions: dict[int, Region]  # those that were refitted, by stored row


def fit_traits(
    store: StoreReader, association_probability: Floats, prior_odds: Floats, variant_count: int, workers: Workers
) -> list[TraitFit]:
    """Return the fit of each trait. The arrays have an entry for each stored row, from the regions alone."""
    inputs = [TraitInputs() for _ in store.metadata.traits]
    _read_regions(store, association_probability, prior_odds, inputs)
    for _, loci in store.read_tables(StoredTable.LOCI):
        for trait, value in zip(loci["trait"].to_pylist(), loci[NESTED_STATISTICS], strict=True):
            inputs[trait].loci.append(decode_tuple(LocusStatistics, value))
    source = _read_features(store)

    def fit_trait(trait: TraitInputs) -> TraitFit:
        joint = fit_joint_model(list(trait.regions.values()), trait.loci, source, variant_count)
        for answer in sorted(trait.stored_answers, key=lambda answer: -round(answer.pip, 9)):
            joint.add_answer(answer)
        return TraitFit(joint, trait.regions)

    return list(workers.map(fit_trait, inputs))


def _read_regions(
    store: StoreReader, association_probability: Floats, prior_odds: Floats, inputs: list[TraitInputs]
) -> None:
    is_refitted = association_probability >= _MIN_REFITTED_PROBABILITY
    if not is_refitted.any():
        return
    first_row = 0
    for segment, rows in store.read_tables(StoredTable.ROWS):
        is_first_rule = rows["rule"].to_numpy() == 0
        for index in np.flatnonzero(is_refitted[first_row : first_row + len(rows)] & is_first_rule).tolist():
            row = first_row + index
            trait = inputs[rows["trait"][index].as_py()]
            statistics = rows[NESTED_STATISTICS][index] if NESTED_STATISTICS in rows.column_names else None
            if statistics is not None and statistics.is_valid:
                trait.regions[row] = Region(
                    row=row,
                    statistics=decode_tuple(RegionStatistics, statistics),
                    log_bayes_factor=rows["log_bayes_factor"][index].as_py(),
                    prior_odds=prior_odds[row],
                )
            else:
                variants = rows[NESTED_VARIANTS][index].values
                contig = rows[CONTIG_COLUMN][index].as_py() if CONTIG_COLUMN in rows.column_names else segment.contig
                trait.stored_answers += _convert_stored_answers(contig, variants, association_probability[row])
        first_row += len(rows)


def _convert_stored_answers(contig: str, stored: pa.StructArray, probability: float) -> Iterator[GroupAnswer]:
    stored = stored.filter(stored.field("pip").is_valid())
    names = stored.field("variant").to_pylist()
    _, first_indexes, group = np.unique(to_ints(stored.field("group")), return_index=True, return_inverse=True)
    variants = FitVariants(
        name=stored.field("variant"),
        id=stored.field("id"),
        effect_allele=stored.field("effect_allele"),
        labels=stored.field("labels"),
        regions=pa.nulls(len(stored), pa.string()),
        position=np.array([int(name.removeprefix(f"{contig}:").partition(":")[0]) for name in names]),
        maf=to_floats(stored.field("maf")),
        carrier_count=to_ints(stored.field("carriers")),
        group=group,
        is_member=np.ones(len(stored), bool),
        rests_on_outlier=to_bools(stored.field("rests_on_outlier")),
    )

    def get_group_values(name: str) -> Floats:
        return to_floats(stored.field(name))[first_indexes]

    effects = EffectSummary(
        pip=get_group_values("pip") * probability,
        protective_probability=get_group_values("protective") * probability,
        log_bayes_factor=get_group_values("log10_bf") * np.log(10),
        conditional_score=get_group_values("data_sign"),
        effect_mean=get_group_values("beta_joint"),
        effect_sd=get_group_values("se_joint"),
    )
    for index, indexes in enumerate(list_indexes_by_group(variants)):
        yield GroupAnswer(
            variants=variants,
            indexes=indexes,
            names=[names[member] for member in indexes],
            variant_pip=np.full(len(indexes), effects.pip[index] / len(indexes)),
            effects=effects,
            group=index,
            effect_scale=1.0,
            region_size=len(indexes),
            is_linked=False,
        )


def _read_features(store: StoreReader) -> FeatureSource:
    values: dict[str, dict[str, float | str]] = defaultdict(dict)
    for _, features in store.read_tables(StoredTable.FEATURES):
        names = features.column(0).to_pylist()
        for feature, column in zip(features.column_names[1:], features.columns[1:], strict=True):
            key = f"{feature} (file)" if feature in RESERVED_FEATURES else feature
            values[key].update(zip(names, column.to_pylist(), strict=True))
    method = store.metadata.analysis.method
    assert isinstance(method, ScreenedMethodSettings)
    return FeatureSource(uses_labels=method.prior_features != NO_PRIOR_FEATURES, values=dict(values))
