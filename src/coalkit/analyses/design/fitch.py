"""The exact accuracy of Fitch parsimony, in time linear in the number of taxa.

All states are alike, so a node's Fitch set matters only through its class: the number of wrong
states in it, plus `states` if it holds the node's true state. Class 0, the empty set, stands for a
subtree without taxa: joining it to a set leaves that set.
"""

import functools
import itertools
from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from coalkit.analyses.design.clade import Shape
from coalkit.analyses.design.scorer import Accuracy
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.runtime.compilation.jit import kernel, lean_kernel


class JoinTable(NamedTuple):
    """Children of classes `first` and `second` give their parent the class `joined` with `chance`."""

    first: Integers
    second: Integers
    joined: Integers
    chance: Floats


class Fitch:
    def __init__(self, shape: Shape, states: int, ambiguous: bool) -> None:
        self.shape = shape
        self.states = states
        self.table = _join_table(states)
        self.memory = np.exp(-shape.length * states / (states - 1))
        """For each branch, the chance that its lower end copies the upper end rather than being redrawn."""
        self.credit = np.zeros(2 * states)
        self.credit[states:] = 1 / np.arange(1, states + 1) if ambiguous else np.arange(states) == 0

    def measure(self, sets: Sequence[Booleans]) -> list[Accuracy]:
        return [Accuracy(min(float(self.inside(kept)[-1] @ self.credit), 1.0)) for kept in sets]

    def flips(self, kept: Booleans, leaves: Integers) -> Floats:
        return self.outside(kept)[leaves, np.where(kept[leaves], 0, self.states)]

    def outside(self, kept: Booleans) -> Floats:
        """The accuracy if a node's set had each class, with `kept` elsewhere, shaped (nodes, classes)."""
        return _outside(self.shape, self.table, self.memory, self.inside(kept), self.credit)

    def inside(self, kept: Booleans) -> Floats:
        """Class chances, judged by the state at the top of each branch, shaped (nodes, classes)."""
        inside = np.zeros((len(self.memory), 2 * self.states))
        inside[np.arange(len(kept)), kept * self.states] = 1
        _fill_inside(self.shape, self.table, self.memory, inside)
        return inside


@functools.cache
def _join_table(states: int) -> JoinTable:
    entries = []
    for first, second in itertools.product(range(2 * states), repeat=2):
        first_holds, first_wrong = divmod(first, states)
        second_holds, second_wrong = divmod(second, states)
        least_shared = max(0, first_wrong + second_wrong - states + 1)
        for shared in range(least_shared, min(first_wrong, second_wrong) + 1):
            ways = comb(first_wrong, shared) * comb(states - 1 - first_wrong, second_wrong - shared)
            if shared or (first_holds and second_holds):
                joined = shared + states * (first_holds & second_holds)
            else:
                joined = first_wrong + second_wrong + states * (first_holds | second_holds)
            entries.append((first, second, joined, ways / comb(states - 1, second_wrong)))
    return JoinTable(*(np.array(column) for column in zip(*entries, strict=True)))


@lean_kernel
def join(table: JoinTable, first: Floats, second: Floats, joined: Floats) -> None:
    """Add to `joined` the classes of a parent whose children have the classes `first` and `second`."""
    for entry in range(len(table.chance)):
        both = table.chance[entry] * first[table.first[entry]] * second[table.second[entry]]
        joined[table.joined[entry]] += both


@lean_kernel
def climb_branch(classes: Floats, memory: float) -> None:
    """Judge a set by the state atop a branch. If that is redrawn, z states hold it with chance z / r."""
    states = len(classes) // 2
    for size in range(1, states):
        without, holding = size, states + size - 1
        moved = (1 - memory) * ((classes[without] + classes[holding]) * size / states - classes[holding])
        classes[holding] += moved
        classes[without] -= moved


@kernel
def _fill_inside(shape: Shape, table: JoinTable, memory: Floats, inside: Floats) -> None:
    for node in range(len(memory)):
        if shape.left[node] >= 0:
            join(table, inside[shape.left[node]], inside[shape.right[node]], inside[node])
        climb_branch(inside[node], memory[node])


@kernel
def _outside(shape: Shape, table: JoinTable, memory: Floats, inside: Floats, credit: Floats) -> Floats:
    """The transposes of `climb_branch` and `join`, from the ancestor down."""
    states = len(credit) // 2
    outside = np.zeros(inside.shape)
    for index in range(len(credit)):
        outside[-1, index] = credit[index]
    for node in range(len(memory) - 1, -1, -1):
        for size in range(1, states):
            without, holding = size, states + size - 1
            gap = (1 - memory[node]) * (outside[node, holding] - outside[node, without])
            outside[node, without] += gap * size / states
            outside[node, holding] -= gap * (states - size) / states
        left, right = shape.left[node], shape.right[node]
        if left >= 0:
            for entry in range(len(table.chance)):
                worth = table.chance[entry] * outside[node, table.joined[entry]]
                outside[left, table.first[entry]] += worth * inside[right, table.second[entry]]
                outside[right, table.second[entry]] += worth * inside[left, table.first[entry]]
    return outside
