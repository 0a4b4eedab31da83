"""How sure each admixed node of a graph is, given the other graphs that fit and those of the resamples."""

import math

import numpy as np

from coalkit.analyses.infer.assessment.ensemble import Ensemble, weigh_claims
from coalkit.analyses.infer.assessment.support import proportion_intervals, support_parts
from coalkit.analyses.infer.run import Run
from coalkit.arrays import Floats
from coalkit.models.branch import NO_PROPORTION, SURE_SUPPORT, Admixture, SupportParts, support_of
from coalkit.models.population_graph import PopulationGraph, Pulse


def admixed_sets(graph: PopulationGraph) -> set[int]:
    below = graph.clades()
    return {below[node] for node in graph.admixed}


def _directed(pulse: Pulse) -> tuple[int, frozenset[int]]:
    return pulse.populations, frozenset((pulse.major_source, pulse.minor_source))


def describe_pulses(
    ensemble: Ensemble, errors: Floats, stability: Floats, num_blocks: int, run: Run
) -> tuple[Admixture, ...]:
    """`errors` are those of the proportions in the reported graph alone."""
    pulses = ensemble.fit.model.pulses()
    resampled = [graph.pulses() for graph in ensemble.resampled]
    ends, drop = np.full((len(pulses), 2), np.nan), np.full(len(pulses), np.nan)
    if run.settings.bootstrap:
        widened = np.maximum(errors, [_spread(pulse, resampled) for pulse in pulses])
        ends, drop = proportion_intervals(np.array([each.proportion for each in pulses]), widened, num_blocks)
    admixed = directed = list[SupportParts | None]([None] * len(pulses))
    if resampled:
        shares = ensemble.shares_of(admixed_sets, [pulse.populations for pulse in pulses])
        admixed = list(support_parts(shares, drop, stability=stability))
        shares = ensemble.shares_of(
            lambda graph: set(map(_directed, graph.pulses())), list(map(_directed, pulses))
        )
        directed = list(support_parts(shares, drop, stability=stability))
    described = []
    for pulse, error, (low, high), own, direction in zip(
        pulses, errors, ends.tolist(), admixed, directed, strict=True
    ):
        notes = []
        if math.isinf(error):
            notes.append(NO_PROPORTION)
        if rival := _rival(pulse, ensemble):
            notes.append(
                f"the direction cannot be identified, since graphs with {', '.join(run.names(rival))} "
                "admixed instead fit about as well"
            )
        described.append(
            Admixture(
                populations=run.names(pulse.populations),
                major_source=run.names(pulse.major_source),
                minor_source=run.names(pulse.minor_source),
                proportion=pulse.proportion,
                interval=(None, None) if math.isnan(low) else (low, high),
                support=support_of(own),
                direction_support=support_of(direction),
                note="; ".join(notes) or None,
                support_parts=own,
                direction_support_parts=direction,
            )
        )
    return tuple(described)


def _spread(pulse: Pulse, resampled: list[list[Pulse]]) -> float:
    """Of the proportion among the resamples that admix the same populations, whatever else they change."""

    def likeness(one: int, other: int) -> float:
        return (one & other).bit_count() / (one | other).bit_count()

    misses = []
    for pulses in resampled:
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
    return math.sqrt(np.mean(np.square(misses))) if misses else 0.0


def _rival(pulse: Pulse, ensemble: Ensemble) -> int:
    """Other populations that are admixed in graphs in which these are not; 0 if those count for little."""
    weight = weigh_claims(admixed_sets, ensemble.graphs, ensemble.weights)

    def instead(graph: PopulationGraph) -> list[int]:
        admixed = admixed_sets(graph)
        if any(each & pulse.populations for each in admixed):
            return []
        return [each for each in admixed if weight[each] < SURE_SUPPORT]

    rivals = weigh_claims(instead, ensemble.graphs, ensemble.weights).most_common(1)
    return rivals[0][0] if rivals and rivals[0][1] > 1 - SURE_SUPPORT else 0
