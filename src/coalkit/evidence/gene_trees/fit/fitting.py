"""Fits the lengths of one topology to gene trees, from sampled histories or exactly."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.engines import exact_likelihood
from coalkit.coalescent.gene_graphs import Loci, open_branches
from coalkit.coalescent.histories import Histories, Likelihood, evaluate, shares_of
from coalkit.coalescent.sampling.ancestries import Ancestries, file_draws
from coalkit.coalescent.sampling.engine import Draws, Tuning, draw, expected_lineages
from coalkit.evidence.gene_trees.fit.budget import Budget
from coalkit.evidence.gene_trees.fit.optimiser import (
    ClockHeights,
    Coordinates,
    FreeLengths,
    maximise,
    newton_step,
)
from coalkit.evidence.interface import FitOptions, Precision
from coalkit.models.constraints import Constraints
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.runtime.random_numbers import derive_seed

TUNING = Tuning(pilot_draws=8, rounds=3, tolerance=0.5, calibrated=True)
FINE_TUNING = Tuning(pilot_draws=16, rounds=3, tolerance=0.2, calibrated=True)
DRAWS_WORTH_FINE_TUNING = 128
REACH = 1.0
"""How far, in log length, draws are reweighted before they are drawn again."""
MOST_ROUNDS = 6
LONGEST_DRAWN = 4.0
AT_THE_TOP = 0.1
MANY_LENGTHS = 80
FAR_PER_LENGTH = 0.5
"""Draws cannot be reweighted to where many lengths have all moved, so a fit that expects to gain this much
for each takes Newton's step on trust, and draws again."""
NOISE_PER_LENGTH = 4.0
VERY_MANY_LENGTHS = 150
"""Among so many, short branches that few draws use promise up to that gain each, over the number of draws,
at every round, and more if the draws' weights are uneven. A fit that chased it would never stop, so it takes
half steps, which average the noise."""
STALLED = 0.8
"""Such a fit is done when a round leaves this share of what the one before it left to gain."""
EXACT_SECONDS = 1.5
"""Fine fits that are made together are exact if that is predicted to take no longer than this."""


@dataclass(frozen=True, eq=False)
class FittedLengths:
    tree: PopulationTree
    likelihood: Likelihood
    draws: Draws | None
    """For this topology, near its lengths."""

    @functools.cached_property
    def ancestries(self) -> Ancestries:
        assert self.draws is not None
        return file_draws(self.draws, self.tree)


class Fitter:
    """All that a fit needs, and so all that a cluster is sent."""

    def __init__(self, loci: Loci, constraints: Constraints, seed: int, tuning: Tuning | None = None) -> None:
        self.loci, self.constraints, self.seed, self.tuning = loci, constraints, seed, tuning
        self.budget = Budget(loci)
        self.most_lineages: Integers = loci.graphs.lineages.max(axis=0)

    def fit(
        self,
        tree: PopulationTree,
        options: FitOptions,
        workers: Workers,
        keep_full: bool = False,
        num_fits: int = 1,
    ) -> FittedLengths:
        """Draw histories and move the lengths as far as those can speak, in rounds, until they stay."""
        count, num_draws, exact = self.loci.count, self.budget.draws[options.precision], None
        if options.precision >= Precision.FINE:
            exact = exact_likelihood(self.loci, tree, EXACT_SECONDS / num_fits, workers)
        if exact is not None:
            num_draws = self.budget.draws[Precision.STEADY if keep_full else Precision.ROUGH]
        before = math.inf
        for attempt in range(MOST_ROUNDS):
            tree, draws = self.draw(tree, num_draws, derive_seed(options.stream, attempt), workers, keep_full)
            tree, likelihood, still_to_gain = self._reweigh(
                tree, draws.histories, num_draws, workers, attempt < MOST_ROUNDS - 1
            )
            reach = likelihood.total(count) + 3 * likelihood.standard_error(count) + still_to_gain
            if not still_to_gain or reach < options.give_up_below:
                break
            columns = len(draws.histories.branches)
            if columns >= VERY_MANY_LENGTHS and STALLED * before < still_to_gain < FAR_PER_LENGTH * columns:
                break
            before = still_to_gain
        if exact is not None:
            coordinates, information = self.coordinates(tree), likelihood.information
            first = replace(exact(coordinates.lengths(coordinates.start)), information=information)
            length, likelihood, *_ = maximise(exact, count, coordinates, first, math.inf, tolerance=1e-4)
            tree, likelihood = tree.with_lengths(length), replace(likelihood, information=information)
        return FittedLengths(tree, likelihood, draws)

    def draw(
        self, tree: PopulationTree, num_draws: int, stream: int, workers: Workers, keep_full: bool = False
    ) -> tuple[PopulationTree, Draws]:
        """The tree within the constraints, and draws for it."""
        coordinates = self.coordinates(tree)
        tree = tree.with_lengths(coordinates.lengths(coordinates.start))
        # Unless some draws fail to coalesce on a very long branch, nothing shows how short it could be.
        longest = np.where(tree.parent < 0, np.inf, max(math.log(self.loci.count.sum()) + 1, LONGEST_DRAWN))
        proposal = tree.with_lengths(tree.length.clip(self._shortest_drawn(tree), longest))
        seed = derive_seed(self.seed, tree.topology, num_draws, stream)
        tuning = self.tuning or (FINE_TUNING if num_draws >= DRAWS_WORTH_FINE_TUNING else TUNING)
        everyone, draws = np.arange(len(self.loci)), num_draws * self.budget.copies
        return tree, draw(self.loci, everyone, proposal, draws, seed, tuning, workers, keep_full)

    def coalescence_time(self, tree: PopulationTree) -> Floats:
        """About how long each branch must be to hold one coalescence."""
        entering = np.maximum(expected_lineages(tree, self.most_lineages), 2)
        return 2 / (entering * (entering - 1))

    def coordinates(self, tree: PopulationTree) -> Coordinates:
        shortest, longest = self.constraints.shortest, self.constraints.longest
        if self.constraints.clock:
            return ClockHeights(tree, shortest, longest)
        free = open_branches(self.loci, tree)[:-1]
        return FreeLengths(tree.length, free, 2 * self._shortest_drawn(tree), shortest, longest)

    def _shortest_drawn(self, tree: PopulationTree) -> Floats:
        """Histories are drawn as if no branch were shorter than this.

        Unless a few draws have a coalescence on a very short branch, nothing shows whether it should be
        longer. Those draws count for little at the present lengths, so many short branches must share them.
        """
        time = self.coalescence_time(tree)
        num_short = int(np.count_nonzero(tree.length < 0.03 * time))
        return min(0.05, 0.3 / max(num_short, 1)) * time

    def _reweigh(
        self, tree: PopulationTree, histories: Histories, num_draws: int, workers: Workers, may_leap: bool
    ) -> tuple[PopulationTree, Likelihood, float]:
        """The best lengths near those drawn for, and a generous guess at what is left: 0 if they stayed."""
        count = self.loci.count
        columns = len(histories.branches)
        has_many = columns >= MANY_LENGTHS and not self.constraints.clock
        near = _near_columns(tree, histories.branches) if has_many else None
        first, log_term = evaluate(histories, count, tree.length, workers, True, near)
        if has_many:
            length, gain = newton_step(count, self.coordinates(tree), first, REACH)
            if may_leap and gain > FAR_PER_LENGTH * columns:
                return tree.with_lengths(length), first, 3 * gain
            if columns >= VERY_MANY_LENGTHS:
                noise = NOISE_PER_LENGTH / num_draws + float(np.average(first.variance, weights=count)) / 2
                tree = tree.with_lengths((tree.length + length) / 2)
                last = evaluate(histories, count, tree.length, workers)[0]
                values = (first.log_probability + last.log_probability) / 2
                last = replace(last, log_probability=values, information=first.information)
                return tree, last, 0.0 if gain < noise * columns else gain

        def at(length: Floats, table: Histories = histories) -> Likelihood:
            return evaluate(table, count, length, workers)[0]

        length, last, gain, remaining = maximise(
            at, count, self.coordinates(tree), first, REACH, 0.5 / num_draws
        )
        # Even at the optimum a fit gains something, by following the draws' own noise in each length.
        noise = at(
            length, histories._replace(reference=shares_of(histories, first, log_term))
        ).standard_error(count)
        first_error = first.standard_error(count)
        is_noise = gain < 0.5 + (1 + 0.6 * math.sqrt(columns)) * min(noise, 1 + first_error)
        is_in_reach = last.standard_error(count) <= 1.5 * first_error + 0.1
        from_noise = min(0.5, columns * noise**2 / (4 * max(gain, 1e-9) ** 2))
        if is_noise and not is_in_reach:
            length = (tree.length + length) / 2
            last = at(length)
        values = from_noise * first.log_probability + (1 - from_noise) * last.log_probability
        last = replace(last, log_probability=values, information=first.information)
        tree, converged = tree.with_lengths(length), is_noise or (is_in_reach and remaining < AT_THE_TOP)
        return tree, last, 0.0 if converged else 0.3 * gain + self._gain_of_running_on(tree, last)

    def _gain_of_running_on(self, tree: PopulationTree, likelihood: Likelihood) -> float:
        coordinates = self.coordinates(tree)
        start = coordinates.start
        gradient = self.loci.count @ likelihood.score @ coordinates.jacobian(start)
        room = np.where(gradient > 0, coordinates.high - start, start - coordinates.low)
        return float(np.abs(gradient) @ np.minimum(room, REACH))


def _near_columns(tree: PopulationTree, branches: Integers) -> Integers:
    """For `evaluate`: the pairs of these branches that have at most one between them.

    Lengths further apart hardly interact, and the noise in their many entries would swamp the information.
    """
    touching = [{branch} for branch in range(len(tree.parent))]
    for node, children in tree.children().items():
        for branch in (node, *children):
            touching[branch] |= {node, *children}
    column = {branch: number for number, branch in enumerate(branches.tolist())}
    near = [
        sorted(
            {
                column[far]
                for each in touching[branch]
                for far in touching[each]
                if far >= branch and far in column
            }
        )
        for branch in column
    ]
    width = max(map(len, near))
    return np.array([row + [len(column)] * (width - len(row)) for row in near])
