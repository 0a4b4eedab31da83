"""Draws a tree to scale, root on the left, on matplotlib axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation

from coalkit.arrays import Floats, Integers
from coalkit.drawing.style import GREY, INK
from coalkit.drawing.tips import PLAIN, TipStyle
from coalkit.models.tree import Tree

INCHES_PER_LETTER = 0.085
UNKNOWN_LINE: dict[str, Any] = {"color": GREY, "linestyle": (0, (4, 2))}
_POINTS_PER_INCH = 72
_NAME_GAP_POINTS = 6
_LARGEST_NAME_POINTS = 10
_LARGEST_SHARE_FOR_NAMES = 0.6


class TreeDrawing(NamedTuple):
    x: Floats
    """Each node's distance from the root, in data coordinates."""
    y: Floats
    """Each node's row. Leaves are at 0, 1, 2, ... from the top."""
    names: dict[int, Annotation]
    """The text of each leaf, by node, for callers that restyle it."""


def tree_height(num_leaves: int) -> float:
    """A figure height, in inches, at which every name is readable."""
    return 0.9 + max(0.14 * num_leaves, min(0.32 * num_leaves, 4.0))


def top_to_bottom(tree: Tree) -> list[int]:
    """The leaves in the order in which they are drawn."""
    children = tree.children()
    return [node for node in preorder(children, len(children) - 1) if not children[node]]


def draw_tree(
    axes: Axes, tree: Tree, *, unit: str = "", own_rows: bool = False, style: TipStyle = PLAIN
) -> TreeDrawing:
    """Draw `tree`, with an axis labelled `unit`.

    A branch without a length is grey and dashed, and drawn at the median of the known positive lengths.
    With `own_rows`, see `node_rows`.
    """
    leaves, children = top_to_bottom(tree), tree.children()
    if style.table:
        places = style.places(tree.tips_below())
        children = [sorted(each, key=places.__getitem__) for each in children]
    x, y = node_depths(tree), node_rows(children, len(tree.parent) - 1, own_rows)
    lines = branch_lines(np.stack([x, y], axis=1), np.arange(len(x) - 1), tree.parent[:-1])
    unknown = np.flatnonzero(np.isnan(tree.length[:-1]))
    solid = list(np.delete(lines, unknown, axis=0))
    width = 1.3 if len(leaves) <= 40 else 0.8
    axes.add_collection(LineCollection(solid, colors=INK, linewidths=width, capstyle="projecting"))
    axes.add_collection(LineCollection(list(lines[unknown, ::-1]), linewidths=width, **UNKNOWN_LINE))

    width_points, height_points = np.array(axes.bbox.size) * _POINTS_PER_INCH / axes.figure.dpi
    size = float(np.clip(0.9 * height_points / len(leaves), 1, _LARGEST_NAME_POINTS))
    names = {
        leaf: axes.annotate(
            style.name(tree.label[leaf]),
            (x[leaf], y[leaf]),
            xytext=(_NAME_GAP_POINTS, 0),
            textcoords="offset points",
            va="center",
            fontsize=size,
            **style.text(tree.label[leaf]),
        )
        for leaf in leaves
    }
    letter_points = INCHES_PER_LETTER * _POINTS_PER_INCH * size / _LARGEST_NAME_POINTS
    name_points = letter_points * np.array([len(name.get_text()) for name in names.values()])
    shares = np.minimum((name_points + _NAME_GAP_POINTS) / width_points, _LARGEST_SHARE_FOR_NAMES)
    right = float(np.max(x[leaves] / (1 - shares))) or 1.0
    axes.set_xlim(-0.02 * right, right)
    axes.set_ylim(len(leaves) - 0.3, -0.7)
    axes.set_yticks([])
    axes.set_xlabel(unit, parse_math=False)
    axes.grid(visible=False)
    axes.spines[["left", "right", "top"]].set_visible(False)
    return TreeDrawing(x, y, names)


def branch_lines(points: Floats, lower: Integers, upper: Integers) -> Floats:
    """Each branch's level line, and then each one's upright line, shaped (lines, 2 ends, 2 coordinates)."""
    corner = np.stack([points[upper, 0], points[lower, 1]], axis=1)
    return np.concatenate([np.stack([end, corner], axis=1) for end in (points[lower], points[upper])])


def node_depths(tree: Tree) -> Floats:
    known = tree.length[:-1][tree.length[:-1] > 0]
    length = np.nan_to_num(tree.length, nan=float(np.median(known)) if len(known) else 1.0)
    x = np.zeros(len(tree.parent))
    for node in reversed(range(len(x) - 1)):
        x[node] = x[tree.parent[node]] + length[node]
    return x


def node_rows(children: Sequence[Sequence[int]], root: int, own_rows: bool) -> Floats:
    """An inner node is halfway between its children or, with `own_rows`, in the gap between their leaves.

    No other branch enters that gap to the right of the node, so an interval or a label there is in the clear.
    """
    order = preorder(children, root)
    y, last = [0.0] * len(children), [0.0] * len(children)
    for row, leaf in enumerate(node for node in order if not children[node]):
        y[leaf] = last[leaf] = row
    for node in reversed(order):
        if below := children[node]:
            last[node] = last[below[-1]]
            in_gap = own_rows and len(below) > 1
            y[node] = last[below[len(below) // 2 - 1]] + 0.5 if in_gap else (y[below[0]] + y[below[-1]]) / 2
    return np.array(y, dtype=float)


def preorder(children: Sequence[Sequence[int]], root: int) -> list[int]:
    order, waiting = [], [root]
    while waiting:
        order.append(waiting.pop())
        waiting.extend(reversed(children[order[-1]]))
    return order
