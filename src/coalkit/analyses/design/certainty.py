"""Two-state marginal likelihood, through the distribution of |P(0 | leaves) - P(1 | leaves)|.

That certainty is 1 at a leaf, and accuracy is (1 + its mean at the ancestor) / 2. Its distribution
doubles in size with each taxon. Merging neighbouring atoms can only lose information, and spreading
them can only add some, so the two give bounds (as Tal and Vardy bound polar codes).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.analyses.design.clade import Shape
from coalkit.analyses.design.scorer import Accuracy
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.runtime.compilation.jit import kernel

# A join costs the square of the number of bins, so larger trees get fewer.
_MEASURE_WORK, _MEASURE_BINS = 2e7, (48, 512)
_SEARCH_WORK, _SEARCH_BINS = 5e7, (12, 128)


class Atoms(NamedTuple):
    certainty: Floats
    weight: Floats

    def after_branch(self, length: float) -> "Atoms":
        return Atoms(self.certainty * math.exp(-2 * length), self.weight)

    def accuracy(self) -> float:
        return min((1 + float(self.certainty @ self.weight)) / 2, 1.0)


LEAF = Atoms(np.ones(1), np.ones(1))
NO_TAXA = Atoms(np.zeros(1), np.ones(1))


class BoundedMarginal:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._search_bins = int(np.clip(math.sqrt(_SEARCH_WORK) / shape.num_leaves, *_SEARCH_BINS))

    def measure(self, sets: Sequence[Booleans]) -> list[Accuracy]:
        measured = []
        for kept in sets:
            bins = int(np.clip(math.sqrt(_MEASURE_WORK / kept.sum()), *_MEASURE_BINS))
            lower, upper = (self._inside(kept, bins, spread)[-1].accuracy() for spread in (False, True))
            measured.append(Accuracy((lower + upper) / 2, abs(upper - lower) / 2, "bound"))
        return measured

    def flips(self, kept: Booleans, leaves: Integers) -> Floats:
        """A lower bound on the accuracy after each leaf's flip, from recomputing the path above it."""
        left, right, parent, length = (array.tolist() for array in self._shape)
        inside = self._inside(kept, self._search_bins, spread=False)
        scores = []
        for node in leaves.tolist():
            atoms = NO_TAXA if kept[node] else LEAF.after_branch(length[node])
            while parent[node] >= 0:
                sibling = left[parent[node]] + right[parent[node]] - node
                node = parent[node]
                atoms = _coarse_join(atoms, inside[sibling], length[node], self._search_bins, spread=False)
            scores.append(atoms.accuracy())
        return np.array(scores)

    def _inside(self, kept: Booleans, bins: int, spread: bool) -> list[Atoms]:
        length = self._shape.length.tolist()
        inside = [LEAF.after_branch(length[leaf]) if kept[leaf] else NO_TAXA for leaf in range(len(kept))]
        for node, left, right in self._shape.joins():
            inside.append(_coarse_join(inside[left], inside[right], length[node], bins, spread))
        return inside


def _coarse_join(first: Atoms, second: Atoms, length: float, bins: int, spread: bool) -> Atoms:
    joined = join_atoms(first, second)
    if joined is NO_TAXA:
        return joined
    if len(joined.weight) > bins + 1:
        joined = Atoms(*_coarsen(joined, bins, spread))
    return joined.after_branch(length)


def join_atoms(first: Atoms, second: Atoms) -> Atoms:
    if first is NO_TAXA or second is NO_TAXA:
        return second if first is NO_TAXA else first
    return Atoms(*_join(first, second))


@kernel
def _join(first: Atoms, second: Atoms) -> Floats:
    """Certainties and weights, shaped (2, atoms), as the subtrees favour the same state or opposite ones."""
    size = len(second.weight)
    joined = np.empty((2, 2 * size * len(first.weight)))
    certainty, weight = joined[0], joined[1]
    for row in range(2 * len(first.weight)):
        x = first.certainty[row // 2] * (1 - 2 * (row % 2))
        for column in range(size):
            y = second.certainty[column]
            certainty[row * size + column] = min(abs(x + y) / max(1 + x * y, 1e-300), 1.0)
            weight[row * size + column] = first.weight[row // 2] * second.weight[column] * (1 + x * y) / 2
    return joined


@kernel
def _coarsen(atoms: Atoms, bins: int, spread: bool) -> Floats:
    """Merge each bin to its mean or, if `spread`, move its weight to its edges, keeping the mean.

    Bins are equal in sqrt(1 - x / largest x): narrow among near certainties, where atoms crowd.
    """
    largest = 1e-300
    for value in atoms.certainty:
        largest = max(largest, value)
    # Finding the bins vectorises, as long as it is kept apart from filling them.
    bin_of, scale = np.empty(len(atoms.weight), np.int32), 1 / largest
    for atom in range(len(bin_of)):
        bin_of[atom] = np.int32(bins * math.sqrt(max(1 - atoms.certainty[atom] * scale, 0.0)))
    mass, moment = np.zeros(bins), np.zeros(bins)
    for atom in range(len(atoms.weight)):
        index = min(bin_of[atom], bins - 1)
        mass[index] += atoms.weight[atom]
        moment[index] += atoms.weight[atom] * atoms.certainty[atom]
    coarse = np.zeros((2, bins + 1))
    certainty, weight = coarse[0], coarse[1]
    for index in range(bins):
        if spread:
            high, low = largest * (1 - (index / bins) ** 2), largest * (1 - ((index + 1) / bins) ** 2)
            to_high = min(max((moment[index] - mass[index] * low) / (high - low), 0.0), mass[index])
            certainty[index], certainty[index + 1] = high, low
            weight[index] += to_high
            weight[index + 1] += mass[index] - to_high
        elif mass[index] > 1e-300:
            certainty[index], weight[index] = min(moment[index] / mass[index], 1.0), mass[index]
    return coarse
