"""The tables, figures and page that each study-design command writes."""

import functools

from matplotlib.figure import Figure

from coalkit.analyses.design.accuracy import AncestorAccuracy
from coalkit.analyses.design.branches import BranchRanking
from coalkit.analyses.design.parsimony_outcome import ParsimonyOutcome
from coalkit.analyses.design.quartet import QuartetDesign
from coalkit.analyses.design.scorer import Accuracy
from coalkit.analyses.design.select import Selection
from coalkit.drawing.style import inline_svg, to_pdf, to_svg
from coalkit.formats.tables.table import format_table
from coalkit.models.tree import Tree
from coalkit.report.design.figures import branches_figure, marked_tree, quartet_figure, selection_curve
from coalkit.report.design.text import (
    DesignSummary,
    accuracy_summary,
    branches_summary,
    quartet_summary,
    selection_summary,
)
from coalkit.report.page import render_page

MAX_DRAWN_TAXA = 1000

Files = dict[str, str | bytes]
_Plates = dict[str, tuple[Figure, str]]
"""Figures with their captions, by the stems of their files."""

_PARSIMONY_NOTE = "These are the chances for parsimony, with independent sites that all share one tree."
_ANCESTOR_NOTE = (
    "Accuracy is per site. It assumes that the tree and the alignment are right, that all changes are "
    "equally likely, and that all sites evolve at one rate."
)


@functools.singledispatch
def design_files(result: object) -> Files:
    raise TypeError(f"{type(result).__name__} is not a study design")


@design_files.register
def quartet_files(quartet: QuartetDesign) -> Files:
    curves = quartet.curves()
    rows = [(varied, point.value, *point.outcome) for varied, points in curves.items() for point in points]
    caption = (
        f"Each panel varies one thing, from: model {quartet.model.name}, leaf branches "
        f"{', '.join(f'{length:g}' for length in quartet.leaves)}, middle branch {quartet.middle:g} "
        f"({quartet.model.unit}), {quartet.curve_sites:,} sites."
    )
    plates = {"curves": (quartet_figure(quartet, curves), caption)}
    return {
        "curves.tsv": format_table(["varied", "value", *ParsimonyOutcome._fields], rows),
        **_report("Will parsimony resolve the quartet?", quartet_summary(quartet), plates, _PARSIMONY_NOTE),
    }


@design_files.register
def branches_files(ranking: BranchRanking) -> Files:
    header = ["rank", *"ABCD", *(f"length_{leaf}" for leaf in "ABCD"), "middle", "sites", "favoured"]
    rows = []
    for rank, branch in enumerate(ranking.branches, 1):
        quartet = branch.quartet
        design = (*quartet.leaves, quartet.middle, quartet.sites, " ".join(quartet.favoured))
        chances = quartet.outcome or [None] * len(ParsimonyOutcome._fields)
        rows.append((rank, *branch.taxa, *design, *chances))
    caption = "The weakest branches, by rank. More sites will help with the blue ones, but not with the red."
    plates = {"tree": (branches_figure(ranking), caption)} if _drawable(ranking.tree) else {}
    return {
        "branches.tsv": format_table([*header, *ParsimonyOutcome._fields], rows),
        **_report(
            "Which branches are hardest to resolve?", branches_summary(ranking), plates, _PARSIMONY_NOTE
        ),
    }


@design_files.register
def accuracy_files(result: AncestorAccuracy) -> Files:
    rows = [(method, *accuracy) for method, accuracy in result.methods.items()]
    plates = {"tree": (marked_tree(result.tree), "The taxa used.")} if _drawable(result.tree) else {}
    return {
        "accuracy.tsv": format_table(["method", *Accuracy._fields], rows),
        **_report(
            "How well can the ancestor be recovered?", accuracy_summary(result), plates, _ANCESTOR_NOTE
        ),
    }


@design_files.register
def selection_files(selection: Selection) -> Files:
    rows = [
        (len(choice.taxa), *choice.measured, "yes" if choice.optimal else "no", ",".join(choice.taxa))
        for choice in selection.by_size
    ]
    caption = "The best set found at each size. A smaller set need not be part of a larger one."
    plates = {"accuracy": (selection_curve(selection), caption)}
    if _drawable(selection.tree):
        tree = marked_tree(selection.tree, selection.chosen.taxa, selection.included)
        plates["tree"] = tree, "The candidates, with the picks marked."
    return {
        "accuracy.tsv": format_table(["k", *Accuracy._fields, "optimal", "taxa"], rows),
        **_report(
            "Which genomes recover the ancestor best?", selection_summary(selection), plates, _ANCESTOR_NOTE
        ),
    }


def _drawable(tree: Tree) -> bool:
    return len(tree.leaf_names()) <= MAX_DRAWN_TAXA


def _report(title: str, summary: DesignSummary, plates: _Plates, note: str) -> Files:
    figures = [(inline_svg(figure), caption) for figure, caption in plates.values()]
    return {
        "report.html": render_page("design.html", title=title, summary=summary, figures=figures, note=note),
        **{f"{stem}.svg": to_svg(figure) for stem, (figure, _) in plates.items()},
        **{f"{stem}.pdf": to_pdf(figure) for stem, (figure, _) in plates.items()},
    }
