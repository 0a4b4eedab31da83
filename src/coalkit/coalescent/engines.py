"""Chooses an engine for each gene tree by predicted cost, and runs it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.exact.compact import (
    LOG_RANGE,
    MOST_TERMS,
    CompactCost,
    compact_histories,
    predict_compact_cost,
)
from coalkit.coalescent.exact.configuration_space import Cost, predict_cost
from coalkit.coalescent.exact.configurations import MOST_PLAIN_LINEAGES, configuration_probabilities
from coalkit.coalescent.forks import as_forks
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.histories import Likelihood, evaluate
from coalkit.coalescent.pools import MOST_SUBSET_INPUTS
from coalkit.coalescent.sampling.engine import Tuning, draw
from coalkit.errors import InputError, LimitError
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers, split_by_cost
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed

ENGINES = ("configurations", "compact", "sampled")
CONFIGURATIONS, COMPACT, SAMPLED = range(3)
CHOICES = ("auto", "exact", *ENGINES)

# Costs are predicted from counts of steps and never timed, so that the choice is the same on every machine.
SECONDS_PER_STEP = 1.5e-9
LARGE_TABLE_SLOWDOWN = 2.5
LOGARITHMIC_SLOWDOWN = {CONFIGURATIONS: 12, COMPACT: 3}
SECONDS_PER_TRANSITION = 2e-7
SECONDS_PER_DRAWN_COALESCENCE = 1.5e-7
SECONDS_PER_SUBSET = 2e-6
TRIVIAL_STEPS = 5e4
CHEAP_SECONDS = 0.02
CHEAP_TOTAL_SECONDS = 5.0
LONG_SECONDS = 1.0
AFFORDABLE_SECONDS = 30.0
AFFORDABLE_BYTES = 1.5e9
FIT_SLOWDOWN = {CONFIGURATIONS: 10, COMPACT: 4}
"""The cost of a fit over that of one score. A compact table is built once, and serves every step."""
MOST_COMPACT_POPULATIONS = 3

FIRST_DRAWS = 256
MOST_DRAWS_AT_ONCE = 2**15
MOST_DRAWS = 2**22
CELLS_AT_ONCE = 2e7
MOST_GUIDE_CELLS = 4e6
# With so large an error after so many draws, a few weights dominate, and the error is itself too small.
TRIAL_DRAWS = 2**16
HOPELESS_ERROR = 0.3
WAKING_SECONDS = 0.1
"""A signal that comes just as a wait begins is noticed only when that wait ends."""


@dataclass(frozen=True, eq=False)
class ExactCosts:
    configurations: Cost
    compact: CompactCost
    seconds: Floats
    """Predicted times, shaped (exact engines, loci); infinite where the tables would not fit in memory."""
    work: Floats
    """The same, with no regard to memory."""


def predict_exact_costs(
    loci: Loci, tree: PopulationTree, choice: str, give_up_seconds: float = AFFORDABLE_SECONDS
) -> ExactCosts:
    per_step, within = SECONDS_PER_STEP * LARGE_TABLE_SLOWDOWN, tree.sum_below(loci.graphs.lineages)
    first = predict_cost(loci, tree, give_up_seconds / per_step)
    # Pricing the other engine would take about as long as so small a job itself.
    trivial = choice == "configurations" or (
        choice != "compact" and first.steps.sum() < TRIVIAL_STEPS * len(loci)
    )
    endless = np.full(len(loci), math.inf)
    second = CompactCost(endless, endless, endless, within) if trivial else predict_compact_cost(loci, tree)
    work = np.array([first.steps, second.steps + 10 * second.histories]) * per_step
    logarithmic = {
        CONFIGURATIONS: within[:, -1] > MOST_PLAIN_LINEAGES,
        COMPACT: second.extent[:, -1] * math.log(len(tree.parent)) > LOG_RANGE,
    }
    for engine, slowdown in LOGARITHMIC_SLOWDOWN.items():
        work[engine, logarithmic[engine]] *= slowdown
    # All the loci share one table of transitions.
    transitions = ((within + 1.0) ** 2).sum(axis=1)
    work[CONFIGURATIONS] += SECONDS_PER_TRANSITION * transitions / max(len(loci), 1)
    memory = 40 * first.states + 8 * first.cells + 24 * transitions
    fits = [memory <= AFFORDABLE_BYTES, second.terms <= MOST_TERMS]
    return ExactCosts(first, second, np.where(fits, work, math.inf), work)


def exact_likelihood(
    loci: Loci, tree: PopulationTree, most_seconds: float, workers: Workers
) -> Callable[[Floats], Likelihood] | None:
    """This topology's likelihood as a function of its lengths, if a fit is predicted to be this quick."""
    if loci.has_choices:
        return None
    choice = "exact" if tree.num_populations <= MOST_COMPACT_POPULATIONS else "configurations"
    costs = predict_exact_costs(loci, tree, choice, most_seconds / FIT_SLOWDOWN[CONFIGURATIONS])
    seconds, everyone = costs.seconds.sum(axis=1) * list(FIT_SLOWDOWN.values()), np.arange(len(loci))
    if seconds.min() > most_seconds:
        return None
    if seconds.argmin() == COMPACT:
        histories = compact_histories(loci, everyone, tree, costs.compact, workers)
        return lambda length: evaluate(histories, loci.count, length, workers)[0]

    def by_configurations(length: Floats) -> Likelihood:
        model = tree.with_lengths(length)
        value, score = configuration_probabilities(loci, everyone, model, costs.configurations, workers, True)
        return Likelihood(value, np.zeros(len(loci)), np.zeros(len(loci)), score)

    return by_configurations


@dataclass(frozen=True, eq=False)
class Probabilities:
    """Each array is shaped (distinct loci,)."""

    log_probability: Floats
    standard_error: Floats
    engine: Integers


def compute_probabilities(
    loci: Loci, tree: PopulationTree | Edges, choice: str, most_error: float, seed: int, workers: Workers
) -> Probabilities:
    if choice not in CHOICES:
        raise InputError(f"there is no engine called {choice!r}; choose from {', '.join(CHOICES)}")
    result = Probabilities(np.zeros(len(loci)), np.zeros(len(loci)), np.full(len(loci), SAMPLED))
    if isinstance(tree, Edges):
        if choice not in ("auto", "sampled"):
            raise InputError(
                f"an admixture graph has only the sampled engine, so leave out --engine {choice}"
            )
        loci = as_forks(loci)
    if isinstance(tree, Edges) or choice == "sampled" or loci.has_choices:
        _sample(loci, np.full(len(loci), math.inf), tree, most_error, seed, workers, result)
        return result
    costs = predict_exact_costs(loci, tree, choice)
    result.engine[:] = _choose(loci, costs, choice)
    cheapest = costs.seconds.min(axis=0)
    allowance = np.where(cheapest <= AFFORDABLE_SECONDS, cheapest, math.inf)
    given_up = _sample(loci, allowance, tree, most_error, seed, workers, result)
    result.engine[given_up], result.standard_error[given_up] = costs.seconds.argmin(axis=0)[given_up], 0.0
    for engine in (CONFIGURATIONS, COMPACT):
        is_long = costs.seconds[engine] > LONG_SECONDS
        if len(chosen := np.flatnonzero((result.engine == engine) & ~is_long)):
            result.log_probability[chosen] = _exactly(engine, loci, chosen, tree, costs, workers)
        # One at a time, because each may take most of the memory allowed.
        for alone in np.argwhere((result.engine == engine) & is_long):
            status(f"Scoring gene tree {_input_number(loci, alone[0])} exactly")
            # A kernel cannot be interrupted, but Ctrl-C leaves this pool's daemon thread behind.
            with ThreadPool(1) as pool:
                task = pool.apply_async(_exactly, (engine, loci, alone, tree, costs, Workers()))
                while not task.ready():
                    task.wait(WAKING_SECONDS)
            result.log_probability[alone] = task.get()
    return result


def _exactly(
    engine: int, loci: Loci, chosen: Integers, tree: PopulationTree, costs: ExactCosts, workers: Workers
) -> Floats:
    if engine == CONFIGURATIONS:
        return configuration_probabilities(loci, chosen, tree, costs.configurations, workers)[0]
    values = np.empty(len(chosen))
    for part in split_by_cost((costs.compact.histories[chosen] * len(tree.parent)).tolist(), CELLS_AT_ONCE):
        histories = compact_histories(loci, chosen[part], tree, costs.compact, workers)
        values[part] = evaluate(histories, loci.count[chosen[part]], tree.length, workers)[0].log_probability
    return values


def _input_number(loci: Loci, locus: int) -> int:
    return int(np.argmax(loci.distinct == locus)) + 1


def _choose(loci: Loci, costs: ExactCosts, choice: str) -> Integers:
    engine = (
        costs.seconds.argmin(axis=0) if choice not in ENGINES else np.full(len(loci), ENGINES.index(choice))
    )
    seconds = costs.seconds[engine, np.arange(len(loci))]
    if choice == "auto":
        limit = LONG_SECONDS if seconds.sum() <= CHEAP_TOTAL_SECONDS else CHEAP_SECONDS
        return np.where(seconds <= limit, engine, SAMPLED)
    costly = np.flatnonzero(seconds > AFFORDABLE_SECONDS)
    if len(costly):
        tried = [ENGINES.index(choice)] if choice in ENGINES else [CONFIGURATIONS, COMPACT]
        predicted = " and ".join(
            f"{_describe_cost(costs, each, costly[0])} by {ENGINES[each]}" for each in tried
        )
        raise LimitError(
            f"{np.isin(loci.distinct, costly).sum()} of the gene trees would cost too much to score exactly. "
            f"The predicted cost of tree {_input_number(loci, costly[0])} is {predicted}; the limits "
            f"are {AFFORDABLE_SECONDS:g} s and {AFFORDABLE_BYTES / 1e9:g} GB a tree. "
            "Use --engine auto or sampled."
        )
    return engine


def _describe_cost(costs: ExactCosts, engine: int, locus: int) -> str:
    if math.isinf(costs.work[engine, locus]):
        return "more than can be counted"
    memory = " with too much memory" if math.isinf(costs.seconds[engine, locus]) else ""
    return f"{costs.work[engine, locus]:.2g} s{memory}"


def _sample(
    loci: Loci,
    allowance: Floats,
    tree: PopulationTree | Edges,
    most_error: float,
    seed: int,
    workers: Workers,
    result: Probabilities,
) -> Booleans:
    """Add batches of draws to each locus marked as sampled, until its standard error is small enough.

    Return the loci that were given up because that would take more than their `allowance` of seconds.
    """
    waiting = result.engine == SAMPLED
    if len(wide := np.flatnonzero(waiting & (loci.most_inputs > MOST_SUBSET_INPUTS) & np.isinf(allowance))):
        raise LimitError(
            f"{np.isin(loci.distinct, wide).sum()} of the gene trees have a polytomy that is too large to "
            f"sample. That of tree {_input_number(loci, wide[0])} joins {loci.most_inputs[wide[0]]} clades; "
            f"the cost doubles with each, and the limit is {MOST_SUBSET_INPUTS}. Use fewer leaves."
        )
    # A polytomy's tables double with each clade that it joins, and are filled a few times for each batch.
    table_seconds = SECONDS_PER_SUBSET * 2.0**loci.most_inputs * loci.graphs.lineages.sum(axis=1)
    given_up = waiting & ((loci.most_inputs > MOST_SUBSET_INPUTS) | (table_seconds > allowance))
    waiting &= ~given_up
    draw_seconds = SECONDS_PER_DRAWN_COALESCENCE * (loci.graphs.lineages.sum(axis=1) + len(tree.length) / 2)
    most_at_once = np.clip(LONG_SECONDS / draw_seconds, FIRST_DRAWS, MOST_DRAWS_AT_ONCE)
    most_headroom = max(30, int(math.sqrt(MOST_GUIDE_CELLS / len(tree.length))))
    taken = np.zeros(len(loci), dtype=np.int64)
    fewest_at_once = np.clip(table_seconds / draw_seconds, FIRST_DRAWS, most_at_once)
    wanted = fewest_at_once.astype(np.int64)
    log_sum, log_square_sum = np.full((2, len(loci)), -math.inf)
    batch = 0
    while waiting.any():
        numbers = np.flatnonzero(waiting)
        status(f"Sampling histories for {len(numbers)} gene trees")
        tuning = Tuning(
            pilot_draws=32,
            rounds=4 + 2 * min(batch, 4),
            tolerance=0.02,
            negligible=1e-12,
            headroom=min(30 << min(batch, 8), most_headroom),
        )
        for part in split_by_cost((wanted[numbers] * len(tree.length)).tolist(), CELLS_AT_ONCE):
            chosen = numbers[part]
            histories = draw(
                loci, chosen, tree, wanted[chosen], derive_seed(seed, batch), tuning, workers
            ).histories
            histories = tree.with_shares(histories) if isinstance(tree, Edges) else histories
            log_weight = evaluate(histories, loci.count[chosen], tree.length, workers)[1]
            log_weight += np.repeat(np.log(wanted[chosen]), wanted[chosen])
            for total, power in ((log_sum, 1), (log_square_sum, 2)):
                added = np.logaddexp.reduceat(power * log_weight, histories.start[:-1])
                total[chosen] = np.logaddexp(total[chosen], added)
        taken[numbers] += wanted[numbers]
        draws = taken[numbers]
        variance = np.abs(np.exp(log_square_sum[numbers] - 2 * log_sum[numbers]) - 1 / draws)
        result.log_probability[numbers] = log_sum[numbers] - np.log(draws) + variance / 2
        # Histories rarer than one in all the draws go unseen, even when the weights seem not to vary.
        result.standard_error[numbers] = np.sqrt(variance + 1.0 / draws**2)
        short = (result.standard_error[numbers] / most_error) ** 2
        wanted[numbers] = np.clip(draws * (1.2 * short - 1), fewest_at_once[numbers], most_at_once[numbers])
        given_up[numbers] = (short > 1) & (draws * short * draw_seconds[numbers] > allowance[numbers])
        waiting[numbers] = (short > 1) & (draws < MOST_DRAWS) & ~given_up[numbers]
        hopeless = np.flatnonzero(waiting & (taken >= TRIAL_DRAWS) & (result.standard_error > HOPELESS_ERROR))
        if len(hopeless):
            raise LimitError(
                f"gene tree {_input_number(loci, hopeless[0])} cannot be sampled reliably: a few of its "
                f"{taken[hopeless[0]]:,} draws outweigh all the others. That happens with large polytomies "
                "over hundreds of populations; use fewer populations, or --engine auto if you chose sampled"
            )
        batch += 1
    return given_up
