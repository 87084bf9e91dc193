"""A methods paragraph for a paper, written from the run's settings."""

from dataclasses import dataclass

from rvsel.core.formatting import format_count
from rvsel.core.run_counts import Diagnostic, RunCounts
from rvsel.core.trait_type import TraitType
from rvsel.reporting.citations import CITATIONS
from rvsel.reporting.disclosure import format_suppressed_count
from rvsel.reporting.run_facts import (
    format_enumeration,
    format_percentage,
    has_masks,
    has_trait_type,
    is_window_scan,
    list_covariates,
)
from rvsel.scores.burdens import MAX_ULTRA_RARE_MAC
from rvsel.settings.methods import NO_PRIOR_FEATURES, Ccrs, Forward, Pset, RegionTests, ScreenedMethodSettings
from rvsel.store.columns.column import OutputTable
from rvsel.store.columns.registry import get_column
from rvsel.store.metadata import RunMetadata
from rvsel.store.relatedness import FILE_SOURCE, PEDIGREE_SOURCE, SEARCH_SOURCE

# Any other test has the citation of the same name, or none.
_CITATION_BY_TEST = {"acatv": "acat", "acato": "acat", "spc": "ccrs"}
_WEIGHT_DESCRIPTIONS = {
    "none": "unweighted",
    "beta": "Beta(1, 25)-weighted",
    "madsen-browning": "Madsen-Browning-weighted",
    "lin-tang": "Lin-Tang-weighted",
    "own": "externally weighted",
}
_COMBINATION_DESCRIPTIONS = {
    "asum": "their adaptively signed sum",
    "sum": "their sum",
    "cmc": "carrying any of them",
    "signed": "their sum with the best signs",
}
_RELATEDNESS_SOURCES = {
    FILE_SOURCE: "a kinship file",
    PEDIGREE_SOURCE: "the pedigree",
    SEARCH_SOURCE: "KING-robust estimates for the pairs that shared rare alleles",
}
_REGRESSION_NAMES = {TraitType.QUANTITATIVE: "linear", TraitType.BINARY: "logistic", TraitType.SURVIVAL: "Cox"}
_MAX_NAMED_MASKS = 30
_MAX_NAMED_COVARIATES = 60


@dataclass(frozen=True)
class MethodsText:
    paragraph: str
    references: list[str]  # of the works that the paragraph cites, in alphabetical order


def build_methods_text(metadata: RunMetadata, counts: RunCounts, min_cell: int | None) -> MethodsText:
    """Describe the run. With `min_cell`, small sample counts and the `--condition` variants are withheld."""
    return _MethodsWriter(metadata, counts, min_cell).write_text()


class _MethodsWriter:
    """Each `_describe_` method returns sentences, and records the works that they cite."""

    def __init__(self, metadata: RunMetadata, counts: RunCounts, min_cell: int | None) -> None:
        self._metadata = metadata
        self._analysis = metadata.analysis
        self._counts = counts
        self._min_cell = min_cell
        self._cited_keys: set[str] = set()

    def write_text(self) -> MethodsText:
        sentences = [
            *self._describe_study(),
            *self._describe_variants(),
            *self._describe_regions(),
            *self._describe_null_model(),
            *self._describe_method(),
            *self._describe_significance(),
        ]
        return MethodsText(" ".join(sentences), sorted(CITATIONS[key].reference for key in self._cited_keys))

    def _add_citation(self, key: str) -> str:
        """Add the work `key` to the references, and return its in-text citation."""
        self._cited_keys.add(key)
        return f"({CITATIONS[key].in_text})"

    def _describe_study(self) -> list[str]:
        traits = self._metadata.traits
        sample_counts = [trait.sample_count for trait in traits]
        size_range = dict.fromkeys(
            format_suppressed_count(count, self._min_cell) for count in (min(sample_counts), max(sample_counts))
        )
        traits_text = traits[0].name if len(traits) == 1 else format_count(len(traits), "trait")
        return [
            f"We tested rare variants for association with {traits_text} in {' to '.join(size_range)} samples, "
            f"using rvsel {self._metadata.rvsel_version}."
        ]

    def _describe_variants(self) -> list[str]:
        filters = self._analysis.filters
        values_by_measure = {
            "frequency": map(format_percentage, filters.max_maf),
            "count": map("{:g}".format, filters.max_mac),
        }
        limits_text = " or ".join(
            f"a minor allele {measure} of at most {text}"
            for measure, values in values_by_measure.items()
            if (text := " or ".join(values))
        )
        sentences = [
            f"We kept variants with {limits_text}, a minor allele count of at "
            f"least {filters.min_mac:g} and at most {format_percentage(filters.max_missing)} missing calls."
        ]
        if filters.af_file:
            sentences.append(
                "The frequency limits applied to an outside reference, in which an absent variant had frequency 0."
            )
        if filters.extract or filters.exclude:
            sentences.append("A list of variants restricted them further.")
        genotypes = self._analysis.genotypes
        if genotypes is None:
            return sentences
        min_by_field = {"GQ": genotypes.min_gq, "DP": genotypes.min_dp}
        if conditions := [f"{field} below {minimum:g}" for field, minimum in min_by_field.items() if minimum]:
            sentences.append(f"Calls with {' or '.join(conditions)} were set to missing.")
        if genotypes.dosage or genotypes.bgen:
            sentences.append("Genotypes were read as dosages.")
        return sentences

    def _describe_regions(self) -> list[str]:
        regions = self._analysis.regions
        if is_window_scan(self._metadata, self._counts):
            grouping = f"windows of {regions.window:,} variants, moved by {regions.step:,}"
        elif regions.gene_span:
            grouping = "genes or sets, introns included"
        else:
            grouping = "genes or sets"
        if has_masks(self._metadata):
            masks = self._metadata.schema.masks
            noun = "mask" if len(masks) == 1 else "masks"
            grouping += f", under the {noun} {format_enumeration(masks, _MAX_NAMED_MASKS)}"
        return [f"Variants were grouped into {grouping}."]

    def _describe_null_model(self) -> list[str]:
        metadata = self._metadata
        model = self._analysis.model
        terms = list_covariates(metadata)
        if model.condition:
            names_text = f" ({format_enumeration(model.condition)})" if self._min_cell is None else ""
            terms.append(format_count(len(model.condition), "known variant") + names_text)
        if self._analysis.traits.pred:
            terms.append(f"leave-one-chromosome-out predictions from regenie {self._add_citation('regenie')}")
        regressions = [name for trait_type, name in _REGRESSION_NAMES.items() if has_trait_type(metadata, trait_type)]
        adjustment = "without covariates"
        if terms:
            adjustment = f"adjusted for {format_enumeration(terms, _MAX_NAMED_COVARIATES)}"
        sentences = [f"The null model was a {' or '.join(regressions)} regression, {adjustment}."]
        if metadata.relatedness is not None and metadata.relatedness.pair_count:
            sources = " and ".join(_RELATEDNESS_SOURCES[source] for source in metadata.relatedness.sources)
            sentences.append(f"Relatives were allowed for by a sparse relationship matrix, from {sources}.")
        if has_trait_type(metadata, TraitType.QUANTITATIVE) and model.transform == "rank-normal":
            sentences.append(
                "Quantitative residuals were rank-normalised, and scaled by their spread given the covariates."
            )
        if has_trait_type(metadata, TraitType.SURVIVAL):
            entry_text = ", and samples were at risk from their entry" if self._analysis.traits.entry else ""
            sentences.append(f"Tied times were handled by Efron's approximation{entry_text}.")
        if model.calibration == "asymptotic":
            sentences.append("P-values were asymptotic.")
        elif has_trait_type(metadata, TraitType.BINARY):
            sentences.append(
                "For binary traits, small p-values were calibrated against the null model's own distribution."
            )
        elif has_trait_type(metadata, TraitType.SURVIVAL):
            sentences.append("Small p-values were calibrated against the null model's own distribution of events.")
        return sentences

    def _describe_method(self) -> list[str]:
        method = self._analysis.method
        if isinstance(method, Forward):
            return self._describe_forward_selection(method)
        if isinstance(method, Ccrs):
            return self._describe_ccrs(method)
        if isinstance(method, Pset):
            return self._describe_power_set(method)
        assert isinstance(method, RegionTests)
        return self._describe_region_tests(method)

    def _describe_forward_selection(self, method: Forward) -> list[str]:
        sentences = [
            f"{self._format_screen(method)}, forward selection {self._add_citation('forward')} ordered the "
            "risk and protective variants by their gain in the correlation between the trait and a signed sum of "
            f"{_WEIGHT_DESCRIPTIONS[method.weights]} carrier indicators.",
            *self._describe_probabilities(method),
        ]
        has_auto_rule = "auto" in method.lambdas
        if has_auto_rule:
            sentences += self._describe_selection_by_probability(method)
        if fixed_lambdas := [f"{value:g}" for value in method.lambdas if value != "auto"]:
            subject = "We also" if has_auto_rule else "We"
            sentences.append(
                f"{subject} selected the variants before the first gain below lambda = {' or '.join(fixed_lambdas)}."
            )
        if method.max_resamples:
            sentences.append(
                f"The selection's p-value came from repeating the search on up to {method.max_resamples:,} "
                f"null draws, with sequential stopping {self._add_citation('sequential_stopping')}."
            )
        return sentences

    def _describe_selection_by_probability(self, method: Forward) -> list[str]:
        is_joint = method.locus_flank is not None
        if method.fdr:
            scope = "for each trait, separately among rare and common variants" if is_joint else "in each region"
            selection = f"the largest set with at most {format_percentage(method.fdr)} false calls expected, {scope}"
        else:
            selection = "the variants that were more likely causal than not"
            selection += "" if is_joint else ", given an associated region"
        sentences = [f"We selected {selection}."]
        if "log10_bf" in self._metadata.schema.candidate_columns:
            sentences.append("A variant was eligible only if its own data favoured an effect in that direction.")
        return sentences

    def _describe_ccrs(self, method: Ccrs) -> list[str]:
        sparsity = f"an L1 bound of {method.sparsity:g}" if method.sparsity else "a cross-validated L1 bound"
        if method.nu is None:
            penalty = "14.56 divided by the sample size"
        elif method.nu == "bic":
            penalty = "chosen by BIC"
        else:
            penalty = f"{method.nu:g}"
        screened_out_clause = ", and was taken as 1 in the other regions" if method.screen < 1 else ""
        return [
            f"{self._format_screen(method)}, we applied CCRS {self._add_citation('ccrs')}: a bridge regression "
            f"(exponent {method.kappa:g}, penalty {penalty}) on sparse principal components "
            f"{self._add_citation('sparse_pca')} with {sparsity}.",
            "Its p-value came from the null distribution of the likelihood ratio after this selection"
            f"{screened_out_clause}.",
            "We selected the fewest variants that carried 95% of each retained component's squared loadings.",
            *self._describe_probabilities(method),
        ]

    def _describe_power_set(self, method: Pset) -> list[str]:
        if method.search == "exhaustive":
            search = "an exhaustive search"
        else:
            search = f"a {method.search} search (lambda = {method.lambda_:g})"
        return [
            f"{self._format_screen(method)}, {search} of the power set {self._add_citation('pset')} selected "
            f"the variants for which {_COMBINATION_DESCRIPTIONS[method.combine]} "
            f"({_WEIGHT_DESCRIPTIONS[method.weights]}) correlated most with the trait.",
            *self._describe_probabilities(method),
        ]

    def _describe_region_tests(self, method: RegionTests) -> list[str]:
        entries = []
        for test in dict.fromkeys(method.tests):
            label = get_column(OutputTable.REGIONS, f"p_{test}").test_label
            citation_key = _CITATION_BY_TEST.get(test, test)
            citation = f" {self._add_citation(citation_key)}" if citation_key in CITATIONS else ""
            entries.append(f"{label}{citation}")
        return [
            f"Each region was tested by {format_enumeration(entries)}.",
            f"Weighted tests used {self._format_test_weights()}.",
        ]

    def _describe_probabilities(self, method: ScreenedMethodSettings) -> list[str]:
        scope = "region" if method.locus_flank is None else "whole locus"
        sentences = [
            f"Each variant's probability of being causal (PIP) came from a spike-and-slab model of its {scope}.",
            *self._describe_learnt_priors(method),
        ]
        for trait_type, ratios in ((TraitType.BINARY, "Odds ratios"), (TraitType.SURVIVAL, "Hazard ratios")):
            if has_trait_type(self._metadata, trait_type):
                sentences.append(f"{ratios} of single variants were bias-reduced {self._add_citation('firth')}.")
        return sentences

    def _describe_learnt_priors(self, method: ScreenedMethodSettings) -> list[str]:
        if method.locus_flank is None:
            return []
        sentences = ["The prior of the causal fraction and the effect size was learnt from the trait's own regions."]
        if method.prior_features != NO_PRIOR_FEATURES:
            features = ["the number of carriers", "any annotation labels"]
            features += ["the supplied variant features"] if method.feature_path else []
            sentences.append(
                f"Where those regions gave enough evidence, {format_enumeration(features)} shifted a variant's prior "
                "odds, effect size and direction."
            )
        return sentences

    def _describe_significance(self) -> list[str]:
        schema = self._metadata.schema
        family = "regions and masks" if len(schema.masks) > 1 else "regions"
        sentences = [
            f"We called a region significant if its {schema.primary_test.test_label} p-value passed a false discovery "
            f"rate of 5% {self._add_citation('fdr')} over all of the trait's {family}."
        ]
        if permutation_count := self._analysis.model.permutations:
            sentences.append(f"A family-wise threshold came from {permutation_count:,} null replicates of the scan.")
        return sentences

    def _format_screen(self, method: Forward | Ccrs | Pset) -> str:
        """Return the sentence on the screen, and the first clause of the sentence on the selection."""
        tests = f"SKAT {self._add_citation('skat')}"
        subject = "p"
        if method.screen_test == "combined":
            tests += (
                f" and with a Cauchy combination {self._add_citation('acat')} of SKAT, a burden test and a burden test "
                f"of the variants with at most {MAX_ULTRA_RARE_MAC} minor alleles (the region test)"
            )
            subject = "either p"
        scope = f"Where {subject} was below {method.screen:g}" if method.screen < 1 else "In every region"
        text = f"Each region was tested with {tests}, using {self._format_test_weights()}."
        if method.locus_flank is not None:
            text += (
                f" We searched all variants within {format_count(method.locus_flank, 'base')}, common ones included, "
                "for independent signals. Where a signal outside a region affected its statistics, the screen, the "
                "primary p-value and the search for variants were conditional on the outside signals' lead variants."
            )
        return f"{text} {scope}"

    def _format_test_weights(self) -> str:
        regions = self._analysis.regions
        method = self._analysis.method
        requires_custom_weights = isinstance(method, Forward | Pset) and method.weights == "own"
        if regions.weights_col or regions.weights_file or requires_custom_weights:
            return "the supplied variant weights"
        # A SAIGE group file may hold weights, and the store does not record whether it did.
        has_variant_lists = bool(self._counts.get_diagnostics(Diagnostic.LISTED_EXAMPLE))
        if has_variant_lists and not regions.anno and regions.regions_format in (None, "saige"):
            return "Beta(1, 25) weights unless the set list gave its own"
        return "Beta(1, 25) weights"
