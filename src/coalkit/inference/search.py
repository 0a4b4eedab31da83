"""The search for the most likely tree: interchanges, then root moves and regrafts.

Each step starts from a small state and draws with its own seed, so a search can resume from any
step. A move is made only when its gain is clear of the sampling noise; where it is not, the
contenders get more draws, or an exact fit, until the gap is clear or too small to matter.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.coalescent.random_numbers import derive_seed
from coalkit.coalescent.sampled import Draws
from coalkit.inference.fitting import (
    EVALUATIONS_PER_FIT,
    Effort,
    Fit,
    exact_objective,
    fit_lengths,
    polish,
    reweigh,
    sample,
    sampling_seconds,
)
from coalkit.inference.problem import Problem
from coalkit.inference.rivals import Neighbour, Rival, apply_together, compare_fits, score_neighbours
from coalkit.parallel import Workers
from coalkit.progress import status
from coalkit.trees.population_tree import PopulationTree
from coalkit.trees.rearrange import adjacent_rootings, regraft, regraft_moves

CLEAR_ERRORS = 2.5
NEGLIGIBLE = 0.2
"""A difference in log-likelihood that is not worth more draws."""
SMALL_GAIN = 4.0
ROOT_MARGIN = 6.0
"""Rootings this close to the best are explored further, and compete in the root's support."""
REGRAFT_MARGIN = 12.0
"""Regrafts are tried if the interchanges along their way lose no more than this between them."""
MOST_REGRAFTS = 10
MOST_CONTENDERS = 3
MOST_ROUNDS_IN_A_ROW = 10
EXACT_FINISH_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class State:
    tree: PopulationTree
    num_draws: int
    step: int = 0
    rounds_here: int = 0
    left: tuple[PopulationTree, ...] = ()
    """Topologies that the search has moved on from. Quick moves never return to one, so it must end."""
    beaten: tuple[PopulationTree, ...] = ()
    """Those of them that were left after a fine fit. A fine fit may return to any of the others."""
    explored: bool = False
    """Whether root moves and regrafts have been tried since the last clear gain."""
    close: tuple[PopulationTree, ...] = ()
    """Those of them that came close."""


@dataclass(frozen=True, eq=False)
class Outcome:
    best: Fit
    rivals: list[Rival]
    """Best first."""
    draws: Draws
    """For the best topology, near its lengths."""


def search(problem: Problem, state: State, workers: Workers, save: Callable[[State], None]) -> Outcome:
    while True:
        following = _Step(problem, state, workers).run()
        if isinstance(following, Outcome):
            return following
        state = dataclasses.replace(following, step=state.step + 1)
        save(state)


def fit_fixed(problem: Problem, tree: PopulationTree, with_rivals: bool, workers: Workers) -> Outcome:
    """Fit one topology, and if asked measure the trees around it."""
    fit = fit_lengths(problem, tree, Effort(problem.first_draws, MOST_ROUNDS_IN_A_ROW, -1), workers)
    step = _Step(problem, State(fit.tree, _steady_draws(problem)), workers)
    if not with_rivals:
        return step.settle([], [])
    return step.settle(step.neighbours(), [each.tree for each in _near(step.try_rootings(), step.fit.total)])


def fit_roughly(problem: Problem, tree: PopulationTree, workers: Workers) -> Outcome:
    """Fit one topology from lengths that are nearly right, with no fine finish."""
    state = State(tree, problem.first_draws)
    while not (step := _Step(problem, state, workers)).fit.converged or state.step == 0:
        state = dataclasses.replace(state, tree=step.fit.tree, step=state.step + 1)
        if state.step == MOST_ROUNDS_IN_A_ROW:
            break
    return Outcome(step.fit, [], step.draws)


def _steady_draws(problem: Problem) -> int:
    """Enough for the comparisons that support values rest on."""
    return min(4 * problem.first_draws, problem.final_draws)


def _fit_task(problem: Problem, task: tuple[PopulationTree, Effort]) -> Fit:
    return fit_lengths(problem, *task, Workers())


class _Step:
    """One round of drawing for the state's tree, and what follows from it."""

    def __init__(self, problem: Problem, state: State, workers: Workers) -> None:
        self.problem, self.state, self.workers = problem, state, workers
        self.left = {tree.topology for tree in state.left}
        tree, self.draws = sample(problem, state.tree, state.num_draws, state.step, workers, keep_full=True)
        self.fit = reweigh(problem, tree, self.draws.histories, state.num_draws, workers)

    def run(self) -> State | Outcome:
        state, fit = self.state, self.fit
        status(f"Searching: step {state.step + 1}, log-likelihood {fit.total:.1f} +/- {fit.error:.1f}")
        again = dataclasses.replace(state, tree=fit.tree, rounds_here=state.rounds_here + 1)
        unsettled = not fit.converged and state.rounds_here < MOST_ROUNDS_IN_A_ROW and not state.explored
        if unsettled and state.step < 2:
            return again
        neighbours = self.neighbours()
        if (moved := self._interchange(neighbours)) is not None:
            return moved
        if unsettled:
            return again
        if not state.explored:
            return self._explore(neighbours)
        if state.num_draws < _steady_draws(self.problem):
            return dataclasses.replace(again, num_draws=_steady_draws(self.problem))
        outcome = self.settle(neighbours, list(state.close) or adjacent_rootings(fit.tree))
        beaten = {tree.topology for tree in state.beaten}
        for rival in outcome.rivals:
            # Among many trees that nearly tie, chasing ever smaller gains would never pay.
            worthwhile = rival.gain > NEGLIGIBLE * max(len(beaten) - 1, 0)
            if _clearly_better(rival) and worthwhile and rival.tree.topology not in beaten:
                return dataclasses.replace(
                    self._moved(rival.tree, rival.gain), beaten=(*state.beaten, fit.tree)
                )
        return outcome

    def neighbours(self) -> list[Neighbour]:
        tree = self.fit.tree
        branches = [
            branch
            for branch in tree.inner_branches()
            if not self.problem.outgroup or tree.parent[branch] != tree.root
        ]
        return sorted(
            score_neighbours(self.problem, tree, self.draws, branches, self.workers),
            key=lambda each: -each.gain,
        )

    def _is_open(self, tree: PopulationTree) -> bool:
        return tree.topology not in self.left and self.problem.allows(tree)

    def _moved(self, tree: PopulationTree, gain: float) -> State:
        state = self.state
        # Small gains mean that the search is near its end, where noise matters most.
        num_draws = (
            state.num_draws if gain > SMALL_GAIN else min(2 * state.num_draws, _steady_draws(self.problem))
        )
        return State(
            tree,
            num_draws,
            state.step,
            left=(*state.left, self.fit.tree),
            beaten=state.beaten,
            explored=state.explored and gain < 1,
        )

    def _interchange(self, neighbours: list[Neighbour]) -> State | None:
        tree = self.fit.tree
        better = [
            each for each in neighbours if _clearly_better(each) and self._is_open(each.as_rival(tree).tree)
        ]
        # A neighbour's lengths are fitted with no regard to a clock, so under one it needs a full fit.
        if not better or self.problem.clock:
            return None
        together = apply_together(tree, better)
        return self._moved(
            together if self._is_open(together) else better[0].as_rival(tree).tree, better[0].gain
        )

    def _fit_all(self, trees: Sequence[PopulationTree], effort: Effort) -> list[Fit]:
        if len(trees) == 1:
            return [fit_lengths(self.problem, trees[0], effort, self.workers)]
        return list(self.workers.map(_fit_task, self.problem, [(tree, effort) for tree in trees]))

    def _quick(self, best: float) -> Effort:
        return Effort(
            self.problem.first_draws,
            5,
            self.state.step,
            give_up_below=best - ROOT_MARGIN - 3 * self.fit.error,
        )

    def try_rootings(self) -> list[Fit]:
        """Walk the root outward for as long as it stays close to the best."""
        fits, seen, frontier = [self.fit], {self.fit.tree.topology}, [self.fit]
        while frontier and not self.problem.outgroup:
            trees = {tree.topology: tree for fit in frontier for tree in adjacent_rootings(fit.tree)}
            status(f"Searching: {len(fits)} rootings tried")
            best = max(fit.total for fit in fits)
            found = self._fit_all([tree for key, tree in trees.items() if key not in seen], self._quick(best))
            seen.update(trees)
            fits += found
            frontier = _near(found, max(fit.total for fit in fits))
        return fits[1:]

    def _regrafts(self, neighbours: list[Neighbour]) -> list[PopulationTree]:
        """Those that break only weak clades, the weakest first."""
        tree, loss = self.fit.tree, np.full(len(self.fit.tree.parent), math.inf)
        for each in neighbours:
            loss[each.branch] = min(loss[each.branch], max(-each.gain, 0.1))
        moves = sorted(
            (loss[broken].sum(), subtree, target) for subtree, target, broken in regraft_moves(tree, 4)
        )
        trees: dict[bytes, PopulationTree] = {}
        for total_loss, subtree, target in moves:
            if total_loss > REGRAFT_MARGIN or len(trees) == MOST_REGRAFTS:
                break
            if self._is_open(moved := regraft(tree, subtree, target)):
                trees[moved.topology] = moved
        return list(trees.values())

    def _explore(self, neighbours: list[Neighbour]) -> State:
        fits = self.try_rootings()
        if not any(_clearly_better(compare_fits(fit, self.fit)) for fit in fits):
            trees = self._regrafts(neighbours)
            if self.problem.clock:
                trees += [each.as_rival(self.fit.tree).tree for each in neighbours if each.gain > 0]
            status(f"Searching: {len(trees)} regrafts")
            fits += self._fit_all(trees, self._quick(self.fit.total))
        fits = sorted((fit for fit in fits if self.problem.allows(fit.tree)), key=lambda fit: -fit.total)
        for fit in fits:
            if _clearly_better(rival := compare_fits(fit, self.fit)) and self._is_open(fit.tree):
                return self._moved(fit.tree, rival.gain)
        close = tuple(fit.tree for fit in _near(fits, self.fit.total))
        return dataclasses.replace(
            self.state, tree=self.fit.tree, explored=True, close=close, num_draws=_steady_draws(self.problem)
        )

    def settle(self, neighbours: list[Neighbour], close: list[PopulationTree]) -> Outcome:
        """Fit the tree finely, and its contenders until each gap is clear or the draws run out."""
        problem, workers, tree = self.problem, self.workers, self.fit.tree
        status("Fitting the best tree")
        local = {(rival := each.as_rival(tree)).tree.topology: rival for each in neighbours}
        exact = exact_objective(problem, tree, EXACT_FINISH_SECONDS / EVALUATIONS_PER_FIT, workers)
        best, draws = self.fit, self.draws
        if exact is not None:
            best = polish(problem, best, exact)
        elif problem.final_draws > self.state.num_draws:
            branches = sorted({each.branch for each in neighbours if _undecided(each)})
            for attempt in range(3):
                seed = derive_seed(self.state.step, attempt)
                tree, draws = sample(problem, best.tree, problem.final_draws, seed, workers, bool(branches))
                best = reweigh(problem, tree, draws.histories, problem.final_draws, workers)
                if best.converged:
                    break
            for each in score_neighbours(problem, best.tree, draws, branches, workers):
                local[each.as_rival(best.tree).tree.topology] = each.as_rival(best.tree)
        rivals = {key: rival for key, rival in local.items() if problem.allows(rival.tree)}
        waiting = {tree.topology: tree for tree in close if problem.allows(tree)}
        for key, rival in rivals.items():
            if (
                rival.gain > -ROOT_MARGIN
                if problem.clock
                else _clearly_better(rival) or (best.error == 0 and _undecided(rival))
            ):
                waiting.setdefault(key, rival.tree)
        self._race(best, list(waiting.values()), rivals)
        return Outcome(best, sorted(rivals.values(), key=lambda rival: -rival.gain), draws)

    def _race(self, best: Fit, waiting: list[PopulationTree], rivals: dict[bytes, Rival]) -> None:
        """Fit each waiting tree in full, with more draws while it is undecided, and update `rivals`."""
        problem, local = self.problem, {} if self.problem.clock else dict(rivals)
        num_draws = min(2 * problem.first_draws, problem.final_draws)
        while waiting:
            status(f"Searching: {len(waiting)} close trees, {num_draws} draws a locus")
            last = num_draws >= problem.final_draws
            exact_seconds = max(
                sampling_seconds(problem, 4 * num_draws), EXACT_FINISH_SECONDS / len(waiting) * last
            )
            effort = Effort(num_draws, 2, self.state.step, exact_seconds if best.error == 0 else 0.0)
            fits, waiting = self._fit_all(waiting, effort), []
            for fit in fits:
                rival, near = compare_fits(fit, best), local.get(fit.tree.topology)
                if near is not None and rival.gain < near.gain + CLEAR_ERRORS * math.hypot(
                    rival.error, near.error
                ):
                    # Refitting the other lengths gained nothing, so the less noisy comparison stands.
                    rival = near if near.error < rival.error else dataclasses.replace(rival, vote=near.vote)
                rivals[fit.tree.topology] = rival
                if (
                    _undecided(rival)
                    and fit.error > 0
                    and not last
                    and (rival is not near or best.error == 0)
                ):
                    waiting.append(fit.tree)
            waiting = sorted(waiting, key=lambda tree: -rivals[tree.topology].gain)[:MOST_CONTENDERS]
            num_draws = min(4 * num_draws, problem.final_draws)


def _near(fits: list[Fit], best: float) -> list[Fit]:
    return [fit for fit in fits if fit.total + 3 * fit.error > best - ROOT_MARGIN]


def _clearly_better(rival: Rival | Neighbour) -> bool:
    return rival.gain > CLEAR_ERRORS * rival.error + (NEGLIGIBLE if rival.error else 1e-3)


def _undecided(rival: Rival | Neighbour) -> bool:
    return not _clearly_better(rival) and rival.gain + CLEAR_ERRORS * rival.error > NEGLIGIBLE
