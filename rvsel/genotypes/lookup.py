"""Read the dense doses of a few named variants, for `--condition`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats
from rvsel.core.contigs import ContigNaming
from rvsel.core.parallel import Workers
from rvsel.core.spans import Span
from rvsel.core.variant_names import parse_canonical_names, parse_coordinates
from rvsel.core.variants import Sites
from rvsel.errors import DataError, UsageError
from rvsel.genotypes.calls import NO_GENOTYPES, Calls
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.source import VariantSource
from rvsel.genotypes.variant_list import read_variant_names

_MAX_AMBIGUOUS_EXAMPLES = 5
_MAX_NAME_EXAMPLES = 3


class _Coordinates(NamedTuple):
    """The form in which variants are compared: a chromosome key, and alleles in upper case."""

    contig: str
    position: int
    ref: str  # both alleles are empty for `contig:pos`
    alt: str

    def to_span(self) -> Span:
        return Span(self.contig, self.position, self.position)


def _make_coordinates(contig_naming: ContigNaming, contig: str, position: int, ref: str, alt: str) -> _Coordinates:
    return _Coordinates(contig_naming.get_chromosome_key(contig), position, ref.upper(), alt.upper())


class _VariantQuery(NamedTuple):
    """A name from the user. Any name can be an ID, even if it parses as coordinates."""

    text: str
    canonical_coordinates: _Coordinates | None  # if it is `contig:pos:ref:alt` or `contig:pos`
    coordinates: _Coordinates | None  # in any syntax that `parse_coordinates` accepts, such as `1:100_A/C`


class _FoundVariant(NamedTuple):
    name: str
    id: str
    coordinates: _Coordinates
    calls: Calls
    row: int


def expand_name_files(values: Sequence[str | Path]) -> tuple[str, ...]:
    """Return the distinct `values`, with each that is the path of a file or a pipe replaced by the names in it."""
    names: list[str] = []
    for value in map(str, values):
        is_file = os.path.exists(value) and not Path(value).is_dir()  # noqa: PTH110 (a name may be too long for a path)
        names += read_variant_names(value).to_pylist() if is_file else [value]
    return tuple(dict.fromkeys(names))


def fetch_doses(
    source: VariantSource, request: ReadRequest, names: Sequence[str], workers: Workers
) -> tuple[pa.Array, Floats]:
    """Read the named variants, without applying any filter.

    Parameters
    ----------
    source
        The genotypes, which must not be a pipe.
    request
        Its `samples` and `sex` are used.
    names
        Each is an ID, `contig:pos`, or coordinates, in which a substitution may have its alleles in either order. It
        must match one variant.
    workers
        The threads that read.

    Returns
    -------
    variant_names
        The `contig:pos:ref:alt` of each distinct variant, in the order of `names`.
    alt_doses
        Doses from 0 to 2, of shape (samples, variants), with NaN for a missing call.
    """
    variants = find_named_variants(source, request, names, workers)
    doses = np.array([calls.expand_alt_doses(row) for calls, row in variants.values()], np.float64)
    doses = doses.reshape(len(variants), len(request.samples))
    return pa.array(list(variants), pa.string()), np.ascontiguousarray(doses.T)


def find_named_variants(
    source: VariantSource, request: ReadRequest, names: Sequence[str], workers: Workers
) -> dict[str, tuple[Calls, int]]:
    """Return the batch and the row of each variant, by `contig:pos:ref:alt`. See `fetch_doses`."""
    if source.is_stream:
        raise UsageError(f"--condition reads the genotypes twice, which a pipe ({source.label}) does not allow.")
    request = replace(request, annotation_field=None, max_maf=0.5, min_member_count=0)
    queries = _parse_queries(names, source.contig_naming)
    candidates = _read_candidates(source, request, queries, workers)
    variants = {}
    for query in queries:
        matches = _match_query(query, candidates) or _match_coordinates(query.coordinates, candidates)
        if not matches:
            raise _make_unknown_variant_error(source, query, candidates, workers)
        if len(matches) > 1:
            examples = ", ".join(f"{match.name} (ID {match.id})" for match in matches[:_MAX_AMBIGUOUS_EXAMPLES])
            raise DataError(f"'{query.text}' matches several variants of {source.label}: {examples}. Name one of them.")
        variants[matches[0].name] = (matches[0].calls, matches[0].row)
    return variants


def _parse_queries(names: Sequence[str], contig_naming: ContigNaming) -> list[_VariantQuery]:
    name_array = pa.array(names, pa.string())
    canonical_rows = _list_coordinates(parse_canonical_names(name_array), contig_naming)
    general_rows = _list_coordinates(parse_coordinates(name_array), contig_naming)
    return [
        _VariantQuery(text, canonical, general or canonical)
        for text, canonical, general in zip(names, canonical_rows, general_rows, strict=True)
    ]


def _list_coordinates(table: pa.Table, contig_naming: ContigNaming) -> list[_Coordinates | None]:
    rows = table.select(list(_Coordinates._fields)).to_pylist()
    return [None if row["contig"] is None else _make_coordinates(contig_naming, **row) for row in rows]


def _read_candidates(
    source: VariantSource, request: ReadRequest, queries: list[_VariantQuery], workers: Workers
) -> list[_FoundVariant]:
    """Read every variant that a query might match. IDs need a pass over all sites, so they are searched last."""
    spans = [query.canonical_coordinates.to_span() for query in queries if query.canonical_coordinates]
    candidates = _read_variants(source, request, spans, workers)
    unmatched_queries = [query for query in queries if not _match_query(query, candidates)]
    if not unmatched_queries:
        return candidates
    ids = [query.text for query in unmatched_queries]
    spans = [span for sites in source.read_sites(workers) for span in _locate_ids(ids, sites)]
    spans += [query.coordinates.to_span() for query in unmatched_queries if query.coordinates]
    candidates += _read_variants(source, request, spans, workers)
    return list({(variant.name, variant.id): variant for variant in candidates}.values())


def _read_variants(
    source: VariantSource, request: ReadRequest, spans: list[Span], workers: Workers
) -> list[_FoundVariant]:
    if not spans:
        return []
    variants = []
    for calls in source.read(replace(request, spans=source.contig_naming.expand_spans(spans)), workers):
        sites = calls.sites
        names = sites.format_names().to_pylist()
        for row in np.flatnonzero(calls.reason != NO_GENOTYPES).tolist():
            position = int(sites.position[row])
            coordinates = _make_coordinates(
                source.contig_naming, sites.contig, position, ref=sites.ref[row].as_py(), alt=sites.alt[row].as_py()
            )
            variants.append(_FoundVariant(names[row], sites.id[row].as_py(), coordinates, calls, row))
    return variants


def _locate_ids(ids: list[str], sites: Sites) -> list[Span]:
    """Return the positions of the `sites` that have any of `ids`. Semicolons separate several IDs."""
    requested_ids = pa.array([part for text in ids for part in text.split(";") if part != "."], pa.string())
    id_lists = pc.split_pattern(sites.id, ";")
    is_requested = pc.is_in(id_lists.flatten(), requested_ids)
    rows = id_lists.value_parent_indices().filter(is_requested).to_numpy()
    return [Span(sites.contig, position, position) for position in sites.position[rows].tolist()]


def _match_query(query: _VariantQuery, candidates: list[_FoundVariant]) -> list[_FoundVariant]:
    """Match canonical coordinates exactly, else the ID, else canonical coordinates with swapped or omitted alleles.

    Coordinates in another syntax are not tried here: that syntax is common in IDs, which therefore take precedence.
    """
    coordinates = query.canonical_coordinates
    if coordinates and (exact_matches := _match_exact_alleles(coordinates, candidates)):
        return exact_matches
    id_matches = [
        variant for variant in candidates if query.text != "." and query.text in (variant.id, *variant.id.split(";"))
    ]
    return id_matches or _match_coordinates(coordinates, candidates)


def _match_coordinates(coordinates: _Coordinates | None, candidates: list[_FoundVariant]) -> list[_FoundVariant]:
    """Match the alleles as given, else those of a substitution swapped. Without alleles, match the position."""
    if coordinates is None:
        return []
    if not coordinates.ref:
        return _match_position(coordinates, candidates)
    if len(coordinates.ref) != len(coordinates.alt):  # swapped, an insertion is a deletion
        return _match_exact_alleles(coordinates, candidates)
    swapped = coordinates._replace(ref=coordinates.alt, alt=coordinates.ref)
    return _match_exact_alleles(coordinates, candidates) or _match_exact_alleles(swapped, candidates)


def _match_exact_alleles(coordinates: _Coordinates, candidates: list[_FoundVariant]) -> list[_FoundVariant]:
    return [
        variant
        for variant in _match_position(coordinates, candidates)
        if variant.coordinates.ref == coordinates.ref and variant.coordinates.alt == coordinates.alt
    ]


def _match_position(coordinates: _Coordinates, candidates: list[_FoundVariant]) -> list[_FoundVariant]:
    return [
        variant
        for variant in candidates
        if variant.coordinates.position == coordinates.position and variant.coordinates.contig == coordinates.contig
    ]


def _make_unknown_variant_error(
    source: VariantSource, query: _VariantQuery, candidates: list[_FoundVariant], workers: Workers
) -> DataError:
    """The message shows the variants at the query's position, or else the first variants of the source."""
    position = query.coordinates.position if query.coordinates else None
    examples = [(variant.name, variant.id) for variant in candidates if variant.coordinates.position == position]
    if not examples:
        first_sites = next(source.read_sites(workers)).slice(0, _MAX_NAME_EXAMPLES)
        examples = list(zip(first_sites.format_names().to_pylist(), first_sites.id.to_pylist(), strict=True))
    example_text = ", ".join(f"{name} (ID {variant_id})" for name, variant_id in examples[:_MAX_NAME_EXAMPLES])
    return DataError(
        f"{source.label} has no variant '{query.text}'. It names its variants like {example_text}. "
        "Give an ID, contig:pos:ref:alt or contig:pos, or an existing file that lists them."
    )
