"""Bedaquiline resistance in 16,454 isolates: a real trait whose causal and neutral variants are partly known.

To run it alone: python -m validation.tuberculosis DATA_DIRECTORY WORK_DIRECTORY
"""

import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from validation.checks import Check
from validation.formatting import format_check_table
from validation.loci.outcomes import SELECTED_ROLES, Proportion
from validation.loci.scans import Row, TraitTables, read_rows, run_scan
from validation.loci.study import Study

_COVARIATES_BY_TRAIT = {"resistant": "cohort,site", "log2_mic": "site,plate"}
_LOSS_OF_FUNCTION_LABELS = ("frameshift", "stop_gained")

# The arguments are the study, the trait's name, and whether the scan has annotations.
TraitScanner = Callable[[Study, str, bool], TraitTables]


def list_input_options(study: Study, trait_name: str, has_annotations: bool) -> list[str]:
    options = [
        *("--vcf", get_input_path(study, "isolates.vcf.gz")),
        *("--pheno", get_input_path(study, "traits.tsv.gz"), "--trait", trait_name),
        *("--covar-cols", _COVARIATES_BY_TRAIT[trait_name], "--regions", get_input_path(study, "genes.bed")),
        *(("--anno", get_input_path(study, "annotations.tsv")) if has_annotations else ()),
    ]
    return list(map(str, options))


def _scan_genotypes(study: Study, trait_name: str, has_annotations: bool) -> TraitTables:
    output_directory = study.work_directory / "tuberculosis"
    output_directory.mkdir(parents=True, exist_ok=True)
    arguments = ["forward", *list_input_options(study, trait_name, has_annotations)]
    output_prefix = output_directory / f"{trait_name}-{'labels' if has_annotations else 'none'}"
    return run_scan(arguments, output_prefix).tables_by_trait[trait_name]


def check_tuberculosis(study: Study, is_small: bool, scan_trait: TraitScanner = _scan_genotypes) -> list[Check]:
    """The small run has only the scan of `resistant` with annotations."""
    checks = _check_resistance(study, scan_trait, has_annotations=True)
    if not is_small:
        checks += _check_resistance(study, scan_trait, has_annotations=False)
        checks += _check_inhibitory_concentration(study, scan_trait)
    return checks


def _check_resistance(study: Study, scan_trait: TraitScanner, has_annotations: bool) -> list[Check]:
    tables = scan_trait(study, "resistant", has_annotations)
    rows = tables.finemap + tables.variants
    synonymous_ids = _find_variant_ids(study, ["synonymous"], gene="Rv0678")
    catalogue = read_rows(get_input_path(study, "who_catalogue.tsv"))
    graded_ids = {
        row["variant"] for row in catalogue if row["who_grade"] == "R" and row["variant"].startswith("Rv0678")
    }
    name = f"`resistant`, {'with' if has_annotations else 'without'} annotations"
    checks = [
        Check(
            f"{name}: selected, of Rv0678's {len(synonymous_ids)} synonymous variants",
            len(_find_ids_with_roles(rows, SELECTED_ROLES) & synonymous_ids),
            high=3,
        ),
        Check(
            f"{name}: selected as risk, of Rv0678's {len(graded_ids)} WHO-graded resistance variants",
            len(_find_ids_with_roles(rows, ["risk"]) & graded_ids),
            low=13,
        ),
    ]
    if has_annotations:
        pip_by_id = {row["id"]: float(row["pip"]) for row in rows if row["id"] in synonymous_ids}
        mean_pip = sum(pip_by_id.values()) / len(synonymous_ids)
        checks.append(Check(f"{name}: mean `pip` of those synonymous variants", mean_pip, high=math.nextafter(0.15, 0)))
    return checks


def _check_inhibitory_concentration(study: Study, scan_trait: TraitScanner) -> list[Check]:
    rows = scan_trait(study, "log2_mic", True).finemap
    loss_ids = _find_variant_ids(study, _LOSS_OF_FUNCTION_LABELS, gene="mmpL5")
    selected_ids = _find_ids_with_roles(rows, SELECTED_ROLES)
    synonymous = Proportion(len(selected_ids & _find_variant_ids(study, ["synonymous"])), len(selected_ids))
    name = f"`log2_mic`: of mmpL5's {len(loss_ids)} frameshift and stop variants"
    return [
        Check(f"{name}, selected as protective", len(_find_ids_with_roles(rows, ["protective"]) & loss_ids), low=3),
        Check(f"{name}, selected as risk", len(_find_ids_with_roles(rows, ["risk"]) & loss_ids), high=0),
        Check(f"`log2_mic`: synonymous fraction of the {synonymous.total} selected", synonymous.value, high=0.05),
    ]


def get_input_path(study: Study, file_name: str) -> Path:
    return study.data_directory / "real" / "tuberculosis" / file_name


def _find_variant_ids(study: Study, labels: Sequence[str], gene: str | None = None) -> set[str]:
    """Return the IDs of the variants with one of `labels`, in `gene` or in any gene."""
    lines = get_input_path(study, "annotations.tsv").read_text(encoding="utf-8").splitlines()
    rows = map(str.split, lines)
    return {variant_id for variant_id, gene_name, label in rows if label in labels and gene in (None, gene_name)}


def _find_ids_with_roles(rows: list[Row], roles: Sequence[str]) -> set[str]:
    return {row["id"] for row in rows if row["role"] in roles}


if __name__ == "__main__":
    print(format_check_table(check_tuberculosis(Study(Path(sys.argv[1]), Path(sys.argv[2])), is_small=False)))
