"""Fits the parameters of one tree or graph to gene trees, from sampled histories or exactly."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.engines import exact_likelihood
from coalkit.coalescent.gene_graphs import Loci, open_branches
from coalkit.coalescent.histories import Histories, Likelihood, evaluate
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
from coalkit.models.constraints import SHORT, Constraints
from coalkit.models.population_graph import PopulationGraph
from coalkit.runtime.parallel import Workers
from coalkit.runtime.random_numbers import derive_seed
from coalkit.statistics.tolerances import FINE_TOLERANCE

REACH = 1.0
"""How far, in log length or log odds, a parameter moves before histories are drawn again."""
MOST_ROUNDS = 6
"""With that reach, a length can change by a factor of 400."""
MANY_PARAMETERS = 30
"""Draws cannot be reweighted to where so many have all moved, so Newton's step is then taken on trust."""
NOISE_PER_PARAMETER = 5.0
"""Even at the top, a parameter promises up to this gain over the number of draws, since few of them use a
short branch."""
EXACT_SECONDS = 1.5
"""Fine fits that are made together are exact if that is predicted to take no longer than this."""


@dataclass(frozen=True, eq=False)
class Fitted:
    model: PopulationGraph
    likelihood: Likelihood
    draws: Draws | None
    """For this topology, near its parameters."""

    @functools.cached_property
    def ancestries(self) -> Ancestries:
        assert self.draws is not None
        return file_draws(self.draws, self.model)


class Fitter:
    """All that a fit needs, and so all that a cluster is sent.

    Here the parameters are the lengths of a tree. `NetworkFitter` has those of any graph.
    """

    def __init__(self, loci: Loci, constraints: Constraints, seed: int, tuning: Tuning | None = None) -> None:
        self.loci, self.constraints, self.seed, self.tuning = loci, constraints, seed, tuning
        self.budget = Budget(loci)
        self.most_lineages: Integers = loci.graphs.lineages.max(axis=0)

    def fit(
        self,
        model: PopulationGraph,
        options: FitOptions,
        workers: Workers,
        keep_full: bool = False,
        num_fits: int = 1,
    ) -> Fitted:
        """Draw histories and move the parameters as far as those can speak, in rounds, until they stay."""
        count, num_draws, exact = self.loci.count, self.budget.draws[options.precision], None
        if options.precision >= Precision.FINE and isinstance(self.branches(model), PopulationGraph):
            exact = exact_likelihood(self.loci, model, EXACT_SECONDS / num_fits, workers)
        if exact is not None:
            num_draws = self.budget.draws[Precision.STEADY if keep_full else Precision.ROUGH]
        for attempt in range(MOST_ROUNDS):
            coordinates = self.coordinates(model)
            model = self.with_values(model, coordinates.lengths(coordinates.start))
            draws = self.draw(model, num_draws, derive_seed(options.stream, attempt), workers, keep_full)
            model, found, still_to_gain = self._improve(model, draws.histories, num_draws, workers)
            reach = found.total(count) + 3 * found.standard_error(count) + still_to_gain
            if not still_to_gain or reach < options.give_up_below:
                break
        if exact is not None:
            coordinates, information = self.coordinates(model), found.information
            first = replace(exact(coordinates.lengths(coordinates.start)), information=information)
            length, found, *_ = maximise(exact, count, coordinates, first, math.inf, tolerance=FINE_TOLERANCE)
            model, found = model.with_lengths(length), replace(found, information=information)
        return Fitted(model, found, draws)

    def _improve(
        self, model: PopulationGraph, histories: Histories, num_draws: int, workers: Workers
    ) -> tuple[PopulationGraph, Likelihood, float]:
        """Better parameters, their likelihood, and a generous guess at what is left: 0 if they stayed."""
        count, coordinates = self.loci.count, self.coordinates(model)
        size = len(coordinates.start)
        # A clock ties each height to all the others, which the information among near branches would miss.
        has_many = size >= MANY_PARAMETERS and not self.constraints.clock
        first = self.informed_likelihood(model, histories, workers, has_many)

        def at(values: Floats) -> Likelihood:
            return self.likelihood(self.with_values(model, values), histories, workers)

        if has_many:
            values, gain = newton_step(count, coordinates, first, REACH)
            is_at_top = False
        else:
            values, last, gain, is_at_top = maximise(at, count, coordinates, first, REACH, 0.5 / num_draws)
        noise = size * (NOISE_PER_PARAMETER / num_draws + float(np.average(first.variance, weights=count)))
        # As far as the gain may be noise, the start and the end are averaged, which halves that noise.
        doubt = min(noise / max(gain, 1e-9), 1) / 2
        if not is_at_top:
            values = doubt * coordinates.lengths(coordinates.start) + (1 - doubt) * values
            last = at(values)
        averaged = doubt * first.log_probability + (1 - doubt) * last.log_probability
        last = replace(last, log_probability=averaged, information=first.information)
        model = self.with_values(model, values)
        if is_at_top or gain < 0.5 + noise:
            return model, last, 0.0
        return model, last, 0.3 * gain + self._gain_of_running_on(model, last)

    def _gain_of_running_on(self, model: PopulationGraph, likelihood: Likelihood) -> float:
        coordinates = self.coordinates(model)
        start = coordinates.start
        gradient = self.loci.count @ likelihood.score @ coordinates.jacobian(start)
        room = np.where(gradient > 0, coordinates.high - start, start - coordinates.low)
        return float(np.abs(gradient) @ np.minimum(room, REACH))

    def draw(
        self, model: PopulationGraph, num_draws: int, stream: int, workers: Workers, keep_full: bool = False
    ) -> Draws:
        branches = self.branches(model)
        # Unless some draws fail to coalesce on a very long branch, nothing shows how short it could be.
        longest = max(math.log(self.loci.count.sum()), 3) + 1
        length = branches.length.clip(self.shortest_drawn(branches), longest)
        proposal = branches._replace(length=np.append(length[:-1], np.inf))
        seed = derive_seed(self.seed, model.topology, num_draws, stream)
        tuning = self.tuning or self.budget.tuning(num_draws, isinstance(branches, PopulationGraph))
        everyone, draws = np.arange(len(self.loci)), num_draws * self.budget.copies
        return draw(self.loci, everyone, proposal, draws, seed, tuning, workers, keep_full)

    def coalescence_time(self, branches: PopulationGraph | Edges) -> Floats:
        """About how long each branch must be to hold one coalescence."""
        entering = np.maximum(expected_lineages(branches, self.most_lineages), 2)
        return 2 / (entering * (entering - 1))

    def shortest_drawn(self, branches: PopulationGraph | Edges) -> Floats:
        """Histories are drawn as if no branch were shorter than this.

        Unless a few draws have a coalescence on a very short branch, nothing shows whether it should be
        longer. Those draws count for little at the present lengths, so many short branches must share them.
        """
        time = self.coalescence_time(branches)
        num_short = int(np.count_nonzero(branches.length < 0.03 * time))
        return min(SHORT, 0.3 / max(num_short, 1)) * time

    def branches(self, model: PopulationGraph) -> PopulationGraph | Edges:
        """What histories are drawn on."""
        return model

    def coordinates(self, model: PopulationGraph) -> Coordinates:
        shortest, longest = self.constraints.shortest, self.constraints.longest
        if self.constraints.clock:
            return ClockHeights(model, shortest, longest)
        free = open_branches(self.loci, model)[:-1]
        return FreeLengths(model.length, free, 2 * self.shortest_drawn(model), shortest, longest)

    def with_values(self, model: PopulationGraph, values: Floats) -> PopulationGraph:
        return model.with_lengths(values)

    def likelihood(self, model: PopulationGraph, histories: Histories, workers: Workers) -> Likelihood:
        return evaluate(histories, self.loci.count, model.length, workers)[0]

    def informed_likelihood(
        self, model: PopulationGraph, histories: Histories, workers: Workers, only_near: bool
    ) -> Likelihood:
        """With its information, among all the parameters or `only_near` ones."""
        near = _near_columns(model, histories.branches) if only_near else None
        return evaluate(histories, self.loci.count, model.length, workers, True, near)[0]


def _near_columns(tree: PopulationGraph, branches: Integers) -> Integers:
    """For `evaluate`: the pairs of these branches that have at most one between them.

    Lengths further apart hardly interact, and the noise in their many entries would swamp the information.
    """
    touching = [{branch} for branch in range(len(tree.parent))]
    for node, children in tree.children().items():
        for branch in (node, *children):
            touching[branch] |= {node, *children}
    column = {branch: number for number, branch in enumerate(branches.tolist())}
    near = []
    for branch in column:
        reached = {far for each in touching[branch] for far in touching[each]}
        near.append(sorted(column[far] for far in reached if far >= branch and far in column))
    width = max(map(len, near))
    return np.array([row + [len(column)] * (width - len(row)) for row in near])
