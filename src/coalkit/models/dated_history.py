"""A history in units of time. Ages count back from the present, and each interval holds 95%."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from coalkit.models.branch import WEAK_SUPPORT

Interval = tuple[float, float]
Populations = tuple[str, ...]


@dataclass(frozen=True)
class Split:
    populations: Populations
    """The tips below it, in the major tree."""
    age: float
    interval: Interval
    support: float | None = None
    """For those tips as a clade. None for the root, and where the user or the spectra chose the clade."""

    @property
    def is_weak(self) -> bool:
        return self.support is not None and self.support < WEAK_SUPPORT


@dataclass(frozen=True)
class Size:
    populations: Populations
    """The tips below a branch of the major tree. All of them name the root's population."""
    size: float | None
    """The harmonic mean number of diploids along it. None for a tip of which only one copy was sampled."""
    interval: Interval | None


@dataclass(frozen=True)
class Epoch:
    start: float | None
    """Its older end. None for the oldest epoch of the root's population, which has no start."""
    end: float
    size: float
    interval: Interval


@dataclass(frozen=True)
class Deme:
    """A branch of the major tree, or an unsampled population that leads to a pulse."""

    populations: Populations
    """The tips below it in the major tree. An unsampled population has none."""
    parent: int | None
    """The number of the deme that it splits from, at the start of its oldest epoch."""
    epochs: tuple[Epoch, ...]
    """The oldest first."""

    @property
    def start(self) -> float:
        """Infinite for the root's."""
        return self.epochs[0].start or math.inf

    @property
    def end(self) -> float:
        return self.epochs[-1].end


def oldest_first(demes: Sequence[Deme]) -> list[int]:
    """Their numbers by their starts, so that each comes after its parent."""
    return sorted(range(len(demes)), key=lambda number: -demes[number].start)


@dataclass(frozen=True)
class DatedPulse:
    populations: Populations
    """The tips that have ancestry from it."""
    source: Populations
    """The tips that are nearest to where it came from."""
    proportion: float
    proportion_interval: Interval
    age: float
    interval: Interval
    source_age: float
    """When the source left the ancestors of those tips. It is never younger than the pulse."""
    support: float | None
    """As `infer` gives it. None if the user gave the graph."""
    demes: tuple[int, int]
    """The numbers of the unsampled source, which ends with the pulse, and of the destination."""


@dataclass(frozen=True)
class Migration:
    """One direction of a continuous exchange between two branches, for as long as both exist."""

    source: Populations
    destination: Populations
    rate: float
    """Forward in time: the share of the destination that arrives in each generation."""
    interval: Interval
    support: float
    """The chance that the two exchanged migrants, in either direction."""
    start: float
    end: float
    demes: tuple[int, int]
    """The numbers of the source and the destination."""
