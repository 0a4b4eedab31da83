"""Scores the trees near a fitted one from the histories that were drawn for it."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.histories import Likelihood
from coalkit.coalescent.sampling.ancestries import Ancestries
from coalkit.coalescent.sampling.forests import LEFT, LOWER, RIGHT, SIBLING, UPPER
from coalkit.coalescent.sampling.interchanges import Neighbourhood
from coalkit.evidence.comparison import (
    CLEAR_ERRORS,
    DOUBTFUL_SPREADS,
    HOPELESS,
    NOISY,
    Alternative,
    Interchange,
)
from coalkit.evidence.gene_trees.fit.fitting import REACH, Fitted, Fitter
from coalkit.evidence.gene_trees.fit.optimiser import FreeLengths, maximise
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import interchange_toward
from coalkit.runtime.random_numbers import derive_seed
from coalkit.statistics.significance import DROP_AT_95
from coalkit.statistics.tolerances import FLAT


class _Refitted(NamedTuple):
    length: Floats
    """Of the five branches."""
    likelihood: Likelihood
    change: Floats
    """The change in each locus's log-likelihood that support rests on."""
    error: float
    """The Monte Carlo error of the top, which may lie at a length that few draws speak for."""


class NearbyTrees:
    """Only the five nearest lengths are refitted after an interchange."""

    def __init__(self, fitter: Fitter, fitted: Fitted, per_block: Callable[[Floats], Floats]) -> None:
        self._fitter, self._tree, self._per_block = fitter, fitted.model, per_block
        self._filed, self._count = fitted.ancestries, fitter.loci.count
        self._offset = 0.1 * fitter.coalescence_time(fitted.model)

    def _refit(self, near: Neighbourhood, outside: int, length: Floats, offset: Floats) -> _Refitted:
        count, limits, length = self._count, self._fitter.constraints, length.copy()
        at, pairs = functools.partial(near.likelihood, outside), near.pairs_entering.clip(1)
        # A loser's own branch shrinks to nothing, and so it could win no resample that the tree would not
        # win back by refitting. Its blocks are scored with a branch that says as much as the tree's does.
        matched = max(length[LOWER], offset[LOWER]) * math.sqrt(pairs[SIBLING] / pairs[outside])
        length[LOWER] = matched = min(max(matched, limits.shortest), limits.longest)
        first = at(length)
        change, as_matched = first.log_probability, length
        ceiling = first.total(count) + CLEAR_ERRORS * first.standard_error(count)
        # An interchange that clearly loses probably does best with no branch at all.
        if count @ change < -DROP_AT_95:
            shrunk = np.where(np.arange(5) == LOWER, limits.shortest, length)
            if (without := at(shrunk)).total(count) > count @ change:
                length, first = shrunk, without
        spread = math.sqrt(count @ first.log_probability**2)
        if first.total(count) < -HOPELESS - DOUBTFUL_SPREADS * spread:
            return _Refitted(length, first, change, first.standard_error(count))
        free = np.flatnonzero((near.most_lineages >= 2) & np.isfinite(length))
        coordinates = FreeLengths(length, free, offset, limits.shortest, limits.longest)
        # The coalescences on the two middle branches are summed over, so those can move freely.
        reach = np.where((free == LOWER) | (free == UPPER), math.inf, REACH)
        first = first.with_spread_of_scores(count)
        refitted, found, *_ = maximise(at, count, coordinates, first, reach, tolerance=FLAT / 2)
        error = found.standard_error(count)
        if refitted[LOWER] >= matched:
            return _Refitted(refitted, found, found.log_probability, error)
        error = max(error, (ceiling - found.total(count)) / CLEAR_ERRORS)
        return _Refitted(as_matched if error > NOISY else refitted, found, change, error)

    def _gained_anyway(self, near: Neighbourhood) -> tuple[float, Floats | float]:
        """The tree's own lengths are a little off their best, and what refitting them would gain is no reason
        to move. Return that in all, and by block."""
        own = self._refit(near, SIBLING, self._tree.length[near.branches], self._offset[near.branches])
        gain, by_block = own.likelihood.total(self._count), self._per_block(own.change)
        return max(gain, 0.0), by_block if gain > 0 < by_block.sum() else 0.0

    def interchanges(self, branch: int) -> list[Interchange]:
        tree, count, found = self._tree, self._count, []
        near = Neighbourhood(self._filed, tree, branch)
        both = [
            self._refit(near, outside, tree.length[near.branches], self._offset[near.branches])
            for outside in (LEFT, RIGHT)
        ]
        gains = [each.likelihood.total(count) for each in both]
        own, own_by_block = self._gained_anyway(near) if max(gains) > 0 else (0.0, 0.0)
        for child, refitted, gain in zip(near.branches.tolist(), both, gains, strict=False):
            length = tree.length.copy()
            length[near.branches] = refitted.length
            error, by_block = refitted.error, self._per_block(refitted.change)
            found.append(
                Interchange(
                    gain - own, error, by_block - own_by_block, tree.with_lengths(length), branch, child
                )
            )
        return found

    def regraft(self, target: PopulationTree) -> Alternative:
        """Carry the histories through each of the interchanges that lead there."""
        tree, filed, own = self._tree, Ancestries._make(map(np.copy, self._filed)), None
        while (move := interchange_toward(tree, target)) is not None:
            branch, child = move
            near, outside = Neighbourhood(filed, tree, branch), LEFT if child == tree.left[branch] else RIGHT
            own = self._gained_anyway(near)[0] if own is None else own
            offset = self._offset[filed.label[near.branches]]
            length, found, _, error = self._refit(near, outside, tree.length[near.branches], offset)
            if (tree := near.tree(outside, length)).topology != target.topology:
                filed = near.move(outside, length, derive_seed(self._fitter.seed, tree.topology))
        assert own is not None and tree.topology == target.topology
        gain = found.total(self._count) - own
        return Alternative(gain, error, self._per_block(found.log_probability), tree)
