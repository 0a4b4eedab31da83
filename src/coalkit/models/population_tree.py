"""A rooted binary population tree, numbered so that equal topologies have equal arrays."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.errors import InputError
from coalkit.models.tree import Tree

FIRST_LENGTH = 0.3
"""Where a fit starts a length of which nothing is known."""


class PopulationTree(NamedTuple):
    """Node p is population p. Inner nodes follow, children first; a branch is named for the node below it."""

    parent: Integers
    left: Integers
    right: Integers
    depth: Integers
    """The number of branches between a node and the root."""
    length: Floats
    """In coalescent units. The root's is infinite."""

    @property
    def num_populations(self) -> int:
        return (len(self.parent) + 1) // 2

    @property
    def root(self) -> int:
        return len(self.parent) - 1

    @property
    def topology(self) -> bytes:
        """Equal for two trees exactly when they have the same clades."""
        return self.parent.tobytes()

    def inner_branches(self) -> range:
        return range(self.num_populations, self.root)

    def sibling(self, branch: int) -> int:
        parent = self.parent[branch]
        return int(self.left[parent] + self.right[parent] - branch)

    def children(self) -> dict[int, tuple[int, int]]:
        inner = range(self.num_populations, len(self.parent))
        pairs = zip(self.left[inner.start :].tolist(), self.right[inner.start :].tolist(), strict=True)
        return dict(zip(inner, pairs, strict=True))

    def clades(self) -> list[int]:
        """The populations below each branch, as the bits of an integer."""
        clades = [1 << population for population in range(self.num_populations)]
        for left, right in self.children().values():
            clades.append(clades[left] | clades[right])
        return clades

    def sum_below(self, by_population: Integers) -> Integers:
        """Turn a last axis over populations into one over branches, by summing each clade."""
        sums = np.zeros((*by_population.shape[:-1], len(self.parent)), dtype=np.int64)
        sums[..., : self.num_populations] = by_population
        for node, (left, right) in self.children().items():
            sums[..., node] = sums[..., left] + sums[..., right]
        return sums

    def with_lengths(self, length: Floats) -> "PopulationTree":
        return self._replace(length=length)


def members(clade: int) -> list[int]:
    """The populations in a clade that is given as bits."""
    return [population for population in range(clade.bit_length()) if clade >> population & 1]


def build_tree(
    children: Mapping[int, tuple[int, int]], length: Mapping[int, float] | Floats, root: int
) -> PopulationTree:
    """Renumber the tree below `root`. Its tips must be 0, 1, ...; inner nodes may have any other ids."""
    preorder = [root]
    for node in preorder:
        preorder.extend(children.get(node, ()))
    first_tip: dict[int, int] = {}
    for node in reversed(preorder):
        first_tip[node] = min(first_tip[child] for child in children[node]) if node in children else node
    inner, waiting = [], [root]
    while waiting:
        node = waiting.pop()
        if node in children:
            inner.append(node)
            waiting.extend(sorted(children[node], key=first_tip.__getitem__))
    order = [*range(len(inner) + 1), *reversed(inner)]
    number = {node: position for position, node in enumerate(order)}
    parent, left, right, depth = [-1] * len(order), [-1] * len(order), [-1] * len(order), [0] * len(order)
    for node in inner:
        here = number[node]
        first, second = (number[child] for child in sorted(children[node], key=first_tip.__getitem__))
        left[here], right[here] = first, second
        parent[first] = parent[second] = here
        depth[first] = depth[second] = depth[here] + 1
    lengths = np.array([length[node] for node in order[:-1]] + [np.inf])
    return PopulationTree(np.array(parent), np.array(left), np.array(right), np.array(depth), lengths)


def from_named(tree: Tree, population_of_leaf: Mapping[str, int]) -> PopulationTree:
    """The part of `tree` that joins the mapped leaves, with NaN for a missing length.

    A polytomy becomes branches of length zero, which is the same model.
    """
    children: dict[int, tuple[int, int]] = {}
    length: dict[int, float] = {}
    stands_for: list[int | None] = []
    for node, below in enumerate(tree.children()):
        if tree.length[node] < 0 or np.isinf(tree.length[node]):
            raise InputError(
                f"the population tree has a branch of length {tree.length[node]:g}; "
                "lengths must be finite and at least 0"
            )
        kept = [found for child in below if (found := stands_for[child]) is not None]
        if not below and tree.label[node] in population_of_leaf:
            kept = [population_of_leaf[tree.label[node]]]
            if kept[0] in length:
                raise InputError(f"the population tree names {tree.label[node]!r} twice; name it once")
            length[kept[0]] = 0.0
        while len(kept) > 1:
            joined = -1 - len(children)
            children[joined], length[joined] = (kept.pop(), kept.pop()), 0.0
            kept.append(joined)
        if kept:
            length[kept[0]] += tree.length[node]
        stands_for.append(kept[0] if kept else None)
    root = stands_for[-1]
    if root is None:
        raise InputError("the population tree has none of the populations; check its names")
    return build_tree(children, length, root)


def to_named(tree: PopulationTree, names: Sequence[str], inner_labels: Sequence[str] | None = None) -> Tree:
    """With the populations' names, and optionally one label for each inner node."""
    inner = [""] * (tree.num_populations - 1) if inner_labels is None else inner_labels
    length = np.append(tree.length[:-1], np.nan)
    return Tree(tree.parent, length, (*names, *inner))
