"""Write the score and covariance files of RAREMETALWORKER and rvtests from a dense matrix of doses."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import statsmodels.api as sm

FILE_SUFFIXES = {
    "raremetalworker": (".singlevar.score.txt", ".singlevar.cov.txt"),
    "rvtests": (".MetaScore.assoc.gz", ".MetaCov.assoc.gz"),
}


@dataclass(frozen=True)
class DenseStudy:
    sites: list[tuple[str, int, str, str]]  # contig, position, REF and ALT
    alt_doses: np.ndarray  # samples by sites; NaN for a missing call
    covariate: np.ndarray
    trait: np.ndarray

    def take_sites(self, indexes):
        return DenseStudy([self.sites[i] for i in indexes], self.alt_doses[:, indexes], self.covariate, self.trait)

    def compute_scores(self, dialect):
        """Return U and V before any division by the residual variance, and that variance, or None if it is logistic."""
        doses = np.where(np.isnan(self.alt_doses), np.nanmean(self.alt_doses, axis=0), self.alt_doses)
        design = sm.add_constant(self.covariate)
        if dialect == "rvtests" and len(set(self.trait)) == 2:
            status = self.trait - self.trait.min()
            probability = sm.GLM(status, design, sm.families.Binomial()).fit().fittedvalues
            residual = status - probability
            weight = probability * (1 - probability)
            residual_variance = None
        else:
            residual = sm.OLS(self.trait, design).fit().resid
            weight = np.ones(len(residual))
            residual_variance = np.mean(residual**2)
        # RAREMETALWORKER only centres the doses.
        basis = design if dialect == "rvtests" else design[:, :1]
        adjusted = doses - basis @ np.linalg.solve(basis.T * weight @ basis, basis.T * weight @ doses)
        return doses.T @ residual, adjusted.T * weight @ adjusted, residual_variance


def write_study(prefix, study, dialect, *, window=1000, trait_name="LDL", inverse_normal="OFF"):
    """Return the paths of the score file and of the covariance file."""
    scores, covariance, residual_variance = study.compute_scores(dialect)
    scores = scores / (residual_variance or 1)
    covariance = covariance / (residual_variance or 1)
    sample_count = len(study.trait)
    is_polymorphic = np.nanstd(study.alt_doses, axis=0) > 0
    is_logistic = residual_variance is None
    quantiles = np.quantile(study.trait, [0, 0.25, 0.5, 0.75, 1], method="lower")
    summary = _join_numbers([*quantiles, study.trait.mean(), study.trait.var(ddof=1)], "\t")
    shared_lines = [f"##AnalyzedSamples={sample_count}", "##Covariates=age", f"##InverseNormal={inverse_normal}"]
    if dialect == "rvtests":
        preface = ["##ProgramName=Rvtests", *shared_lines, "##TraitSummary\tmin", f"##Trait\t{summary}"]
        variance_line = "## - Sigma2\tNA\tNA" if is_logistic else f"## - Sigma2\t{residual_variance:g}\tNA"
        score_lines = [*preface, variance_line, "CHROM\tPOS\tREF\tALT\tN_INFORMATIVE\tAF"]
        covariance_lines = [*preface, "CHROM\tSTART_POS\tEND_POS\tNUM_MARKER\tMARKER_POS\tCOV"]
    else:
        preface = [
            "##ProgramName=RareMetalWorker",
            *shared_lines,
            "##TraitSummaries\tmin",
            f"##{trait_name}\t{summary}",
        ]
        variance_line = f"##Sigma_e2_Hat\t{residual_variance:g}"
        score_lines = [*preface, variance_line, "#CHROM\tPOS\tREF\tALT\tN_INFORMATIVE\tFOUNDER_AF\tALL_AF"]
        covariance_lines = [preface[0], "#CHROM\tCURRENT_POS\tMARKERS_IN_WINDOW\tCOV_MATRICES"]
    score_lines[-1] += "\tINFORMATIVE_ALT_AC\tCALL_RATE\tHWE_PVALUE\tN_REF\tN_HET\tN_ALT"
    score_lines[-1] += "\tU_STAT\tSQRT_V_STAT\tALT_EFFSIZE\tPVALUE"

    is_case = study.trait == study.trait.max()
    groups = [slice(None), is_case, ~is_case] if is_logistic else [slice(None)]
    for j, (contig, position, ref, alt) in enumerate(study.sites):
        counts = [_count_genotypes(study.alt_doses[group, j], dialect) for group in groups]
        count_cells = [_join_numbers(values, ":") for values in zip(*counts, strict=True)]
        statistics = f"{scores[j]:g}\t{covariance[j, j] ** 0.5:g}\t0\t1" if is_polymorphic[j] else "NA\tNA\tNA\tNA"
        score_lines.append("\t".join([contig, str(position), ref, alt, str(sample_count), *count_cells, statistics]))
        if not is_polymorphic[j]:
            continue
        partners = [
            k
            for k, site in enumerate(study.sites)
            if k >= j and is_polymorphic[k] and site[0] == contig and site[1] <= position + window
        ]
        positions = ",".join(str(study.sites[k][1]) for k in partners)
        values = _join_numbers(covariance[j, partners] / sample_count, ",")
        if dialect == "rvtests":
            values += ":0.01,0.02:0.2,0.1,0.3" if is_logistic else ""
            end = study.sites[partners[-1]][1]
            covariance_lines.append(f"{contig}\t{position}\t{end}\t{len(partners)}\t{positions}\t{values}")
        else:
            covariance_lines.append(f"{contig}\t{position}\t{positions},\t{values},")
    if dialect == "raremetalworker":
        score_lines.append("#Genomic control for additive model is: 1")
    paths = [Path(f"{prefix}{suffix}") for suffix in FILE_SUFFIXES[dialect]]
    for path, lines in zip(paths, (score_lines, covariance_lines), strict=True):
        data = "".join(f"{line}\n" for line in lines).encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return paths


def _count_genotypes(doses, dialect):
    """Return the numbers from the frequencies to N_ALT."""
    called = doses[~np.isnan(doses)]
    genotype_counts = np.bincount(np.digitize(called, [2 / 3, 4 / 3]), minlength=3)
    if dialect == "raremetalworker" and (called % 1).any():
        genotype_counts[:] = 0
    frequencies = [called.mean() / 2] * (1 if dialect == "rvtests" else 2)
    return [*frequencies, called.sum(), len(called) / len(doses), 1, *genotype_counts]


def _join_numbers(numbers, separator):
    return separator.join(f"{number:g}" for number in numbers)
