"""The search for the most likely tree: interchanges, then root moves and regrafts.

Each step starts from a small state and draws with its own seed, so a search can resume from any
step. A move is made only when its gain is clear of the sampling noise; where it is not, the
contenders get more draws, or an exact fit, until the gap is clear or too small to matter.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from coalkit.inference.exploring import (
    MARGIN,
    other_loci_may_favour,
    quick_effort,
    try_rootings,
    weakest_regrafts,
    worth_a_fine_fit,
)
from coalkit.inference.fitting import Effort, fit_all, fit_lengths, reweigh, sample
from coalkit.inference.problem import Problem
from coalkit.inference.rivals import (
    NEGLIGIBLE,
    Neighbour,
    apply_together,
    clearly_better,
    compare_fits,
    probably_better,
    score_neighbours,
)
from coalkit.inference.settling import Outcome, settle
from coalkit.parallel import Workers
from coalkit.progress import status
from coalkit.trees.population_tree import PopulationTree
from coalkit.trees.rearrange import adjacent_rootings

START_ROUNDS = 4
SMALL_GAIN = 4.0
MOST_STALLS = 4
MOST_ROUNDS_IN_A_ROW = 10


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
    """Those of them that came close; after a small move, the rootings next to the new tree."""
    record: float | None = None
    """The log-likelihood when a move last led clearly higher."""
    stalls: int = 0
    """The moves made since then."""


def search(problem: Problem, state: State, workers: Workers, save: Callable[[State], None]) -> Outcome:
    while True:
        following = _Step(problem, state, workers).run()
        if isinstance(following, Outcome):
            return following
        state = dataclasses.replace(following, step=state.step + 1)
        save(state)


def best_start(problem: Problem, trees: list[PopulationTree], workers: Workers) -> PopulationTree:
    """The likeliest of these trees, with its lengths roughly fitted."""
    status("Fitting the start trees")
    trees = list({tree.topology: tree for tree in trees}.values())
    effort = Effort(problem.first_draws, START_ROUNDS, -1)
    if (pilot := problem.pilot) is not None:
        fits = fit_all(pilot, trees, effort, workers)
        best = max(fits, key=lambda fit: fit.total)
        trees = [fit.tree for fit in fits if other_loci_may_favour(pilot, fit, best, MARGIN)]
        if len(trees) == 1:
            return trees[0]
    return max(fit_all(problem, trees, effort, workers), key=lambda fit: fit.total).tree


def fit_fixed(problem: Problem, tree: PopulationTree, with_rivals: bool, workers: Workers) -> Outcome:
    """Fit one topology, and if asked measure the trees around it."""
    fit = fit_lengths(problem, tree, Effort(problem.first_draws, MOST_ROUNDS_IN_A_ROW, -1), workers)
    step = _Step(problem, State(fit.tree, problem.steady_draws), workers)
    if not with_rivals:
        return step.settle([], [])
    rootings = try_rootings(problem, step.fit, 0, workers)
    return step.settle(step.neighbours(), worth_a_fine_fit(problem, step.fit, rootings))


class _Step:
    """One round of drawing for the state's tree, and what follows from it."""

    def __init__(self, problem: Problem, state: State, workers: Workers) -> None:
        self.problem, self.state, self.workers = problem, state, workers
        self.left = {tree.topology for tree in state.left}
        self.beaten = {tree.topology for tree in state.beaten}
        tree, self.draws = sample(problem, state.tree, state.num_draws, state.step, workers, keep_full=True)
        self.fit = reweigh(problem, tree, self.draws.histories, state.num_draws, workers)
        self.has_risen = state.record is None or self.fit.total > state.record + 2 * self.fit.error
        # Among hundreds of near ties, some always seem to gain. A large problem cannot afford to follow them.
        self.is_stalled = problem.is_large and state.stalls >= MOST_STALLS and not self.has_risen

    def run(self) -> State | Outcome:
        state, fit = self.state, self.fit
        status(f"Searching: step {state.step + 1}, log-likelihood {fit.total:.1f} +/- {fit.error:.1f}")
        again = dataclasses.replace(state, tree=fit.tree, rounds_here=state.rounds_here + 1)
        unsettled = not fit.converged and state.rounds_here < MOST_ROUNDS_IN_A_ROW and not state.explored
        if unsettled and not state.left and state.step < START_ROUNDS:
            return again
        neighbours = self.neighbours()
        if (moved := self._interchange(neighbours)) is not None:
            return moved
        if unsettled:
            return again
        if not state.explored:
            return self._explore(neighbours)
        if state.num_draws < self.problem.steady_draws:
            return dataclasses.replace(again, num_draws=self.problem.steady_draws)
        outcome = self.settle(neighbours, list(state.close))
        for rival in [] if self.is_stalled else outcome.rivals:
            # Among many trees that nearly tie, chasing ever smaller gains would never pay.
            worthwhile = rival.gain > NEGLIGIBLE * max(len(self.beaten) - 1, 0)
            if worthwhile and probably_better(self.problem, rival) and rival.tree.topology not in self.beaten:
                moved = self._moved(rival.tree, rival.gain)
                return dataclasses.replace(moved, beaten=(*state.beaten, fit.tree))
        return outcome

    def neighbours(self) -> list[Neighbour]:
        """Best first. An outgroup rules out the interchanges that would move the root."""
        tree, rooted = self.fit.tree, self.problem.outgroup
        branches = [each for each in tree.inner_branches() if not rooted or tree.parent[each] != tree.root]
        scored = score_neighbours(self.problem, tree, self.draws, branches, self.workers)
        return sorted(scored, key=lambda each: -each.gain)

    def settle(self, neighbours: list[Neighbour], close: list[PopulationTree]) -> Outcome:
        rough = Outcome(self.fit, [], self.draws)
        return settle(self.problem, rough, neighbours, close, self.state.step, self.workers)

    def _moved(self, tree: PopulationTree, gain: float) -> State:
        state = self.state
        # Small gains mean that the search is near its end, where noise matters most.
        num_draws = min(state.num_draws * (1 if gain > SMALL_GAIN else 2), self.problem.steady_draws)
        # Exploring again costs a dozen steps, so the larger the problem, the more it must gain.
        explored = state.explored and gain < SMALL_GAIN * min(self.problem.size, 1)
        record, stalls = (self.fit.total, 0) if self.has_risen else (state.record, state.stalls + 1)
        left = (*state.left, self.fit.tree)
        return State(
            tree,
            num_draws,
            state.step,
            left=left,
            beaten=state.beaten,
            explored=explored,
            close=tuple(adjacent_rootings(tree)) if explored else (),
            record=record,
            stalls=stalls,
        )

    def _interchange(self, neighbours: list[Neighbour]) -> State | None:
        tree = self.fit.tree
        better = [each for each in neighbours if clearly_better(each)]
        better = [each for each in better if each.as_rival(tree).tree.topology not in self.left]
        if not better or self.problem.clock or self.is_stalled:
            return None
        together = apply_together(tree, better)
        alone = better[0].as_rival(tree).tree
        return self._moved(alone if together.topology in self.left else together, better[0].gain)

    def _explore(self, neighbours: list[Neighbour]) -> State:
        problem, best = self.problem, self.fit
        fits = try_rootings(problem, best, self.state.step, self.workers)
        if not any(clearly_better(compare_fits(fit, best)) for fit in fits):
            trees = weakest_regrafts(problem, best.tree, neighbours, self.beaten)
            if problem.clock:
                trees += [each.as_rival(best.tree).tree for each in neighbours if each.gain > 0]
            status(f"Searching: {len(trees)} regrafts")
            fits += fit_all(problem, trees, quick_effort(problem, best, self.state.step), self.workers)
        for fit in sorted(fits, key=lambda fit: -fit.total):
            if clearly_better(rival := compare_fits(fit, best)) and fit.tree.topology not in self.left:
                return self._moved(fit.tree, rival.gain)
        close = tuple(worth_a_fine_fit(problem, best, fits))
        return dataclasses.replace(
            self.state, tree=best.tree, explored=True, close=close, num_draws=problem.steady_draws
        )
