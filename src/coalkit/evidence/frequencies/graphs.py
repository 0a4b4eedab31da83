"""Allele frequencies as `GraphEvidence`."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.frequencies.drift.additions import promising_additions
from coalkit.evidence.frequencies.drift.annealing import Found, anneal
from coalkit.evidence.frequencies.drift.blocks import BlockMoments, as_drift, with_drift
from coalkit.evidence.frequencies.drift.likelihood import NONE, Moments
from coalkit.evidence.frequencies.drift.moves import Limits
from coalkit.evidence.frequencies.drift.residuals import worst_residuals
from coalkit.evidence.frequencies.units import Calibration
from coalkit.evidence.graphs import GraphEvidence, GraphFit, GraphRules, GraphSearchEvidence
from coalkit.evidence.interface import Lengths, LocusTerms
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import members
from coalkit.runtime.storage import digest

FITTED_ADDITIONS = 24
STEPS_A_NODE = 240
MOST_WORK = 3e7
"""Of a full search, in steps times nodes squared. Large graphs lean on the scores of additions instead."""
FIRST_HEAT = 0.08
"""As a share of the log-likelihood that the start leaves unexplained, which sets the height of the hills."""
LAST_HEAT = 0.7
NEIGHBOURS_A_NODE = 40
PROPORTION_SPREAD = 0.25


@dataclass(eq=False)
class DriftSearch(GraphSearchEvidence):
    blocks: BlockMoments
    model_error: float

    def __post_init__(self) -> None:
        self.num_blocks = len(self.blocks.share)

    def fingerprint(self) -> str:
        return digest(self.blocks.observed, self.blocks.noise)

    def predict(self, fits: Sequence[GraphFit], weight: Floats) -> Floats:
        blocks, moments = self.blocks, self.blocks.total(weight)
        chance = np.exp([fit.log_likelihood - fits[0].log_likelihood for fit in fits])
        precisions = [blocks.fit(as_drift(fit.graph), moments, math.inf)[1].precision for fit in fits]
        precision = np.average(precisions, axis=0, weights=chance)
        log_determinant = np.linalg.slogdet(precision[1:, 1:])[1]
        return -blocks.scale * (np.tensordot(blocks.observed, precision, 2) - blocks.share * log_determinant)

    def _limits(self, rules: GraphRules) -> Limits:
        # The root can be moved afterwards, so one population of a larger outgroup is enough to hold it.
        is_held = rules.outgroup.bit_count() == 1 and not rules.keeps_tree
        unadmixed = np.isin(np.arange(len(self.blocks.noise)), members(rules.unadmixed | rules.outgroup))
        return Limits(members(rules.outgroup)[0] if is_held else NONE, unadmixed, rules.keeps_tree)

    def _as_fit(self, found: Found, moments: Moments) -> GraphFit:
        return GraphFit(
            with_drift(found.graph), moments.scale * (self.blocks.offset - found.discrepancy), found.key
        )

    def add_edge(self, graph: PopulationGraph, weight: Floats | None, rules: GraphRules) -> GraphFit | None:
        drift, moments, limits = as_drift(graph), self.blocks.total(weight), self._limits(rules)
        additions = promising_additions(drift, self.blocks.fit(drift, moments)[1])
        fits = (found for each in additions for found in anneal(each, moments, limits, np.empty(0), 0, 1))
        best = min(itertools.islice(fits, FITTED_ADDITIONS), key=lambda each: each.discrepancy, default=None)
        return best and self._as_fit(best, moments)

    def explore(
        self,
        graph: PopulationGraph,
        weight: Floats | None,
        rules: GraphRules,
        effort: float,
        seed: int,
        kept: int,
    ) -> list[GraphFit]:
        drift, moments, nodes = as_drift(graph), self.blocks.total(weight), len(graph.parent)
        heats = np.empty(0)
        if steps := int(effort * min(STEPS_A_NODE * nodes, MOST_WORK / nodes**2)):
            unexplained = moments.scale * (self.blocks.fit(drift, moments)[0] - self.blocks.offset)
            hills = FIRST_HEAT * unexplained * min(1, (19 / nodes) ** 2)
            heats = np.geomspace(LAST_HEAT + min(effort, 1) * max(hills, 2), LAST_HEAT, steps)
        return [
            self._as_fit(each, moments)
            for each in anneal(drift, moments, self._limits(rules), heats, seed, kept)
        ]

    def neighbours(self, graph: PopulationGraph, rules: GraphRules, seed: int, kept: int) -> list[GraphFit]:
        """The best of the graphs that are one move away, roughly fitted."""
        drift, moments = as_drift(graph), self.blocks.total()
        heats = np.full(NEIGHBOURS_A_NODE * len(graph.parent), -np.inf)
        return [
            self._as_fit(each, moments)
            for each in anneal(drift, moments, self._limits(rules), heats, seed, kept)
        ]


@dataclass(eq=False)
class FrequencyGraphs(DriftSearch, GraphEvidence):
    units: Calibration

    def fit(self, graph: PopulationGraph) -> tuple[PopulationGraph, Floats]:
        drift, moments = as_drift(graph), self.blocks.total()
        value, work = self.blocks.fit(drift, moments)
        return with_drift(drift), self.blocks.log_likelihoods(value, work, moments)

    def by_locus(self, graph: PopulationGraph) -> LocusTerms:
        return LocusTerms(self.fit(graph)[1], np.zeros(self.num_blocks))

    def log_volume(self, graph: PopulationGraph) -> float:
        """By Laplace's method. Lengths have exponential priors with their own mean, and a length that is
        pinned at zero has only one side."""
        drift = as_drift(graph)
        work, is_length = self.blocks.fit(drift, self.blocks.total(), math.inf)[1], drift.second == NONE
        spread = np.where(is_length, drift.value[is_length].mean() + 1e-12, PROPORTION_SPREAD)
        information = self.blocks.scale * work.information[:, :-1] * np.outer(spread, spread)
        pinned = np.count_nonzero(drift.value[:-1] <= 0)
        return float(-np.linalg.slogdet(np.eye(len(spread)) + information)[1] / 2 - pinned * math.log(2))

    def lengths(self, graph: PopulationGraph) -> tuple[PopulationGraph, Lengths]:
        return replace(self.units, has_clock=False).coalescent_lengths(graph)

    def proportion_errors(self, graph: PopulationGraph) -> Floats:
        drift = as_drift(graph)
        work = self.blocks.fit(drift, self.blocks.total())[1]
        errors = np.linalg.norm(self.blocks.influence(drift, work)[:, graph.admixed], axis=0)
        free = np.flatnonzero((drift.value > 0) & (drift.parent != NONE) | (drift.second != NONE))
        information = work.information[np.ix_(free, free)]
        scale = np.sqrt(information.diagonal()) + 1e-100
        values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
        flat = np.abs(vectors[np.searchsorted(free, graph.admixed)][:, values < 1e-9]).sum(axis=1)
        return np.where(flat > 1e-3, np.inf, errors)

    def residuals(self, graph: PopulationGraph) -> tuple[Integers, Floats]:
        return worst_residuals(self.blocks, self.blocks.fit(as_drift(graph), self.blocks.total())[1])
