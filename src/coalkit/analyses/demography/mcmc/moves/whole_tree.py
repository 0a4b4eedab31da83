"""What the moves of all a genealogy's times share: two ways to change them, a score, and a way back."""

import math

from coalkit.analyses.demography.mcmc.chain import LocusView
from coalkit.analyses.demography.mcmc.density import log_coalescent
from coalkit.analyses.demography.model.curve import clock_at, time_at
from coalkit.phylogeny.genealogy import count_tips, floor_of, root_edge_length
from coalkit.phylogeny.vector_math import copy, log, total
from coalkit.runtime.compilation.jit import lean_kernel


@lean_kernel
def save(locus: LocusView) -> None:
    copy(locus.saved.time, locus.tree.time)
    copy(locus.saved.clocks, locus.clocks)
    copy(locus.saved.order, locus.order)


@lean_kernel
def restore(locus: LocusView) -> None:
    copy(locus.tree.time, locus.saved.time)
    copy(locus.clocks, locus.saved.clocks)
    copy(locus.order, locus.saved.order)


@lean_kernel
def stretch(locus: LocusView, factor: float) -> float:
    """Multiply the gap between each node and its older child, and return the log Jacobian.

    That scales an undated tree, and leaves dated tips in place. Needs the order up to date.
    """
    tree, before, tips = locus.tree, locus.scratch, count_tips(locus.tree)
    copy(before, tree.time)
    for node in locus.order:
        if node >= tips:
            gap = before[node] - max(before[tree.children[node, 0]], before[tree.children[node, 1]])
            tree.time[node] = floor_of(tree, node) + factor * gap
    return (tips - 1) * math.log(factor)


@lean_kernel
def carry(locus: LocusView) -> None:
    """After the curve has changed, give each node the gap by its clock that it had above its older child.

    The coalescent then hardly resists the change. Needs `save`, and the order up to date.
    """
    tree, before, clocks = locus.tree, locus.saved.clocks, locus.clocks
    for node in locus.order:
        if node >= count_tips(tree):
            left, right = tree.children[node, 0], tree.children[node, 1]
            gap = before[node] - max(before[left], before[right])
            clocks[node] = max(clocks[left], clocks[right]) + gap
            tree.time[node] = time_at(locus.curve, clocks[node])
        elif locus.dated:
            clocks[node] = clock_at(locus.curve, tree.time[node])


@lean_kernel
def set_lengths(locus: LocusView) -> bool:
    """Put the length of each edge in `scratch`, and tell whether rounding has left every branch positive."""
    tree, lengths, positive = locus.tree, locus.scratch, True
    for node in range(len(lengths) - 1):
        lengths[node] = tree.time[tree.parent[node]] - tree.time[node]
        positive &= lengths[node] > 0
    lengths[-1] = root_edge_length(tree)
    return positive and lengths[-1] < math.inf


@lean_kernel
def expected_substitutions(locus: LocusView) -> float:
    set_lengths(locus)
    terms, exposure = locus.scratch, locus.mutations.exposure
    for node in range(len(terms)):
        terms[node] *= exposure[node]
    return locus.rate * total(terms, len(terms))


@lean_kernel
def score(locus: LocusView) -> float:
    """The log of the coalescent density times the likelihood of the history of substitutions."""
    if not set_lengths(locus):
        return -math.inf
    terms, counts, exposure = locus.scratch, locus.mutations.counts, locus.mutations.exposure
    for node in range(len(terms)):
        length = locus.rate * terms[node]
        terms[node] = counts[node] * log(length) - exposure[node] * length
    return total(terms, len(terms)) + log_coalescent(locus)
