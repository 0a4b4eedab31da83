"""Where the cells of a skygrid end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.analyses.demography.chain import TUNING_ITERATIONS
from coalkit.analyses.demography.model import Model, State
from coalkit.analyses.demography.segments import Segment, Strides, run_segment
from coalkit.arrays import Floats
from coalkit.errors import InputError, LimitError

DEFAULT_CELLS = 32
MAX_CELLS = 500
_PILOT_ITERATIONS = 2 * TUNING_ITERATIONS


@dataclass(frozen=True)
class GridOptions:
    cells: int | None
    cutoff: float | None
    points: Sequence[float] | None

    @property
    def given(self) -> bool:
        return (self.cells, self.cutoff) != (None, None) or self.points is not None

    def knots(self) -> Floats | None:
        """The knots that the options fix, or None if the data are to place them."""
        if self.points is not None and (self.cells, self.cutoff) != (None, None):
            raise InputError("--grid-points gives the whole grid; leave out --grid-cells and --grid-cutoff")
        cells = self.count() if self.points is None else len(self.points) + 1
        if not 2 <= cells <= MAX_CELLS:
            error = LimitError if cells > MAX_CELLS else InputError
            raise error(f"a skygrid must have between 2 and {MAX_CELLS} cells, not {cells}")
        if self.points is None and self.cutoff is None:
            return None
        with np.errstate(invalid="ignore"):
            knots = (
                np.linspace(0, self.cutoff or 0, cells)
                if self.points is None
                else np.array([0.0, *self.points])
            )
            if not ((np.diff(knots) > 0).all() and knots[-1] < math.inf):
                raise InputError("the grid's cutoff, or its points, must be positive ages that rise")
        return knots

    def count(self) -> int:
        return DEFAULT_CELLS if self.cells is None else self.cells


def pilot_ages(constant: Model, start: State) -> tuple[float, float]:
    """The median ages of a coalescence and of the oldest root, in a short run at constant size.

    Its seed is fixed, so that runs with different seeds have the same grid.
    """
    records = run_segment(constant, Segment(start, 0, _PILOT_ITERATIONS, Strides(1, 2), (0,)))[1]
    times = records.times[TUNING_ITERATIONS // 2 :]
    inner = [
        times[:, constant.nodes_of(number)][:, len(locus.names) :]
        for number, locus in enumerate(constant.loci)
    ]
    return float(np.median(np.hstack(inner))), float(np.median(times.max(axis=1)))


def widening_knots(cells: int, middle: float, cutoff: float) -> Floats:
    """Cells whose widths grow by a constant factor, so that up to half of them lie before the age `middle`.

    Most coalescences are recent, and an even grid would put them all in its first few cells.
    """
    shares = np.linspace(0, 1, cells)
    if 2.01 * middle < cutoff:
        # With few substitutions, the middle may be far more recent than anything that they can tell apart.
        scale = max(middle**2 / (cutoff - 2 * middle), middle / 2)
        shares = scale * np.expm1(shares * math.log1p(cutoff / scale)) / cutoff
    return np.array([float(f"{knot:.4g}") for knot in shares * float(f"{cutoff:.2g}")])
