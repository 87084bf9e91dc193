import pytest

from rvsel.genotypes import calls, ploidy, random_access
from rvsel.genotypes.plink import bed, pgen, site_table
from rvsel.genotypes.vcf import reader as vcf_reader
from rvsel.io import buffers, chunked_input
from tests.support.genotype_readers import read_dense
from tests.support.genotype_writers import write_vcf


@pytest.fixture(params=["vcf", "bcf"])
def read_encoded(request, tmp_path):
    """A function that writes VCF text in each encoding, and reads the file."""

    def write_and_read(text, sex=None, **settings):
        return read_dense({"vcf": write_vcf(request.param, tmp_path / "in", text), **settings}, sex=sex)

    return write_and_read


@pytest.fixture
def tiny_buffers(monkeypatch):
    """Make every buffer and batch so small that a small file crosses all their boundaries."""
    monkeypatch.setattr(chunked_input, "INPUT_CHUNK_BYTES", 700)
    monkeypatch.setattr(buffers, "CHUNK_HEADROOM_BYTES", 300)
    monkeypatch.setattr(site_table, "SITE_TABLE_CHUNK_BYTES", 150)
    monkeypatch.setattr(bed, "BED_READ_BYTES", 200)
    monkeypatch.setattr(pgen, "PGEN_DENSE_BUFFER_BYTES", 700)
    monkeypatch.setattr(vcf_reader, "MAX_VCF_SCAN_ENTRIES", 50)
    monkeypatch.setattr(random_access, "MAX_TASK_ENTRIES", 200)
    monkeypatch.setattr(random_access, "MAX_TASK_VARIANTS", 16)
    monkeypatch.setattr(calls, "MAX_BATCH_ENTRIES", 200)
    monkeypatch.setattr(calls, "MAX_BATCH_VARIANTS", 16)
    monkeypatch.setattr(ploidy, "MAX_ABSENT_SAMPLE_ENTRIES", 200)


@pytest.fixture
def sparse_pgen(monkeypatch):
    """Read a small .pgen through the sparse interface, which is otherwise used only for many samples."""
    monkeypatch.setattr(pgen, "PGEN_SPARSE_MIN_SAMPLES", 0)
