"""Draws a result again, with other names, colours or order, and without fitting it again."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import cattrs
from matplotlib.figure import Figure

from coalkit.analyses.date.result import DrawnDating
from coalkit.analyses.infer.drawn import DrawnInference, are_binomials
from coalkit.drawing.tips import TipStyle, as_colour
from coalkit.errors import InputError
from coalkit.formats.graphs.reading import read_graphs_on
from coalkit.formats.tables.tips import read_tips
from coalkit.formats.text import FilePath
from coalkit.formats.trees.newick import parse_newick
from coalkit.models.branch import Admixture
from coalkit.models.population_graph import PopulationGraph, Pulse
from coalkit.models.population_tree import members
from coalkit.models.tree import Tree
from coalkit.report.folder import FORMAT_VERSION, RESULT_NAME

_CONVERTER = cattrs.Converter()
_CONVERTER.register_structure_hook(Tree, lambda newick, _: parse_newick(newick))
_CONVERTER.register_structure_hook(PopulationGraph, lambda graph, _: graph)


def draw(
    result: DrawnInference | DrawnDating | FilePath,
    *,
    tips: FilePath | None = None,
    italic: bool | None = None,
    pies: bool = False,
    bare: bool = False,
) -> dict[str, Figure]:
    """The Matplotlib figures of a result of `infer` or `date`: "tree" and any "graph", or "history".

    The result may be its folder, or the JSON that it was saved as. `tips` is a table with a row for each tip,
    in the order that is wanted, which may add a new name and a colour. Names are `italic` by default if they
    read like Homo_sapiens. `pies` adds the shares of the quartets around each branch, for gene trees.
    `bare` leaves out the numerals of clades and the intervals of lengths.
    """
    if not isinstance(result, DrawnInference | DrawnDating):
        result = _read_stored(stored_file(result))
    table = {} if tips is None else read_tips(tips, result.populations, as_colour)
    shown = tuple(table[tip].name or tip if tip in table else tip for tip in result.populations)
    style = TipStyle(table, are_binomials(shown) if italic is None else italic, bare)
    if pies and (isinstance(result, DrawnDating) or not any(each.quartets for each in result.branches)):
        raise InputError("--pies needs a result of infer on gene trees, made without --bootstrap 0")
    return result.figures(style) if isinstance(result, DrawnDating) else result.figures(style, pies)


def stored_file(result: FilePath) -> Path:
    return Path(result, RESULT_NAME) if Path(result).is_dir() else Path(result)


def _read_stored(path: Path) -> DrawnInference | DrawnDating:
    try:
        stored = json.loads(path.read_bytes())
        if stored.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise InputError("a later version of coalkit wrote this result; upgrade to draw it", path)
        return _CONVERTER.structure(stored, DrawnDating) if "time_unit" in stored else _inference(stored)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, cattrs.BaseValidationError):
        raise InputError("this is not a whole result of coalkit infer or coalkit date", path) from None


def _inference(stored: dict[str, Any]) -> DrawnInference:
    """Newick numbers the nodes anew, so the branches and edges are found again by their tips."""
    result = _CONVERTER.structure(stored, DrawnInference)
    by_tips = {frozenset(each.populations): each for each in result.branches}
    result = replace(
        result, branches=tuple(by_tips[frozenset(each)] for each in result.tree.tips_below()[:-1])
    )
    if result.graph is None:
        return result
    (graph,) = read_graphs_on(result.graph, result.populations)
    return replace(
        result, population_graph=graph, admixture=tuple(_edge(each, result) for each in graph.pulses())
    )


def _edge(pulse: Pulse, result: DrawnInference) -> Admixture:
    admixed = {result.populations[each] for each in members(pulse.populations)}
    edges = (each for each in result.admixture if set(each.populations) == admixed)
    return min(edges, key=lambda each: abs(each.proportion - pulse.proportion))
