"""Maximises a likelihood over branch lengths by bounded quasi-Newton steps.

It starts from the observed information, and so needs a handful of evaluations where a
general-purpose optimiser needs dozens. A search runs hundreds of these fits.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.histories import Likelihood
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import stop_if_cancelled
from coalkit.statistics.tolerances import MOST_STEPS

LONGEST_STEP = 1.5
"""In log length. The quadratic model of a likelihood seldom holds further."""
FLATTEST = 0.02
"""Of the eigenvalues of the correlations, so that a ridge does not send a step to its bound."""
FLATTEST_UNCHECKED = 0.3
"""Among many lengths, noise makes some directions look flat, and a step would overshoot along them."""
CAUTION = 0.7
"""Far from its draws, a sampled likelihood can be climbed through its noise alone: in k coordinates, by about
sqrt(k) standard errors. So a step must gain this share of that for the error that it adds."""


class Coordinates(Protocol):
    """Bounded coordinates, roughly logarithmic, for the lengths that may change."""

    start: Floats
    low: Floats
    high: Floats

    def lengths(self, point: Floats) -> Floats: ...

    def jacobian(self, point: Floats) -> Floats:
        """The derivative of each length (rows) in each coordinate."""
        ...


class FreeLengths:
    """log(length + offset), so that a length can reach its lower bound in a few steps and leave it again."""

    def __init__(
        self,
        length: Floats,
        free: Integers,
        offset: Floats,
        shortest: Floats | float,
        longest: Floats | float,
    ) -> None:
        self._length, self._free, self._offset, self._bounds = length, free, offset[free], (shortest, longest)
        self.low, self.high = np.log(shortest + self._offset), np.log(longest + self._offset)
        self.start = np.clip(np.log(length[free] + self._offset), self.low, self.high)

    def lengths(self, point: Floats) -> Floats:
        length = self._length.copy()
        length[self._free] = np.minimum(
            np.maximum(np.exp(point) - self._offset, self._bounds[0]), self._bounds[1]
        )
        return length

    def jacobian(self, point: Floats) -> Floats:
        jacobian = np.zeros((len(self._length), len(point)))
        jacobian[self._free, np.arange(len(point))] = np.exp(point)
        return jacobian


class ClockHeights:
    """The log of the root's height, and of each other inner node's height as a share of its parent's."""

    def __init__(self, tree: PopulationTree, shortest: float, longest: float) -> None:
        self._parent, self._shortest = tree.parent, shortest
        tips, inner = tree.num_populations, tree.num_populations - 1
        self._at_or_above = np.zeros((len(tree.parent), inner))
        self._at_or_above[tips:] = np.eye(inner)
        for node in reversed(tree.inner_branches()):
            self._at_or_above[node] += self._at_or_above[tree.parent[node]]
        self._is_inner = np.arange(len(tree.parent)) >= tips
        height = np.zeros(len(tree.parent))
        for node, children in tree.children().items():
            mean = np.mean([height[child] + tree.length[child] for child in children])
            height[node] = max(mean, *height[list(children)], 1e-4)
        self.low, self.high = np.full(inner, -12.0), np.append(np.zeros(inner - 1), np.log(longest))
        above = np.append(height[tree.parent[tips:-1]], 1.0)
        self.start = np.clip(np.log(height[tips:] / above), self.low, self.high)

    def _heights(self, point: Floats) -> Floats:
        return np.exp(self._at_or_above @ point) * self._is_inner

    def lengths(self, point: Floats) -> Floats:
        height = self._heights(point)
        return np.append(np.maximum(height[self._parent[:-1]] - height[:-1], self._shortest), np.inf)

    def jacobian(self, point: Floats) -> Floats:
        of_heights = self._heights(point)[:, None] * self._at_or_above
        return of_heights[self._parent] - of_heights


class Optimum(NamedTuple):
    length: Floats
    likelihood: Likelihood
    gain: float
    is_at_top: bool
    """Whether one more step would gain nothing, and the draws still speak about as well as at the start."""


def maximise(
    objective: Callable[[Floats], Likelihood],
    count: Floats,
    coordinates: Coordinates,
    first: Likelihood,
    reach: Floats | float,
    tolerance: float,
) -> Optimum:
    """`first` is the likelihood at the start, with information. No coordinate moves further than `reach`."""

    def value(likelihood: Likelihood) -> float:
        return float(count @ (likelihood.log_probability - likelihood.correction))

    def price_of_noise(likelihood: Likelihood) -> float:
        return CAUTION * math.sqrt(len(coordinates.start)) * likelihood.standard_error(count)

    point, current = coordinates.start, first
    low, high = np.maximum(coordinates.low, point - reach), np.minimum(coordinates.high, point + reach)
    gradient, curvature = _quadratic(count, coordinates, first)
    for _ in range(MOST_STEPS):
        stop_if_cancelled()
        step = _bounded_step(
            curvature,
            gradient,
            np.clip(low - point, -LONGEST_STEP, 0),
            np.clip(high - point, 0, LONGEST_STEP),
        )
        while 2 * tolerance < (slope := step @ gradient) < np.inf:
            trial = objective(coordinates.lengths(point + step))
            gain = value(trial) - value(current) - max(price_of_noise(trial) - price_of_noise(current), 0)
            if gain > 0.05 * slope:
                break
            step = step * (np.clip(slope / (2 * (slope - gain)), 0.1, 0.5) if np.isfinite(gain) else 0.1)
        else:
            break
        point, current = point + step, trial
        new_gradient = count @ trial.score @ coordinates.jacobian(point)
        curvature = _bfgs_update(curvature, step, gradient - new_gradient)
        gradient = new_gradient
    step = _bounded_step(curvature, gradient, coordinates.low - point, coordinates.high - point)
    is_in_reach = current.standard_error(count) <= 1.5 * first.standard_error(count) + 0.1
    is_at_top = is_in_reach and _rise(curvature, gradient, step) < 0.1
    return Optimum(coordinates.lengths(point), current, value(current) - value(first), is_at_top)


def newton_step(
    count: Floats, coordinates: Coordinates, first: Likelihood, reach: float
) -> tuple[Floats, float]:
    """The lengths after one step that is not checked, and what it should gain."""
    point = coordinates.start
    gradient, curvature = _quadratic(count, coordinates, first, FLATTEST_UNCHECKED)
    low, high = np.maximum(coordinates.low - point, -reach), np.minimum(coordinates.high - point, reach)
    step = _bounded_step(curvature, gradient, low, high)
    return coordinates.lengths(point + step), _rise(curvature, gradient, step)


def _quadratic(
    count: Floats, coordinates: Coordinates, first: Likelihood, flattest: float = FLATTEST
) -> tuple[Floats, Floats]:
    assert first.information is not None
    jacobian = coordinates.jacobian(coordinates.start)
    gradient = count @ first.score @ jacobian
    moves = jacobian.any(axis=1)
    curvature = jacobian[moves].T @ first.information[moves][:, moves] @ jacobian[moves]
    return gradient, positive_definite(curvature + np.diag(np.maximum(-gradient, 0)), flattest)


def positive_definite(matrix: Floats, flattest: float = FLATTEST) -> Floats:
    """The nearest matrix whose correlations have no eigenvalue below `flattest`."""
    scale = np.sqrt(np.abs(matrix.diagonal()) + 1e-9)
    scales = np.outer(scale, scale)
    values, vectors = np.linalg.eigh(matrix / scales)
    return (vectors * np.maximum(np.abs(values), flattest)) @ vectors.T * scales


def _bounded_step(curvature: Floats, gradient: Floats, low: Floats, high: Floats) -> Floats:
    """Follow Newton's step, holding each coordinate that meets its bound and turning with the rest."""
    step = np.zeros(len(gradient))
    free = np.where(gradient > 0, high, -low) > 1e-12
    for _ in range(8):
        if not free.any():
            break
        direction = np.zeros(len(gradient))
        direction[free] = np.linalg.solve(curvature[free][:, free], (gradient - curvature @ step)[free])
        target = step + direction
        clipped = np.minimum(np.maximum(target, low), high)
        blocked = (clipped != target) & (direction != 0)
        if not blocked.any():
            return target
        if _rise(curvature, gradient, clipped) > _rise(curvature, gradient, step):
            step, free = clipped, free & ~blocked
        else:
            fractions = (clipped - step)[blocked] / direction[blocked]
            step = step + fractions.min() * direction
            free[np.flatnonzero(blocked)[fractions <= fractions.min() + 1e-12]] = False
    return step


def _rise(curvature: Floats, gradient: Floats, step: Floats) -> float:
    return float(step @ (gradient - curvature @ step / 2))


def _bfgs_update(curvature: Floats, step: Floats, fall: Floats) -> Floats:
    """`fall` is the gradient's drop over the step. Powell's damping keeps the result positive definite."""
    expected = curvature @ step
    predicted, seen = step @ expected, step @ fall
    if seen < 0.2 * predicted:
        share = 0.8 * predicted / (predicted - seen)
        fall, seen = share * fall + (1 - share) * expected, 0.2 * predicted
    return curvature + np.outer(fall, fall / seen) - np.outer(expected, expected / predicted)
