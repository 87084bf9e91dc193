import io
import json
import struct
import zlib
from pathlib import Path

import pyarrow as pa
import pytest

import rvsel
from rvsel import DataError, RegionTests
from rvsel.store.cohorts import COHORT_TABLE_SCHEMA
from rvsel.store.file import RECORD_TABLES, Record, StoreReader, StoreWriter
from rvsel.store.metadata import FORMAT_VERSION
from rvsel.store.schema import StoredTable
from tests.support.study import parse_rows

MAGIC = b"rvsel store\n"
FRAME_HEADER = struct.Struct("<QI")
FRAMES_PER_RECORD = 1 + len(RECORD_TABLES)
# Written by rvsel 0.1.0, with the tables that it gave. Never regenerate them: users hold such files.
VERSION_1 = Path(__file__).parent / "version_1"


@pytest.fixture(scope="module")
def store_bytes(study, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("store") / "run"
    study.run_scan(RegionTests(), out=prefix)
    return prefix.with_suffix(".store").read_bytes()


def find_frame_offsets(data):
    offsets = []
    offset = len(MAGIC)
    while offset < len(data):
        offsets.append(offset)
        length, _ = FRAME_HEADER.unpack_from(data, offset)
        offset += FRAME_HEADER.size + length
    return offsets


def read_header(data):
    _, first_record_offset, *_ = find_frame_offsets(data)
    return json.loads(data[len(MAGIC) + FRAME_HEADER.size : first_record_offset])


def write_header(path, header):
    payload = json.dumps(header).encode()
    path.write_bytes(MAGIC + FRAME_HEADER.pack(len(payload), zlib.crc32(payload, 1)) + payload)


def assert_rejected(data, directory):
    (directory / "bad.store").write_bytes(data)
    with pytest.raises(DataError, match=r"bad\.store is (truncated or corrupt at byte|not a store)"):
        rvsel.merge([directory / "bad"], directory / "merged")
    assert [path.name for path in directory.iterdir()] == ["bad.store"]


def test_store_truncated_at_or_near_any_frame_is_rejected(store_bytes, tmp_path):
    assert_rejected(b"", tmp_path)
    for offset in find_frame_offsets(store_bytes):
        for shift in (-1, 0, 1, FRAME_HEADER.size - 1):
            assert_rejected(store_bytes[: offset + shift], tmp_path)


def test_flipped_bit_in_any_field_of_any_frame_is_rejected(store_bytes, tmp_path):
    for offset in find_frame_offsets(store_bytes):
        for shift in (-1, 0, 1, 7, 8):
            corrupted = bytearray(store_bytes)
            corrupted[offset + shift] ^= 0x10
            assert_rejected(corrupted, tmp_path)


def test_zeros_from_a_crashed_file_system_are_not_an_end_marker(store_bytes, tmp_path):
    for offset in find_frame_offsets(store_bytes):
        assert_rejected(store_bytes[:offset].ljust(len(store_bytes), b"\0"), tmp_path)


def test_concatenated_stores_are_rejected(store_bytes, tmp_path):
    assert_rejected(store_bytes + store_bytes, tmp_path)


def test_truncated_store_yields_its_last_complete_record(store_bytes):
    frame_offsets = find_frame_offsets(store_bytes)
    record_offsets = frame_offsets[1::FRAMES_PER_RECORD]
    for length in (offset + shift for offset in frame_offsets[1:] for shift in (0, 5)):
        reader = StoreReader(io.BytesIO(store_bytes[:length]), "truncated")
        segment, end_offset = reader.find_last_complete_record()
        assert end_offset == max(offset for offset in record_offsets if offset <= length)
        assert (segment is None) == (end_offset == record_offsets[0])


def test_later_format_requires_an_upgrade(tmp_path):
    write_header(tmp_path / "new.store", {"format_version": FORMAT_VERSION + 1, "rvsel": "9.0"})
    with pytest.raises(DataError, match=r"from rvsel 9\.0.*upgrade"):
        rvsel.open_results(tmp_path / "new")


def test_undeclared_column_requires_an_upgrade(store_bytes, tmp_path):
    header = read_header(store_bytes) | {"rvsel": "9.0"}
    header["layout"]["columns"].append("log_p_future")
    write_header(tmp_path / "new.store", header)
    with pytest.raises(DataError, match=r"from rvsel 9\.0.*log_p_future.*upgrade"):
        rvsel.open_results(tmp_path / "new")


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_formats_are_read_whole_and_rewritten_with_a_cohorts_table(version):
    earlier = StoreReader(Path(__file__).parent / f"version_{version}" / "part1.store", "earlier")
    assert earlier.metadata.format_version == version
    records = list(earlier.read_records())
    assert any(StoredTable.ROWS in record.tables for record in records)
    assert not any(StoredTable.COHORTS in record.tables for record in records)

    cohorts = pa.Table.from_pylist([{"trait": 0, "variant": "1:5:A:C", "cohort": 1}], COHORT_TABLE_SCHEMA)
    records.append(Record(records[-1].segment, {StoredTable.COHORTS: cohorts}))
    file = io.BytesIO()
    writer = StoreWriter(file)
    writer.write_metadata(earlier.metadata)
    for record in records:
        writer.write_record(record)
    writer.write_end()
    rewritten = StoreReader(file, "rewritten")
    assert rewritten.metadata.format_version == FORMAT_VERSION
    for actual, expected in zip(rewritten.read_records(), records, strict=True):
        assert {name: str(table) for name, table in actual.tables.items()} == {
            name: str(table) for name, table in expected.tables.items()
        }


def test_version_1_header_round_trips_with_its_keys_in_order():
    path = VERSION_1 / "part1.store"
    header = StoreReader(path, path.name).metadata.to_stored_dict()
    # These keys belong to format 2.
    assert header["layout"].pop("flank") is None
    assert header.pop("skipped_traits") == {}
    assert json.dumps(header) == json.dumps(read_header(path.read_bytes()))


def test_version_1_stores_open_and_merge(tmp_path):
    merged = rvsel.merge([VERSION_1 / "part2", VERSION_1 / "part1"], tmp_path / "merged")
    for name in ("regions", "variants", "paths", "carriers"):
        expected = parse_rows((VERSION_1 / f"merged.{name}.tsv").read_text())
        actual = parse_rows((tmp_path / f"merged.{name}.tsv").read_text())
        # The probabilities are computed when a store is read, and may improve. Columns may be added.
        stable_columns = expected[0].keys() - {"pip", "prob_protective", "prob_associated", "expected_false"}
        for actual_row, expected_row in zip(actual, expected, strict=True):
            assert {key: actual_row[key] for key in stable_columns} == {
                key: expected_row[key] for key in stable_columns
            }
        parts = [getattr(rvsel.open_results(VERSION_1 / part), name) for part in ("part1", "part2")]
        assert sum(map(len, parts)) == len(expected)
    assert merged.excluded["reason"].to_pylist() == ["missing_calls"]
    assert [trait["name"] for trait in merged.run["traits"]] == ["y", "b"]
    assert rvsel.open_results(VERSION_1 / "part1").run["format_version"] == 1


def test_version_1_stores_give_a_report(tmp_path):
    merged = rvsel.merge([VERSION_1 / "part1", VERSION_1 / "part2"], tmp_path / "merged")
    rvsel.report(tmp_path / "merged")
    top_variant = min(merged.variants.to_pylist(), key=lambda row: row["p_single"])
    page = (tmp_path / "merged.html").read_text()
    assert top_variant["variant"] in page
    assert "Variants were grouped into genes or sets" in page
