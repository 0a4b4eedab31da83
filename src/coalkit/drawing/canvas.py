"""What the figures of population trees and graphs share: the branches, names, supports and key."""

from dataclasses import replace

import numpy as np
from matplotlib.text import Annotation

from coalkit.drawing.style import GREY, INK, LIGHT_GREY, NUMERAL, RED, new_figure
from coalkit.drawing.tips import TipStyle
from coalkit.drawing.tree import INCHES_PER_LETTER, UNKNOWN_LINE, draw_tree, node_depths
from coalkit.models.branch import WEAK_SUPPORT, format_support
from coalkit.models.tree import Tree

_WIDTHS = 6.5, 9.5
"""Of the axes, in inches."""
_SHORT_BRANCH_INCHES = 0.2
"""The figure widens, as far as it may, until three inner branches in four are this long."""
_LABEL_INCHES = 0.45
_LONGEST, _SHORTENED = 6, 3
"""A branch that is so many times as long as a fairly long one, and takes half of the figure, is drawn only
so many times as long."""


class Canvas:
    """A tree to scale, in which each node has a row of its own."""

    def __init__(self, tree: Tree, unit: str, style: TipStyle, key_inches: float = 0) -> None:
        count, true_length = len(tree.leaf_names()), tree.length
        tree = _shortened(tree)
        self.is_shortened = tree.length < true_length
        self.depth = float(node_depths(tree).max()) or 1.0
        inner = tree.length[:-1][~tree.is_leaf()[:-1] & (tree.length[:-1] > 0)]
        short = float(np.quantile(inner, 0.25)) if len(inner) else self.depth
        self.width = float(np.clip(_SHORT_BRANCH_INCHES * self.depth / short, *_WIDTHS))
        self.row_inches = float(np.clip(7 / count, 0.21 if count <= 100 else 0.17, 0.46))
        self.text_size = 8.5 if count <= 30 else 7.0
        longest = max(len(style.name(name)) for name in tree.leaf_names())
        self.figure = new_figure(
            self.width + 0.3 + INCHES_PER_LETTER * longest, 1.1 + self.row_inches * count + key_inches
        )
        self.axes = self.figure.subplots()
        self.x, self.y, self.names = draw_tree(self.axes, tree, unit=unit, own_rows=True, style=style)
        self._parent, self._is_unknown = tree.parent, np.isnan(tree.length[:-1])
        self._has_scale = bool((tree.length[:-1] > 0).any()) or not self._is_unknown.any()
        for node in np.flatnonzero(self.is_shortened).tolist():
            self._mark_break(node, true_length[node])

    def _mark_break(self, node: int, length: float) -> None:
        mark = self.write("//", self._middle(node), self.y[node], (0, 0), INK)
        mark.set(ha="center", size=11, bbox={"facecolor": "white", "lw": 0, "pad": 0}, zorder=2.2)
        self.write_above(node, f"{length:.3g}", 0.3).set_color(INK)

    def _middle(self, node: int) -> float:
        return (self.x[node] + self.x[self._parent[node]]) / 2

    def set_reach(self, reach: float) -> float:
        """Put the names in a column beyond `reach`, with room for a label between. Return its place."""
        column = reach * self.width / (self.width - _LABEL_INCHES)
        self.axes.set_xlim(-0.02 * column, column)
        for leaf, name in self.names.items():
            name.xy = (column, self.y[leaf])
            name.set_annotation_clip(False)
        leaves = list(self.names)
        self.axes.hlines(self.y[leaves], self.x[leaves], column, LIGHT_GREY, ":", lw=0.8, zorder=0)
        # A dot shows a tip whose branch has no length.
        colours = [name.get_color() for name in self.names.values()]
        self.axes.scatter(self.x[leaves], self.y[leaves], 9, colours, linewidths=0, zorder=2.1)
        return column

    def write(self, text: str, x: float, y: float, offset: tuple[float, float], colour: str) -> Annotation:
        return self.axes.annotate(
            text, (x, y), offset, textcoords="offset points", va="center", size=self.text_size, color=colour
        )

    def write_above(self, node: int, text: str, gap: float = 0) -> Annotation:
        """At the middle of its branch. The `gap` is in heights of a letter."""
        written = self.write(text, self._middle(node), self.y[node], (0, (0.7 + gap) * self.text_size), GREY)
        written.set_horizontalalignment("center")
        return written

    def label_node(self, node: int, support: float | None, numeral: str | None, gap: float = 3) -> float:
        """Just to its right, where its row is clear. Return how far that reaches, in points."""
        place, reach = (self.x[node], self.y[node]), gap
        if support is not None:
            text = ("root " if node == len(self.x) - 1 else "") + format_support(support)
            self.write(text, *place, (reach, -0.5), INK if support >= WEAK_SUPPORT else RED)
            reach += (0.6 * len(text) + 0.6) * self.text_size
        if numeral is not None:
            self.write(numeral, *place, (reach + 2, -0.5), INK).set(**NUMERAL)
            reach += (0.7 * len(numeral) + 0.5) * self.text_size
        return reach

    def finish(self, root_is_arbitrary: bool) -> None:
        if self._is_unknown.any():
            self.axes.plot([], [], lw=1.2, label="Length unknown, not to scale", **UNKNOWN_LINE)
        if root_is_arbitrary:
            self.axes.plot(0, self.y[-1], "o", color=INK, mfc="white", clip_on=False, label="Root arbitrary")
        if not self._has_scale:
            self.axes.set(xticks=[], xlabel="Not to scale")
            self.axes.spines["bottom"].set_visible(False)
        if self.axes.get_legend_handles_labels()[0]:
            self.figure.legend(loc="outside upper left", ncols=4, frameon=False, fontsize=8.5)


def _shortened(tree: Tree) -> Tree:
    """One very long branch would leave no room for the others."""
    if not len(known := tree.length[:-1][tree.length[:-1] > 0]):
        return tree
    usual = float(np.quantile(known, 0.75, method="lower"))
    depth = node_depths(tree).max()
    is_long = np.append(tree.length[:-1] > max(_LONGEST * usual, depth / 2), False)
    shortened = replace(tree, length=np.where(is_long, _SHORTENED * usual, tree.length))
    # Under a clock an outgroup is long too, but ends where the other tips do.
    return shortened if node_depths(shortened).max() < 0.75 * depth else tree
