"""How sure each admixed node of a graph is, given the other graphs that fit and those of the resamples."""

import math
from collections.abc import Sequence

import numpy as np

from coalkit.analyses.infer.graphs import consensus
from coalkit.arrays import Floats
from coalkit.models.branch import Admixture
from coalkit.models.population_graph import PopulationGraph, Pulse
from coalkit.models.population_tree import members

RIVAL_WEIGHT = 0.05
FEWEST_MATCHES = 5


class Pulses:
    def __init__(
        self,
        graphs: list[PopulationGraph],
        weights: Floats,
        resampled: list[PopulationGraph],
        names: Sequence[str],
        quantile: float,
    ) -> None:
        self._admixed = consensus.Support(consensus.admixed_sets, graphs, weights, resampled)
        self._directed = consensus.Support(consensus.directed_edges, graphs, weights, resampled)
        self._graphs, self._weights, self._names, self._quantile = graphs, weights, names, quantile
        self._resampled = [graph.pulses() for graph in resampled]

    def _named(self, populations: int) -> tuple[str, ...]:
        return tuple(self._names[each] for each in members(populations))

    def describe(self, pulse: Pulse, error: float) -> Admixture:
        """`error` is that of the proportion in this graph alone; NaN if no interval is wanted."""
        notes, interval = [], tuple[float | None, float | None]((None, None))
        if math.isinf(error):
            notes.append("the proportion cannot be identified, since branch lengths can make up for it")
        elif not math.isnan(error):
            reach = self._quantile * max(error, self._spread(pulse))
            interval = max(pulse.proportion - reach, 0.0), min(pulse.proportion + reach, 1.0)
        if rival := self._rival(pulse):
            notes.append(
                f"the direction cannot be identified, since graphs with {', '.join(self._named(rival))} "
                "admixed instead fit about as well"
            )
        edge = pulse.populations, frozenset((pulse.major_source, pulse.minor_source))
        return Admixture(
            self._named(pulse.populations),
            self._named(pulse.major_source),
            self._named(pulse.minor_source),
            pulse.proportion,
            interval,
            self._admixed(pulse.populations) if self._resampled else None,
            self._directed(edge) if self._resampled else None,
            "; ".join(notes) or None,
        )

    def _spread(self, pulse: Pulse) -> float:
        """Of the proportion among the resamples that admix the same populations, whatever else they
        change."""

        def likeness(one: int, other: int) -> float:
            return (one & other).bit_count() / (one | other).bit_count()

        misses = []
        for pulses in self._resampled:
            options = [
                (likeness(minor, pulse.minor_source) + likeness(major, pulse.major_source), share)
                for each in pulses
                if each.populations == pulse.populations
                for minor, major, share in (
                    (each.minor_source, each.major_source, each.proportion),
                    (each.major_source, each.minor_source, 1 - each.proportion),
                )
            ]
            misses += [max(options)[1] - pulse.proportion] if options else []
        return math.sqrt(np.mean(np.square(misses))) if len(misses) >= FEWEST_MATCHES else 0.0

    def _rival(self, pulse: Pulse) -> int:
        """Other populations that are admixed in the graphs in which these are not; 0 if those count for
        little."""

        def instead(graph: PopulationGraph) -> list[int]:
            admixed = consensus.admixed_sets(graph)
            if any(each & pulse.populations for each in admixed):
                return []
            return [each for each in admixed if self._admixed.by_weight[each] < 1 - RIVAL_WEIGHT]

        rivals = consensus.shares(instead, self._graphs, self._weights)
        rival = max(rivals, key=rivals.__getitem__, default=0)
        return rival if isinstance(rival, int) and rivals[rival] > RIVAL_WEIGHT else 0
