"""Scores the interchanges of a tree from the histories that were drawn for it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.histories import Histories, Likelihood, evaluate
from coalkit.coalescent.sampling.interchanges import LOWER, SIBLING, UPPER, neighbour_histories
from coalkit.evidence.comparison import Interchange
from coalkit.evidence.gene_trees.fitting import FittedLengths, Fitter
from coalkit.evidence.gene_trees.optimiser import FreeLengths, maximise
from coalkit.runtime.parallel import Workers

HOPELESS_LOSS = 15.0
HOPELESS_SPREADS = 5.0
"""An interchange that loses by both of these is not worth refitting."""
DRAWN_REACH, SUMMED_REACH = 0.7, 6.0
"""In log length. The coalescences on the two middle branches are summed over, so those can move freely."""


def score_interchanges(
    fitter: Fitter,
    fitted: FittedLengths,
    branches: Sequence[int],
    per_block: Callable[[Floats], Floats],
    workers: Workers,
) -> list[Interchange]:
    """The draws must have kept their full histories. Only the five nearest lengths are refitted."""
    tree, draws, count, limits = fitted.tree, fitted.draws, fitter.loci.count, fitter.constraints
    assert draws is not None
    if not branches:
        return []
    current, log_term = evaluate(draws.histories, count, tree.length, workers)
    offset = 0.1 * fitter.coalescence_time(tree)

    def score(histories: Histories, branch: int, child: int) -> Interchange:
        local = histories._replace(branches=np.arange(5))

        def at(length: Floats, with_information: bool = False) -> Likelihood:
            return evaluate(local, count, length, Workers(), with_information)[0]

        length = tree.length[histories.branches]
        length[LOWER] = min(max(length[LOWER], offset[branch]), limits.longest)
        free = np.flatnonzero((histories.most >= 2) & np.isfinite(length))
        found = at(length, with_information=True)
        change = found.log_probability - current.log_probability
        if count @ change > -max(HOPELESS_LOSS, HOPELESS_SPREADS * math.sqrt(count @ change**2)):
            coordinates = FreeLengths(
                length, free, offset[histories.branches], limits.shortest, limits.longest
            )
            reach = np.where((free == LOWER) | (free == UPPER), SUMMED_REACH, DRAWN_REACH)
            refitted, found, *_ = maximise(at, count, coordinates, found, reach, tolerance=0.01)
            # A loser's own branch shrinks to nothing, and so it could win no resample that the tree
            # would not win back by refitting. Its blocks are scored with the branch as long as the tree's.
            if refitted[LOWER] >= length[LOWER]:
                change = found.log_probability - current.log_probability
            length = refitted
        lengths = tree.length.copy()
        lengths[histories.branches] = length
        gain, error = found.total(count) - current.total(count), found.standard_error(count)
        return Interchange(gain, error, per_block(change), tree.with_lengths(lengths), branch, child)

    def both(branch: int) -> list[Interchange]:
        tables = neighbour_histories(draws, log_term, fitter.loci.graphs.lineages, tree, branch)
        children = (int(tree.left[branch]), int(tree.right[branch]))
        found = [score(table, branch, child) for table, child in zip(tables, children, strict=True)]
        if max(each.gain for each in found) <= 0:
            return found
        # The tree's own lengths are a little off their best, and what refitting would gain anyway is no
        # reason to move.
        (table,) = neighbour_histories(draws, log_term, fitter.loci.graphs.lineages, tree, branch, [SIBLING])
        own = score(table, branch, children[0])
        if own.gain <= 0:
            return found
        by_block = own.by_block if own.by_block.sum() > 0 else 0.0
        return [replace(each, gain=each.gain - own.gain, by_block=each.by_block - by_block) for each in found]

    return [each for pair in workers.map_here(both, branches) for each in pair]
