"""Random changes to a graph that keep its number of admixed nodes.

An edge is twice the node below it, plus 1 if it leads to that node's second parent. The root has an edge
too, which leads nowhere. A move may leave a graph that `is_allowed` refuses.
"""

from typing import NamedTuple

from coalkit.arrays import Booleans, Integers
from coalkit.evidence.frequencies.drift.likelihood import NONE, DriftWorkspace, Graph, sort_nodes
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, below, hashed, uniform

FAR_SHARE = 0.25
"""Of moves: those that may land anywhere, and not just a few steps away."""
LONGEST_WALK = 5
"""The others land within this many branches, where the fit is likelier to be good."""
_KEY_SHIFT = 16
"""Hashes lose this many bits, so that their sums cannot overflow."""


class Limits(NamedTuple):
    outgroup: int
    """The population that stays beside the root, or NONE."""
    unadmixed: Booleans
    """For each population."""
    keeps_tree: bool
    """Whether first parents must stay the major ones, and keep their tree."""


@lean_kernel
def _above(graph: Graph, edge: int) -> int:
    return graph.second[edge >> 1] if edge & 1 else graph.parent[edge >> 1]


@lean_kernel
def _attach(graph: Graph, edge: int, parent: int) -> None:
    if edge & 1:
        graph.second[edge >> 1] = parent
    else:
        graph.parent[edge >> 1] = parent


@lean_kernel
def _edge_below(graph: Graph, node: int, other_than: int) -> int:
    for edge in range(2 * len(graph.parent)):
        if edge != other_than and _above(graph, edge) == node:
            return edge
    return NONE


@lean_kernel
def _either_edge_below(graph: Graph, node: int, stream: Stream) -> int:
    first = _edge_below(graph, node, NONE)
    other = _edge_below(graph, node, first)
    return other if other != NONE and below(stream, 2) else first


@lean_kernel
def _either_edge_above(graph: Graph, node: int, stream: Stream) -> int:
    return 2 * node + (below(stream, 2) if graph.second[node] != NONE else 0)


@lean_kernel
def _lengthen(graph: Graph, node: int, drift: float) -> None:
    if graph.second[node] == NONE:
        graph.value[node] += drift


@lean_kernel
def _halve(graph: Graph, node: int) -> float:
    """Take half the drift off a node's branch, and return it."""
    if graph.second[node] != NONE:
        return 0.0
    graph.value[node] *= 0.5
    return graph.value[node]


@lean_kernel
def _choose_target(graph: Graph, node: int, stream: Stream) -> int:
    if uniform(stream) < FAR_SHARE:
        return _either_edge_above(graph, below(stream, len(graph.parent)), stream)
    for _ in range(1 + below(stream, LONGEST_WALK)):
        edge = _either_edge_below(graph, node, stream) if below(stream, 2) else NONE
        if edge != NONE:
            node = edge >> 1
        elif graph.parent[node] != NONE:
            node = _above(graph, _either_edge_above(graph, node, stream))
    return _either_edge_above(graph, node, stream)


@lean_kernel
def _move_tail(graph: Graph, edge: int, stream: Stream) -> bool:
    """Let the edge come from another branch."""
    tail = _above(graph, edge)
    if tail == NONE or graph.second[tail] != NONE:
        return False
    other = _edge_below(graph, tail, edge)
    if graph.parent[tail] == NONE and graph.second[other >> 1] != NONE:
        return False
    _lengthen(graph, other >> 1, graph.value[tail])
    _attach(graph, other, graph.parent[tail])
    graph.parent[tail] = NONE
    target = _choose_target(graph, other >> 1, stream)
    if target in (edge, other) or target >> 1 == tail:
        return False
    graph.value[tail], graph.parent[tail] = _halve(graph, target >> 1), _above(graph, target)
    _attach(graph, target, tail)
    return True


@lean_kernel
def _move_head(graph: Graph, admixed: int, stream: Stream) -> bool:
    """Let the edge from the second parent enter another branch."""
    child = _edge_below(graph, admixed, NONE)
    _attach(graph, child, graph.parent[admixed])
    graph.parent[admixed] = NONE
    target = _choose_target(graph, child >> 1, stream)
    if target == child or target >> 1 == admixed or _above(graph, target) == NONE:
        return False
    graph.parent[admixed] = _above(graph, target)
    graph.value[admixed] = min(max(graph.value[admixed], 0.05), 0.5)
    _attach(graph, target, admixed)
    return True


@lean_kernel
def _reverse(graph: Graph, admixed: int) -> bool:
    """Let the edge from the second parent run the other way."""
    source = graph.second[admixed]
    if graph.second[source] != NONE or graph.parent[source] == NONE:
        return False
    _lengthen(graph, _edge_below(graph, source, 2 * admixed + 1) >> 1, graph.value[source])
    graph.value[source] = min(max(graph.value[admixed], 0.05), 0.5)
    graph.value[admixed] = _halve(graph, _edge_below(graph, admixed, NONE) >> 1)
    graph.second[admixed], graph.second[source] = NONE, admixed
    return True


@lean_kernel
def _shift_root(graph: Graph, stream: Stream) -> None:
    """By one branch. The likelihood stays, but other populations can then be admixed."""
    root = 0
    while graph.parent[root] != NONE:
        root = graph.parent[root]
    edge = _either_edge_below(graph, root, stream)
    node, other = edge >> 1, _edge_below(graph, root, edge)
    lower = _either_edge_below(graph, node, stream)
    if lower != NONE and graph.second[node] == NONE and graph.second[other >> 1] == NONE:
        graph.value[other >> 1] += graph.value[node]
        graph.value[node] = _halve(graph, lower >> 1)
        _attach(graph, lower, root)
        _attach(graph, other, node)


@lean_kernel
def propose(graph: Graph, limits: Limits, stream: Stream) -> bool:
    """Return False if the move came to nothing, and then the graph is spoilt."""
    size, choice = len(graph.parent), uniform(stream)
    if limits.outgroup == NONE and not limits.keeps_tree:
        _shift_root(graph, stream)
    admixed, seen = NONE, 0
    for node in range(size):
        if graph.second[node] != NONE:
            seen += 1
            admixed = node if below(stream, seen) == 0 else admixed
    if admixed == NONE or (choice < 0.35 and not limits.keeps_tree):
        return _move_tail(graph, _either_edge_above(graph, below(stream, size), stream), stream)
    if not limits.keeps_tree and below(stream, 2):
        graph.parent[admixed], graph.second[admixed] = graph.second[admixed], graph.parent[admixed]
        graph.value[admixed] = 1.0 - graph.value[admixed]
    if choice < 0.55:
        return _move_tail(graph, 2 * admixed + 1, stream)
    if choice > 0.88:
        return _reverse(graph, admixed)
    return _move_head(graph, admixed, stream) and (
        choice < 0.75 or _move_tail(graph, 2 * admixed + 1, stream)
    )


@lean_kernel
def _neighbour(graph: Graph, edge: int) -> int:
    """The node at the edge's upper end, looking through the root."""
    node = _above(graph, edge)
    return node if node == NONE or graph.parent[node] != NONE else _edge_below(graph, node, edge) >> 1


@lean_kernel
def is_allowed(graph: Graph, limits: Limits, work: DriftWorkspace) -> bool:
    """Also sorts the nodes. Cycles of two or three nodes are refused, since no data identify them."""
    if not sort_nodes(graph, work):
        return False
    if limits.outgroup != NONE and graph.parent[graph.parent[limits.outgroup]] != NONE:
        return False
    for node in range(len(graph.parent)):
        if graph.second[node] != NONE:
            one, other = _neighbour(graph, 2 * node), _neighbour(graph, 2 * node + 1)
            if one in (other, node):
                return False
            for side in range(2):
                if _neighbour(graph, 2 * one + side) == other or _neighbour(graph, 2 * other + side) == one:
                    return False
    for population in range(len(limits.unadmixed)):
        node = population if limits.unadmixed[population] else NONE
        while node != NONE:
            if graph.second[node] != NONE:
                return False
            node = graph.parent[node]
    return True


@lean_kernel
def shape_key(graph: Graph, work: DriftWorkspace, weight: Integers) -> int:
    """A hash that is the same wherever the root is, and however the nodes are numbered. They must be sorted.

    Each edge is known by the sums of the weights on its two sides. An admixed node hides what is below it,
    and counts as a tip on each of its two edges.
    """
    size, key = len(graph.parent), 0
    for node in range(size):
        weight[node] = hashed(node + 1) >> _KEY_SHIFT if node < len(work.precision) else 0
    for place in range(size - 1):
        node = work.order[place]
        if graph.second[node] != NONE:
            weight[node] = hashed(weight[node]) >> _KEY_SHIFT
            weight[graph.second[node]] += weight[node]
        weight[graph.parent[node]] += weight[node]
    root = work.order[size - 1]
    twice = _edge_below(graph, root, NONE)
    for edge in range(2 * size):
        if edge != twice and _above(graph, edge) != NONE:
            inside = weight[edge >> 1]
            key += (hashed(inside) >> _KEY_SHIFT) + (hashed(weight[root] - inside) >> _KEY_SHIFT)
    return key
