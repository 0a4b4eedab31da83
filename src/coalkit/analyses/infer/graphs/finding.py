"""Chooses the graphs of a run: those that the user gave, or those that a search finds."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from coalkit.analyses.infer.graphs.growing import FOLDS, GraphSearch, Growth
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.user_trees import find_populations
from coalkit.errors import InputError, LimitError
from coalkit.evidence.graphs import GraphEvidence, GraphFit, GraphRules, GraphSearchEvidence
from coalkit.models.graph_rooting import root_near
from coalkit.models.population_graph import PopulationGraph

MOST_AUTOMATIC_EDGES = 5
AUTOMATIC_POPULATIONS = range(4, 101)
MOST_POPULATIONS = 200
FEWEST_BLOCKS = FOLDS
MOST_RESAMPLES = 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Graphs:
    growth: Growth
    given: list[PopulationGraph] = field(default_factory=list)
    """The user's own, fitted, in the user's order."""
    is_at_limit: bool = False
    """Whether the default's search stopped at its limit, and not for lack of support."""
    keeps_roots: bool = False
    """Whether the likelihood depends on them."""


def identifiable_edges(num_populations: int) -> int:
    """Each edge takes two of the degrees of freedom that a tree leaves, and one is enough to detect it."""
    return math.ceil((num_populations - 2) * (num_populations - 3) / 4) if num_populations > 3 else 0


def fit_given(evidence: GraphEvidence, given: Sequence[PopulationGraph], keeps_roots: bool = False) -> Graphs:
    fitted = [evidence.fit(graph) for graph in given]
    fits = [GraphFit(graph, float(by_block.sum()), key) for key, (graph, by_block) in enumerate(fitted)]
    best = max(fits, key=lambda fit: fit.log_likelihood)
    return Graphs(Growth([], [], [best], is_grown=True), [fit.graph for fit in fits], keeps_roots=keeps_roots)


def search_rules(run: Run) -> GraphRules:
    unadmixed = find_populations(run.settings.unadmixed, run.populations, "--unadmixed")
    return GraphRules(run.outgroup, unadmixed, keeps_tree=run.settings.tree is not None)


def edges_sought(num_blocks: int, starts: Sequence[PopulationGraph], run: Run) -> tuple[int, bool] | None:
    """The most edges, and whether that number is fixed. None if no search is to be made."""
    settings, size = run.settings, len(run.populations)
    wanted, most = settings.edges, identifiable_edges(size)
    if isinstance(wanted, int):
        if size > MOST_POPULATIONS:
            raise LimitError(
                f"there are {size} populations, and the limit for admixture graphs is {MOST_POPULATIONS}; "
                "choose some with --only"
            )
        if wanted > most:
            raise InputError(f"{size} populations can identify at most {most} admixture edges, not {wanted}")
        if wanted < (had := max(len(graph.admixed) for graph in starts)):
            raise InputError(
                f"the graph to start from has {had} admixture edges, more than --admixture {wanted}"
            )
    elif size not in AUTOMATIC_POPULATIONS or num_blocks < FEWEST_BLOCKS:
        if size >= AUTOMATIC_POPULATIONS.start:
            _log.info(
                f"Gene flow was not looked for: by default that needs {FEWEST_BLOCKS} blocks or "
                f"more, and at most {AUTOMATIC_POPULATIONS[-1]} populations. --admixture N fits N edges."
            )
        if not any(graph.admixed for graph in starts):
            return None
        wanted = len(starts[0].admixed)
    return (wanted, True) if isinstance(wanted, int) else (min(most, MOST_AUTOMATIC_EDGES), False)


def check_room(found: int, wanted: int) -> None:
    if found < wanted:
        raise InputError(
            f"there is room for only {found} admixture edges when the outgroup and the populations named "
            "by --unadmixed take none"
        )


def search_graphs(
    evidence: GraphSearchEvidence, starts: Sequence[PopulationGraph], run: Run
) -> Graphs | None:
    """None if no search was made."""
    if (sought := edges_sought(evidence.num_blocks, starts, run)) is None:
        return None
    (limit, is_fixed), search = (
        sought,
        GraphSearch(evidence, search_rules(run), run.seed, run.workers, run.checkpoint),
    )
    starts = [root_near(graph, run.outgroup) for graph in starts]
    if (growth := search.grow(starts, limit, is_fixed)) is None:
        raise InputError(
            "the graph to start from has a cycle of under four nodes, which no data identify, or it admixes "
            "the outgroup or a population named by --unadmixed"
        )
    check_room(growth.edges, limit * is_fixed)
    if growth.edges:
        search.resample(growth, min(run.settings.bootstrap, MOST_RESAMPLES))
    return Graphs(growth, is_at_limit=not is_fixed and growth.edges == MOST_AUTOMATIC_EDGES)
