"""A table of compact histories for each locus, and the likelihood that it gives at any lengths.

A compact history says only how many lineages enter and leave each branch. The `compact` engine
lists them all, and the `sampled` engine lists a weighted sample; both are evaluated here.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.transitions import Transitions, cell, tabulate_transitions
from coalkit.runtime.compilation.jit import kernel, lean_kernel, unsigned_indices
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import Workers, split_by_cost

Counts = NDArray[np.int16]
CELLS_PER_CALL = 1e6


class Histories(NamedTuple):
    start: Integers
    """Where each locus's histories start."""
    branches: Integers
    """The branch for each column of `entering` and `leaving`. The others never hold two lineages."""
    entering: Counts
    leaving: Counts
    """Lineages that enter and leave, each shaped (histories, columns)."""
    fewest: Integers
    most: Integers
    """Bounds on those lineages, each shaped (columns,). `find_bounds` fills them."""
    log_weight: Floats
    """A locus's probability is the sum of exp(log_weight) times h(entering, leaving, t) for each column."""
    reference: Floats
    """Each draw's share of the estimate that errors are measured against; empty for an exact table."""


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Each array has a first axis of distinct loci, apart from `information`."""

    log_probability: Floats
    variance: Floats
    """The Monte Carlo variance of `log_probability`."""
    correction: Floats
    """Part of `log_probability`: the log of an unbiased estimate is low by half its variance."""
    score: Floats
    """The derivative of the uncorrected value in each length, shaped (loci, branches)."""
    information: Floats | None = None
    """Minus the second derivatives of the total over all loci, shaped (branches, branches)."""

    def total(self, count: Floats) -> float:
        return float(count @ self.log_probability)

    def standard_error(self, count: Floats) -> float:
        return math.sqrt(count**2 @ self.variance)

    def with_spread_of_scores(self, count: Floats) -> "Likelihood":
        """As its information. The two agree near a good fit, and this costs nothing."""
        return replace(self, information=(self.score.T * count) @ self.score)


class _Sums(NamedTuple):
    log_probability: Floats
    variance: Floats
    correction: Floats
    score: Floats
    log_term: Floats
    information: Floats
    """A row for each column, with the columns from it onward, or with those in its row of `near`."""
    near: Integers


def evaluate(
    histories: Histories,
    count: Floats,
    length: Floats,
    workers: Workers,
    with_information: bool = False,
    near: Integers | None = None,
) -> tuple[Likelihood, Floats]:
    """The likelihood at these lengths, and the log of each history's term in it.

    `near` has a row for each column: itself, and then the later ones that it has information with. It is
    padded with the number of columns. None stands for all pairs.
    """
    columns, num_loci = len(histories.branches), len(count)
    table = tabulate_transitions(length[histories.branches], histories.fewest, histories.most)
    partners = np.empty((0, 0), dtype=np.int64) if near is None else near
    shape = (0, 0) if not with_information else (columns, columns) if near is None else near.shape
    sums = _Sums(
        np.empty(num_loci),
        np.zeros(num_loci),
        np.zeros(num_loci),
        np.zeros((num_loci, columns)),
        np.empty(len(histories.log_weight)),
        np.zeros(shape),
        partners,
    )

    def run(part: slice) -> Floats:
        own = sums._replace(information=np.zeros(shape))
        _evaluate(histories, table, count, part.start, part.stop, own, np.zeros(columns + 1))
        return own.information

    parts = [slice(0, num_loci)]
    if histories.entering.size > CELLS_PER_CALL:
        parts = split_by_cost((np.diff(histories.start) * columns).tolist(), CELLS_PER_CALL / 2)
    upper = sum(workers.map_here(run, parts), sums.information)
    score, information = np.zeros((num_loci, len(length))), None
    score[:, histories.branches] = sums.score
    if with_information:
        partners = np.add.outer(np.arange(columns), np.arange(columns)) if near is None else near
        column, place = np.nonzero(partners < columns)
        one, other = histories.branches[column], histories.branches[partners[column, place]]
        information = np.zeros((len(length), len(length)))
        information[one, other] = information[other, one] = upper[column, place]
    log_probability = sums.log_probability + sums.correction
    return Likelihood(log_probability, sums.variance, sums.correction, score, information), sums.log_term


def shares_of(histories: Histories, found: Likelihood, log_term: Floats) -> Floats:
    """Each history's share of its locus's probability, from what `evaluate` gave."""
    return np.exp(log_term - np.repeat(found.log_probability - found.correction, np.diff(histories.start)))


def shares(histories: Histories, length: Floats) -> Floats:
    """The same at these lengths."""
    return shares_of(histories, *evaluate(histories, np.ones(len(histories.start) - 1), length, Workers()))


@kernel
@unsigned_indices
def find_bounds(histories: Histories) -> None:
    entering, leaving, fewest, most = histories.entering, histories.leaving, histories.fewest, histories.most
    for column in range(len(most)):
        fewest[column] = leaving[0, column] if len(leaving) else 0
        most[column] = 0
    for history in range(len(entering)):
        for column in range(len(most)):
            low, high = leaving[history, column], entering[history, column]
            fewest[column] = low if low < fewest[column] else fewest[column]
            most[column] = high if high > most[column] else most[column]


@lean_kernel
def _cell_of(histories: Histories, table: Transitions, history: int, column: int) -> int:
    return cell(table, column, histories.entering[history, column], histories.leaving[history, column])


@kernel
@unsigned_indices
def _evaluate(
    histories: Histories,
    table: Transitions,
    count: Floats,
    first: int,
    stop: int,
    sums: _Sums,
    slopes: Floats,
) -> None:
    histories, table, sums = by_reference(histories), by_reference(table), by_reference(sums)
    columns = len(histories.branches)
    for locus in range(first, stop):
        largest = -math.inf
        for history in range(histories.start[locus], histories.start[locus + 1]):
            log_term = histories.log_weight[history]
            for column in range(columns):
                log_term += table.log_chance[_cell_of(histories, table, history, column)]
            sums.log_term[history] = log_term
            largest = log_term if log_term > largest else largest
        total = squares = crossed = reference_squares = 0.0
        score = sums.score[locus]
        draws = histories.start[locus + 1] - histories.start[locus] if len(histories.reference) else 0
        for history in range(histories.start[locus], histories.start[locus + 1]):
            term = math.exp(sums.log_term[history] - largest)
            total += term
            if term > 1e-14:
                for column in range(columns):
                    score[column] += term * table.slope[_cell_of(histories, table, history, column)]
            if draws:
                squares += term * term
                crossed += term * histories.reference[history]
                reference_squares += histories.reference[history] ** 2
        for column in range(columns):
            score[column] /= total
        sums.log_probability[locus] = largest + math.log(total)
        if draws > 1:
            squares, unbias = squares / total**2, draws / (draws - 1.0)
            sums.correction[locus] = 0.5 * (squares - 1.0 / draws) * unbias
            sums.variance[locus] = abs(squares - 2.0 * crossed / total + reference_squares) * unbias
        if len(sums.information):
            _add_information(histories, table, locus, count[locus], draws, sums, slopes)


@lean_kernel
@unsigned_indices
def _add_information(
    histories: Histories,
    table: Transitions,
    locus: int,
    count: float,
    draws: int,
    sums: _Sums,
    slopes: Floats,
) -> None:
    """What the histories would tell if they were known, less the variance of their scores (Louis 1982)."""
    columns = len(histories.branches)
    for history in range(histories.start[locus], histories.start[locus + 1]):
        share = math.exp(sums.log_term[history] - sums.log_probability[locus])
        if share < 1e-14:
            continue
        # A variance about the draws' own mean is too small.
        spread = count * share * (1.0 + share if draws > 1 else 1.0)
        for column in range(columns):
            entering, leaving = histories.entering[history, column], histories.leaving[history, column]
            here = cell(table, column, entering, leaving)
            slopes[column] = table.slope[here] - sums.score[locus, column]
            if entering > leaving:
                gain = table.slope[here] + 0.5 * leaving * (leaving - 1.0)
                sums.information[column, 0] -= (
                    count * share * gain * (table.slope[here + 1] - table.slope[here])
                )
        for column in range(columns):
            factor, row, later = spread * slopes[column], sums.information[column], slopes[column:columns]
            if len(sums.near):
                for place in range(len(row)):
                    row[place] -= factor * slopes[sums.near[column, place]]
            else:
                for place in range(len(later)):
                    row[place] -= factor * later[place]
