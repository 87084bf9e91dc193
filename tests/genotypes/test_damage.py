"""A damaged file either raises an error that names it, or gives the same calls as the intact file."""

import contextlib
from pathlib import Path

import numpy as np
import pytest

from rvsel.core.spans import Span
from rvsel.errors import DataError
from rvsel.genotypes.filters import VariantFilter
from rvsel.settings.genotypes import Filters
from tests.support.genotype_cases import format_small_vcf, make_random_panel, make_random_vcf
from tests.support.genotype_encoders import BGZF_END_MARKER, compress_bgzf_blocks
from tests.support.genotype_readers import assert_equal_genotypes, read_batches, read_dense, redirect_stdin
from tests.support.genotype_writers import Panel, add_header_field, format_vcf, write_genotypes, write_vcf

SAMPLE_COUNT = 20
RECORD_COUNT = 24
VCF_TEXT = make_random_vcf(0, SAMPLE_COUNT, RECORD_COUNT)
BOTH_CONTIGS = (Span("1"), Span("2"))


def flip_bits(data, offset, mask):
    return data[:offset] + bytes([data[offset] ^ mask]) + data[offset + 1 :]


def list_block_offsets(data):
    offsets = []
    offset = 0
    while offset < len(data):
        offsets.append(offset)
        offset += int.from_bytes(data[offset + 16 : offset + 18], "little") + 1
    return offsets


def apply_random_edits(data, rng, min_offset, alphabet):
    """Make 1 to 3 substitutions, insertions or deletions at or after `min_offset`."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        offset = rng.integers(min_offset, len(data))
        edits = [(1, 1), (1, 1), (0, 1), (rng.integers(1, 9), 0)]
        deleted_count, inserted_count = edits[rng.integers(len(edits))]
        data[offset : offset + deleted_count] = bytes(rng.choice(list(alphabet), inserted_count).tolist())
    return bytes(data)


def assert_valid_batches(batches):
    for calls in batches:
        entries = calls.entries
        assert ((entries.dose >= 0) & (entries.dose <= 2) & (entries.ploidy <= 2)).all()
        assert ((entries.sample >= 0) & (entries.sample < calls.sample_count)).all()
        variants = VariantFilter(Filters()).filter_calls(calls).variants
        variants.sites.format_names().validate(full=True)


@pytest.mark.parametrize("kind", ["vcf.gz", "bcf", "gzip"])
def test_a_compressed_file_truncated_anywhere(tmp_path, monkeypatch, kind):
    path = Path(write_vcf(kind, tmp_path / "in", VCF_TEXT, block_size=200))
    data = path.read_bytes()
    block_offsets = [] if kind == "gzip" else list_block_offsets(data)
    random_sizes = np.random.default_rng(0).integers(len(data), size=60)
    for size in [*block_offsets, *random_sizes, len(data) - 1]:
        path.write_bytes(data[:size])
        for spans in (None, (Span("1", 1, 1),)):
            with pytest.raises(DataError, match=path.name):
                read_dense({"vcf": path}, spans=spans)
        redirect_stdin(monkeypatch, data[:size])
        with pytest.raises(DataError, match="standard input"):
            read_dense({"vcf": "-"})


@pytest.mark.parametrize("kind", ["vcf", "raw.bcf"])
def test_an_uncompressed_file_truncated_inside_any_record(tmp_path, kind):
    records = ["G 0/0 0/1", "T 1/1 0/1"]
    first_record_end = Path(write_vcf(kind, tmp_path / "in", format_small_vcf(records[0]))).stat().st_size
    path = Path(write_vcf(kind, tmp_path / "in", format_small_vcf(*records)))
    data = path.read_bytes()
    for size in set(range(len(data))) - {first_record_end}:
        path.write_bytes(data[:size])
        with pytest.raises(DataError, match=path.name):
            read_dense({"vcf": path})


@pytest.mark.parametrize("kind", ["vcf.gz", "bcf", "gzip"])
@pytest.mark.parametrize("spans", [None, BOTH_CONTIGS], ids=["sequential", "indexed"])
def test_a_flipped_bit(tmp_path, kind, spans):
    path = Path(write_vcf(kind, tmp_path / "in", VCF_TEXT, block_size=500))
    data = path.read_bytes()
    expected = read_dense({"vcf": path})
    rng = np.random.default_rng(1)
    error_count = 0
    for offset in rng.integers(len(data), size=120):
        path.write_bytes(flip_bits(data, offset, 1 << rng.integers(8)))
        try:
            # Some bits are irrelevant, such as those of a block's timestamp.
            assert_equal_genotypes(read_dense({"vcf": path}, spans=spans), expected)
        except DataError as error:
            assert path.name in str(error)
            error_count += 1
    assert error_count > 100


def test_a_block_whose_size_field_includes_the_next_block(tmp_path):
    lines = format_small_vcf("G 0/1", "G 0/1", "G 0/0").encode().splitlines(keepends=True)
    contents = [b"".join(lines[:-2]), *lines[-2:]]
    first_block, second_block, third_block = (compress_bgzf_blocks(content)[0] for content in contents)
    size_field = (len(second_block + third_block) - 1).to_bytes(2, "little")
    second_block = second_block[:16] + size_field + second_block[18:]
    (tmp_path / "in.vcf.gz").write_bytes(first_block + second_block + third_block + BGZF_END_MARKER)
    with pytest.raises(DataError, match=f"truncated or damaged near byte {len(first_block)}"):
        read_dense({"vcf": tmp_path / "in.vcf.gz"})


def test_concatenated_bgzip_files_may_have_inner_end_markers(tmp_path):
    data = VCF_TEXT.encode()
    path = tmp_path / "in.vcf.gz"
    path.write_bytes(b"".join(compress_bgzf_blocks(data[:1000]) + compress_bgzf_blocks(data[1000:])))
    expected = read_dense({"vcf": write_vcf("vcf", tmp_path / "expected", VCF_TEXT)})
    assert_equal_genotypes(read_dense({"vcf": path}), expected)


@pytest.mark.parametrize("kind", ["vcf.gz", "bcf"])
@pytest.mark.parametrize("change", ["longer", "shorter", "other header", "other calls", "was empty", "other contig"])
def test_a_stale_index(tmp_path, kind, change):
    lines = VCF_TEXT.splitlines(keepends=True)
    indexed_text, current_text = {
        "longer": ("".join(lines[:-1]), VCF_TEXT),
        "shorter": (VCF_TEXT, "".join(lines[:-1])),
        "other header": (VCF_TEXT, VCF_TEXT.replace("Low quality", "Rather low quality")),
        "other calls": (VCF_TEXT, make_random_vcf(1, SAMPLE_COUNT, RECORD_COUNT)),
        "was empty": ("".join(lines[:-RECORD_COUNT]), VCF_TEXT),
        "other contig": (VCF_TEXT, VCF_TEXT.replace("\n2\t", "\n3\t").replace("ID=2>", "ID=2>\n##contig=<ID=3>")),
    }[change]
    write_vcf(kind, tmp_path / "in", indexed_text, block_size=500)
    path = write_vcf(kind, tmp_path / "in", current_text, block_size=500, index=False)
    with pytest.raises(DataError, match=r"The index .* does not match .* 'bcftools index -f'"):
        read_dense({"vcf": path}, spans=(Span("1", 1, 9001),))


def test_a_damaged_index(tmp_path):
    path = write_vcf("vcf.gz", tmp_path / "in", VCF_TEXT)
    index_path = Path(path + ".tbi")
    data = index_path.read_bytes()
    invalid_content = b"".join(compress_bgzf_blocks(b"TBI\1" + 40 * b"\7"))
    for damaged_data in (b"", data[:50], flip_bits(data, 40, 1), invalid_content):
        index_path.write_bytes(damaged_data)
        with pytest.raises(DataError, match=index_path.name):
            read_dense({"vcf": path}, spans=BOTH_CONTIGS)


def test_an_indexed_read_skips_the_other_blocks(tmp_path):
    panel = make_random_panel(0, 30, 400, position=1 + 4000 * np.arange(400))
    path = Path(write_vcf("vcf.gz", tmp_path / "in", format_vcf(panel), block_size=1000))
    data = path.read_bytes()
    path.write_bytes(flip_bits(data, list_block_offsets(data)[30] + 30, 1))
    assert read_dense({"vcf": path}, spans=(Span("1", 1_200_001, 1_204_001),)).ids == ["v300", "v301"]
    with pytest.raises(DataError, match="damaged"):
        read_dense({"vcf": path})


@pytest.mark.parametrize(
    ("kind", "site_extension", "sample_extension"), [("bed", "bim", "fam"), ("pgen", "pvar", "psam")]
)
def test_a_fileset_whose_files_do_not_match(tmp_path, kind, site_extension, sample_extension):
    settings = write_genotypes(kind, tmp_path, make_random_panel(0, 40, 12))
    call_data = (tmp_path / f"panel.{kind}").read_bytes()
    site_text = (tmp_path / f"panel.{site_extension}").read_bytes()
    sample_lines = (tmp_path / f"panel.{sample_extension}").read_bytes().splitlines(keepends=True)
    last_site = site_text.splitlines(keepends=True)[-1]
    damaged_versions = {
        kind: [call_data[:size] for size in range(len(call_data))],
        site_extension: [site_text.removesuffix(last_site), site_text + last_site, site_text[:-3], b""],
        sample_extension: [b"".join(sample_lines[:-4]), b""],
    }
    if kind == "bed":
        damaged_versions[kind].append(call_data + bytes(10))
    for extension, versions in damaged_versions.items():
        path = tmp_path / f"panel.{extension}"
        intact_data = path.read_bytes()
        for data in versions:
            path.write_bytes(data)
            with pytest.raises(DataError, match=path.name):
                read_dense(settings)
        path.write_bytes(intact_data)


def test_a_fam_that_lacks_a_sample_of_the_last_byte(tmp_path):
    settings = write_genotypes("bed", tmp_path, Panel(np.random.default_rng(0).binomial(2, 0.02, (40, 100))))
    fam_path = tmp_path / "panel.fam"
    fam_path.write_text("".join(fam_path.read_text().splitlines(keepends=True)[1:]))
    with pytest.raises(DataError, match=r"has calls for more than the 39 samples of .*panel.fam"):
        read_dense(settings)


def test_a_fam_with_an_extra_sample_in_the_last_byte(tmp_path):
    settings = write_genotypes("bed", tmp_path, Panel(np.random.default_rng(0).binomial(2, 0.02, (41, 100))))
    fam_path = tmp_path / "panel.fam"
    fam_path.write_text("new new 0 0 0 -9\n" + fam_path.read_text())
    with pytest.raises(DataError, match=r"has calls for fewer than the 42 samples of .*panel.fam"):
        read_dense(settings)


@pytest.mark.parametrize("kind", ["vcf", "raw.bcf"])
@pytest.mark.parametrize("settings", [{}, {"dosage": True, "min_gq": 9, "min_dp": 9}], ids=["calls", "all fields"])
def test_fuzzed_records_are_read_or_rejected(tmp_path, kind, settings):
    records = ["G" + " 0/0:0:30:12" * 17 + " 0/1:0.9:5:7", "G,T" + " 1|1:2,0:.:300" * 17 + " 2:0,1e-1"]
    text = format_small_vcf(*records, formats="GT:DS:GQ:DP").replace(".\tGT", "CSQ=a\tGT")
    text = add_header_field(text, "INFO", "CSQ", ".", "String", description="")
    path = Path(write_vcf(kind, tmp_path / "in", text))
    data = path.read_bytes()
    alphabet = b"\t\t\n\r:/|.,;=0129-e \0\xff" if kind == "vcf" else bytes(range(256)) + b"\0\1\x11\x80\x81\xf7" * 20
    rng = np.random.default_rng(0)
    accepted_count = 0
    for trial in range(500):
        min_offset = data.index(b"s17") if trial % 10 else 0  # one trial in ten can edit the header
        path.write_bytes(apply_random_edits(data, rng, min_offset, alphabet))
        with contextlib.suppress(DataError):
            assert_valid_batches(read_batches({"vcf": path, **settings}, annotation_field="CSQ"))
            accepted_count += 1
    assert 10 < accepted_count < 400


def test_fuzzed_bed_files_match_a_lookup_table(tmp_path):
    rng = np.random.default_rng(0)
    variant_count = 12
    for sample_count in [*range(1, 10), 31, 32, 33, 127, 128, 129, 255, 256, 257, 1031]:
        settings = write_genotypes("bed", tmp_path, make_random_panel(0, sample_count, variant_count))
        padded_count = sample_count + -sample_count % 4
        codes = rng.integers(4, size=(variant_count, padded_count))
        is_homozygote = rng.random(codes.shape) < rng.choice([0, 0.9, 0.99], (variant_count, 1))
        codes = np.where(is_homozygote, rng.choice([0, 3], (variant_count, 1)), codes)
        packed = (codes.reshape(variant_count, -1, 4) << np.arange(0, 8, 2)).sum(axis=2).astype(np.uint8)
        (tmp_path / "panel.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        samples = np.unique(rng.integers(sample_count, size=sample_count))
        expected = np.array([2, np.nan, 1, 0])[codes.T[samples]]
        np.testing.assert_array_equal(read_dense(settings, samples=samples).doses, expected)


@pytest.mark.parametrize(("kind", "extension"), [("bed", "bim"), ("bed", "fam"), ("pgen", "pvar"), ("pgen", "psam")])
def test_fuzzed_plink_tables_are_read_or_rejected(tmp_path, kind, extension):
    settings = write_genotypes(kind, tmp_path, make_random_panel(0, 5, 5))
    path = tmp_path / f"panel.{extension}"
    data = path.read_bytes()
    rng = np.random.default_rng(0)
    accepted_count = 0
    for _ in range(150):
        path.write_bytes(apply_random_edits(data, rng, min_offset=0, alphabet=b"\t\n\r #,.0X-\0\xff"))
        with contextlib.suppress(DataError):
            assert_valid_batches(read_batches(settings))
            accepted_count += 1
    assert 3 < accepted_count < 140


@pytest.mark.parametrize("kind", ["pgen", "bgen"])
def test_a_flipped_bit_in_a_format_without_checksums_never_crashes(tmp_path, sparse_pgen, kind):
    settings = write_genotypes(kind, tmp_path, make_random_panel(0, 400, 12, missing_fraction=0.01))
    path = tmp_path / f"panel.{kind}"
    data = path.read_bytes()
    rng = np.random.default_rng(0)
    accepted_count = 0
    for offset in rng.integers(len(data), size=100):
        path.write_bytes(flip_bits(data, offset, 1 << rng.integers(8)))
        with contextlib.suppress(DataError):
            assert_valid_batches(read_batches(settings))
            accepted_count += 1
    assert 5 < accepted_count < 95
