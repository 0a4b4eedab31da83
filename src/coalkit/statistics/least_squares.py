"""Nonlinear least squares, by Gauss-Newton steps."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from coalkit.arrays import Floats
from coalkit.statistics.tolerances import FINE_TOLERANCE, HALVINGS

Slopes: TypeAlias = Floats | sparse.csr_array
"""Shaped (residuals, parameters)."""
Residuals = Callable[[Floats], tuple[Floats, Slopes]]
"""From parameters to residuals in standard errors, and their slopes."""

MOST_STEPS = 200
"""This only ends a search that creeps along a ridge."""
LONGEST_STEP = 2.0
"""The parameters are logarithms or standard normals, for which slopes say little about longer steps."""


def scaled(factors: Floats, slopes: Slopes) -> Slopes:
    """With a factor for each row."""
    if isinstance(slopes, np.ndarray):
        return factors[:, None] * slopes
    values = slopes.data * factors.repeat(np.diff(slopes.indptr))
    # SciPy sorts the entries of a row in place, so two arrays must not share their columns.
    return sparse.csr_array((values, slopes.indices.copy(), slopes.indptr.copy()), shape=slopes.shape)


def stacked(*rows: Slopes) -> Slopes:
    return np.vstack(rows) if isinstance(rows[0], np.ndarray) else sparse.vstack(rows, format="csr")


def least_squares(residuals: Residuals, start: Floats) -> Floats:
    """The parameters at the minimum. Priors among the residuals must identify every one of them.

    A residual may be NaN outside the parameters' domain, in which `start` must lie.
    """
    free = start
    misses, slopes = residuals(free)
    for _ in range(MOST_STEPS):
        solve = spsolve if sparse.issparse(slopes) else np.linalg.solve
        step = -solve(slopes.T @ slopes, slopes.T @ misses)
        step /= max(np.abs(step).max() / LONGEST_STEP, 1)
        before = misses @ misses
        for _ in range(HALVINGS):
            with np.errstate(invalid="ignore", divide="ignore"):
                misses, slopes = residuals(free + step)
            if misses @ misses <= before:
                break
            step /= 2
        else:
            break
        free = free + step
        if before - misses @ misses < FINE_TOLERANCE:
            break
    return free
