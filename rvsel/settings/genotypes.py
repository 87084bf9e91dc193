"""The genotype input, and the variant filters."""

from dataclasses import dataclass

from rvsel.settings.option import Settings, define_option, require_valid_usage

# Decimal dosages whose sum is exactly a limit of the MAC can have a slightly different sum in binary floating point.
MAC_TOLERANCE = 1e-5


@dataclass(frozen=True, kw_only=True)
class Genotypes(Settings):
    """Genotypes"""

    vcf: tuple[str, ...] = define_option(
        (), "VCF file (text, gzip or bgzip), BCF file, or - for standard input.", metavar="FILE"
    )
    bfile: tuple[str, ...] = define_option((), "Prefix of PLINK 1 .bed, .bim and .fam files.", metavar="PREFIX")
    pfile: tuple[str, ...] = define_option((), "Prefix of PLINK 2 .pgen, .pvar and .psam files.", metavar="PREFIX")
    bgen: tuple[str, ...] = define_option((), "BGEN file, which is read as dosages.", metavar="FILE")
    bgen_sample: str | None = define_option(
        None, "The .sample file of --bgen. Default: the sample IDs in the BGEN file.", metavar="FILE"
    )
    bgen_ref: str | None = define_option(None, "Which allele of a BGEN variant is REF.", choices=("first", "last"))
    dosage: bool = define_option(False, "Read dosages (DS or HDS in a VCF, or those of a .pgen) where present.")
    hard_calls: bool = define_option(False, "Read hard calls even if the file has dosages.")
    haploid_dosage: str | None = define_option(
        None,
        "Range of a VCF's DS for a haploid sample, such as a male on X. Default: 0-1 beside a haploid GT, and an "
        "error in a record without GT.",
        choices=("0-1", "0-2"),
    )
    min_gq: float = define_option(0.0, "Minimum genotype quality (GQ) of a VCF call. A call below it is missing.")
    min_dp: float = define_option(0.0, "Minimum depth (DP) of a VCF call, in reads. A call below it is missing.")
    half_calls: str = define_option(
        "missing", "How to read a VCF call with one missing allele, such as '1/.'.", choices=("missing", "haploid")
    )
    build: str | None = define_option(
        None,
        "Genome build, which defines the pseudoautosomal regions. 'none' treats every contig as an autosome. "
        "Default: from the length of X in the header.",
        choices=("GRCh37", "GRCh38", "hg19", "hg38", "T2T", "none"),
    )

    def validate_fields(self) -> None:
        format_count = sum(bool(paths) for paths in (self.vcf, self.bfile, self.pfile, self.bgen))
        require_valid_usage(
            format_count == 1, "Give one of --vcf, --bfile, --pfile and --bgen. Repeat it for a file per chromosome."
        )
        require_valid_usage(self.vcf.count("-") <= 1, "Standard input can be read only once.")
        require_valid_usage(not (self.dosage and self.hard_calls), "Give only one of --dosage and --hard-calls.")
        require_valid_usage(not (self.dosage and self.bfile), "A .bed file has no dosages. Omit --dosage.")
        require_valid_usage(not (self.hard_calls and self.bgen), "A BGEN file has no hard calls. Omit --hard-calls.")
        require_valid_usage(
            (self.vcf and self.dosage) or not self.haploid_dosage, "--haploid-dosage needs --vcf and --dosage."
        )
        require_valid_usage(self.min_gq >= 0 and self.min_dp >= 0, "--min-gq and --min-dp cannot be negative.")
        uses_vcf_fields = self.min_gq or self.min_dp or self.half_calls != "missing"
        require_valid_usage(self.vcf or not uses_vcf_fields, "--min-gq, --min-dp and --half-calls need --vcf.")
        require_valid_usage(
            self.bgen or not (self.bgen_ref or self.bgen_sample), "--bgen-ref and --bgen-sample need --bgen."
        )
        require_valid_usage(
            self.bgen_ref or not self.bgen,
            "A BGEN file does not record which allele is REF. Give --bgen-ref first (UK Biobank, plink2's ref-first) "
            "or --bgen-ref last (plink2's default).",
        )


@dataclass(frozen=True, kw_only=True)
class Filters(Settings):
    """Variant filters"""

    # If this and `max_mac` are empty, the method's `default_max_maf` is substituted before any input is read.
    max_maf: tuple[float, ...] = define_option(
        (), "Maximum minor allele frequency. Each value defines a mask. Default: 0.01 (ccrs: 0.05).", metavar="A,B"
    )
    max_mac: tuple[float, ...] = define_option(
        (),
        "Maximum minor allele count; 1 is singletons. Each value defines a mask, beside those of --max-maf.",
        metavar="A,B",
    )
    af_file: str | None = define_option(
        None,
        "Apply --max-maf to the frequencies in this table or VCF of sites. A variant that it lacks has frequency 0. "
        "FILE:COLUMN chooses the column or INFO field.",
        metavar="FILE",
    )
    min_mac: float = define_option(1.0, "Minimum minor allele count of a variant.")
    max_missing: float = define_option(0.15, "Maximum fraction of missing calls in a variant.")
    extract: str | None = define_option(
        None, "Use only the variants in this file, listed by ID or contig:pos:ref:alt.", metavar="FILE"
    )
    exclude: str | None = define_option(
        None, "Exclude the variants in this file, listed by ID or contig:pos:ref:alt.", metavar="FILE"
    )

    def validate_fields(self) -> None:
        require_valid_usage(
            all(0 < limit <= 0.5 for limit in self.max_maf), "--max-maf must be above 0 and at most 0.5."
        )
        require_valid_usage(
            not self.af_file or self.maf_limits, "--af-file applies to --max-maf, not to --max-mac. Give --max-maf too."
        )
        require_valid_usage(self.min_mac > 0, "--min-mac must be above 0.")
        require_valid_usage(
            all(limit >= self.min_mac for limit in self.max_mac), "--max-mac cannot be below --min-mac."
        )
        require_valid_usage(0 <= self.max_missing <= 1, "--max-missing must lie between 0 and 1.")

    @property
    def maf_limits(self) -> tuple[float, ...]:
        """The values of `max_maf` or, without any frequency limit, the one that every variant meets."""
        return self.max_maf if self.max_maf or self.max_mac else (0.5,)
