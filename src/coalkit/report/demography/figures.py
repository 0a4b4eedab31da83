"""Figures of a posterior of size and growth."""

import numpy as np
from matplotlib.figure import Figure

from coalkit.demography.result import Demography
from coalkit.drawing.style import BLUE, GREY, PALETTE, new_figure

_POINTS_PER_TRACE = 400
_DRAWS_FOR_BAND = 20_000
_HEAVY_TAILED = 20


def draw_size_through_time(result: Demography) -> Figure:
    """The median and the central 95% of the size, back to the upper end of the root's interval."""
    theta = result.draws("theta").ravel()
    growth = result.draws("growth").ravel() if "growth" in result.parameters else np.zeros(len(theta))
    step = len(theta) // _DRAWS_FOR_BAND + 1
    root = result.parameters["root_height"]
    times = np.linspace(0, root.hpd[1], 120)
    log_sizes = np.log(theta[::step, None]) - growth[::step, None] * times
    low, middle, high = np.exp(np.quantile(log_sizes, [0.025, 0.5, 0.975], axis=0))
    time_label, size_label = "Substitutions per site before the present", "Theta"
    time_scale = size_scale = 1.0
    if units := result.real_units:
        name, size = next(iter(units.parameters.items()))
        time_scale, size_scale = 1 / units.mutation_rate, size.mean / result.parameters["theta"].mean
        time_label = f"{units.time_unit.capitalize()}s before the present"
        size_label = "Effective size" + (", in gene copies" if name == "size" else " x years to a generation")
    figure = new_figure(8, 3.6)
    axes = figure.subplots()
    times = times * time_scale
    axes.fill_between(
        times, low * size_scale, high * size_scale, color=BLUE, alpha=0.2, lw=0, label="Central 95%"
    )
    axes.plot(times, middle * size_scale, color=BLUE, label="Median")
    axes.axvline(root.median * time_scale, color=GREY, linestyle=":", label="Median age of the root")
    axes.set(xlabel=time_label, ylabel=size_label, xlim=(0, times[-1]))
    if high.max() > 10 * low.min():
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.1 * high.max() * size_scale)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def draw_traces(result: Demography) -> Figure:
    """For each quantity, the first few chains' traces and the density of all the draws."""
    summaries = {**result.parameters, "log_likelihood": result.log_likelihood}
    figure = new_figure(8, 1.55 * len(summaries) + 0.3)
    panels = figure.subplots(len(summaries), 2, width_ratios=(3, 2))
    for (name, summary), (trace, density) in zip(summaries.items(), panels, strict=True):
        draws = result.draws(name)
        shown = np.arange(0, draws.shape[1], draws.shape[1] // _POINTS_PER_TRACE + 1)
        for chain, colour in zip(draws, PALETTE, strict=False):
            trace.plot(shown, chain[shown], color=colour, linewidth=0.5, alpha=0.7)
        low, high = np.quantile(draws, [0.001, 0.999])
        if low > 0 and high > _HEAVY_TAILED * low:
            edges = np.geomspace(low, high, 41)
            trace.set_yscale("log")
            density.set_xscale("log")
        else:
            edges = np.histogram_bin_edges(draws, 40, (low, high))
            density.locator_params(axis="x", nbins=4)
        density.stairs(np.histogram(draws, edges)[0], edges, fill=True, color=BLUE, alpha=0.6)
        for end in summary.hpd:
            density.axvline(end, color=GREY, linestyle=":")
        density.set_yticks([])
        trace.set_ylabel(name)
        trace.spines[["top", "right"]].set_visible(False)
        density.spines[["top", "right", "left"]].set_visible(False)
    panels[-1, 0].set_xlabel("Draw, after the burn-in")
    panels[-1, 1].set_xlabel("Value")
    return figure
