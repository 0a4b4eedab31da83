"""Statistics along the chromosomes, which are laid end to end."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coalkit.analyses.scan.result import Scan
from coalkit.arrays import Floats
from coalkit.drawing.style import LIGHT_GREY, ORANGE, PALETTE, new_figure
from coalkit.drawing.tips import drawn_name

_MEGABASE = 1e6
_LONGEST_NAME = 16
_LEAST_NAMED_SHARE = 0.012
"""Of the genome. A shorter contig has no room for its name."""
_MOST_DRAWN_POINTS = 2000
"""More in one panel are kept as an image, or the file would be megabytes long."""
_IMAGE_DPI = 200


def scan_figures(result: Scan) -> dict[str, Figure]:
    windows = result.windows
    if not windows:
        return {}
    panels = []
    if result.test:
        panels.append(
            ("fdM", np.array([[each.fdm] for each in windows]), ["{}, {}; {}".format(*result.test)], [0])
        )
    pairs = [" and ".join(drawn_name(name, _LONGEST_NAME) for name in pair) for pair in result.pairs]
    shown = _pairs_shown(result)
    if shown:
        panels.append(("Fst", np.array([each.fst for each in windows]), pairs, shown))
        panels.append((f"dxy per {result.per}", np.array([each.dxy for each in windows]), pairs, shown))
    own = result.test or [name for pair in shown for name in result.pairs[pair]] or result.populations
    columns = [result.populations.index(name) for name in dict.fromkeys(own)][: len(PALETTE)]
    diversity = np.array([each.diversity for each in windows])
    panels.append((f"Diversity per {result.per}", diversity, list(result.populations), columns))

    figure = new_figure(10, 0.6 + 1.8 * len(panels))
    figure.set_dpi(_IMAGE_DPI)
    all_axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    offset = _lay_out(result, all_axes)
    x = np.array([offset[each.contig] + (each.start + each.end) / 2 for each in windows]) / _MEGABASE
    spans = {(offset[each.contig] + each.start, offset[each.contig] + each.end) for each in result.regions}
    for axes, (label, values, names, columns) in zip(all_axes, panels, strict=True):
        _draw_points(axes, x, values[:, columns], [names[each] for each in columns])
        axes.set_ylabel(label, size=9)
        for start, end in sorted(spans):
            # The outline keeps a narrow region in sight.
            axes.axvspan(start / _MEGABASE, end / _MEGABASE, color=ORANGE, alpha=0.25, lw=1.5, zorder=0)
    return {"chromosomes": figure}


def _pairs_shown(result: Scan) -> list[int]:
    """Three at most: those within the test, or else those with the surest regions."""
    surest: dict[frozenset[str], float] = {}
    for region in sorted(result.regions, key=lambda each: each.p_value):
        surest.setdefault(frozenset(region.populations), region.p_value)
    trio = set((result.test or ())[:3])
    merit = [(not trio.issuperset(pair), surest.get(frozenset(pair), 1)) for pair in result.pairs]
    return sorted(range(len(merit)), key=merit.__getitem__)[:3]


def _lay_out(result: Scan, all_axes: Sequence[Axes] | np.ndarray) -> dict[str, int]:
    """Mark the contigs. Return what each adds to its positions."""
    spans: dict[str, tuple[int, int]] = {}
    for each in result.windows:
        spans[each.contig] = spans.get(each.contig, (each.start,))[0], each.end
    starts, ends = np.array(list(spans.values())).T
    edges = starts[0] + np.append(0, np.cumsum(ends - starts))
    bottom = all_axes[-1]
    bottom.set_xlim(edges[0] / _MEGABASE, edges[-1] / _MEGABASE)
    named = np.flatnonzero(ends - starts > _LEAST_NAMED_SHARE * (edges[-1] - edges[0]))
    names = [drawn_name(name, _LONGEST_NAME) for name in spans]
    if len(spans) == 1:
        bottom.set_xlabel(f"{names[0]} (Mb)", parse_math=False)
    else:
        middles = (edges[named] + edges[named + 1]) / 2 / _MEGABASE
        bottom.set_xticks(middles, [names[each] for each in named], rotation=90, parse_math=False)
        for axes in all_axes:
            borders = edges[np.union1d(named, named + 1)] / _MEGABASE
            axes.vlines(borders, 0, 1, LIGHT_GREY, lw=0.8, transform=axes.get_xaxis_transform(), zorder=0)
    return dict(zip(spans, (edges[:-1] - starts).tolist(), strict=True))


def _draw_points(axes: Axes, x: Floats, values: Floats, names: Sequence[str]) -> None:
    is_large = values.size > _MOST_DRAWN_POINTS
    size = 1.2 if is_large else 2.5
    axes.set_prop_cycle(color=[colour for colour in PALETTE if colour != ORANGE] + [ORANGE])
    points = axes.plot(x, values, "o", markersize=size, markeredgewidth=0, rasterized=is_large)
    labels = [drawn_name(name) for name in names]
    key = axes.legend(
        points,
        labels,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=8,
        markerscale=5 / size,
    )
    for text in key.get_texts():
        text.set_parse_math(False)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
