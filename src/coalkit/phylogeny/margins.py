"""By how much each branch of a fitted tree beats its two interchanges."""

import math

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import Genealogy, from_children, sibling_of
from coalkit.phylogeny.pruning import Partials, combine, outside_slot, partials_of, spare_slot, start_walk
from coalkit.phylogeny.sites import Sites
from coalkit.phylogeny.tree_search import FittedTree, fit_length, prune_unclocked
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference

ROUNDS = 2
"""Of fitting a quartet's five lengths in turn. The first moves its changes to new branches."""
HOPELESS = 20.0
"""A rival that is so far behind after a round gets no more, since the branch's support would be 100%."""


def interchange_margins(fitted: FittedTree, sites: Sites, rate_table: Floats) -> Floats:
    """In log-likelihood, for the branch above each node. It is 0 for tips and at the root.

    A margin above `HOPELESS` may be overstated.
    """
    (children, length), model = fitted
    tree = from_children(children, np.zeros(len(length)))
    partials = partials_of(sites, rate_table.shape[1])
    prune_unclocked(partials, np.array(rate_table), model, tree, length)
    walk, waiting = [], [(len(length) - 1, 0)]
    while waiting:
        node, depth = waiting.pop()
        walk.append((node, depth))
        waiting += [(each, depth + 1) for each in children[node].tolist() if each >= sites.num_sequences]
    return _margins(partials, tree, length, np.array(walk), float(sites.num_columns))


@kernel
def _margins(space: Partials, topology: Genealogy, length: Floats, walk: Integers, columns: float) -> Floats:
    """`walk` has each inner node and its depth, with a clade's nodes together and its top first."""
    partials, tree = by_reference(space), by_reference(topology)
    margin = np.zeros(len(length))
    start_walk(partials)
    for step in range(1, len(walk)):
        node, depth = walk[step, 0], walk[step, 1]
        uncle, left, right = sibling_of(tree, node), tree.children[node, 0], tree.children[node, 1]
        slot = outside_slot(partials, depth)
        if depth > 1:
            own = _fit_quartet(partials, tree, length, node, slot, (left, right, uncle), columns, math.inf)
            floor = own - HOPELESS
            one = _fit_quartet(partials, tree, length, node, slot, (uncle, right, left), columns, floor)
            other = _fit_quartet(partials, tree, length, node, slot, (left, uncle, right), columns, floor)
            margin[node] = own - max(one, other)
        combine(partials, slot, slot - 1, length[tree.parent[node]], uncle, length[uncle])
    return margin


@lean_kernel
def _fit_quartet(
    partials: Partials,
    tree: Genealogy,
    length: Floats,
    node: int,
    outside: int,
    clades: tuple[int, int, int],
    columns: float,
    floor: float,
) -> float:
    """The log-likelihood with the first two clades below the node, and the third beside it.

    All five lengths are fitted, since a rival explains the branch's sites by changes on the other four.
    The rounds end once the value is below `floor`.
    """
    a, b, c = clades
    d, inside = outside - 1, spare_slot(partials)
    to_a, to_b, to_c, to_d = length[a], length[b], length[c], length[tree.parent[node]]
    middle, value = length[node], -math.inf
    for _ in range(ROUNDS):
        combine(partials, outside, c, to_c, d, to_d)
        combine(partials, inside, outside, middle, b, to_b)
        to_a = fit_length(partials, inside, a, to_a, columns)[0]
        combine(partials, inside, outside, middle, a, to_a)
        to_b = fit_length(partials, inside, b, to_b, columns)[0]
        combine(partials, inside, a, to_a, b, to_b)
        combine(partials, outside, inside, middle, d, to_d)
        to_c = fit_length(partials, outside, c, to_c, columns)[0]
        combine(partials, outside, inside, middle, c, to_c)
        to_d = fit_length(partials, outside, d, to_d, columns)[0]
        combine(partials, outside, c, to_c, d, to_d)
        middle, value = fit_length(partials, outside, inside, middle, columns)
        if value < floor:
            break
    return value
