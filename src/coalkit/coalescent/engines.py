"""Chooses an engine for each gene tree by predicted cost, and runs it."""

import math
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.compact import MOST_TERMS, CompactCost, compact_histories, predict_compact_cost
from coalkit.coalescent.configuration_space import Cost, predict_cost
from coalkit.coalescent.configurations import MOST_PLAIN_LINEAGES, configuration_probabilities
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.histories import evaluate
from coalkit.coalescent.random_numbers import derive_seed
from coalkit.coalescent.sampled import Tuning, draw
from coalkit.errors import InputError, LimitError
from coalkit.parallel import Workers, split_by_cost
from coalkit.progress import status
from coalkit.trees.population_tree import PopulationTree

ENGINES = ("configurations", "compact", "sampled")
CONFIGURATIONS, COMPACT, SAMPLED = range(3)
CHOICES = ("auto", "exact", *ENGINES)

# Costs are predicted from counts of steps and never timed, so that the choice is the same on every machine.
SECONDS_PER_STEP = 1.5e-9
LOGARITHMIC_SLOWDOWN = 8
CHEAP_SECONDS = 0.02
CHEAP_TOTAL_SECONDS = 5.0
AFFORDABLE_SECONDS = 30.0
AFFORDABLE_BYTES = 1.5e9

FIRST_DRAWS = 256
MOST_DRAWS_AT_ONCE = 2**15
MOST_DRAWS = 2**22
CELLS_AT_ONCE = 2e7


@dataclass(frozen=True, eq=False)
class ExactCosts:
    configurations: Cost
    compact: CompactCost
    seconds: Floats
    """Predicted, by exact engine and locus; infinite where the tables would not fit in memory."""
    work: Floats
    """The same, with no regard to memory."""


def predict_exact_costs(loci: Loci, tree: PopulationTree, give_up_seconds: float = math.inf) -> ExactCosts:
    first = predict_cost(loci, tree, give_up_seconds / SECONDS_PER_STEP)
    second = predict_compact_cost(loci, tree)
    work = np.array([first.steps, second.steps + 10 * second.histories]) * SECONDS_PER_STEP
    work[CONFIGURATIONS, loci.graphs.lineages.sum(axis=1) > MOST_PLAIN_LINEAGES] *= LOGARITHMIC_SLOWDOWN
    fits = [40 * first.states + 8 * first.cells <= AFFORDABLE_BYTES, second.terms <= MOST_TERMS]
    return ExactCosts(first, second, np.where(fits, work, math.inf), work)


@dataclass(frozen=True, eq=False)
class Probabilities:
    """By distinct locus."""

    log_probability: Floats
    standard_error: Floats
    engine: Integers


def compute_probabilities(
    loci: Loci, tree: PopulationTree, choice: str, most_error: float, seed: int, workers: Workers
) -> Probabilities:
    if choice not in CHOICES:
        raise InputError(f"there is no engine called {choice!r}; choose from {', '.join(CHOICES)}")
    result = Probabilities(np.zeros(len(loci)), np.zeros(len(loci)), np.full(len(loci), SAMPLED))
    if choice != "sampled":
        costs = predict_exact_costs(loci, tree, CHEAP_TOTAL_SECONDS if choice == "auto" else math.inf)
        result.engine[:] = _choose(loci, costs, choice)
        if len(chosen := np.flatnonzero(result.engine == CONFIGURATIONS)):
            values = configuration_probabilities(loci, chosen, tree, costs.configurations, workers)[0]
            result.log_probability[chosen] = values
        chosen = np.flatnonzero(result.engine == COMPACT)
        for part in split_by_cost(
            (costs.compact.histories[chosen] * len(tree.parent)).tolist(), CELLS_AT_ONCE
        ):
            histories = compact_histories(loci, chosen[part], tree, costs.compact, workers)
            likelihood = evaluate(histories, loci.count[chosen[part]], tree.length, workers)[0]
            result.log_probability[chosen[part]] = likelihood.log_probability
    if (result.engine == SAMPLED).any():
        _sample(loci, result.engine == SAMPLED, tree, most_error, seed, workers, result)
    return result


def _choose(loci: Loci, costs: ExactCosts, choice: str) -> Integers:
    engine = (
        costs.seconds.argmin(axis=0) if choice not in ENGINES else np.full(len(loci), ENGINES.index(choice))
    )
    seconds = costs.seconds[engine, np.arange(len(loci))]
    if choice == "auto":
        return (
            engine
            if seconds.sum() <= CHEAP_TOTAL_SECONDS
            else np.where(seconds <= CHEAP_SECONDS, engine, SAMPLED)
        )
    costly = np.flatnonzero(seconds > AFFORDABLE_SECONDS)
    if len(costly):
        tried = [ENGINES.index(choice)] if choice in ENGINES else [CONFIGURATIONS, COMPACT]
        predicted = " and ".join(
            f"{_describe_cost(costs, each, costly[0])} by {ENGINES[each]}" for each in tried
        )
        raise LimitError(
            f"{np.isin(loci.distinct, costly).sum()} of the gene trees would cost too much to score exactly. "
            f"The predicted cost of tree {np.argmax(loci.distinct == costly[0]) + 1} is {predicted}; the limits "
            f"are {AFFORDABLE_SECONDS:g} s and {AFFORDABLE_BYTES / 1e9:g} GB a tree. Use --engine auto or sampled."
        )
    return engine


def _describe_cost(costs: ExactCosts, engine: int, locus: int) -> str:
    if math.isinf(costs.work[engine, locus]):
        return "more than can be counted"
    memory = " with too much memory" if math.isinf(costs.seconds[engine, locus]) else ""
    return f"{costs.work[engine, locus]:.2g} s{memory}"


def _sample(
    loci: Loci,
    waiting: Booleans,
    tree: PopulationTree,
    most_error: float,
    seed: int,
    workers: Workers,
    result: Probabilities,
) -> None:
    """Add batches of draws to each locus until its standard error is small enough."""
    taken = np.zeros(len(loci), dtype=np.int64)
    wanted = np.full(len(loci), FIRST_DRAWS)
    log_sum, log_square_sum = np.full((2, len(loci)), -math.inf)
    batch = 0
    while waiting.any():
        numbers = np.flatnonzero(waiting)
        status(f"Sampling histories for {len(numbers)} gene trees")
        tuning = Tuning(
            pilot_draws=32, rounds=4 + 2 * min(batch, 4), tolerance=0.02, headroom=30 << min(batch, 8)
        )
        for part in split_by_cost((wanted[numbers] * len(tree.parent)).tolist(), CELLS_AT_ONCE):
            chosen = numbers[part]
            histories = draw(
                loci, chosen, tree, wanted[chosen], derive_seed(seed, batch), tuning, workers
            ).histories
            log_weight = evaluate(histories, loci.count[chosen], tree.length, workers)[1]
            log_weight += np.repeat(np.log(wanted[chosen]), wanted[chosen])
            for total, power in ((log_sum, 1), (log_square_sum, 2)):
                added = np.logaddexp.reduceat(power * log_weight, histories.start[:-1])
                total[chosen] = np.logaddexp(total[chosen], added)
        taken[numbers] += wanted[numbers]
        draws = taken[numbers]
        variance = np.abs(
            np.exp(log_square_sum - 2 * log_sum, where=waiting, out=np.ones(len(loci)))[numbers] - 1 / draws
        )
        result.log_probability[numbers] = log_sum[numbers] - np.log(draws) + variance / 2
        # Histories rarer than one in all the draws go unseen, even when the weights seem not to vary.
        result.standard_error[numbers] = np.sqrt(variance + 1.0 / draws**2)
        short = (result.standard_error[numbers] / most_error) ** 2
        wanted[numbers] = np.clip(draws * (1.2 * short - 1), FIRST_DRAWS, MOST_DRAWS_AT_ONCE)
        waiting[numbers] = (short > 1) & (draws < MOST_DRAWS)
        batch += 1
