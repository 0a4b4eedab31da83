"""Plain versions of the drift kernels, and graphs to try them on."""

import numpy as np

from coalkit.evidence.frequencies.drift.likelihood import Moments
from harness.genotypes import random_history, with_pulses


def random_graph(populations, pulses, seed):
    return with_pulses(random_history(populations - 1, 0.5, seed), pulses, seed).graph()


def covariance(graph):
    """Of the populations' frequencies about the root's, by following every path."""
    size = graph.num_populations
    shares = np.zeros((len(graph.parent), size))
    waiting = [(tip, tip, 1.0) for tip in range(size)]
    total = np.zeros((size, size))
    while waiting:
        tip, node, share = waiting.pop()
        shares[node, tip] += share
        if graph.second[node] >= 0:
            waiting.append((tip, graph.second[node], share * graph.proportion[node]))
        if graph.parent[node] >= 0:
            waiting.append((tip, graph.parent[node], share * (1 - graph.proportion[node])))
    for node, minor in enumerate(graph.proportion[:-1]):
        drift = (1 - minor) ** 2 * graph.length[node] + minor**2 * graph.second_length[node]
        total += drift * np.outer(shares[node], shares[node])
    return total


def discrepancy(graph, moments):
    size = graph.num_populations
    contrasts = np.eye(size)[1:] - np.eye(size)[0]
    model = contrasts @ (covariance(graph) + np.diag(moments.noise)) @ contrasts.T
    observed = contrasts @ moments.observed @ contrasts.T
    return np.trace(np.linalg.solve(model, observed)) + np.linalg.slogdet(model)[1]


def exact_moments(graph, scale=1e5):
    noise = np.full(graph.num_populations, 0.02)
    return Moments(covariance(graph) + np.diag(noise), noise, scale)
