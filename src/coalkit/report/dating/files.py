"""The files that present a dated history."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

import demes

from coalkit.analyses.date.result import Dating
from coalkit.errors import InputError
from coalkit.formats.text import FilePath
from coalkit.formats.trees.posterior import format_nexus_trees
from coalkit.report.checked_page import page_files
from coalkit.report.dating.figures import spectra_figure
from coalkit.report.dating.methods import methods_paragraph
from coalkit.report.dating.summary import summary_points
from coalkit.report.dating.tables import dating_tables
from coalkit.report.dating.text import rounded_tables
from coalkit.report.folder import Files, write_result

_log = logging.getLogger(__name__)


def write_dating(
    result: Dating,
    folder: FilePath,
    *,
    inputs: Iterable[FilePath | None] = (),
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> None:
    """Write what `coalkit date -o` writes: result.json, trees, tables, figures, demes.yaml and report.html.

    There is no demes model if the sizes are only relative. `options`, and the checksums of `inputs`, are only
    recorded in result.json. An earlier result in the folder is replaced only with `force`.
    """
    files = dating_files(result)
    write_result(folder, "date", result.to_dict(), files, options=options or {}, inputs=inputs, force=force)


def dating_files(result: Dating) -> Files:
    """The contents of each file but result.json, by name."""
    files: Files = {
        "tree.tre": result.newick + "\n",
        "tree_with_intervals.nexus": _annotated_tree(result),
        **dating_tables(result),
    }
    no_model = None
    try:
        files["demes.yaml"] = demes.dumps(result.demes_model())
    except InputError as reason:
        no_model = f"demes.yaml is not written: {reason}."
        _log.info(no_model)
    figures = result.figures()
    if result.fit is not None:
        figures["spectra"] = spectra_figure(result.fit)
    points, tables = summary_points(result), rounded_tables(result)
    methods = methods_paragraph(result, points["Scale"])
    page = page_files(
        "dating.html", result, figures, points=points, tables=tables, methods=methods, no_model=no_model
    )
    return {**files, **page}


def _annotated_tree(result: Dating) -> str:
    """With the comments from which FigTree draws node bars. The tree's nodes are the first of the demes."""
    of_split = {
        each.populations: f"[&age={each.age:.9g},age_95%={{{each.interval[0]:.9g},{each.interval[1]:.9g}}}]"
        for each in result.splits
    }
    nodes = result.demes[: len(result.tree.label)]
    comments = [of_split.get(deme.populations, f"[&age={deme.end:.9g}]") for deme in nodes]
    return format_nexus_trees(result.populations, [("dated", result.tree, comments)])
