"""Nearest-neighbour interchanges in one walk round the tree, each judged without a pass to the root."""

import math

from coalkit.analyses.demography.mcmc.chain import LocusView
from coalkit.analyses.demography.mcmc.density import log_density_change, move_node
from coalkit.analyses.demography.mcmc.random_draws import accept
from coalkit.phylogeny.genealogy import branch_length, sibling_of, side_of, swap_subtrees
from coalkit.phylogeny.pruning import (
    Partials,
    combine,
    log_likelihood_across,
    outside_slot,
    spare_slot,
    start_walk,
    update_node,
)
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, uniform


@lean_kernel
def sweep_interchanges(partials: Partials, locus: LocusView, log_likelihood: float, rng: Stream) -> float:
    """Try an interchange on entering each inner branch, and return the new log-likelihood.

    The route depends on the moves made, yet the posterior is kept. Count the walker's place, and the
    order of every node's children, as part of the state. Each step and each move then keeps the place
    uniform given the tree, so the chain seen only at its returns to the root has the same target.
    """
    tree = locus.tree
    tips, root = len(partials.masks), len(tree.parent) - 1
    for node in range(tips, root + 1):
        if uniform(rng) < 0.5:
            tree.children[node, 0], tree.children[node, 1] = tree.children[node, 1], tree.children[node, 0]
    start_walk(partials)
    node, side, depth, stale_depth = root, 0, 0, -1
    while True:
        if side == 2:
            if depth <= stale_depth:
                update_node(partials, tree, node)
                stale_depth = depth - 1
            if node == root:
                return log_likelihood
            node, side, depth = tree.parent[node], side_of(tree, node) + 1, depth - 1
        elif tree.children[node, side] < tips:
            side += 1
        else:
            above, node, side, depth = node, tree.children[node, side], 0, depth + 1
            moved, log_likelihood = _interchange(partials, locus, node, depth, log_likelihood, rng)
            if moved:
                stale_depth = depth
            elif max(tree.children[node, 0], tree.children[node, 1]) >= tips:
                uncle, slot = sibling_of(tree, node), outside_slot(partials, depth)
                combine(
                    partials, slot, slot - 1, branch_length(tree, above), uncle, branch_length(tree, uncle)
                )


@lean_kernel
def _interchange(
    partials: Partials, locus: LocusView, node: int, depth: int, log_likelihood: float, rng: Stream
) -> tuple[bool, float]:
    """Swap one of the node's children with its sibling. The node keeps its relative place between its
    older child and its parent. If the move is accepted, the slot outside the node is left up to date.
    """
    tree = locus.tree
    side, above, uncle = int(2 * uniform(rng)), tree.parent[node], sibling_of(tree, node)
    leaving, staying = tree.children[node, side], tree.children[node, 1 - side]
    ceiling, floor = tree.time[above], max(tree.time[staying], tree.time[uncle])
    jacobian = (ceiling - floor) / (ceiling - max(tree.time[staying], tree.time[leaving]))
    time = ceiling - jacobian * branch_length(tree, node)
    if not floor < time < ceiling:
        return False, log_likelihood
    inside, outside = spare_slot(partials), outside_slot(partials, depth)
    combine(partials, inside, staying, time - tree.time[staying], uncle, time - tree.time[uncle])
    combine(partials, outside, outside - 1, branch_length(tree, above), leaving, ceiling - tree.time[leaving])
    new = log_likelihood_across(partials, outside, inside, ceiling - time)
    change = new - log_likelihood + math.log(jacobian) + log_density_change(locus, node, time)
    if not accept(change, rng):
        return False, log_likelihood
    swap_subtrees(tree, leaving, uncle)
    move_node(locus, node, time)
    return True, new
