"""An admixture graph: its major tree to scale, and an arrow for each minor parent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from coalkit.arrays import Floats
from coalkit.drawing.canvas import Canvas
from coalkit.drawing.graph_layout import Backbone, Course, backbone, route_arrows
from coalkit.drawing.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from coalkit.drawing.tips import PLAIN, TipStyle
from coalkit.drawing.tree import branch_lines
from coalkit.formats.rounding import format_percent
from coalkit.models.branch import WEAK_SUPPORT, Admixture, Branch, format_support
from coalkit.models.clade_names import CladeNames
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import to_named

# Red comes last, because it also marks a clade's weak support.
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)
_WEAK_LINE = (0, (0.1, 1.8))
_KEY_ROW_INCHES = 0.18


def draw_graph(
    graph: PopulationGraph,
    names: Sequence[str],
    admixture: Sequence[Admixture],
    branches: Sequence[Branch] = (),
    *,
    unit: str = "Coalescent units",
    root_support: float | None = None,
    root_is_arbitrary: bool = False,
    style: TipStyle = PLAIN,
    clade_names: CladeNames | None = None,
) -> Figure:
    """`admixture` is in the order of `graph.pulses()`, and `branches` describe `graph.major_tree()`.

    An arrow is dotted if its admixture or its direction is weakly supported. If its proportion cannot be
    identified, it is also faint and bears no number. A key below the axis gives the intervals and supports.
    """
    bit = {name: 1 << number for number, name in enumerate(names)}
    by_clade = {sum(bit[name] for name in branch.populations): branch for branch in branches}
    unknown = {clade for clade, branch in by_clade.items() if branch.length is None}
    frame = backbone(graph, names, unknown, untangles=not style.table)
    clade_names = clade_names or CladeNames(to_named(graph.major_tree(), names), ())
    numerals = {sum(map(bit.__getitem__, clade)): numeral for clade, numeral in clade_names.numerals.items()}
    canvas = Canvas(frame.tree, unit, style, _KEY_ROW_INCHES * len(admixture))
    column = canvas.set_reach(canvas.depth)
    for leaf, name in canvas.names.items():
        if not frame.populations[leaf]:
            name.set(color=GREY, style="italic")
    inches = np.array([canvas.width / column, canvas.row_inches])
    supports = {clade: branch.support for clade, branch in by_clade.items()}
    supports[sum(bit.values())] = root_support
    boxes = _label_nodes(canvas, frame, supports, numerals, inches)

    points = np.stack([canvas.x, canvas.y], axis=1)
    lines = branch_lines(points, np.arange(len(points) - 1), frame.tree.parent[:-1])
    bounds = np.array([sorted(canvas.axes.get_xlim()), sorted(canvas.axes.get_ylim())]).T
    label_size = np.array([3.3, 1.5]) * canvas.text_size / 72
    routes = route_arrows(points[frame.arrows] * inches, lines * inches, boxes, bounds * inches, label_size)
    key = []
    for number, (pulse, ends, route) in enumerate(zip(admixture, points[frame.arrows], routes, strict=True)):
        colour = _COLOURS[number % len(_COLOURS)]
        _draw_arrow(canvas, pulse, ends, Course(route.control / inches, route.label / inches), colour)
        key.append(Line2D([], [], color=colour, lw=1.8, dash_capstyle="round", **_line(pulse)))
    if any(map(_is_weak, admixture)):
        label = f"Admixture or direction with support under {WEAK_SUPPORT}"
        canvas.axes.plot([], [], color=INK, lw=1.8, linestyle=_WEAK_LINE, dash_capstyle="round", label=label)
    canvas.finish(root_is_arbitrary)
    if key:
        legend = canvas.figure.legend(
            key,
            [_describe(pulse, clade_names, style) for pulse in admixture],
            loc="outside lower left",
            frameon=False,
            fontsize=8.5,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return canvas.figure


def _label_nodes(
    canvas: Canvas,
    frame: Backbone,
    supports: dict[int, float | None],
    numerals: dict[int, str],
    inches: Floats,
) -> Floats:
    """Return the boxes that the labels take, in inches."""
    boxes, half = [], canvas.text_size / 2
    for node, children in enumerate(frame.tree.children()):
        if sum(bool(frame.populations[child]) for child in children) > 1:
            clade = frame.populations[node]
            reach = canvas.label_node(node, supports.get(clade), numerals.get(clade))
            start = np.array([canvas.x[node], canvas.y[node]]) * inches
            boxes.append(start + np.array([[3, -half], [reach, half]]) / 72)
    return np.array(boxes).reshape(-1, 2, 2)


def _draw_arrow(canvas: Canvas, pulse: Admixture, ends: Floats, route: Course, colour: str) -> None:
    path = Path([ends[0], route.control, ends[1]], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
    line = _line(pulse)
    shaft = FancyArrowPatch(path=path, arrowstyle="-", lw=1.8, capstyle="round", **line)
    # The head is drawn apart, because a dotted outline would fray it.
    head = FancyArrowPatch(path=path, arrowstyle="-|>", lw=0, mutation_scale=15, alpha=line["alpha"])
    for part in (shaft, head):
        part.set(color=colour, zorder=2.5)
        canvas.axes.add_artist(part)
    canvas.axes.plot(*ends[0], "o", color=colour, markersize=4, zorder=2.6)
    if pulse.has_proportion:
        frame = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour, "linewidth": 1}
        label = canvas.write(
            f"{format_percent(pulse.proportion)}%", route.label[0], route.label[1], (0, 0), INK
        )
        label.set(ha="center", bbox=frame)


def _line(pulse: Admixture) -> dict[str, Any]:
    is_solid = pulse.has_proportion and not _is_weak(pulse)
    return {"linestyle": "-" if is_solid else _WEAK_LINE, "alpha": 1 if pulse.has_proportion else 0.5}


def _is_weak(pulse: Admixture) -> bool:
    return any(each is not None and each < WEAK_SUPPORT for each in (pulse.support, pulse.direction_support))


def _describe(pulse: Admixture, names: CladeNames, style: TipStyle) -> str:
    low, high = pulse.interval
    interval = "" if low is None or high is None else f" ({format_percent(low)} to {format_percent(high)})"
    share = f"{format_percent(pulse.proportion)}%{interval}" if pulse.has_proportion else "An unknown share"
    target, source = (names.of(each, style.name) for each in (pulse.populations, pulse.minor_source))
    # Matplotlib hides a label that starts with an underscore, so a name does not come first.
    parts = [f"{share} into {target} from beside {source}"]
    for name, support in (("support", pulse.support), ("direction", pulse.direction_support)):
        if support is not None:
            parts.append(f"{name} {format_support(support)}")
    return "; ".join(parts)
