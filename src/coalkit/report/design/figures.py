"""The figures of study design."""

from collections.abc import Collection

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coalkit.analyses.design.branches import BranchRanking
from coalkit.analyses.design.quartet import CurvePoint, QuartetDesign
from coalkit.analyses.design.select import Selection
from coalkit.drawing.style import BLUE, GREEN, GREY, LIGHT_GREY, ORANGE, RED, new_figure
from coalkit.drawing.tree import draw_tree, tree_height
from coalkit.models.tree import Tree

_WIDTH = 8.5
_MARKED_BRANCHES = 10


def quartet_figure(quartet: QuartetDesign, curves: dict[str, list[CurvePoint]]) -> Figure:
    unit = quartet.model.unit
    panels = {
        "middle": (f"Middle branch\n({unit})", quartet.middle),
        "sites": ("Sites", quartet.curve_sites),
        "outgroup": (f"Branch to D, the outgroup\n({unit})", quartet.leaves[3]),
    }
    figure = new_figure(_WIDTH, 3.4)
    for axes, (varied, (label, current)) in zip(
        figure.subplots(1, 3, sharey=True), panels.items(), strict=True
    ):
        values = [point.value for point in curves[varied]]
        for name, colour in (("correct", BLUE), ("tie", ORANGE), ("wrong", RED)):
            axes.plot(
                values, [getattr(point.outcome, name) for point in curves[varied]], color=colour, label=name
            )
        axes.axvline(current, color=GREY, linestyle=":", label="this design")
        if quartet.target is not None:
            axes.axhline(quartet.target, color=GREY, linestyle="--", linewidth=0.8, label="target")
        axes.set(xlabel=label, ylim=(-0.02, 1.02), xscale="log" if varied == "sites" else "linear")
        _tidy(axes)
    figure.axes[0].set_ylabel("Chance")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def branches_figure(ranking: BranchRanking) -> Figure:
    figure, axes = _tree_axes(ranking.tree)
    drawing = draw_tree(axes, ranking.tree, unit=ranking.branches[0].quartet.model.unit)
    for rank, branch in enumerate(ranking.branches[:_MARKED_BRANCHES], 1):
        ends, row = drawing.x[[ranking.tree.parent[branch.node], branch.node]], drawing.y[branch.node]
        colour = BLUE if branch.quartet.consistent else RED
        badge = {"boxstyle": "circle,pad=0.15", "facecolor": colour, "edgecolor": "white", "linewidth": 0.5}
        axes.plot(ends, [row, row], color=colour, linewidth=3)
        axes.text(ends.mean(), row, str(rank), ha="center", va="center", color="white", size=8, bbox=badge)
    return figure


def selection_curve(selection: Selection) -> Figure:
    figure = new_figure(_WIDTH, 3.6)
    axes = figure.subplots()
    sizes = np.array([len(choice.taxa) for choice in selection.by_size])
    accuracy = np.array([choice.measured.accuracy for choice in selection.by_size])
    proved = np.array([choice.optimal for choice in selection.by_size])
    axes.errorbar(sizes, accuracy, [choice.measured.error for choice in selection.by_size], color=BLUE)
    for shown, face, label in ((proved, BLUE, "proved optimal"), (~proved, "white", "not proved optimal")):
        if shown.any():
            axes.plot(
                sizes[shown], accuracy[shown], "o", color=BLUE, markerfacecolor=face, zorder=3, label=label
            )
    everything = f"all {len(selection.tree.leaf_names()):,} candidates"
    axes.axhline(selection.all_taxa.accuracy, color=GREY, linestyle="--", label=everything)
    axes.set(xlabel="Genomes", ylabel=f"Accuracy\n({selection.method}, {selection.states} states)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.legend(frameon=False)
    _tidy(axes)
    return figure


def marked_tree(tree: Tree, chosen: Collection[str] = (), included: Collection[str] = ()) -> Figure:
    """The tree below the ancestor. Taxa that were `chosen` or `included` stand out."""
    figure, axes = _tree_axes(tree)
    drawing = draw_tree(axes, tree, unit="Substitutions per site from the ancestor")
    axes.plot(drawing.x[-1], drawing.y[-1], "D", color=RED, label="ancestor", clip_on=False)
    for text in drawing.names.values() if chosen else ():
        text.set_color(GREY)
    for names, marker, colour, label in (
        (set(chosen) - set(included), "o", BLUE, "chosen"),
        (set(included), "s", GREEN, "included"),
    ):
        leaves = [leaf for leaf in drawing.names if tree.label[leaf] in names]
        if leaves:
            axes.plot(drawing.x[leaves], drawing.y[leaves], marker, color=colour, label=label)
        for leaf in leaves:
            drawing.names[leaf].set(color=colour, fontweight="bold")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _tree_axes(tree: Tree) -> tuple[Figure, Axes]:
    figure = new_figure(_WIDTH, tree_height(len(tree.leaf_names())) + 0.3)
    return figure, figure.subplots()


def _tidy(axes: Axes) -> None:
    axes.spines[["right", "top"]].set_visible(False)
    axes.grid(axis="y", color=LIGHT_GREY, linewidth=0.6)
