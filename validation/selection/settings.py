"""The simulation settings in which selection is evaluated. The prior was tuned on `TUNING_SETTINGS` only."""

from dataclasses import dataclass

# The factors by which the small and the full run multiply the numbers of held-out genes and of scanned regions.
SMALL_SCALE = 0.25
FULL_SCALE = 2.0


@dataclass(frozen=True)
class GeneSetting:
    genotype_source: str  # "real", or "wright" or "exome", which have no LD
    sample_count: int
    variant_count: int
    causal_probability: float  # of each variant
    risk_probability: float  # that a causal variant raises the trait
    effect_distribution: str  # "paper", "equal", "equal variance", "rising", "normal", "log-normal" or "uniform"
    gamma: float  # the scale of the effects
    prevalence: float | None = None  # None for a quantitative trait

    @property
    def name(self) -> str:
        """The label in tables, the key in susie_results.tsv, and the source of the seed."""
        size = f"{self.sample_count:,} x {self.variant_count:,}"
        signs = "risk" if self.risk_probability == 1 else "mixed"
        effects = f"{self.effect_distribution} {self.gamma:g}"
        trait = "quantitative" if self.prevalence is None else f"{self.prevalence:.0%} cases"
        return f"{self.genotype_source} {size}, {self.causal_probability:.0%} {signs}, {effects}, {trait}"


# The values are the numbers of genes before the screen.
TUNING_SETTINGS = {
    GeneSetting("wright", 1000, 15, 0.33, 0.6, "paper", 0.3): 600,
    GeneSetting("wright", 1000, 15, 0.67, 0.5, "paper", 0.3): 500,
    GeneSetting("wright", 5000, 15, 0.33, 1, "paper", 0.2): 400,
    GeneSetting("wright", 50000, 15, 0.33, 0.6, "paper", 0.1): 100,
    GeneSetting("wright", 2000, 50, 0.1, 0.5, "normal", 0.5): 300,
    GeneSetting("wright", 5000, 200, 0.02, 0.5, "paper", 0.3): 200,
    GeneSetting("wright", 10000, 100, 0.5, 1, "equal", 0.12): 100,
    GeneSetting("wright", 5000, 30, 0.2, 1, "paper", 0.5, 0.05): 300,
    GeneSetting("wright", 2000, 15, 0.5, 0.5, "paper", 0.7, 0.5): 400,
    GeneSetting("exome", 20000, 100, 0.2, 0.7, "paper", 0.3): 100,
    GeneSetting("exome", 50000, 500, 0.05, 1, "log-normal", 0.3): 40,
    GeneSetting("exome", 20000, 60, 0.3, 1, "equal", 0.8, 0.02): 100,
    GeneSetting("real", 2504, 50, 0.1, 0.5, "paper", 0.5): 400,
    GeneSetting("real", 2504, 30, 0.5, 1, "paper", 0.3): 400,
    GeneSetting("real", 2504, 300, 0.03, 0.5, "equal", 0.6): 150,
    GeneSetting("real", 20000, 100, 0.2, 0.5, "uniform", 0.25): 100,
    GeneSetting("real", 10000, 50, 0.1, 1, "paper", 0.6, 0.1): 200,
    GeneSetting("real", 50000, 80, 0.08, 0.5, "log-normal", 0.25): 100,
    GeneSetting("real", 20000, 50, 0.2, 1, "paper", 0.4): 150,
    GeneSetting("real", 50000, 50, 0.1, 1, "equal", 0.8, 0.02): 100,
    GeneSetting("real", 100000, 60, 0.1, 0.5, "log-normal", 0.4): 80,
    GeneSetting("real", 100000, 40, 0.1, 1, "log-normal", 0.8, 0.02): 80,
}
HELD_OUT_SETTINGS = {
    GeneSetting("wright", 2000, 15, 0.33, 0.6, "paper", 0.3): 600,
    GeneSetting("wright", 2000, 15, 0.67, 0.5, "paper", 0.5): 500,
    GeneSetting("wright", 1000, 20, 0.15, 1, "paper", 0.5): 500,
    GeneSetting("wright", 3000, 40, 0.7, 1, "paper", 0.2): 250,
    GeneSetting("wright", 5000, 60, 0.2, 0.5, "rising", 0.25): 200,
    GeneSetting("wright", 10000, 25, 0.3, 0.7, "normal", 0.25): 200,
    GeneSetting("wright", 20000, 1000, 0.02, 0.5, "equal", 0.15): 30,
    GeneSetting("wright", 100000, 50, 0.1, 0.5, "log-normal", 0.06): 60,
    GeneSetting("wright", 1000, 20, 0.3, 1, "paper", 0.8, 0.3): 400,
    GeneSetting("wright", 20000, 40, 0.25, 0.6, "paper", 0.5, 0.02): 120,
    GeneSetting("exome", 5000, 40, 0.4, 0.5, "paper", 0.4): 250,
    GeneSetting("exome", 100000, 200, 0.1, 0.5, "equal variance", 0.06): 50,
    GeneSetting("exome", 100000, 1000, 0.3, 1, "paper", 0.15): 15,
    GeneSetting("exome", 100000, 200, 0.1, 1, "paper", 0.5, 0.01): 40,
    GeneSetting("real", 1000, 30, 0.2, 0.5, "paper", 0.6): 400,
    GeneSetting("real", 2504, 15, 0.7, 0.5, "paper", 0.5): 500,
    GeneSetting("real", 2504, 50, 0.05, 1, "log-normal", 0.6): 400,
    GeneSetting("real", 2504, 100, 0.2, 0.8, "paper", 0.35): 200,
    GeneSetting("real", 2504, 50, 0.15, 1, "paper", 0.9, 0.1): 400,
    GeneSetting("real", 10000, 1000, 0.02, 0.5, "paper", 0.3): 30,
    GeneSetting("real", 20000, 60, 0.1, 0.6, "equal", 0.5, 0.3): 120,
    GeneSetting("real", 100000, 100, 0.05, 0.5, "paper", 0.1): 50,
}
