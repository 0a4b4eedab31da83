"""Simulated annealing over the graphs with one number of admixed nodes."""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.evidence.frequencies.drift.likelihood import (
    NONE,
    DriftWorkspace,
    Graph,
    Moments,
    minimise,
    new_workspace,
)
from coalkit.evidence.frequencies.drift.linear import WORK_AT_ONCE
from coalkit.evidence.frequencies.drift.moves import Limits, is_allowed, propose, shape_key
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import stop_if_cancelled
from coalkit.runtime.random_numbers import Stream, new_stream, restart, uniform
from coalkit.statistics.tolerances import FLAT


class Found(NamedTuple):
    graph: Graph
    discrepancy: float
    key: int


class _Memory(NamedTuple):
    parent: Integers
    second: Integers
    value: Floats
    discrepancy: Floats
    key: Integers
    """These five are by place among the best graphs so far."""
    tried: Integers
    outcome: Floats
    """The keys of recent fits and their discrepancies, so that a bad graph is not fitted again."""
    weight: Integers


def anneal(
    start: Graph, moments: Moments, limits: Limits, temperatures: Floats, seed: int, kept: int
) -> list[Found]:
    """Take one step at each temperature, in log-likelihood. Return the best graphs, or none if `start` is
    refused."""
    nodes = len(start.parent)
    work = new_workspace(len(moments.noise), int(np.count_nonzero(start.second != NONE)))
    graph, trial = (Graph(start.parent.copy(), start.second.copy(), start.value.copy()) for _ in range(2))
    remembered = 2 * len(temperatures) + 1
    memory = _Memory(
        np.zeros((kept, nodes), dtype=np.int64),
        np.zeros((kept, nodes), dtype=np.int64),
        np.zeros((kept, nodes)),
        np.full(kept, math.inf),
        np.zeros(kept, dtype=np.int64),
        np.zeros(remembered, dtype=np.int64),
        np.zeros(remembered),
        np.zeros(nodes, dtype=np.int64),
    )
    stream = new_stream()
    for part, some in enumerate(
        np.array_split(temperatures, 1 + int(len(temperatures) * nodes**3 / WORK_AT_ONCE))
    ):
        stop_if_cancelled()
        _walk(graph, trial, moments, limits, work, memory, some, stream, seed, part)
    return [
        Found(
            Graph(memory.parent[place], memory.second[place], memory.value[place]),
            float(memory.discrepancy[place]),
            int(memory.key[place]),
        )
        for place in np.argsort(memory.discrepancy, kind="stable")
        if memory.discrepancy[place] < math.inf
    ]


@lean_kernel
def _copy(source: Graph, target: Graph) -> None:
    for node in range(len(source.parent)):
        target.parent[node], target.second[node] = source.parent[node], source.second[node]
        target.value[node] = source.value[node]


@lean_kernel
def _keep(graph: Graph, discrepancy: float, key: int, memory: _Memory) -> None:
    """In the place of the same graph, or else of the worst."""
    place = 0
    for other in range(len(memory.key)):
        if memory.key[other] == key:
            place = other
            break
        if memory.discrepancy[other] > memory.discrepancy[place]:
            place = other
    if discrepancy < memory.discrepancy[place]:
        memory.discrepancy[place], memory.key[place] = discrepancy, key
        for node in range(len(graph.parent)):
            memory.parent[place, node], memory.second[place, node] = graph.parent[node], graph.second[node]
            memory.value[place, node] = graph.value[node]


@kernel
def _walk(
    graph: Graph,
    trial: Graph,
    moments: Moments,
    limits: Limits,
    work: DriftWorkspace,
    memory: _Memory,
    temperatures: Floats,
    stream: Stream,
    seed: int,
    part: int,
) -> None:
    graph, trial, moments = by_reference(graph), by_reference(trial), by_reference(moments)
    limits, work, memory = by_reference(limits), by_reference(work), by_reference(memory)
    restart(stream, seed, part)
    current = math.inf
    # The first step only fits the start.
    for step in range(len(temperatures) + 1):
        _copy(graph, trial)
        if (step and not propose(trial, limits, stream)) or not is_allowed(trial, limits, work):
            continue
        bound = (
            current - temperatures[step - 1] * math.log(1.0 - uniform(stream)) / moments.scale
            if step
            else current
        )
        key = shape_key(trial, work, memory.weight)
        slot = abs(key) % len(memory.tried)
        if memory.tried[slot] == key and memory.outcome[slot] > bound:
            continue
        value = minimise(trial, moments, work, FLAT / moments.scale, bound)
        memory.tried[slot], memory.outcome[slot] = key, value
        _keep(trial, value, key, memory)
        if value < bound:
            current = value
            _copy(trial, graph)
