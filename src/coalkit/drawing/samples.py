"""Samples on their principal components."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from coalkit.arrays import Booleans
from coalkit.drawing.style import GREY, INK, LIGHT_GREY, PALETTE, new_figure
from coalkit.drawing.tips import drawn_name

_COLOURS = (*PALETTE, "#332288", "#882255", "#999933", "#88ccbb", "#664400", "#ddcc77")
"""Small points can be told apart only by colour, so there are more than usual."""
_SHAPES = "o^s"
_LONGEST_NAME = 22
_KEY_ROWS = 16


def components_figure(
    coordinates: Sequence[Sequence[float]], labels: Sequence[str | None], is_treated: Sequence[bool]
) -> Figure:
    """A panel for each pair of components. An unlabelled sample is a cross, and a treated one is ringed."""
    points, label_of = np.array(coordinates), np.array(labels, dtype=object)
    panels = points.shape[1] // 2
    styles = list(itertools.product(_SHAPES, _COLOURS))
    largest = {name for name, _ in Counter(filter(None, labels)).most_common(len(styles))}
    named = [name for name in dict.fromkeys(labels) if name in largest]
    size = float(np.clip(3000 / len(points), 8, 30))
    # Each layer is its name in the key, its samples and its look.
    layers: list[tuple[str, Booleans, dict[str, Any]]] = [
        ("others", np.array([each and each not in largest for each in labels], bool), {"c": LIGHT_GREY}),
        *(
            (drawn_name(str(name), _LONGEST_NAME), label_of == name, {"marker": shape, "c": colour, "lw": 0})
            for name, (shape, colour) in zip(named, styles, strict=False)
        ),
        ("unplaced", np.array([each is None for each in labels]), {"marker": "x", "c": INK, "lw": 1}),
        (
            "flagged by checks",
            np.array(is_treated),
            {"s": 3 * size, "c": "none", "edgecolors": GREY, "lw": 0.7},
        ),
    ]
    layers = [layer for layer in layers if layer[1].any()]
    columns = -(-len(layers) // _KEY_ROWS)
    figure = new_figure(4.4 * panels + 1.5 * columns, 4)
    for panel, axes in enumerate(figure.subplots(1, panels, squeeze=False)[0]):
        shown = points[:, 2 * panel : 2 * panel + 2]
        marks = [
            axes.scatter(*shown[rows].T, **{"s": size, "alpha": 0.85, **look}) for _, rows, look in layers
        ]
        shares = enumerate((shown**2).mean(axis=0), 2 * panel + 1)
        across, up = (f"Component {number} ({share:.1%})" for number, share in shares)
        axes.set(xlabel=across, ylabel=up)
        axes.tick_params(labelsize=8.5)
        axes.spines[["top", "right"]].set_visible(False)
    names = [name for name, _, _ in layers]
    key = figure.legend(
        marks,
        [""] * len(names),
        loc="outside right upper",
        ncols=columns,
        markerscale=(30 / size) ** 0.5,
        frameon=False,
        fontsize=8.5,
    )
    # Names are set afterwards, or one that starts with an underscore would be hidden.
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
    return figure
