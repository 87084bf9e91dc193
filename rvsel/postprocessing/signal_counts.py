"""Classify and count a trait's independent signals by the frequency of their lead variants."""

from collections.abc import Iterable

from rvsel.finemapping.joint import SignalAnswer

RARE = "rare"
COMMON = "common"


def classify_frequency(signal: SignalAnswer, max_maf: float) -> str:
    """Return `RARE` if the lead's minor allele frequency is at most `max_maf`, and otherwise `COMMON`."""
    lead = signal.groups[0]
    return RARE if lead.variants.maf[lead.indexes[signal.lead_member]] <= max_maf else COMMON


def count_signals(signals: Iterable[SignalAnswer], max_maf: float) -> dict[str, int]:
    """Return the number of `signals` in each frequency class."""
    classes = [classify_frequency(signal, max_maf) for signal in signals]
    return {name: classes.count(name) for name in (RARE, COMMON)}
