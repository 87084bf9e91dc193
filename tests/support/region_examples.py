"""Two genes in every format. ALPHA has exons 11-20 and 41-50, and 41-55 in a second transcript; BETA has 101-110."""


def format_tsv(*lines):
    """Replace spaces by tabs, except in the attributes of a GTF or GFF3 line, which has the source `x`."""
    converted_lines = []
    for line in lines:
        is_gff = " x " in line
        converted_lines.append(line.replace(" ", "\t", 8 if is_gff else -1) + "\n")
    return "".join(converted_lines)


# The positions in each region, with 2 bases of padding around each exon.
EXONS = {"ALPHA": [*range(9, 23), *range(39, 58)], "BETA": list(range(99, 113))}
SPANS = {"ALPHA": list(range(9, 58)), "BETA": EXONS["BETA"]}
_TRANSCRIPTS = (
    ("ALPHA", "t1 chr1 + 10 50 12 48 2 10,40, 20,50,"),
    ("BETA", "t3 chr1 - 100 110 110 110 1 100, 110,"),
    ("ALPHA", "t2 chr1 + 40 55 42 48 1 40, 55,"),
)

GENE_MODELS = {
    "padded.bed": format_tsv("chr1 8 22 ALPHA", "chr1 98 112 BETA", "chr1 38 52 ALPHA", "chr1 38 57 ALPHA"),
    "glist-hg19": "1 9 22 ALPHA\n1 39 57 ALPHA\n1 99 112 BETA\n",
    "blocks.bed": format_tsv(
        "1 10 50 ALPHA 0 + 12 48 0 2 10,10, 0,30,",
        "1 40 55 ALPHA 0 + 42 48 0 1 15 0",
        "1 100 110 BETA 0 - 0 0 0 1 10, 0,",
    ),
    "flat.txt": format_tsv(*(f"{gene} {fields}" for gene, fields in _TRANSCRIPTS)),
    "extended.txt": format_tsv(*(f"{fields} 0 {gene} cmpl cmpl 0," for gene, fields in _TRANSCRIPTS)),
    "binned.txt": format_tsv(*(f"585 {fields} 0 {gene} cmpl cmpl 0," for gene, fields in _TRANSCRIPTS)),
    "gtf.txt": format_tsv(
        '1 x gene 1 70 . + . gene_id "g1"; gene_name "ALPHA";',
        '1 x exon 11 20 . + . gene_id "g1"; transcript_id "t1"; gene_name "ALPHA";',
        '1 x CDS 13 20 . + 0 gene_id "g1"; transcript_id "t1"; gene_name "ALPHA";',
        '1 x exon 41 50 . + . gene_id "g1"; transcript_id "t1"; gene_name "ALPHA";',
        '1 x exon 41 55 . + . gene_id "g1"; transcript_id "t2"; gene_name "ALPHA";',
        '1 x CDS 101 110 . - 0 gene_id "BETA"; transcript_id "t3";',
    ),
    "gff.txt": "##gff-version 3\n"
    + format_tsv(
        "NC_000001.11 x region 1 1000 . + . ID=chr;Name=1",
        "NC_000001.11 x exon 11 20 . + . Parent=t1",
        "NC_000001.11 x gene 11 55 . + . ID=gene:g1;Name=%41LPHA;description=has spaces",
        "NC_000001.11 x mRNA 11 50 . + . ID=t1;Parent=gene:g1;Name=ALPHA-201",
        "NC_000001.11 x mRNA 41 55 . + . ID=t2;Parent=gene:g1",
        "NC_000001.11 x exon 41 50 . + . ID=e2;Parent=t1,t2;Name=e2",
        "NC_000001.11 x exon 51 55 . + . Parent=t2",
        "NC_000001.11 x ncRNA_gene 101 110 . - . ID=gene:BETA",
    )
    + "##FASTA\n>1\nACGT\n",
    "ranges.txt": "ALPHA 1:9-22,1:39-52\nBETA 1:99-112 extra\nALPHA chr1:50-57\n",
}

SET_POSITIONS = {"S1": [3, 5, 9], "S2": [5, 20]}
VARIANT_SETS = {
    "regenie": "S1 1 3 v8,v2,v4\nS2 chr1 5 v4,v19\n",
    "saige": "S1 var 1:3:A:G 1:5:A:G 1:9:A:G\nS1 anno a b a\nS2\tvar\tchr1:5:A:G\tchr1:20:A:G\nS2\tanno\tb\tb\n",
    "epacts": format_tsv("S1 1:3_A/G 1:5_A/G_rs7 1:9_G/A", "S2 1:5_A/G 1:20_A/G"),
    "epacts with coordinates": format_tsv("S1 1 3 9 1:3_A/G 1:5_A/G 1:9_A/G", "S2 1 5 20 1:5_A/G 1:20_A/G"),
    "old saige with IDs": format_tsv("S1 v2 v4 v8", "S2 v4 v19 v19"),
    "setid": "S1 v2\nS2 v4\nS1 v4\nS1 v8\nS2 v19\n",
    "plink-set": "S1\nv2\nv4 v8\nEND\n\nS2\nv4\nv19\nEND\n",
}
