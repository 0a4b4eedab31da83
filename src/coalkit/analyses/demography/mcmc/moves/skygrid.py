"""Moves all the cells of a skygrid at once, with their precision (after Knorr-Held and Rue 2002).

Given the genealogies, a cell needs only its coalescences and its integral of the pairs of lineages. The
log sizes are then nearly normal, with a tridiagonal precision matrix, so a proposal costs linear time.
"""

import math

from coalkit.analyses.demography.mcmc.chain import CELL_ROWS, Chain, count_loci, locus_of
from coalkit.analyses.demography.mcmc.density import sort_nodes
from coalkit.analyses.demography.mcmc.moves.history import log_prior
from coalkit.analyses.demography.mcmc.random_draws import accept, normal
from coalkit.analyses.demography.mcmc.tuning import PRECISION, tune, tuned_step
from coalkit.analyses.demography.model.curve import update_curve
from coalkit.arrays import Floats
from coalkit.phylogeny.genealogy import count_tips
from coalkit.phylogeny.vector_math import copy, total
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import Stream, uniform

# The rows of `Chain.cells`.
_EVENTS, _PAIRS, _MODE, _PIVOTS, _WORK, _RESIDUALS, _PROPOSED = range(CELL_ROWS)
_LONGEST_NEWTON_STEP = 1.5
_MOST_NEWTON_STEPS = 40
# The mode need not be exact, if it depends on nothing but the genealogies and the precision.
_CLOSE_TO_MODE = 0.05


@lean_kernel
def _tally(chain: Chain) -> None:
    knots, events, pairs = chain.curve.knots, chain.cells[_EVENTS], chain.cells[_PAIRS]
    events[:] = 0.0
    pairs[:] = 0.0
    for number in range(count_loci(chain)):
        locus = by_reference(locus_of(chain, number))
        cell, lineages, last = 0, 0, 0.0
        for node in locus.order:
            time = locus.tree.time[node]
            weight = lineages * (lineages - 1) / (2 * locus.inheritance)
            while cell + 1 < len(knots) and knots[cell + 1] <= time:
                pairs[cell] += weight * (knots[cell + 1] - last)
                cell, last = cell + 1, knots[cell + 1]
            pairs[cell] += weight * (time - last)
            coalescing = node >= count_tips(locus.tree)
            events[cell] += coalescing
            lineages, last = lineages + (-1 if coalescing else 1), time


@lean_kernel
def _approximate(cells: Floats, precision: float) -> float:
    """Find the mode by Newton's method, and the matrix there as L D L'. Returns half its log determinant.

    D is `_PIVOTS`, and below the diagonal of L stands -precision / D.
    """
    events, pairs = cells[_EVENTS], cells[_PAIRS]
    mode, pivots, work = cells[_MODE], cells[_PIVOTS], cells[_WORK]
    count = len(mode)
    mode[:] = math.log(total(pairs, count) / total(events, count))
    for _ in range(_MOST_NEWTON_STEPS):
        for cell in range(count):
            expected = pairs[cell] * math.exp(-mode[cell])
            pivot, slope = expected, expected - events[cell]
            if cell + 1 < count:
                pivot, slope = pivot + precision, slope + precision * (mode[cell + 1] - mode[cell])
            if cell:
                link = precision / pivots[cell - 1]
                pivot += precision * (1 - link)
                slope += precision * (mode[cell - 1] - mode[cell]) + link * work[cell - 1]
            pivots[cell], work[cell] = pivot, slope
        step = longest = 0.0
        for cell in range(count - 1, -1, -1):
            step = work[cell] = (work[cell] + precision * step) / pivots[cell]
            longest = max(longest, abs(step))
        for cell in range(count):
            mode[cell] += work[cell] * (_LONGEST_NEWTON_STEP / max(longest, _LONGEST_NEWTON_STEP))
        if longest < _CLOSE_TO_MODE:
            break
    log_determinant = 0.0
    for pivot in pivots:
        log_determinant += math.log(pivot)
    return log_determinant / 2


@lean_kernel
def find_residuals(chain: Chain) -> float:
    """Write the log sizes as the mode plus standard normal residuals, and return the log Jacobian of that.

    Needs the orders up to date.
    """
    cells, precision, deviation = chain.cells, chain.values.precision[0], 0.0
    _tally(chain)
    jacobian = _approximate(cells, precision)
    for cell in range(cells.shape[1] - 1, -1, -1):
        linked = precision * deviation / cells[_PIVOTS, cell]
        deviation = chain.curve.log_sizes[cell] - cells[_MODE, cell]
        cells[_RESIDUALS, cell] = (deviation - linked) * math.sqrt(cells[_PIVOTS, cell])
    return jacobian


@lean_kernel
def _set_sizes(chain: Chain, residuals: Floats) -> float:
    """The inverse of `find_residuals`, at the present precision and the last tally."""
    cells, precision, deviation = chain.cells, chain.values.precision[0], 0.0
    jacobian = -_approximate(cells, precision)
    for cell in range(len(residuals) - 1, -1, -1):
        pivot = cells[_PIVOTS, cell]
        deviation = residuals[cell] / math.sqrt(pivot) + precision * deviation / pivot
        chain.curve.sizes[cell] = math.exp(cells[_MODE, cell] + deviation)
    update_curve(chain.curve)
    return jacobian


@lean_kernel
def follow_genealogies(chain: Chain) -> float:
    """Give the sizes the residuals that they had before the genealogies moved, and return the log Jacobian.

    Sizes that stayed, or only scaled, would resist every coalescence that crosses a knot.
    """
    for number in range(count_loci(chain)):
        sort_nodes(by_reference(locus_of(chain, number)))
    _tally(chain)
    return _set_sizes(chain, chain.cells[_RESIDUALS])


@lean_kernel
def _log_weight(chain: Chain, residuals: Floats) -> float:
    """The log posterior, less the log density of the residuals."""
    result = log_prior(chain)
    for cell in range(len(residuals)):
        result += residuals[cell] ** 2 / 2 - chain.cells[_EVENTS, cell] * chain.curve.log_sizes[cell]
        result -= chain.cells[_PAIRS, cell] / chain.curve.sizes[cell]
    return result


@lean_kernel
def move_skygrid(chain: Chain, tries: int, gain: float, rng: Stream) -> None:
    """Needs the orders up to date, and leaves the clocks stale.

    Tries take turns. One renews a random share of the residuals' variance: to renew all of it would stick
    where the approximation is poor. The next steps the precision alone, so that its tuning sees only itself.
    """
    residuals, proposed = chain.cells[_RESIDUALS], chain.cells[_PROPOSED]
    weight = -find_residuals(chain) + _log_weight(chain, residuals)
    for turn in range(tries):
        copy(chain.saved_parameters, chain.parameters)
        kept = 1.0 if turn & 1 else uniform(rng)
        if turn & 1:
            chain.values.precision[0] *= math.exp(tuned_step(chain.widths[0], PRECISION, rng))
        for cell in range(len(residuals)):
            proposed[cell] = kept * residuals[cell] + math.sqrt(1 - kept * kept) * normal(rng)
        new_weight = _set_sizes(chain, proposed) + _log_weight(chain, proposed)
        accepted = accept(new_weight - weight, rng)
        tune(chain, 0, PRECISION, accepted, gain * (turn & 1))
        if accepted:
            weight = new_weight
            copy(residuals, proposed)
        else:
            copy(chain.parameters, chain.saved_parameters)
    update_curve(chain.curve)
