"""The search for the most likely tree, in three phases.

CLIMB makes every interchange that is clearly better, until none is. EXPLORE fits other rootings and
regrafts, and a clear gain returns to CLIMB. REFINE raises the precision of the tree and of the alternatives
that may still win, and one that then does also returns to CLIMB.

Each step starts from a small state and has random numbers of its own, so a search can resume from any step.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from coalkit.analyses.infer.search.exploring import (
    compare,
    contenders,
    try_rootings,
    try_trees,
    weakest_regrafts,
)
from coalkit.analyses.infer.search.moves import gains, near_changes
from coalkit.analyses.infer.search.thresholds import MOST_REFITTED, NEGLIGIBLE, SMALLEST_GAIN, TIE
from coalkit.evidence.comparison import CLOSE, NOISY, Alternative, Interchange
from coalkit.evidence.interface import Fit, FitOptions, Precision, SearchEvidence
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import interchange
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status


class Phase(StrEnum):
    CLIMB = "climb"
    EXPLORE = "explore"
    REFINE = "refine"


@dataclass(frozen=True, eq=False)
class SearchState:
    tree: PopulationTree
    phase: Phase = Phase.CLIMB
    step: int = 0
    visited: Sequence[tuple[PopulationTree, Phase]] = ()
    """The trees that the search has left, and in which phase. Only REFINE, with its better precision, may
    return to one, and not to one that it left itself. So the search must end."""
    last_gain: float = math.inf
    compared: Sequence[Alternative] = ()
    """For REFINE: the interchanges of this tree, and the other trees that came close."""


@dataclass(frozen=True, eq=False)
class SearchResult:
    best: Fit
    alternatives: list[Alternative]
    """Best first."""


def search(
    evidence: SearchEvidence, state: SearchState, workers: Workers, save: Callable[[SearchState], None]
) -> SearchResult:
    while True:
        following = (_refine if state.phase == Phase.REFINE else _climb)(evidence, state, workers)
        if isinstance(following, SearchResult):
            return following
        state = replace(following, step=state.step + 1)
        save(state)


def fit_given(
    evidence: SearchEvidence, tree: PopulationTree, with_alternatives: bool, workers: Workers
) -> SearchResult:
    """Fit one topology, and if asked measure the trees around it."""
    branches = evidence.constraints.movable_branches(tree) if with_alternatives else []
    rough, interchanges = _fit_and_interchanges(
        evidence, SearchState(tree), Precision.ROUGH, branches, workers
    )
    close = contenders(try_rootings(evidence, rough, 0, workers)) if with_alternatives else ()
    state = SearchState(rough.model, compared=(*(each.alternative for each in interchanges), *close))
    return _compare_finely(evidence, state, lambda _: False, workers)[0]


def _fit_and_interchanges(
    evidence: SearchEvidence,
    state: SearchState,
    precision: Precision,
    branches: Sequence[int],
    workers: Workers,
) -> tuple[Fit, list[Interchange]]:
    """The interchanges come best first."""
    fit = evidence.fit(state.tree, FitOptions(precision=precision, stream=state.step), workers)
    status(f"Searching: step {state.step + 1}, log-likelihood {fit.log_likelihood:.1f} +/- {fit.error:.1f}")
    return fit, sorted(evidence.score_interchanges(fit, branches, workers), key=lambda each: -each.gain)


def _moved(state: SearchState, tree: PopulationTree, gain: float) -> SearchState:
    return SearchState(tree, Phase.CLIMB, state.step, (*state.visited, (state.tree, state.phase)), gain)


def _climb(evidence: SearchEvidence, state: SearchState, workers: Workers) -> SearchState:
    """The branches near the last move come first, and the others are scored only once those gain nothing."""
    branches, left = evidence.constraints.movable_branches(state.tree), [tree for tree, _ in state.visited]
    near = near_changes(state.tree, left[-1]) if left else set(branches)
    fit, interchanges = _fit_and_interchanges(
        evidence, state, Precision.ROUGH, [each for each in branches if each in near], workers
    )
    for others in ([], [each for each in branches if each not in near]):
        interchanges += evidence.score_interchanges(fit, others, workers) if others else []
        interchanges.sort(key=lambda each: -each.gain)
        # An interchange's score frees the nearest lengths from any clock, so under one it is only a bound.
        if evidence.constraints.clock:
            continue
        better = [each for each in interchanges if gains(each, NEGLIGIBLE, state.tree)]
        tree = _apply_together(fit.model, better, interchanges, {each.topology for each in left})
        if tree is not None:
            return _moved(state, tree, state.last_gain + better[0].gain)
    return _explore(evidence, replace(state, phase=Phase.EXPLORE), fit, interchanges, workers)


def _apply_together(
    tree: PopulationTree, better: list[Interchange], scored: list[Interchange], barred: set[bytes]
) -> PopulationTree | None:
    """Make the first of the better interchanges, and each later one that touches none already made.

    The tree must then be fitted again, so any other that probably gains comes free.
    """
    better = [each for each in better if each.alternative.model.topology not in barred]
    better += [each for each in scored if better and each.gain > max(each.error, TIE)]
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


def _explore(
    evidence: SearchEvidence, state: SearchState, best: Fit, interchanges: list[Interchange], workers: Workers
) -> SearchState:
    visited = {tree.topology for tree, _ in state.visited}

    def clearly_best(tried: list[Alternative]) -> Alternative | None:
        better = (each for each in tried if each.model.topology not in visited and each.exceeds(NEGLIGIBLE))
        return max(better, key=lambda each: each.gain, default=None)

    fits = try_rootings(evidence, best, state.step, workers)
    # After a gain that rough fits cannot see, regrafts would show nothing new.
    if clearly_best(fits) is None and state.last_gain > best.error:
        trees = weakest_regrafts(evidence.constraints, best.model, interchanges)
        if evidence.constraints.clock:
            trees += [each.alternative.model for each in interchanges if each.gain > 0]
        status(f"Searching: {len(trees)} regrafts")
        fits += try_trees(evidence, best, trees, state.step, workers)
    if (winner := clearly_best(fits)) is not None:
        return _moved(state, winner.model, math.inf)
    compared = (*(each.alternative for each in interchanges), *contenders(fits))
    return replace(state, tree=best.model, phase=Phase.REFINE, compared=compared)


def _refine(evidence: SearchEvidence, state: SearchState, workers: Workers) -> SearchState | SearchResult:
    beaten = {tree.topology for tree, phase in state.visited if phase == Phase.REFINE}

    def wins(alternative: Alternative) -> bool:
        return gains(alternative, SMALLEST_GAIN, state.tree) and alternative.model.topology not in beaten

    result, interchanges = _compare_finely(evidence, state, wins, workers)
    if (winner := next(filter(wins, result.alternatives), None)) is None:
        return result
    better = [each for each in interchanges if wins(each.alternative)]
    together = (
        better
        and better[0].alternative is winner
        and _apply_together(result.best.model, better, interchanges, beaten)
    )
    return _moved(state, together or winner.model, winner.gain)


def _compare_finely(
    evidence: SearchEvidence, state: SearchState, wins: Callable[[Alternative], bool], workers: Workers
) -> tuple[SearchResult, list[Interchange]]:
    """Raise the precision until an alternative `wins`, or the tree is fit to report."""
    found, clock = {each.model.topology: each for each in state.compared}, evidence.constraints.clock
    branch_of = {
        interchange(state.tree, [(branch, child)]).topology: branch
        for branch in evidence.constraints.movable_branches(state.tree)
        for child in (int(state.tree.left[branch]), int(state.tree.right[branch]))
    }
    for precision in evidence.precisions:
        # First all that bear on support, and then only those that may win.
        level = -CLOSE if precision is evidence.precisions[0] else NEGLIGIBLE
        branches = {branch_of[key] for key in branch_of if key in found and found[key].may_exceed(level)}
        best, interchanges = _fit_and_interchanges(evidence, state, precision, sorted(branches), workers)
        found |= {each.alternative.model.topology: each.alternative for each in interchanges}
        if any(map(wins, found.values())) and not clock:
            break
        # An interchange needs no fit of its own, unless that would be exact or must obey a clock.
        waiting = [found[key] for key in found if key not in branch_of or clock or not best.error]
        waiting = _most_promising(
            waiting, -CLOSE if clock else -NEGLIGIBLE, None if clock else MOST_REFITTED // 2
        )
        if best.error and not clock:
            # Beneath a nearly empty branch, the tree's draws lack the coalescences that a neighbour needs.
            unseen = [each.alternative for each in interchanges if each.error > NOISY]
            waiting += _most_promising(unseen, -CLOSE, MOST_REFITTED // 2)
        options = FitOptions(precision=precision, stream=state.step)
        refitted = compare(evidence, best, [each.model for each in waiting], options, workers)
        for before, after in zip(waiting, refitted, strict=True):
            if clock or after.error <= before.error or after.exceeds(before.gain):
                found[after.model.topology] = (
                    after if best.error else replace(after, by_block=before.by_block)
                )
        state = replace(state, tree=best.model)
    return SearchResult(best, sorted(found.values(), key=lambda each: -each.gain)), interchanges


def _most_promising(alternatives: list[Alternative], level: float, most: int | None) -> list[Alternative]:
    """Of those that may exceed the level."""
    hopeful = [each for each in alternatives if each.may_exceed(level)]
    return sorted(hopeful, key=lambda each: -each.ceiling)[:most]
