"""What the result folders of `date`, `fstats`, `sources` and `scan` share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from coalkit.drawing.style import saved_figures
from coalkit.report.checks import check_figures, counted_rows, left_out_rows
from coalkit.report.inference import text
from coalkit.report.page import render_page

# Each command is spared the imports of the others.
if TYPE_CHECKING:
    from coalkit.analyses.date.result import Dating
    from coalkit.analyses.fstats.result import CheckedResult


def page_files(
    template: str, result: "CheckedResult | Dating", figures: Mapping[str, Figure], **context: Any
) -> dict[str, str | bytes]:
    """The figures and report.html, with what the checks found and counted."""
    figures = {**figures, **check_figures(result.samples)}
    files, elements = saved_figures(figures)
    page = render_page(
        template,
        result=result,
        text=text,
        figures=elements,
        left_out=left_out_rows(result.summary),
        counts=counted_rows(result.summary),
        **context,
    )
    return {**files, "report.html": page}
