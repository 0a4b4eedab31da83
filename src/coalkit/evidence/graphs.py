"""All that the search for admixture graphs may ask of the data."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from coalkit.arrays import Floats, Integers
from coalkit.evidence.interface import Lengths, LocusTerms
from coalkit.models.population_graph import PopulationGraph


class GraphRules(NamedTuple):
    """Sets of populations are the bits of an integer."""

    outgroup: int = 0
    unadmixed: int = 0
    keeps_tree: bool = False
    """Whether the major tree must stay as it is."""


class GraphFit(NamedTuple):
    graph: PopulationGraph
    """Its lengths are on the evidence's own scale."""
    log_likelihood: float
    key: int
    """Equal for graphs that differ only in their root."""


class GraphSearchEvidence(Protocol):
    """What a search needs. It travels to a cluster. `weight` is by block, as for a resample or for blocks
    that are held out."""

    num_blocks: int
    model_error: float
    """The gain in log-likelihood that the model's own approximations could give a false edge."""

    def fingerprint(self) -> str: ...

    def predict(self, fits: Sequence[GraphFit], weight: Floats) -> Floats:
        """Every block's log-likelihood under the mean of these graphs, each weighed by its likelihood."""

    def add_edge(self, graph: PopulationGraph, weight: Floats | None, rules: GraphRules) -> GraphFit | None:
        """The best of a few promising additions; None if the rules allow none."""

    def explore(
        self,
        graph: PopulationGraph,
        weight: Floats | None,
        rules: GraphRules,
        effort: float,
        seed: int,
        kept: int,
    ) -> list[GraphFit]:
        """The best graphs found from this one with as many edges, in order. An effort of 1 is a full
        search."""


class GraphEvidence(Protocol):
    """What it takes to describe a graph."""

    num_blocks: int

    def fit(self, graph: PopulationGraph) -> tuple[PopulationGraph, Floats]:
        """At its best parameters, with the log-likelihood of every block."""

    def by_locus(self, graph: PopulationGraph) -> LocusTerms:
        """Of a fitted graph."""

    def log_volume(self, graph: PopulationGraph) -> float:
        """What turns a fitted graph's log-likelihood into its mean over the parameters, up to a constant.

        A tangled graph can tie with a plain one, but only for a narrow choice of its parameters.
        """

    def lengths(self, graph: PopulationGraph) -> tuple[PopulationGraph, Lengths]:
        """The graph in coalescent units, and the lengths of its major tree."""

    def proportion_errors(self, graph: PopulationGraph) -> Floats:
        """By admixed node: the standard error; infinite if other parameters can make up for any change."""

    def residuals(self, graph: PopulationGraph) -> tuple[Integers, Floats]:
        """Quartets and the z of their f4 residuals, the worst first."""
