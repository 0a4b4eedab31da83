"""Moves the root of an admixture graph. It can lie on any branch that is below no admixed node."""

import numpy as np

from coalkit.arrays import Floats
from coalkit.models.population_graph import NONE, PopulationGraph, build_graph


def major_clades(graph: PopulationGraph) -> list[int]:
    """For each node, the populations that reach it through major parents alone, as bits."""
    clades = [1 << node if node < graph.num_populations else 0 for node in range(len(graph.parent))]
    for node, parent in enumerate(graph.parent[:-1].tolist()):
        clades[parent] |= clades[node]
    return clades


def major_paths(graph: PopulationGraph) -> Floats:
    """1 where a node's branch is a stretch of one of the major tree, shaped (tree's nodes, graph's nodes)."""
    clades = np.array(major_clades(graph), dtype=object)
    return np.array([clades == clade for clade in [*graph.major_tree().clades()[:-1], None]], dtype=float)


def root_sides(graph: PopulationGraph) -> list[int]:
    """The two clades at the root of the major tree."""
    tree = graph.major_tree()
    return [tree.clades()[child] for child in (tree.left[-1], tree.right[-1])]


def nearby_rootings(graph: PopulationGraph) -> list[PopulationGraph]:
    """With the root moved by one branch."""
    children, is_plain = graph.children(), graph.second == NONE
    return [
        _root_above(graph, node)
        for child in children[graph.root]
        for node in children.get(child, ())
        if is_plain[child] and is_plain[node]
    ]


def root_near(graph: PopulationGraph, clade: int) -> PopulationGraph:
    """Beside `clade` in the major tree, or else on the possible branch that comes nearest to that.

    With no clade, the root stays.
    """
    if not clade:
        return graph
    clades, below, is_open = major_clades(graph), graph.clades(), graph.second == NONE
    for node in reversed(range(graph.root)):
        is_open[node] &= is_open[graph.parent[node]]
    everyone = clades[-1]

    def distance(node: int) -> tuple[int, int, int]:
        # Where an edge leaves the branch, the root goes on the side that keeps it off `clade`.
        return min(
            ((clades[node] ^ clade).bit_count(), (below[node] ^ clade).bit_count(), clades[node]),
            (
                (everyone ^ clades[node] ^ clade).bit_count(),
                (everyone ^ below[node] ^ clade).bit_count() + 1,
                everyone ^ clades[node],
            ),
        )

    places = [node for node in range(graph.root) if is_open[node] and 0 < clades[node] < everyone]
    return _root_above(graph, min(places, key=distance)) if places else graph


def _root_above(graph: PopulationGraph, place: int) -> PopulationGraph:
    path = [place]
    while graph.parent[path[-1]] != graph.root:
        path.append(int(graph.parent[path[-1]]))
    parents, lengths = np.array([graph.parent, graph.second]), np.array([graph.length, graph.second_length])
    while len(path) > 1:
        node = path.pop()
        other = (parents == graph.root) & (np.arange(len(graph.parent)) != node)
        parents[other], parents[0, path[-1]] = node, graph.root
        lengths[other] += lengths[0, node]
        lengths[0, node] = 0
    return build_graph(parents[0], parents[1], lengths[0], lengths[1], graph.proportion)
