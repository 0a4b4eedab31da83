"""What all figures share: their look, and how they become SVG and PDF."""

import functools
import io
import logging
import re
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
INK = "#22272e"
GREY = "#7a838e"
LIGHT_GREY = "#d8dde3"
NUMERAL: dict[str, Any] = {
    "weight": "bold",
    "family": "serif",
    "bbox": {"boxstyle": "round,pad=0.15", "facecolor": "white", "lw": 0.6},
}
"""The text that names a clade."""

# Text stays text, so that it can be searched and edited, and the same figure gives the same bytes.
_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "coalkit", "pdf.fonttype": 42}
_MISSING_LETTER = re.compile("Glyph .* missing from font|Matplotlib currently does not support")


def new_figure(width: float, height: float) -> Figure:
    """A figure of this size in inches. It is independent of pyplot, and needs no display."""
    return Figure(figsize=(width, height), layout="constrained", facecolor="white")


def to_svg(figure: Figure) -> str:
    return _save(figure, "svg", {"Date": None, "Creator": None, "Format": None, "Type": None}).decode()


def to_pdf(figure: Figure) -> bytes:
    return _save(figure, "pdf", {"CreationDate": None})


def saved_figures(figures: Mapping[str, Figure]) -> tuple[dict[str, str | bytes], dict[str, Markup]]:
    """Each figure as SVG and as PDF, by file name; and as an element for an HTML page, by its own name."""
    files: dict[str, str | bytes] = {}
    elements = {}
    for name, figure in figures.items():
        svg = to_svg(figure)
        files[f"{name}.svg"], elements[name] = svg, _as_element(svg)
        # Laying a figure out takes longer than saving it, and once is enough.
        figure.set_layout_engine("none")
        files[f"{name}.pdf"] = to_pdf(figure)
    return files, elements


def inline_svg(figure: Figure) -> Markup:
    """The figure as an element for an HTML page."""
    return _as_element(to_svg(figure))


def _as_element(svg: str) -> Markup:
    return Markup(svg[svg.index("<svg") :])


def _save(figure: Figure, kind: str, metadata: dict[str, None]) -> bytes:
    content = io.BytesIO()
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings(record=True) as caught:
        # Matplotlib warns of each letter that its font lacks, for each figure.
        warnings.filterwarnings("always", _MISSING_LETTER.pattern)
        figure.savefig(content, format=kind, metadata=metadata)
    for each in caught:
        if not _MISSING_LETTER.match(str(each.message)):
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)
        # The viewer draws an SVG's text, from its own fonts.
        elif kind == "pdf":
            _note_missing_letters()
    return content.getvalue()


@functools.cache
def _note_missing_letters() -> None:
    logging.getLogger(__name__).info(
        "The font of the PDF figures lacks some letters of your names, and shows boxes for them. "
        "The SVG figures and the report have them all."
    )
