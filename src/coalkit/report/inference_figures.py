"""The figures of a population tree: the tree itself, and maps over pairs of populations."""

import math

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coalkit.arrays import Floats
from coalkit.inference.infer import WEAK_SUPPORT
from coalkit.inference.result import Inference, Misfit
from coalkit.report.figures import BLUE, GREY, INK, LIGHT_GREY, RED, new_figure, to_svg
from coalkit.report.inference_text import format_support
from coalkit.report.tree_drawing import TreeDrawing, draw_tree, drawn_name, top_to_bottom

_INCHES_PER_LETTER = 0.085
_FURTHEST_INTERVAL = 1.4
"""Intervals are cut off at this many times the tree's depth, so that one cannot shrink the tree."""
_MOST_NUMBERED_ROWS = 12
_NO_VALUE = "#bbbbbb"


def tree_svg(result: Inference) -> str:
    return to_svg(tree_figure(result))


def tree_figure(result: Inference) -> Figure:
    """The tree to scale, with support at the nodes and each length's interval at its branch's end."""
    count = len(result.populations)
    longest = max(len(drawn_name(name)) for name in result.populations)
    figure = new_figure(6.8 + _INCHES_PER_LETTER * longest, 1.1 + max(0.19 * count, min(0.42 * count, 4.6)))
    axes = figure.subplots()
    drawing = draw_tree(axes, result.tree, unit="Coalescent units")
    right = _draw_intervals(axes, result, drawing)
    axes.set_xlim(-0.02 * right, 1.02 * right)
    for leaf, name in drawing.names.items():
        # In a column of their own, names cannot collide with the intervals.
        name.xy = (1.02 * right, drawing.y[leaf])
        name.set_annotation_clip(False)
    leaves = list(drawing.names)
    axes.hlines(drawing.y[leaves], drawing.x[leaves], 1.02 * right, LIGHT_GREY, ":", lw=0.8, zorder=0)
    _label_branches(axes, result, drawing, 8.5 if count <= 30 else 7)
    if all(branch.length is None for branch in result.branches):
        axes.set(xticks=[], xlabel="Not to scale")
        axes.spines["bottom"].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper left", ncols=3, frameon=False, fontsize=8.5)
    return figure


def _draw_intervals(axes: Axes, result: Inference, drawing: TreeDrawing) -> float:
    """Return how far to the right the tree and its intervals reach."""
    depth = float(drawing.x.max()) or 1.0
    bars = [
        (drawing.y[node], drawing.x[parent] + low, drawing.x[parent] + (math.inf if high is None else high))
        for node, (branch, parent) in enumerate(zip(result.branches, result.tree.parent[:-1], strict=True))
        for low, high in [branch.interval]
        if branch.length is not None and low is not None
    ]
    if not bars:
        return depth
    rows, starts, ends = np.array(bars).T
    right = float(np.clip(ends.max(), depth, _FURTHEST_INTERVAL * depth))
    width = 7 if len(result.populations) <= 30 else 5
    axes.hlines(
        rows, starts, np.minimum(ends, right), BLUE, lw=width, alpha=0.25, zorder=1, label="95% interval"
    )
    cut = rows[ends > right]
    axes.plot(np.full(len(cut), right), cut, ">", color=BLUE, alpha=0.5, markersize=width, mew=0)
    return right


def _label_branches(axes: Axes, result: Inference, drawing: TreeDrawing, size: float) -> None:
    def write(text: str, x: float, y: float, offset: tuple[float, float], colour: str, align: str) -> None:
        axes.annotate(
            text, (x, y), offset, textcoords="offset points", ha=align, va="center", size=size, color=colour
        )

    supports = [*(branch.support for branch in result.branches), result.root_support]
    for node, support in enumerate(supports):
        if support is not None:
            text = ("root " if node == len(result.branches) else "") + format_support(support)
            colour = INK if support >= WEAK_SUPPORT else RED
            write(text, drawing.x[node], drawing.y[node], (3, -0.5), colour, "left")
    unknown = [(node, branch) for node, branch in enumerate(result.branches) if branch.length is None]
    for node, branch in unknown:
        if floor := branch.interval[0]:
            middle = (drawing.x[node] + drawing.x[result.tree.parent[node]]) / 2
            write(f"≥ {floor:.2g}", middle, drawing.y[node], (0, 0.7 * size), GREY, "center")
    if unknown:
        axes.plot([], [], color=INK, linestyle=(0, (3, 2)), lw=1.2, label="Length unknown, not to scale")
    if result.root == "unidentified":
        axes.plot(0, drawing.y[-1], "o", color=INK, mfc="white", clip_on=False, label="Root arbitrary")


def misfit_figure(result: Inference, misfit: Misfit) -> Figure:
    """The colours span at least twice the threshold, so that a good fit looks pale."""
    z = np.where(np.eye(len(misfit.z), dtype=bool), np.nan, misfit.z)
    reach = float(np.nanmax(np.abs(z), initial=2 * misfit.threshold))
    label = "z (red: closer than the tree predicts)"
    figure, axes, order = _pair_map(result, z, "RdBu_r", (-reach, reach), label, "{:z.1f}")
    rows, columns = np.nonzero(np.abs(z[np.ix_(order, order)]) > misfit.threshold)
    for row, column in zip(rows, columns, strict=True):
        corners = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) * 0.47
        axes.fill(column + corners[0], row + corners[1], fill=False, color=INK, lw=min(1.5, 30 / len(order)))
    return figure


def distance_figure(result: Inference, distances: Floats) -> Figure:
    shown = np.where(np.eye(len(distances), dtype=bool) | np.isinf(distances), np.nan, distances)
    span = (0, float(np.nanmax(shown, initial=0)) or 1.0)
    return _pair_map(result, shown, "Blues", span, "Coalescent units", "{:.2g}")[0]


def _pair_map(
    result: Inference, values: Floats, colours: str, span: tuple[float, float], label: str, cell: str
) -> tuple[Figure, Axes, list[int]]:
    """A heat map with the populations in the tree's order, which is returned too."""
    order = [result.populations.index(result.tree.label[leaf]) for leaf in top_to_bottom(result.tree)]
    names, values = [drawn_name(result.populations[each]) for each in order], values[np.ix_(order, order)]
    side = float(np.clip(0.45 * len(order), 3.4, max(6.0, min(0.125 * len(order), 24))))
    size = min(9.0, 0.8 * 72 * side / len(order))
    margin = 0.3 + _INCHES_PER_LETTER * size / 10 * max(map(len, names))
    figure = new_figure(side + margin + 1.0, side + margin)
    axes = figure.subplots()
    scale = matplotlib.colormaps[colours].with_extremes(bad=_NO_VALUE)
    image = axes.imshow(values, cmap=scale, vmin=span[0], vmax=span[1], interpolation="none")
    axes.set_xticks(range(len(order)), names, rotation=90, size=size, parse_math=False)
    axes.set_yticks(range(len(order)), names, size=size, parse_math=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_autoscale_on(False)
    bar = figure.colorbar(image, cax=axes.inset_axes((1 + 0.15 / side, 0, 0.16 / side, 1)))
    bar.set_label(label, size=9)
    bar.ax.tick_params(labelsize=9)
    bar.ax.spines[:].set_visible(False)
    if len(order) <= _MOST_NUMBERED_ROWS:
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            colour = "white" if abs(value) > 0.6 * span[1] else INK
            axes.text(column, row, cell.format(value), ha="center", va="center", size=8.5, color=colour)
    return figure, axes, order
