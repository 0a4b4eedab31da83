"""Runs one chain for a stretch of iterations. This is the task that threads and clusters are given."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.analyses.demography.mcmc.chain import Chain, ChainState, new_chain
from coalkit.analyses.demography.mcmc.sampler import LocusWorkspace, Task, advance, new_workspace
from coalkit.analyses.demography.mcmc.schedule import Schedule, seconds_per_iteration, seconds_per_locus
from coalkit.analyses.demography.model.specification import DemographicModel
from coalkit.arrays import Floats, Integers
from coalkit.runtime.parallel import Workers, stop_if_cancelled

_SECONDS_PER_CALL = 0.05
# Handing a thread less than this costs more than it saves.
_LEAST_SECONDS_PER_PART = 0.0005


class ChainRecord(NamedTuple):
    """What one chain has recorded, at the multiples of the run's two strides."""

    trace: Floats
    """The parameters and each locus's columns, shaped (draws, columns)."""
    parents: Integers
    times: Floats
    """Sampled genealogies, each array shaped (trees, nodes)."""


class Strides(NamedTuple):
    draws: int
    trees: int


class Segment(NamedTuple):
    state: ChainState
    first: int
    last: int
    strides: Strides
    seed: Sequence[int]
    threads: int = 1
    """How many may share out the loci. The result does not depend on it."""


def run_segment(model: DemographicModel, segment: Segment) -> tuple[ChainState, ChainRecord]:
    state = ChainState._make(np.array(array) for array in segment.state)
    chain = new_chain(model, state, segment.seed)
    first, last, strides = segment.first, segment.last, segment.strides
    parts = {loci: new_workspace(model) for loci in _share_loci(model, segment.threads)}
    trace = np.empty((last - first, model.num_columns))
    trees = (last // strides.trees - first // strides.trees, len(state.time))
    parents, times = np.empty(trees, np.int32), np.empty(trees)
    _iterate(chain._replace(schedule=Schedule()), parts, first, trace[:1])
    done, per_call = first, int(_SECONDS_PER_CALL / seconds_per_iteration(model)) + 1
    while done < last:
        stop_if_cancelled()
        until = min(done + per_call, last, (done // strides.trees + 1) * strides.trees)
        _iterate(chain, parts, done, trace[done - first : until - first])
        done = until
        if done % strides.trees == 0:
            row = done // strides.trees - first // strides.trees - 1
            parents[row], times[row] = state.parent, state.time
    return state, ChainRecord(trace[-(first + 1) % strides.draws :: strides.draws], parents, times)


def _share_loci(model: DemographicModel, threads: int) -> list[tuple[int, int]]:
    """Runs of loci of about equal cost."""
    ends = np.cumsum([0, *seconds_per_locus(model)])
    parts = max(min(threads, int(ends[-1] / _LEAST_SECONDS_PER_PART)), 1)
    cuts = abs(ends[:, None] - np.linspace(0, ends[-1], parts + 1)).argmin(axis=0)
    return list(itertools.pairwise(np.unique(cuts).tolist()))


def _iterate(chain: Chain, parts: dict[tuple[int, int], LocusWorkspace], done: int, trace: Floats) -> None:
    """`parts` gives each run of loci its working space."""
    loci, first_space = next(iter(parts.items()))
    if len(parts) == 1:
        advance(chain, first_space, Task(done, *loci, joint=True), trace)
        return
    for iteration, row in enumerate(trace[:, None], done):
        advance(chain, first_space, Task(iteration, 0, 0, joint=True), row)
        calls = [(chain, space, Task(iteration, *loci, joint=False), row) for loci, space in parts.items()]
        list(Workers().map_here(lambda call: advance(*call), calls))
        row[0, : len(chain.parameters)] = chain.parameters
