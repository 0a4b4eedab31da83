"""Adds admixture edges one at a time, for as long as the data support them, and then resamples."""

import logging
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from coalkit.analyses.infer.result import HeldOut
from coalkit.analyses.infer.run import Run
from coalkit.arrays import Floats
from coalkit.errors import InputError
from coalkit.evidence.interface import Fit, SearchEvidence
from coalkit.evidence.surrogate import GraphRules
from coalkit.models.population_graph import PopulationGraph
from coalkit.runtime.progress import status

MOST_RESAMPLES = 100
"""Each is a search of its own. So many give a support of 0.95 to within 0.02."""

_log = logging.getLogger(__name__)


class EdgeLimit(NamedTuple):
    most: int
    is_fixed: bool
    """Whether that many are fitted, supported or not."""


@dataclass(eq=False)
class Growth:
    """Where a search stands. All its graphs have the same number of edges."""

    pool: list[Fit]
    """Best first."""
    restarts: list[Fit] = field(default_factory=list)
    """The best of each independent search."""
    folds: list[PopulationGraph] = field(default_factory=list)
    """The best of each search that was denied some blocks."""
    held_out: list[HeldOut] = field(default_factory=list)
    predicted: Floats = field(default_factory=lambda: np.empty(0))
    """Each block's log-likelihood when it is held out."""
    is_grown: bool = False
    resampled: list[PopulationGraph] = field(default_factory=list)
    """The best graph of each resample of the blocks."""
    untested: list[int] = field(default_factory=list)
    """The clades that every graph took from the best tree, because only regions of that were searched."""
    attracted: list[int] = field(default_factory=list)
    """The populations that a further edge would have admixed, but for signs of long-branch attraction."""
    is_marginal: bool = False
    """Whether the last edge gained so little that the next, which should gain less, could hardly be kept."""

    @property
    def edges(self) -> int:
        return len(self.pool[0].model.admixed)


class Steps(Protocol):
    """How graphs are found for one kind of likelihood."""

    rules: GraphRules

    def begin(self, starts: Sequence[PopulationGraph]) -> Growth | None:
        """With as many edges as the starts have. None if the rules refuse them all."""

    def add_edge(self, growth: Growth, is_last: bool) -> Growth | None:
        """None if the rules leave no room for one."""

    def add_supported(self, growth: Growth, most: int) -> Growth | None:
        """The fewest further edges that the data support, up to `most` in all; None if there are none."""

    def resample(self, growth: Growth, numbers: range) -> None:
        """Add the best graph for each of these resamples of the blocks. The pool may gain by them."""


def ranked(fits: Iterable[Fit], identity: Callable[[Fit], Hashable] = id) -> list[Fit]:
    """Best first, and only the best of those with one identity."""
    best: dict[Hashable, Fit] = {}
    for fit in sorted(fits, key=lambda fit: -fit.log_likelihood):
        best.setdefault(identity(fit), fit)
    return list(best.values())


def check_room(edges: int, limit: EdgeLimit) -> None:
    if limit.is_fixed and edges < limit.most:
        raise InputError(
            f"there is room for only {edges} admixture edges when the outgroup and the populations "
            "named by --unadmixed take none"
        )


def search_graphs(
    evidence: SearchEvidence, steps: Steps, starts: Sequence[PopulationGraph], limit: EdgeLimit, run: Run
) -> Growth:
    checkpoint = run.checkpoint("graphs", evidence, starts, {"admixture": [*limit, *steps.rules]})
    if growth := checkpoint.load((Growth, Fit, HeldOut, PopulationGraph)):
        _log.info(f"Resuming the search for gene flow from {growth.edges} edges.")
    elif (growth := steps.begin(starts)) is None:
        raise InputError(
            "the graph to start from has a cycle of under four nodes, which no data identify, or it admixes "
            "the outgroup or a population named by --unadmixed"
        )
    while not growth.is_grown:
        status(f"Searching for gene flow: edge {growth.edges + 1}")
        if growth.edges >= limit.most:
            larger = None
        elif limit.is_fixed:
            larger = steps.add_edge(growth, is_last=growth.edges + 1 == limit.most)
        else:
            larger = steps.add_supported(growth, limit.most)
        growth.is_grown = larger is None
        growth = larger or growth
        if growth.edges:
            checkpoint.save(growth)
    check_room(growth.edges, limit)
    count = min(run.settings.bootstrap, MOST_RESAMPLES) if growth.edges else 0
    while (done := len(growth.resampled)) < count:
        status(f"Resampling the graph: {done} of {count}")
        steps.resample(growth, range(count)[done : done + MOST_RESAMPLES // 5])
        checkpoint.save(growth)
    del growth.resampled[count:]
    return growth
