"""The files that each study-design command writes."""

import functools

from matplotlib.figure import Figure

from coalkit.analyses.design.accuracy import AncestorAccuracy
from coalkit.analyses.design.branches import BranchRanking
from coalkit.analyses.design.quartet import QuartetDesign
from coalkit.analyses.design.select import Selection
from coalkit.drawing.style import saved_figures
from coalkit.models.tree import Tree
from coalkit.report.design.figures import branches_figure, marked_tree, quartet_figure, selection_curve
from coalkit.report.design.tables import design_tables
from coalkit.report.design.text import (
    DesignSummary,
    accuracy_summary,
    branches_summary,
    quartet_summary,
    selection_summary,
)
from coalkit.report.folder import Files
from coalkit.report.page import render_page

MAX_DRAWN_TAXA = 1000

_Plates = dict[str, tuple[Figure, str]]
"""Figures with their captions, by the stems of their files."""

_PARSIMONY_NOTE = "These are the chances for parsimony, with independent sites that all share one tree."
_ANCESTOR_NOTE = (
    "Accuracy is per site. It assumes that the tree and the alignment are right, that all changes are "
    "equally likely, and that all sites evolve at one rate."
)


def design_files(result: object) -> Files:
    return {**design_tables(result), **_page(result)}


@functools.singledispatch
def _page(result: object) -> Files:
    raise TypeError(f"{type(result).__name__} is not a study design")


@_page.register
def _quartet_page(quartet: QuartetDesign) -> Files:
    caption = (
        f"Each panel varies one thing, from: model {quartet.model.name}, leaf branches "
        f"{', '.join(f'{length:g}' for length in quartet.leaves)}, middle branch {quartet.middle:g} "
        f"({quartet.model.unit}), {quartet.curve_sites:,} sites."
    )
    plates = {"curves": (quartet_figure(quartet, quartet.curves()), caption)}
    return _report("Will parsimony resolve the quartet?", quartet_summary(quartet), plates, _PARSIMONY_NOTE)


@_page.register
def _branches_page(ranking: BranchRanking) -> Files:
    caption = "The weakest branches, by rank. More sites will help with the blue ones, but not with the red."
    plates = {"tree": (branches_figure(ranking), caption)} if _drawable(ranking.tree) else {}
    return _report(
        "Which branches are hardest to resolve?", branches_summary(ranking), plates, _PARSIMONY_NOTE
    )


@_page.register
def _accuracy_page(result: AncestorAccuracy) -> Files:
    plates = {"tree": (marked_tree(result.tree), "The taxa used.")} if _drawable(result.tree) else {}
    return _report(
        "How well can the ancestor be recovered?", accuracy_summary(result), plates, _ANCESTOR_NOTE
    )


@_page.register
def _selection_page(selection: Selection) -> Files:
    caption = "The best set found at each size. A smaller set need not be part of a larger one."
    plates = {"accuracy": (selection_curve(selection), caption)}
    if _drawable(selection.tree):
        tree = marked_tree(selection.tree, selection.chosen.taxa, selection.included)
        plates["tree"] = tree, "The candidates, with the picks marked."
    return _report(
        "Which genomes recover the ancestor best?", selection_summary(selection), plates, _ANCESTOR_NOTE
    )


def _drawable(tree: Tree) -> bool:
    return len(tree.leaf_names()) <= MAX_DRAWN_TAXA


def _report(title: str, summary: DesignSummary, plates: _Plates, note: str) -> Files:
    files, elements = saved_figures({stem: figure for stem, (figure, _) in plates.items()})
    figures = [(elements[stem], caption) for stem, (_, caption) in plates.items()]
    page = render_page("design.html", title=title, summary=summary, figures=figures, note=note)
    return {"report.html": page, **files}
