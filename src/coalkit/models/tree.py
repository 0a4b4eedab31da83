"""A tree with names and lengths, as read from or written to a file."""

from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes are numbered so that children come before their parent, and the root is last."""

    parent: Integers
    """Each node's parent; -1 for the root."""
    length: Floats
    """The length of the branch above each node; NaN where there is none."""
    label: tuple[str, ...]
    """A leaf's name, or an inner node's label such as its support; empty where there is none."""
    rooted: bool | None = None
    """What a `[&R]` or `[&U]` mark said; None without one."""

    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.label]
        for node, parent in enumerate(self.parent[:-1].tolist()):
            children[parent].append(node)
        return children

    def is_leaf(self) -> Booleans:
        leaf = np.ones(len(self.parent), dtype=bool)
        leaf[self.parent[:-1]] = False
        return leaf

    def leaf_names(self) -> list[str]:
        return [self.label[node] for node in np.flatnonzero(self.is_leaf())]

    def tips_below(self) -> list[tuple[str, ...]]:
        """For each node, from left to right."""
        below: list[tuple[str, ...]] = []
        for label, children in zip(self.label, self.children(), strict=True):
            below.append(tuple(tip for child in children for tip in below[child]) or (label,))
        return below
