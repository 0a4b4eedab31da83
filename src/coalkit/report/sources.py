"""The text, tables, figure and page of `sources`."""

import textwrap
from typing import TYPE_CHECKING

from coalkit.analyses.sources.result import Mixture, SourceModels
from coalkit.formats.tables.table import Table, aligned_lines
from coalkit.report.checks import check_tables
from coalkit.report.folder import Files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SHOWN = 15
"""Of the models, in the terminal, the figure and the page."""
_TEXT_WIDTH = 100
_LONGEST_NAME = 20
_TEST = ("rank", "chi_squared", "degrees_of_freedom", "p_value", "adjusted_p_value")


def sources_text(result: SourceModels) -> str:
    lines = [textwrap.fill(sentence, _TEXT_WIDTH) for sentence in result.answer]
    lines += ["", *map(str.rstrip, aligned_lines(_rounded_rows(result)))]
    if len(result.models) > MOST_SHOWN:
        lines.append(f"--json and -o give all {len(result.models):,} models.")
    return "\n".join(lines)


def sources_files(result: SourceModels) -> Files:
    # Matplotlib is slow to import, and only -o needs it.
    from coalkit.report.checked_page import page_files

    page = page_files("sources.html", result, {"proportions": _figure(result)}, rows=_rounded_rows(result))
    return {**sources_tables(result), **page}


def sources_tables(result: SourceModels) -> dict[str, Table]:
    fields = ["verdict", *_TEST, "worst_reference", "worst_z"]
    shares = [f"{name}_{what}" for name in result.sources for what in ("proportion", "adjusted_error")]
    models = (
        [",".join(each.sources), *(getattr(each, field) for field in fields)]
        + [number for name in result.sources for number in _shares(each).get(name, (None, None))]
        for each in result.models
    )
    ranks = ([getattr(each, field) for field in _TEST] for each in result.ranks)
    pairs = ([*each.sources, *(getattr(each, field) for field in _TEST)] for each in result.pairs)
    return {
        "models.tsv": Table(["sources", *fields, *shares], models),
        "ranks.tsv": Table(_TEST, ranks),
        "pairs.tsv": Table(["source1", "source2", *_TEST], pairs),
        **check_tables(result.samples, result.set_aside),
    }


def _shares(model: Mixture) -> dict[str, tuple[float, float]]:
    """Each source's proportion and its adjusted error, if they are known."""
    numbers = zip(model.proportions or (), model.adjusted_errors or (), strict=True)
    return dict(zip(model.sources, numbers, strict=False))


def _rounded_rows(result: SourceModels) -> list[list[str]]:
    """A header, and the best models."""
    rows = [["verdict", *result.sources, "p", "adjusted p", "worst reference"]]
    for model in result.models[:MOST_SHOWN]:
        shares = dict.fromkeys(model.sources, "?")
        shares |= {
            name: "{:.3f} ± {:.3f}".format(*own) if model.rank else "1"
            for name, own in _shares(model).items()
        }
        tests = ["" if each is None else f"{each:.2g}" for each in (model.p_value, model.adjusted_p_value)]
        worst = "" if model.worst_z is None else f"{model.worst_reference} (z = {model.worst_z:.1f})"
        rows.append([model.verdict, *(shares.get(name, "-") for name in result.sources), *tests, worst])
    return rows


def _figure(result: SourceModels) -> "Figure":
    """A row for each model and a panel for each source, since shares below 0 could not be stacked."""
    from coalkit.drawing.style import BLUE, GREY, INK, LIGHT_GREY, new_figure
    from coalkit.drawing.tips import drawn_name

    models = [each for each in result.models[:MOST_SHOWN] if each.proportions]
    figure = new_figure(min(3 + 1.8 * len(result.sources), 13), 1.1 + 0.3 * len(models))
    panels = figure.subplots(1, len(result.sources), sharex=True, sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, result.sources, strict=True):
        for row, model in enumerate(models):
            if name in model.sources:
                share, error = _shares(model)[name]
                axes.barh(row, share, 0.7, color=BLUE if model.verdict == "survives" else LIGHT_GREY)
                axes.hlines(row, share - 2 * error, share + 2 * error, INK, lw=1.2)
        axes.axvline(0, color=GREY, lw=0.8)
        axes.set_title(drawn_name(name, _LONGEST_NAME), size=9.5, parse_math=False)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.set(xlim=(-0.2, 1.2), ylim=(len(models) - 0.4, -0.6))
        axes.tick_params(left=False, labelsize=8.5)
        axes.spines[["top", "right", "left"]].set_visible(False)
    tests = ["" if each.adjusted_p_value is None else f", p = {each.adjusted_p_value:.2g}" for each in models]
    panels[0].set_yticks(
        range(len(models)), [each.verdict + p for each, p in zip(models, tests, strict=True)]
    )
    figure.supxlabel(f"Share of the ancestry of {drawn_name(result.target)}", size=9.5, parse_math=False)
    return figure
