"""Population trees, to and from trees with names."""

from collections.abc import Mapping, Sequence

import numpy as np

from coalkit.errors import InputError
from coalkit.models.population_graph import PopulationGraph, build_tree
from coalkit.models.tree import Tree

FIRST_LENGTH = FIRST_PROPORTION = 0.3
"""Where a fit starts a length or a proportion of which nothing is known."""


PopulationTree = PopulationGraph
"""Signatures use this name where the graph must have no admixture."""


def members(clade: int) -> list[int]:
    """The populations in a clade that is given as bits."""
    return [population for population in range(clade.bit_length()) if clade >> population & 1]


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
