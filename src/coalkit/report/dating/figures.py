"""Observed against fitted spectra."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coalkit.analyses.date.result import PairFit, SpectrumFit
from coalkit.drawing.style import new_figure
from coalkit.drawing.tips import drawn_name
from coalkit.report.dating.words import format_p

MOST_PAIRS = 3
_LEAST_RESIDUAL_REACH = 4
"""So that a good fit looks pale."""
_FEWEST_SNPS = 0.5
"""A cell with fewer has the lowest colour, since the scale is logarithmic."""
_LONGEST_NAME = 24
_GAPS = {"wspace": 0.08, "hspace": 0.06}


def spectra_figure(fit: SpectrumFit) -> Figure:
    """A row for each of the worst pairs: the data, the model, and their difference."""
    pairs = fit.pairs[:MOST_PAIRS]
    figure = new_figure(8.6, 0.1 + 2.4 * len(pairs))
    for pair, row in zip(
        pairs, figure.subplots(len(pairs), 3, squeeze=False, gridspec_kw=_GAPS), strict=True
    ):
        _draw_pair(figure, list(row), pair, "" if fit.p_value is None else f" ({format_p(pair.p_value)})")
    return figure


def _draw_pair(figure: Figure, row: list[Axes], pair: PairFit, test: str) -> None:
    counts = np.array([pair.observed, pair.fitted]).clip(_FEWEST_SNPS)
    residuals = (pair.observed - pair.fitted) / pair.standard_error
    of_counts = LogNorm(np.nanmin(counts), max(np.nanmax(counts), 10 * np.nanmin(counts)))
    of_residuals = CenteredNorm(halfrange=np.nanmax(np.abs(residuals), initial=_LEAST_RESIDUAL_REACH))
    panels = [
        ("Data", counts[0], "viridis", of_counts, None),
        ("Model", counts[1], "viridis", of_counts, "SNPs"),
        (
            f"Residual{test}",
            residuals,
            "RdBu_r",
            of_residuals,
            "(data \N{MINUS SIGN} model) / standard error",
        ),
    ]
    first, second = (drawn_name(name, _LONGEST_NAME) for name in pair.populations)
    for axes, (title, values, colours, norm, label) in zip(row, panels, strict=True):
        edges = (np.arange(size + 1) - 0.5 for size in values.shape)
        cells = axes.pcolormesh(*edges, values.T, cmap=colours, norm=norm)
        axes.set_box_aspect(1)
        axes.set_title(title, size=9.5)
        axes.set_xlabel(first, size=9, parse_math=False)
        axes.set_ylabel(second, size=9, parse_math=False)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
        if label:
            bar = figure.colorbar(cells, cax=axes.inset_axes((1.04, 0, 0.06, 1)))
            bar.set_label(label, size=8.5)
            bar.ax.tick_params(labelsize=8, which="both")
