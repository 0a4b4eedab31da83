"""The search for the most likely tree, in three phases.

CLIMB makes every interchange that is clearly better, until none is. EXPLORE fits other rootings and
regrafts, and a clear gain returns to CLIMB. REFINE raises the precision of the tree and of the alternatives
that may still win, and moves to any that then does. The search ends when EXPLORE and REFINE both leave
one tree standing.

Each step starts from a small state and has random numbers of its own, so a search can resume from any step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from coalkit.evidence.comparison import Alternative, Interchange
from coalkit.evidence.interface import Evidence, Fit, FitOptions, Precision
from coalkit.inference.search.exploring import contenders, try_rootings, try_trees, weakest_regrafts
from coalkit.inference.search.thresholds import CLOSE, MOST_CONTENDERS, NEGLIGIBLE, SMALLEST_GAIN
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import interchange
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status


class Phase(StrEnum):
    CLIMB = "climb"
    EXPLORE = "explore"
    REFINE = "refine"


@dataclass(frozen=True, eq=False)
class State:
    tree: PopulationTree
    phase: Phase = Phase.CLIMB
    step: int = 0
    visited: tuple[tuple[PopulationTree, Phase], ...] = ()
    """The trees that the search has left, and in which phase. Only REFINE, with its better precision, may
    return to one, and not to one that it left itself. So the search must end."""
    close: tuple[Alternative, ...] | None = None
    """The trees that came close in EXPLORE; None if that has not been done from this tree."""


@dataclass(frozen=True, eq=False)
class SearchResult:
    best: Fit
    alternatives: list[Alternative]
    """Best first."""


def search(evidence: Evidence, state: State, workers: Workers, save: Callable[[State], None]) -> SearchResult:
    while True:
        following = _STEPS[state.phase](evidence, state, workers)
        if isinstance(following, SearchResult):
            return following
        state = replace(following, step=state.step + 1)
        save(state)


def fit_given(
    evidence: Evidence, tree: PopulationTree, with_alternatives: bool, workers: Workers
) -> SearchResult:
    """Fit one topology, and if asked measure the trees around it."""
    rough = evidence.fit(tree, FitOptions(precision=Precision.ROUGH, stream="given"), workers)
    if not with_alternatives:
        options = FitOptions(precision=Precision.FINE, stream="given")
        return SearchResult(evidence.fit(rough.model, options, workers), [])
    close = contenders(rough, try_rootings(evidence, rough, 0, workers))
    return _compare_finely(evidence, State(rough.model, close=close), lambda _: False, workers)


def _fit_and_interchanges(
    evidence: Evidence, state: State, precision: Precision, workers: Workers, branches: Sequence[int] | None
) -> tuple[Fit, list[Interchange]]:
    """The interchanges come best first. By default they are those at every branch."""
    fit = evidence.fit(state.tree, FitOptions(precision=precision, stream=state.step), workers)
    status(f"Searching: step {state.step + 1}, log-likelihood {fit.log_likelihood:.1f} +/- {fit.error:.1f}")
    branches = evidence.constraints.movable_branches(fit.model) if branches is None else branches
    return fit, sorted(evidence.score_interchanges(fit, branches, workers), key=lambda each: -each.gain)


def _moved(state: State, tree: PopulationTree, phase: Phase) -> State:
    return State(tree, phase, state.step, (*state.visited, (state.tree, state.phase)))


def _climb(evidence: Evidence, state: State, workers: Workers) -> State:
    fit, interchanges = _fit_and_interchanges(evidence, state, Precision.ROUGH, workers, None)
    # An interchange's score frees the nearest lengths from any clock, so under one it is only a bound.
    better = [each for each in interchanges if each.exceeds(NEGLIGIBLE) and not evidence.constraints.clock]
    if (tree := _apply_together(fit.model, better, {tree.topology for tree, _ in state.visited})) is not None:
        return _moved(state, tree, Phase.CLIMB)
    return _explore_from(evidence, replace(state, phase=Phase.EXPLORE), fit, interchanges, workers)


def _apply_together(
    tree: PopulationTree, better: list[Interchange], barred: set[bytes]
) -> PopulationTree | None:
    """Make the first interchange, and each later one that touches none already made."""
    better = [each for each in better if each.alternative.model.topology not in barred]
    length, touched, moves = tree.length.copy(), set[int](), []
    for each in better:
        nodes = {each.branch, int(tree.parent[each.branch])}
        if not nodes & touched:
            touched |= nodes
            moves.append((each.branch, each.child))
            length = np.where(each.before.length != tree.length, each.before.length, length)
    if not moves:
        return None
    together = interchange(tree.with_lengths(length), moves)
    return better[0].alternative.model if together.topology in barred else together


def _explore(evidence: Evidence, state: State, workers: Workers) -> State:
    best, interchanges = _fit_and_interchanges(evidence, state, Precision.ROUGH, workers, None)
    return _explore_from(evidence, state, best, interchanges, workers)


def _explore_from(
    evidence: Evidence, state: State, best: Fit, interchanges: list[Interchange], workers: Workers
) -> State:
    visited = {tree.topology for tree, _ in state.visited}

    def clearly_best(fits: list[Fit]) -> Fit | None:
        fresh = (fit for fit in fits if fit.model.topology not in visited)
        better = [fit for fit in fresh if fit.against(best).exceeds(NEGLIGIBLE)]
        return max(better, key=lambda fit: fit.log_likelihood, default=None)

    fits = try_rootings(evidence, best, state.step, workers)
    if clearly_best(fits) is None:
        trees = weakest_regrafts(evidence.constraints, best.model, interchanges)
        if evidence.constraints.clock:
            trees += [each.alternative.model for each in interchanges if each.gain > 0]
        status(f"Searching: {len(trees)} regrafts")
        fits += try_trees(evidence, best, trees, state.step, workers)
    if (winner := clearly_best(fits)) is not None:
        return _moved(state, winner.model, Phase.CLIMB)
    return replace(state, tree=best.model, phase=Phase.REFINE, close=contenders(best, fits))


def _refine(evidence: Evidence, state: State, workers: Workers) -> State | SearchResult:
    beaten = {tree.topology for tree, phase in state.visited if phase is Phase.REFINE}

    def wins(alternative: Alternative) -> bool:
        return alternative.exceeds(SMALLEST_GAIN) and alternative.model.topology not in beaten

    result = _compare_finely(evidence, state, wins, workers)
    if winner := next(filter(wins, result.alternatives), None):
        return _moved(state, winner.model, Phase.REFINE)
    if state.close is None:
        return replace(state, tree=result.best.model, phase=Phase.EXPLORE)
    return result


def _compare_finely(
    evidence: Evidence, state: State, wins: Callable[[Alternative], bool], workers: Workers
) -> SearchResult:
    """Raise the precision until an alternative `wins`, or the tree is fit to report."""
    found, branches = {each.model.topology: each for each in state.close or ()}, None
    waiting = list(found.values())
    for precision in evidence.precisions:
        best, interchanges = _fit_and_interchanges(evidence, state, precision, workers, branches)
        local = {each.alternative.model.topology: each.alternative for each in interchanges}
        found |= local
        trees = [
            each.model for each in local.values() if evidence.constraints.clock and each.may_exceed(-CLOSE)
        ]
        # An exact fit adds no noise, so then the near ties among interchanges get one too.
        waiting = waiting if best.error else list(found.values())
        waiting = sorted(
            (each for each in waiting if each.may_exceed(-NEGLIGIBLE)), key=lambda each: -each.gain
        )
        trees += [each.model for each in waiting[:MOST_CONTENDERS]]
        fits = evidence.fit_all(trees, FitOptions(precision=precision, stream=state.step), workers)
        waiting = [fit.against(best) for fit in fits]
        for each in waiting:
            before = found[each.model.topology]
            if evidence.constraints.clock or each.error <= before.error or each.exceeds(before.gain):
                found[each.model.topology] = each if best.error else replace(each, by_block=before.by_block)
        branches = sorted({each.branch for each in interchanges if each.may_exceed(NEGLIGIBLE)})
        if any(map(wins, found.values())):
            break
        state = replace(state, tree=best.model)
    return SearchResult(best, sorted(found.values(), key=lambda each: -each.gain))


_STEPS: dict[Phase, Callable[[Evidence, State, Workers], State | SearchResult]] = {
    Phase.CLIMB: _climb,
    Phase.EXPLORE: _explore,
    Phase.REFINE: _refine,
}
