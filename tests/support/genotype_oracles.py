"""Independent references for the genotype readers (cyvcf2, pandas-plink) and for the filter (a dense version)."""

import warnings

import numpy as np

from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.genotypes.calls import FILTER_REASONS
from rvsel.genotypes.filters import VariantFilter
from tests.support.genotype_readers import DenseGenotypes, convert_to_dense


def read_with_cyvcf2(path):
    """Return the hard calls, split by ALT allele, with half calls as missing."""
    from cyvcf2 import VCF

    names = []
    ids = []
    reasons = []
    doses = []
    ploidies = []
    file = VCF(str(path))
    for record in file:
        has_calls = "GT" in record.FORMAT
        alleles = record.genotype.array()[:, :-1] if has_calls else np.full((len(file.samples), 2), -1)
        ploidy = np.where((alleles == -1).any(axis=1), 0, (alleles >= 0).sum(axis=1))
        for allele, alt in enumerate(record.ALT or ["."], 1):
            names.append(f"{record.CHROM}:{record.POS}:{record.REF}:{alt}")
            ids.append(record.ID or ".")
            reasons.append(_classify_record(record, alt))
            copy_count = (alleles == allele).sum(axis=1)
            doses.append(np.where(ploidy > 0, 2 * copy_count / np.maximum(ploidy, 1), np.nan))
            ploidies.append(ploidy)
    return DenseGenotypes(names, ids, reasons, doses=np.array(doses).T, ploidy=np.array(ploidies).T)


def _classify_record(record, alt):
    if record.FILTER:
        return "failed_filter"
    if alt == ".":
        return "no_alt"
    if alt in ("*", "<*>", "<NON_REF>"):
        return "star_allele"
    return "passed" if "GT" in record.FORMAT else "no_genotypes"


def read_with_pandas_plink(prefix):
    """Return the ALT doses of a .bed, samples by variants."""
    from pandas_plink import read_plink1_bin

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return read_plink1_bin(f"{prefix}.bed", verbose=False, ref="a0").to_numpy()


def _filter_dense(genotypes, members, filters):
    """Return each variant's reason, and (alt_is_minor, MAF, MAC, minor doses) for each variant that passes."""
    reasons = []
    passed_variants = []
    member_doses = genotypes.doses[members].T
    member_ploidies = genotypes.ploidy[members].T
    for dose, ploidy, reason in zip(member_doses, member_ploidies, genotypes.reasons, strict=True):
        alt_count = np.nansum(dose * ploidy / 2)
        allele_count = int(ploidy.sum())
        mac = min(alt_count, allele_count - alt_count)
        if mac / max(allele_count, 1) > max(filters.max_maf):
            reason = "common"
        elif reason == "passed" and np.isnan(dose).mean() > filters.max_missing:
            reason = "missing_calls"
        elif reason == "passed" and mac < filters.min_mac:
            reason = "low_mac"
        reasons.append(reason)
        if reason == "passed":
            alt_is_minor = mac == alt_count
            passed_variants.append((alt_is_minor, mac / allele_count, mac, dose if alt_is_minor else 2 - dose))
    return reasons, passed_variants


def assert_filter_matches_reference(calls, members, filters):
    result = VariantFilter(filters).filter_calls(calls, members)
    member_rows = slice(None) if members is None else members
    expected_reasons, expected_variants = _filter_dense(convert_to_dense([calls]), member_rows, filters)
    assert [FILTER_REASONS[reason] for reason in result.reason] == expected_reasons
    assert result.variants.sites.format_names() == calls.sites.format_names().take(result.passed_rows)
    assert len(result.variants) == len(expected_variants)
    if expected_variants:
        alt_is_minor, maf, mac, doses = map(np.array, zip(*expected_variants, strict=True))
        expected_arrays = [alt_is_minor, maf, mac, *convert_dense_to_carriers(doses.T)]
        assert_equal_arrays(list_variant_arrays(result.variants), expected_arrays)


def list_variant_arrays(variants):
    return [variants.alt_is_minor, variants.maf, variants.mac, *variants.carriers]


def assert_equal_arrays(actual_arrays, expected_arrays):
    """Compare values and dtypes, and verify the memory layout for which the kernels are compiled."""
    for actual, expected in zip(actual_arrays, expected_arrays, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert actual.flags.c_contiguous
        assert actual.flags.writeable
