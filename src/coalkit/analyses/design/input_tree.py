"""Checks a user's tree, and roots any part of it at any node."""

from collections import Counter
from collections.abc import Collection
from os import PathLike

import numpy as np

from coalkit.errors import InputError, LimitError, with_near_matches
from coalkit.formats.trees.tree_files import read_tree
from coalkit.models.tree import Tree

TreeSource = Tree | str | PathLike[str]


class InputTree:
    """A tree whose leaves have distinct names. Its errors name the file that it came from."""

    def __init__(self, source: TreeSource, max_taxa: int) -> None:
        self.path = None if isinstance(source, Tree) else source
        self.tree = source if isinstance(source, Tree) else read_tree(source)
        self.children = self.tree.children()
        names = self.tree.leaf_names()
        if len(names) > max_taxa:
            raise LimitError(
                f"{len(names):,} taxa are past the limit of {max_taxa:,}; prune the tree", self.path
            )
        if "" in names:
            raise InputError("a leaf has no name; name every leaf", self.path)
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"more than one leaf is named {repeated[0]!r}; give each its own name", self.path
            )
        self.leaf_of = dict(zip(names, np.flatnonzero(self.tree.is_leaf()).tolist(), strict=True))

    @property
    def root(self) -> int:
        return len(self.children) - 1

    def leaves(self, names: Collection[str]) -> set[int]:
        if isinstance(names, str):
            raise TypeError(f"give taxa as a list of names, not as the string {names!r}")
        if unknown := [name for name in names if name not in self.leaf_of]:
            raise InputError(f"the tree has no taxon {with_near_matches(unknown, self.leaf_of)}", self.path)
        return {self.leaf_of[name] for name in names}

    def common_ancestor(self, names: Collection[str]) -> int:
        leaves = self.leaves(names)
        if len(leaves) < 2:
            raise InputError("name an ancestor by two or more of its descendants, such as Human,Dog")
        below = [int(node in leaves) for node in range(len(self.children))]
        for node, parent in enumerate(self.tree.parent[:-1].tolist()):
            below[parent] += below[node]
        return below.index(len(leaves))

    def rooted_at(self, top: int, leaves: Collection[int]) -> Tree:
        """The paths from `top` to `leaves`. One-child nodes other than `top` are merged away."""
        above = self.tree.parent.tolist()
        order, waiting = [], [(top, -1)]
        while waiting:
            node, towards_top = waiting.pop()
            order.append((node, towards_top))
            neighbours = (*self.children[node], above[node])
            waiting.extend((near, node) for near in neighbours if near not in (towards_top, -1))
        parent: list[int] = []
        length: list[float] = []
        label: list[str] = []
        kept_below: list[list[int]] = [[] for _ in above]
        for node, towards_top in reversed(order):
            below = kept_below[node]
            if node in leaves or node == top or len(below) > 1:
                for child in below:
                    parent[child] = len(parent)
                below = [len(parent)]
                parent.append(-1)
                length.append(0.0)
                label.append(self.tree.label[node] if node in leaves else "")
            if below and node != top:
                length[below[0]] += self._length(node if above[node] == towards_top else towards_top)
                kept_below[towards_top].append(below[0])
        return Tree(np.array(parent), np.array(length), tuple(label))

    def _length(self, node: int) -> float:
        length = float(self.tree.length[node])
        if not 0 <= length < np.inf:
            fault = "no length" if np.isnan(length) else f"the length {length:g}"
            raise InputError(
                f"the branch above {describe_node(self.tree, self.children, node)} has {fault}; "
                "every branch needs a finite length that is not negative",
                self.path,
            )
        return length


def describe_node(tree: Tree, children: list[list[int]], node: int) -> str:
    if not children[node]:
        return repr(tree.label[node])
    ends = []
    for child in (children[node][0], children[node][-1]):
        while children[child]:
            child = children[child][0]
        ends.append(repr(tree.label[child]))
    return f"the ancestor of {' and '.join(dict.fromkeys(ends))}"
