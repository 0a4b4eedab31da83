"""Adds admixture edges one at a time, for as long as held-out blocks clearly support them.

Several searches run apart from start to end. Some see all the blocks, and find the graphs. Each of the others
is denied one share of the blocks, on which its graph is then scored.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coalkit.analyses.infer.result import HeldOut
from coalkit.arrays import Floats
from coalkit.evidence.graphs import GraphFit, GraphRules, GraphSearchEvidence
from coalkit.models.population_graph import PopulationGraph
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed
from coalkit.runtime.storage import Checkpoint, digest
from coalkit.statistics.significance import error_of_sum, is_clearly_positive

RESTARTS = 4
FOLDS = 8
FOLD_EFFORT = 0.2
KEPT = 300
AVERAGED = 30
LEAST_GAIN = 6.0
"""An edge that gains less on all the blocks would not pass on held-out ones, so those are not searched."""
LEVELS = (0.025, 0.15)
LEVEL_BY_FREEDOM = 1.5
"""The held-out test's level is this over the degrees of freedom that a tree leaves, within those bounds,
since a false edge has more places to go among many populations. It lowers the held-out likelihood, and so
passes far less often than the level says."""
RESAMPLE_EFFORT = 0.08
RESAMPLES_BETWEEN_SAVES = 20

_log = logging.getLogger(__name__)


class _Task(NamedTuple):
    graph: PopulationGraph
    weight: Floats | None
    adds: bool
    effort: float
    seed: int
    kept: int


def _search(shared: tuple[GraphSearchEvidence, GraphRules], task: _Task) -> list[GraphFit]:
    (evidence, rules), graph = shared, task.graph
    if task.adds:
        if (added := evidence.add_edge(graph, task.weight, rules)) is None:
            return []
        graph = added.graph
    return evidence.explore(graph, task.weight, rules, task.effort, task.seed, task.kept)


def merged(fits: Iterable[GraphFit]) -> list[GraphFit]:
    """The best few, each once."""
    best: dict[int, GraphFit] = {}
    for fit in sorted(fits, key=lambda fit: -fit.log_likelihood):
        best.setdefault(fit.key, fit)
    return list(best.values())[: RESTARTS * KEPT]


@dataclass(eq=False)
class Growth:
    """Where a search stands. All its graphs have the same number of edges."""

    restarts: list[GraphFit]
    folds: list[PopulationGraph]
    pool: list[GraphFit]
    """Best first."""
    held_out: list[HeldOut] = field(default_factory=list)
    is_grown: bool = False
    resampled: list[PopulationGraph] = field(default_factory=list)
    """The best graph of each resample of the blocks."""
    predicted: Floats = field(default_factory=lambda: np.empty(0))
    """By block: its log-likelihood when it is held out."""

    @property
    def edges(self) -> int:
        return len(self.pool[0].graph.admixed)


class GraphSearch:
    def __init__(
        self,
        evidence: GraphSearchEvidence,
        rules: GraphRules,
        seed: int,
        workers: Workers,
        folder: Path | None,
        kept: int = KEPT,
    ) -> None:
        self._kept = kept
        self.evidence, self.rules, self._seed, self._workers = evidence, rules, seed, workers
        self._folder, self._checkpoint = folder, Checkpoint(None, {})
        fold = np.arange(evidence.num_blocks) % FOLDS
        self._training = [(fold != number).astype(float) for number in range(FOLDS)]

    def _run(self, tasks: Sequence[_Task]) -> list[list[GraphFit]]:
        return list(self._workers.map(_search, (self.evidence, self.rules), tasks))

    def _task(
        self, graph: PopulationGraph, weight: Floats | None, adds: bool, effort: float, name: Any
    ) -> _Task:
        seed = derive_seed(self._seed, len(graph.admixed), adds, repr(name))
        return _Task(graph, weight, adds, effort, seed, self._kept if weight is None else 1)

    def refitted(self, graphs: Iterable[PopulationGraph]) -> list[GraphFit]:
        return [fit for graph in graphs for fit in self.evidence.explore(graph, None, self.rules, 0, 0, 1)]

    def fingerprint(self, starts: Sequence[PopulationGraph], most: int, is_fixed: bool) -> dict[str, Any]:
        """What must be unchanged for a search to resume."""
        return {
            "input data": self.evidence.fingerprint(),
            "start graphs": digest(*(graph.parent for graph in starts)),
            "seed": self._seed,
            "admixture": [most, is_fixed, *self.rules],
        }

    def grow(self, starts: Sequence[PopulationGraph], most: int, is_fixed: bool) -> Growth | None:
        """To `most` edges if that number `is_fixed`. Return None if the rules refuse every start."""
        self._checkpoint = Checkpoint(self._folder, self.fingerprint(starts, most, is_fixed))
        if (saved := self._checkpoint.load()) is not None:
            growth = _decode(saved)
            _log.info(f"Resuming the search for gene flow from {growth.edges} edges.")
        elif not (fits := merged(self.refitted(starts))):
            return None
        else:
            restarts = [fits[number % len(fits)] for number in range(max(RESTARTS, len(fits)))]
            growth = Growth(restarts, [], fits)
            if growth.edges:
                growth = self._searched(growth, adds=False) or growth
        while not growth.is_grown:
            status(f"Searching for gene flow: edge {growth.edges + 1}")
            larger = None
            if growth.edges < most:
                larger = self._searched(growth, adds=True) if is_fixed else self._next_supported(growth, most)
            growth.is_grown, growth = larger is None, larger or growth
            if growth.edges:
                self._checkpoint.save(_encode(growth))
        return growth

    def _searched(self, growth: Growth, adds: bool) -> Growth | None:
        tasks = [self._task(fit.graph, None, adds, 1, number) for number, fit in enumerate(growth.restarts)]
        if not (found := [fits for fits in self._run(tasks) if fits]):
            return None
        pool = merged(fit for fits in found for fit in fits)
        return Growth([fits[0] for fits in found], growth.folds, pool, growth.held_out)

    def _next_supported(self, growth: Growth, most: int) -> Growth | None:
        """The fewest further edges that held-out blocks support. What those said is noted in `growth`.

        Where several populations are admixed, no one edge may stand out from the noise though a few together
        do.
        """
        last, size = growth, growth.pool[0].graph.num_populations
        level = float(np.clip(LEVEL_BY_FREEDOM / ((size - 2) * (size - 3) / 2), *LEVELS))
        while last.edges < most and (larger := self._if_promising(last)) is not None:
            if not growth.folds:
                # The start was chosen on all the blocks, which would flatter it on those that are held out.
                growth.folds, growth.predicted = self._folds([growth.pool[0].graph] * FOLDS, adds=False)
            folds, larger.predicted = self._folds(last.folds, adds=True)
            if not folds:
                break
            gains = larger.predicted - growth.predicted
            is_supported = is_clearly_positive(gains, level)
            growth.held_out.append(
                HeldOut(larger.edges, float(gains.sum()), error_of_sum(gains), is_supported)
            )
            larger.folds, larger.pool, last = folds, merged([*larger.pool, *self.refitted(folds)]), larger
            if is_supported:
                return larger
        return None

    def _if_promising(self, growth: Growth) -> Growth | None:
        best, least = growth.pool[0], LEAST_GAIN + self.evidence.model_error
        added = self.evidence.add_edge(best.graph, None, self.rules)
        if added is None or added.log_likelihood - best.log_likelihood < least / 2:
            return None
        larger = self._searched(growth, adds=True)
        return larger if larger and larger.pool[0].log_likelihood - best.log_likelihood >= least else None

    def _folds(self, graphs: list[PopulationGraph], adds: bool) -> tuple[list[PopulationGraph], Floats]:
        """Each fold's best graph, and each block's log-likelihood under the graphs that never saw it.

        A fold predicts with all its close graphs together, since which of them comes first is chance. Both
        results are empty if there is no room for an edge.
        """
        tasks = [
            self._task(graph, self._training[number], adds, FOLD_EFFORT, ("fold", number))._replace(
                kept=AVERAGED
            )
            for number, graph in enumerate(graphs)
        ]
        if not tasks or not all(found := self._run(tasks)):
            return [], np.empty(0)
        scores = np.array(list(map(self.evidence.predict, found, self._training)))
        return [fits[0].graph for fits in found], (scores * (1 - np.array(self._training))).sum(axis=0)

    def _resamples(self, pool: list[GraphFit], count: int) -> list[_Task]:
        """A search for each resample of the blocks, from a graph drawn by its likelihood."""
        chance = np.exp(np.array([fit.log_likelihood for fit in pool]) - pool[0].log_likelihood)
        generator, blocks = np.random.default_rng([self._seed, 5]), self.evidence.num_blocks
        return [
            self._task(
                pool[generator.choice(len(chance), p=chance / chance.sum())].graph,
                generator.multinomial(blocks, np.full(blocks, 1 / blocks)).astype(float),
                False,
                RESAMPLE_EFFORT,
                ("resample", number),
            )
            for number in range(count)
        ]

    def _best_of(self, tasks: list[_Task]) -> list[PopulationGraph]:
        return [
            fits[0].graph if fits else task.graph for fits, task in zip(self._run(tasks), tasks, strict=True)
        ]

    def resampled(self, pool: list[GraphFit], count: int) -> list[PopulationGraph]:
        return self._best_of(self._resamples(pool, count))

    def resample(self, growth: Growth, count: int) -> None:
        """The same, in steps that are saved, and with what is found added to the pool."""
        tasks = self._resamples(growth.pool, count)
        while (done := len(growth.resampled)) < count:
            status(f"Resampling the graph: {done} of {count}")
            growth.resampled += self._best_of(tasks[done : done + RESAMPLES_BETWEEN_SAVES])
            self._checkpoint.save(_encode(growth))
        del growth.resampled[count:]
        before, growth.pool = growth.pool[0], merged([*growth.pool, *self.refitted(growth.resampled)])
        if growth.pool[0].log_likelihood > before.log_likelihood + 1:
            # A resample has found a better hill, whose other graphs the pool still lacks.
            tasks = [
                self._task(growth.pool[0].graph, None, False, 0.3, ("around", number)) for number in range(2)
            ]
            growth.pool = merged([*growth.pool, *(fit for fits in self._run(tasks) for fit in fits)])


def _encode(growth: Growth) -> dict[str, Any]:
    def of_fits(fits: list[GraphFit]) -> Any:
        return np.array([fit.graph for fit in fits]), [fit[1:] for fit in fits]

    return {
        "restarts": of_fits(growth.restarts),
        "folds": np.array(growth.folds),
        "pool": of_fits(growth.pool),
        "held_out": list(map(vars, growth.held_out)),
        "is_grown": growth.is_grown,
        "resampled": np.array(growth.resampled),
        "predicted": growth.predicted,
    }


def _decode(saved: dict[str, Any]) -> Growth:
    def graphs(stacked: Floats) -> list[PopulationGraph]:
        return list(map(PopulationGraph.of_rows, stacked))

    def fits(stacked: Floats, rest: list[Any]) -> list[GraphFit]:
        return [GraphFit(graph, *each) for graph, each in zip(graphs(stacked), rest, strict=True)]

    return Growth(
        fits(*saved["restarts"]),
        graphs(saved["folds"]),
        fits(*saved["pool"]),
        [HeldOut(**each) for each in saved["held_out"]],
        saved["is_grown"],
        graphs(saved["resampled"]),
        saved["predicted"],
    )
