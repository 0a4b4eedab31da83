"""A dated history's free parameters, what is believed of them beforehand, and where their search starts.

They are laid out as the engine's values, but each node has the logit of its place between its oldest tip and
its youngest parent, and the root the log of its height. So every vector is a possible history.
"""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.data.spectra import PairSpectra
from coalkit.evidence.spectra.layout import Band, Layout
from coalkit.models.population_graph import NONE
from coalkit.models.population_tree import members

PLACE_SPREAD = 1.7
"""Of a node's logit, which makes all its places about equally likely."""
PULSE_PLACE = (3.0, 2.0)
"""The mean and spread of a pulse's. It most likely came straight from the branch that its source left."""
VAGUE = 4.0
"""The spread of a log or logit that only the data should set."""
ACROSS_A_SPLIT = 1.2
"""The spread of the change in log size from a deme to its child."""
FOUNDING = 2.5
"""A deme's oldest epoch may be a founder event, so its size changes so many times as much as the others'."""
TO_AN_UNSAMPLED = 0.5
MIGRANT_TOTAL = (math.log(0.3), 1.5)
"""The mean and spread of the log of a rate of migration times its duration, if there is migration."""
ASYMMETRY = 1.5
"""The spread of the log ratio between the two directions."""
RECURRENT_SHARE = 0.4
"""Of a site's second mutations, those that give no third base. It is a third if all changes are alike."""
USUAL_DIVERSITY = 0.003
RECURRENCE_SPREAD = 1.5
"""Of its log. Hot spots raise it, and the number of sites may be unknown."""
LEAST_SPREAD = 0.02
"""Of a calibration's log age while fitting, since an exact one would make the search creep."""
KNOWN = 1e-4
PIN_SPREAD = 0.2


class Calibration(NamedTuple):
    clade: int
    log_age: float
    spread: float


@dataclass(frozen=True, eq=False)
class Clock:
    """What ties mutations to the unit of time."""

    tip_ages: Floats
    mutations: float | None = None
    """Over all the sites, in one unit of time. It is None if there are calibrations."""
    calibrations: tuple[Calibration, ...] = ()


class Pin(NamedTuple):
    """Holds a node near one time."""

    node: int
    log_time: float


class Prior(NamedTuple):
    """Independent standard normal residuals, near one point."""

    residuals: Floats
    slopes: Floats
    """Shaped (residuals, parameters)."""


@dataclass(frozen=True, eq=False)
class Model:
    layout: Layout
    clock: Clock
    unit: float
    """The mutations in one unit of the engine's time."""
    diversity: float | None
    """Those for each site."""
    pins: tuple[Pin, ...] = ()

    def with_bands(self, bands: tuple[Band, ...]) -> "Model":
        return replace(self, layout=self.layout.with_bands(bands))

    @property
    def num_nodes(self) -> int:
        return len(self.layout.graph.parent)

    @functools.cached_property
    def oldest_tips(self) -> Floats:
        return np.array([self.clock.tip_ages[members(each)].max() for each in self.layout.graph.clades()])

    def _parents(self, node: int) -> list[int]:
        graph = self.layout.graph
        return [each for each in (graph.parent.item(node), graph.second.item(node)) if each != NONE]

    def values(self, free: Floats) -> tuple[Floats, Floats]:
        """The engine's values, and the slopes of the times, shaped (nodes, parameters)."""
        values, slopes = free.copy(), np.zeros((self.num_nodes, len(free)))
        floors = self.oldest_tips * math.exp(free[self.layout.rate])
        values[: self.num_nodes] = slopes[:, self.layout.rate] = floors
        root = self.num_nodes - 1
        slopes[root, root] = math.exp(free[root])
        values[root] += slopes[root, root]
        for node in reversed(range(len(self.clock.tip_ages), root)):
            parent = min(self._parents(node), key=values.item)
            place, room = 1 / (1 + math.exp(-free[node])), values[parent] - floors[node]
            values[node] += place * room
            slopes[node] += place * (slopes[parent] - slopes[node])
            slopes[node, node] = room * place * (1 - place)
        return values, slopes

    def node_of(self, clade: int) -> int:
        """The split that is the common ancestor of these tips."""
        return self.layout.spans[self.layout.common_ancestor(clade)].bottom

    def log_rate(self, found: Floats) -> Floats:
        """Of the engine's time to the user's, for each row of quantities. Exact calibrations hold exactly."""
        if self.clock.mutations is not None:
            return np.full(len(found), math.log(self.clock.mutations / self.unit))
        exact = [each for each in self.clock.calibrations if not each.spread]
        rates = [found[:, self.node_of(each.clade)] - each.log_age for each in exact]
        return np.mean(rates, axis=0) if rates else found[:, self.layout.rate]

    def rate_change(self, changes: Floats) -> Floats:
        """How far the log rate must follow each row of changes in the quantities, for the ranges to hold."""
        ranges = [each for each in self.clock.calibrations if each.spread]
        if not ranges:
            return np.zeros(len(changes))
        nodes = [self.node_of(each.clade) for each in ranges]
        return np.average(changes[:, nodes], axis=1, weights=[each.spread**-2 for each in ranges])

    @functools.cached_property
    def changes(self) -> Floats:
        """Takes the parameters to the change in log size at each edge of an epoch within a deme."""
        pairs = [pair for span in self.layout.spans for pair in itertools.pairwise(span.sizes)]
        oldest = {span.sizes[-1] for span in self.layout.spans if span.top != NONE}
        younger, older = np.eye(self.layout.size)[np.transpose(pairs)]
        return (younger - older) / np.array([[FOUNDING if each in oldest else 1] for _, each in pairs])

    @functools.cached_property
    def _linear_prior(self) -> tuple[Floats, Floats]:
        """The slopes and offsets of the residuals that are linear in the parameters."""
        layout, own = self.layout, np.eye(self.layout.size)
        root, recurrence = self.num_nodes - 1, RECURRENT_SHARE * (self.diversity or USUAL_DIVERSITY)
        rows = [
            (own[node], *(PULSE_PLACE if node in layout.source else (0, PLACE_SPREAD)))
            for node in range(root)
        ]
        vague = [root, layout.spans[layout.num_major - 1].sizes[0], *map(layout.proportion, layout.source)]
        rows += [(own[each], 0, VAGUE) for each in vague]
        rows.append((own[layout.recurrence], math.log(recurrence), RECURRENCE_SPREAD))
        if self.clock.mutations is not None:
            rows.append((own[layout.rate], math.log(self.clock.mutations / self.unit), KNOWN))
        for deme, span in enumerate(layout.spans):
            if span.top != NONE:
                change = own[span.sizes[-2:][0]] - own[layout.spans[layout.parent(deme)].sizes[0]]
                rows.append((change, 0, ACROSS_A_SPLIT if span.clade else TO_AN_UNSAMPLED))
        for band in layout.bands:
            one, other = own[layout.totals(band)]
            rows += [((one + other) / 2, *MIGRANT_TOTAL), (one - other, 0, ASYMMETRY)]
        slopes, means, spreads = map(np.array, zip(*rows, strict=True))
        return slopes / spreads[:, None], means / spreads

    def prior(self, free: Floats, values: Floats, time_slopes: Floats) -> Prior:
        """Of everything but the changes of size within demes."""
        slopes, offsets = self._linear_prior
        residuals = slopes @ free - offsets
        for clade, log_age, spread in self.clock.calibrations:
            node = self.node_of(clade)
            # The slack must not reach down to an ancient sample.
            room = 1 - self.oldest_tips[node] / math.exp(log_age)
            spread = max(spread, LEAST_SPREAD * room, KNOWN)
            own = time_slopes[node] / values[node]
            own[self.layout.rate] -= 1
            slopes = np.vstack((slopes, own / spread))
            residuals = np.append(
                residuals, (math.log(values[node]) - free[self.layout.rate] - log_age) / spread
            )
        return Prior(residuals, slopes)

    def pull_of_pins(self, values: Floats, time_slopes: Floats) -> Prior:
        nodes = [each.node for each in self.pins]
        residuals = np.log(values[nodes]) - [each.log_time for each in self.pins]
        return Prior(residuals / PIN_SPREAD, time_slopes[nodes] / values[nodes, None] / PIN_SPREAD)

    def start(self, spectra: PairSpectra) -> Floats:
        """From the mean differences, as if no size had changed and no migrant had moved."""
        layout, graph, free = self.layout, self.layout.graph, np.zeros(self.layout.size)
        differences = spectra.differences / self.unit
        within = np.nan_to_num(differences.diagonal(), nan=1.0).clip(0.02)
        net = np.nan_to_num(differences - np.add.outer(within, within) / 2).clip(0.004) / 2
        heights, tree = np.zeros(self.num_nodes), graph.major_tree()
        sides = {
            layout.spans[deme].bottom: np.ix_(*(members(layout.spans[each].clade) for each in children))
            for deme, children in tree.children().items()
        }
        for node, children in graph.children().items():
            heights[node] = max(
                1.2 * heights[list(children)].max(), net[sides[node]].mean() if node in sides else 0
            )
        free[graph.root] = math.log(heights[-1])
        for node in reversed(graph.inner_branches()):
            upper = heights[self._parents(node)].min()
            if node not in sides:
                heights[node] += (0.9 if node in layout.source else 0.4) * (upper - heights[node])
            free[node] = math.log(heights[node] / (upper - heights[node]))
        for span in layout.spans:
            free[span.sizes] = math.log(within[members(graph.clades()[span.bottom])].mean() / 2)
        for node in layout.source:
            share = float(np.clip(graph.proportion[node], 0.02, 0.5))
            free[layout.proportion(node)] = math.log(share / (1 - share))
        free[layout.recurrence] = math.log(RECURRENT_SHARE * (self.diversity or USUAL_DIVERSITY))
        rates = [
            math.log(heights[self.node_of(each.clade)]) - each.log_age for each in self.clock.calibrations
        ]
        free[layout.rate] = np.mean(rates) if rates else self.log_rate(free[None])[0]
        return free

    def carried_over(self, other: "Model", free: Floats) -> Floats:
        """A start from the other's parameters, where it differs only in its bands."""
        start = np.full(self.layout.size, MIGRANT_TOTAL[0])
        start[: self.layout.rate + 1] = free[: self.layout.rate + 1]
        for band in set(self.layout.bands) & set(other.layout.bands):
            start[self.layout.totals(band)] = free[other.layout.totals(band)]
        return start
