"""A likelihood of admixture graphs that is quick enough to search with. It may be the evidence's own."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from coalkit.arrays import Floats
from coalkit.evidence.interface import Fit
from coalkit.models.population_graph import PopulationGraph


class GraphRules(NamedTuple):
    """Sets of populations are the bits of an integer."""

    outgroup: int = 0
    unadmixed: int = 0
    keeps_tree: bool = False
    """Whether the major tree must stay as it is."""


class Exploration(NamedTuple):
    """A search among the graphs with one number of edges."""

    start: PopulationGraph
    effort: float = 0.0
    """1 is a full search, and 0 only fits the start."""
    seed: int = 0
    kept: int = 1
    weight: Floats | None = None
    """Of each block, as for a resample or for blocks that are held out."""
    reach: float = math.inf
    """Graphs that are further behind the best, in log-likelihood, are not kept."""


class Surrogate(Protocol):
    """It is the same for every root, and travels to a cluster."""

    num_blocks: int
    model_error: float
    """The gain in log-likelihood that the model's own approximations could give a false edge."""

    def predict(self, fits: Sequence[Fit], weight: Floats) -> Floats:
        """Every block's log-likelihood under the mean of these graphs, each weighed by its likelihood."""

    def add_edge(self, graph: PopulationGraph, weight: Floats | None, rules: GraphRules) -> Fit | None:
        """The best of a few promising additions; None if the rules allow none."""

    def errors_of_pulses(self, tree: PopulationGraph) -> Floats:
        """The standard error of a small share from one population into another, shaped (targets, sources)."""

    def explore(self, task: Exploration, rules: GraphRules) -> list[Fit]:
        """The best graphs found, in order; none if the rules refuse the start."""

    def neighbours(self, graph: PopulationGraph, rules: GraphRules, seed: int, kept: int) -> list[Fit]:
        """The best of the graphs that are one move away, roughly fitted."""
