"""Finds the lengths that gene trees cannot identify, and says why."""

from dataclasses import replace

import numpy as np

from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.histories import Histories, evaluate
from coalkit.evidence.gene_trees.fitting import FittedLengths, Fitter
from coalkit.evidence.gene_trees.optimiser import ClockHeights
from coalkit.evidence.interface import Precision, Unknown
from coalkit.models.constraints import LONGEST, Constraints
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers

DROP_AT_95 = 1.92
FLAT = 0.02
"""A likelihood that falls by less than this on the way to an endless branch sets no limit."""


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


def endless_branches(fitter: Fitter, fitted: FittedLengths, workers: Workers) -> list[int]:
    """The branches on whose length the data set no upper limit."""
    assert fitted.draws is not None
    histories = fitted.draws.histories
    fewest_leaving = np.minimum.reduceat(histories.leaving[:, :-1], histories.start[:-1]).max(axis=0)
    clearable = histories.branches[:-1][fewest_leaving <= 1].tolist()
    if not clearable or fitter.constraints.longest < LONGEST:
        return []
    level = _total(fitter, histories, fitted.tree, [], 0.0, workers) - FLAT
    return [
        each for each in clearable if _total(fitter, histories, fitted.tree, [each], LONGEST, workers) > level
    ]


def lower_limits(
    fitter: Fitter, tree: PopulationTree, endless: list[int], workers: Workers
) -> dict[int, float]:
    """The low end of each endless branch's 95% interval."""
    if not endless:
        return {}
    # It depends on histories that fail to coalesce, which draws at the fitted length lack.
    shorter = tree.length.copy()
    shorter[endless] = np.log(fitter.loci.count.sum() + len(endless))
    free = Fitter(fitter.loci, replace(fitter.constraints, clock=False), fitter.seed)
    histories = free.draw(tree.with_lengths(shorter), free.budget.draws[Precision.STEADY], 0, workers)[
        1
    ].histories
    floors, level = {}, _total(fitter, histories, tree, [], 0.0, workers) - DROP_AT_95
    for branch in endless:
        low, high = 0.0, 20.0
        for _ in range(10):
            middle = (low + high) / 2
            is_below = _total(fitter, histories, tree, [branch], middle, workers) < level
            low, high = (middle, high) if is_below else (low, middle)
        floors[branch] = low
    return floors


def _total(
    fitter: Fitter,
    histories: Histories,
    tree: PopulationTree,
    branches: list[int],
    length: float,
    workers: Workers,
) -> float:
    lengths = tree.length.copy()
    lengths[branches] = length
    return evaluate(histories, fitter.loci.count, lengths, workers)[0].total(fitter.loci.count)
