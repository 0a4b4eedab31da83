"""Turns gene trees into `GeneGraphs`, keeping one of each set of identical clades and trees.

Clades are told apart by their shape: a 64-bit hash of the sum of their parts' shapes, which does not depend
on the order that they were written in.

A branch that may be an error, and that has a fork at each end, is packed together with its two interchanges.
Each of those weighs the inverse of the branch's odds. The graph then holds every tree that interchanges at
branches which do not touch can make, at a few times the size of one tree.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.arithmetic import first_alike
from coalkit.coalescent.gene_graphs import CHOICE, LEAF, PAIR, POOL, GeneGraphs, Loci
from coalkit.errors import LimitError
from coalkit.models.gene_tree import FIRM, GeneTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import hashed

MOST_INPUTS = 60
NODES_PER_CALL = 1_000_000
CLADES_PER_NODE = 3
"""A bound on the mean: the clade below its edge, the one above, and the root that joins them."""
INTERCHANGE_CLADES_PER_NODE = 2
"""The two interchanges at an inner branch make four more clades."""
FORKS_PER_NODE = 9
"""An inner node has three clades of up to five forks, and a root of three."""
NONE = -1


class GeneForest(NamedTuple):
    """The fields of `GeneTree`s, end to end. Nodes are numbered within each tree."""

    start: Integers
    """Where each tree's nodes start, and where the last one's end."""
    parent: Integers
    taxon: Integers
    may_root: Booleans
    log_odds: Floats

    @classmethod
    def of(cls, trees: Sequence[GeneTree]) -> "GeneForest":
        start = np.cumsum([0, *(len(tree.parent) for tree in trees)])
        # The empty arrays set the types, also where there is no tree.
        parent = np.concatenate([np.empty(0, np.int64), *(tree.parent for tree in trees)])
        taxon = np.concatenate([np.empty(0, np.int64), *(tree.taxon for tree in trees)])
        may_root = np.concatenate([np.empty(0, bool), *(tree.may_root for tree in trees)])
        log_odds = np.full(len(parent), FIRM)
        for number, tree in enumerate(trees):
            if tree.log_odds is not None:
                log_odds[start[number] : start[number + 1]] = _inner_log_odds(tree, tree.log_odds)
        return cls(start, parent, taxon, may_root, log_odds)


class _Nodes(NamedTuple):
    """Links and clades of the tree at hand, each shaped (nodes,)."""

    first_child: Integers
    next_sibling: Integers
    inner_children: Integers
    down: Integers
    """The clade of all that is below the node."""
    up: Integers
    """The clade of all the rest, if the root may lie at the node and it is not the top."""
    pool: Integers
    waiting: Integers


class _Used(NamedTuple):
    """How much of the packer's room is filled. Each array holds one number, which kernels can change."""

    loci: Integers
    clades: Integers
    pools: Integers
    roots: Integers
    forks: Integers
    kept_forks: Integers
    """Those of the loci before the tree at hand."""
    clade_slots: Integers
    """How much of `by_shape` this tree uses."""


class _Packer(NamedTuple):
    graphs: GeneGraphs
    """With room to spare. `used` says how much is filled."""
    unrooted: Booleans
    used: _Used
    nodes: _Nodes
    shape: Integers
    place_as_root: Integers
    parts: Integers
    """The two clades that the tree itself joins, where `log_odds` is not FIRM."""
    log_odds: Floats
    """Of the branch that sets the clade apart. These four have a row for each clade of the tree at hand."""
    clades_per_node: int
    by_shape: Integers
    identity: Integers
    by_identity: Integers
    """These two find a whole tree as `shape` and `by_shape` find a clade."""


def pack_loci(trees: Iterable[GeneTree], num_populations: int) -> Loci:
    """Pack trees whose `taxon` is a population."""
    return pack_forest(GeneForest.of(list(trees)), num_populations)


def pack_forest(forest: GeneForest, num_populations: int) -> Loci:
    sizes = np.diff(forest.start)
    packer = _new_packer(sizes, num_populations, has_errors=bool((forest.log_odds < FIRM).any()))
    distinct = np.empty(len(sizes), dtype=np.int64)
    at_once = NODES_PER_CALL // sizes.max(initial=1) + 1
    for first in range(0, len(sizes), at_once):
        if too_many := _pack(packer, forest, forest.start[first:], distinct[first : first + at_once]):
            raise LimitError(
                f"a gene tree has a polytomy that joins {too_many} clades, and the limit is "
                f"{MOST_INPUTS}; resolve it, or drop some of its leaves"
            )
    num_loci = packer.used.loci[0]
    count = np.bincount(distinct + 1, minlength=num_loci + 1)[1:]
    graphs = _filled(packer.graphs, num_loci, packer.used.kept_forks[0])
    return Loci(graphs, count.astype(float), distinct, packer.unrooted[:num_loci])


def _inner_log_odds(tree: GeneTree, log_odds: Floats) -> Floats:
    """A leaf's branch is firm. The two branches at the top of an unrooted tree are one."""
    log_odds = np.where(tree.taxon < 0, log_odds, FIRM)
    at_top = tree.parent == len(tree.parent) - 1
    if np.count_nonzero(at_top) == 2 and tree.may_root[at_top].any():
        log_odds[at_top] = log_odds[at_top].max()
    return log_odds


def _new_packer(sizes: Integers, num_populations: int, has_errors: bool) -> _Packer:
    """Room that is never written to takes no memory."""

    def zeros(*shape: int) -> Integers:
        return np.zeros(shape, dtype=np.int64)

    trees, nodes, largest = len(sizes), int(sizes.sum()), int(sizes.max(initial=0))
    clades_per_node = CLADES_PER_NODE + INTERCHANGE_CLADES_PER_NODE * has_errors
    clades, pools, forks = clades_per_node * nodes, nodes // 2, FORKS_PER_NODE * nodes * has_errors
    graphs = GeneGraphs(
        clade_start=zeros(trees + 1),
        kind=zeros(clades),
        first=zeros(clades),
        second=zeros(clades),
        pool_start=zeros(trees + 1),
        member_start=zeros(pools + 1),
        num_inputs=zeros(pools),
        counted_twice=zeros(pools),
        member=zeros(nodes + pools),
        root_start=zeros(trees + 1),
        root=zeros(nodes + pools),
        root_count=zeros(nodes + pools),
        lineages=zeros(trees, num_populations),
        fork_parts=zeros(forks + 1, 2),
        fork_log_weight=np.zeros(forks + 1),
    )
    return _Packer(
        graphs,
        unrooted=np.zeros(trees, dtype=bool),
        used=_Used(*zeros(len(_Used._fields), 1)),
        nodes=_Nodes(*zeros(len(_Nodes._fields), largest)),
        shape=zeros(clades_per_node * largest),
        place_as_root=zeros(clades_per_node * largest),
        parts=zeros(clades_per_node * largest, 2),
        log_odds=np.zeros(clades_per_node * largest),
        clades_per_node=clades_per_node,
        by_shape=zeros(2 * clades_per_node * largest),
        identity=zeros(trees),
        by_identity=np.full(2 * trees, NONE, dtype=np.int64),
    )


def _filled(graphs: GeneGraphs, loci: int, forks: int) -> GeneGraphs:
    clades, pools, roots = graphs.clade_start[loci], graphs.pool_start[loci], graphs.root_start[loci]
    return GeneGraphs(
        clade_start=graphs.clade_start[: loci + 1],
        kind=graphs.kind[:clades],
        first=graphs.first[:clades],
        second=graphs.second[:clades],
        pool_start=graphs.pool_start[: loci + 1],
        member_start=graphs.member_start[: pools + 1],
        num_inputs=graphs.num_inputs[:pools],
        counted_twice=graphs.counted_twice[:pools],
        member=graphs.member[: graphs.member_start[pools]],
        root_start=graphs.root_start[: loci + 1],
        root=graphs.root[:roots],
        root_count=graphs.root_count[:roots],
        lineages=graphs.lineages[:loci],
        fork_parts=graphs.fork_parts[:forks],
        fork_log_weight=graphs.fork_log_weight[:forks],
    )


@kernel
def _pack(packer: _Packer, forest: GeneForest, start: Integers, distinct: Integers) -> int:
    """Return 0, or the inputs of a polytomy that has too many."""
    packer = by_reference(packer)
    graphs, used, nodes = packer.graphs, packer.used, packer.nodes
    for number in range(len(distinct)):
        first, stop = start[number], start[number + 1]
        taxon, may_root = forest.taxon[first:stop], forest.may_root[first:stop]
        distinct[number] = NONE
        if stop - first < 4:
            continue
        top = _link_children(nodes, forest.parent[first:stop], taxon, may_root)
        if nodes.inner_children[top] == 0:
            continue
        for node in range(stop - first):
            if nodes.inner_children[node] > MOST_INPUTS:
                return nodes.inner_children[node]
        locus = used.loci[0]
        used.clades[0], used.pools[0], used.roots[0] = 0, 0, 0
        used.forks[0] = used.kept_forks[0]
        _add_clades(packer, top, taxon, may_root, forest.log_odds[first:stop])
        _add_roots(packer, top, may_root, forest.log_odds[first:stop])
        identity = 0
        for place in range(graphs.root_start[locus], graphs.root_start[locus] + used.roots[0]):
            identity += graphs.root_count[place] * packer.shape[graphs.root[place]]
        packer.identity[locus] = identity
        distinct[number] = first_alike(packer.by_identity, packer.identity, locus)
        if distinct[number] == locus:
            _keep(packer, top, taxon)
    return 0


@lean_kernel
def _link_children(nodes: _Nodes, parent: Integers, taxon: Integers, may_root: Booleans) -> int:
    """Return the top node. One with two children is a mere point on an edge, unless it is the root."""
    top = len(parent) - 1
    for node in range(top + 1):
        nodes.first_child[node], nodes.inner_children[node] = NONE, 0
        nodes.up[node], nodes.pool[node] = NONE, NONE
    for node in range(top - 1, -1, -1):
        nodes.next_sibling[node], nodes.first_child[parent[node]] = nodes.first_child[parent[node]], node
        nodes.inner_children[parent[node]] += taxon[node] < 0
    one = nodes.first_child[top]
    other = nodes.next_sibling[one]
    if _count_children(nodes, top) != 2 or not (may_root[one] or may_root[other]):
        return top
    if not may_root[one]:
        one, other = other, one
    last = nodes.first_child[one]
    while nodes.next_sibling[last] != NONE:
        last = nodes.next_sibling[last]
    nodes.next_sibling[last], nodes.next_sibling[other] = other, NONE
    nodes.inner_children[one] += taxon[other] < 0
    return one


@lean_kernel
def _count_children(nodes: _Nodes, node: int) -> int:
    count, child = 0, nodes.first_child[node]
    while child != NONE:
        count, child = count + 1, nodes.next_sibling[child]
    return count


@lean_kernel
def _add_clades(packer: _Packer, top: int, taxon: Integers, may_root: Booleans, log_odds: Floats) -> None:
    """Those below each node. The top comes last, in the place of any node that it took over from."""
    nodes, used, last, unrooted = packer.nodes, packer.used, len(taxon) - 1, True
    used.clade_slots[0] = 2 * packer.clades_per_node * len(taxon)
    for slot in range(used.clade_slots[0]):
        packer.by_shape[slot] = NONE
    for place in range(last + 1):
        if place == top != last:
            continue
        node = top if place == last else place
        children, one = _count_children(nodes, node), nodes.first_child[node]
        unrooted = unrooted and (children == 0 or may_root[node])
        if children == 0:
            nodes.down[node] = _share(packer, _new_clade(packer, taxon[node] + 1, LEAF, taxon[node], 0))
        elif children == 2:
            nodes.down[node] = _fork(
                packer,
                nodes.down[one],
                nodes.down[nodes.next_sibling[one]],
                FIRM if node == top else log_odds[node],
            )
        elif children > 3 or node != top:
            nodes.pool[node] = used.pools[0]
            used.pools[0] += 1
            packer.graphs.counted_twice[packer.graphs.pool_start[used.loci[0]] + nodes.pool[node]] = 0
            nodes.down[node] = _share(packer, _pool_clade(packer, node, NONE, 0))
    packer.unrooted[used.loci[0]] = unrooted


@lean_kernel
def _add_roots(packer: _Packer, top: int, may_root: Booleans, log_odds: Floats) -> None:
    """Visit the nodes that the root may lie at, from the top down."""
    nodes = packer.nodes
    if _count_children(nodes, top) == 2:
        _add_root(packer, nodes.down[top], 1)
        return
    nodes.waiting[0], visited, num_waiting = top, 0, 1
    while visited < num_waiting:
        node, visited = nodes.waiting[visited], visited + 1
        if nodes.pool[node] == NONE:
            _root_beside_fork(packer, node, may_root, log_odds)
        else:
            _root_in_pool(packer, node, may_root)
        child = nodes.first_child[node]
        while child != NONE:
            if may_root[child]:
                nodes.waiting[num_waiting], num_waiting = child, num_waiting + 1
            child = nodes.next_sibling[child]


@lean_kernel
def _root_beside_fork(packer: _Packer, node: int, may_root: Booleans, log_odds: Floats) -> None:
    nodes = packer.nodes
    child = nodes.first_child[node]
    second = nodes.next_sibling[child]
    third = nodes.next_sibling[second]
    own, after = nodes.down[child], nodes.down[second]
    before = nodes.up[node] if third == NONE else nodes.down[third]
    while child != NONE:
        rest = _fork(packer, before, after, log_odds[child] if may_root[child] else FIRM)
        if may_root[child]:
            nodes.up[child] = rest
        if not may_root[child] or nodes.pool[child] == NONE:
            _add_root(packer, _root_between(packer, own, rest), 1)
        child, before, own, after = nodes.next_sibling[child], own, after, before


@lean_kernel
def _root_in_pool(packer: _Packer, node: int, may_root: Booleans) -> None:
    graphs, nodes, locus = packer.graphs, packer.nodes, packer.used.loci[0]
    # The root's rule for edges that are counted twice belongs to this pool, so no other may stand in for it.
    _add_root(packer, _pool_clade(packer, node, NONE, 0), 1)
    position, child = 0, nodes.first_child[node]
    while child != NONE:
        if may_root[child]:
            nodes.up[child] = _share(packer, _pool_clade(packer, node, child, position))
            if nodes.pool[child] != NONE:
                _add_root(packer, _pair(packer, nodes.down[child], nodes.up[child]), -1)
                counted_twice = graphs.counted_twice[graphs.pool_start[locus] :]
                counted_twice[nodes.pool[node]] |= 1 << position
                counted_twice[nodes.pool[child]] |= 1 << nodes.inner_children[child]
        position += nodes.first_child[child] != NONE
        child = nodes.next_sibling[child]


@lean_kernel
def _add_root(packer: _Packer, clade: int, sign: int) -> None:
    graphs, used = packer.graphs, packer.used
    if packer.place_as_root[clade] == NONE:
        place = packer.place_as_root[clade] = graphs.root_start[used.loci[0]] + used.roots[0]
        graphs.root[place], graphs.root_count[place] = clade, 0
        used.roots[0] += 1
    graphs.root_count[packer.place_as_root[clade]] += sign


@lean_kernel
def _new_clade(packer: _Packer, shapes: int, kind: int, first: int, second: int) -> int:
    graphs, clade = packer.graphs, packer.used.clades[0]
    here = graphs.clade_start[packer.used.loci[0]] + clade
    graphs.kind[here], graphs.first[here], graphs.second[here] = kind, first, second
    packer.shape[clade], packer.place_as_root[clade], packer.log_odds[clade] = hashed(shapes), NONE, FIRM
    packer.used.clades[0] += 1
    return clade


@lean_kernel
def _share(packer: _Packer, newest: int) -> int:
    """Give up the newest clade for an earlier one of its shape, if there is one."""
    clade = first_alike(packer.by_shape[: packer.used.clade_slots[0]], packer.shape, newest)
    packer.used.clades[0] -= clade != newest
    return clade


@lean_kernel
def _pair(packer: _Packer, first: int, second: int) -> int:
    shapes = packer.shape[first] + packer.shape[second]
    return _share(packer, _new_clade(packer, shapes, PAIR, first, second))


@lean_kernel
def _fork(packer: _Packer, first: int, second: int, log_odds: float) -> int:
    """A node of the tree, or one of the interchanges at the branches to its two parts."""
    if min(log_odds, packer.log_odds[first], packer.log_odds[second]) >= FIRM:
        return _pair(packer, first, second)
    start = packer.used.forks[0]
    _add_fork(packer, first, second, 0.0)
    for part, other in ((first, second), (second, first)):
        for side in range(2 if packer.log_odds[part] < FIRM else 0):
            joined = _pair(packer, packer.parts[part, side], other)
            _add_fork(packer, joined, packer.parts[part, 1 - side], -packer.log_odds[part])
    return _choice(packer, start, log_odds)


@lean_kernel
def _root_between(packer: _Packer, below: int, above: int) -> int:
    """The root on a branch, or on one of the two that an interchange puts in its place."""
    if max(packer.log_odds[below], packer.log_odds[above]) >= FIRM:
        return _pair(packer, below, above)
    start = packer.used.forks[0]
    _add_fork(packer, below, above, 0.0)
    for side in range(2):
        one = _pair(packer, packer.parts[below, 0], packer.parts[above, side])
        other = _pair(packer, packer.parts[below, 1], packer.parts[above, 1 - side])
        _add_fork(packer, one, other, -packer.log_odds[below])
    return _choice(packer, start, FIRM)


@lean_kernel
def _add_fork(packer: _Packer, first: int, second: int, log_weight: float) -> None:
    graphs, fork = packer.graphs, packer.used.forks[0]
    graphs.fork_parts[fork, 0] = first
    graphs.fork_parts[fork, 1] = second
    graphs.fork_log_weight[fork] = log_weight
    packer.used.forks[0] += 1


@lean_kernel
def _choice(packer: _Packer, start: int, log_odds: float) -> int:
    """The clade of the forks from `start` on. The first is the tree's own, and its shape implies the rest."""
    graphs, count = packer.graphs, packer.used.forks[0] - start
    first, second = graphs.fork_parts[start, 0], graphs.fork_parts[start, 1]
    shapes = packer.shape[first] + packer.shape[second] + hashed(2**60 + int(log_odds * 1e12))
    if count == 1:
        newest = _new_clade(packer, shapes, PAIR, first, second)
    else:
        newest = _new_clade(packer, shapes, CHOICE, start, count)
    packer.parts[newest, 0], packer.parts[newest, 1], packer.log_odds[newest] = first, second, log_odds
    clade = _share(packer, newest)
    if count == 1 or clade != newest:
        packer.used.forks[0] = start
    return clade


@lean_kernel
def _pool_clade(packer: _Packer, node: int, left_out: int, position: int) -> int:
    """A new clade that joins a polytomy's children, and what lies above it if that is known yet.

    It lacks the child `left_out`, which is the input at `position`, unless that child is NONE.
    """
    nodes = packer.nodes
    has_up = nodes.up[node] != NONE
    shapes = packer.shape[nodes.up[node]] if has_up else 0
    child = nodes.first_child[node]
    while child != NONE:
        shapes += packer.shape[nodes.down[child]]
        child = nodes.next_sibling[child]
    mask = (1 << (nodes.inner_children[node] + has_up)) - 1
    if left_out != NONE:
        shapes -= packer.shape[nodes.down[left_out]]
        mask ^= 1 << position
    return _new_clade(packer, shapes, POOL, nodes.pool[node], mask)


@lean_kernel
def _keep(packer: _Packer, top: int, taxon: Integers) -> None:
    """Make the tree at hand a locus of its own."""
    graphs, used, locus = packer.graphs, packer.used, packer.used.loci[0]
    for node in range(len(taxon)):
        if taxon[node] >= 0:
            graphs.lineages[locus, taxon[node]] += 1
        elif packer.nodes.pool[node] != NONE and node != top:
            _list_members(packer, node)
    if packer.nodes.pool[top] != NONE:
        _list_members(packer, top)
    graphs.clade_start[locus + 1] = graphs.clade_start[locus] + used.clades[0]
    graphs.pool_start[locus + 1] = graphs.pool_start[locus] + used.pools[0]
    graphs.root_start[locus + 1] = graphs.root_start[locus] + used.roots[0]
    used.kept_forks[0] = used.forks[0]
    used.loci[0] += 1


@lean_kernel
def _list_members(packer: _Packer, node: int) -> None:
    graphs, nodes = packer.graphs, packer.nodes
    pool = graphs.pool_start[packer.used.loci[0]] + nodes.pool[node]
    graphs.num_inputs[pool] = nodes.inner_children[node] + (nodes.up[node] != NONE)
    next_input, child = graphs.member_start[pool], nodes.first_child[node]
    next_leaf = next_input + graphs.num_inputs[pool]
    while child != NONE:
        if nodes.first_child[child] == NONE:
            graphs.member[next_leaf], next_leaf = nodes.down[child], next_leaf + 1
        else:
            graphs.member[next_input], next_input = nodes.down[child], next_input + 1
        child = nodes.next_sibling[child]
    if nodes.up[node] != NONE:
        graphs.member[next_input] = nodes.up[node]
    graphs.member_start[pool + 1] = next_leaf
