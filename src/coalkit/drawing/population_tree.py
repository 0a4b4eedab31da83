"""A population tree, with its support and intervals."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform

from coalkit.arrays import Floats
from coalkit.drawing.canvas import Canvas
from coalkit.drawing.style import BLUE, GREEN, ORANGE
from coalkit.drawing.tips import PLAIN, TipStyle
from coalkit.models.branch import Branch
from coalkit.models.clade_names import Clade
from coalkit.models.tree import Tree

_FURTHEST_INTERVAL = 1.25
"""Intervals are cut off at this many times the tree's depth, so that one cannot shrink the tree."""
_LARGEST_PIE = 7.5
"""Its radius, in points."""
_PIE_KEY = {BLUE: "Quartets that agree", ORANGE: "One other resolution", GREEN: "The third resolution"}


def tree_figure(
    tree: Tree,
    branches: Sequence[Branch],
    root_support: float | None,
    root_is_arbitrary: bool,
    *,
    unit: str = "Coalescent units",
    style: TipStyle = PLAIN,
    numerals: Mapping[Clade, str] | None = None,
    pies: bool = False,
) -> Figure:
    """The tree to scale. Each length's interval is at its branch's end, and each support at its node."""
    canvas = Canvas(tree, unit, style)
    reach = canvas.x if style.bare else _draw_intervals(canvas, tree, branches)
    canvas.set_reach(max(float(reach.max()), canvas.depth))
    shares = {node: each.quartets for node, each in enumerate(branches) if pies and each.quartets}
    radius = min(_LARGEST_PIE, 0.33 * 72 * canvas.row_inches)
    if shares:
        _draw_pies(canvas, shares, radius)
    canvas.label_node(len(branches), root_support, None, 5)
    for node, branch in enumerate(branches):
        numeral = (numerals or {}).get(Clade(branch.populations))
        canvas.label_node(node, branch.support, numeral, 3 + radius * (node in shares))
        if branch.length is None and (floor := branch.interval[0]):
            canvas.write_above(node, f"≥ {floor:.2g}")
    canvas.finish(root_is_arbitrary)
    return canvas.figure


def _draw_pies(canvas: Canvas, shares: Mapping[int, Sequence[float]], radius: float) -> None:
    """The radius is in points."""
    places = np.column_stack((canvas.x, canvas.y))[list(shares)]
    angles = 90 - 360 * np.cumsum([(0, *each) for each in shares.values()], axis=1)
    for topology, (colour, label) in enumerate(_PIE_KEY.items()):
        is_seen = angles[:, topology] > angles[:, topology + 1]
        wedges = [Path.wedge(each[topology + 1], each[topology]) for each in angles[is_seen]]
        pie = PathCollection(wedges, [radius**2], facecolors=colour, linewidths=0, zorder=3, clip_on=False)
        pie.set(
            offsets=places[is_seen], offset_transform=canvas.axes.transData, transform=IdentityTransform()
        )
        canvas.axes.add_collection(pie, autolim=False)
        canvas.axes.plot([], [], "o", color=colour, label=label)


def _draw_intervals(canvas: Canvas, tree: Tree, branches: Sequence[Branch]) -> Floats:
    """Return how far to the right each node and its interval reach."""
    reach = canvas.x.copy()
    limits = {
        node: (low, math.inf if high is None else high)
        for node, branch in enumerate(branches)
        for low, high in [branch.interval]
        if branch.length is not None and low is not None and not canvas.is_shortened[node]
    }
    if not limits:
        return reach
    nodes = list(limits)
    starts, ends = canvas.x[tree.parent[nodes]] + np.array(list(limits.values())).T
    rows, right = canvas.y[nodes], _FURTHEST_INTERVAL * canvas.depth
    reach[nodes] = np.maximum(reach[nodes], np.minimum(ends, right))
    width = 5 if len(canvas.names) <= 30 else 4
    canvas.axes.hlines(
        rows, starts, np.minimum(ends, right), BLUE, lw=width, alpha=0.18, zorder=1, label="95% interval"
    )
    cut = rows[ends > right]
    canvas.axes.plot(np.full(len(cut), right), cut, ">", color=BLUE, alpha=0.5, markersize=width + 1, mew=0)
    return reach
