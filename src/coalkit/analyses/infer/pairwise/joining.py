"""From the two lengths of every pair of populations to a rooted tree and its lengths."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.evidence.interface import Unknown
from coalkit.models.constraints import SHORTEST
from coalkit.models.joining import fill_gaps, join_with_outgroup, neighbour_joining, path_lengths
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import reroot
from coalkit.statistics.linear import RIDGE

SHORTEST_VAGUE = 1.0
"""The prior on the root is never stronger than for a pair this far apart."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs that could be fitted, along the first axis, with the fields of their `PairFit`s."""

    num_populations: int
    populations: Integers
    length: Floats
    information: Floats
    influence: Floats
    """Each block's pull on the lengths, shaped (pairs, 2, blocks). It sums to zero over the blocks."""
    unbounded: Booleans
    only_the_sum: Booleans

    def matrix(self, values: Floats, missing: float, sign: int = 1) -> Floats:
        matrix = np.full((self.num_populations, self.num_populations), missing)
        np.fill_diagonal(matrix, 0)
        one, other = self.populations.T
        matrix[one, other], matrix[other, one] = values, sign * values
        return matrix

    def distances(self, length: Floats) -> Floats:
        """Infinite for a pair that was not fitted."""
        return self.matrix(np.maximum(length.sum(axis=1), 0), np.inf)

    @functools.cached_property
    def precision_of_difference(self) -> Floats:
        (one, both), (_, other) = self.information.transpose(1, 2, 0)
        return np.where(self.only_the_sum, 0, (one * other - both**2) / (one + other + 2 * both))


def join(pairs: Pairs, length: Floats, outgroup: int, prefer_middle: bool) -> PopulationTree:
    """Neighbour joining on the sums of `length`, rooted by the outgroup or else by their differences.

    `prefer_middle` adds a weak prior, which decides where the differences are too vague to.
    """
    distance = fill_gaps(pairs.distances(length))
    if outgroup or pairs.only_the_sum.all():
        return join_with_outgroup(distance, outgroup)
    precision = pairs.precision_of_difference
    # Knowing nothing, a pair's ancestor is anywhere between them: the difference has variance distance^2 / 3.
    weight = precision + prefer_middle * 3 / np.maximum(length.sum(axis=1), SHORTEST_VAGUE) ** 2
    return _root_by_differences(neighbour_joining(distance), pairs, weight, precision * (length @ [1, -1]))


def _root_by_differences(
    tree: PopulationTree, pairs: Pairs, weight: Floats, weighted: Floats
) -> PopulationTree:
    """A pair's two lengths differ by as much as its populations' distances from the root do.

    So find the point of the tree whose distances fit those differences best, by weighted least squares.
    """
    weight = pairs.matrix(weight, 0.0)
    laplacian = np.diag(weight.sum(axis=1)) - weight
    target = pairs.matrix(weighted, 0.0, sign=-1).sum(axis=1)
    depth, away = path_lengths(tree)[:-1], 2.0 * _below(tree).T - 1
    slope, curvature = (
        ((target - depth @ laplacian) * away).sum(axis=1),
        (away @ laplacian * away).sum(axis=1),
    )
    height = np.clip(slope / np.maximum(curvature, 1e-12), 0, tree.length[:-1])
    depth = depth + height[:, None] * away
    return reroot(tree, int(((depth @ laplacian - 2 * target) * depth).sum(axis=1).argmin()))


def _below(tree: PopulationTree) -> Booleans:
    """Whether a population is below a branch, shaped (populations, branches)."""
    return tree.membership()[:, :-1] > 0


def _paths(pairs: Pairs, tree: PopulationTree) -> Floats:
    """1 where a branch leads from one of a pair to their ancestor, shaped (pairs, 2, branches)."""
    below = _below(tree)[pairs.populations]
    return (below & ~below[:, ::-1]).astype(float)


def fit_branches(pairs: Pairs, tree: PopulationTree) -> tuple[Floats, Floats]:
    """The lengths that fit the pairs' own best, given their information, and each block's influence on them.

    Neighbour joining's lengths would give a distant, vague pair the same say as a close one.
    """
    paths = _paths(pairs, tree)
    weighted = (pairs.information @ paths).reshape(-1, tree.root).T
    normal, target = weighted @ paths.reshape(-1, tree.root), weighted @ pairs.length.ravel()
    # A length that no pair tells would make this singular.
    normal += np.diag(RIDGE * (normal.diagonal() + 1))
    length, free = np.zeros(tree.root), np.ones(tree.root, dtype=bool)
    while free.any():
        length[:] = 0
        length[free] = np.linalg.solve(normal[np.ix_(free, free)], target[free])
        if length.min() >= 0:
            break
        free[(length * np.sqrt(normal.diagonal())).argmin()] = False
    influence = np.linalg.solve(normal, weighted @ pairs.influence.reshape(weighted.shape[1], -1))
    return np.append(np.maximum(length, SHORTEST), np.inf), np.asarray(influence, dtype=float)


def unknown_branches(pairs: Pairs, tree: PopulationTree) -> dict[int, Unknown]:
    """The branches whose lengths do not follow from those that the pairs tell, each with the reason."""
    paths = _paths(pairs, tree)
    summed = np.where(pairs.only_the_sum[:, None, None], paths + paths[:, ::-1], paths)
    at_root = (tree.left[-1], tree.right[-1])
    unknown = dict.fromkeys(_undetermined(summed[~pairs.unbounded]), Unknown.UNBOUNDED)
    crossed = summed[~pairs.unbounded].sum(axis=0) > 0
    for branch in _undetermined(summed.reshape(-1, tree.root)):
        if branch in at_root and crossed[branch] and pairs.only_the_sum.any():
            unknown[branch] = Unknown.ONLY_THE_SUM
        elif not summed[pairs.unbounded][:, branch].any():
            unknown[branch] = Unknown.NO_PAIR
    return unknown


def _undetermined(equations: Floats) -> Sequence[int]:
    values, vectors = np.linalg.eigh(equations.T @ equations)
    return np.flatnonzero((vectors[:, values < 1e-7] ** 2).sum(axis=1) > 1e-9).tolist()
