"""Fits the lengths of one topology, from sampled histories or exactly."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.compact import compact_histories, predict_compact_cost
from coalkit.coalescent.configuration_space import predict_cost
from coalkit.coalescent.configurations import configuration_probabilities
from coalkit.coalescent.engines import SECONDS_PER_STEP
from coalkit.coalescent.histories import Histories, Likelihood, evaluate
from coalkit.coalescent.random_numbers import derive_seed
from coalkit.coalescent.sampled import Draws, Tuning, draw
from coalkit.inference.optimiser import maximise
from coalkit.inference.problem import Problem
from coalkit.parallel import Workers
from coalkit.trees.population_tree import PopulationTree

TUNING = Tuning(pilot_draws=8, rounds=3, tolerance=0.5, headroom=20, calibrated=True)
FINE_TUNING = Tuning(pilot_draws=16, rounds=3, tolerance=0.2, headroom=20, calibrated=True)
REACH = 1.0
"""How far, in log length, draws are reweighted before they are drawn again."""
SECONDS_PER_MERGER = 1e-7
EVALUATIONS_PER_FIT = 6
GRADIENT_SLOWDOWN = 4
MOST_COMPACT_POPULATIONS = 3

Objective = Callable[[Floats], Likelihood]


@dataclass(frozen=True, eq=False)
class Fit:
    tree: PopulationTree
    likelihood: Likelihood
    total: float
    error: float
    """The Monte Carlo error of `total`; 0 when it is exact."""
    converged: bool
    still_to_gain: float = 0.0
    """A generous guess: part of what the last round gained, and what its lengths would gain by running on."""


def sample(
    problem: Problem,
    tree: PopulationTree,
    num_draws: int,
    step: int,
    workers: Workers,
    keep_full: bool = False,
) -> tuple[PopulationTree, Draws]:
    """The tree within the problem's limits, and draws for it. `step` tells repeated draws apart."""
    coordinates = problem.coordinates(tree)
    tree = tree.with_lengths(coordinates.lengths(coordinates.start))
    proposal = tree.with_lengths(np.maximum(tree.length, problem.shortest_drawn(tree)))
    seed = derive_seed(problem.seed, tree.topology, num_draws, step)
    tuning = FINE_TUNING if num_draws >= 128 else TUNING
    draws = num_draws * problem.copies
    return tree, draw(problem.loci, problem.everyone, proposal, draws, seed, tuning, workers, keep_full)


def reweigh(
    problem: Problem, tree: PopulationTree, histories: Histories, num_draws: int, workers: Workers
) -> Fit:
    """The best lengths near those that the histories were drawn for."""
    count = problem.loci.count
    first, log_term = evaluate(histories, count, tree.length, workers, with_information=True)
    shares = np.exp(log_term - np.repeat(first.log_probability - first.correction, np.diff(histories.start)))

    def at(length: Floats, table: Histories = histories) -> Likelihood:
        return evaluate(table, count, length, workers)[0]

    length, last, gain = maximise(at, count, problem.coordinates(tree), first, REACH, 0.5 / num_draws)
    # Even at the optimum a fit gains something, by following the draws' own noise in each length.
    noise = at(length, histories._replace(reference=shares)).standard_error(count)
    columns, first_error = len(histories.branches), first.standard_error(count)
    converged = gain < 0.5 + (1 + 0.6 * math.sqrt(columns)) * min(noise, 1 + first_error)
    from_noise = min(0.5, columns * noise**2 / (4 * max(gain, 1e-9) ** 2))
    if converged and last.standard_error(count) > 1.5 * first_error + 0.1:
        # The noise led beyond where the draws can speak.
        length = (tree.length + length) / 2
        last = at(length)
    values = from_noise * first.log_probability + (1 - from_noise) * last.log_probability
    last = dataclasses.replace(last, log_probability=values, information=first.information)
    tree = tree.with_lengths(length)
    still_to_gain = 0.3 * gain + _gain_of_running_on(problem, tree, last)
    return Fit(tree, last, last.total(count), last.standard_error(count), converged, still_to_gain)


def _gain_of_running_on(problem: Problem, tree: PopulationTree, likelihood: Likelihood) -> float:
    coordinates = problem.coordinates(tree)
    gradient = problem.loci.count @ likelihood.score @ coordinates.jacobian(coordinates.start)
    room = np.where(gradient > 0, coordinates.high - coordinates.start, coordinates.start - coordinates.low)
    return float(np.abs(gradient) @ np.minimum(room, REACH))


@dataclass(frozen=True)
class Effort:
    num_draws: int
    rounds: int
    step: int
    exact_seconds: float = 0.0
    """Finish exactly if that is predicted to take no longer than this."""
    give_up_below: float = -math.inf
    """Stop once the tree plainly cannot reach this log-likelihood."""


def fit_lengths(problem: Problem, tree: PopulationTree, effort: Effort, workers: Workers) -> Fit:
    exact = exact_objective(problem, tree, effort.exact_seconds, workers)
    num_draws = effort.num_draws if exact is None else min(effort.num_draws, 2 * problem.first_draws)
    for attempt in range(effort.rounds):
        tree, draws = sample(problem, tree, num_draws, derive_seed(effort.step, attempt), workers)
        fit = reweigh(problem, tree, draws.histories, num_draws, workers)
        if fit.converged:
            break
        if fit.total + 3 * fit.error + fit.still_to_gain < effort.give_up_below:
            return fit
        tree = fit.tree
    return fit if exact is None else polish(problem, fit, exact)


def fit_all(problem: Problem, trees: Sequence[PopulationTree], effort: Effort, workers: Workers) -> list[Fit]:
    """Each tree is one coarse task. These are what a cluster is sent."""
    if len(trees) == 1:
        return [fit_lengths(problem, trees[0], effort, workers)]
    return list(workers.map(_fit_task, problem, [(tree, effort) for tree in trees]))


def _fit_task(problem: Problem, task: tuple[PopulationTree, Effort]) -> Fit:
    return fit_lengths(problem, *task, Workers())


def polish(problem: Problem, fit: Fit, exact: Objective) -> Fit:
    coordinates = problem.coordinates(fit.tree)
    information = fit.likelihood.information
    first = dataclasses.replace(exact(coordinates.lengths(coordinates.start)), information=information)
    optimum = maximise(exact, problem.loci.count, coordinates, first, math.inf, tolerance=1e-4)
    likelihood = dataclasses.replace(optimum.likelihood, information=information)
    return Fit(
        fit.tree.with_lengths(optimum.length), likelihood, likelihood.total(problem.loci.count), 0.0, True
    )


def exact_objective(
    problem: Problem, tree: PopulationTree, most_seconds: float, workers: Workers
) -> Objective | None:
    """The exact likelihood of this topology, if a fit of it is predicted to take no longer than this."""
    loci, everyone = problem.loci, problem.everyone
    most_steps = most_seconds / EVALUATIONS_PER_FIT / SECONDS_PER_STEP / GRADIENT_SLOWDOWN
    if most_steps < problem.mergers_per_draw / problem.copies.mean():
        return None
    cost = predict_cost(loci, tree, give_up_above=most_steps)
    if cost.steps.sum() <= most_steps:

        def by_configurations(length: Floats) -> Likelihood:
            value, score = configuration_probabilities(
                loci, everyone, tree.with_lengths(length), cost, workers, True
            )
            return Likelihood(value, np.zeros(len(loci)), np.zeros(len(loci)), score)

        return by_configurations
    if tree.num_populations > MOST_COMPACT_POPULATIONS:
        return None
    compact = predict_compact_cost(loci, tree)
    if (
        compact.steps.sum() / EVALUATIONS_PER_FIT + 20 * compact.histories.sum()
        > GRADIENT_SLOWDOWN * most_steps
    ):
        return None
    histories = compact_histories(loci, everyone, tree, compact, workers)
    return lambda length: evaluate(histories, loci.count, length, workers)[0]


def sampling_seconds(problem: Problem, num_draws: int) -> float:
    """The predicted time of one round of drawing and reweighing."""
    return problem.mergers_per_draw * num_draws * SECONDS_PER_MERGER
