"""The likelihood of allele frequencies, as a `Surrogate` with which to search for graphs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.frequencies.drift.additions import promising_additions, score_edges
from coalkit.evidence.frequencies.drift.annealing import Found, anneal
from coalkit.evidence.frequencies.drift.blocks import BlockMoments, as_drift, with_drift
from coalkit.evidence.frequencies.drift.likelihood import NONE, Moments
from coalkit.evidence.frequencies.drift.moves import Limits
from coalkit.evidence.interface import Fit
from coalkit.evidence.surrogate import Exploration, GraphRules, Surrogate
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import members

FITTED_ADDITIONS = 24
"""The slope at a proportion of 0 ranks the additions only roughly."""
STEPS_A_NODE = 240
"""Of a full search. That is several tries of each move of a graph of 8 populations."""
MOST_WORK = 3e7
"""Of a full search, in steps times nodes squared. Large graphs lean on the scores of additions instead."""
FIRST_TEMPERATURE = 0.08
"""As a share of the log-likelihood that the start leaves unexplained, which sets the height of the hills."""
LAST_TEMPERATURE = 0.7
"""A little under 1, at which the search would visit graphs in proportion to their likelihood."""


@dataclass(eq=False)
class DriftSurrogate(Surrogate):
    blocks: BlockMoments
    model_error: float

    def __post_init__(self) -> None:
        self.num_blocks = len(self.blocks.share)

    def predict(self, fits: Sequence[Fit], weight: Floats) -> Floats:
        blocks, moments = self.blocks, self.blocks.total(weight)
        chance = np.exp([fit.log_likelihood - fits[0].log_likelihood for fit in fits])
        precisions = [blocks.fit(as_drift(fit.model), moments, math.inf)[1].precision for fit in fits]
        precision = np.average(precisions, axis=0, weights=chance)
        log_determinant = np.linalg.slogdet(precision[1:, 1:])[1]
        return -blocks.scale * (np.tensordot(blocks.observed, precision, 2) - blocks.share * log_determinant)

    def add_edge(self, graph: PopulationGraph, weight: Floats | None, rules: GraphRules) -> Fit | None:
        drift, moments = as_drift(graph), self._moments(weight, rules)
        additions = promising_additions(drift, self.blocks.fit(drift, moments)[1])
        limits = self._limits(rules)
        found = (fit for each in additions for fit in anneal(each, moments, limits, np.empty(0), 0, 1))
        best = min(itertools.islice(found, FITTED_ADDITIONS), key=lambda each: each.discrepancy, default=None)
        return None if best is None else self._as_fit(best, moments)

    def errors_of_pulses(self, tree: PopulationGraph) -> Floats:
        drift, tips = as_drift(tree), slice(tree.num_populations)
        work = self.blocks.fit(drift, self.blocks.total())[1]
        return (self.blocks.scale * score_edges(drift, work).curvature[tips, tips]) ** -0.5

    def explore(self, task: Exploration, rules: GraphRules) -> list[Fit]:
        drift, moments = as_drift(task.start), self._moments(task.weight, rules)
        nodes, temperatures = len(drift.parent), np.empty(0)
        if steps := int(task.effort * min(STEPS_A_NODE * nodes, MOST_WORK / nodes**2)):
            unexplained = moments.scale * (self.blocks.fit(drift, moments)[0] - self.blocks.offset)
            # One move changes a smaller share of a larger graph.
            hills = FIRST_TEMPERATURE * unexplained * min(1, (19 / nodes) ** 2)
            first = LAST_TEMPERATURE + task.effort * max(hills, 2)
            temperatures = np.geomspace(first, LAST_TEMPERATURE, steps)
        found = anneal(drift, moments, self._limits(rules), temperatures, task.seed, task.kept)
        reach = task.reach / moments.scale
        within = (each for each in found if each.discrepancy <= found[0].discrepancy + reach)
        return [self._as_fit(each, moments) for each in within]

    def neighbours(self, graph: PopulationGraph, rules: GraphRules, seed: int, kept: int) -> list[Fit]:
        # At this temperature no move is taken, and so each is from the start.
        frozen = np.full(STEPS_A_NODE * len(graph.parent) // 6, -np.inf)
        moments = self._moments(None, rules)
        found = anneal(as_drift(graph), moments, self._limits(rules), frozen, seed, kept)
        return [self._as_fit(each, moments) for each in found]

    def _moments(self, weight: Floats | None, rules: GraphRules) -> Moments:
        return self.blocks.total(weight)._replace(most_share=0.5 if rules.keeps_tree else 1.0)

    def _limits(self, rules: GraphRules) -> Limits:
        # The root can be moved afterwards, so one population of a larger outgroup is enough to hold it.
        is_held = rules.outgroup.bit_count() == 1 and not rules.keeps_tree
        unadmixed = np.zeros(len(self.blocks.noise), dtype=bool)
        unadmixed[members(rules.unadmixed | rules.outgroup)] = True
        return Limits(members(rules.outgroup)[0] if is_held else NONE, unadmixed, rules.keeps_tree)

    def _as_fit(self, found: Found, moments: Moments) -> Fit:
        log_likelihood = moments.scale * (self.blocks.offset - found.discrepancy)
        return Fit(with_drift(found.graph), log_likelihood, key=found.key)
