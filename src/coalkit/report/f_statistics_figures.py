"""The figures of `fstats`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from coalkit.analyses.fstats.result import BranchFlow, FStatistic, FStatistics
from coalkit.analyses.fstats.stability import SIGNIFICANT
from coalkit.arrays import Floats
from coalkit.drawing.style import GREY, INK, LIGHT_GREY, RED, new_figure
from coalkit.drawing.tips import drawn_name
from coalkit.drawing.tree import INCHES_PER_LETTER, branch_lines, node_rows, top_to_bottom
from coalkit.formats.trees.newick import parse_newick
from coalkit.models.tree import Tree

MOST_ROWS = 25
"""Of statistics in one figure, so that it fits a page."""
_LONGEST_NAME = 24
_MOST_NUMBERED = 14
"""With more populations, a cell is too small for its number."""
_MOST_DRAWN_CELLS = 2500
"""More are kept as an image, or the file would be megabytes long."""


def fstats_figures(result: FStatistics) -> dict[str, Figure]:
    """Those for which there are values, by name."""
    figures = {}
    if fst := [each for each in result.fst if each.value is not None]:
        figures["fst"] = _fst_figure(fst)
    if f3 := [each for each in result.f3 or result.f3_scaled if each.z is not None]:
        figures["f3"] = _error_figure(_lowest(f3), "f3" if result.f3 else "Scaled f3", "{}; {}, {}")
    if d := [each for each in result.d if each.z is not None]:
        figures["d"] = _error_figure(_least_like_trees(d), "D", "{}, {}; {}, {}")
    if result.tree is not None:
        figures["f_branch"] = _branch_figure(parse_newick(result.tree), result.f_branch)
    return figures


def _lowest(f3: Sequence[FStatistic]) -> list[FStatistic]:
    """The targets take turns, or one mixed population would fill the figure."""
    seen: Counter[str] = Counter()
    turn = {}
    for each in sorted(f3, key=lambda each: each.z or 0):
        seen[each.populations[0]] += 1
        turn[each] = seen[each.populations[0]]
    return sorted(turn, key=turn.__getitem__)


def _least_like_trees(d: Sequence[FStatistic]) -> list[FStatistic]:
    """Two of a quartet's three pairings are far from 0 on any tree, and say nothing of gene flow."""
    by_size = sorted(d, key=lambda each: -abs(each.value or 0))
    nearest = {frozenset(each.populations): each for each in by_size}
    return sorted(nearest.values(), key=lambda each: -abs(each.z or 0))


def _error_figure(found: Sequence[FStatistic], name: str, layout: str) -> Figure:
    shown = found[:MOST_ROWS]
    labels = [layout.format(*(drawn_name(own, _LONGEST_NAME) for own in each.populations)) for each in shown]
    figure = new_figure(5 + INCHES_PER_LETTER * max(map(len, labels)), 0.9 + 0.21 * len(shown))
    axes = figure.subplots()
    value, error, z = np.array([(each.value, each.standard_error, each.z) for each in shown]).T
    colours = np.where((np.abs(z) if name == "D" else -z) > SIGNIFICANT, RED, INK).tolist()
    rows = np.arange(len(shown))
    axes.axvline(0, color=GREY, lw=0.8)
    axes.hlines(rows, value - SIGNIFICANT * error, value + SIGNIFICANT * error, colours, lw=1.2)
    axes.scatter(value, rows, 14, colours)
    axes.set_yticks(rows, labels, size=8.5, parse_math=False)
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel=f"{name} ({len(shown)} of {len(found):,})")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _fst_figure(fst: Sequence[FStatistic]) -> Figure:
    names = list(dict.fromkeys(name for each in fst for name in each.populations))
    number = {name: place for place, name in enumerate(names)}
    values = np.full((len(names), len(names)), np.nan)
    for each in fst:
        a, b = (number[name] for name in each.populations)
        values[a, b] = values[b, a] = each.value
    distance = np.nan_to_num(values[np.triu_indices(len(names), 1)], nan=1).clip(0)
    order = hierarchy.leaves_list(hierarchy.linkage(distance, "average", optimal_ordering=True))
    values, names = values[np.ix_(order, order)], [names[each] for each in order]
    side = min(2.5 + 0.4 * len(names), 9)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    top = _heat_map(axes, values, names, "Blues", "Fst")
    _name_ticks(axes, "y", range(len(names)), names)
    for row, column in np.argwhere(~np.isnan(values)) if len(names) <= _MOST_NUMBERED else ():
        colour = "white" if values[row, column] > top / 2 else INK
        axes.text(column, row, f"{values[row, column]:.3f}", ha="center", va="center", size=7, color=colour)
    return figure


def _branch_figure(tree: Tree, flows: Sequence[BranchFlow]) -> Figure:
    """Each branch of the tree has a row of its own, and leads to that row of the map."""
    children, leaves = tree.children(), top_to_bottom(tree)
    rows = (2 * node_rows(children, len(children) - 1, own_rows=True)).astype(int)
    below = list(map(frozenset, tree.tips_below()))
    height = np.zeros(len(children))
    for node, own in enumerate(children):
        height[node] = height[own].max() + 1 if own else 0
    donors = [tree.label[leaf] for leaf in leaves]
    values, z = np.full((2, len(children), len(donors)), np.nan)
    for flow in flows:
        cell = rows[below.index(frozenset(flow.populations))], donors.index(flow.donor)
        values[cell], z[cell] = flow.value, flow.z
    figure = new_figure(min(5.5 + 0.25 * len(donors), 12), min(1.8 + 0.2 * len(children), 14))
    left, right = figure.subplots(1, 2, width_ratios=(1, 2))
    lines = branch_lines(np.column_stack((-height, rows)), np.arange(len(children) - 1), tree.parent[:-1])
    left.plot(*lines.T, color=INK, lw=1.2)
    left.hlines(rows[:-1], -height[:-1], 0.3, GREY, ":", lw=0.7)
    _heat_map(right, values, donors, "Oranges", "f-branch")
    _name_ticks(right, "y", rows[leaves].tolist(), donors)
    right.set(facecolor=LIGHT_GREY, xlabel="Donor")
    right.scatter(*np.nonzero(z.T > SIGNIFICANT), 12, INK, edgecolors="white", linewidths=0.5)
    left.set_ylim(right.get_ylim())
    left.set_axis_off()
    return figure


def _heat_map(axes: Axes, values: Floats, columns: Sequence[str], colours: str, label: str) -> float:
    """Return the top of the scale."""
    # A scale needs some width, even if every value is 0.
    top = float(np.nanmax(values, initial=0.001))
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    is_large = values.size > _MOST_DRAWN_CELLS
    cells = axes.pcolormesh(*edges, values, cmap=colours, vmin=0, vmax=top, rasterized=is_large)
    axes.invert_yaxis()
    _name_ticks(axes, "x", range(len(columns)), columns)
    axes.figure.colorbar(cells, label=label, shrink=0.6)
    return top


def _name_ticks(axes: Axes, side: str, places: Sequence[int], names: Sequence[str]) -> None:
    # An axis is about 450 points long at most.
    size, labels = min(9, 450 / len(names)), [drawn_name(name, _LONGEST_NAME) for name in names]
    set_ticks = axes.set_xticks if side == "x" else axes.set_yticks
    set_ticks(places, labels, size=size, rotation=90 * (side == "x"), parse_math=False)
