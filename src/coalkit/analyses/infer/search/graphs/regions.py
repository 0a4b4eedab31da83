"""Cuts a region out of a large tree, and puts an admixture graph back in its place."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.models.population_graph import NONE, PopulationGraph, build_graph
from coalkit.models.population_tree import PopulationTree

Region = Sequence[int]
"""Inner nodes of the tree that are connected, in rising order. So the last is above all the others."""


class Patch(NamedTuple):
    region: Region
    graph: PopulationGraph
    """Its populations are the region's `tips_of`."""


class _Nodes(NamedTuple):
    """A graph with its nodes in any order, as `build_graph` takes it."""

    parent: Integers
    second: Integers
    length: Floats
    second_length: Floats
    proportion: Floats


def tips_of(tree: PopulationTree, region: Region) -> list[int]:
    """The nodes of the subtrees that hang from it."""
    return sorted({*tree.left[list(region)].tolist(), *tree.right[list(region)].tolist()} - {*region})


def connecting(tree: PopulationTree, nodes: Iterable[int]) -> Region:
    """With the paths between them."""
    region = set(nodes)
    waiting = set(region)
    while len(waiting) > 1:
        lowest = min(waiting)
        waiting ^= {lowest}
        waiting.add(int(tree.parent[lowest]))
        region |= waiting
    return sorted(region)


def with_margin(tree: PopulationTree, region: Region) -> Region:
    """One node further at each end, and two at the top. Two lineages on either side of an edge tell its
    direction, and a subtree beside all the rest tells the root."""
    ends = [node for node in region if tree.left[node] not in region and tree.right[node] not in region]
    below = [node for node in tips_of(tree, ends) if node >= tree.num_populations]
    above = [int(tree.parent[region[-1]]), int(tree.parent[tree.parent[region[-1]]])]
    return sorted([*region, *below, *itertools.takewhile(lambda node: node != NONE, above)])


def nodes_to_open(tree: PopulationTree, patch: Patch) -> list[int]:
    """Those just outside a region that its edges may involve.

    An edge that ends on the stem of a whole subtree may belong within it. And a hybrid draws its parents'
    clades together in the tree, so the branch above the split of its parents must be searched too.
    """
    top, clades, children = patch.region[-1], patch.graph.clades(), patch.graph.children()
    forks = (children.get(node, ()) for node in children[patch.graph.root])
    is_cramped = any(len(fork) == 2 and clades[fork[0]] & clades[fork[1]] for fork in forks)
    above = [int(tree.parent[top])] if is_cramped and top != tree.root else []
    return [*_subtrees_at_edges(tree, patch), *above]


def _subtrees_at_edges(tree: PopulationTree, patch: Patch) -> list[int]:
    """The tips of a region that hold several populations, and on whose own branch an edge starts or ends."""
    graph = patch.graph
    ends = {*graph.admixed, *graph.parent[graph.admixed].tolist(), *graph.second[graph.admixed].tolist()}
    hanging = zip(tips_of(tree, patch.region), graph.parent.tolist(), strict=False)
    return [tip for tip, parent in hanging if parent in ends and tip >= tree.num_populations]


def cut_out(tree: PopulationTree, region: Region, patches: Sequence[Patch]) -> PopulationGraph:
    """The region as a graph of its own, with the patches that lie in it."""
    nodes = _patched_nodes(tree, patches)
    kept = [*tips_of(tree, region), *region, *range(len(tree.parent), len(nodes.parent))]
    number = np.full(len(nodes.parent) + 1, NONE)
    number[kept] = np.arange(len(kept))
    parent, second = number[nodes.parent[kept]], number[nodes.second[kept]]
    return build_graph(parent, second, nodes.length[kept], nodes.second_length[kept], nodes.proportion[kept])


def patched(tree: PopulationTree, patches: Sequence[Patch]) -> PopulationGraph:
    """The regions must have no node in common."""
    return build_graph(*_patched_nodes(tree, patches))


def _patched_nodes(tree: PopulationTree, patches: Sequence[Patch]) -> _Nodes:
    """The tree's own nodes keep their numbers, and two follow them for each edge."""
    size = len(tree.parent)
    spare = (0, sum(2 * len(each.graph.admixed) for each in patches))
    nodes = _Nodes._make(np.pad(each, spare) for each in tree[:5])
    for region, graph in patches:
        added = range(size, size + 2 * len(graph.admixed))
        size = added.stop
        number = np.array([*tips_of(tree, region), *added, *region, NONE])
        own = number[: graph.root]
        nodes.parent[own], nodes.second[own] = number[graph.parent[:-1]], number[graph.second[:-1]]
        nodes.proportion[own] = graph.proportion[:-1]
        # A branch with one tip below it may have held a single lineage, so its length says nothing.
        is_told = np.array([clade.bit_count() > 1 for clade in graph.clades()[:-1]])
        # Beside a single lineage at the root, unrooted gene trees set no upper limit on a length.
        longest = np.where(graph.parent[:-1] == graph.root, _below_top(tree, region), np.inf)
        inner = slice(graph.num_populations, graph.root)
        nodes.length[own[inner]] = (np.minimum(graph.length[:-1], longest) * is_told)[inner]
        nodes.second_length[own] = graph.second_length[:-1] * is_told
    return nodes


def _below_top(tree: PopulationTree, region: Region) -> float:
    """The length of the region's highest branch."""
    return max(float(tree.length[node]) for node in tree.children()[region[-1]] if node in region)
