"""Find a study's files from RAREMETALWORKER or rvtests, and convert them to rvsel's format."""

import hashlib
import re
from pathlib import Path
from typing import IO, NamedTuple

from rvsel.core.contigs import fold_contig
from rvsel.errors import DataError
from rvsel.io.compression import translate_os_errors
from rvsel.score_files.archive import ArchiveWriter
from rvsel.score_files.manifest import ExportedSampleSet, Manifest
from rvsel.score_files.raremetal_blocks import convert_file_pair
from rvsel.score_files.raremetal_header import FileHeader, read_header
from rvsel.score_files.raremetal_scores import infer_null_fit

_SCORE_NAME_PATTERN = re.compile(
    r"(?P<stem>(.*\.)?)(?P<kind>singlevar\.score\.txt|MetaScore\.assoc)(?P<compression>(\.gz|\.zst)?)"
)
_COVARIANCE_KINDS = {"singlevar.score.txt": "singlevar.cov.txt", "MetaScore.assoc": "MetaCov.assoc"}
_COMPRESSION_SUFFIXES = (".gz", "", ".zst")
_NON_ADDITIVE_SUFFIXES = (".recessive.singlevar.score.txt", ".dominant.singlevar.score.txt")


class _FilePair(NamedTuple):
    score_header: FileHeader
    covariance_path: Path


def find_study_files(prefix: str) -> list[Path]:
    """Return each score file that `prefix` stands for, followed by its covariance file.

    Parameters
    ----------
    prefix
        The path of a score file, or its start up to a dot or a slash. The files may be of several traits, and each
        trait's may be split by contig.

    Raises
    ------
    DataError
        If a covariance file is missing, or two files of one trait are from different analyses.
    """
    pairs = [pair for trait_pairs in _find_trait_files(prefix) for pair in trait_pairs]
    return [path for pair in pairs for path in (pair.score_header.path, pair.covariance_path)]


def convert_study(prefix: str, file: IO[bytes]) -> None:
    """Write the files of `find_study_files(prefix)` to `file`, as an archive with a sample set for each trait."""
    writer = ArchiveWriter(file)
    try:
        sample_sets = [
            _convert_trait(prefix, pairs, sample_set, writer)
            for sample_set, pairs in enumerate(_find_trait_files(prefix))
        ]
    except BaseException:
        # An open archive would write to `file` when it is garbage-collected, by which time `file` may be closed.
        writer.finish_archive(Manifest(min_cell=1, flank=None, build=None, sample_sets=[]))
        raise
    writer.finish_archive(Manifest(min_cell=1, flank=None, build=None, sample_sets=sample_sets))


def _convert_trait(prefix: str, pairs: list[_FilePair], sample_set: int, writer: ArchiveWriter) -> ExportedSampleSet:
    fit = infer_null_fit(pairs[0].score_header)
    digest = hashlib.blake2b(digest_size=16)
    paths_by_contig: dict[str, Path] = {}
    for score_header, covariance_path in pairs:
        for encoded in convert_file_pair(score_header, read_header(covariance_path), fit, sample_set):
            contig = encoded.block.contig
            first_path = paths_by_contig.setdefault(fold_contig(contig), score_header.path)
            if first_path != score_header.path:
                raise _make_ambiguity_error(prefix, first_path, score_header.path, f"both have contig {contig}")
            for data in encoded.tables.values():
                digest.update(data)
            writer.add_block(encoded)
    return fit.describe_sample_set(digest.hexdigest())


def _find_trait_files(prefix: str) -> list[list[_FilePair]]:
    pairs_by_trait: dict[str, list[_FilePair]] = {}
    for path in _list_score_files(prefix):
        covariance_path = _find_covariance_file(path)
        header = read_header(path)
        pairs = pairs_by_trait.setdefault(header.trait_name, [])
        if pairs and pairs[0].score_header.analysis_description != header.analysis_description:
            reason = f"are different analyses with the trait name '{header.trait_name}'"
            raise _make_ambiguity_error(prefix, pairs[0].score_header.path, path, reason)
        pairs.append(_FilePair(header, covariance_path))
    return list(pairs_by_trait.values())


def _list_score_files(prefix: str) -> list[Path]:
    path = Path(prefix)
    if _SCORE_NAME_PATTERN.fullmatch(path.name) and path.is_file():
        if not _is_additive(path.name):
            raise DataError(f"{path} is not of the additive model, which rvsel needs. Give the additive model's file.")
        return [path]
    directory = path if prefix.endswith("/") else path.parent
    name_start = "" if prefix.endswith("/") else f"{path.name.removesuffix('.')}."
    if not directory.is_dir():
        return []
    with translate_os_errors(str(directory)):
        names = sorted(child.name for child in directory.iterdir() if child.name.startswith(name_start))
    return [directory / name for name in names if _SCORE_NAME_PATTERN.fullmatch(name) and _is_additive(name)]


def _is_additive(name: str) -> bool:
    return not any(suffix in name for suffix in _NON_ADDITIVE_SUFFIXES)


def _find_covariance_file(score_path: Path) -> Path:
    match = _SCORE_NAME_PATTERN.fullmatch(score_path.name)
    assert match
    name = match["stem"] + _COVARIANCE_KINDS[match["kind"]]
    paths = [score_path.with_name(name + suffix) for suffix in (match["compression"], *_COMPRESSION_SUFFIXES)]
    for path in paths:
        if path.is_file():
            return path
    raise DataError(
        f"{score_path} has no covariance file: {paths[0]} does not exist. Copy it from the run that wrote the scores. "
        "rvtests writes it with --meta score,cov."
    )


def _make_ambiguity_error(prefix: str, first_path: Path, second_path: Path, reason: str) -> DataError:
    return DataError(
        f"--scores {prefix} is ambiguous: {first_path} and {second_path} {reason}. "
        "Give a longer prefix, or the path of one score file."
    )
