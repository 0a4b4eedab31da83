"""A population tree, with its support and intervals."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coalkit.drawing.style import BLUE, GREY, INK, LIGHT_GREY, RED, new_figure
from coalkit.drawing.tree import INCHES_PER_LETTER, TreeDrawing, draw_tree, drawn_name
from coalkit.models.branch import WEAK_SUPPORT, Branch, format_support
from coalkit.models.tree import Tree

_FURTHEST_INTERVAL = 1.4
"""Intervals are cut off at this many times the tree's depth, so that one cannot shrink the tree."""


def tree_figure(
    tree: Tree, branches: Sequence[Branch], root_support: float | None, root_is_arbitrary: bool
) -> Figure:
    """The tree to scale, with support at the nodes and each length's interval at its branch's end."""
    count = len(tree.leaf_names())
    longest = max(len(drawn_name(name)) for name in tree.leaf_names())
    figure = new_figure(6.8 + INCHES_PER_LETTER * longest, 1.1 + max(0.19 * count, min(0.42 * count, 4.6)))
    axes = figure.subplots()
    drawing = draw_tree(axes, tree, unit="Coalescent units")
    right = _draw_intervals(axes, tree, branches, drawing)
    axes.set_xlim(-0.02 * right, 1.02 * right)
    for leaf, name in drawing.names.items():
        # In a column of their own, names cannot collide with the intervals.
        name.xy = (1.02 * right, drawing.y[leaf])
        name.set_annotation_clip(False)
    leaves = list(drawing.names)
    axes.hlines(drawing.y[leaves], drawing.x[leaves], 1.02 * right, LIGHT_GREY, ":", lw=0.8, zorder=0)
    _label_branches(axes, tree, branches, root_support, drawing)
    if root_is_arbitrary:
        axes.plot(0, drawing.y[-1], "o", color=INK, mfc="white", clip_on=False, label="Root arbitrary")
    if all(branch.length is None for branch in branches):
        axes.set(xticks=[], xlabel="Not to scale")
        axes.spines["bottom"].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper left", ncols=3, frameon=False, fontsize=8.5)
    return figure


def _draw_intervals(axes: Axes, tree: Tree, branches: Sequence[Branch], drawing: TreeDrawing) -> float:
    """Return how far to the right the tree and its intervals reach."""
    depth = float(drawing.x.max()) or 1.0
    bars = [
        (drawing.y[node], drawing.x[parent] + low, drawing.x[parent] + (math.inf if high is None else high))
        for node, (branch, parent) in enumerate(zip(branches, tree.parent[:-1], strict=True))
        for low, high in [branch.interval]
        if branch.length is not None and low is not None
    ]
    if not bars:
        return depth
    rows, starts, ends = np.array(bars).T
    right = float(np.clip(ends.max(), depth, _FURTHEST_INTERVAL * depth))
    width = 7 if len(drawing.names) <= 30 else 5
    axes.hlines(
        rows, starts, np.minimum(ends, right), BLUE, lw=width, alpha=0.25, zorder=1, label="95% interval"
    )
    cut = rows[ends > right]
    axes.plot(np.full(len(cut), right), cut, ">", color=BLUE, alpha=0.5, markersize=width, mew=0)
    return right


def _label_branches(
    axes: Axes, tree: Tree, branches: Sequence[Branch], root_support: float | None, drawing: TreeDrawing
) -> None:
    size = 8.5 if len(drawing.names) <= 30 else 7

    def write(text: str, x: float, y: float, offset: tuple[float, float], colour: str, align: str) -> None:
        axes.annotate(
            text, (x, y), offset, textcoords="offset points", ha=align, va="center", size=size, color=colour
        )

    supports = [*(branch.support for branch in branches), root_support]
    for node, support in enumerate(supports):
        if support is not None:
            text = ("root " if node == len(branches) else "") + format_support(support)
            colour = INK if support >= WEAK_SUPPORT else RED
            write(text, drawing.x[node], drawing.y[node], (3, -0.5), colour, "left")
    unknown = [(node, branch) for node, branch in enumerate(branches) if branch.length is None]
    for node, branch in unknown:
        if floor := branch.interval[0]:
            middle = (drawing.x[node] + drawing.x[tree.parent[node]]) / 2
            write(f"≥ {floor:.2g}", middle, drawing.y[node], (0, 0.7 * size), GREY, "center")
    if unknown:
        axes.plot([], [], color=INK, linestyle=(0, (3, 2)), lw=1.2, label="Length unknown, not to scale")
