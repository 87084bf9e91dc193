"""Sites, and the variants that passed the filters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Floats, Ints
from rvsel.core.carrier_hashes import hash_carriers
from rvsel.core.carriers import Carriers, join_carriers, take_carriers
from rvsel.core.contig_groups import to_coordinates
from rvsel.core.variant_names import format_variant_names


@dataclass(frozen=True)
class Sites:
    """Biallelic variants of one contig, by ascending position."""

    contig: str  # as the genotype file spells it, or a `ContigGroup`, on whose axis the positions then lie
    position: Ints
    id: pa.Array  # "." for none
    ref: pa.Array
    alt: pa.Array
    annotation: pa.Array | None = None  # the text of the requested INFO field; null where a record has none
    alt_count: Ints | None = None  # with `annotation`: the number of ALT alleles in the record of each site

    def __len__(self) -> int:
        return len(self.position)

    def format_names(self) -> pa.Array:
        """Return `contig:pos:ref:alt` for each variant."""
        return format_variant_names(*to_coordinates(self.contig, self.position), self.ref, self.alt)

    def slice(self, first: int, stop: int) -> "Sites":
        rows = slice(first, stop)
        return Sites(
            contig=self.contig,
            position=self.position[rows],
            id=self.id[rows],
            ref=self.ref[rows],
            alt=self.alt[rows],
            annotation=None if self.annotation is None else self.annotation[rows],
            alt_count=None if self.alt_count is None else self.alt_count[rows],
        )

    def take(self, rows: Ints) -> "Sites":
        indexes = pa.array(rows)
        return Sites(
            contig=self.contig,
            position=self.position[rows],
            id=self.id.take(indexes),
            ref=self.ref.take(indexes),
            alt=self.alt.take(indexes),
            annotation=None if self.annotation is None else self.annotation.take(indexes),
            alt_count=None if self.alt_count is None else self.alt_count[rows],
        )


@dataclass(frozen=True, eq=False)
class PooledVariants:
    """What takes the place of the carriers in a meta-analysis. Each array has an entry for each variant."""

    key: Ints  # identifies the variant on its contig
    alias_key: Ints  # under which a cohort with swapped alleles has it, or else `key`
    dose_sum: Floats
    duplicate_key: Ints
    rests_on_outlier: Bools

    def take_rows(self, rows: Ints | slice) -> "PooledVariants":
        return PooledVariants(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Variants:
    """Variants coded by their minor allele. `maf` and `mac` are those of the analysed samples."""

    sites: Sites
    carriers: Carriers
    alt_is_minor: Bools
    maf: Floats
    mac: Floats
    reference_maf: Floats | None = None  # from --af-file
    pooled: PooledVariants | None = None  # from --scores; `carriers` then has no entries

    def __len__(self) -> int:
        return len(self.sites)

    @property
    def limited_maf(self) -> Floats:
        """The frequencies to which the MAF limits apply."""
        return self.maf if self.reference_maf is None else self.reference_maf

    def compute_duplicate_keys(self) -> Ints:
        """Return numbers that are equal for variants with the same carriers and doses."""
        return hash_carriers(self.carriers) if self.pooled is None else self.pooled.duplicate_key

    def take(self, rows: Ints) -> "Variants":
        return Variants(
            sites=self.sites.take(rows),
            carriers=take_carriers(self.carriers, rows),
            alt_is_minor=self.alt_is_minor[rows],
            maf=self.maf[rows],
            mac=self.mac[rows],
            reference_maf=None if self.reference_maf is None else self.reference_maf[rows],
            pooled=None if self.pooled is None else self.pooled.take_rows(rows),
        )


def join_sites(parts: Sequence[Sites]) -> Sites:
    """Concatenate one or more consecutive `parts` of one contig."""
    return Sites(
        contig=parts[0].contig,
        position=np.concatenate([part.position for part in parts]),
        id=pa.concat_arrays([part.id for part in parts]),
        ref=pa.concat_arrays([part.ref for part in parts]),
        alt=pa.concat_arrays([part.alt for part in parts]),
        annotation=None if parts[0].annotation is None else pa.concat_arrays([part.annotation for part in parts]),
        alt_count=None if parts[0].alt_count is None else np.concatenate([part.alt_count for part in parts]),
    )


def join_variants(parts: Sequence[Variants]) -> Variants:
    """Concatenate one or more consecutive `parts` of one contig."""
    if len(parts) == 1:
        return parts[0]
    has_reference = any(part.reference_maf is not None for part in parts)
    pooled_parts = [
        vars(part.pooled).values() for part in parts if part.pooled is not None
    ]  # an empty part may lack it
    return Variants(
        sites=join_sites([part.sites for part in parts]),
        carriers=join_carriers([part.carriers for part in parts]),
        alt_is_minor=np.concatenate([part.alt_is_minor for part in parts]),
        maf=np.concatenate([part.maf for part in parts]),
        mac=np.concatenate([part.mac for part in parts]),
        reference_maf=np.concatenate([part.limited_maf for part in parts]) if has_reference else None,
        pooled=PooledVariants(*map(np.concatenate, zip(*pooled_parts, strict=True))) if pooled_parts else None,
    )
