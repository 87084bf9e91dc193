"""Generate the inputs of the genotype tests: edge cases, random panels and VCF text."""

import numpy as np

from tests.support.genotype_writers import Panel, add_header_field, format_vcf_header

_FORMAT_FIELDS = (
    ("DS", "A", "Float"),
    ("HDS", 2, "Float"),
    ("GQ", 1, "Integer"),
    ("DP", 1, "Integer"),
    ("AD", "R", "Integer"),
    ("FT", 1, "String"),
    ("LGT", 1, "String"),
    ("LA", ".", "Integer"),
    ("LAA", ".", "Integer"),
)
_ALT_ALLELES = ["G", "*", *("A" + "T" * length for length in range(1, 11))]


def format_small_vcf(*records, sample_count=None, formats="GT", contig="1", offset=0):
    """Each of `records` is "ALT call call ...". They get the positions 100, 200, ... plus `offset`, and REF A."""
    rows = [record.split() for record in records]
    text = format_vcf_header([f"s{i}" for i in range(sample_count or len(rows[0]) - 1)], (contig,))
    for key, number, value_type in _FORMAT_FIELDS:
        if key in formats.split(":"):
            text = add_header_field(text, "FORMAT", key, number, value_type)
    for k, (alt, *calls) in enumerate(rows, 1):
        text += "\t".join([contig, str(offset + 100 * k), ".", "A", alt, ".", ".", ".", formats, *calls]) + "\n"
    return text


def make_random_panel(seed, sample_count, variant_count, missing_fraction=0.03, **site_fields):
    """Draw rare, common and REF-minor variants, and variants without carriers or without calls."""
    rng = np.random.default_rng(seed)
    alt_frequency = rng.choice([0, 0.002, 0.01, 0.05, 0.4, 0.6, 0.99, 1], variant_count)
    doses = rng.binomial(2, alt_frequency, (sample_count, variant_count)).astype(float)
    uniforms = rng.random(doses.shape)
    missing_probability = rng.choice([0, missing_fraction, 1], variant_count, p=[0.3, 0.66, 0.04])
    doses[uniforms < missing_probability] = np.nan
    return Panel(doses, **site_fields)


def make_edge_case_panels():
    """Return panels by name."""
    nan = np.nan
    duplicated_doses = np.repeat(np.random.default_rng(0).binomial(2, 0.05, (70, 2)), 3, axis=1)
    return {
        "one variant": Panel([[0], [1], [0], [0], [0]]),
        "one sample": Panel([[0, 1, 2, nan]]),
        "duplicates": Panel(duplicated_doses),
        "singletons": Panel(np.eye(67)),
        "missing calls": Panel([[nan, 0, nan], [1, nan, nan], [0, 2, nan], [0, 0, nan], [nan, 0, nan]]),
        "minor REF": Panel(2 - np.eye(257)[:, ::16]),
        "more variants than samples": make_random_panel(1, 7, 300),
        "contigs": make_random_panel(2, 301, 60, contig=np.repeat(["chr2", "HLA-A*01", "chr10"], 20)),
    }


def make_random_vcf(seed, sample_count=90, record_count=60):
    """Draw multiallelic sites, haploid, half and phased calls, FILTERs, and calls that omit trailing fields."""
    rng = np.random.default_rng(seed)
    text = format_vcf_header([f"s{i}" for i in range(sample_count)], ("1", "2"))
    text = add_header_field(text, "FORMAT", "DP", 1, "Integer")
    text = add_header_field(text, "FORMAT", "AD", ".", "Integer")
    for k in range(record_count):
        alts = _ALT_ALLELES[: rng.choice([1, 1, 1, 2, 3, 12])]
        major_allele = rng.choice([0, 0, 0, 1])
        variation_rate = rng.choice([0.01, 0.1, 0.6])
        formats = rng.choice(["GT", "GT:DP", "GT:AD:DP"])
        haploid_rate = rng.choice([0, 0, 0.02, 0.5, 1])
        is_random_allele = rng.random((sample_count, 2)) < variation_rate
        alleles = np.where(is_random_allele, rng.integers(-1, len(alts) + 1, (sample_count, 2)), major_allele)
        calls = [
            _draw_call(rng, pair, formats=formats, variation_rate=variation_rate, haploid_rate=haploid_rate)
            for pair in alleles.tolist()
        ]
        contig = str(1 + 2 * k // record_count)
        position = str(1 + 9000 * (k // 2))
        variant_id = f"rs{k}" if k % 3 else "."
        filter_value = rng.choice([".", "PASS", "PASS", "low"])
        columns = [contig, position, variant_id, "A", ",".join(alts), ".", filter_value, ".", formats, *calls]
        text += "\t".join(columns) + "\n"
    return text


def _draw_call(rng, allele_pair, *, formats, variation_rate, haploid_rate):
    separator = "|" if rng.random() < variation_rate else "/"
    ploidy = 1 if rng.random() < haploid_rate else 2
    genotype = separator.join("." if allele < 0 else str(allele) for allele in allele_pair[:ploidy])
    other_fields = [str(rng.integers(200) if rng.random() < variation_rate else 30) for _ in range(formats.count(":"))]
    if rng.random() < variation_rate:
        return genotype
    return ":".join([genotype, *other_fields])
