"""Searches for the most accurate sets of taxa.

Each gives sets by count: the number of taxa besides the forced ones, from 0 to `picks`.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from coalkit.analyses.design import dominance_programme, fitch_programme
from coalkit.analyses.design.fitch import Fitch
from coalkit.analyses.design.likelihood import AncestralLikelihood
from coalkit.analyses.design.scorer import SAME_ACCURACY, Scorer
from coalkit.arrays import Booleans
from coalkit.runtime.progress import status

# Exhaustive search is counted in state updates, and a set costs as much again as this many.
_MAX_EXHAUSTIVE_WORK = 3e9
_SET_WORK = 30_000
_MAX_SWEEPS = 3
_CONTEXT_SIZES = 16
_RANDOM_CONTEXTS = 32


class Finalists(NamedTuple):
    sets: list[Booleans]
    proved: bool
    """Whether the best of them is known to be optimal."""


def forward(scorer: Scorer, forced: Booleans, picks: int) -> list[Booleans]:
    """Keep adding the taxon that gives the highest accuracy."""
    sets = [forced]
    while len(sets) <= picks:
        status(f"Forward search: {sets[-1].sum()} genomes")
        sets.append(_best_flip(scorer, sets[-1], ~sets[-1]))
    return sets


def backward(scorer: Scorer, forced: Booleans, picks: int, start: Booleans | None = None) -> list[Booleans]:
    """From `start` or all taxa, keep removing the one that leaves the highest accuracy."""
    sets = [np.ones_like(forced) if start is None else start]
    while (sets[-1] & ~forced).sum() > 1:
        status(f"Backward search: {sets[-1].sum()} genomes")
        sets.append(_best_flip(scorer, sets[-1], sets[-1] & ~forced))
    return [forced, *reversed(sets)][: picks + 1]


def best(scorer: Fitch | AncestralLikelihood, forced: Booleans, picks: int) -> list[Finalists]:
    """The optimum where it can be proved, and otherwise both greedy sets and improvements on them."""
    proved = _proved_sets(scorer, forced, picks)
    if len(proved) > picks:
        return [Finalists([proved[count]], True) for count in range(picks + 1)]
    paths = unproved_paths(scorer, forced, picks)
    if picks not in proved:
        for kept in np.unique([path[-1] for path in paths], axis=0):
            paths.append(backward(scorer, forced, picks, start=_exchange(scorer, kept, forced)))
    return [
        Finalists([proved[count]], True)
        if count in proved
        else Finalists(list(np.unique(sets, axis=0)), False)
        for count, sets in enumerate(zip(*paths, strict=True))
    ]


def unproved_paths(scorer: Scorer, forced: Booleans, picks: int) -> list[list[Booleans]]:
    """The sets of forward search, of backward search and, for Fitch, of the programme that they guide."""
    paths = [forward(scorer, forced, picks), backward(scorer, forced, picks)]
    if isinstance(scorer, Fitch):
        # The second pass is guided by the first one's sets too.
        for _ in range(2):
            status("Combining the best subsets of clades")
            paths.append(fitch_programme.best_sets(scorer, forced, picks, _contexts(paths, forced)))
    return paths


def _best_flip(scorer: Scorer, kept: Booleans, allowed: Booleans) -> Booleans:
    """Leaves are in the order of their names, so a tie goes to the name that sorts first."""
    leaves = np.flatnonzero(allowed)
    scores = scorer.flips(kept, leaves)
    return _flipped(kept, leaves[np.argmax(scores >= scores.max() - SAME_ACCURACY)])


def _flipped(kept: Booleans, leaf: int) -> Booleans:
    return kept ^ (np.arange(len(kept)) == leaf)


def _exchange(scorer: Scorer, kept: Booleans, forced: Booleans) -> Booleans:
    """Replace each pick in turn by the best taxon for its place, until none changes."""
    for sweep in range(_MAX_SWEEPS):
        before = kept
        for leaf in np.flatnonzero(kept & ~forced):
            status(f"Exchanging genomes: sweep {sweep + 1}")
            without = _flipped(kept, int(leaf))
            kept = _best_flip(scorer, without, ~without)
        if np.array_equal(before, kept):
            break
    return kept


def _contexts(paths: list[list[Booleans]], forced: Booleans) -> list[Booleans]:
    """Good sets of many sizes, and random ones that stand for surroundings the searches have not met."""
    picks = len(paths[0]) - 1
    counts = np.unique(np.linspace(0, picks, _CONTEXT_SIZES).round().astype(int))
    shares = np.linspace(0, picks / len(forced), _RANDOM_CONTEXTS)[:, None]
    # A fixed stream keeps Fitch's answers the same for every seed.
    scattered = forced | (np.random.default_rng(0).random((_RANDOM_CONTEXTS, len(forced))) < shares)
    return list(np.unique([*(path[count] for path in paths for count in counts), *scattered], axis=0))


def _proved_sets(scorer: Fitch | AncestralLikelihood, forced: Booleans, picks: int) -> dict[int, Booleans]:
    proved = {0: forced, int((~forced).sum()): np.ones_like(forced)}
    if isinstance(scorer, Fitch):
        proved |= enumerate(fitch_programme.proved_sets(scorer, forced, picks))
    else:
        if scorer.is_bounded:
            proved |= enumerate(dominance_programme.best_sets(scorer.shape, forced, picks))
        budget = _MAX_EXHAUSTIVE_WORK
        for count in (picks, *range(picks)):
            work = scorer.exact_work(int(forced.sum()) + count) + _SET_WORK
            if count not in proved and math.comb(int((~forced).sum()), count) <= budget / work:
                budget -= math.comb(int((~forced).sum()), count) * work
                proved[count] = _exhaustive(scorer, forced, count)
    return {count: kept for count, kept in proved.items() if count <= picks}


def _exhaustive(scorer: AncestralLikelihood, forced: Booleans, count: int) -> Booleans:
    status(f"Trying every set of {forced.sum() + count} genomes")
    winner, highest = forced, -1.0
    for leaves in itertools.combinations(np.flatnonzero(~forced).tolist(), count):
        kept = forced.copy()
        kept[list(leaves)] = True
        accuracy = scorer.exact(kept)
        if accuracy > highest + SAME_ACCURACY:
            winner, highest = kept, accuracy
    return winner
