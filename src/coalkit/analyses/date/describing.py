"""Names the parts of a fitted history, with their intervals."""

import math
from collections.abc import Iterator

import numpy as np

from coalkit.analyses.date.adequacy import FEWEST_BLOCKS, PairTest
from coalkit.analyses.date.bands import BandTest
from coalkit.analyses.date.fitting import Fit
from coalkit.analyses.date.quantities import quantities
from coalkit.analyses.date.result import OpenMigration, PairFit, SpectrumFit
from coalkit.analyses.date.sources import Source
from coalkit.arrays import Floats
from coalkit.data.spectra import PairSpectra
from coalkit.models.dated_history import (
    DatedPulse,
    Deme,
    Epoch,
    Interval,
    Migration,
    Populations,
    Size,
    Split,
)
from coalkit.models.population_graph import NONE
from coalkit.models.population_tree import to_named
from coalkit.models.tree import Tree

NOTABLE_SUPPORT = 0.05
"""A band with less hardly reaches into a 95% interval."""
MOST_LISTED_PAIRS = 28


class Describer:
    """`estimates` are as `intervals.estimates` gives them, and `generation` is in the unit of time."""

    def __init__(self, fit: Fit, estimates: Floats, source: Source, generation: float) -> None:
        self._layout, self._source, self._generation = fit.model.layout, source, generation
        self._values, self._mean_sizes = np.split(np.exp(estimates), [self._layout.size])
        tip_ages = fit.model.clock.tip_ages
        self._ages = self._values[: fit.model.num_nodes].copy()
        self._ages[: len(tip_ages)] = tip_ages[:, None]
        for node, children in reversed(self._layout.graph.children().items()):
            # No interval need reach past that of an older node.
            self._ages[list(children), 2] = self._ages[list(children), 2].clip(max=self._ages[node, 2])
            self._ages[node, 1] = max(self._ages[node, 1], fit.model.oldest_tips[node])
        self._time_unit = math.exp(-fit.model.log_rate(quantities(fit.model, fit.free)[None])[0])

    def _names(self, deme: int) -> Populations:
        return self._source.run.names(self._layout.spans[deme].clade)

    def _diploids(self, time_to_coalescence: Floats) -> tuple[float, Interval]:
        return _with_interval(time_to_coalescence / (2 * self._generation))

    def tree(self) -> Tree:
        tree = self._layout.graph.major_tree()
        ages = self._ages[[span.bottom for span in self._layout.spans[: len(tree.parent)]], 0]
        return to_named(tree.with_lengths(ages[tree.parent] - ages), self._source.populations)

    def splits(self) -> tuple[Split, ...]:
        inner = range(len(self._source.populations), self._layout.num_major)
        splits = []
        for deme in inner:
            tips, ages = self._names(deme), self._ages[self._layout.spans[deme].bottom]
            splits.append(
                Split(tips, *_with_interval(ages), self._source.clade_supports.get(frozenset(tips)))
            )
        return tuple(sorted(splits, key=lambda each: -each.age))

    def sizes(self, copies: tuple[int, ...]) -> Iterator[Size]:
        for deme in range(self._layout.num_major):
            is_unseen = deme < len(copies) and copies[deme] < 2
            yield Size(
                self._names(deme), *((None, None) if is_unseen else self._diploids(self._mean_sizes[deme]))
            )

    def demes(self) -> Iterator[Deme]:
        for deme, span in enumerate(self._layout.spans):
            edges = span.edge_times(self._ages[:, 0], self._time_unit).tolist()
            epochs = [
                Epoch(start if math.isfinite(start) else None, end, *self._diploids(self._values[size]))
                for size, end, start in zip(span.sizes, edges[:-1], edges[1:], strict=True)
            ]
            parent = self._layout.parent(deme)
            yield Deme(self._names(deme), None if parent == NONE else parent, tuple(reversed(epochs)))

    def pulses(self) -> Iterator[DatedPulse]:
        layout, names = self._layout, self._source.run.names
        for pulse in layout.graph.pulses():
            odds = self._values[layout.proportion(pulse.node)]
            yield DatedPulse(
                names(pulse.populations),
                names(pulse.minor_source),
                *_with_interval(odds / (1 + odds)),
                *_with_interval(self._ages[pulse.node]),
                source_age=self._ages.item(layout.graph.second[pulse.node], 0),
                support=self._source.pulse_supports.get(names(pulse.populations)),
                demes=(layout.source[pulse.node], layout.deme_above[pulse.node]),
            )

    def migration(self, tests: list[BandTest]) -> Iterator[Migration]:
        for test in (each for each in tests if each.band in self._layout.bands):
            end, start = self._ages[list(self._layout.overlap(test.band, self._ages[:, 0])), 0].tolist()
            # A lineage that moves to the other deme, back in time, is a migrant from there.
            for (destination, source), total in zip(
                (test.band, test.band[::-1]), self._layout.totals(test.band), strict=True
            ):
                rate, (low, high) = _with_interval(self._values[total] * self._generation)
                interval = low if test.support > 1 - NOTABLE_SUPPORT else 0.0, high
                if start > end:
                    yield Migration(
                        self._names(source),
                        self._names(destination),
                        rate,
                        interval,
                        round(test.support, 3),
                        start,
                        end,
                        (source, destination),
                    )

    def open_migration(self, tests: list[BandTest]) -> Iterator[OpenMigration]:
        for test in sorted(tests, key=lambda each: -each.support):
            if test.band not in self._layout.bands and test.support > NOTABLE_SUPPORT:
                yield OpenMigration(
                    (self._names(test.band[0]), self._names(test.band[1])), round(test.support, 3)
                )


def _with_interval(three: Floats) -> tuple[float, Interval]:
    value, low, high = three.tolist()
    return value, (low, high)


def describe_fit(tests: list[PairTest], fit: Fit, spectra: PairSpectra) -> SpectrumFit:
    pairs = tuple(_describe_pair(each, spectra) for each in tests[:MOST_LISTED_PAIRS])
    overall = min(tests[0].p_value * len(tests), 1.0) if len(spectra.exposure) >= FEWEST_BLOCKS else None
    return SpectrumFit(overall, pairs, math.sqrt(fit.widening))


def _describe_pair(test: PairTest, spectra: PairSpectra) -> PairFit:
    (first, second), observed, fitted = test.pair, test.expected.observed, test.expected.counts
    # The blocks give the variance for each SNP, and the model the SNPs, so an empty cell has an error too.
    dispersion = ((observed.departures**2).sum(axis=0) + 1) / (observed.counts + 1)
    maps = np.full((3, spectra.copies[first] + 1, spectra.copies[second] + 1), np.nan)
    maps.reshape(3, -1)[:, observed.cells.places] = (
        observed.counts,
        fitted,
        np.sqrt(dispersion * (fitted + 1)),
    )
    return PairFit((spectra.populations[first], spectra.populations[second]), test.p_value, *maps)
