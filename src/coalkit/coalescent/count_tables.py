"""Sparse tables of weights over count vectors: polynomials with one variable for each branch.

A key packs the mergers on each branch into bit fields, so multiplying terms adds their keys.
Tables lie end to end, and only the last one is open for adding to.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import from_log, from_plain, plus, times
from coalkit.jit import lean_kernel

KEY_BITS = 62
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

STATE = np.dtype(
    [
        ("num_tables", np.int64),
        ("end", np.int64),
        ("full", np.bool_),
        ("logarithmic", np.bool_),
        # Added to the positions in `slot`, and raised for each locus, so that slots never need clearing.
        ("stamp", np.int64),
        ("multiplier", np.uint64),
        ("shift", np.uint64),
        ("slot_key_mask", np.int64),
    ],
    align=True,
)


class CountTables(NamedTuple):
    start: Integers
    log_scale: Floats
    key: Integers
    weight: Floats
    slot: Integers
    """A hash table of the open table's positions."""
    state: NDArray[np.void]
    field_shift: Integers
    """By branch, and one more: where its bit field starts."""
    above: Integers
    """By branch: the bits of its ancestors' fields."""


def new_count_tables(capacity: int, branches: int) -> CountTables:
    """`capacity` must be a power of two."""
    return CountTables(
        start=np.empty(capacity + 2, dtype=np.int64),
        log_scale=np.empty(capacity + 1),
        key=np.empty(capacity, dtype=np.int64),
        weight=np.empty(capacity),
        slot=np.zeros(2 * capacity, dtype=np.int64),
        state=np.zeros(1, dtype=STATE),
        field_shift=np.empty(branches + 1, dtype=np.int64),
        above=np.empty(branches, dtype=np.int64),
    )


@lean_kernel
def clear_tables(tables: CountTables, logarithmic: bool) -> None:
    """Leave only the constant 1, given the fields."""
    state = tables.state[0]
    state["stamp"] += state["end"] + 1
    state["num_tables"], state["end"], state["full"], state["logarithmic"] = 1, 1, False, logarithmic
    tables.start[0], tables.start[1], tables.log_scale[0], tables.log_scale[1] = 0, 1, 0.0, -math.inf
    tables.key[0], tables.weight[0] = 0, from_plain(1.0, logarithmic)
    # Within one table the root's count follows from the rest. If those are few, they are their own hash.
    bits = tables.field_shift[len(tables.above) - 1]
    state["slot_key_mask"], state["multiplier"], state["shift"] = (1 << bits) - 1, 1, 0
    if 1 << bits > len(tables.slot):
        state["multiplier"], state["shift"] = _GOLDEN, 64 - int(math.log2(len(tables.slot)) + 0.5)


@lean_kernel
def count_on(tables: CountTables, key: int, branch: int) -> int:
    return (key & ((1 << tables.field_shift[branch + 1]) - 1)) >> tables.field_shift[branch]


@lean_kernel
def _factor(tables: CountTables, log_factor: float) -> float:
    """`log_factor` relative to the open table's scale, which its first term sets."""
    table = tables.state[0]["num_tables"]
    if tables.log_scale[table] == -math.inf:
        tables.log_scale[table] = log_factor
    return from_log(log_factor - tables.log_scale[table], tables.state[0]["logarithmic"])


@lean_kernel
def _add_terms(tables: CountTables, table: int, added_key: int, factor: float) -> None:
    state, keys, weights, slots = tables.state[0], tables.key, tables.weight, tables.slot
    first, stop, end = tables.start[table], tables.start[table + 1], state["end"]
    if end + stop - first > len(keys):
        state["full"] = True
        return
    stamp, logarithmic = state["stamp"], state["logarithmic"]
    opened = stamp + tables.start[state["num_tables"]]
    mask, multiplier, shift = state["slot_key_mask"], state["multiplier"], state["shift"]
    for source in range(np.uint64(first), np.uint64(stop)):
        key, weight = keys[source] + added_key, times(weights[source], factor, logarithmic)
        slot = (np.uint64(key & mask) * multiplier) >> shift
        while slots[slot] >= opened and keys[np.uint64(slots[slot] - stamp)] != key:
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        if slots[slot] >= opened:
            target = np.uint64(slots[slot] - stamp)
            weights[target] = plus(weights[target], weight, logarithmic)
        else:
            slots[slot], keys[end], weights[end] = stamp + end, key, weight
            end += 1
    state["end"] = end


@lean_kernel
def add_table(tables: CountTables, table: int, added_key: int, log_factor: float) -> None:
    _add_terms(tables, table, added_key, _factor(tables, tables.log_scale[table] + log_factor))


@lean_kernel
def add_product(tables: CountTables, one: int, other: int, completes_on: int) -> None:
    """Add the product of two tables. Given a branch, `one` stands for its rate of completing there."""
    if (
        completes_on < 0
        and tables.start[one + 1] - tables.start[one] > tables.start[other + 1] - tables.start[other]
    ):
        one, other = other, one
    logarithmic = tables.state[0]["logarithmic"]
    factor = _factor(tables, tables.log_scale[one] + tables.log_scale[other])
    for term in range(tables.start[one], tables.start[one + 1]):
        key, weight = tables.key[term], times(tables.weight[term], factor, logarithmic)
        if completes_on >= 0:
            count = count_on(tables, key, completes_on)
            if count == 0 or key & tables.above[completes_on]:
                continue
            weight = times(weight, from_plain(float(count), logarithmic), logarithmic)
        _add_terms(tables, other, key, weight)


@lean_kernel
def add_merger_on(tables: CountTables, table: int, branch: int) -> None:
    """Add the terms of `table` that can take one more merger, above all theirs, on `branch`.

    Each branch gives different keys, so nothing needs looking up.
    """
    state = tables.state[0]
    end, logarithmic = state["end"], state["logarithmic"]
    if end + tables.start[table + 1] - tables.start[table] > len(tables.key):
        state["full"] = True
        return
    tables.log_scale[state["num_tables"]] = tables.log_scale[table]
    for term in range(tables.start[table], tables.start[table + 1]):
        if tables.key[term] & tables.above[branch] == 0:
            tables.key[end] = key = tables.key[term] + (1 << tables.field_shift[branch])
            share = from_plain(1.0 / count_on(tables, key, branch), logarithmic)
            tables.weight[end] = times(tables.weight[term], share, logarithmic)
            end += 1
    state["end"] = end


@lean_kernel
def integrate_on(tables: CountTables, branch: int) -> None:
    """Divide each term of the open table by its count on `branch`, if it has one."""
    state = tables.state[0]
    for term in range(tables.start[state["num_tables"]], state["end"]):
        count = count_on(tables, tables.key[term], branch)
        if count > 1:
            share = from_plain(1.0 / count, state["logarithmic"])
            tables.weight[term] = times(tables.weight[term], share, state["logarithmic"])


@lean_kernel
def close_table(tables: CountTables) -> int:
    """Return its number. After `full` is set, the tables are wrong but stay safe to use."""
    state = tables.state[0]
    table = state["num_tables"]
    if table + 2 >= len(tables.log_scale):
        state["full"] = True
        return 0
    largest = 0.0
    for term in range(tables.start[table], 0 if state["logarithmic"] else state["end"]):
        largest = tables.weight[term] if tables.weight[term] > largest else largest
    if largest > 1e10 or 0.0 < largest < 1e-10:
        tables.log_scale[table] += math.log(largest)
        for term in range(tables.start[table], state["end"]):
            tables.weight[term] /= largest
    state["num_tables"] += 1
    tables.start[table + 1], tables.log_scale[table + 1] = state["end"], -math.inf
    return table
