"""Moves that are made given a history of substitutions, and so never look at the sites."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from coalkit.arrays import Floats
from coalkit.demography.density import (
    clock_at,
    log_density_change,
    move_node,
    scale_genealogy,
    set_clocks,
    set_multiplicities,
    time_at,
)
from coalkit.demography.genealogy import (
    GROWTH,
    KAPPA,
    THETA,
    Genealogy,
    branch_length,
    count_tips,
    root_edge_length,
    sibling_of,
    swap_subtrees,
)
from coalkit.demography.metropolis import accept, symmetric_step
from coalkit.demography.mutations import (
    TRANSITION,
    TRANSVERSION,
    Mutations,
    edge_length,
    pass_entries,
    set_exposure,
)
from coalkit.demography.priors import Densities, Density, log_prior_ratio
from coalkit.demography.substitution import Quartet, transversion_rate
from coalkit.runtime.compilation.jit import lean_kernel

# Steps that cost the same at any size of tree are repeated until they are nearly a fresh draw.
_CHEAP_STEPS = 5


class Timing(NamedTuple):
    """Working space for moves of times. Each move expects `clocks` up to date, and leaves them so."""

    clocks: Floats
    multiplicities: Floats
    proposed: Floats
    """A time for every node; the tips' stay 0."""


def new_timing(tips: int) -> Timing:
    return Timing(np.zeros(tips - 1), np.zeros(tips - 1), np.zeros(2 * tips - 1))


@lean_kernel
def _stretch(mutations: Mutations, node: int, old: float, new: float) -> float:
    """The change in log-likelihood when the branch above `node` changes length."""
    change = mutations.exposure[node] * (old - new)
    return change + mutations.counts[node] * math.log(new / old) if mutations.counts[node] else change


@lean_kernel
def move_kappa(tree: Genealogy, mutations: Mutations, pi: Quartet, prior: Density, rng: Generator) -> None:
    partner = others = 0.0
    for node in range(len(tree.parent)):
        partner += edge_length(tree, node) * mutations.targets[node, TRANSITION]
        others += edge_length(tree, node) * mutations.targets[node, TRANSVERSION]
    transitions, transversions = mutations.totals[TRANSITION], mutations.totals[TRANSVERSION]
    width = math.sqrt(1 / (transitions + 1) + 1 / (transversions + 1))
    kappa = tree.parameters[KAPPA]
    for _ in range(2 * _CHEAP_STEPS):
        step = width * symmetric_step(rng)
        new = kappa * math.exp(step)
        rate, new_rate = transversion_rate(pi, kappa), transversion_rate(pi, new)
        change = (transitions + 1) * step + (transitions + transversions) * math.log(new_rate / rate)
        change += rate * (kappa * partner + others) - new_rate * (new * partner + others)
        if accept(change + log_prior_ratio(prior, new, kappa), rng):
            kappa = new
    tree.parameters[KAPPA] = kappa
    set_exposure(mutations, pi, kappa)


@lean_kernel
def move_times(tree: Genealogy, mutations: Mutations, timing: Timing, rng: Generator) -> None:
    """Move every node once. The root and its children, whose times matter most, move twice."""
    root = len(tree.parent) - 1
    for node in range(count_tips(tree), root):
        _move_inner_time(tree, mutations, timing.clocks, node, rng)
    for child in tree.children[root]:
        if child >= count_tips(tree):
            _move_inner_time(tree, mutations, timing.clocks, child, rng)
        _move_root_time(tree, mutations, timing.clocks, rng)


@lean_kernel
def _move_inner_time(
    tree: Genealogy, mutations: Mutations, clocks: Floats, node: int, rng: Generator
) -> None:
    """Move a node between its older child and its parent, by a step in the log odds of its place."""
    count, root = mutations.counts, len(tree.parent) - 1
    side = int(tree.time[tree.children[node, 1]] > tree.time[tree.children[node, 0]])
    near, far = tree.children[node, side], tree.children[node, 1 - side]
    time, floor, ceiling = tree.time[node], tree.time[near], tree.time[tree.parent[node]]
    below, above = time - floor, ceiling - time
    edge = root if tree.parent[node] == root else node
    # The step suits the substitutions that hold the node up, and those that hold it down.
    holding_up = 1 + count[near] + (count[far] if tree.time[far] == floor else 0.0)
    holding_down = (1 + count[root]) ** rng.random() if edge == root else 1 + count[node]
    factor = math.exp(math.sqrt(1 / holding_up + 1 / holding_down) * symmetric_step(rng))
    shrink = (below + above) / (below * factor + above)
    new = floor + below * factor * shrink
    if not floor < new < ceiling:
        return
    clock, length = clock_at(new, tree.parameters[GROWTH]), edge_length(tree, edge)
    change = math.log(factor * shrink * shrink) + log_density_change(tree, clocks, node, new, clock)
    change += _stretch(mutations, edge, length, length - above + (ceiling - new))
    change += _stretch(mutations, near, below, new - floor)
    change += _stretch(mutations, far, time - tree.time[far], new - tree.time[far])
    if accept(change, rng):
        move_node(tree, clocks, node, new, clock)


@lean_kernel
def _move_root_time(tree: Genealogy, mutations: Mutations, clocks: Floats, rng: Generator) -> None:
    root, length = len(tree.parent) - 1, root_edge_length(tree)
    step = symmetric_step(rng) / math.sqrt(mutations.counts[root] + 1)
    new_length = length * math.exp(step)
    new = tree.time[root] + (new_length - length) / 2
    if new > max(tree.time[tree.children[root, 0]], tree.time[tree.children[root, 1]]):
        clock = clock_at(new, tree.parameters[GROWTH])
        change = step + _stretch(mutations, root, length, new_length)
        if accept(change + log_density_change(tree, clocks, root, new, clock), rng):
            move_node(tree, clocks, root, new, clock)


@lean_kernel
def shuffle_branches(tree: Genealogy, mutations: Mutations, rng: Generator) -> None:
    """Try the interchanges that need no new history.

    A branch with no substitution has one sequence at both ends, so its neighbours can change places.
    An interchange next to the root only moves the root to another edge.
    """
    root = len(tree.parent) - 1
    for node in range(count_tips(tree), root):
        uncle = sibling_of(tree, node)
        if mutations.counts[node] or tree.time[uncle] >= tree.time[node]:
            continue
        child, gap = tree.children[node, int(2 * rng.random())], branch_length(tree, node)
        rerooting = tree.parent[node] == root
        shrinking = root if rerooting else uncle
        length = branch_length(tree, child)
        change = _stretch(mutations, child, length, length + (2 * gap if rerooting else gap))
        change += _stretch(
            mutations, shrinking, edge_length(tree, shrinking), tree.time[node] - tree.time[uncle]
        )
        if accept(change, rng):
            swap_subtrees(tree, child, uncle)
            if rerooting:
                pass_entries(mutations, root, uncle)
                pass_entries(mutations, child, root)


@lean_kernel
def _waiting(tree: Genealogy, timing: Timing, growth: float) -> float:
    total = 0.0
    for index in range(len(timing.clocks)):
        total += timing.multiplicities[index] * clock_at(tree.time[count_tips(tree) + index], growth)
    return total


@lean_kernel
def move_size(tree: Genealogy, timing: Timing, priors: Densities, growing: bool, rng: Generator) -> None:
    """Move G and Theta with the tree held still."""
    theta, growth, events = tree.parameters[THETA], tree.parameters[GROWTH], len(timing.clocks)
    set_multiplicities(timing.clocks, timing.multiplicities)
    waiting = total = squares = 0.0
    for index in range(events):
        time = tree.time[events + 1 + index]
        waiting += timing.multiplicities[index] * timing.clocks[index]
        total += time
        squares += time * time
    width = 1 / math.sqrt(squares - (events - 1) * (total / events) ** 2)
    for _ in range(2 if growing else 0):
        new = growth + width * symmetric_step(rng)
        new_waiting = _waiting(tree, timing, new)
        # Theta usually follows S, which amounts to integrating it out. A narrow prior forbids that.
        factor = new_waiting / waiting if rng.random() < 0.9 else 1.0
        change = (new - growth) * total - (events - 1) * math.log(factor)
        change += (waiting - new_waiting / factor) / theta + log_prior_ratio(priors.growth, new, growth)
        if accept(change + log_prior_ratio(priors.theta, theta * factor, theta), rng):
            theta, growth, waiting = theta * factor, new, new_waiting
    for _ in range(_CHEAP_STEPS):
        step = symmetric_step(rng) / math.sqrt(events)
        new = theta * math.exp(step)
        change = waiting / theta - waiting / new - (events - 1) * step
        if accept(change + log_prior_ratio(priors.theta, new, theta), rng):
            theta = new
    tree.parameters[THETA], tree.parameters[GROWTH] = theta, growth
    set_clocks(tree, timing.clocks)


@lean_kernel
def log_scaling_ratio(tree: Genealogy, priors: Densities, growing: bool, new: float, old: float) -> float:
    """The priors' part in a move between two factors of `scale_genealogy`, by a step in their logarithm."""
    theta, growth = tree.parameters[THETA], tree.parameters[GROWTH]
    change = log_prior_ratio(priors.theta, theta * new, theta * old)
    # The Jacobians of Theta and of G cancel.
    return change + (
        log_prior_ratio(priors.growth, growth / new, growth / old) if growing else math.log(new / old)
    )


@lean_kernel
def move_scale(
    tree: Genealogy, mutations: Mutations, timing: Timing, priors: Densities, growing: bool, rng: Generator
) -> None:
    count, expected = mutations.totals[TRANSITION] + mutations.totals[TRANSVERSION], 0.0
    for node in range(len(tree.parent)):
        expected += mutations.exposure[node] * edge_length(tree, node)
    scale = 1.0
    for _ in range(_CHEAP_STEPS):
        step = symmetric_step(rng) / math.sqrt(count + 1)
        new = scale * math.exp(step)
        change = count * step + expected * (scale - new)
        if accept(change + log_scaling_ratio(tree, priors, growing, new, scale), rng):
            scale = new
    scale_genealogy(tree, timing.clocks, scale)


@lean_kernel
def move_along_ridge(
    tree: Genealogy, mutations: Mutations, timing: Timing, priors: Densities, rng: Generator
) -> None:
    """Change the tree's shape, G Theta, holding every clock / Theta and the tree's length.

    The coalescent density cancels against the Jacobian of the times. The step is in asinh(G Theta), which
    passes through zero and is a logarithm far from it, and holding the length only shifts log Theta.
    """
    theta, growth, tips = tree.parameters[THETA], tree.parameters[GROWTH], count_tips(tree)
    shape, proposed = growth * theta, timing.proposed
    width = math.exp(-3 * rng.random())
    new_shape = math.sinh(math.asinh(shape) + width * symmetric_step(rng))
    # The sum of the branches counts every inner node once, and the root twice.
    length = new_length = 0.0
    for node in range(tips, len(proposed)):
        proposed[node] = time_at(timing.clocks[node - tips] / theta, new_shape)
        length += tree.time[node]
        new_length += proposed[node]
    new_theta = (length + tree.time[-1]) / (new_length + proposed[-1])
    new_growth = new_shape / new_theta
    change = log_prior_ratio(priors.theta, new_theta, theta)
    change += log_prior_ratio(priors.growth, new_growth, growth)
    if change == -math.inf:
        return
    change += 0.5 * math.log((1 + new_shape**2) / (1 + shape**2))
    for node in range(len(proposed) - 1):
        branch = new_theta * proposed[tree.parent[node]] - new_theta * proposed[node]
        if not branch > 0:
            return
        change += _stretch(mutations, node, branch_length(tree, node), branch)
    edge = 2 * proposed[-1] - proposed[tree.children[-1, 0]] - proposed[tree.children[-1, 1]]
    change += _stretch(mutations, len(proposed) - 1, root_edge_length(tree), new_theta * edge)
    if accept(change, rng):
        tree.parameters[THETA], tree.parameters[GROWTH] = new_theta, new_growth
        for node in range(tips, len(proposed)):
            tree.time[node] = new_theta * proposed[node]
            timing.clocks[node - tips] *= new_theta / theta
