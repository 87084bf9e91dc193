"""The locus study, split into sites that export their scores."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import rvsel
from tests.support.genotype_writers import write_genotypes
from tests.support.locus_study import FORWARD, MAX_MAF, SAMPLE_COUNT, LocusStudy
from tests.support.study import write_traits

SITE_SAMPLES = {"a": np.arange(900), "b": np.arange(900, SAMPLE_COUNT)}
EXPORTED_TRAITS = ("both", "binary", "tied")


@dataclass(frozen=True, eq=False)
class MetaStudy:
    locus: LocusStudy
    directory: Path

    @property
    def prefixes(self):
        """Of the two sites' exports."""
        return [self.directory / name for name in SITE_SAMPLES]

    def export_site(self, out, site, *settings, edit_panel=None, traits=None, export=None, **run_options):
        """Export the samples of `site`, or all for None, from a VCF of their own.

        `edit_panel` changes the site's genotypes, and `traits` maps the exported names to those of the study.
        `settings` replace the default of their class.
        """
        samples = np.arange(SAMPLE_COUNT) if site is None else SITE_SAMPLES[site]
        panel = self.locus.panel
        panel = replace(panel, doses=panel.doses[samples], samples=[panel.samples[i] for i in samples], sex=0)
        traits = traits or {name: name for name in EXPORTED_TRAITS}
        columns = {name: self.locus.traits[source][samples] for name, source in (traits | {"age": "age"}).items()}
        input_directory = Path(f"{out}-input")
        input_directory.mkdir(exist_ok=True)
        pheno = write_traits(input_directory / "traits.tsv", panel.samples, columns)
        genotypes = rvsel.Genotypes(**write_genotypes("vcf.gz", input_directory, (edit_panel or replace)(panel)))
        defaults = (genotypes, rvsel.Regions(regions=self.locus.genes, anno=self.locus.anno))
        settings_by_class = {type(group): group for group in (*defaults, *settings)}
        return rvsel.export_scores(
            export or rvsel.Export(min_cell=1),
            settings_by_class.pop(rvsel.Genotypes),
            rvsel.Traits(pheno=pheno, trait=tuple(traits), covar_cols="age", allow_unmatched=True),
            *settings_by_class.values(),
            rvsel.Run(**({"threads": 1, "out": out} | run_options)),
        )

    def run_meta(self, trait, *settings, prefixes=None, method=FORWARD, trait_map=(), **run_options):
        """Scan the genes on one thread. `settings` replace the default of their class."""
        defaults = (rvsel.Traits(trait=trait), rvsel.Regions(regions=self.locus.genes), rvsel.Filters(max_maf=MAX_MAF))
        settings_by_class = {type(group): group for group in (*defaults, *settings)}
        return rvsel.scan(
            method,
            rvsel.Scores(scores=prefixes or self.prefixes, trait_map=trait_map),
            *settings_by_class.values(),
            rvsel.Run(**({"threads": 1} | run_options)),
        )


@pytest.fixture(scope="session")
def meta_study(locus_study, tmp_path_factory):
    """Also has the export `whole`, of all samples."""
    study = MetaStudy(locus_study, tmp_path_factory.mktemp("meta_study"))
    for name, site in (("a", "a"), ("b", "b"), ("whole", None)):
        study.export_site(study.directory / name, site)
    return study


def list_confident_ids(results):
    """A weak call can depend on the LD between variants two tiles apart, which an export lacks."""
    return sorted(row["id"] for row in results.finemap.to_pylist() if row["pip"] > 0.9 and row["role"] != "none")


def get_log_p(table, column):
    return -np.log10(table[column].to_numpy())
