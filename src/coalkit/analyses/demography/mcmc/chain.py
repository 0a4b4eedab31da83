"""All that the kernels hold of one chain. The arrays of its loci lie end to end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.analyses.demography.mcmc.mutations import Mutations
from coalkit.analyses.demography.mcmc.schedule import Schedule, plan_moves
from coalkit.analyses.demography.model.curve import Curve
from coalkit.analyses.demography.model.layout import LociLayout
from coalkit.analyses.demography.model.priors import Priors, for_kernels
from coalkit.analyses.demography.model.specification import DemographicModel, Values
from coalkit.arrays import Floats, Integers
from coalkit.phylogeny.genealogy import Genealogy
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream

CELL_ROWS = 7
# Streams are a cache line apart, because different threads write to them.
_STREAM_WORDS = 8


class ChainState(NamedTuple):
    """All that a chain needs to go on. The loci's genealogies lie end to end, each numbered from 0."""

    parent: Integers
    children: Integers
    time: Floats
    parameters: Floats
    widths: Floats
    """The sizes of steps, shaped (loci, tuned moves). Moves of all the loci use the first row."""


class Saved(NamedTuple):
    """What a rejected move of genealogies puts back."""

    time: Floats
    clocks: Floats
    order: Integers


class Chain(NamedTuple):
    layout: LociLayout
    priors: Priors
    schedule: Schedule
    parameters: Floats
    values: Values
    curve: Curve
    trees: Genealogy
    clocks: Floats
    order: Integers
    mutations: Mutations
    widths: Floats
    streams: Stream
    """One row for each locus, and a last for moves of them all."""
    saved: Saved
    saved_parameters: Floats
    scratch: Floats
    cells: Floats
    """Working space for the skygrid, shaped (CELL_ROWS, cells)."""
    tallies: Floats
    """The substitutions seen and expected at each locus or subset, shaped (2, subsets)."""
    scores: Floats
    """Each locus's `score` as it stands and as proposed, shaped (2, loci)."""


class LocusView(NamedTuple):
    """One locus's part of a chain."""

    tree: Genealogy
    curve: Curve
    inheritance: float
    """The locus's share of the gene copies that an autosome has."""
    dated: bool
    """Whether any tip is older than the present."""
    clocks: Floats
    """The curve's reading at each node. Every move expects these up to date, and leaves them so."""
    order: Integers
    """The nodes from young to old, as of the last `sort_nodes`."""
    mutations: Mutations
    rate: float
    """Substitutions per site and unit of time."""
    scratch: Floats
    """Working space, shaped (nodes,)."""
    saved: Saved


def new_chain(model: DemographicModel, state: ChainState, seed: Sequence[int]) -> Chain:
    """The chain changes `state` in place."""
    layout = model.layout
    values = model.values(state.parameters)
    loci, nodes, cells = len(model.loci), len(state.time), len(model.knots)
    orders = [np.argsort(state.time[model.nodes_of(locus)], kind="stable") for locus in range(loci)]
    streams = np.random.SeedSequence(seed).generate_state((loci + 1) * _STREAM_WORDS, np.uint64)
    return Chain(
        layout=layout,
        priors=for_kernels(model.priors),
        schedule=plan_moves(model),
        parameters=state.parameters,
        values=values,
        curve=Curve(np.array(model.knots), values.sizes, values.growth, np.zeros(cells), np.zeros(cells)),
        trees=Genealogy(state.parent, state.children, state.time),
        clocks=np.zeros(nodes),
        order=np.concatenate(orders),
        mutations=Mutations(
            counts=np.zeros(nodes),
            exposure=np.zeros(nodes),
            totals=np.zeros((len(layout.subset_sizes), 2)),
            targets=np.zeros((nodes, np.diff(layout.subset_starts).max(), 2)),
        ),
        widths=state.widths,
        streams=streams.astype(np.uint64).reshape(loci + 1, _STREAM_WORDS),
        saved=Saved(np.zeros(nodes), np.zeros(nodes), np.zeros(nodes, np.int64)),
        saved_parameters=np.zeros(model.num_parameters),
        scratch=np.zeros(nodes),
        cells=np.zeros((CELL_ROWS, cells)),
        tallies=np.zeros((2, len(layout.subset_sizes))),
        scores=np.zeros((2, loci)),
    )


@lean_kernel
def count_loci(chain: Chain) -> int:
    return len(chain.layout.inheritance)


@lean_kernel
def subsets_of(chain: Chain, number: int) -> slice:
    return slice(chain.layout.subset_starts[number], chain.layout.subset_starts[number + 1])


@lean_kernel
def locus_of(chain: Chain, number: int) -> LocusView:
    trees, curve, mutations, saved = chain.trees, chain.curve, chain.mutations, chain.saved
    nodes = slice(chain.layout.node_starts[number], chain.layout.node_starts[number + 1])
    totals = mutations.totals[subsets_of(chain, number)]
    return LocusView(
        Genealogy(trees.parent[nodes], trees.children[nodes], trees.time[nodes]),
        Curve(curve.knots, curve.sizes, curve.growth, curve.log_sizes, curve.clocks),
        chain.layout.inheritance[number],
        chain.layout.dated[number],
        chain.clocks[nodes],
        chain.order[nodes],
        Mutations(mutations.counts[nodes], mutations.exposure[nodes], totals, mutations.targets[nodes]),
        chain.values.clock_rate[0] * chain.values.locus_rates[number],
        chain.scratch[nodes],
        Saved(saved.time[nodes], saved.clocks[nodes], saved.order[nodes]),
    )
