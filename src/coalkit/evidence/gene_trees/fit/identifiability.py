"""Finds the lengths that gene trees cannot identify, and says why."""

from collections.abc import Callable

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.histories import Histories, shares
from coalkit.coalescent.transitions import tabulate_transitions
from coalkit.evidence.gene_trees.fit.optimiser import ClockHeights
from coalkit.evidence.interface import Unknown
from coalkit.models.constraints import LONGEST, Constraints
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.significance import DROP_AT_95
from coalkit.statistics.tolerances import FLAT


def unknown_lengths(loci: Loci, tree: PopulationTree, constraints: Constraints) -> dict[int, Unknown]:
    within, matters = tree.sum_below(loci.graphs.lineages), loci.depends_on(tree)
    reasons = {
        int(branch): Unknown.ONE_LINEAGE if within[:, branch].max(initial=0) < 2 else Unknown.ABOVE_ALL
        for branch in np.flatnonzero(~matters[:-1])
    }
    at_root = [int(tree.left[-1]), int(tree.right[-1])]
    if not identifies_root(loci) and not reasons.keys() & at_root:
        reasons |= dict.fromkeys(at_root, Unknown.ONLY_THE_SUM)
    return _under_clock(tree, reasons) if constraints.clock else reasons


def identifies_root(loci: Loci) -> bool:
    """Unrooted gene trees need five leaves to say anything of the root (Allman, Degnan and Rhodes 2011)."""
    return bool((~loci.unrooted | (loci.graphs.lineages.sum(axis=1) > 4)).any())


def _under_clock(tree: PopulationTree, reasons: dict[int, Unknown]) -> dict[int, Unknown]:
    """A clock identifies a length if it is a sum or difference of those that the data identify."""
    clock = ClockHeights(tree, 0.0, LONGEST)
    directions = clock.jacobian(np.zeros_like(clock.start))[:-1]
    summed = [branch for branch, reason in reasons.items() if reason is Unknown.ONLY_THE_SUM]
    known = np.vstack((np.delete(directions, list(reasons), axis=0), directions[summed].sum(axis=0)))
    left_over = directions - directions @ np.linalg.pinv(known) @ known
    return {branch: reason for branch, reason in reasons.items() if np.abs(left_over[branch]).max() > 1e-6}


def endless_branches(
    histories: Histories, count: Floats, length: Floats, sound: Floats | None = None
) -> dict[int, float]:
    """The branches on whose length the data set no upper limit, with the low end of their 95% intervals.

    `sound` is each locus's chance to have come from these branches at all, and not from noise.
    """
    share, floors = shares(histories, length), {}
    sound = np.ones(len(count)) if sound is None else sound
    leaving = np.minimum.reduceat(histories.leaving[:, :-1], histories.start[:-1])
    fewest_leaving = leaving[sound > 0.5].max(axis=0, initial=0)
    for column in np.flatnonzero(fewest_leaving <= 1).tolist():
        fitted = length[histories.branches[column]]
        change = _change_with_length(histories, share, column, count, sound, fitted)
        if change(LONGEST) > -FLAT:
            low, high = 0.0, 20.0
            for _ in range(10):
                middle = (low + high) / 2
                low, high = (middle, high) if change(middle) < -DROP_AT_95 else (low, middle)
            floors[int(histories.branches[column])] = low
    return floors


def _change_with_length(
    histories: Histories, share: Floats, column: int, count: Floats, sound: Floats, fitted: float
) -> Callable[[float], float]:
    """Of the log-likelihood, as one branch's length alone changes."""
    start, bounds = histories.start, (histories.fewest[[column]], histories.most[[column]])
    own = tabulate_transitions(np.array([fitted]), *bounds)
    cells = own.origin[0] + histories.entering[:, column] * own.width[0] + histories.leaving[:, column]

    def change(length: float) -> float:
        log_ratio = tabulate_transitions(np.array([length]), *bounds).log_chance - own.log_chance
        after = np.add.reduceat(share * np.exp(log_ratio.clip(-300, 300))[cells], start[:-1])
        return float(count @ np.log(1 - sound + sound * after))

    return change
