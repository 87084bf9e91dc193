import re
from dataclasses import asdict, replace

import pytest

from rvsel.methods.registry import make_method
from rvsel.reporting.methods_text import build_methods_text
from rvsel.results.results import open_results
from rvsel.settings.methods import REGION_TEST_NAMES, WEIGHT_SCHEMES, Ccrs, Forward, Pset, RegionTests

WEIGHT_PHRASES = {
    "none": "sum of unweighted carrier indicators",
    "beta": "sum of Beta(1, 25)-weighted carrier indicators",
    "madsen-browning": "sum of Madsen-Browning-weighted carrier indicators",
    "lin-tang": "sum of Lin-Tang-weighted carrier indicators",
    "own": "sum of externally weighted carrier indicators",
}


def build_text(prefix, method, min_cell=None, **overrides_by_group):
    """Describe the run at `prefix` as if it had used `method` and the settings in `overrides_by_group`."""
    results = open_results(prefix)
    metadata = results.metadata
    settings = {group: values | overrides_by_group.get(group, {}) for group, values in metadata.settings.items()}
    settings["method"] = asdict(method)
    schema = replace(metadata.schema, command=method.command, primary_p_column=make_method(method).primary_p_column)
    return build_methods_text(replace(metadata, settings=settings, schema=schema), results.statistics.counts, min_cell)


def assert_references_match_citations(text):
    cited = set(re.findall(r"\((\w+)[^()]* (\d{4})\)", text.paragraph))
    assert cited == {re.match(r"(\w+).*?\((\d{4})\)", reference).groups() for reference in text.references}


@pytest.mark.parametrize(
    ("method", "expected_phrases", "absent_phrases"),
    [
        (Forward(), ["below 0.05", "Kim et al. 2015", "10,000 null draws", "windows of 10 variants"], ["lambda"]),
        (Forward(lambdas=(0.005, 0.01), max_resamples=0), ["lambda = 0.005 or 0.01"], ["Besag", "likely causal"]),
        (Forward(fdr=0.1, screen=1), ["at most 10% false calls", "In every region"], ["likely causal"]),
        (
            Forward(flank=500),
            ["within 500 bases", "whole locus", "learnt", "labels"],
            ["associated region", "supplied"],
        ),
        (Forward(prior_features="a.tsv", fdr=0.1), ["supplied variant features", "for each trait"], ["a.tsv"]),
        (Forward(prior_features="none"), ["learnt"], ["labels"]),
        (Forward(finemap="region", fdr=0.1), ["model of its region", "expected, in each region"], ["learnt", "bases"]),
        (Ccrs(), ["Yazdani", "Witten", "cross-validated", "14.56", "its CCRS p-value"], ["Kim"]),
        (Ccrs(nu="bic", sparsity=2, screen=1), ["chosen by BIC", "L1 bound of 2"], ["taken as 1"]),
        (Pset(), ["exhaustive", "Sun and Wang", "its region test p-value", "Cauchy"], []),
        (Pset(search="backward", combine="cmc", lambda_=0.01), ["backward search (lambda = 0.01)"], []),
        (RegionTests(tests=REGION_TEST_NAMES), ["SKAT-O (Lee et al. 2012)", "its ACAT-O p-value"], ["PIP"]),
    ],
)
def test_paragraph_describes_the_method_and_lists_its_citations(windows, method, expected_phrases, absent_phrases):
    text = build_text(windows, method)
    assert [phrase for phrase in expected_phrases if phrase not in text.paragraph] == []
    assert [phrase for phrase in absent_phrases if phrase in text.paragraph] == []
    assert_references_match_citations(text)


@pytest.mark.parametrize("scheme", WEIGHT_SCHEMES)
def test_paragraph_names_only_the_weighting_scheme_that_was_used(windows, scheme):
    text = build_text(windows, Forward(weights=scheme))
    assert [name for name, phrase in WEIGHT_PHRASES.items() if phrase in text.paragraph] == [scheme]
    assert_references_match_citations(text)


def test_paragraph_describes_the_model(windows):
    overrides = {
        "model": {"condition": ["rs1"], "permutations": 99, "transform": "none"},
        "traits": {"pred": "a.list"},
        "genotypes": {"min_gq": 20},
    }
    paragraph = build_text(windows, Forward(), **overrides).paragraph
    for phrase in ("1 known variant (rs1)", "Mbatchou", "99 null replicates", "GQ below 20", "u1, u2"):
        assert phrase in paragraph
    assert "rank-normalised" not in paragraph
    assert "rs1" not in build_text(windows, Forward(), min_cell=5, **overrides).paragraph
