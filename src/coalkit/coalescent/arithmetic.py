"""Small numerical pieces that the engines share.

Weights are plain numbers while those stay within floating point's range, and logarithms beyond.
The functions that take `logarithmic` let one kernel serve both; the compiler hoists the test.
"""

import math

from coalkit.arrays import Integers
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import lean_kernel


@lean_kernel
def pairs(lineages: int) -> float:
    return 0.5 * lineages * (lineages - 1)


@lean_kernel
def plus(first: float, second: float, logarithmic: bool) -> float:
    if not logarithmic:
        return first + second
    larger, smaller = (first, second) if first > second else (second, first)
    return larger + math.log1p(math.exp(smaller - larger)) if smaller > larger - 40.0 else larger


@lean_kernel
def times(first: float, second: float, logarithmic: bool) -> float:
    return first + second if logarithmic else first * second


@lean_kernel
def from_plain(value: float, logarithmic: bool) -> float:
    return math.log(value) if logarithmic else value


@lean_kernel
def from_log(value: float, logarithmic: bool) -> float:
    return value if logarithmic else math.exp(value)


@lean_kernel
def to_log(value: float, logarithmic: bool) -> float:
    return value if logarithmic else math.log(value)


@lean_kernel
def to_plain(value: float, logarithmic: bool) -> float:
    return math.exp(value) if logarithmic else value


@lean_kernel
def common_ancestor(tree: PopulationTree, first: int, second: int) -> int:
    """The lowest branch above both. A branch of -1 stands for none."""
    if first < 0:
        return second
    while first != second:
        if first < second:
            first = tree.parent[first]
        else:
            second = tree.parent[second]
    return first


@lean_kernel
def is_within(tree: PopulationTree, branch: int, ancestor: int) -> bool:
    while branch < ancestor:
        branch = tree.parent[branch]
    return branch == ancestor


@lean_kernel
def first_alike(table: Integers, keys: Integers, item: int) -> int:
    """The item in this hash table that has the same key; `item` is added if there is none.

    An empty slot holds -1, and the keys must already be hashed.
    """
    slot = ((keys[item] & 0xFFFFFFFF) * len(table)) >> 32
    while table[slot] >= 0 and keys[table[slot]] != keys[item]:
        slot = slot + 1 if slot + 1 < len(table) else 0
    if table[slot] < 0:
        table[slot] = item
    return table[slot]
