"""The likelihood ratio test of the molecular clock (Felsenstein 1981), for a locus without dates."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.models.phylogram import Phylogram, root_at_midpoint
from coalkit.phylogeny.dating import node_times, root_by_dates
from coalkit.phylogeny.genealogy import Genealogy, from_children, sibling_of
from coalkit.phylogeny.pruning import (
    Partials,
    combine,
    log_likelihood_across,
    outside_slot,
    partials_of,
    start_walk,
)
from coalkit.phylogeny.sites import Sites
from coalkit.phylogeny.tree_search import Substitution, prune_unclocked
from coalkit.runtime.compilation.jit import kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import stop_if_cancelled

# Every branch is given this share of a substitution, which keeps its length above zero.
_BARRIER = 0.02
# The topology and the root were not chosen to suit the clock, which adds to its loss by up to this factor.
_INFLATION = 1.25
_MOST_STEPS = 60
_LEAST_GAIN = 0.02


class ClockTest(NamedTuple):
    statistic: float
    """Twice the log-likelihood that a clock loses."""
    freedom: int

    def chance(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.freedom, self.statistic / _INFLATION)) if self.freedom else 1.0


def clock_test(
    sites: Sites, tree: Phylogram, model: Substitution, rate_table: Floats, ages: Floats | None = None
) -> ClockTest:
    """`tree` has the lengths of greatest likelihood. Without `ages`, the better of two roots counts."""
    tips = sites.num_sequences
    if tips < 3:
        return ClockTest(0.0, 0)
    partials, table = partials_of(sites, rate_table.shape[1]), np.array(rate_table)
    free = prune_unclocked(partials, table, model, from_children(tree.children, tree.length), tree.length)
    if ages is None:
        times = np.zeros(tips)
        roots = [root_at_midpoint(tree), root_by_dates(tree, times, 0.0)[0]]
    else:
        by_dates, rate = root_by_dates(tree, ages, None)
        roots, times = [by_dates], max(rate, 0) * (ages - ages.min())
    distinct = {rooted.children.tobytes(): rooted for rooted in roots}.values()
    clocked = max(fit_clock(partials, table, model, rooted, times) for rooted in distinct)
    return ClockTest(max(2 * (free - clocked), 0.0), tips - 2)


def fit_clock(
    partials: Partials, table: Floats, model: Substitution, rooted: Phylogram, tip_times: Floats
) -> float:
    """The greatest log-likelihood of the rooted topology with its tips at these times.

    This is Newton's method on the nodes' times, with the curvature that Poisson counts would have.
    """
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    tips, columns = len(partials.masks), float(partials.weights.sum())
    time = node_times(rooted, tip_times, 0.1 / columns, np.random.default_rng(0))
    tree, branches = from_children(rooted.children, time), np.arange(len(time) - 1)
    ends = np.tile(branches, 2), np.append(tree.parent[:-1], branches)
    to_lengths = sparse.csc_array((np.repeat([1.0, -1.0], len(branches)), ends))[:, tips:]
    length, slope, best = time[tree.parent] - time, np.zeros(len(time)), -np.inf
    for _ in range(_MOST_STEPS):
        stop_if_cancelled()
        best = max(best, prune_unclocked(partials, table, model, tree, length))
        _find_slopes(partials, tree, length, slope)
        lengths, gradient = length[:-1], slope[:-1] + _BARRIER / length[:-1]
        curvature = np.maximum(slope[:-1] + columns, 0) / lengths + _BARRIER / lengths**2
        matrix = to_lengths.T @ sparse.diags_array(curvature) @ to_lengths
        step = to_lengths @ np.atleast_1d(spsolve(matrix.tocsc(), to_lengths.T @ gradient))
        if not gradient @ step > _LEAST_GAIN:
            break
        lengths += step / max(1.0, (-step / lengths).max() / 0.9)
    # That is the most that the barrier can have cost.
    return best + _BARRIER * len(branches)


@kernel
def _find_slopes(space: Partials, topology: Genealogy, length: Floats, slope: Floats) -> None:
    """The log-likelihood's derivative in each branch's length. Needs the vectors up to date."""
    partials, tree = by_reference(space), by_reference(topology)
    start_walk(partials)
    waiting = [(child, 1) for child in tree.children[-1]]
    while waiting:
        node, depth = waiting.pop()
        slot, uncle = outside_slot(partials, depth), sibling_of(tree, node)
        combine(partials, slot, slot - 1, length[tree.parent[node]], uncle, length[uncle])
        rise = log_likelihood_across(partials, slot, node, 1.001 * length[node])
        rise -= log_likelihood_across(partials, slot, node, 0.999 * length[node])
        slope[node] = rise / (0.002 * length[node])
        waiting += [(child, depth + 1) for child in tree.children[node] if child >= 0]
