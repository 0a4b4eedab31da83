"""What the moves of all a genealogy's times share: two ways to change them, a score, and a way back."""

import math

from coalkit.analyses.demography.chain import Locus
from coalkit.analyses.demography.curve import clock_at, time_at
from coalkit.analyses.demography.density import set_clocks, sort_nodes, waiting
from coalkit.phylogeny.genealogy import count_tips, floor_of, root_edge_length
from coalkit.phylogeny.vector_math import copy, log, total
from coalkit.runtime.compilation.jit import lean_kernel


@lean_kernel
def save(locus: Locus) -> None:
    copy(locus.saved.time, locus.tree.time)
    copy(locus.saved.clocks, locus.coalescent.clocks)
    copy(locus.saved.order, locus.coalescent.order)


@lean_kernel
def restore(locus: Locus) -> None:
    copy(locus.tree.time, locus.saved.time)
    copy(locus.coalescent.clocks, locus.saved.clocks)
    copy(locus.coalescent.order, locus.saved.order)


@lean_kernel
def stretch(locus: Locus, factor: float) -> float:
    """Multiply the gap between each node and its older child, and return the log Jacobian.

    That scales an undated tree, and leaves dated tips in place. Needs the order up to date.
    """
    tree, before, tips = locus.tree, locus.scratch, count_tips(locus.tree)
    copy(before, tree.time)
    for node in locus.coalescent.order:
        if node >= tips:
            gap = before[node] - max(before[tree.children[node, 0]], before[tree.children[node, 1]])
            tree.time[node] = floor_of(tree, node) + factor * gap
    return (tips - 1) * math.log(factor)


@lean_kernel
def carry(locus: Locus) -> None:
    """After the curve has changed, give each node the gap by its clock that it had above its older child.

    The coalescent then hardly resists the change. Needs `save`, and the order up to date.
    """
    tree, before, clocks, curve = (
        locus.tree,
        locus.saved.clocks,
        locus.coalescent.clocks,
        locus.coalescent.curve,
    )
    for node in locus.coalescent.order:
        if node >= count_tips(tree):
            left, right = tree.children[node, 0], tree.children[node, 1]
            clocks[node] = max(clocks[left], clocks[right]) + (
                before[node] - max(before[left], before[right])
            )
            tree.time[node] = time_at(curve, clocks[node])
        elif locus.coalescent.dated:
            clocks[node] = clock_at(curve, tree.time[node])


@lean_kernel
def log_coalescent(locus: Locus) -> float:
    """Also brings the order and the clocks up to date."""
    sort_nodes(locus.tree, locus.coalescent.order)
    log_sizes = set_clocks(locus.tree, locus.coalescent)
    return -log_sizes - waiting(locus.tree, locus.coalescent)


@lean_kernel
def set_lengths(locus: Locus) -> bool:
    """Put the length of each edge in `scratch`, and tell whether rounding has left every branch positive."""
    tree, lengths, positive = locus.tree, locus.scratch, True
    for node in range(len(lengths) - 1):
        lengths[node] = tree.time[tree.parent[node]] - tree.time[node]
        positive &= lengths[node] > 0
    lengths[-1] = root_edge_length(tree)
    return positive and lengths[-1] < math.inf


@lean_kernel
def expected_substitutions(locus: Locus) -> float:
    set_lengths(locus)
    terms, exposure = locus.scratch, locus.mutations.exposure
    for node in range(len(terms)):
        terms[node] *= exposure[node]
    return locus.rate * total(terms, len(terms))


@lean_kernel
def score(locus: Locus) -> float:
    """The log of the coalescent density times the likelihood of the history of substitutions."""
    if not set_lengths(locus):
        return -math.inf
    terms, counts, exposure, rate = (
        locus.scratch,
        locus.mutations.counts,
        locus.mutations.exposure,
        locus.rate,
    )
    for node in range(len(terms)):
        length = rate * terms[node]
        terms[node] = counts[node] * log(length) - exposure[node] * length
    return total(terms, len(terms)) + log_coalescent(locus)
