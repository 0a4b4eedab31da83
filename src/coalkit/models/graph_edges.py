"""Admixture graphs as lists of edges, which is how files give them and how they are pruned."""

import graphlib
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.errors import InputError, LimitError, some_of, with_near_matches
from coalkit.models.population_graph import NONE, PopulationGraph, build_graph

MAX_EDGES = 20_000
SHARE_TOLERANCE = 0.021
"""How far from 1 the shares of a node's parents may sum. Papers round each to two decimals."""

NamedGraph = tuple[PopulationGraph, tuple[str, ...]]


class Edge(NamedTuple):
    parent: Hashable
    child: Hashable
    length: float = math.nan
    share: float = math.nan
    """Of the child's ancestry. It matters only if the child has another parent."""


def edges_of(graph: PopulationGraph) -> list[Edge]:
    """By child, with the major parent first."""
    edges = []
    for node in range(graph.root):
        share = float(graph.proportion[node])
        edges.append(Edge(int(graph.parent[node]), node, float(graph.length[node]), 1 - share))
        if graph.second[node] != NONE:
            edges.append(Edge(int(graph.second[node]), node, float(graph.second_length[node]), share))
    return edges


def graph_of_edges(edges: Sequence[Edge], populations: Sequence[Hashable]) -> PopulationGraph:
    """The part of any rooted network that leads to `populations`, which may be inner or admixed nodes.

    Nodes with one parent and one child go. More than two children or parents become branches of length
    zero, which is the same model. Of parents with equal or unknown shares, the first is the major one.
    """
    if len(edges) > MAX_EDGES:
        raise LimitError(f"the graph has {len(edges):,} edges, and the limit is {MAX_EDGES:,}")
    into: dict[Hashable, list[Edge]] = defaultdict(list)
    for edge in edges:
        into[edge.child].append(edge)
    builder = _Builder(len(populations))
    # By node: the loose upper ends that are waiting to be joined there.
    waiting: dict[Hashable, list[_End]] = defaultdict(list)
    for number, population in enumerate(populations):
        waiting[population].append((number, 0))
    for node in _upwards(edges, populations):
        if not waiting[node]:
            continue
        end = builder.join(waiting[node])
        parents = _with_shares(into[node])
        while len(parents) > 1:
            minor = parents.pop()
            total = minor.share + sum(edge.share for edge in parents)
            end, minor_end = builder.admix(end, minor.share / total)
            waiting[minor.parent].append(builder.extend(minor_end, minor.length))
        for edge in parents:
            waiting[edge.parent].append(builder.extend(end, edge.length))
    return builder.graph()


def restrict(graph: PopulationGraph, names: Sequence[str], wanted_names: Sequence[str]) -> PopulationGraph:
    """The graph on just the wanted populations, numbered in their order.

    A lineage that led only to other populations stays if it is a source of admixture. Admixture goes if it
    is in the ancestry of all populations alike, or if its two sources have become one lineage.
    """
    number = {name: position for position, name in enumerate(names)}
    if missing := [name for name in wanted_names if name not in number]:
        raise InputError(
            f"the graph lacks {with_near_matches(missing, names)}; "
            "add them, or name the populations to use with --only"
        )
    if repeated := repeats(wanted_names):
        raise InputError(f"the populations to keep hold {some_of(repeated)} twice; name each once")
    if not wanted_names:
        raise InputError("no population of the graph is to be kept; name at least one")
    graph = graph_of_edges(edges_of(graph), [number[name] for name in wanted_names])
    while (edges := _without_idle_cycles(graph)) is not None:
        graph = graph_of_edges(edges, range(len(wanted_names)))
    return graph


def repeats(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _without_idle_cycles(graph: PopulationGraph) -> list[Edge] | None:
    """None if there are none."""
    edges = edges_of(graph)
    if (top := _lowest_stable_ancestor(graph)) != graph.root:
        return [edge for edge in edges if edge.child in range(top)]
    bubbles = {node for node in graph.admixed if graph.parent[node] == graph.second[node]}
    if not bubbles:
        return None
    edges = [edge for edge in edges if edge.child not in bubbles]
    for node in sorted(bubbles):
        # One branch on which two lineages have the same chance to coalesce.
        minor = graph.proportion[node]
        chance = -((1 - minor) ** 2) * np.expm1(-graph.length[node])
        chance -= minor**2 * np.expm1(-graph.second_length[node])
        length = -np.log1p(-chance) if chance != 1 else graph.length[node]
        edges.append(Edge(int(graph.parent[node]), node, float(length)))
    return edges


def _lowest_stable_ancestor(graph: PopulationGraph) -> int:
    """The first node that every lineage of every population passes through."""
    front = set(range(graph.num_populations))
    while len(front) > 1:
        front.remove(node := min(front))
        front |= {int(graph.parent[node]), int(graph.second[node])} - {NONE}
    return front.pop()


def _upwards(edges: Sequence[Edge], populations: Sequence[Hashable]) -> list[Hashable]:
    sorter: graphlib.TopologicalSorter[Hashable] = graphlib.TopologicalSorter()
    for population in populations:
        sorter.add(population)
    for edge in edges:
        if edge.length < 0 or math.isinf(edge.length):
            raise InputError(
                f"the graph has a branch of length {edge.length:g}; lengths must be finite and at least 0"
            )
        sorter.add(edge.parent, edge.child)
    try:
        order = list(sorter.static_order())
    except graphlib.CycleError:
        raise InputError("a population of the graph is its own ancestor; check its admixture edges") from None
    children = {edge.child for edge in edges}
    if len(roots := [str(node) for node in order if node not in children]) > 1:
        raise InputError(
            f"the graph has more than one root: {some_of(roots)}; look for a missing edge or a misspelt name"
        )
    return order


def _with_shares(edges: list[Edge]) -> list[Edge]:
    """The edges into one node, largest share first. One share that is missing is what the others leave."""
    if len(edges) < 2:
        return edges
    known = [edge.share for edge in edges if not math.isnan(edge.share)]
    rest, num_unknown = 1 - sum(known), len(edges) - len(known)
    if (
        any(not 0 <= share <= 1 for share in known)
        or rest < -SHARE_TOLERANCE
        or (rest > SHARE_TOLERANCE and not num_unknown)
    ):
        raise InputError(
            f"an admixed node has the proportions {' and '.join(f'{share:g}' for share in known)}; "
            "each must be from 0 to 1, and together they must make 1"
        )
    if num_unknown > 1:
        return list(edges)
    filled = [edge._replace(share=max(rest, 0)) if math.isnan(edge.share) else edge for edge in edges]
    return sorted(filled, key=lambda edge: -edge.share)


_End = tuple[int, int]
"""A node, with 0 for the branch up to its first parent or 1 for that to its second."""


class _Builder:
    """Grows a graph from the tips."""

    def __init__(self, num_populations: int) -> None:
        self._parents = [[NONE, NONE] for _ in range(num_populations)]
        self._lengths = [[0.0, 0.0] for _ in range(num_populations)]
        self._proportions = [0.0] * num_populations

    def extend(self, end: _End, length: float) -> _End:
        self._lengths[end[0]][end[1]] += length
        return end

    def join(self, ends: list[_End]) -> _End:
        joined = ends[0]
        for end in ends[1:]:
            joined = self._add([joined, end], 0.0), 0
        return joined

    def admix(self, end: _End, proportion: float) -> tuple[_End, _End]:
        node = self._add([end], proportion)
        return (node, 0), (node, 1)

    def graph(self) -> PopulationGraph:
        (parent, second), (length, second_length) = np.array(self._parents).T, np.array(self._lengths).T
        return build_graph(parent, second, length, second_length, np.array(self._proportions))

    def _add(self, ends: list[_End], proportion: float) -> int:
        for node, side in ends:
            self._parents[node][side] = len(self._parents)
        self._parents.append([NONE, NONE])
        self._lengths.append([0.0, 0.0])
        self._proportions.append(proportion)
        return len(self._parents) - 1
