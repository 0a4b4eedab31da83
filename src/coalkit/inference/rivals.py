"""Trees that compete with the best one, and how each locus votes between them."""

import math
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.histories import Histories, evaluate
from coalkit.coalescent.interchanges import LOWER, UPPER, neighbour_histories
from coalkit.coalescent.sampled import Draws
from coalkit.inference.fitting import Fit
from coalkit.inference.optimiser import FreeLengths, maximise
from coalkit.inference.problem import Problem
from coalkit.parallel import Workers
from coalkit.trees.population_tree import PopulationTree
from coalkit.trees.rearrange import interchange

CLEAR_ERRORS = 2.5
NEGLIGIBLE = 0.2
"""A difference in log-likelihood that is not worth more draws."""
TIE = 0.05
"""One that the fits themselves do not resolve."""
HOPELESS_LOG_UNITS = 15.0
HOPELESS_DEVIATIONS = 5.0


@dataclass(frozen=True, eq=False)
class Rival:
    tree: PopulationTree
    gain: float
    """Its log-likelihood less that of the tree it is compared with."""
    error: float
    vote: Floats
    """That difference by distinct locus, for resampling."""


@dataclass(frozen=True, eq=False)
class Neighbour:
    """A rival that is one interchange away, with only the five nearest lengths refitted."""

    branch: int
    child: int
    length: Floats
    """Under the numbering of the tree that it comes from."""
    gain: float
    error: float
    vote: Floats

    def as_rival(self, tree: PopulationTree) -> Rival:
        moved = interchange(tree.with_lengths(self.length), [(self.branch, self.child)])
        return Rival(moved, self.gain, self.error, self.vote)


def clearly_better(rival: Rival | Neighbour, errors: float = CLEAR_ERRORS) -> bool:
    return rival.gain > errors * rival.error + (NEGLIGIBLE if rival.error else 1e-3)


def probably_better(problem: Problem, rival: Rival) -> bool:
    """The best guess once the draws have run out. A large problem has more rivals to gain by chance."""
    if problem.is_large or not rival.error:
        return clearly_better(rival, 1.5)
    return rival.gain > max(rival.error, NEGLIGIBLE / 2)


def compare_fits(rival: Fit, best: Fit) -> Rival:
    vote = rival.likelihood.log_probability - best.likelihood.log_probability
    return Rival(rival.tree, rival.total - best.total, math.hypot(rival.error, best.error), vote)


def score_neighbours(
    problem: Problem, tree: PopulationTree, draws: Draws, branches: list[int], workers: Workers
) -> list[Neighbour]:
    """Both interchanges at each of these branches, from draws that kept their full histories."""
    count = problem.loci.count
    current, log_term = evaluate(draws.histories, count, tree.length, workers)
    merger_time = problem.merger_time(tree)

    def score(histories: Histories, branch: int, child: int) -> Neighbour:
        local = histories._replace(branches=np.arange(5))
        length = tree.length[histories.branches]
        length[LOWER] = min(max(length[LOWER], 0.1 * merger_time[branch]), problem.longest)
        free = np.flatnonzero((histories.most >= 2) & np.isfinite(length))
        coordinates = FreeLengths(
            length, free, 0.1 * merger_time[histories.branches], problem.shortest, problem.longest
        )
        first = found = evaluate(local, count, length, Workers(), with_information=True)[0]
        vote = first.log_probability - current.log_probability
        if count @ vote > -max(HOPELESS_LOG_UNITS, HOPELESS_DEVIATIONS * math.sqrt(count @ vote**2)):
            # The mergers on the two middle branches are summed over, not drawn, so those can move freely.
            reach = np.where((free == LOWER) | (free == UPPER), 6.0, 0.7)
            fitted, found, _ = maximise(
                lambda trial: evaluate(local, count, trial, Workers())[0],
                count,
                coordinates,
                first,
                reach,
                0.01,
            )
            # A loser's own branch shrinks to nothing, and so it could win no resample that the tree
            # would not win back by refitting. It votes with the branch as long as the tree's.
            mirrored = fitted[LOWER] < length[LOWER]
            vote = vote if mirrored else found.log_probability - current.log_probability
            length = fitted
        lengths = tree.length.copy()
        lengths[histories.branches] = length
        return Neighbour(
            branch,
            child,
            lengths,
            found.total(count) - current.total(count),
            found.standard_error(count),
            vote,
        )

    def both(branch: int) -> list[Neighbour]:
        tables = neighbour_histories(draws, log_term, problem.loci.graphs.lineages, tree, branch)
        children = (int(tree.left[branch]), int(tree.right[branch]))
        return [score(table, branch, child) for table, child in zip(tables, children, strict=True)]

    return [neighbour for pair in workers.map_here(both, branches) for neighbour in pair]


def apply_together(tree: PopulationTree, neighbours: list[Neighbour]) -> PopulationTree:
    """Make the first interchange, and each later one that touches none already made."""
    length, touched, moves = tree.length.copy(), set[int](), []
    for neighbour in neighbours:
        nodes = {neighbour.branch, int(tree.parent[neighbour.branch])}
        if not nodes & touched:
            touched |= nodes
            moves.append((neighbour.branch, neighbour.child))
            length = np.where(neighbour.length != tree.length, neighbour.length, length)
    return interchange(tree.with_lengths(length), moves)
