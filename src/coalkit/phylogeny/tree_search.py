"""Maximum likelihood without a clock: branch lengths, interchanges, kappa and the shape of the rates."""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.models.joining import join_neighbours
from coalkit.models.phylogram import Phylogram, reroot
from coalkit.phylogeny.distances import sequence_distances
from coalkit.phylogeny.genealogy import (
    Genealogy,
    from_children,
    list_downwards,
    sibling_of,
    side_of,
    swap_subtrees,
)
from coalkit.phylogeny.pruning import (
    Partials,
    combine,
    log_likelihood_across,
    outside_slot,
    partials_of,
    spare_slot,
    start_walk,
)
from coalkit.phylogeny.sites import Sites
from coalkit.phylogeny.substitution import set_rates
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import stop_if_cancelled
from coalkit.statistics.newton import step_by_differences

_MOST_PASSES = 12
_LEAST_GAIN = 0.01
_ROUGH_GAIN = 1.0
"""After a Newton step that gains less, the next would gain next to nothing."""
_SHORTEST, _LONGEST = 1e-10, 3.0
_LOG_BOUNDS = np.log([[1.0, 0.1, 0.1], [32.0, 3.0, 10.0]])
"""Of kappa, the shape and a factor on all lengths. A locus with few changes would drift past them."""


class Substitution(NamedTuple):
    kappa: float = 2.0
    shape: float = 0.5


FittedTree = tuple[Phylogram, Substitution]


def build_tree(sites: Sites, rate_table: Floats, rng: np.random.Generator) -> FittedTree:
    """Neighbour joining, improved by interchanges. The root is arbitrary, and `rng` only breaks ties."""
    return improve(join_neighbours(sequence_distances(sites, rng)), sites, rate_table, rearrange=True)


def improve(start: Phylogram, sites: Sites, rate_table: Floats, *, rearrange: bool) -> FittedTree:
    """Fit lengths, and with `rearrange` climb by interchanges, which loses the root."""
    if rearrange:
        # With the root beside a tip, every inner branch has a parent branch to interchange across.
        start = reroot(start, 0)
    length = np.clip(np.nan_to_num(start.length, nan=0.0), 0.1 / sites.num_columns, _LONGEST)
    tree = from_children(start.children, np.zeros(len(length)))
    partials = partials_of(sites, rate_table.shape[1])
    table = np.array(rate_table)

    def score(logs: Floats) -> float:
        kappa, shape, stretch = np.exp(logs).tolist()
        return prune_unclocked(partials, table, Substitution(kappa, shape), tree, stretch * length)

    model, before, gain = Substitution(), -math.inf, math.inf
    for number in range(_MOST_PASSES):
        stop_if_cancelled()
        if number and gain > _ROUGH_GAIN:
            # Rates that vary more hide more changes, so the model and the lengths can only move together.
            logs, gain = step_by_differences(score, np.log([*model, 1.0]), _LOG_BOUNDS)
            model = Substitution(*np.exp(logs[:2]).tolist())
            length *= math.exp(logs[2])
        reached = prune_unclocked(partials, table, model, tree, length)
        if reached < before + 10 * _LEAST_GAIN:
            break
        before = reached
        _climb(partials, tree, length, float(sites.num_columns), rearrange and number > 0)
    return Phylogram(tree.children, length), model


@lean_kernel
def _update(partials: Partials, tree: Genealogy, length: Floats, node: int) -> None:
    left, right = tree.children[node, 0], tree.children[node, 1]
    combine(partials, node, left, length[left], right, length[right])


@kernel
def prune_unclocked(
    space: Partials, table: Floats, model: Substitution, topology: Genealogy, length: Floats
) -> float:
    """Bring the vectors up to date for these branch lengths, and return the log-likelihood."""
    partials, tree = by_reference(space), by_reference(topology)
    for subset in range(len(partials.kappas)):
        partials.kappas[subset] = model.kappa
        set_rates(partials.rates[subset], table, model.shape, 1.0)
    list_downwards(tree, partials.order)
    for node in partials.order[::-1]:
        _update(partials, tree, length, node)
    left, right = tree.children[-1, 0], tree.children[-1, 1]
    return log_likelihood_across(partials, left, right, length[left] + length[right])


@lean_kernel
def fit_length(
    partials: Partials, outside: int, inside: int, length: float, columns: float
) -> tuple[float, float]:
    """A better length for one branch, and its log-likelihood.

    That is close to count log(length) - columns length, so its slope gives the count, and so the best length.
    Along a long branch many columns are saturated, and the first step shows how many still count.
    """
    best, trial = length, max(length, 0.5 / columns)
    top = log_likelihood_across(partials, outside, inside, length)
    value = top if trial == length else log_likelihood_across(partials, outside, inside, trial)
    last, last_excess = trial, 0.0
    for _ in range(2):
        excess = (log_likelihood_across(partials, outside, inside, trial * 1.001) - value) / 0.001
        if trial != last:
            columns = min(max((last_excess - excess) / (trial - last), columns / 20), columns)
        last, last_excess = trial, excess
        trial = min(max(trial + excess / columns, trial / 100, _SHORTEST), _LONGEST)
        value = log_likelihood_across(partials, outside, inside, trial)
        if value > top:
            best, top = trial, value
    return best, top


@lean_kernel
def _best_interchange(
    partials: Partials, tree: Genealogy, length: Floats, node: int, depth: int, columns: float
) -> None:
    inside, outside = spare_slot(partials), outside_slot(partials, depth)
    uncle, left, right = sibling_of(tree, node), tree.children[node, 0], tree.children[node, 1]
    top, leaving = -math.inf, uncle
    fitted = length[node]
    for apart, first, second in ((uncle, left, right), (left, uncle, right), (right, left, uncle)):
        combine(partials, inside, first, length[first], second, length[second])
        combine(partials, outside, outside - 1, length[tree.parent[node]], apart, length[apart])
        trial, value = fit_length(partials, outside, inside, length[node], columns)
        if value > top + _LEAST_GAIN:
            top, leaving, fitted = value, apart, trial
    length[node] = fitted
    if leaving != uncle:
        swap_subtrees(tree, leaving, uncle)


@kernel
def _climb(space: Partials, topology: Genealogy, length: Floats, columns: float, rearrange: bool) -> None:
    """One walk round the tree, improving each branch on entering it. Needs the vectors up to date."""
    partials, tree, root = by_reference(space), by_reference(topology), len(length) - 1
    node, side, depth = root, 0, 0
    start_walk(partials)
    while side < 2 or node != root:
        if side == 2:
            _update(partials, tree, length, node)
            node, side, depth = tree.parent[node], side_of(tree, node) + 1, depth - 1
            continue
        child, slot = tree.children[node, side], outside_slot(partials, depth + 1)
        searching = rearrange and child >= len(partials.masks) and node != root
        if searching:
            _best_interchange(partials, tree, length, child, depth + 1, columns)
        uncle = sibling_of(tree, child)
        combine(partials, slot, slot - 1, length[node], uncle, length[uncle])
        if not searching:
            length[child] = fit_length(partials, slot, child, length[child], columns)[0]
        if child >= len(partials.masks):
            node, side, depth = child, 0, depth + 1
        else:
            side += 1
