"""The frequencies that are left when one part of the SNPs is taken away, on which claims are tested."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.frequencies.clock import DRAWS, root_chances
from coalkit.evidence.frequencies.drift.blocks import BlockMoments, as_drift
from coalkit.evidence.frequencies.drift.interchanges import score_interchanges
from coalkit.evidence.interface import Rest
from coalkit.models.graph_rooting import root_near
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import PopulationTree


class Summed(NamedTuple):
    blocks: BlockMoments
    tree: PopulationTree
    """That of these SNPs alone, by neighbour joining."""

    def score_of_pulse(self, graph: PopulationGraph, admixed: int) -> float:
        """The signed root of twice what it gains at its proportion, in units of the discrepancy."""
        total = self.blocks.total()

        def discrepancy(proportion: float) -> float:
            drift = as_drift(graph)
            drift.value[admixed] = proportion
            return self.blocks.fit(drift, total._replace(held=admixed))[0]

        # An artefact can also bend the tree, and a second edge then only undoes that. The other edges each
        # gain about a unit by chance, with their two free parameters.
        of_tree = self.blocks.fit(as_drift(self.tree), total)[0] - (len(graph.admixed) - 1) / total.scale
        # The false parent may be the major one.
        gain = min(discrepancy(0), discrepancy(1), of_tree) - discrepancy(graph.proportion[admixed])
        return math.copysign(math.sqrt(2 * abs(gain)), gain)


@dataclass(eq=False)
class FrequencyRest(Rest):
    part: str
    name: str
    own: Summed
    whole: Summed
    divergence: Floats | None
    """As `root_chances` takes it; None if these SNPs have no clock."""
    seed: int

    def scores_of_pulse(self, graph: PopulationGraph, admixed: int) -> tuple[float, float]:
        found, expected = (each.score_of_pulse(graph, admixed) for each in (self.own, self.whole))
        precision = math.sqrt(self.own.blocks.scale)
        return found * precision, max(expected, 0) * precision

    def proportion(self, graph: PopulationGraph, admixed: int) -> float:
        drift = as_drift(graph)
        self.own.blocks.fit(drift, self.own.blocks.total())
        return float(drift.value[admixed])

    def gains_of_interchanges(self, tree: PopulationTree) -> dict[int, list[float]]:
        # With the root beside a tip, every inner branch of the unrooted tree can be moved.
        held = root_near(tree, 1)
        drift = as_drift(held)
        work = self.own.blocks.fit(drift, self.own.blocks.total())[1]
        held = held.with_lengths(np.append(drift.value[:-1], np.inf))
        branches = [each for each in held.inner_branches() if held.parent[each] != held.root]
        clades, by_split = held.clades(), defaultdict(list)
        for each in score_interchanges(self.own.blocks, held, work, branches):
            for side in (clades[each.branch], clades[-1] ^ clades[each.branch]):
                by_split[side].append(each.gain)
        return {node: by_split[clade] for node, clade in enumerate(tree.clades()) if clade in by_split}

    def chance_of_root(self, tree: PopulationTree) -> float | None:
        if self.divergence is None:
            return None
        chance = root_chances(tree, self.divergence, self.seed)[tree.left[-1]]
        return float(np.clip(chance, 0.5 / DRAWS, 1 - 0.5 / DRAWS))
