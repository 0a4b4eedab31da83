"""Maps over pairs of populations, and the course of the search for gene flow."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coalkit.analyses.infer.result import HeldOut, Inference, Misfit
from coalkit.arrays import Floats
from coalkit.drawing.style import BLUE, INK, new_figure
from coalkit.drawing.tips import drawn_name
from coalkit.drawing.tree import INCHES_PER_LETTER, top_to_bottom

_MOST_NUMBERED_ROWS = 12
_NO_VALUE = "#bbbbbb"


def misfit_figure(result: Inference, misfit: Misfit) -> Figure:
    """The colours span at least twice the threshold, so that a good fit looks pale."""
    z = np.where(np.eye(len(misfit.z), dtype=bool), np.nan, misfit.z)
    reach = float(np.nanmax(np.abs(z), initial=2 * misfit.threshold))
    label = "z (red: closer than the tree predicts)"
    figure, axes, order = _pair_map(result, z, "RdBu_r", (-reach, reach), label, "{:z.1f}")
    rows, columns = np.nonzero(np.abs(z[np.ix_(order, order)]) > misfit.threshold)
    for row, column in zip(rows, columns, strict=True):
        corners = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) * 0.47
        axes.fill(column + corners[0], row + corners[1], fill=False, color=INK, lw=min(1.5, 30 / len(order)))
    return figure


def distance_figure(result: Inference, distances: Floats) -> Figure:
    shown = np.where(np.eye(len(distances), dtype=bool) | np.isinf(distances), np.nan, distances)
    span = (0, float(np.nanmax(shown, initial=0)) or 1.0)
    return _pair_map(result, shown, "Blues", span, "Coalescent units", "{:.2g}")[0]


def held_out_figure(steps: Sequence[HeldOut]) -> Figure:
    figure = new_figure(5, 2.8)
    axes = figure.subplots()
    edges, total, supported = [steps[0].edges - 1, *(step.edges for step in steps)], [0.0], 0.0
    for step in steps:
        total.append(supported + step.gain)
        supported = total[-1] if step.is_supported else supported
    axes.errorbar(edges, total, [0, *(step.standard_error for step in steps)], color=BLUE, lw=1.2, zorder=1)
    faces = [BLUE, *(BLUE if step.is_supported else "white" for step in steps)]
    axes.scatter(edges, total, c=faces, edgecolors=BLUE, zorder=2)
    axes.set(xticks=edges, xlabel="Admixture edges", ylabel="Held-out gain\nin log-likelihood")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _pair_map(
    result: Inference, values: Floats, colours: str, span: tuple[float, float], label: str, cell: str
) -> tuple[Figure, Axes, list[int]]:
    """A heat map with the populations in the tree's order, which is returned too."""
    order = [result.populations.index(result.tree.label[leaf]) for leaf in top_to_bottom(result.tree)]
    names, values = [drawn_name(result.populations[each]) for each in order], values[np.ix_(order, order)]
    side = float(np.clip(0.45 * len(order), 3.4, max(6.0, min(0.125 * len(order), 24))))
    size = min(9.0, 0.8 * 72 * side / len(order))
    margin = 0.3 + INCHES_PER_LETTER * size / 10 * max(map(len, names))
    figure = new_figure(side + margin + 1.0, side + margin)
    axes = figure.subplots()
    scale = matplotlib.colormaps[colours].with_extremes(bad=_NO_VALUE)
    image = axes.imshow(values, cmap=scale, vmin=span[0], vmax=span[1], interpolation="none")
    axes.set_xticks(range(len(order)), names, rotation=90, size=size, parse_math=False)
    axes.set_yticks(range(len(order)), names, size=size, parse_math=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_autoscale_on(False)
    bar = figure.colorbar(image, cax=axes.inset_axes((1 + 0.15 / side, 0, 0.16 / side, 1)))
    bar.set_label(label, size=9)
    bar.ax.tick_params(labelsize=9)
    bar.ax.spines[:].set_visible(False)
    if len(order) <= _MOST_NUMBERED_ROWS:
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            colour = "white" if abs(value) > 0.6 * span[1] else INK
            axes.text(column, row, cell.format(value), ha="center", va="center", size=8.5, color=colour)
    return figure, axes, order
