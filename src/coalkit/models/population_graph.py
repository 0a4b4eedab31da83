"""An admixture graph: a rooted population tree in which some nodes have two parents."""

import graphlib
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.errors import InputError
from coalkit.models.population_tree import PopulationTree, build_tree

NONE = -1


class Pulse(NamedTuple):
    """An admixed node. Sets of populations are the bits of an integer."""

    node: int
    populations: int
    major_source: int
    """The populations below the major parent's other child."""
    minor_source: int
    proportion: float
    """The minor parent's share."""


class PopulationGraph(NamedTuple):
    """Node p is population p. The others follow, children first.

    An admixed node has two parents and one child. Any other inner node has two children.
    """

    parent: Integers
    """Of an admixed node, the parent with the larger share."""
    second: Integers
    """An admixed node's minor parent; NONE for any other node."""
    length: Floats
    """Of the branch up to `parent`, in coalescent units; NaN if unknown, and infinite for the root."""
    second_length: Floats
    """Of the branch up to `second`; 0 where there is none."""
    proportion: Floats
    """The share from `second`; NaN if unknown, and 0 where there is none."""

    @classmethod
    def of_tree(cls, tree: PopulationTree) -> "PopulationGraph":
        size = len(tree.parent)
        return cls(tree.parent, np.full(size, NONE), tree.length, np.zeros(size), np.zeros(size))

    @classmethod
    def of_rows(cls, rows: Floats) -> "PopulationGraph":
        """From its fields as one array."""
        return cls(rows[0].astype(int), rows[1].astype(int), *rows[2:])

    @property
    def admixed(self) -> list[int]:
        return np.flatnonzero(self.second != NONE).tolist()

    @property
    def num_populations(self) -> int:
        return (len(self.parent) + 1) // 2 - len(self.admixed)

    @property
    def root(self) -> int:
        return len(self.parent) - 1

    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.parent]
        for node, parents in enumerate(zip(self.parent.tolist(), self.second.tolist(), strict=True)):
            for parent in parents:
                if parent != NONE:
                    children[parent].append(node)
        return children

    def descendants(self) -> list[int]:
        """By node: the populations that have any ancestry from it, as bits."""
        below = [1 << population for population in range(self.num_populations)]
        for children in self.children()[len(below) :]:
            below.append(below[children[0]] | below[children[-1]])
        return below

    def pulses(self) -> list[Pulse]:
        below, children = self.descendants(), self.children()

        def source(node: int, parent: int) -> int:
            # A parent that is itself admixed has no other child, so its major parent stands for it.
            while len(children[parent]) == 1:
                node, parent = parent, int(self.parent[parent])
            return below[sum(children[parent]) - node]

        return [
            Pulse(
                node,
                below[node],
                source(node, int(self.parent[node])),
                source(node, int(self.second[node])),
                float(self.proportion[node]),
            )
            for node in self.admixed
        ]

    def major_tree(self) -> PopulationTree:
        """What is left when each admixed node keeps only its larger parent."""
        kept: list[list[int]] = [
            [node] if node < self.num_populations else [] for node in range(self.root + 1)
        ]
        children: dict[int, tuple[int, int]] = {}
        length = np.zeros(len(self.parent))
        for node, below in enumerate(kept):
            if len(below) == 2:
                children[node], below[:] = (below[0], below[1]), [node]
            if below and node != self.root:
                length[below[0]] += self.length[node]
                kept[self.parent[node]].append(below[0])
        return build_tree(children, length, kept[-1][0])


def build_graph(
    parent: Integers, second: Integers, length: Floats, second_length: Floats, proportion: Floats
) -> tuple[PopulationGraph, Integers]:
    """From nodes whose tips come first, with the others in any order and either parent as `second`.

    Also return the old number of each new node.
    """
    is_swapped = (second != NONE) & (proportion > 0.5)
    parent, second = np.where(is_swapped, second, parent), np.where(is_swapped, parent, second)
    lengths = np.where(is_swapped, second_length, length), np.where(is_swapped, length, second_length)
    proportion = np.where(second == NONE, 0.0, np.where(is_swapped, 1 - proportion, proportion))
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for node, parents in enumerate(zip(parent.tolist(), second.tolist(), strict=True)):
        for above in parents:
            if above != NONE:
                sorter.add(above, node)
    tips = (len(parent) + 1) // 2 - np.count_nonzero(second != NONE)
    try:
        order = np.array([*range(tips), *(node for node in sorter.static_order() if node >= tips)])
    except graphlib.CycleError:
        raise InputError("a population of the graph is its own ancestor; check its admixture edges") from None
    number = np.append(np.argsort(order), NONE)
    length = np.append(lengths[0][order[:-1]], np.inf)
    graph = PopulationGraph(
        number[parent[order]], number[second[order]], length, lengths[1][order], proportion[order]
    )
    return graph, order
