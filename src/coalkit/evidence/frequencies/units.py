"""Lengths in coalescent units.

On plain sums, a branch's length is twice its drift over its heterozygosity. Weighted lengths are more
precise, but in no natural unit. So each is scaled by its ratio to the plain one, which is drawn toward the
common ratio as far as it is noisy.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.frequencies.drift.blocks import BlockMoments, as_drift
from coalkit.evidence.interface import Parameters, Unknown
from coalkit.models.graph_rooting import major_paths
from coalkit.models.population_graph import PopulationGraph
from coalkit.statistics.pooling import pooled_excess

MOST_POOLED_RATIO = 1.5
"""The weights shrink a very long branch far more than the others, so it keeps its plain length."""
RELATIVE_ERROR = 0.15
"""The share of a branch's length, in coalescent units, by which its heterozygosity may miss that of its
tips."""


class Drifts(NamedTuple):
    """The whole of the root's edge is on its first branch."""

    length: Floats
    """Shaped (nodes,)."""
    influence: Floats
    """Each block's part of their errors, shaped (blocks, nodes)."""


def _fit(blocks: BlockMoments, graph: PopulationGraph, at_root: list[int]) -> Drifts:
    drift = as_drift(graph)
    influence = blocks.influence(drift, blocks.fit(drift, blocks.total())[1])
    for values in (drift.value, influence.T):
        values[graph.admixed] = 0
        for other in at_root[1:]:
            values[at_root[0]] += values[other]
            values[other] = 0
    return Drifts(drift.value, influence)


def heterozygosity_by_node(graph: PopulationGraph, at_tips: Floats) -> Floats:
    """As weights on the tips', shaped (nodes, populations).

    An inner node has its children's mean, and a tip without one its parent's.
    """
    weights = np.eye(len(graph.parent), graph.num_populations) * (at_tips > 0)
    for node, children in graph.children().items():
        both = weights[list(children)].sum(axis=0)
        weights[node] = both / max(both.sum(), 1)
    for node in reversed(range(graph.root)):
        if not weights[node].any():
            weights[node] = weights[graph.parent[node]]
    return weights


@dataclass(frozen=True, eq=False)
class Calibration:
    weighted: BlockMoments
    plain: BlockMoments
    heterozygosity: Floats
    """Shaped (blocks, populations), on the scale of `plain`, and 0 where it is unknown."""
    is_ascertained: bool

    def parameters(self, graph: PopulationGraph) -> Parameters:
        """Without the errors of the proportions."""
        at_tips = self.heterozygosity.sum(axis=0)
        at_root = [node for node in graph.children()[graph.root] if node not in graph.admixed]
        unknown = dict.fromkeys(np.flatnonzero(at_tips <= 0).tolist(), Unknown.ONE_COPY)
        precise, rough = _fit(self.weighted, graph, at_root), _fit(self.plain, graph, at_root)
        is_told = not unknown.keys() & at_root
        known = np.setdiff1d(np.arange(graph.root), [*at_root[is_told:], *unknown, *graph.admixed])
        factor, variance = _factors(precise, rough, known)
        drift, influence = precise.length * factor, precise.influence * factor
        own = self.plain.departures(self.heterozygosity)
        # Only under a clock can divergence share the root's edge between its two branches.
        if graph.is_tree and not self.is_ascertained and is_told and at_tips.any():
            _share_root(graph, drift, influence, variance, rough, at_tips, own)
        elif at_root:
            unknown = dict.fromkeys(at_root, Unknown.ONLY_THE_SUM) | unknown
            for values in (drift, influence.T):
                values[at_root] = values[at_root[0]] / len(at_root)
        nodes = heterozygosity_by_node(graph, at_tips)
        ends = (nodes + nodes[np.append(graph.parent[:-1], graph.root)]) / 2
        # With single copies, the shortest tip bounds the heterozygosity, unless it has next to no length.
        tips = drift[: graph.num_populations]
        mean = (
            ends @ at_tips if at_tips.any() else np.full(len(drift), 2 * max(tips.min(), drift.mean() / 20))
        )
        length = 2 * drift / mean
        influence = (2 * influence - length * (own @ ends.T)) / mean
        # Only the tips' heterozygosities are seen, so that of a branch is uncertain by their spread.
        spread = np.sqrt(np.maximum(ends @ at_tips**2 / mean**2 - at_tips.any(), 0)) / 2
        variance = 4 * variance / mean**2 + length**2 * (spread**2 + (RELATIVE_ERROR * length) ** 2)
        paths = major_paths(graph)
        left_out = {
            int(branch): why for node, why in unknown.items() for branch in np.flatnonzero(paths[:, node])
        }
        error = np.sqrt(((influence @ paths.T) ** 2).sum(axis=0) + paths @ variance)
        are_relative = self.is_ascertained or not at_tips.any()
        major = np.append(paths[:-1] @ length, np.inf)
        length[np.flatnonzero(at_tips <= 0)], length[-1] = np.nan, np.inf
        model = graph._replace(length=length, second_length=np.zeros(len(length)))
        return Parameters(model, major, error, left_out, are_relative=are_relative)


def _factors(precise: Drifts, rough: Drifts, known: Integers) -> tuple[Floats, Floats]:
    """For each node, what turns its weighted length into a plain one, and the variance that this leaves."""
    factor, variance = np.ones(len(precise.length)), np.zeros(len(precise.length))
    if not len(known := known[precise.length[known] > 0]):
        return factor, variance
    ratio, noise = rough.length[known] / precise.length[known], (rough.influence[:, known] ** 2).sum(axis=0)
    weights = precise.length[known] ** 2 / (noise + 1e-12 * noise.max() + 1e-100)
    factor[:] = np.quantile(ratio, 0.5, weights=weights, method="inverted_cdf") or 1.0
    target, shift = factor * precise.length, rough.influence - factor * precise.influence
    is_apart = rough.length[known] - 3 * np.sqrt(noise) > MOST_POOLED_RATIO * target[known]
    apart, pooled = known[is_apart], known[~is_apart]
    factor[apart], variance[apart] = ratio[is_apart], noise[is_apart]
    covariance = _steadied(shift[:, pooled].T @ shift[:, pooled], len(shift))
    excess, variance[pooled] = pooled_excess(target[pooled], rough.length[pooled], covariance)
    factor[pooled] *= 1 + excess
    return factor, variance


def _steadied(covariance: Floats, blocks: int) -> Floats:
    """With few blocks for its size, a covariance is singular or nearly so."""
    weight = len(covariance) / (len(covariance) + blocks / 2)
    diagonal = covariance.diagonal()
    return (1 - weight) * covariance + np.diag(weight * diagonal + 1e-9 * diagonal.max() + 1e-30)


def _share_root(
    graph: PopulationGraph,
    drift: Floats,
    influence: Floats,
    variance: Floats,
    rough: Drifts,
    at_tips: Floats,
    own: Floats,
) -> None:
    """Under a clock, each tip's drift from the root and half its heterozygosity have the same sum."""
    first, second = graph.children()[graph.root]
    below = graph.membership().astype(float)
    left, right = (below[:, side] * (at_tips > 0) for side in (first, second))
    if not left.any() or not right.any():
        left, right = np.zeros((2, len(left)))
    contrast = right / max(right.sum(), 1) - left / max(left.sum(), 1)
    paths = contrast @ below
    paths[[first, second, -1]] = 0
    difference = np.clip(paths @ rough.length + contrast @ at_tips / 2, -drift[first], drift[first])
    its_influence = rough.influence @ paths + own @ contrast / 2
    drift[[first, second]] = (drift[first] + np.array([difference, -difference])) / 2
    influence[:, [first, second]] = (influence[:, [first]] + np.outer(its_influence, [1, -1])) / 2
    variance[[first, second]] = variance[first] / 4
