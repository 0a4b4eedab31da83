"""Finds graphs by annealing on a surrogate, and tests each edge on held-out blocks.

Several searches run apart from start to end. Some see all the blocks, and find the graphs. Each of the others
is denied one share of the blocks, on which its graph is then scored.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from coalkit.analyses.infer.result import HeldOut
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.graphs.growth import Growth, Steps, ranked
from coalkit.arrays import Floats
from coalkit.evidence.comparison import CLOSE, HOPELESS
from coalkit.evidence.interface import Fit
from coalkit.evidence.surrogate import Exploration, GraphRules, Surrogate
from coalkit.models.graph_rooting import root_near
from coalkit.models.population_graph import PopulationGraph
from coalkit.runtime.random_numbers import derive_seed
from coalkit.statistics.significance import (
    ERRORS_FOR_POWER,
    TAIL,
    error_of_sum,
    is_clearly_positive,
    student_quantile,
)

RESTARTS = 4
"""Enough to show whether the best graph is found again."""
FOLDS = 8
"""Each search then sees nearly all of the data."""
KEPT = 300
"""From each search. Dozens of graphs often fit alike, and support needs all of them."""
FOLD_EFFORT, RESAMPLE_EFFORT = 0.2, 0.08
"""Of a full search. A fold must place a new edge, whereas a resample starts beside its best graph."""
LEVEL_BY_FREEDOM = 1.5
"""The held-out test's level is this over the degrees of freedom that a tree leaves, from 15% down to 2.5%,
since a false edge has more places to go among many populations. It lowers the held-out likelihood, and so
passes far less often than the level says."""


def _search(shared: tuple[Surrogate, GraphRules, bool], task: Exploration) -> list[Fit]:
    surrogate, rules, adds = shared
    if adds:
        if (added := surrogate.add_edge(task.start, task.weight, rules)) is None:
            return []
        task = task._replace(start=added.model)
    return surrogate.explore(task, rules)


def _merged(fits: Iterable[Fit]) -> list[Fit]:
    """The best few, each once."""
    return ranked(fits, lambda fit: fit.key)[: RESTARTS * KEPT]


def _held_out_level(size: int) -> float:
    return float(np.clip(LEVEL_BY_FREEDOM / ((size - 2) * (size - 3) / 2), TAIL, 0.15))


class Annealing(Steps):
    def __init__(
        self, surrogate: Surrogate, rules: GraphRules, run: Run, kept: int = KEPT, reach: float = HOPELESS
    ) -> None:
        self.rules = rules
        self._surrogate, self._run, self._kept, self._reach = surrogate, run, kept, reach
        self._least_gain = CLOSE + surrogate.model_error
        fold = np.arange(surrogate.num_blocks) % FOLDS
        self._training = [(fold != number).astype(float) for number in range(FOLDS)]

    def _search_all(self, tasks: Sequence[Exploration], adds: bool) -> list[list[Fit]]:
        tasks = [task._replace(reach=self._reach) for task in tasks]
        return list(self._run.workers.map(_search, (self._surrogate, self.rules, adds), tasks))

    def _seed(self, graph: PopulationGraph, *name: int | str) -> int:
        return derive_seed(self._run.seed, len(graph.admixed), *name)

    def refitted(self, graphs: Iterable[PopulationGraph]) -> list[Fit]:
        """Those that the rules allow."""
        tasks = (Exploration(root_near(graph, self._run.outgroup)) for graph in graphs)
        return [fit for task in tasks for fit in self._surrogate.explore(task, self.rules)]

    def begin(self, starts: Sequence[PopulationGraph]) -> Growth | None:
        if not (fits := _merged(self.refitted(starts))):
            return None
        growth = Growth(fits, [fits[number % len(fits)] for number in range(max(RESTARTS, len(fits)))])
        return (self._searched(growth, False, self._kept) or growth) if growth.edges else growth

    def add_edge(self, growth: Growth, is_last: bool = True) -> Growth | None:
        """A further edge starts only from each search's best graph."""
        return self._searched(growth, True, self._kept if is_last else 1)

    def _searched(self, growth: Growth, adds: bool, kept: int) -> Growth | None:
        tasks = [
            Exploration(fit.model, 1, self._seed(fit.model, adds, number), kept)
            for number, fit in enumerate(growth.restarts)
        ]
        if not (found := [fits for fits in self._search_all(tasks, adds) if fits]):
            return None
        pool = _merged(fit for fits in found for fit in fits)
        return Growth(pool, [fits[0] for fits in found], growth.folds, growth.held_out)

    def add_supported(self, growth: Growth, most: int) -> Growth | None:
        """Where several populations are admixed, no one edge may stand out though a few together do.

        What the held-out blocks said is noted in `growth`.
        """
        last, level = growth, _held_out_level(growth.pool[0].model.num_populations)
        while last.edges < most and (larger := self._if_promising(last)) is not None:
            if not growth.folds:
                # The start was chosen on all the blocks, which would flatter it on those that are held out.
                growth.folds, growth.predicted = self._folds([growth.pool[0].model] * FOLDS, adds=False)
            larger.folds, larger.predicted = self._folds(last.folds, adds=True)
            if not larger.folds:
                break
            gains = larger.predicted - growth.predicted
            is_supported = is_clearly_positive(gains, level)
            growth.held_out.append(
                HeldOut(larger.edges, float(gains.sum()), error_of_sum(gains), is_supported)
            )
            larger.pool = _merged([*larger.pool, *self.refitted(larger.folds)])
            if is_supported:
                return larger
            last = larger
        return None

    def detectable_shares(self, tree: PopulationGraph) -> Floats:
        """The pulses that `add_supported` would keep four times in five, shaped (targets, sources).

        One of z standard errors gains z^2 / 2. On held-out blocks that gain has a standard error of z, and
        is less by about the log of the number of places from which the edge was chosen.
        """
        size = tree.num_populations
        quantile = student_quantile(1 - _held_out_level(size), self._surrogate.num_blocks - 1)
        when_held_out = quantile + math.sqrt(quantile**2 + 2 * math.log(size**2))
        threshold = max(math.sqrt(2 * self._least_gain), when_held_out)
        return (threshold + ERRORS_FOR_POWER) * self._surrogate.errors_of_pulses(tree)

    def _if_promising(self, growth: Growth) -> Growth | None:
        """An edge that leaves the last graph close on all the blocks would not pass on held-out ones."""
        best, least = growth.pool[0], self._least_gain
        added = self._surrogate.add_edge(best.model, None, self.rules)
        if added is None or added.log_likelihood - best.log_likelihood < least / 2:
            return None
        larger = self.add_edge(growth)
        return larger if larger and larger.pool[0].log_likelihood - best.log_likelihood >= least else None

    def _folds(self, graphs: list[PopulationGraph], adds: bool) -> tuple[list[PopulationGraph], Floats]:
        """Each fold's best graph, and each block's log-likelihood under the graphs that never saw it.

        A fold predicts with all its close graphs together, since which of them comes first is chance. Both
        results are empty if there is no room for an edge.
        """
        tasks = [
            Exploration(graph, FOLD_EFFORT, self._seed(graph, adds, "fold", number), KEPT // 10, weight)
            for number, (graph, weight) in enumerate(zip(graphs, self._training, strict=False))
        ]
        if not tasks or not all(found := self._search_all(tasks, adds)):
            return [], np.empty(0)
        scores = np.array(list(map(self._surrogate.predict, found, self._training)))
        return [fits[0].model for fits in found], (scores * (1 - np.array(self._training))).sum(axis=0)

    def best_in_resamples(self, pool: list[Fit], numbers: range) -> list[PopulationGraph]:
        """Each search starts from a graph drawn by its likelihood."""
        chance = np.exp(np.array([fit.log_likelihood for fit in pool]) - pool[0].log_likelihood)
        blocks, tasks = self._surrogate.num_blocks, []
        for number in numbers:
            seed = self._seed(pool[0].model, "resample", number)
            generator = np.random.default_rng(seed)
            start = pool[generator.choice(len(pool), p=chance / chance.sum())].model
            weight = generator.multinomial(blocks, np.full(blocks, 1 / blocks)).astype(float)
            tasks.append(Exploration(root_near(start, self._run.outgroup), RESAMPLE_EFFORT, seed, 1, weight))
        found = self._search_all(tasks, adds=False)
        return [fits[0].model if fits else task.start for fits, task in zip(found, tasks, strict=True)]

    def resample(self, growth: Growth, numbers: range) -> None:
        before, found = growth.pool[0].log_likelihood, self.best_in_resamples(growth.pool, numbers)
        growth.resampled += found
        growth.pool = _merged([*growth.pool, *self.refitted(found)])
        if (best := growth.pool[0]).log_likelihood > before + 1:
            # A resample has found a better hill, whose other graphs the pool still lacks.
            seeds = (self._seed(best.model, "around", number) for number in range(RESTARTS))
            tasks = [Exploration(best.model, FOLD_EFFORT, seed, self._kept) for seed in seeds]
            growth.pool = _merged(
                [*growth.pool, *(fit for fits in self._search_all(tasks, False) for fit in fits)]
            )
