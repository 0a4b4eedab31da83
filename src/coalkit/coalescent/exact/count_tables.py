"""Sparse tables of weights over count vectors: polynomials with one variable for each branch.

A key packs the coalescences on each branch into bit fields, so multiplying terms adds their keys.
Tables lie end to end, and only the last one is open for adding to.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import from_log, from_plain, plus, times
from coalkit.runtime.compilation.jit import lean_kernel, unsigned_indices

KEY_BITS = 62
FEWEST_DENSE_PRODUCTS = 48
MOST_CELLS_PER_PRODUCT = 4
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
    dense: Floats
    """Zeros, as many as the slots, in which `add_whole_product` sums its terms."""
    state: NDArray[np.void]
    field_shift: Integers
    """Where each branch's bit field starts in a key, shaped (branches + 1,)."""
    above: Integers
    """A mask of the fields of each branch's ancestors, shaped (branches,)."""


def new_count_tables(capacity: int, branches: int) -> CountTables:
    """`capacity` must be a power of two."""
    return CountTables(
        start=np.empty(capacity + 2, dtype=np.int64),
        log_scale=np.empty(capacity + 1),
        key=np.empty(capacity, dtype=np.int64),
        weight=np.empty(capacity),
        slot=np.zeros(2 * capacity, dtype=np.int64),
        dense=np.zeros(2 * capacity),
        state=np.zeros(1, dtype=STATE),
        field_shift=np.empty(branches + 1, dtype=np.int64),
        above=np.empty(branches, dtype=np.int64),
    )


@lean_kernel
@unsigned_indices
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
@unsigned_indices
def count_on(tables: CountTables, key: int, branch: int) -> int:
    return (key & ((1 << tables.field_shift[branch + 1]) - 1)) >> tables.field_shift[branch]


@lean_kernel
@unsigned_indices
def _factor(tables: CountTables, log_factor: float) -> float:
    """`log_factor` relative to the open table's scale, which its first term sets."""
    table = tables.state[0]["num_tables"]
    if tables.log_scale[table] == -math.inf:
        tables.log_scale[table] = log_factor
    return from_log(log_factor - tables.log_scale[table], tables.state[0]["logarithmic"])


@lean_kernel
@unsigned_indices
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
@unsigned_indices
def add_table(tables: CountTables, table: int, added_key: int, log_factor: float) -> None:
    _add_terms(tables, table, added_key, _factor(tables, tables.log_scale[table] + log_factor))


@lean_kernel
@unsigned_indices
def add_product(tables: CountTables, one: int, other: int, completes_on: int) -> None:
    """Add the product of two tables. Given a branch, `one` stands for its rate of completing there."""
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
@unsigned_indices
def add_whole_product(tables: CountTables, one: int, other: int) -> None:
    """Make the open table, which must be empty and takes nothing more, the product of two others.

    With few branches the keys can index an array. The terms then come out in order, so in the next
    product they lie in runs of consecutive keys, which suit vector instructions.
    """
    state, start, keys, dense = tables.state[0], tables.start, tables.key, tables.dense
    if start[one + 1] - start[one] > start[other + 1] - start[other]:
        one, other = other, one
    products = (start[one + 1] - start[one]) * (start[other + 1] - start[other])
    if state["logarithmic"] or state["multiplier"] != 1 or products < FEWEST_DENSE_PRODUCTS:
        add_product(tables, one, other, -1)
        return
    (one_low, one_high), (other_low, other_high) = _key_range(tables, one), _key_range(tables, other)
    low, high = one_low + other_low, one_high + other_high
    if high - low > MOST_CELLS_PER_PRODUCT * products:
        add_product(tables, one, other, -1)
        return
    tables.log_scale[state["num_tables"]] = tables.log_scale[one] + tables.log_scale[other]
    weights, mask, first = tables.weight, state["slot_key_mask"], start[other]
    while first < start[other + 1]:
        stop, base = first + 1, keys[first] & mask
        while stop < start[other + 1] and keys[stop] & mask == base + stop - first:
            stop += 1
        for term in range(start[one], start[one + 1]):
            factor, source, target = weights[term], np.uint64(first), np.uint64(base + (keys[term] & mask))
            for step in range(np.uint64(stop - first)):
                dense[target + step] += factor * weights[source + step]
        first = stop
    _gather(tables, low, high, keys[start[one]] + keys[start[other]])


@lean_kernel
@unsigned_indices
def _key_range(tables: CountTables, table: int) -> tuple[int, int]:
    """The least and the greatest key, without the root's field."""
    mask = tables.state[0]["slot_key_mask"]
    low, high = mask, 0
    for term in range(np.uint64(tables.start[table]), np.uint64(tables.start[table + 1])):
        key = tables.key[term] & mask
        low, high = key if key < low else low, key if key > high else high
    return low, high


@lean_kernel
@unsigned_indices
def _gather(tables: CountTables, low: int, high: int, some_key: int) -> None:
    """Move the dense terms to the open table. The root brings each to as many coalescences as `some_key`."""
    state, dense, keys, weights = tables.state[0], tables.dense, tables.key, tables.weight
    root, end, coalescences = len(tables.above) - 1, state["end"], 0
    for branch in range(root + 1):
        coalescences += count_on(tables, some_key, branch)
    root_shift, first_field = tables.field_shift[root], (1 << tables.field_shift[1]) - 1
    previous, whole_key = -2, 0
    for key in range(low, high + 1):
        weight = dense[np.uint64(key)]
        if weight == 0.0:
            continue
        dense[np.uint64(key)] = 0.0
        if key == previous + 1 and key & first_field:
            whole_key += 1 - (1 << root_shift)
        else:
            on_root = coalescences
            for branch in range(root):
                on_root -= count_on(tables, key, branch)
            whole_key = key + (on_root << root_shift)
        previous = key
        if end == len(keys):
            state["full"] = True
        else:
            keys[np.uint64(end)], weights[np.uint64(end)] = whole_key, weight
            end += 1
    state["end"] = end


@lean_kernel
@unsigned_indices
def add_coalescence_on(tables: CountTables, table: int, branch: int) -> None:
    """Add the terms of `table` that can take one more coalescence, above all theirs, on `branch`.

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
@unsigned_indices
def integrate_on(tables: CountTables, branch: int) -> None:
    """Divide each term of the open table by its count on `branch`, if it has one."""
    state = tables.state[0]
    for term in range(tables.start[state["num_tables"]], state["end"]):
        count = count_on(tables, tables.key[term], branch)
        if count > 1:
            share = from_plain(1.0 / count, state["logarithmic"])
            tables.weight[term] = times(tables.weight[term], share, state["logarithmic"])


@lean_kernel
@unsigned_indices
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
