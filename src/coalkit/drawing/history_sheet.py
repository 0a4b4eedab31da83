"""The page on which a dated history is drawn, with its time axis, names and key."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coalkit.arrays import Floats
from coalkit.drawing.history_scales import SizeScale, TimeScale
from coalkit.drawing.style import LIGHT_GREY, new_figure
from coalkit.drawing.tree import INCHES_PER_LETTER
from coalkit.formats.rounding import format_number

TOP = 1.16
"""The height at which the root's deme has faded out."""
TEXT_SIZE = 9
_MOST_UPRIGHT = 9
_TICK_GAP = 0.08
_FILLED_SHARE = 0.72
"""Of a lane, by the widest deme."""
# In inches.
_WIDTH = 7.0
_WIDEST_LANE = 1.1
_EDGE = 0.15
_DIGIT = 0.078
_LEGEND = 0.4
_SWATCH_LENGTH = 0.16


class Sheet:
    """Places are given as a lane and a height.

    Time runs down the page if the names fit side by side below it. Otherwise it runs to the right, and the
    names form a column.
    """

    def __init__(self, names: Sequence[str], breadth: float, time: TimeScale) -> None:
        self._time = time
        tick_inches = _DIGIT * max(len(format_number(age)) for age in time.ticks(_TICK_GAP))
        name_inches = INCHES_PER_LETTER * max(map(len, names))
        lane = min(_WIDEST_LANE, (_WIDTH - 1.2) / breadth)
        self.is_upright = len(names) <= _MOST_UPRIGHT and name_inches <= lane
        self.lane_inches = lane if self.is_upright else float(np.clip(8 / breadth, 0.15, 0.55))
        self.name_size = min(10.0, 52 * self.lane_inches)
        across = breadth * self.lane_inches
        if self.is_upright:
            width, height, left, right, below = max(across, 4.2), 4.0, 0.45 + tick_inches, _EDGE, 0.4
        else:
            width, height, left, right, below = _WIDTH - 1, across, 0.35, name_inches + 0.3, 0.65
        self._is_tall = height > 8
        above = _LEGEND + 0.25 * self._is_tall
        self._key_inches = 0.55 if self.is_upright else 0.2 + _FILLED_SHARE * self.lane_inches
        size = np.array([left + width + right, self._key_inches + below + height + above])
        self.figure = new_figure(*size)
        # The key shows true widths, so the axes must keep their size in inches.
        self.figure.set_layout_engine("none")
        self.axes = self.figure.add_axes(
            np.array([left, self._key_inches + below, width, height]) / [*size, *size]
        )
        if self.is_upright:
            spare = (width / lane - breadth) / 2
            self.axes.set(xlim=(-spare - 0.1, breadth + spare + 0.1), ylim=(0, TOP), xticks=[])
            self.lane_inches = width / (breadth + 2 * spare + 0.2)
        else:
            self.axes.set(xlim=(TOP, 0), ylim=(breadth, 0), yticks=[])
        self.axes.spines[:].set_visible(False)

    def points(self, lanes: ArrayLike, heights: ArrayLike) -> Floats:
        """In the axes' coordinates, shaped (points, 2)."""
        points = np.column_stack(np.broadcast_arrays(lanes, heights))
        return points if self.is_upright else points[:, ::-1]

    def line(self, lanes: ArrayLike, heights: ArrayLike, **style: Any) -> None:
        self.axes.plot(*self.points(lanes, heights).T, **style)

    def fill(self, lanes: ArrayLike, heights: ArrayLike, **style: Any) -> None:
        self.axes.fill(*self.points(lanes, heights).T, **style)

    def arrow(self, lanes: ArrayLike, height: ArrayLike, colour: str, width: float, layer: float) -> None:
        tail, head = map(tuple, self.points(lanes, height))
        style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": 0, "shrinkB": 0}
        self.axes.annotate(
            "", head, tail, arrowprops=style, size=min(11, 45 * self.lane_inches), zorder=layer
        )

    def half_width(self, share: float) -> float:
        """In lanes, of a deme with this share of the greatest width."""
        return _FILLED_SHARE * share / 2

    def write_name(self, name: str, lane: float, **style: Any) -> None:
        offset, across, up = ((0, -6), "center", "top") if self.is_upright else ((6, 0), "left", "center")
        self.axes.annotate(
            name,
            tuple(self.points(lane, 0)[0]),
            offset,
            textcoords="offset points",
            ha=across,
            va=up,
            size=self.name_size,
            annotation_clip=False,
            **style,
        )

    def draw_time_axis(self, title: str) -> None:
        time = self._time
        axis = self.axes.yaxis if self.is_upright else self.axes.xaxis
        ticks = time.ticks(_TICK_GAP if self.is_upright else 0.025 + 0.014 * len(format_number(time.oldest)))
        axis.set_ticks(time.height(ticks), [format_number(age, 3) for age in ticks], size=TEXT_SIZE)
        axis.set_label_text(title + ("" if time.kind == "linear" else f" ({time.kind} scale)"))
        axis.grid(color=LIGHT_GREY, lw=0.4)
        self.axes.set_axisbelow(True)
        spine = self.axes.spines["left" if self.is_upright else "bottom"]
        spine.set(visible=True, bounds=(0, 1))
        if self._is_tall:
            self.axes.tick_params(top=True, labeltop=True, labelsize=TEXT_SIZE)

    def draw_key(self, sizes: SizeScale, title: str, style: Mapping[str, Any]) -> None:
        """Example sizes below the history, and the labelled marks above it."""
        width, height = self.figure.get_size_inches()
        key = self.figure.add_axes((0, 0, 1, self._key_inches / height), xlim=(0, width))
        key.set_ylim(-self._key_inches / 2, self._key_inches / 2)
        key.set_axis_off()
        key.text(0.35, 0, title, va="center", size=TEXT_SIZE)
        start = 1.3
        for size in sizes.examples():
            breadth = 2 * self.half_width(sizes.width(size)) * self.lane_inches
            across, up = (breadth, _SWATCH_LENGTH) if self.is_upright else (_SWATCH_LENGTH, breadth)
            label = format_number(size)
            key.bar(start, up, across, -up / 2, align="edge", clip_on=False, **style)
            key.text(start + across + 0.05, 0, label, va="center", size=TEXT_SIZE)
            start += across + 0.2 + _DIGIT * len(label)
        handles, labels = self.axes.get_legend_handles_labels()
        marks = dict(zip(labels, handles, strict=True))
        self.figure.legend(
            marks.values(), marks, loc="upper center", ncols=4, frameon=False, fontsize=8.5, columnspacing=1.2
        )
