"""A dated history against a time axis, with sizes as widths."""

import itertools
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from coalkit.drawing.history_scales import SizeScale, TimeScale, lanes
from coalkit.drawing.history_sheet import TOP, Sheet
from coalkit.drawing.style import BLUE, GREEN, GREY, INK, NUMERAL, ORANGE, PURPLE, RED
from coalkit.drawing.tips import TipStyle
from coalkit.formats.rounding import format_percent
from coalkit.models.branch import format_support
from coalkit.models.clade_names import Clade
from coalkit.models.dated_history import DatedPulse, Deme, Interval, Migration, Populations, Split

_DEME = {"facecolor": "#c9dfee", "edgecolor": BLUE, "lw": 0.7}
_UNSIZED = {"facecolor": "white", "edgecolor": BLUE, "lw": 0.7, "linestyle": "--", "label": "Size unknown"}
_PULSE_COLOURS = (RED, "#5e3c99", PURPLE, ORANGE, "#8c510a")
"""Blue is for the demes, and green for migration."""
_LIGHT_GREEN = "#66c5ab"
_FURTHEST_INTERVAL = 1.6
"""The axis ends at this many times the root's age at most, so that one interval cannot shrink the rest."""
_FADING_STEPS = 24
_ARROW_PAIRS = 9
"""Of migration that lasts for the whole axis."""


def draw_history(
    demes: Sequence[Deme],
    splits: Sequence[Split],
    pulses: Sequence[DatedPulse],
    migration: Sequence[Migration],
    *,
    unsized: Collection[Populations],
    age_title: str,
    size_title: str,
    style: TipStyle,
    numerals: Mapping[Clade, str],
) -> Figure:
    """`splits` have the oldest first. The tips in `unsized` are drawn hollow, and of one width."""
    history = _History(demes, splits, pulses, unsized, style)
    colours = dict(zip((pulse.demes[0] for pulse in pulses), itertools.cycle(_PULSE_COLOURS)))
    for number, deme in enumerate(demes):
        if deme.populations:
            history.draw_deme(number)
        else:
            history.draw_unsampled(number, colours.get(number, GREY))
    history.fade_root()
    for split in splits:
        history.draw_split(split, numerals.get(Clade(split.populations)))
    for pulse in pulses:
        history.draw_pulse(pulse, colours[pulse.demes[0]])
    for flow in migration:
        stronger = max(each.rate for each in migration if set(each.demes) == set(flow.demes))
        history.draw_migration(flow, flow.rate / stronger)
    history.sheet.draw_time_axis(age_title)
    history.sheet.draw_key(history.sizes, size_title, _DEME)
    return history.sheet.figure


class _History:
    def __init__(
        self,
        demes: Sequence[Deme],
        splits: Sequence[Split],
        pulses: Sequence[DatedPulse],
        unsized: Collection[Populations],
        style: TipStyle,
    ) -> None:
        self._demes, self._unsized, self._style = demes, unsized, style
        self._number = {deme.populations: number for number, deme in enumerate(demes)}
        self._lanes, breadth = lanes(demes, pulses, style)
        root = splits[0]
        reach = min(root.interval[1], _FURTHEST_INTERVAL * root.age)
        departures = [deme.start for deme in demes if deme.parent is not None]
        self.time = TimeScale.of([each.age for each in splits], max(reach, 1.05 * max(departures)))
        sizes = [
            epoch.size
            for deme in demes
            if deme.populations and deme.populations not in unsized
            for epoch in deme.epochs
            if self.time.height(epoch.end) < TOP
        ]
        # Gene trees may tell no size at all.
        self.sizes = SizeScale.of(sizes or [demes[-1].epochs[-1].size])
        names = [style.name(deme.populations[0]) for deme in demes if len(deme.populations) == 1]
        self.sheet = Sheet(names, breadth, self.time)
        self._bar_width = min(2.2, 10 * self.sheet.lane_inches)

    def _half_width(self, number: int, age: float) -> float:
        deme = self._demes[number]
        if not deme.populations:
            return 0.0
        size = next((each.size for each in deme.epochs if each.end <= age), deme.epochs[-1].size)
        return self.sheet.half_width(0.3 if deme.populations in self._unsized else self.sizes.width(size))

    def _edge(self, number: int, age: float, toward: int) -> float:
        """The side of one deme that faces another."""
        side = np.sign(self._lanes[toward] - self._lanes[number])
        return float(self._lanes[number] + side * self._half_width(number, age))

    def draw_deme(self, number: int) -> None:
        deme, lane = self._demes[number], self._lanes[number]
        epochs = [each for each in deme.epochs if self.time.height(each.end) < TOP]
        ends = self.time.height([deme.start, *(each.end for each in epochs)]).clip(max=TOP)
        heights = ends.repeat(2)[1:-1]
        halves = np.repeat([self._half_width(number, each.end) for each in epochs], 2)
        style = _UNSIZED if deme.populations in self._unsized else _DEME
        self.sheet.fill(
            [*(lane - halves), *(lane + halves[::-1])], [*heights, *heights[::-1]], zorder=2, **style
        )
        if deme.parent is not None:
            self.sheet.line([lane, self._lanes[deme.parent]], ends[0], color=BLUE, lw=1.1, zorder=2.1)
        if len(deme.populations) == 1:
            (tip,) = deme.populations
            self.sheet.write_name(self._style.name(tip), lane, **self._style.text(tip))
            self.sheet.line(lane, [0, ends[-1]], color=GREY, lw=0.8, linestyle=":")

    def fade_root(self) -> None:
        """Each veil adds the same amount of white."""
        sides = self._lanes[np.argmax([deme.start for deme in self._demes])] + np.array([-0.6, 0.6])
        for step, height in enumerate(np.linspace(1, TOP, _FADING_STEPS, endpoint=False)):
            heights = [height, TOP + 0.01, TOP + 0.01, height]
            alpha = 1 / (_FADING_STEPS - step)
            self.sheet.fill(sides.repeat(2), heights, color="white", alpha=alpha, lw=0, zorder=2.2)

    def draw_unsampled(self, number: int, colour: str) -> None:
        """As a line, because the data say little of its size."""
        deme, lane = self._demes[number], self._lanes[number]
        assert deme.parent is not None, "the root's deme has all the tips below it"
        heights = self.time.height([deme.start, deme.start, deme.end])
        course = [self._edge(deme.parent, deme.start, number), lane, lane]
        self.sheet.line(course, heights, color=colour, lw=1.1, linestyle=(0, (2, 1)), zorder=3)
        self.sheet.line(course[0], heights[0], color=colour, marker="o", ms=1.6 * self._bar_width, zorder=3)

    def draw_split(self, split: Split, numeral: str | None) -> None:
        lane = self._lanes[self._number[split.populations]]
        self._draw_interval(lane, split.interval, INK, "95% interval")
        height = self.time.height(split.age)
        self.sheet.line(lane, height, color=INK, marker="o", ms=2 * self._bar_width, mew=0, zorder=4)
        x, y = self.sheet.points(lane, height)[0]
        if split.is_weak:
            self.sheet.axes.annotate(
                format_support(split.support or 0),
                (x, y),
                (7, 3),
                textcoords="offset points",
                size=7.5,
                color=RED,
                bbox={"boxstyle": "round,pad=0.1", "facecolor": "white", "lw": 0, "alpha": 0.8},
                zorder=5,
            )
        if numeral is not None:
            self.sheet.axes.text(x, y, numeral, ha="center", va="center", size=7.5, zorder=5, **NUMERAL)

    def _draw_interval(self, lane: float, interval: Interval, colour: str, label: str | None) -> None:
        low, high = self.time.height(interval)
        if high > low:
            style = {"color": colour, "alpha": 0.55, "zorder": 3.5, "solid_capstyle": "butt"}
            self.sheet.line(lane, [low, min(high, 1)], lw=self._bar_width, label=label, **style)
        if high > 1 + 1e-9:
            self.sheet.arrow(lane, [1, 1.05], colour, 0.8, 3.5)

    def draw_pulse(self, pulse: DatedPulse, colour: str) -> None:
        source, destination = pulse.demes
        lane, height = self._lanes[source], self.time.height(pulse.age)
        head = self._edge(destination, pulse.age, source)
        self.sheet.arrow([lane, head], height, colour, 1.3, 3)
        self.sheet.line([], [], color=RED, lw=1.3, label="Pulse")
        self._draw_interval(lane, pulse.interval, colour, None)
        upright = self.sheet.is_upright
        self.sheet.axes.annotate(
            f"{format_percent(pulse.proportion)}%",
            tuple(self.sheet.points((lane + head) / 2, height)[0]),
            (0, -5) if upright else (5, 0),
            textcoords="offset points",
            ha="center" if upright else "left",
            va="top" if upright else "center",
            size=8.5,
            color=colour,
            bbox={"boxstyle": "round,pad=0.12", "facecolor": "white", "lw": 0, "alpha": 0.9},
            zorder=5,
        )

    def draw_migration(self, flow: Migration, strength: float) -> None:
        """The two directions take turns along the span. `strength` is the share of the stronger's rate."""
        source, destination = flow.demes
        low, high = self.time.height([flow.end, flow.start])
        count = max(round(_ARROW_PAIRS * (high - low)), 1)
        shares = (np.arange(count) + (0.28 if source < destination else 0.72)) / count
        grid = np.linspace(flow.end, flow.start, 1000)
        for height in low + shares * (high - low):
            age = float(np.interp(height, self.time.height(grid), grid))
            ends = [self._edge(source, age, destination), self._edge(destination, age, source)]
            self.sheet.arrow(ends, height, _LIGHT_GREEN, 0.3 + 1.1 * strength, 1.5)
        sides = self._lanes[[source, source, destination, destination]]
        self.sheet.fill(sides, [low, high, high, low], color=GREEN, alpha=0.04, lw=0, zorder=1)
        self.sheet.line([], [], color=_LIGHT_GREEN, lw=1.3, label="Migration")
