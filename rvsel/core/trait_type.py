"""The families of traits."""

from enum import StrEnum


class TraitType(StrEnum):
    """Selects the class of a trait's null model. The values are those of `type` in PREFIX.run.json."""

    QUANTITATIVE = "quantitative"
    BINARY = "binary"
    SURVIVAL = "survival"

    @property
    def outcome_labels(self) -> tuple[str, str]:
        """What messages call the samples whose value is 1, and those whose value is 0."""
        return ("events", "censored") if self is TraitType.SURVIVAL else ("cases", "controls")
