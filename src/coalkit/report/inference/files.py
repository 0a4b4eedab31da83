"""The files that present a population tree or graph."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from coalkit.analyses.infer.notes import likely_causes
from coalkit.analyses.infer.result import Inference
from coalkit.drawing.style import saved_figures
from coalkit.formats.plain_names import plain_names
from coalkit.formats.text import FilePath
from coalkit.formats.trees.newick import format_newick, quote_label
from coalkit.models.branch import format_support
from coalkit.report.checks import check_figures, counted_rows, left_out_rows
from coalkit.report.folder import Files, write_result
from coalkit.report.inference import text
from coalkit.report.inference.figures import distance_figure, held_out_figure, misfit_figure
from coalkit.report.inference.methods import cited_papers, methods_paragraph
from coalkit.report.inference.summary import summary_points
from coalkit.report.inference.tables import inference_tables
from coalkit.report.page import render_page

_log = logging.getLogger(__name__)


def write_inference(
    result: Inference,
    folder: FilePath,
    *,
    population_size: float | None = None,
    inputs: Iterable[FilePath | None] = (),
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> None:
    """Write what `coalkit infer -o` writes: result.json, trees, tables, figures and report.html.

    A diploid `population_size` adds a demes model, unless the lengths are only relative. `options`, and the
    checksums of `inputs`, are only recorded in result.json. An earlier result in the folder is replaced only
    with `force`.
    """
    files = inference_files(result, population_size=population_size)
    options = {**(options or {}), "population_size": population_size}
    write_result(folder, "infer", result.to_dict(), files, options=options, inputs=inputs, force=force)


def inference_files(result: Inference, *, population_size: float | None = None) -> Files:
    """The contents of each file but result.json, by name."""
    placeholder = _placeholder_length(result)
    files: Files = {
        "tree.tre": result.newick + "\n",
        "tree_for_viewers.tre": _viewers_newick(result, placeholder) + "\n",
        **inference_tables(result),
    }
    if result.gene_trees:
        files["gene_trees.tre"] = "".join(format_newick(tree) + "\n" for tree in result.gene_trees)
    if population_size is not None and result.lengths_are_relative:
        _log.warning(
            "demes.yaml is not written: the lengths are only relative, so no population size turns them into "
            "dates. Use SNPs that were not chosen by their frequency."
        )
    elif population_size is not None:
        from coalkit.formats.graphs.demes_model import format_demes

        _log.info(
            "The ages in demes.yaml follow from the one size that was given. `coalkit date` estimates each "
            "branch's size and each split's age from genotypes, and writes a demes model of those."
        )
        floors = [branch.interval[0] or 0.0 for branch in result.branches]
        files["demes.yaml"] = (
            format_demes(result.tree, float(population_size), np.maximum([*floors, 0], placeholder))
            if result.population_graph is None
            else format_demes(
                result.population_graph, float(population_size), placeholder, result.populations
            )
        )
    figures = result.figures()
    if result.graph is not None:
        files["graph.tre"] = result.graph + "\n"
    if result.gene_flow is not None and result.gene_flow.held_out:
        figures["held_out"] = held_out_figure(result.gene_flow.held_out)
    if result.misfit is not None:
        figures["misfit"] = misfit_figure(result, result.misfit)
    if result.distances is not None:
        figures["distances"] = distance_figure(result, result.distances)
    figures |= check_figures(result.samples)
    saved, elements = saved_figures(figures)
    return {**files, **saved, "report.html": _page(result, elements, placeholder)}


def _placeholder_length(result: Inference) -> float:
    """Typical of the tree, and round, so that it is not taken for an estimate."""
    known = [branch.length for branch in result.branches if branch.length]
    return float(f"{np.median(known):.1g}") if known else 1.0


def _viewers_newick(result: Inference, placeholder: float) -> str:
    """FigTree silently takes a missing length as 1. ape takes it as NaN, and keeps or garbles quotes."""
    tree = result.shown()[0]
    names = iter(plain_names(tree.leaf_names(), lambda name: quote_label(name) == name))
    labels = [next(names) if leaf else label for leaf, label in zip(tree.is_leaf(), tree.label, strict=True)]
    length = np.append(np.nan_to_num(tree.length[:-1], nan=placeholder), np.nan)
    return format_newick(dataclasses.replace(tree, length=length, label=tuple(labels)))


def _page(result: Inference, figures: dict[str, Markup], placeholder: float) -> str:
    methods = methods_paragraph(result)
    return render_page(
        "inference.html",
        result=result,
        text=text,
        format_support=format_support,
        figures=figures,
        placeholder=placeholder,
        points=summary_points(result),
        causes=likely_causes(result),
        left_out=left_out_rows(result.summary),
        counts=counted_rows(result.summary),
        methods=methods,
        papers=cited_papers(methods),
    )
