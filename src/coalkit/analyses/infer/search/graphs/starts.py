"""Starting lengths for the full likelihood of a graph that a surrogate proposed."""

import math

import numpy as np

from coalkit.models.graph_rooting import major_clades
from coalkit.models.population_graph import NONE, PopulationGraph
from coalkit.models.population_tree import FIRST_LENGTH

MOST_COALESCED = 0.95
"""Past this chance that a pair coalesces on a branch, its drift no longer tells its length."""


class CoalescentStarts:
    """Turns the surrogate's drifts into lengths for the full likelihood to start from, which has many hills.

    A drift is about in proportion to the chance that a pair coalesces on the branch. One graph that has been
    fitted both ways gives the scale, and corrects the branches that another graph shares with it.
    """

    def __init__(self, with_lengths: PopulationGraph, with_drifts: PopulationGraph) -> None:
        keys, both = (
            _branch_keys(with_lengths),
            zip(with_lengths.length, with_lengths.second_length, strict=True),
        )
        self._length = dict(zip(keys, both, strict=True))
        self._drift = dict(zip(_branch_keys(with_drifts), with_drifts.length, strict=True))
        inner = [
            keys[node]
            for node in range(with_lengths.num_populations, with_lengths.root)
            if keys[node] in self._drift and with_lengths.parent[node] != with_lengths.root
        ]
        coalesced = sum(-math.expm1(-self._length[key][0]) for key in inner)
        self._scale = (coalesced + 1e-3) / (sum(self._drift[key] for key in inner) + 1e-9)

    def _as_length(self, drift: float) -> float:
        return -math.log1p(-min(drift * self._scale, MOST_COALESCED))

    def __call__(self, graph: PopulationGraph) -> PopulationGraph:
        keys, lengths = _branch_keys(graph), np.zeros((2, len(graph.parent)))
        for node, key in enumerate(keys[:-1]):
            if graph.parent[node] == graph.root and graph.second[node] == NONE:
                # The surrogate knows only the sum of the two branches at the root.
                lengths[:, node] = self._length.get(key, (FIRST_LENGTH, 0.0))
            elif key in self._length and key in self._drift:
                lengths[:, node] = self._length[key]
                lengths[0, node] += self._as_length(graph.length[node]) - self._as_length(self._drift[key])
            elif graph.second[node] == NONE:
                lengths[0, node] = self._as_length(graph.length[node])
            elif (child := graph.children()[node][0]) >= graph.num_populations:
                # It puts all the drift of an admixed lineage below the admixture.
                lengths[:, node] = lengths[0, child] = lengths[0, child] / 2
        lengths[0, -1] = np.inf
        proportion = np.where(graph.second == NONE, 0, graph.proportion.clip(0.1))
        length, second_length = lengths.clip(0)
        return graph._replace(length=length, second_length=second_length, proportion=proportion)


def _branch_keys(graph: PopulationGraph) -> list[tuple[int, int, bool]]:
    """For each node, what finds it again in a graph that differs elsewhere."""
    return list(zip(graph.clades(), major_clades(graph), (graph.second == NONE).tolist(), strict=True))
