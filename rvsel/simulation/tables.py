"""Encode the tab-separated output files of a simulation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, Ints
from rvsel.core.relatedness import Relatedness
from rvsel.core.samples import Samples
from rvsel.core.variants import Sites, Variants
from rvsel.simulation.pedigrees import NO_PARENT, Families
from rvsel.simulation.replicates import COVARIATE_NAMES, Replicate

_TRAIT_NAME = "trait"
_SAMPLE_PREFIX = "s"
_TRUTH_COLUMNS = ("region", "variant", "id", "effect_allele", "maf", "mac", "role", "beta")
_DEFAULT_DECIMALS = 4
_MAF_DECIMALS = 8


@dataclass(frozen=True)
class TrueEffects:
    """Variants of one contig, each with the name of its region and the simulated effect of its minor allele."""

    region_names: pa.Array
    variants: Variants
    effects: Floats


def encode_trait_table(samples: Samples, replicate: Replicate) -> Iterator[bytes]:
    if replicate.follow_up is None:
        return _encode_sample_table(samples, {_TRAIT_NAME: replicate.trait})
    entry, time = replicate.follow_up
    return _encode_sample_table(samples, {"time": time, "event": replicate.trait, "entry": entry})


def encode_covariate_table(samples: Samples, replicate: Replicate) -> Iterator[bytes]:
    return _encode_sample_table(samples, dict(zip(COVARIATE_NAMES, replicate.covariates.T, strict=True)))


def encode_truth_table(parts: Sequence[TrueEffects]) -> Iterator[bytes]:
    yield _encode_header(_TRUTH_COLUMNS)
    for part in parts:
        variants = part.variants
        sites = variants.sites
        columns = {
            "region": part.region_names,
            "variant": sites.format_names(),
            "id": sites.id,
            "effect_allele": pc.if_else(variants.alt_is_minor, sites.alt, sites.ref),
            "maf": _round_column(variants.maf, _MAF_DECIMALS),
            "mac": _round_column(variants.mac),
            "role": np.select([part.effects > 0, part.effects < 0], ["risk", "protective"], "none"),
            "beta": _round_column(part.effects),
        }
        yield _encode_rows([columns[name] for name in _TRUTH_COLUMNS])


def encode_gene_intervals(true_effects: TrueEffects, gene_size: int) -> Iterator[bytes]:
    """Yield a BED file with an interval for every `gene_size` consecutive variants."""
    sites = true_effects.variants.sites
    first_positions = sites.position[::gene_size]
    last_positions = sites.position[gene_size - 1 :: gene_size]
    yield _encode_rows([sites.contig, first_positions - 1, last_positions, true_effects.region_names[::gene_size]])


def encode_bim(sites: Sites) -> Iterator[bytes]:
    yield _encode_rows([sites.contig, sites.id, "0", sites.position, sites.alt, sites.ref])


def make_numbered_names(prefix: str, indexes: Ints) -> pa.Array:
    """Return `prefix` followed by each of `indexes` plus 1."""
    return pc.binary_join_element_wise(prefix, pa.array(indexes + 1).cast(pa.string()), "")


def make_samples(sample_count: int, families: Families | None, has_family_ids: bool) -> Samples:
    """A family is named after one of its members. The path is empty because the samples come from no file."""
    family = np.arange(sample_count)
    if families is not None:
        family[: families.related_count] = families.list_members()[0]
    fid = make_numbered_names(_SAMPLE_PREFIX, family) if has_family_ids else None
    return Samples(path="", iid=make_numbered_names(_SAMPLE_PREFIX, np.arange(sample_count)), fid=fid)


def encode_fam(samples: Samples, families: Families | None) -> Iterator[bytes]:
    """Yield a .fam file in which the sex and the trait are unknown."""
    parents = np.full((len(samples), 2), NO_PARENT)
    if families is not None:
        parents[: families.related_count] = families.list_members()[1]
    father, mother = (
        pc.if_else(column == NO_PARENT, "0", make_numbered_names(_SAMPLE_PREFIX, column)) for column in parents.T
    )
    yield _encode_rows([samples.fid, samples.iid, father, mother, "0", "-9"])


def encode_kinship_table(samples: Samples, relatedness: Relatedness) -> Iterator[bytes]:
    """Yield a .kin0 file of the related pairs, with their kinship coefficients."""
    columns = {
        f"{name}{number}": ids.take(indexes)
        for number, indexes in ((1, relatedness.first), (2, relatedness.second))
        for name, ids in _get_id_columns(samples).items()
    }
    yield b"#" + _encode_header([*columns, "KINSHIP"])
    yield _encode_rows([*columns.values(), pa.array(relatedness.value / 2)])


def _get_id_columns(samples: Samples) -> dict[str, pa.Array]:
    return {"IID": samples.iid} if samples.fid is None else {"FID": samples.fid, "IID": samples.iid}


def _encode_sample_table(samples: Samples, value_columns: dict[str, Floats]) -> Iterator[bytes]:
    id_columns = _get_id_columns(samples)
    yield _encode_header([*id_columns, *value_columns])
    yield _encode_rows([*id_columns.values(), *map(_round_column, value_columns.values())])


def _round_column(values: Floats, decimals: int = _DEFAULT_DECIMALS) -> pa.Array:
    """Return the rounded `values`, with null for NaN."""
    return pa.array(values.round(decimals) + 0.0, mask=np.isnan(values))  # adding 0 converts -0 to 0


def _encode_header(column_names: Sequence[str]) -> bytes:
    return ("\t".join(column_names) + "\n").encode()


def _encode_rows(columns: Sequence[Any]) -> bytes:
    """Return one line for each row. A column is an array, or a string that every row repeats. Null is written NA."""
    text_columns = [pc.fill_null(pc.cast(column, pa.string()), "NA") for column in columns]
    lines = pc.binary_join_element_wise(*text_columns, "\t").to_pylist()
    return "\n".join([*lines, ""]).encode()
