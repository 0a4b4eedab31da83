"""Small changes to an admixture graph."""

import numpy as np

from coalkit.models.population_graph import NONE, PopulationGraph, build_graph


def interchanges_at(graph: PopulationGraph, node: int) -> list[PopulationGraph]:
    """Each edge below the node changes places with the one beside it. If the node's branch has no length,
    they are the same model. There are none if either end of that branch is admixed."""
    above, parents = graph.parent[node], np.array([graph.parent, graph.second])
    if graph.second[node] != NONE or graph.second[above] != NONE:
        return []
    beside, found = (parents == above) & (np.arange(len(graph.parent)) != node), []
    for below in np.argwhere(parents == node):
        moved = np.where(beside, node, parents)
        moved[tuple(below)] = above
        if not (moved[0] == moved[1])[:-1].any():
            found.append(build_graph(moved[0], moved[1], graph.length, graph.second_length, graph.proportion))
    return found
