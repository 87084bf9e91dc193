"""VCFs of sites, without genotypes."""

from tests.support.genotype_writers import add_header_field, format_vcf_header, write_vcf


def write_site_vcf(directory, fields, records, is_indexed):
    """`fields` has the "NUMBER TYPE" of each INFO field, and each of `records` is "CHROM POS REF ALT INFO"."""
    rows = [record.split() for record in records]
    text = format_vcf_header([], [row[0] for row in rows]).replace("\tFORMAT\n", "\n")
    for name, declaration in fields.items():
        text = add_header_field(text, "INFO", name, *declaration.split())
    text += "".join(
        f"{contig}\t{position}\t.\t{ref}\t{alt}\t.\t.\t{info}\n" for contig, position, ref, alt, info in rows
    )
    return write_vcf("vcf.gz", directory / "sites", text, index=is_indexed)
