"""The scenarios of the locus validation, and their scans."""

from dataclasses import dataclass
from pathlib import Path

from validation.loci import architectures
from validation.loci.cohorts import MASKS, Cohort
from validation.loci.replicates import TraitModel
from validation.loci.scans import make_input_options

TARGET_FDR = 0.1
SCAN_ARGUMENTS = {
    "default": ("forward",),
    "fdr": ("forward", "--fdr", str(TARGET_FDR)),
    "ccrs": ("ccrs",),
    "region": ("forward", "--finemap", "region"),
}
# The function, and whether the regions are genes with masks.
_ARCHITECTURES = {
    "null": (architectures.draw_no_effects, False),
    "rare": (architectures.draw_neighbour_effects, False),
    "common": (architectures.draw_common_effect, False),
    "both": (architectures.draw_neighbour_and_common_effects, False),
    "gene": (architectures.draw_gene_and_common_effects, True),
    "singletons": (architectures.draw_singleton_effects, True),
    "unmasked": (architectures.draw_unmasked_effect, True),
    "isolated": (architectures.draw_weak_gene_effects, True),
}


@dataclass(frozen=True)
class Scenario:
    """`name` is COHORT-ARCHITECTURE, with the suffix -binary for 5% cases."""

    name: str
    trait_count: int
    scan_names: tuple[str, ...] = ("default",)
    covariate_names: str = "age,sex"

    @property
    def architecture_name(self) -> str:
        return self.name.split("-")[1]

    @property
    def model(self) -> TraitModel:
        architecture, _ = _ARCHITECTURES[self.architecture_name]
        return TraitModel(self.name, self.name.split("-")[0], architecture, is_binary=self.name.endswith("-binary"))

    @property
    def has_genes(self) -> bool:
        return _ARCHITECTURES[self.architecture_name][1]

    def prepare_scan(self, scan_name: str, cohort: Cohort, trait_directory: Path) -> list[str]:
        return [
            *SCAN_ARGUMENTS[scan_name],
            *make_input_options(cohort, trait_directory, self.covariate_names),
            *self.list_region_options(cohort),
            *self.list_label_options(cohort),
            *self.list_mask_options(),
        ]

    def list_region_options(self, cohort: Cohort) -> list[str]:
        return ["--regions", str(cohort.directory / "genes.bed")] if self.has_genes else []

    def list_label_options(self, cohort: Cohort) -> list[str]:
        return ["--anno", str(cohort.directory / "labels.tsv")] if self.has_genes else []

    def list_mask_options(self) -> list[str]:
        return ["--mask", MASKS] if self.has_genes else []


_WITH_FDR = ("default", "fdr")
_WITH_CCRS = ("default", "ccrs")
_WITH_REGION = ("default", "region")
_WITH_ANCESTRY = "age,sex,ancestry"

SCENARIOS = [
    Scenario("real-rare", 120, _WITH_FDR),
    Scenario("real-common", 30, _WITH_CCRS),
    Scenario("real-both", 80, _WITH_FDR),
    Scenario("real-gene", 60, _WITH_FDR, _WITH_ANCESTRY),
    Scenario("real-singletons", 40, _WITH_FDR),
    Scenario("real-unmasked", 60, covariate_names=_WITH_ANCESTRY),
    Scenario("real-isolated", 200, _WITH_REGION, _WITH_ANCESTRY),
    Scenario("real-null", 100, covariate_names=_WITH_ANCESTRY),
    Scenario("real-rare-binary", 40),
    Scenario("real-common-binary", 12, _WITH_CCRS),
    Scenario("real-both-binary", 30, _WITH_FDR),
    Scenario("real-gene-binary", 40, covariate_names=_WITH_ANCESTRY),
    Scenario("real-singletons-binary", 20),
    Scenario("real-null-binary", 60, covariate_names=_WITH_ANCESTRY),
    Scenario("coalescent-rare", 20),
    Scenario("coalescent-common", 10, _WITH_CCRS),
    Scenario("coalescent-both", 20, _WITH_FDR),
    Scenario("coalescent-gene", 20, _WITH_FDR),
    Scenario("coalescent-singletons", 20),
    Scenario("coalescent-unmasked", 20),
    Scenario("coalescent-both-binary", 10),
    Scenario("coalescent-gene-binary", 8, _WITH_FDR),
    Scenario("coalescent-singletons-binary", 6),
]
SMALL_SCENARIOS = [
    Scenario("real-both", 12),
    Scenario("real-gene", 12, _WITH_FDR, _WITH_ANCESTRY),
    Scenario("real-gene-binary", 8, covariate_names=_WITH_ANCESTRY),
]

SUSIE_RESULTS_PATH = Path(__file__).with_name("susie_results.tsv")
# susieR is slow, so it gets only the first traits of these scenarios.
SUSIE_TRAIT_COUNTS = {
    "real-rare": 30,
    "real-both": 20,
    "real-singletons": 4,
    "coalescent-rare": 3,
    "coalescent-both": 3,
    "coalescent-singletons": 1,
}
