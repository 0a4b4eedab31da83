"""What the chains of one run share, and how a chain's state becomes the arrays that kernels work on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.analyses.demography.chain import TUNED, Chain, Layout, Priors, Saved, Schedule, Values
from coalkit.analyses.demography.curve import Curve
from coalkit.analyses.demography.histories import SizeHistory
from coalkit.analyses.demography.loci import LocusData
from coalkit.analyses.demography.moves.regraft import new_parsimony, pack_tips
from coalkit.analyses.demography.moves.skygrid import CELL_ROWS
from coalkit.analyses.demography.mutations import Mutations, new_tracing
from coalkit.analyses.demography.sampler import LOCUS_COLUMNS, Data, Workspace
from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import Genealogy
from coalkit.phylogeny.pruning import new_partials
from coalkit.phylogeny.sites import ANY_BASE

# Streams are a cache line apart, because different threads write to them.
_STREAM_WORDS = 8


class State(NamedTuple):
    """All that a chain needs to go on. The loci's genealogies lie end to end, each numbered from 0."""

    parent: Integers
    children: Integers
    time: Floats
    parameters: Floats
    widths: Floats


@dataclass(frozen=True, eq=False)
class Rates:
    """What is known of the rates of substitution."""

    clock: float | None = 1.0
    """None if it is estimated."""
    loci: Sequence[float] | None = (1.0,)
    """Relative to the clock; None if they are estimated."""
    reference: int | None = None
    """The locus whose rate is the clock's. By default that is the loci's mean."""


@dataclass(frozen=True, eq=False)
class Model:
    loci: Sequence[LocusData]
    history: SizeHistory
    rates: Rates
    rate_table: Floats
    priors: Priors
    schedule: Schedule

    @property
    def categories(self) -> int:
        return self.rate_table.shape[1]

    @cached_property
    def layout(self) -> Layout:
        subsets = [locus.sites.subsets() for locus in self.loci]
        loci = np.arange(len(self.loci))
        weights = np.ones(len(loci)) if self.rates.reference is None else loci == self.rates.reference
        return Layout(
            node_starts=np.cumsum([0, *(2 * len(locus.names) - 1 for locus in self.loci)]),
            subset_starts=np.cumsum([0, *map(len, subsets)]),
            inheritance=np.array([locus.inheritance for locus in self.loci]),
            dated=np.array([locus.age_ranges.any() for locus in self.loci]),
            rate_weights=weights / weights.sum(),
            tip_ranges=np.vstack(
                [np.pad(locus.age_ranges, ((0, len(locus.names) - 1), (0, 0))) for locus in self.loci]
            ),
            frequencies=np.array([subset.frequencies() for each in subsets for subset in each]),
            subset_sizes=np.array([subset.weights.sum() for each in subsets for subset in each]),
        )

    @cached_property
    def data(self) -> Data:
        sites = [locus.sites for locus in self.loci]
        patterns, bounds = (max(len(getattr(each, name)) for each in sites) for name in ("weights", "bounds"))

        def widened(array: NDArray[Any], width: int, value: int = 0) -> NDArray[Any]:
            padding = [(0, 0)] * (array.ndim - 1) + [(0, width - array.shape[-1])]
            return np.pad(array, padding, constant_values=value)

        return Data(
            masks=np.vstack([widened(each.masks, patterns, ANY_BASE) for each in sites]),
            sets=pack_tips(sites),
            weights=np.array([widened(each.weights, patterns) for each in sites]),
            bounds=np.array([widened(each.bounds, bounds) for each in sites]),
            rate_table=np.array(self.rate_table),
        )

    @cached_property
    def _ends(self) -> Integers:
        loci, subsets = len(self.loci), int(self.layout.subset_starts[-1])
        return np.cumsum(Values._make([loci, len(self.history.knots), 1, 1, 1, loci, subsets, subsets]))

    @property
    def num_parameters(self) -> int:
        return int(self._ends[-1])

    @property
    def num_columns(self) -> int:
        """Of the trace."""
        return self.num_parameters + LOCUS_COLUMNS * len(self.loci)

    def values(self, parameters: Floats) -> Values:
        """Views of the parameters, which lie along the last axis."""
        return Values._make(np.split(parameters, self._ends, axis=-1)[:-1])

    def locus_column(self, trace: Floats, column: int) -> Floats:
        """One of the trace's `LOCUS_COLUMNS`, with the loci along the last axis."""
        return trace[..., self.num_parameters + column :: LOCUS_COLUMNS]

    def nodes_of(self, locus: int) -> slice:
        return slice(*self.layout.node_starts[locus : locus + 2])

    def __getstate__(self) -> dict[str, object]:
        # A cluster may hand arrays back read-only, and kernels would be compiled afresh for those.
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}


def new_state(model: Model, trees: Sequence[Genealogy], parameters: Floats) -> State:
    widths = np.array([[1 / math.sqrt(len(locus.names))] * TUNED for locus in model.loci])
    parent, children, time = map(np.concatenate, zip(*trees, strict=True))
    return State(parent, children, time, parameters, widths)


def new_chain(model: Model, start: State, seed: Sequence[int]) -> tuple[Chain, State]:
    """A chain, and the copy of the state that it will change."""
    state, layout, loci = State._make(np.array(array) for array in start), model.layout, len(model.loci)
    values, nodes, cells = model.values(state.parameters), len(state.time), len(model.history.knots)
    order = np.concatenate(
        [np.argsort(state.time[model.nodes_of(locus)], kind="stable") for locus in range(loci)]
    )
    streams = np.random.SeedSequence(seed).generate_state((loci + 1) * _STREAM_WORDS, np.uint64)
    chain = Chain(
        layout=layout,
        priors=model.priors,
        schedule=model.schedule,
        parameters=state.parameters,
        values=values,
        curve=Curve(
            np.array(model.history.knots), values.sizes, values.growth, np.zeros(cells), np.zeros(cells)
        ),
        trees=Genealogy(state.parent, state.children, state.time),
        clocks=np.zeros(nodes),
        order=order,
        mutations=Mutations(
            counts=np.zeros(nodes),
            exposure=np.zeros(nodes),
            totals=np.zeros((len(layout.subset_sizes), 2)),
            targets=np.zeros((nodes, np.diff(layout.subset_starts).max(), 2)),
        ),
        widths=state.widths,
        streams=streams.astype(np.uint64).reshape(loci + 1, _STREAM_WORDS),
        saved=Saved(np.zeros(model.num_parameters), np.zeros(nodes), np.zeros(nodes), np.zeros_like(order)),
        scratch=np.zeros(nodes),
        cells=np.zeros((CELL_ROWS, cells)),
        tallies=np.zeros((2, len(layout.subset_sizes))),
        scores=np.zeros((2, loci)),
    )
    return chain, state


def new_workspace(model: Model) -> Workspace:
    data, tips = model.data, max(len(locus.names) for locus in model.loci)
    patterns = data.weights.shape[1]
    return Workspace(
        partials=new_partials(data.masks[:tips], data.bounds.shape[1] - 1, model.categories),
        tracing=new_tracing(tips, patterns, model.categories),
        parsimony=new_parsimony(tips, data.sets.shape[1]),
        loaded=np.full(1, -1),
    )
