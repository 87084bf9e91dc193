"""The works that the methods paragraph can cite."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Citation:
    in_text: str
    reference: str


CITATIONS = {
    "forward": Citation(
        in_text="Kim et al. 2015",
        reference=(
            "Kim S, Lee K, Sun H (2015). Statistical selection strategy for risk and protective rare variants "
            "associated with complex traits. Journal of Computational Biology 22:1034-1043."
        ),
    ),
    "ccrs": Citation(
        in_text="Yazdani et al. 2015",
        reference=(
            "Yazdani A, Yazdani A, Boerwinkle E (2015). Rare variants analysis using penalization methods for whole "
            "genome sequence data. BMC Bioinformatics 16:405."
        ),
    ),
    "pset": Citation(
        in_text="Sun and Wang 2014",
        reference=(
            "Sun H, Wang S (2014). A power set based statistical selection procedure to locate susceptible rare "
            "variants associated with complex traits with sequencing data. Bioinformatics 30:2317-2323."
        ),
    ),
    "skat": Citation(
        in_text="Wu et al. 2011",
        reference=(
            "Wu MC, Lee S, Cai T, Li Y, Boehnke M, Lin X (2011). Rare-variant association testing for sequencing data "
            "with the sequence kernel association test. American Journal of Human Genetics 89:82-93."
        ),
    ),
    "skato": Citation(
        in_text="Lee et al. 2012",
        reference=(
            "Lee S, Wu MC, Lin X (2012). Optimal tests for rare variant effects in sequencing association studies. "
            "Biostatistics 13:762-775."
        ),
    ),
    "cast": Citation(
        in_text="Morgenthaler and Thilly 2007",
        reference=(
            "Morgenthaler S, Thilly WG (2007). A strategy to discover genes that carry multi-allelic or mono-allelic "
            "risk for common diseases: a cohort allelic sums test (CAST). Mutation Research 615:28-56."
        ),
    ),
    "collapse": Citation(
        in_text="Li and Leal 2008",
        reference=(
            "Li B, Leal SM (2008). Methods for detecting associations with rare variants for common diseases: "
            "application to analysis of sequence data. American Journal of Human Genetics 83:311-321."
        ),
    ),
    "acat": Citation(
        in_text="Liu et al. 2019",
        reference=(
            "Liu Y, Chen S, Li Z, Morrison AC, Boerwinkle E, Lin X (2019). ACAT: a fast and powerful p value "
            "combination method for rare-variant analysis in sequencing studies. American Journal of Human Genetics "
            "104:410-421."
        ),
    ),
    "sparse_pca": Citation(
        in_text="Witten et al. 2009",
        reference=(
            "Witten DM, Tibshirani R, Hastie T (2009). A penalized matrix decomposition, with applications to sparse "
            "principal components and canonical correlation analysis. Biostatistics 10:515-534."
        ),
    ),
    "sequential_stopping": Citation(
        in_text="Besag and Clifford 1991",
        reference="Besag J, Clifford P (1991). Sequential Monte Carlo p-values. Biometrika 78:301-304.",
    ),
    "firth": Citation(
        in_text="Firth 1993",
        reference="Firth D (1993). Bias reduction of maximum likelihood estimates. Biometrika 80:27-38.",
    ),
    "fdr": Citation(
        in_text="Benjamini and Hochberg 1995",
        reference=(
            "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach "
            "to multiple testing. Journal of the Royal Statistical Society B 57:289-300."
        ),
    ),
    "regenie": Citation(
        in_text="Mbatchou et al. 2021",
        reference=(
            "Mbatchou J, Barnard L, Backman J, et al. (2021). Computationally efficient whole-genome regression for "
            "quantitative and binary traits. Nature Genetics 53:1097-1103."
        ),
    ),
}
