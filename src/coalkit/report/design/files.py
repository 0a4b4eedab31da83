"""The files that each study-design command writes."""

from matplotlib.figure import Figure

from coalkit.analyses.design.accuracy import AncestorAccuracy
from coalkit.analyses.design.branches import BranchRanking
from coalkit.analyses.design.quartet import QuartetDesign
from coalkit.analyses.design.select import Selection
from coalkit.drawing.style import saved_figures
from coalkit.report.design.figures import branches_figure, marked_tree, quartet_figure, selection_curve
from coalkit.report.design.tables import design_tables
from coalkit.report.design.text import DesignSummary
from coalkit.report.folder import Files
from coalkit.report.page import render_page

MAX_DRAWN_TAXA = 1000

Design = QuartetDesign | BranchRanking | AncestorAccuracy | Selection

_PARSIMONY_NOTE = "These are the chances for parsimony, with independent sites that all share one tree."
_ANCESTOR_NOTE = (
    "Accuracy is per site. It assumes that the tree and the alignment are right, that all changes are "
    "equally likely, and that all sites evolve at one rate."
)
_TITLES_AND_NOTES = {
    QuartetDesign: ("Will parsimony resolve the quartet?", _PARSIMONY_NOTE),
    BranchRanking: ("Which branches are hardest to resolve?", _PARSIMONY_NOTE),
    AncestorAccuracy: ("How well can the ancestor be recovered?", _ANCESTOR_NOTE),
    Selection: ("Which genomes recover the ancestor best?", _ANCESTOR_NOTE),
}


def design_files(result: Design, summary: DesignSummary) -> Files:
    plates = _plates(result)
    files, elements = saved_figures({stem: figure for stem, (figure, _) in plates.items()})
    figures = [(elements[stem], caption) for stem, (_, caption) in plates.items()]
    title, note = _TITLES_AND_NOTES[type(result)]
    page = render_page("design.html", title=title, summary=summary, figures=figures, note=note)
    return {**design_tables(result), "report.html": page, **files}


def _plates(result: Design) -> dict[str, tuple[Figure, str]]:
    """Figures with their captions, by the stems of their files."""
    if isinstance(result, QuartetDesign):
        caption = (
            f"Each panel varies one thing, from: model {result.model.name}, leaf branches "
            f"{', '.join(f'{length:g}' for length in result.leaves)}, middle branch {result.middle:g} "
            f"({result.model.unit}), {result.curve_sites:,} sites."
        )
        return {"curves": (quartet_figure(result, result.curves()), caption)}
    plates = {}
    if isinstance(result, Selection):
        caption = "The best set found at each size. A smaller set need not be part of a larger one."
        plates["accuracy"] = selection_curve(result), caption
    if len(result.tree.leaf_names()) <= MAX_DRAWN_TAXA:
        plates["tree"] = _tree_plate(result)
    return plates


def _tree_plate(result: BranchRanking | AncestorAccuracy | Selection) -> tuple[Figure, str]:
    if isinstance(result, AncestorAccuracy):
        return marked_tree(result.tree), "The taxa used."
    if isinstance(result, Selection):
        tree = marked_tree(result.tree, result.chosen.taxa, result.included)
        return tree, "The candidates, with the picks marked."
    caption = "The weakest branches, by rank. More sites will help with the blue ones, but not with the red."
    return branches_figure(result), caption
