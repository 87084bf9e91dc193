"""The settings of `rvsel simulate`."""

from dataclasses import dataclass

from rvsel.settings.option import Settings, define_option, require_valid_usage

MAX_CCRS_REGION_VARIANTS = 2_000  # the CCRS design computes the correlation of every pair of a region's variants
_MAX_VARIANT_COUNT = 2_000_000
_MAX_GENOTYPE_COUNT = 5_000_000_000
_MIN_SAMPLE_COUNT = 20
_MAX_SAMPLE_COUNT = 5_000_000
_DEFAULT_GENE_SIZES = {"forward": 15, "ccrs": 50}  # variants in a gene, as in each design's paper


@dataclass(frozen=True, kw_only=True)
class Simulation(Settings):
    """Simulation"""

    out: str = define_option("", "Prefix of the output files.", metavar="PREFIX")
    overwrite: bool = define_option(False, "Replace output files that already exist.")
    seed: int = define_option(1, "Random seed. The same seed gives the same files.")
    design: str = define_option(
        "forward",
        "Design of the genotypes and effects: that of the forward selection paper, or of the CCRS paper.",
        choices=("forward", "ccrs"),
    )
    causal_genes: int = define_option(3, "Number of genes, or windows, that affect the trait.")
    risk: int = define_option(3, "Number of trait-increasing variants in each causal gene, for --design forward.")
    protective: int = define_option(2, "Number of trait-decreasing variants in each causal gene, for --design forward.")
    gamma: float = define_option(
        0.3, "Scale of the effects, for --design forward. An allele's effect is gamma times |log10 MAF| noise SDs."
    )
    model: int = define_option(1, "Effect model of the CCRS paper, from 1 to 6, for --design ccrs.")
    outcome: str = define_option(
        "quantitative",
        "Type of trait. 'case-control' takes the top and bottom quarters of a quantitative trait; "
        "'binary' makes cases of its top --prevalence fraction; 'survival' draws ages at onset.",
        choices=("quantitative", "case-control", "binary", "survival"),
    )
    prevalence: float = define_option(
        0.1, "Fraction of the samples that are cases or have the event, for --outcome binary or survival."
    )
    relatives: float = define_option(0.0, "Fraction of the simulated samples that are in families.")
    pedigree: str = define_option(
        "siblings",
        "Shape of the families: four siblings, three generations of 20, or a biobank's pairs and trios.",
        choices=("siblings", "extended", "biobank"),
    )
    heritability: float = define_option(0.6, "Fraction of the noise that is polygenic, and so shared by --relatives.")
    samples: int = define_option(2000, "Number of samples to simulate, if no genotype file is given.")
    genes: int = define_option(20, "Number of genes to simulate, if no genotype file is given.")
    variants: int | None = define_option(None, "Number of variants in each simulated gene. Default: 15 (ccrs: 50).")
    format: str = define_option(
        "vcf", "File format of the simulated genotypes: bgzip VCF or PLINK 1.", choices=("vcf", "bed")
    )

    @property
    def gene_size(self) -> int:
        """The number of variants in each simulated gene."""
        return _DEFAULT_GENE_SIZES[self.design] if self.variants is None else self.variants

    def validate_fields(self) -> None:
        require_valid_usage(self.out and not self.out.endswith("/"), "Give --out, the prefix of the files to write.")
        require_valid_usage(self.seed >= 0, "--seed cannot be negative.")
        require_valid_usage(self.causal_genes >= 0, "--causal-genes cannot be negative.")
        require_valid_usage(min(self.risk, self.protective) >= 0, "--risk and --protective cannot be negative.")
        require_valid_usage(
            self.risk + self.protective > 0,
            "--risk and --protective cannot both be 0. For a null trait, give --causal-genes 0.",
        )
        require_valid_usage(0 < self.gamma <= 100, "--gamma must be above 0 and at most 100.")
        require_valid_usage(1 <= self.model <= 6, "--model must lie between 1 and 6.")
        require_valid_usage(self.model == 1 or self.design == "ccrs", "--model needs --design ccrs.")
        require_valid_usage(0 < self.prevalence < 1, "--prevalence must lie between 0 and 1.")
        require_valid_usage(0 <= self.relatives <= 1, "--relatives must lie between 0 and 1.")
        require_valid_usage(0 <= self.heritability <= 1, "--heritability must lie between 0 and 1.")
        require_valid_usage(
            self.relatives or (self.pedigree, self.heritability) == (Simulation.pedigree, Simulation.heritability),
            "--pedigree and --heritability need --relatives.",
        )
        require_valid_usage(
            not self.relatives or self.outcome != "case-control",
            "--outcome case-control would break up the families of --relatives. Give --outcome binary.",
        )

    def validate_cohort_size(self) -> None:
        """Check the fields that apply only if the genotypes are simulated too."""
        require_valid_usage(
            _MIN_SAMPLE_COUNT <= self.samples <= _MAX_SAMPLE_COUNT,
            f"--samples must lie between {_MIN_SAMPLE_COUNT} and {_MAX_SAMPLE_COUNT:,}.",
        )
        require_valid_usage(self.genes > 0 and self.gene_size > 0, "--genes and --variants must be at least 1.")
        require_valid_usage(
            self.causal_genes <= self.genes, f"--causal-genes ({self.causal_genes}) cannot exceed --genes."
        )
        if self.design == "ccrs":
            require_valid_usage(
                self.gene_size <= MAX_CCRS_REGION_VARIANTS,
                f"--design ccrs takes at most {MAX_CCRS_REGION_VARIANTS:,} --variants.",
            )
        elif self.causal_genes:
            require_valid_usage(
                self.risk + self.protective <= self.gene_size,
                f"--risk and --protective add up to more than a gene's {self.gene_size} variants. Raise --variants.",
            )
        variant_count = self.genes * self.gene_size
        require_valid_usage(
            variant_count <= _MAX_VARIANT_COUNT and variant_count * self.samples <= _MAX_GENOTYPE_COUNT,
            f"The limits are {_MAX_VARIANT_COUNT:,} variants and {_MAX_GENOTYPE_COUNT:,} genotypes. "
            "Lower --genes or --samples.",
        )
