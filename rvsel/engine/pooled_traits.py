"""The `TraitSource` of a meta-analysis."""

import hashlib
from dataclasses import replace
from typing import NoReturn

import numpy as np

from rvsel.core.parallel import Workers
from rvsel.core.variants import Variants
from rvsel.engine.null_models import FittedTrait
from rvsel.engine.provenance import CohortDescription
from rvsel.engine.trait_source import LeadingVariantReader
from rvsel.meta.cohorts import CohortTrait
from rvsel.meta.inputs import ScoreInputs
from rvsel.meta.model import PooledModel
from rvsel.meta.scorer import PooledDesign, PooledSampleSet, PooledScorer
from rvsel.meta.trait_scores import PooledTrait
from rvsel.score_files.manifest import ALL_CONTIGS, TraitFit
from rvsel.scores.calibrator import raise_needs_genotypes
from rvsel.settings.run import Model
from rvsel.store.metadata import CohortMetadata, TraitMetadata

_DEFAULT_SPARSITY = 1.5  # if no cohort has chosen one; the middle of the grid of cross-validation


class PooledTraits:
    """`leads_by_sample_set` has the variants of --condition, each with the minor allele of that sample set."""

    max_basis_shape = (1, 1)  # a conditioned model holds no samples

    def __init__(self, inputs: ScoreInputs, settings: Model, leads_by_sample_set: list[list[Variants]]) -> None:
        self._inputs = inputs
        self._is_asymptotic = settings.calibration == "asymptotic"
        self._leads_by_sample_set = leads_by_sample_set
        self._sample_sets = list(map(PooledSampleSet, inputs.sources_by_sample_set))
        self._index_by_name = {name: index for index, name in enumerate(inputs.traits)}
        self._has_contig_fits = any(
            ALL_CONTIGS not in member.description.fits for members in inputs.traits.values() for member in members
        )
        self._contig: str | None = None
        self._fitted_traits: list[list[FittedTrait]] = []
        self.description = self._describe_cohorts()

    def get_fitted_traits(self, contig: str, sample_set: int) -> list[FittedTrait]:
        if not self._fitted_traits or (self._has_contig_fits and contig != self._contig):
            self._contig = contig
            self._fitted_traits = [self._make_traits(contig, index) for index in range(len(self._sample_sets))]
        return self._fitted_traits[sample_set]

    def validate_contig(self, contig: str) -> None:
        """Each cohort has a fit for every contig on which it has variants."""

    def choose_sparsities(self, read_leading_variants: LeadingVariantReader, workers: Workers) -> list[float | None]:
        """Take the choice of the largest cohort that made one."""
        sparsities: list[float | None] = []
        for sample_set in self._sample_sets:
            by_size = sorted(sample_set.sources, key=lambda source: -source.sample_count)
            sparsities.append(
                next(filter(None, (source.description.sparsity for source in by_size)), _DEFAULT_SPARSITY)
            )
        return sparsities

    def list_sample_ids(self, sample_set: int) -> NoReturn:
        raise_needs_genotypes("--carriers")

    def make_sample_tokens(self, sample_set: int, samples: np.ndarray) -> NoReturn:
        raise_needs_genotypes("Counting the outlier samples")

    def _make_traits(self, contig: str, set_index: int) -> list[FittedTrait]:
        sample_set = self._sample_sets[set_index]
        sample_count = sum(source.sample_count for source in sample_set.sources)
        shared_design = PooledDesign(sample_count, mean_variance=1.0, has_unit_variance=True)
        fitted_traits = []
        for name in self._inputs.names_by_sample_set[set_index]:
            members = self._inputs.traits[name]
            fits = [self._find_fit(member, contig) for member in members]
            is_normal = self._is_asymptotic or all(fit.is_normal for fit in fits)
            trait = PooledTrait(sample_set.sources, members, fits, is_normal)
            design = shared_design
            if trait.counts_cases or (trait.weights != 1).any():
                mean_variance = float(np.average(trait.mean_variances, weights=trait.sample_counts))
                design = replace(design, mean_variance=mean_variance, has_unit_variance=False)
            scorer = PooledScorer(sample_set, PooledModel(trait), design)
            if leads := self._leads_by_sample_set[set_index]:
                scorer = scorer.add_leads(leads)
            fitted_traits.append(FittedTrait(name, self._index_by_name[name], scorer, permuted_scorers=[]))
        return fitted_traits

    def _find_fit(self, member: CohortTrait, contig: str) -> TraitFit:
        normalize_name = self._inputs.pool.contig_naming.normalize_name
        own_contig = next(
            (own for own in member.description.fits if normalize_name(own) == normalize_name(contig)), None
        )
        return member.description.get_fit(own_contig)

    def _describe_cohorts(self) -> CohortDescription:
        inputs = self._inputs
        traits = {}
        for set_index, (names, sources) in enumerate(
            zip(inputs.names_by_sample_set, inputs.sources_by_sample_set, strict=True)
        ):
            for name in names:
                descriptions = [member.description for member in inputs.traits[name]]
                case_counts = [trait.case_count for trait in descriptions if trait.case_count is not None]
                traits[name] = TraitMetadata(
                    name=name,
                    type=descriptions[0].type,
                    sample_count=sum(source.sample_count for source in sources),
                    case_count=sum(case_counts) if case_counts else None,
                    covariates=tuple(
                        dict.fromkeys(name for source in sources for name in source.description.covariates)
                    ),
                    sample_set=set_index,
                    digest=hashlib.sha256(repr([trait.digest for trait in descriptions]).encode()).hexdigest()[:16],
                    sparsities=(),
                )
        cohorts = tuple(map(self._describe_cohort, range(len(inputs.cohorts))))
        return CohortDescription(
            traits=tuple(traits[name] for name in inputs.traits),
            sample_counts={"analysed": sum(max(cohort.sample_counts.values()) for cohort in cohorts)},
            cohorts=cohorts,
        )

    def _describe_cohort(self, index: int) -> CohortMetadata:
        cohort = self._inputs.cohorts[index]
        manifest = cohort.archive.manifest
        members = {
            name: member
            for name, members in self._inputs.traits.items()
            for member in members
            if member.cohort == index
        }
        omitted_counts = np.zeros(len(manifest.sample_sets), np.int64)
        for block in manifest.blocks:
            omitted_counts[block.sample_set] += block.omitted_count
        case_counts = {name: member.description.case_count for name, member in members.items()}
        return CohortMetadata(
            name=cohort.name,
            min_cell=manifest.min_cell,
            omitted_variant_count=int(omitted_counts.max()),
            sample_counts={
                name: manifest.sample_sets[member.sample_set].sample_count for name, member in members.items()
            },
            case_counts={name: count for name, count in case_counts.items() if count is not None},
            digest=hashlib.sha256(manifest.to_json()).hexdigest()[:16],
            transforms={
                name: transform for name, member in members.items() if (transform := member.description.transform)
            },
            has_predictions=any(ALL_CONTIGS not in member.description.fits for member in members.values()),
        )
