"""The interpretation of one sample's fields, and the error codes, which VCF text and BCF have in common."""

from typing import NamedTuple

from rvsel.genotypes.sparse_calls import quantize_dose
from rvsel.jit import inline

# Kernels cannot return None or raise cheaply, so they use these codes.
MISSING_ALLELE = -1  # "."
ABSENT_ALLELE = -2  # the second allele of a haploid call, and both alleles in a record without GT
MISSING_VALUE = -1.0
MAX_VALID_DOSE = 2.01  # above 2, because files round their dosages

# The ploidy of a DS whose scale depends on the sample's sex and the position. `resolve_dosage_scales` replaces it.
PLOIDY_WITHOUT_GT = 3
PLOIDY_OF_MISSING_GT = 4  # GT is "."

NO_ERROR = 0
INVALID_GENOTYPE = 1
UNKNOWN_ALLELE = 2
POLYPLOID = 3
TOO_FEW_SAMPLES = 4
TOO_MANY_SAMPLES = 5
INVALID_NUMBER = 6
INVALID_DOSAGE = 7
ONLY_DOSAGES = 8
DAMAGED_RECORD = 9
INVALID_HAPLOID_DOSAGE = 10
INVALID_HAPLOTYPE_DOSAGE = 11
UNKNOWN_LOCAL_ALLELE = 12

_REMEDY = "Correct it, or make the file again"
# Each completes a sentence whose subject is the record.
ERROR_MESSAGES = {
    INVALID_GENOTYPE: f"has a GT that is not a valid genotype. {_REMEDY}",
    UNKNOWN_ALLELE: f"has a call of an allele that ALT does not list. {_REMEDY}",
    POLYPLOID: "has a call with ploidy above 2. Only haploid and diploid calls can be analysed",
    TOO_FEW_SAMPLES: f"has fewer samples than the header. {_REMEDY}",
    TOO_MANY_SAMPLES: f"has more samples than the header. {_REMEDY}",
    INVALID_NUMBER: f"has a DS, HDS, GQ, DP, LA or LAA that is not a non-negative number. {_REMEDY}",
    INVALID_DOSAGE: f"has a DS above its ploidy, or not one for each ALT. {_REMEDY}",
    ONLY_DOSAGES: "has dosages (DS or HDS) and no hard calls (GT). Give --dosage",
    DAMAGED_RECORD: f"is damaged. {_REMEDY}",
    INVALID_HAPLOID_DOSAGE: (
        "has a DS above its ploidy of 1. If the file's haploid dosages run from 0 to 2, give --haploid-dosage 0-2"
    ),
    INVALID_HAPLOTYPE_DOSAGE: f"has an HDS above 1, or HDS with several ALTs. {_REMEDY}",
    UNKNOWN_LOCAL_ALLELE: f"has an LGT with an allele that neither LA nor LAA lists. {_REMEDY}",
}


class DecodingOptions(NamedTuple):
    use_dosage: bool
    half_call_is_haploid: bool  # otherwise a call such as ./1 is missing
    min_gq: float
    min_dp: float
    haploid_dosage_factor: float  # converts the DS of a haploid call to a dose from 0 to 2
    is_sex_linked: bool = False  # whether the contig may have haploid samples


class CallFields(NamedTuple):
    """One sample's values. A dosage that is absent or unused is `MISSING_VALUE`."""

    first_allele: int
    second_allele: int
    dosage: float  # DS, for the ALT allele that is counted
    first_haplotype_dosage: float  # HDS
    second_haplotype_dosage: float


@inline
def prefers_haplotype_dosages(has_gt: bool, has_ds: bool, alt_count: int, options: DecodingOptions) -> bool:
    """Return whether to read a record's HDS: in the absence of DS, or where only HDS gives the ploidy."""
    return options.use_dosage and (not has_ds or (options.is_sex_linked and not has_gt and alt_count == 1))


@inline
def convert_local_allele(local_allele: int, listed_allele: float, alt_count: int) -> int:
    """Return the index in the record of an allele of LGT, or `ABSENT_ALLELE` if it is unknown.

    `local_allele` is at least 1, and `listed_allele` is its value in LA or LAA, which may be negative or NaN.
    """
    if listed_allele >= 0:
        return int(min(listed_allele, alt_count + 1))
    return 1 if local_allele == 1 and alt_count == 1 else ABSENT_ALLELE


@inline
def _decode_dosage(call: CallFields, options: DecodingOptions) -> tuple[float, int, int]:
    dose = call.dosage
    ploidy = 2
    error_code = INVALID_DOSAGE
    if call.second_allele == ABSENT_ALLELE:
        if call.first_allele >= 0:
            dose *= options.haploid_dosage_factor
            ploidy = 1
            error_code = INVALID_HAPLOID_DOSAGE if call.dosage <= MAX_VALID_DOSE else INVALID_DOSAGE
        elif call.first_allele == MISSING_ALLELE:
            ploidy = PLOIDY_OF_MISSING_GT
        elif options.is_sex_linked and dose > 0:  # 0 is the same on both scales
            ploidy = PLOIDY_WITHOUT_GT
    return quantize_dose(min(dose, 2.0)), ploidy, NO_ERROR if dose <= MAX_VALID_DOSE else error_code


@inline
def _decode_haplotype_dosages(call: CallFields, alt_count: int) -> tuple[float, int, int]:
    is_haploid = call.second_haplotype_dosage < 0
    dose = call.first_haplotype_dosage + (call.first_haplotype_dosage if is_haploid else call.second_haplotype_dosage)
    is_valid = alt_count == 1 and 2 * max(call.first_haplotype_dosage, call.second_haplotype_dosage) <= MAX_VALID_DOSE
    return quantize_dose(min(dose, 2.0)), 2 - is_haploid, NO_ERROR if is_valid else INVALID_HAPLOTYPE_DOSAGE


@inline
def decode_call(call: CallFields, alt_allele: int, alt_count: int, options: DecodingOptions) -> tuple[float, int, int]:
    """Return the dose (0 to 2) of the allele with index `alt_allele`, the ploidy (0 if missing), and an error code.

    Dosages take precedence over the two allele indexes. The record's other ALT alleles, of `alt_count` in all, count
    as REF.
    """
    first_allele = call.first_allele
    second_allele = call.second_allele
    if max(first_allele, second_allele) > alt_count:
        return 0.0, 0, UNKNOWN_ALLELE
    if call.first_haplotype_dosage >= 0 and (call.second_haplotype_dosage >= 0 or second_allele == ABSENT_ALLELE):
        return _decode_haplotype_dosages(call, alt_count)
    if call.dosage >= 0:
        return _decode_dosage(call, options)
    called_count = (first_allele >= 0) + (second_allele >= 0)
    copy_count = (first_allele == alt_allele) + (second_allele == alt_allele)
    if called_count == 2:
        return float(copy_count), 2, NO_ERROR
    if called_count == 1 and (second_allele == ABSENT_ALLELE or options.half_call_is_haploid):
        return 2.0 * copy_count, 1, NO_ERROR
    return 0.0, 0, NO_ERROR
