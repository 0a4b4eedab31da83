"""Where the cells of a skygrid end."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.analyses.demography.mcmc.segments import Segment, Strides, run_segment
from coalkit.analyses.demography.mcmc.starts import start_at
from coalkit.analyses.demography.mcmc.tuning import TUNING_ITERATIONS
from coalkit.analyses.demography.model.specification import DemographicModel
from coalkit.arrays import Floats
from coalkit.errors import InputError, LimitError
from coalkit.phylogeny.tree_search import FittedTree

DEFAULT_CELLS = 32
MAX_CELLS = 500
_PILOT_ITERATIONS = 2 * TUNING_ITERATIONS


def given_knots(
    history: str, cells: int | None, cutoff: float | None, points: Sequence[float] | None
) -> Floats:
    """The age at which each cell starts, as the options fix it; NaN if `place_knots` is to choose it."""
    is_even = cells is not None or cutoff is not None
    if history != "skygrid":
        if is_even or points is not None:
            raise InputError("the grid's options need --model skygrid")
        return np.zeros(1)
    if points is not None:
        if is_even:
            raise InputError("--grid-points gives the whole grid; leave out --grid-cells and --grid-cutoff")
        cells = len(points) + 1
    cells = DEFAULT_CELLS if cells is None else cells
    if not 2 <= cells <= MAX_CELLS:
        error = LimitError if cells > MAX_CELLS else InputError
        raise error(f"a skygrid must have between 2 and {MAX_CELLS} cells, not {cells}")
    if points is None and cutoff is None:
        return np.full(cells, np.nan)
    with np.errstate(invalid="ignore"):
        knots = np.linspace(0, cutoff or 0, cells) if points is None else np.array([0.0, *points])
        if not ((np.diff(knots) > 0).all() and knots[-1] < math.inf):
            raise InputError("the grid's cutoff, or its points, must be positive ages that rise")
    return knots


def place_knots(model: DemographicModel, fits: Sequence[FittedTree]) -> Floats:
    """To suit the median ages of a coalescence and of the oldest root, in a short run at constant size.

    Its seed is fixed, so that runs with different seeds have the same grid.
    """
    pilot = replace(model, history="constant", knots=np.zeros(1), free_topology=True)
    start = start_at(pilot, fits, np.random.default_rng(0))
    _, record = run_segment(pilot, Segment(start, 0, _PILOT_ITERATIONS, Strides(1, 2), (0,)))
    times = record.times[TUNING_ITERATIONS // 2 :]
    middle = np.median(times[:, start.children[:, 0] >= 0])
    return widening_knots(len(model.knots), float(middle), float(np.median(times.max(axis=1))))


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
