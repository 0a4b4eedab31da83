"""Finds the lengths that the data cannot tell, and says why."""

import dataclasses

import numpy as np

from coalkit.coalescent.histories import Histories, evaluate
from coalkit.inference.fitting import sample
from coalkit.inference.optimiser import ClockHeights
from coalkit.inference.problem import LONGEST, Problem
from coalkit.inference.rivals import TIE
from coalkit.inference.settling import Outcome
from coalkit.parallel import Workers
from coalkit.trees.population_tree import PopulationTree
from coalkit.trees.rearrange import splits

ONE_LINEAGE = "the branch never holds two lineages"
ABOVE_ALL = "no gene tree's shape depends on the branch"
ONLY_THE_SUM = "only the sum of the two branches at the root can be told"
UNBOUNDED = "no locus sets an upper limit"
DROP_AT_95 = 1.92


def structural_reasons(problem: Problem, tree: PopulationTree) -> dict[int, str]:
    """The branches that no amount of data sampled like this could tell."""
    within, matters = tree.sum_below(problem.loci.graphs.lineages), problem.loci.depends_on(tree)
    reasons = {
        int(branch): ONE_LINEAGE if within[:, branch].max(initial=0) < 2 else ABOVE_ALL
        for branch in np.flatnonzero(~matters[:-1])
    }
    at_root = [int(tree.left[-1]), int(tree.right[-1])]
    if not root_can_be_told(problem) and not reasons.keys() & at_root:
        reasons |= dict.fromkeys(at_root, ONLY_THE_SUM)
    return _under_clock(problem, tree, reasons) if problem.clock else reasons


def root_can_be_told(problem: Problem) -> bool:
    """Unrooted gene trees need five leaves to say anything of the root (Allman, Degnan and Rhodes 2011)."""
    return bool((~problem.loci.unrooted | (problem.loci.graphs.lineages.sum(axis=1) > 4)).any())


def _under_clock(problem: Problem, tree: PopulationTree, reasons: dict[int, str]) -> dict[int, str]:
    """A clock tells a length if it is a sum or difference of those that the data tell."""
    clock = ClockHeights(tree, problem.shortest, problem.longest)
    directions = clock.jacobian(np.zeros_like(clock.start))[:-1]
    told = [row for branch, row in enumerate(directions) if branch not in reasons]
    told.append(
        sum((directions[branch] for branch in reasons if reasons[branch] == ONLY_THE_SUM), 0 * directions[0])
    )
    left_over = directions - directions @ np.linalg.pinv(told) @ told
    return {branch: reason for branch, reason in reasons.items() if np.abs(left_over[branch]).max() > 1e-6}


def root_is_tied(problem: Problem, outcome: Outcome) -> bool:
    """Whether every locus is as likely under another rooting, as when all have the same unrooted tree."""
    shape = splits(outcome.best.tree)
    return any(
        problem.loci.count @ np.abs(rival.vote) < TIE and splits(rival.tree) == shape
        for rival in outcome.rivals
    )


def unbounded_branches(problem: Problem, outcome: Outcome, workers: Workers) -> dict[int, float]:
    """The branches that may as well be endless, each with the low end of its 95% interval."""
    tree, histories, count = outcome.best.tree, outcome.draws.histories, problem.loci.count

    def total(histories: Histories, branches: list[int], length: float) -> float:
        lengths = tree.length.copy()
        lengths[branches] = length
        return evaluate(histories, count, lengths, workers)[0].total(count)

    fewest_leaving = np.minimum.reduceat(histories.leaving[:, :-1], histories.start[:-1]).max(axis=0)
    clearable = histories.branches[:-1][fewest_leaving <= 1].tolist() if problem.longest == LONGEST else []
    fitted = total(histories, [], 0.0) if clearable else 0.0
    endless = [branch for branch in clearable if total(histories, [branch], LONGEST) > fitted - 0.02]
    if not endless:
        return {}
    # The low end depends on histories that fail to merge, which draws at the fitted length lack.
    shorter = tree.length.copy()
    shorter[endless] = np.log(count.sum() + len(endless))
    unclocked = dataclasses.replace(problem, clock=False)
    histories = sample(unclocked, tree.with_lengths(shorter), problem.steady_draws, -1, workers)[1].histories
    floors, fitted = {}, total(histories, [], 0.0)
    for branch in endless:
        low, high = 0.0, 20.0
        for _ in range(10):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if total(histories, [branch], middle) < fitted - DROP_AT_95 else (low, middle)
            )
        floors[branch] = low
    return floors
