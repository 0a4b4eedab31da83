"""Moves of one node at a time. They are made given a history of substitutions, and so never look at sites."""

import math

from coalkit.analyses.demography.mcmc.chain import LocusView
from coalkit.analyses.demography.mcmc.density import log_density_change, move_node
from coalkit.analyses.demography.mcmc.mutations import edge_length
from coalkit.analyses.demography.mcmc.random_draws import accept, symmetric_step
from coalkit.arrays import Floats
from coalkit.phylogeny.genealogy import (
    branch_length,
    count_tips,
    floor_of,
    root_edge_length,
    sibling_of,
    swap_subtrees,
)
from coalkit.phylogeny.vector_math import log
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, uniform


@lean_kernel
def _stretch(locus: LocusView, node: int, old: float, new: float) -> float:
    """The change in log-likelihood when the branch above `node` changes length."""
    change, count = locus.rate * locus.mutations.exposure[node] * (old - new), locus.mutations.counts[node]
    return change + count * log(new / old) if count else change


@lean_kernel
def move_times(locus: LocusView, rng: Stream) -> None:
    """Move every node once. The root and its children, whose times matter most, move twice."""
    tree = locus.tree
    root = len(tree.parent) - 1
    for node in range(count_tips(tree), root):
        _move_inner_time(locus, node, rng)
    for child in tree.children[root]:
        if child >= count_tips(tree):
            _move_inner_time(locus, child, rng)
        _move_root_time(locus, rng)


@lean_kernel
def _move_inner_time(locus: LocusView, node: int, rng: Stream) -> None:
    """Move a node between its older child and its parent, by a step in the log odds of its place."""
    tree, count = locus.tree, locus.mutations.counts
    root = len(tree.parent) - 1
    side = int(tree.time[tree.children[node, 1]] > tree.time[tree.children[node, 0]])
    near, far = tree.children[node, side], tree.children[node, 1 - side]
    time, floor, ceiling = tree.time[node], tree.time[near], tree.time[tree.parent[node]]
    below, above = time - floor, ceiling - time
    edge = root if tree.parent[node] == root else node
    # The step suits the substitutions that hold the node up, and those that hold it down.
    holding_up = 1 + count[near] + (count[far] if tree.time[far] == floor else 0.0)
    holding_down = (1 + count[root]) ** uniform(rng) if edge == root else 1 + count[node]
    factor = math.exp(math.sqrt(1 / holding_up + 1 / holding_down) * symmetric_step(rng))
    shrink = (below + above) / (below * factor + above)
    new = floor + below * factor * shrink
    if not floor < new < ceiling:
        return
    length = edge_length(tree, edge)
    change = log(factor * shrink * shrink) + log_density_change(locus, node, new)
    change += _stretch(locus, edge, length, length - above + (ceiling - new))
    change += _stretch(locus, near, below, new - floor)
    change += _stretch(locus, far, time - tree.time[far], new - tree.time[far])
    if accept(change, rng):
        move_node(locus, node, new)


@lean_kernel
def _move_root_time(locus: LocusView, rng: Stream) -> None:
    tree = locus.tree
    root, length = len(tree.parent) - 1, root_edge_length(tree)
    step = symmetric_step(rng) / math.sqrt(locus.mutations.counts[root] + 1)
    new_length = length * math.exp(step)
    new = tree.time[root] + (new_length - length) / 2
    if new > floor_of(tree, root):
        change = step + _stretch(locus, root, length, new_length)
        if accept(change + log_density_change(locus, root, new), rng):
            move_node(locus, root, new)


@lean_kernel
def move_tips(locus: LocusView, ranges: Floats, rng: Stream) -> None:
    """Move each tip whose date is partial, anywhere in its range."""
    tree = locus.tree
    root = len(tree.parent) - 1
    for tip in range(count_tips(tree)):
        if ranges[tip, 0] < ranges[tip, 1]:
            ceiling = tree.time[tree.parent[tip]]
            new = ranges[tip, 0] + uniform(rng) * (min(ranges[tip, 1], ceiling) - ranges[tip, 0])
            edge = root if tree.parent[tip] == root else tip
            length = edge_length(tree, edge)
            change = _stretch(locus, edge, length, length - branch_length(tree, tip) + (ceiling - new))
            if new < ceiling and accept(change + log_density_change(locus, tip, new), rng):
                move_node(locus, tip, new)


@lean_kernel
def _pass_entries(locus: LocusView, source: int, target: int) -> None:
    """Move an edge's history to a node that has none."""
    counts, exposure = locus.mutations.counts, locus.mutations.exposure
    counts[target], counts[source] = counts[source], 0.0
    exposure[target], exposure[source] = exposure[source], 0.0


@lean_kernel
def shuffle_branches(locus: LocusView, rng: Stream) -> None:
    """Try the interchanges that need no new history.

    A branch with no substitution has one sequence at both ends, so its neighbours can change places.
    An interchange next to the root only moves the root to another edge.
    """
    tree = locus.tree
    root = len(tree.parent) - 1
    for node in range(count_tips(tree), root):
        uncle = sibling_of(tree, node)
        if locus.mutations.counts[node] or tree.time[uncle] >= tree.time[node]:
            continue
        child, gap = tree.children[node, int(2 * uniform(rng))], branch_length(tree, node)
        rerooting = tree.parent[node] == root
        shrinking = root if rerooting else uncle
        length = branch_length(tree, child)
        change = _stretch(locus, child, length, length + (2 * gap if rerooting else gap))
        change += _stretch(locus, shrinking, edge_length(tree, shrinking), tree.time[node] - tree.time[uncle])
        if accept(change, rng):
            swap_subtrees(tree, child, uncle)
            if rerooting:
                _pass_entries(locus, root, uncle)
                _pass_entries(locus, child, root)
