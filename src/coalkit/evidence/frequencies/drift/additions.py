"""Scores every new admixture edge at once, by the likelihood's slope and curvature at a proportion of 0."""

from collections.abc import Iterator

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.frequencies.drift.likelihood import NONE, DriftWorkspace, Graph
from coalkit.statistics.linear import pseudoinverse


def promising_additions(graph: Graph, work: DriftWorkspace) -> Iterator[Graph]:
    """The graph with one more edge, the most promising first. `work` is from its fit.

    An edge leaves the middle of one branch and enters the top of another.
    """
    nodes = len(graph.parent)
    drift = np.where((graph.second == NONE) & (graph.parent != NONE), graph.value, 0)
    ancestry, whitened = work.ancestry, work.whitened
    inherited = _shares_above(graph, work)
    top = (inherited * drift) @ ancestry[:nodes] - drift[:, None] * ancestry[:nodes]
    middle = top + drift[:, None] * ancestry[:nodes] / 2
    free = np.flatnonzero((graph.value > 0) & (graph.parent != NONE))
    partner, inverse = work.partner[free], pseudoinverse(work.information[np.ix_(free, free)])
    branches = np.flatnonzero((graph.second == NONE) & (graph.parent != NONE))
    gain, share = np.zeros((2, nodes, nodes))
    for target in branches:
        contrast = middle - top[target]
        own, across = whitened @ ancestry[target], contrast @ whitened.T
        slope = 2 * contrast @ work.residual[target]
        overlap = own[free] * across[:, partner] + own[partner] * across[:, free]
        overlap *= np.where(partner == free, 1, 2)
        curvature = 2 * (own[target] * ((contrast @ work.precision) * contrast).sum(axis=1))
        curvature += 2 * across[:, target] ** 2
        # The other lengths and proportions absorb part of what the edge would change.
        curvature = (curvature - ((overlap @ inverse) * overlap).sum(axis=1)).clip(1e-6 * curvature + 1e-100)
        share[target] = (slope / curvature).clip(0.01, 0.45)
        gain[target] = share[target] * (slope - share[target] * curvature / 2)
    pairs = np.array(
        [(target, source) for target in branches for source in branches if not inherited[source, target]]
    )
    for target, source in pairs[np.argsort(-gain[pairs[:, 0], pairs[:, 1]], kind="stable")]:
        parent = np.append(graph.parent, graph.parent[[source, target]])
        parent[[source, target]] = nodes, nodes + 1
        value = np.append(graph.value, [drift[source] / 2, share[target, source]])
        value[source] /= 2
        yield Graph(parent, np.append(graph.second, [NONE, nodes]), value)


def _shares_above(graph: Graph, work: DriftWorkspace) -> Floats:
    """The share of a row's ancestry that passes through each column, shaped (nodes, nodes)."""
    shares = np.eye(len(graph.parent))
    for node in work.order[-2::-1]:
        if graph.second[node] == NONE:
            shares[node] += shares[graph.parent[node]]
        else:
            minor = min(max(graph.value[node], 1e-9), 1 - 1e-9)
            shares[node] += (1 - minor) * shares[graph.parent[node]] + minor * shares[graph.second[node]]
    return shares
