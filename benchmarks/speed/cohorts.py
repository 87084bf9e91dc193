"""The specifications of the benchmark cohorts. Their files are generated once for each seed and scale."""

from dataclasses import dataclass, replace

_MIN_SCALED_SIZE = 1000
_TOOLS_BY_FORMAT = {"vcf.gz": ("bgzip", "tabix"), "bcf": ("bcftools",), "bgen": ("plink2",)}


@dataclass(frozen=True)
class CohortSpec:
    name: str  # the prefix of its files
    sample_count: int
    variant_count: int
    formats: tuple[str, ...] = ("bed",)  # file suffixes; "bcf" and "bgen" are converted from a preceding "vcf.gz"
    gene_size: int | None = None  # in variants; None gives log-normal sizes, with median 150 and maximum 3,000
    missing_fraction: float = 0.001  # of the calls
    vcf_fields: str = "GT"  # the FORMAT column
    copy_count: int = 1  # the samples are this many copies of a smaller population, with the same frequencies
    is_exome: bool = False  # an exome has masks, LOCO predictions, and 20 traits with different missing samples
    are_genes_linked: bool = True  # whether there is LD between genes, as there is within a few hundred kilobases
    has_common_variants: bool = False  # otherwise, no ALT allele frequency exceeds 0.05
    has_kinship_file: bool = False  # whether it also has the files of `write_relatives_files`
    contig_count: int = 1  # above 1, only a .bed and the genes' intervals are supported
    has_relatives: bool = False  # such a cohort has mixed ancestry, 22 chromosomes, a .pgen and no traits

    def get_contig(self, variant_index: int) -> int:
        return 1 + variant_index * self.contig_count // self.variant_count

    @property
    def required_tools(self) -> set[str]:
        """The external programs that write its files."""
        return {tool for file_format in self.formats for tool in _TOOLS_BY_FORMAT.get(file_format, ())}

    @property
    def cache_key(self) -> str:
        """The text of NAME.done, which marks generated files as current. Changing its format invalidates them."""
        defaults = {"has_common_variants": False, "contig_count": 1, "has_relatives": False}
        optional_fields = "".join(
            f", {name}={getattr(self, name)}" for name, default in defaults.items() if getattr(self, name) != default
        )
        return (
            f"Cohort(name={self.name!r}, samples={self.sample_count}, variants={self.variant_count}, "
            f"formats={self.formats}, gene_size={self.gene_size}, missing={self.missing_fraction}, "
            f"fields={self.vcf_fields!r}, copies={self.copy_count}, is_exome={self.is_exome}, "
            f"are_genes_linked={self.are_genes_linked}{optional_fields})"
        )

    def scale_size(self, factor: float) -> "CohortSpec":
        """Return a copy with `factor` times as many samples and variants. Neither is reduced below 1,000."""
        return replace(
            self,
            sample_count=_scale_count(self.sample_count, factor),
            variant_count=_scale_count(self.variant_count, factor),
        )


def _scale_count(count: int, factor: float) -> int:
    min_count = min(count, _MIN_SCALED_SIZE)
    return max(min_count, round(count * factor))


SMALL = CohortSpec("small", 2000, 1000, formats=("bed", "vcf.gz"), gene_size=15)
GENOME = CohortSpec("genome", 1456, 950_000)
GENOME_TENTH = CohortSpec("genome_tenth", 1456, 95_000)
MID = CohortSpec("mid", 20_000, 30_000, formats=("bed", "vcf.gz"))
BIOBANK = CohortSpec("biobank", 100_000, 60_000, formats=("bed", "pgen"), has_kinship_file=True)
UNLINKED = CohortSpec("unlinked", 100_000, 60_000, are_genes_linked=False)
COMMON = CohortSpec("common", 100_000, 60_000, has_common_variants=True)
AUTOSOMES = CohortSpec("autosomes", 100_000, 60_000, contig_count=22)
RELATIVES = CohortSpec("relatives", 100_000, 4_000_000, formats=("pgen",), has_relatives=True)
BIOBANK_TENTH = CohortSpec("biobank_tenth", 10_000, 60_000)
HALF_MILLION = CohortSpec("half_million", 500_000, 60_000, formats=("pgen",), copy_count=5, has_kinship_file=True)
EXOME = CohortSpec("exome", 100_000, 27_000, formats=("pgen",), is_exome=True)
HALF_MILLION_EXOME = replace(EXOME, name="half_million_exome", sample_count=500_000, copy_count=5)
LARGE_GENE = CohortSpec("large_gene", 100_000, 20_000, formats=("pgen",), gene_size=20_000)
GENES_OF_20 = CohortSpec("genes_of_20", 2000, 2000, gene_size=20)
MILLION = CohortSpec("million", 500, 1_000_010)
CALLS = CohortSpec("calls", 20_000, 5000, formats=("vcf", "vcf.gz", "bcf", "bed", "pgen"))
MISSING = CohortSpec("missing", 20_000, 5000, formats=("vcf.gz", "bcf", "bed", "pgen"), missing_fraction=0.05)
FIELDS = CohortSpec("fields", 20_000, 1000, formats=("vcf.gz", "bcf"), vcf_fields="GT:AD:DP:GQ")
DOSAGES = CohortSpec("dosages", 20_000, 3000, formats=("vcf.gz", "bcf", "bgen"), vcf_fields="GT:DS")

# An exome has all of these traits. Other cohorts have the first ten quantitative ones, `b1` and `signal`.
QUANTITATIVE_TRAITS = [f"q{number}" for number in range(1, 16)]
BINARY_TRAITS = [f"b{number}" for number in range(1, 6)]
