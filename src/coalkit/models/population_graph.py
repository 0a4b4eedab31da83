"""The one model of a history: an admixture graph. A tree is a graph without admixture."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.errors import InputError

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
    """Each array has an entry for each node, and a branch is named for the node below it.

    Node p is population p. The others follow, children first, in an order that only the topology sets. An
    admixed node has two parents and one child. Any other inner node has two children.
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
    left: Integers
    right: Integers
    """The children, or NONE. The left one leads to the lowest population."""
    depth: Integers
    """The number of branches up to the root, by way of major parents."""
    num_populations: int

    @property
    def root(self) -> int:
        return len(self.parent) - 1

    @property
    def admixed(self) -> list[int]:
        return np.flatnonzero(self.second != NONE).tolist()

    @property
    def is_tree(self) -> bool:
        return len(self.parent) == 2 * self.num_populations - 1

    @property
    def topology(self) -> bytes:
        """Equal for models with the same edges and root, whichever of their parents are major."""
        return (self.parent if self.is_tree else np.append(self.left, self.right)).tobytes()

    def with_lengths(self, length: Floats) -> "PopulationGraph":
        return self._replace(length=length)

    def inner_branches(self) -> range:
        return range(self.num_populations, self.root)

    def sibling(self, branch: int) -> int:
        """The other child of its parent; NONE if that is admixed."""
        parent = self.parent[branch]
        return int(self.left[parent] + self.right[parent] - branch)

    def children(self) -> dict[int, tuple[int, ...]]:
        """Of each inner node."""
        inner = range(self.num_populations, len(self.parent))
        pairs = zip(self.left[inner.start :].tolist(), self.right[inner.start :].tolist(), strict=True)
        return {node: pair[:1] if pair[1] == NONE else pair for node, pair in zip(inner, pairs, strict=True)}

    def clades(self) -> list[int]:
        """For each node, the populations that have any ancestry from it, as the bits of an integer."""
        clades = [1 << population for population in range(self.num_populations)]
        for children in self.children().values():
            clades.append(clades[children[0]] | clades[children[-1]])
        return clades

    def sum_below(self, by_population: Integers) -> Integers:
        """For a tree: from the shape (..., populations) to (..., nodes), by summing each clade."""
        sums = np.zeros((*by_population.shape[:-1], len(self.parent)), dtype=np.int64)
        sums[..., : self.num_populations] = by_population
        for node, (left, right) in self.children().items():
            sums[..., node] = sums[..., left] + sums[..., right]
        return sums

    def membership(self) -> Integers:
        """For a tree: 1 where a population is below a node, shaped (populations, nodes)."""
        return self.sum_below(np.eye(self.num_populations, dtype=np.int64))

    def pulses(self) -> list[Pulse]:
        below = self.clades()

        def source(node: int, parent: int) -> int:
            # A parent that is itself admixed has no other child, so its major parent stands for it.
            while self.right[parent] == NONE:
                node, parent = parent, int(self.parent[parent])
            return below[self.left[parent] + self.right[parent] - node]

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

    def major_tree(self) -> "PopulationGraph":
        """What is left when each admixed node keeps only its larger parent."""
        if self.is_tree:
            return self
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


def build_tree(
    children: Mapping[int, Sequence[int]], length: Mapping[int, float] | Floats, root: int
) -> PopulationGraph:
    """Renumber the tree below `root`. Its tips must be 0, 1, ...; inner nodes may have any other ids."""
    tree, order = _numbered(children, root)
    return tree.with_lengths(np.array([length[node] for node in order[:-1]] + [np.inf]))


def build_graph(
    parent: Integers, second: Integers, length: Floats, second_length: Floats, proportion: Floats
) -> PopulationGraph:
    """From nodes whose tips come first, with the others in any order and either parent as `second`."""
    is_swapped = (second != NONE) & (proportion > 0.5)
    parent, second = np.where(is_swapped, (second, parent), (parent, second))
    length, second_length = np.where(is_swapped, (second_length, length), (length, second_length))
    proportion = np.where(second == NONE, 0.0, np.where(is_swapped, 1 - proportion, proportion))
    children: dict[int, list[int]] = {}
    for parents in (parent, second):
        for node in np.flatnonzero(parents != NONE).tolist():
            children.setdefault(int(parents[node]), []).append(node)
    graph, order = _numbered(children, int(parent.argmin()))
    number = np.append(np.argsort(order), NONE)
    parent, second = number[parent[order]], number[second[order]]
    depth = [0] * len(order)
    for node, above in reversed(list(enumerate(parent[:-1].tolist()))):
        depth[node] = depth[above] + 1
    return graph._replace(
        parent=parent,
        second=second,
        length=np.append(length[order[:-1]], np.inf),
        second_length=second_length[order],
        proportion=proportion[order],
        depth=np.array(depth),
    )


def _numbered(children: Mapping[int, Sequence[int]], root: int) -> tuple[PopulationGraph, list[int]]:
    """With no lengths, and with parents and depths that hold for a tree. Also each node's old number."""
    rank: dict[int, tuple[int, int]] = {}
    ordered: dict[int, Sequence[int]] = {}
    for node in _postorder(children, root):
        if (below := children.get(node)) is None:
            rank[node] = node, 0
            continue
        if below[0] not in rank or below[-1] not in rank:
            raise InputError("a population of the graph is its own ancestor; check its admixture edges")
        first, last = rank[below[0]], rank[below[-1]]
        # Two children may lead to the same lowest population, and then the taller comes second.
        ordered[node] = below if first <= last else below[::-1]
        rank[node] = min(first[0], last[0]), 1 + max(first[1], last[1])
    tips = len(rank) - len(ordered)
    order = [*range(tips), *(node for node in _postorder(ordered, root) if node in ordered)]
    number = {node: position for position, node in enumerate(order)}
    parent, left, right = ([NONE] * len(order) for _ in range(3))
    depth = [0] * len(order)
    for here in reversed(range(tips, len(order))):
        for side, child in zip((left, right), ordered[order[here]], strict=False):
            side[here] = number[child]
            parent[side[here]], depth[side[here]] = here, depth[here] + 1
    nothing = np.zeros(len(order))
    links = np.array([parent, [NONE] * len(order), left, right, depth])
    return PopulationGraph(
        links[0], links[1], nothing, nothing, nothing, links[2], links[3], links[4], tips
    ), order


def _postorder(children: Mapping[int, Sequence[int]], root: int) -> list[int]:
    """Each node once, after its children, which are visited in their order."""
    order, seen, path = [], {root}, [(root, iter(children.get(root, ())))]
    while path:
        for child in path[-1][1]:
            if child not in seen:
                seen.add(child)
                if child in children:
                    path.append((child, iter(children[child])))
                    break
                order.append(child)
        else:
            order.append(path.pop()[0])
    return order
