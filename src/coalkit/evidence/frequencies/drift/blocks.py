"""Moments of allele frequencies by block.

SNPs are linked and not Gaussian, so every scale and error comes from blocks.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.data.genotypes.blocks import FEWEST_BLOCKS
from coalkit.evidence.frequencies.drift.likelihood import (
    NONE,
    DriftWorkspace,
    Graph,
    Moments,
    fit_graph,
    new_workspace,
)
from coalkit.models.population_graph import PopulationGraph, build_graph
from coalkit.models.population_tree import FIRST_LENGTH, FIRST_PROPORTION, PopulationTree
from coalkit.statistics.linear import pseudoinverse
from coalkit.statistics.tolerances import FINE_TOLERANCE

LEAST_NOISE = 1e-6
"""As a share of the mean variance. It keeps V positive where two populations have one copy each, and the
same."""
TOLERATED_CORRELATION = 0.05
"""Between neighbouring blocks. It makes a standard error too small by about the same share."""


def as_drift(graph: PopulationGraph) -> Graph:
    """Drift on the way into an admixed node is moved below it, where it has the same effect."""
    share = np.nan_to_num(graph.proportion, nan=FIRST_PROPORTION)
    value = np.append(np.nan_to_num(graph.length[:-1], nan=FIRST_LENGTH), 0.0)
    second = np.nan_to_num(graph.second_length)
    for node in reversed(graph.admixed):
        drift = (1 - share[node]) ** 2 * value[node] + share[node] ** 2 * second[node]
        value[graph.parent == node] += drift
        second[graph.second == node] += drift
        value[node] = share[node]
    return Graph(graph.parent.astype(np.int64), graph.second.astype(np.int64), value)


def with_drift(graph: Graph) -> PopulationGraph:
    length = np.where(graph.second == NONE, graph.value, 0.0)
    return build_graph(graph.parent, graph.second, length, np.zeros(len(length)), graph.value)


def centre(matrices: Floats) -> Floats:
    """Keep only what contrasts among populations see, along the last two axes."""
    matrices = matrices - matrices.mean(axis=-1, keepdims=True)
    return matrices - matrices.mean(axis=-2, keepdims=True)


@dataclass(frozen=True, eq=False)
class BlockMoments:
    observed: Floats
    """Second moments of allele frequencies, shaped (blocks, populations, populations). Each block's own
    sampling noise is exchanged for its share of the total's."""
    noise: Floats
    """Each population's sampling variance, over all blocks."""
    share: Floats
    """Each block's part of the whole variance. They sum to 1."""
    num_snps: float
    scale: float = 1e6
    offset: float = 0.0
    """The discrepancy of a perfect fit, so that no model's log-likelihood is above 0."""

    @classmethod
    def of(cls, observed: Floats, noise: Floats, num_snps: float) -> "BlockMoments":
        """From sums by block of x x', and of each population's sampling variance."""
        observed, total = centre(observed), noise.sum(axis=0)
        share = np.einsum("bii->b", observed)
        total, share = total + LEAST_NOISE * share.sum() / len(total), share / share.sum()
        diagonal = np.arange(len(total))
        observed[:, diagonal, diagonal] += share[:, None] * noise.sum(axis=0) - noise
        return cls(observed, total, share, num_snps)

    def discounting(self, populations: Booleans, factor: float) -> "BlockMoments":
        """With noise that multiplies what the other populations leave unexplained of each one's variance."""
        if not populations.any():
            return self
        unexplained = 1 / pseudoinverse(centre(self.observed.sum(axis=0))).diagonal()
        extra = populations * (factor - 1) * unexplained
        observed = self.observed + self.share[:, None, None] * np.diag(extra)
        return replace(self, observed=observed, noise=self.noise + extra)

    def total(self, weight: Floats | None = None) -> Moments:
        """Of the blocks under these weights, as for a resample or for those that are not held out."""
        weight = np.ones(len(self.share)) if weight is None else weight
        size = float(weight @ self.share)
        return Moments(np.tensordot(weight / size, self.observed, 1), self.noise, self.scale * size)

    def fit(
        self, graph: Graph, moments: Moments, tolerance: float = FINE_TOLERANCE
    ) -> tuple[float, DriftWorkspace]:
        """Set the graph's values to their best, and return the discrepancy."""
        work = new_workspace(len(self.noise), int(np.count_nonzero(graph.second != NONE)))
        return fit_graph(graph, moments, work, tolerance), work

    def log_likelihoods(self, value: float, work: DriftWorkspace, moments: Moments) -> Floats:
        """Of each block, for a graph whose discrepancy from `moments` was `value`."""
        log_determinant = value - np.vdot(work.precision, moments.observed)
        traces = np.tensordot(self.observed, work.precision, 2)
        return -self.scale * (traces + self.share * (log_determinant - self.offset))

    def influence(self, graph: Graph, work: DriftWorkspace) -> Floats:
        """How far each block moves each fitted value, shaped (blocks, nodes). Squares sum to variances."""
        used = np.flatnonzero(graph.parent != NONE)
        scores = self._scores(work)[:, used]
        influence = np.zeros((len(scores), len(graph.parent)))
        influence[:, used] = scores @ pseudoinverse(work.information[np.ix_(used, used)])
        return influence * self.unbias

    def departures(self, by_block: Floats) -> Floats:
        """Of sums shaped (blocks, values), from each block's share of them. Squares sum to variances."""
        return (by_block - np.outer(self.share, by_block.sum(axis=0))) * self.unbias

    @property
    def unbias(self) -> float:
        return math.sqrt(len(self.share) / max(len(self.share) - 1, 1))

    def _scores(self, work: DriftWorkspace) -> Floats:
        nodes = len(work.partner)
        own, partner = work.whitened[:nodes], work.whitened[work.partner]
        scores = np.array([((own @ block) * partner).sum(axis=1) for block in self.observed])
        scores *= np.where(work.partner == np.arange(nodes), 1, 2)
        return scores - np.outer(self.share, scores.sum(axis=0))

    def calibrated(self, tree: PopulationTree, may_merge: bool = True) -> tuple["BlockMoments", Integers]:
        """With the scale at which the blocks vary as the likelihood expects, and with linked blocks merged.

        Only variation that no lengths on `tree` could absorb counts, since that is what topologies differ by.
        Also return the first of the old blocks in each new one.
        """
        graph, total, size = as_drift(tree), self.total(), len(self.noise)
        value, work = self.fit(graph, total._replace(scale=1e4 / size))
        values, vectors = np.linalg.eigh(work.precision)
        whiten = vectors[:, 1:] * np.sqrt(values[1:].clip(0))
        whitened = whiten.T @ self.observed @ whiten
        share = np.einsum("bii->b", whitened)
        share = share / share.sum() if (share > 0).all() else self.share
        result = replace(self, share=share)
        deviations = (whitened - share[:, None, None] * whitened.sum(axis=0)).reshape(len(share), -1)
        products, degrees = deviations @ deviations.T, (size - 2) * (size - 3) // 2
        if degrees:
            scores = result._scores(work)[:, :-1]
            products -= scores @ pseudoinverse(work.information[:-1, :-2]) @ scores.T
        starts = np.arange(len(share))
        while may_merge and len(starts) > 1.5 * FEWEST_BLOCKS:
            chance = 2 / math.sqrt(len(starts) * max(degrees, 1))
            if np.trace(products, 1) <= max(TOLERATED_CORRELATION, chance) * np.trace(products):
                break
            pairs = np.arange(0, len(starts), 2)
            starts, products = starts[pairs], np.add.reduceat(np.add.reduceat(products, pairs), pairs, axis=1)
        result = result.merged(starts)
        variance = np.trace(products) * result.unbias**2 / (degrees or max(size * (size - 1) // 2 - 1, 1))
        # Between well separated species no SNP may conflict, so about one that does is imagined.
        variance = max(variance, 0) + (2 / self.num_snps) ** 2
        saturated = np.linalg.eigvalsh(whitened.sum(axis=0)).clip(LEAST_NOISE)
        offset = value - (saturated - np.log(saturated) - 1).sum()
        return replace(result, scale=1 / variance, offset=offset), starts

    def merged(self, starts: Integers) -> "BlockMoments":
        if len(starts) == len(self.share):
            return self
        return replace(
            self, observed=np.add.reduceat(self.observed, starts), share=np.add.reduceat(self.share, starts)
        )
