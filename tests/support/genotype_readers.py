"""Read genotypes through rvsel's readers into dense arrays, and compare such arrays."""

import io
import sys
from dataclasses import dataclass

import numpy as np

from rvsel.core.parallel import Workers
from rvsel.genotypes.calls import FILTER_REASONS
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.source import open_genotypes
from rvsel.settings.genotypes import Genotypes


@dataclass
class DenseGenotypes:
    names: list
    ids: list
    reasons: list
    doses: np.ndarray  # of ALT, samples by variants
    ploidy: np.ndarray  # likewise; 0 for a missing call


def read_batches(settings, threads=1, samples=None, **request_fields):
    """Return the `Calls` of `Genotypes(**settings)`. `request_fields` are those of `ReadRequest`."""
    with open_genotypes(Genotypes(**settings)) as source, Workers(threads) as workers:
        samples = np.arange(len(source.samples)) if samples is None else np.array(samples)
        return list(source.read(ReadRequest(samples, **request_fields), workers))


def read_dense(settings, **arguments):
    """Call `read_batches`, and return `DenseGenotypes`."""
    return convert_to_dense(read_batches(settings, **arguments))


def convert_to_dense(batches):
    names = []
    ids = []
    reasons = []
    doses = []
    ploidies = []
    for calls in batches:
        names += calls.sites.format_names().to_pylist()
        ids += calls.sites.id.to_pylist()
        reasons += [FILTER_REASONS[reason] for reason in calls.reason]
        for row in range(len(calls)):
            entries = calls.entries.slice_rows(row, row + 1)
            assert (np.diff(entries.sample) > 0).all()
            is_sex_linked = calls.is_sex_linked is not None and calls.is_sex_linked[row]
            ploidy = calls.sample_ploidy.copy() if is_sex_linked else np.full(calls.sample_count, 2, np.uint8)
            ploidy[entries.sample] = entries.ploidy
            doses.append(calls.expand_alt_doses(row))
            ploidies.append(ploidy)
    return DenseGenotypes(names, ids, reasons, doses=np.array(doses).T, ploidy=np.array(ploidies).T)


def assert_equal_genotypes(actual, expected):
    assert actual.names == expected.names
    assert actual.ids == expected.ids
    assert actual.reasons == expected.reasons
    np.testing.assert_allclose(actual.doses, expected.doses, rtol=0, atol=0)
    np.testing.assert_array_equal(actual.ploidy, expected.ploidy)


def assert_calls(actual, expected_doses, expected_ploidy=None):
    """The expected values are variants by samples."""
    np.testing.assert_allclose(actual.doses.T, expected_doses, rtol=0, atol=2e-7)
    if expected_ploidy is not None:
        np.testing.assert_array_equal(actual.ploidy.T, expected_ploidy)


def redirect_stdin(monkeypatch, data):
    """Make the bytes `data` the content of standard input."""
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
