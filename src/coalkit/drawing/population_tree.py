"""A population tree, with its support and intervals."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from coalkit.arrays import Floats
from coalkit.drawing.canvas import Canvas
from coalkit.drawing.style import BLUE, GREY
from coalkit.models.branch import Branch
from coalkit.models.tree import Tree

_FURTHEST_INTERVAL = 1.25
"""Intervals are cut off at this many times the tree's depth, so that one cannot shrink the tree."""


def tree_figure(
    tree: Tree,
    branches: Sequence[Branch],
    root_support: float | None,
    root_is_arbitrary: bool,
    *,
    unit: str = "Coalescent units",
) -> Figure:
    """The tree to scale. Each length's interval is at its branch's end, and the support follows it."""
    canvas = Canvas(tree, unit)
    ends = _draw_intervals(canvas, tree, branches)
    canvas.set_reach(max(float(ends.max()), canvas.depth))
    for node, support in enumerate([*(branch.support for branch in branches), root_support]):
        if support is not None:
            canvas.write_support(node, support, ends[node])
    for node, branch in enumerate(branches):
        if branch.length is None and (floor := branch.interval[0]):
            middle = (canvas.x[node] + canvas.x[tree.parent[node]]) / 2
            text = canvas.write(f"≥ {floor:.2g}", middle, canvas.y[node], (0, 0.7 * canvas.text_size), GREY)
            text.set_horizontalalignment("center")
    canvas.finish(root_is_arbitrary)
    return canvas.figure


def _draw_intervals(canvas: Canvas, tree: Tree, branches: Sequence[Branch]) -> Floats:
    """Return how far to the right each node and its interval reach."""
    reach = canvas.x.copy()
    limits = {
        node: (low, math.inf if high is None else high)
        for node, branch in enumerate(branches)
        for low, high in [branch.interval]
        if branch.length is not None and low is not None
    }
    if not limits:
        return reach
    nodes = list(limits)
    starts, ends = canvas.x[tree.parent[nodes]] + np.array(list(limits.values())).T
    rows, right = canvas.y[nodes], _FURTHEST_INTERVAL * canvas.depth
    reach[nodes] = np.maximum(reach[nodes], np.minimum(ends, right))
    width = 5 if len(canvas.names) <= 30 else 4
    canvas.axes.hlines(
        rows, starts, np.minimum(ends, right), BLUE, lw=width, alpha=0.22, zorder=1, label="95% interval"
    )
    cut = rows[ends > right]
    canvas.axes.plot(np.full(len(cut), right), cut, ">", color=BLUE, alpha=0.5, markersize=width + 1, mew=0)
    return reach
