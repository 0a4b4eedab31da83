"""Where the parts of a dated history go: each deme's lane, each age's height and each size's width."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from coalkit.arrays import Floats
from coalkit.drawing.tips import TipStyle
from coalkit.models.dated_history import DatedPulse, Deme, oldest_first

_UNSAMPLED_LANE = 0.4
"""Beside a tip's, which is 1."""
_MOST_LINEAR, _MOST_SQUARE_ROOT = 8, 150
"""The ratio of the oldest split's age to the youngest's, up to which an axis is of that kind."""
_WIDEST_OVER_NARROWEST = 7


def lanes(demes: Sequence[Deme], pulses: Sequence[DatedPulse], style: TipStyle) -> tuple[Floats, float]:
    """The middle of each deme, and the breadth of them all.

    An ancestor stands in the gap between its two clades. An unsampled deme runs outside the clade that it
    leaves, on the side of its destination. So no two demes cross.
    """
    goes_first = dict.fromkeys(range(len(demes)), False)
    backwards = sorted(range(len(demes)), key=style.places([each.populations for each in demes]).__getitem__)[
        ::-1
    ]
    first_children = {demes[number].parent: number for number in backwards if demes[number].populations}
    goes_first |= dict.fromkeys(first_children.values(), True)
    rank: dict[int | None, int] = {deme: place for place, deme in enumerate(_in_order(demes, goes_first))}
    for source, destination in (pulse.demes for pulse in pulses):
        goes_first[source] = rank[destination] < rank[demes[source].parent]
    order = _in_order(demes, goes_first)
    breadths = np.array([{0: _UNSAMPLED_LANE, 1: 1}.get(len(demes[each].populations), 0) for each in order])
    middles = np.empty(len(demes))
    middles[order] = breadths.cumsum() - breadths / 2
    return middles, float(breadths.sum())


def _in_order(demes: Sequence[Deme], goes_first: dict[int, bool]) -> list[int]:
    """Each deme is put right beside its parent, and so pushes those that left earlier outwards."""
    order: list[int] = []
    for number in oldest_first(demes):
        parent = demes[number].parent
        order.insert(0 if parent is None else order.index(parent) + (not goes_first[number]), number)
    return order


class TimeScale(NamedTuple):
    """Takes an age to a height, which is 0 at present and 1 at `oldest`."""

    kind: str
    youngest: float
    oldest: float

    @classmethod
    def of(cls, ages: Sequence[float], oldest: float) -> "TimeScale":
        """One that keeps the youngest of the splits' `ages` clear of the present."""
        ratio = max(ages) / min(ages)
        kind = "linear" if ratio <= _MOST_LINEAR else "square-root" if ratio <= _MOST_SQUARE_ROOT else "log"
        return cls(kind, min(ages), oldest)

    def height(self, age: ArrayLike) -> Floats:
        shares = np.asarray(age) / self.oldest
        if self.kind == "log":
            # It turns linear below the youngest split, so as to reach the present.
            stretch = 2 * self.oldest / self.youngest
            return np.arcsinh(stretch * shares) / math.asinh(stretch)
        return shares if self.kind == "linear" else np.sqrt(shares)

    def ticks(self, gap: float) -> list[float]:
        """Round ages whose heights are at least `gap` apart."""
        if self.kind == "linear":
            even = MaxNLocator(min(int(1 / gap), 8), steps=[1, 2, 5, 10]).tick_values(0, self.oldest)
            return [float(age) for age in even if age <= self.oldest]
        powers = 10.0 ** (math.floor(math.log10(self.oldest)) - np.arange(8))
        ticks = [0.0]
        for age in np.outer([1, 5, 2, 3, 8, 1.5], powers).ravel().tolist():
            if age <= self.oldest and np.abs(self.height(ticks) - self.height(age)).min() >= gap:
                ticks.append(age)
        return sorted(ticks)


class SizeScale(NamedTuple):
    """Takes a size to a width, which is 1 for the largest. A power keeps the smallest from vanishing."""

    largest: float
    spread: float
    """The largest size over that which has the least width."""

    @classmethod
    def of(cls, sizes: Sequence[float]) -> "SizeScale":
        return cls(max(sizes), max(max(sizes) / min(sizes), _WIDEST_OVER_NARROWEST))

    def width(self, size: float) -> float:
        return float((size / self.largest) ** math.log(_WIDEST_OVER_NARROWEST, self.spread))

    def examples(self) -> list[float]:
        """For a key. They are rounded down, so that none is wider than the widest deme."""
        sizes = np.geomspace(self.largest / self.spread, self.largest, 3)
        powers = 10 ** np.floor(np.log10(sizes))
        return list(np.floor(sizes / powers) * powers)
