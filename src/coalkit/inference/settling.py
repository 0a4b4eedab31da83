"""The end of a search: a fine fit of the tree, and of its contenders until each gap is clear."""

import dataclasses
import math
from dataclasses import dataclass

from coalkit.coalescent.random_numbers import derive_seed
from coalkit.coalescent.sampled import Draws
from coalkit.inference.exploring import MARGIN
from coalkit.inference.fitting import (
    Effort,
    Fit,
    exact_objective,
    fit_all,
    polish,
    reweigh,
    sample,
    sampling_seconds,
)
from coalkit.inference.problem import Problem
from coalkit.inference.rivals import (
    CLEAR_ERRORS,
    NEGLIGIBLE,
    TIE,
    Neighbour,
    Rival,
    clearly_better,
    compare_fits,
    score_neighbours,
)
from coalkit.parallel import Workers
from coalkit.progress import status
from coalkit.trees.population_tree import PopulationTree

MOST_CONTENDERS = 3
EXACT_FINISH_SECONDS = 1.5


@dataclass(frozen=True, eq=False)
class Outcome:
    best: Fit
    rivals: list[Rival]
    """Best first."""
    draws: Draws
    """For the best topology, near its lengths."""


def settle(
    problem: Problem,
    rough: Outcome,
    neighbours: list[Neighbour],
    close: list[PopulationTree],
    step: int,
    workers: Workers,
) -> Outcome:
    """`rough` is a fit at the problem's steady number of draws, and `neighbours` were scored from it."""
    status("Fitting the best tree")
    best, draws = rough.best, rough.draws
    scored = [each.as_rival(best.tree) for each in neighbours]
    exact = exact_objective(problem, best.tree, EXACT_FINISH_SECONDS, workers)
    if exact is not None:
        best = polish(problem, best, exact)
    else:
        for num_draws in sorted({problem.final_draws, problem.most_draws} - {problem.steady_draws}):
            branches = sorted({each.branch for each in neighbours if _may_win(each, NEGLIGIBLE)})
            if num_draws > problem.final_draws and not _is_undecided(neighbours):
                break
            best, draws = _refit(problem, best.tree, num_draws, step, workers, bool(branches))
            neighbours = score_neighbours(problem, best.tree, draws, branches, workers)
            scored += [each.as_rival(best.tree) for each in neighbours]
    rivals = {rival.tree.topology: rival for rival in scored if problem.allows(rival.tree)}
    doubtful = [rival.tree for rival in _by_gain(rivals) if _needs_full_fit(problem, rival, best)]
    close = doubtful[: None if problem.clock else 2 * MOST_CONTENDERS] + close
    waiting = {tree.topology: tree for tree in close if problem.allows(tree)}
    rivals |= _race(problem, best, list(waiting.values()), {} if problem.clock else rivals, step, workers)
    return Outcome(best, _by_gain(rivals), draws)


def _is_undecided(neighbours: list[Neighbour]) -> bool:
    """Whether one seems better, and none is clearly so."""
    return any(each.gain > NEGLIGIBLE for each in neighbours) and not any(map(clearly_better, neighbours))


def _refit(
    problem: Problem, tree: PopulationTree, num_draws: int, step: int, workers: Workers, keep_full: bool
) -> tuple[Fit, Draws]:
    for attempt in range(3):
        tree, draws = sample(problem, tree, num_draws, derive_seed(step, attempt), workers, keep_full)
        fit = reweigh(problem, tree, draws.histories, num_draws, workers)
        if fit.converged:
            break
        tree = fit.tree
    return fit, draws


def _by_gain(rivals: dict[bytes, Rival]) -> list[Rival]:
    return sorted(rivals.values(), key=lambda rival: -rival.gain)


def _needs_full_fit(problem: Problem, neighbour: Rival, best: Fit) -> bool:
    if problem.clock:
        # Its lengths were fitted with no regard to the clock.
        return _may_win(neighbour, -MARGIN)
    if best.error == 0:
        return _may_win(neighbour, -0.1)
    # Where polytomies hide much, draws of its own can be less noisy than the tree's.
    return (
        neighbour.error > 2 * best.error and _may_win(neighbour, NEGLIGIBLE) and neighbour.gain > -NEGLIGIBLE
    )


def _race(
    problem: Problem,
    best: Fit,
    waiting: list[PopulationTree],
    local: dict[bytes, Rival],
    step: int,
    workers: Workers,
) -> dict[bytes, Rival]:
    """Fit each waiting tree in full, and those that may still win again with more draws, or exactly."""
    rivals: dict[bytes, Rival] = {}
    num_draws, can_be_exact = 2 * problem.first_draws, best.error == 0
    while waiting:
        status(f"Searching: {len(waiting)} close trees, {num_draws} draws a locus")
        last = num_draws >= problem.final_draws
        exact_seconds = max(
            sampling_seconds(problem, 4 * num_draws), last * EXACT_FINISH_SECONDS / len(waiting)
        )
        effort = Effort(num_draws, 2, step, exact_seconds * can_be_exact)
        contenders = []
        for fit in fit_all(problem, waiting, effort, workers):
            near, rival = local.get(fit.tree.topology), compare_fits(fit, best)
            if problem.loci.count @ abs(rival.vote) > TIE:
                rival = _reconcile(rival, near)
            rivals[fit.tree.topology] = rival
            can_improve = fit.error > 0 and not last and (can_be_exact or rival.error > 2 * best.error)
            if can_improve and _may_win(rival, 0.0 if can_be_exact else NEGLIGIBLE):
                contenders.append((rival.gain, fit.tree))
        waiting = [tree for _, tree in sorted(contenders, key=lambda each: -each[0])[:MOST_CONTENDERS]]
        num_draws = min(4 * num_draws, problem.final_draws)
    return rivals


def _reconcile(refitted: Rival, local: Rival | None) -> Rival:
    """Unless refitting all lengths gained something, the less noisy of a neighbour's two scores stands."""
    if local is None or refitted.gain > local.gain + CLEAR_ERRORS * math.hypot(refitted.error, local.error):
        return refitted
    return local if local.error < refitted.error else dataclasses.replace(refitted, vote=local.vote)


def _may_win(rival: Rival | Neighbour, by: float) -> bool:
    return rival.gain + CLEAR_ERRORS * rival.error > by
