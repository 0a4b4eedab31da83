"""What the graphs that fit about equally well have in common. They must all be rooted alike."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.graphs import GraphEvidence, GraphFit
from coalkit.models.graph_rooting import major_clades
from coalkit.models.population_graph import PopulationGraph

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


def graph_weights(evidence: GraphEvidence, fits: Sequence[GraphFit]) -> Floats:
    score = np.array([fit.log_likelihood + evidence.log_volume(fit.graph) for fit in fits])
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
        return min(round(float(self.by_weight[claim]), 3), by_resamples)
