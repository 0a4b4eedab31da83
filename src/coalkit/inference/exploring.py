"""Trees further away than one interchange: other rootings, and regrafts. Each needs draws of its own."""

import math

import numpy as np

from coalkit.inference.fitting import Effort, Fit, fit_all
from coalkit.inference.problem import Problem
from coalkit.inference.rivals import Neighbour, compare_fits
from coalkit.parallel import Workers
from coalkit.progress import status
from coalkit.trees.population_tree import PopulationTree
from coalkit.trees.rearrange import adjacent_rootings, regraft, regraft_moves

MARGIN = 6.0
"""Trees this close to the best are explored further, and compete with it in the support values."""
REGRAFT_MARGIN = 12.0
"""Regrafts are tried if the interchanges along their way lose no more than this between them."""
MOST_BROKEN_CLADES = 4
MOST_REGRAFTS = 8
SMALL_SIZE = 0.1
"""A problem below this size tries twice as many."""
DOUBTFUL_DEVIATIONS = 3.0


def quick_effort(problem: Problem, best: Fit, step: int) -> Effort:
    return Effort(problem.first_draws, 5, step, give_up_below=best.total - MARGIN - 3 * best.error)


def close_to(best: Fit, fits: list[Fit]) -> list[Fit]:
    return [fit for fit in fits if fit.total + 2 * math.hypot(fit.error, best.error) > best.total - MARGIN]


def worth_a_fine_fit(problem: Problem, best: Fit, fits: list[Fit]) -> list[PopulationTree]:
    """The close trees, and the best two others that the loci disagree on enough to affect support."""
    close = close_to(best, fits)
    doubtful = [fit for fit in fits if fit not in close and other_loci_may_favour(problem, fit, best)]
    return [fit.tree for fit in close + sorted(doubtful, key=lambda fit: -fit.total)[:2]]


def other_loci_may_favour(problem: Problem, fit: Fit, best: Fit, head_start: float = 0.0) -> bool:
    rival = compare_fits(fit, best)
    spread = math.sqrt(problem.loci.count @ rival.vote**2)
    return head_start + rival.gain + fit.still_to_gain + DOUBTFUL_DEVIATIONS * spread > 0


def _screen(
    problem: Problem, best: Fit, trees: list[PopulationTree], step: int, workers: Workers
) -> list[PopulationTree]:
    """Drop the trees that a small share of the loci is enough to reject."""
    if (pilot := problem.pilot) is None or not trees:
        return trees
    reference, *fits = fit_all(pilot, [best.tree, *trees], Effort(problem.first_draws, 1, step), workers)
    return [
        tree
        for tree, fit in zip(trees, fits, strict=True)
        if other_loci_may_favour(pilot, fit, reference, MARGIN)
    ]


def try_rootings(problem: Problem, start: Fit, step: int, workers: Workers) -> list[Fit]:
    """Walk the root outward for as long as it stays close to the best."""
    fits: list[Fit] = []
    seen, frontier, best = {start.tree.topology}, [start], start
    while frontier and not problem.outgroup:
        status(f"Searching: {len(seen)} rootings tried")
        trees = {tree.topology: tree for fit in frontier for tree in adjacent_rootings(fit.tree)}
        fresh = _screen(
            problem, best, [tree for key, tree in trees.items() if key not in seen], step, workers
        )
        found = fit_all(problem, fresh, quick_effort(problem, best, step), workers)
        seen.update(trees)
        fits += found
        best = max([best, *found], key=lambda fit: fit.total)
        frontier = close_to(best, found)
    return fits


def weakest_regrafts(
    problem: Problem, tree: PopulationTree, neighbours: list[Neighbour], barred: set[bytes]
) -> list[PopulationTree]:
    """Those that break only weak clades, the weakest first."""
    loss = np.full(len(tree.parent), math.inf)
    for each in neighbours:
        loss[each.branch] = min(loss[each.branch], max(-each.gain, 0.1))
    moves = regraft_moves(tree, MOST_BROKEN_CLADES)
    most = MOST_REGRAFTS * (2 if problem.size < SMALL_SIZE else 1)
    trees: dict[bytes, PopulationTree] = {}
    for total_loss, subtree, target in sorted((loss[broken].sum(), *move) for *move, broken in moves):
        if total_loss > REGRAFT_MARGIN or len(trees) == most:
            break
        moved = regraft(tree, subtree, target)
        if moved.topology not in barred and problem.allows(moved):
            trees[moved.topology] = moved
    return list(trees.values())
