"""Each gene tree's probability on a graph, to a given standard error."""

import numpy as np

from coalkit.coalescent.engines import CELLS_AT_ONCE, FIRST_DRAWS, MOST_DRAWS_AT_ONCE, SAMPLED, Probabilities
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.networks.edges import Edges
from coalkit.coalescent.networks.engine import draw_on_graph
from coalkit.coalescent.networks.forks import as_forks
from coalkit.runtime.parallel import Workers, split_by_cost
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed

PILOT = (5, 32)
MOST_DRAWS = 2**21


def graph_probabilities(
    loci: Loci, edges: Edges, most_error: float, seed: int, workers: Workers
) -> Probabilities:
    result = Probabilities(np.zeros(len(loci)), np.full(len(loci), np.inf), np.full(len(loci), SAMPLED))
    loci, wanted, taken = as_forks(loci), np.full(len(loci), 2 * FIRST_DRAWS), np.zeros(len(loci))
    log_sum, log_square_sum = np.full((2, len(loci)), -np.inf)
    while len(waiting := np.flatnonzero((result.standard_error > most_error) & (taken < MOST_DRAWS))):
        status(f"Sampling histories for {len(waiting)} gene trees")
        for part in split_by_cost((wanted[waiting] * len(edges.length)).tolist(), CELLS_AT_ONCE):
            chosen, batch = waiting[part], derive_seed(seed, int(taken.sum()))
            histories = draw_on_graph(loci, chosen, edges, wanted[chosen], batch, PILOT, workers)
            found = edges.likelihood(histories, loci.count[chosen], workers)[0]
            draws, log_mean = wanted[chosen], found.log_probability - found.correction
            log_sum[chosen] = np.logaddexp(log_sum[chosen], log_mean + np.log(draws))
            log_squares = 2 * log_mean + np.log(draws * (1 + found.variance * (draws - 1)))
            log_square_sum[chosen] = np.logaddexp(log_square_sum[chosen], log_squares)
            taken[chosen] += draws
        variance = np.abs(np.exp(log_square_sum - 2 * log_sum) - 1 / taken)
        result.log_probability[:] = log_sum - np.log(taken) + variance / 2
        # Histories rarer than one in all the draws go unseen, even when the weights seem not to vary.
        result.standard_error[:] = np.sqrt(variance + 1 / taken**2)
        needed = taken * (1.2 * (result.standard_error / most_error) ** 2 - 1)
        wanted = np.clip(np.nan_to_num(needed), FIRST_DRAWS, MOST_DRAWS_AT_ONCE).astype(np.int64)
    return result
