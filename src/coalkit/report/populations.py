"""The panel, tables, figures and page of `populations`."""

from coalkit.analyses.populations.result import Populations
from coalkit.formats.tables.table import Table
from coalkit.report.checks import counted_rows, left_out_rows
from coalkit.report.folder import Files

UNASSIGNED = "unassigned"
"""A label that panels give to samples that are to be left out."""


def panel_table(result: Populations) -> Table:
    rows = ((each.name, each.population or UNASSIGNED) for each in result.samples)
    return Table(["sample", "population"], rows)


def populations_files(result: Populations) -> Files:
    # Matplotlib is slow to import, and only -o needs it.
    from coalkit.drawing.style import saved_figures
    from coalkit.report.page import render_page

    figures = {"groups": result.figure()}
    if result.samples[0].label is not None:
        figures["labels"] = result.figure(by_label=True)
    files, elements = saved_figures(figures)
    page = render_page(
        "populations.html",
        result=result,
        figures=elements,
        left_out=left_out_rows(result.summary),
        counts=counted_rows(result.summary),
    )
    return {**populations_tables(result), **files, "report.html": page}


def populations_tables(result: Populations) -> dict[str, Table]:
    components = [f"pc{number}" for number, _ in enumerate(result.variance_explained, 1)]
    fields = ["population", "label", "nearest", "share", "standard_error", "called"]
    samples = (
        [
            each.name,
            *(getattr(each, field) for field in fields),
            ",".join(each.between),
            "; ".join(each.done),
            *each.coordinates,
        ]
        for each in result.samples
    )
    groups = (
        [
            each.name,
            each.size,
            "cline" if each.is_cline else "group",
            each.nearest,
            each.fst,
            "; ".join(map("{0[0]}: {0[1]}".format, each.labels.items())),
        ]
        for each in result.groups
    )
    return {
        "panel.tsv": panel_table(result),
        "samples.tsv": Table(["sample", *fields, "between", "done", *components], samples),
        "groups.tsv": Table(["group", "size", "kind", "nearest", "fst", "labels"], groups),
        "components.tsv": Table(
            ["component", "variance_explained"], zip(components, result.variance_explained, strict=True)
        ),
    }
