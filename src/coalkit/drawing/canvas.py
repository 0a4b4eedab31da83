"""What the figures of population trees and graphs share: the branches, names, supports and key."""

import numpy as np
from matplotlib.text import Annotation

from coalkit.drawing.style import INK, LIGHT_GREY, RED, new_figure
from coalkit.drawing.tree import INCHES_PER_LETTER, draw_tree, drawn_name, node_depths
from coalkit.models.branch import WEAK_SUPPORT, format_support
from coalkit.models.tree import Tree

_WIDTHS = 6.5, 9.5
"""Of the axes, in inches."""
_SHORT_BRANCH_INCHES = 0.2
"""The figure widens, as far as it may, until three inner branches in four are this long."""
_LABEL_INCHES = 0.45


class Canvas:
    """A tree to scale, in which each node has a row of its own."""

    def __init__(self, tree: Tree, unit: str, key_inches: float = 0) -> None:
        count = len(tree.leaf_names())
        self.depth = float(node_depths(tree).max()) or 1.0
        inner = tree.length[:-1][~tree.is_leaf()[:-1] & (tree.length[:-1] > 0)]
        short = float(np.quantile(inner, 0.25)) if len(inner) else self.depth
        self.width = float(np.clip(_SHORT_BRANCH_INCHES * self.depth / short, *_WIDTHS))
        self.row_inches = float(np.clip(7 / count, 0.21, 0.46))
        self.text_size = 8.5 if count <= 30 else 7.0
        longest = max(len(drawn_name(name)) for name in tree.leaf_names())
        self.figure = new_figure(
            self.width + 0.3 + INCHES_PER_LETTER * longest, 1.1 + self.row_inches * count + key_inches
        )
        self.axes = self.figure.subplots()
        self.x, self.y, self.names = draw_tree(self.axes, tree, unit=unit, own_rows=True)
        self._is_unknown = np.isnan(tree.length[:-1])
        self._has_scale = bool((tree.length[:-1] > 0).any()) or not self._is_unknown.any()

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
        self.axes.plot(self.x[leaves], self.y[leaves], "o", color=INK, markersize=2.5)
        return column

    def write(self, text: str, x: float, y: float, offset: tuple[float, float], colour: str) -> Annotation:
        return self.axes.annotate(
            text, (x, y), offset, textcoords="offset points", va="center", size=self.text_size, color=colour
        )

    def write_support(self, node: int, support: float, x: float) -> Annotation:
        """In the node's row, just beyond `x`."""
        text = ("root " if node == len(self.x) - 1 else "") + format_support(support)
        return self.write(text, x, self.y[node], (4, -0.5), INK if support >= WEAK_SUPPORT else RED)

    def finish(self, root_is_arbitrary: bool) -> None:
        if self._is_unknown.any():
            label = "Length unknown, not to scale"
            self.axes.plot([], [], color=INK, linestyle=(0, (3, 2)), lw=1.2, label=label)
        if root_is_arbitrary:
            self.axes.plot(0, self.y[-1], "o", color=INK, mfc="white", clip_on=False, label="Root arbitrary")
        if not self._has_scale:
            self.axes.set(xticks=[], xlabel="Not to scale")
            self.axes.spines["bottom"].set_visible(False)
        if self.axes.get_legend_handles_labels()[0]:
            self.figure.legend(loc="outside upper left", ncols=3, frameon=False, fontsize=8.5)
