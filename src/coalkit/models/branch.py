"""A branch of a population tree, with names and with its uncertainty."""

from dataclasses import dataclass

WEAK_SUPPORT = 0.9


@dataclass(frozen=True)
class Branch:
    populations: tuple[str, ...]
    """Those below the branch."""
    length: float | None
    """In coalescent units; None if the data cannot tell it, and then `note` says why."""
    interval: tuple[float | None, float | None] = (None, None)
    """A 95% interval. An end is None if it was not computed, or if the data set no limit."""
    support: float | None = None
    """From 0 to 1; None for a tip, for a clade that the outgroup dictates, or without resampling."""
    uncorrected_length: float | None = None
    """The maximum-likelihood length. It differs from `length` only for haplotypes."""
    note: str | None = None
    quartets: tuple[float, ...] | None = None
    """For gene trees: the shares of the quartets around the branch that have its topology, and each other
    one."""


def format_support(support: float) -> str:
    """Two decimals, but never rounded up to certainty."""
    return "1" if support == 1 else f"{min(support, 0.99):.2f}"


@dataclass(frozen=True)
class Admixture:
    """An admixed node of a graph, with names and with its uncertainty."""

    populations: tuple[str, ...]
    """Those below the admixed node."""
    major_source: tuple[str, ...]
    """The populations below the larger parent's other child."""
    minor_source: tuple[str, ...]
    proportion: float
    """The minor parent's share."""
    interval: tuple[float | None, float | None] = (None, None)
    """A 95% interval of the proportion."""
    support: float | None = None
    """That these populations are admixed, whatever their sources; None without resampling."""
    direction_support: float | None = None
    """That they are admixed from these two sources."""
    note: str | None = None
