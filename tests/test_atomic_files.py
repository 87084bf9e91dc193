import pytest

from rvsel.atomic_files import AtomicFiles


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_files_take_their_names_only_on_commit(tmp_path):
    directory = tmp_path / "new"
    with AtomicFiles() as files:
        files.open_file(directory / "a").write(b"1")
        files.open_file(directory / "b").write(b"2")
        files.close_files()
        assert read_directory(directory).keys().isdisjoint({"a", "b"})
        files.commit()
    assert read_directory(directory) == {"a": b"1", "b": b"2"}


def test_an_error_keeps_the_old_file_and_leaves_no_temporary_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(RuntimeError), AtomicFiles() as files:
        files.open_file(tmp_path / "a").write(b"new")
        raise RuntimeError
    assert read_directory(tmp_path) == {"a": b"old"}


def test_concurrent_writers_do_not_share_a_temporary_file(tmp_path):
    with AtomicFiles() as first, AtomicFiles() as second:
        first.open_file(tmp_path / "a").write(b"first writer")
        second.open_file(tmp_path / "a").write(b"second")
        first.commit()
        second.commit()
    assert read_directory(tmp_path) == {"a": b"second"}


def test_an_exclusive_writer_replaces_the_file_of_a_killed_process(tmp_path):
    (tmp_path / "a.partial").write_bytes(b"incomplete")
    with AtomicFiles(is_exclusive=True) as files:
        files.open_file(tmp_path / "a").write(b"new")
        files.commit()
    assert read_directory(tmp_path) == {"a": b"new"}
