"""What the graphs that fit about equally well have in common. They must all be rooted alike."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.graphs import GraphFit
from coalkit.models.graph_rooting import major_clades
from coalkit.models.population_graph import PopulationGraph

DRIFT_COST = 8.0
"""In log-likelihood, for each factor of e in a graph's total drift. A tangled graph can tie with a plain one,
but only by sending small shares through long branches."""

Claims = Callable[[PopulationGraph], Iterable[Hashable]]


def tip_sets(graph: PopulationGraph) -> set[int]:
    return set(graph.descendants())


def major_splits(graph: PopulationGraph) -> set[int]:
    """Each by both of its sides."""
    clades = major_clades(graph)
    return {*clades, *(clades[-1] ^ clade for clade in clades)}


def admixed_sets(graph: PopulationGraph) -> set[int]:
    below = graph.descendants()
    return {below[node] for node in graph.admixed}


def directed_edges(graph: PopulationGraph) -> set[tuple[int, frozenset[int]]]:
    return {(each.populations, frozenset((each.major_source, each.minor_source))) for each in graph.pulses()}


def graph_weights(fits: Sequence[GraphFit]) -> Floats:
    drift = np.array([fit.graph.length[:-1].sum() for fit in fits]) + 1e-12
    score = np.array([fit.log_likelihood for fit in fits]) - DRIFT_COST * np.log(drift)
    weights = np.exp(score - score.max())
    return weights / weights.sum()


def shares(
    claims: Claims, graphs: Sequence[PopulationGraph], weights: Iterable[float]
) -> dict[Hashable, float]:
    """The weight of the graphs that make each claim."""
    total: dict[Hashable, float] = defaultdict(float)
    for graph, weight in zip(graphs, weights, strict=True):
        for claim in claims(graph):
            total[claim] += weight
    return total


def most_central(graphs: Sequence[PopulationGraph], weights: Floats, eligible: int) -> int:
    """Among the first few: the graph that differs from the others in the fewest sets of tips, on average."""
    share = shares(tip_sets, graphs, weights)
    distances = [sum(1 - 2 * share[each] for each in tip_sets(graph)) for graph in graphs[:eligible]]
    return min(range(len(distances)), key=lambda place: (round(distances[place], 9), -weights[place]))


class Support:
    """A claim is only as sure as the lesser of its likelihood weight and its share of the resamples."""

    def __init__(
        self,
        claims: Claims,
        graphs: Sequence[PopulationGraph],
        weights: Floats,
        resampled: Sequence[PopulationGraph],
    ) -> None:
        self.by_weight = shares(claims, graphs, weights)
        self._counts, self._total = shares(claims, resampled, [1.0] * len(resampled)), len(resampled)

    def __call__(self, claim: Hashable) -> float:
        by_resamples = self._counts[claim] / self._total if self._total else 1.0
        return min(round(float(self.by_weight[claim]), 4), by_resamples)
