"""Trees, graphs and names that the user gives, matched to the populations in the data."""

import os
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from coalkit.errors import InputError, with_near_matches
from coalkit.formats.graphs.reading import located, on_populations, read_models
from coalkit.formats.names import as_names, match_names
from coalkit.formats.text import FilePath
from coalkit.models.graph_edges import NamedGraph
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import (
    FIRST_LENGTH,
    FIRST_PROPORTION,
    PopulationTree,
    from_named,
    to_named,
)
from coalkit.models.rearrange import root_on
from coalkit.models.tree import Tree

OneModel = FilePath | Tree | NamedGraph
ModelSource = OneModel | Sequence[OneModel]
"""A file or its text, a tree, a graph with its names as from `read_graphs`, or several of those."""


def find_populations(names: Iterable[str] | str | None, populations: Sequence[str], what: str) -> int:
    """As bits; 0 for none."""
    wanted = [names] if isinstance(names, str) and names in populations else as_names(names)
    matched = match_names(wanted, populations)
    if unknown := [name for name in wanted if name not in matched]:
        raise InputError(f"{what} is not among the populations: {with_near_matches(unknown, populations)}")
    return sum(1 << populations.index(name) for name in set(matched.values()))


def find_outgroup(names: Sequence[str] | str | None, populations: Sequence[str]) -> int:
    outgroup = find_populations(names, populations, "the outgroup")
    if outgroup.bit_count() == len(populations):
        raise InputError("the outgroup holds every population; leave at least one out of it")
    return outgroup


class UserModels:
    """Their parameters are only a start, and missing ones are filled in."""

    def __init__(self, source: ModelSource | None) -> None:
        is_named_graph = isinstance(source, tuple) and bool(source) and isinstance(source[0], PopulationGraph)
        is_one = (
            is_named_graph or not isinstance(source, Iterable) or isinstance(source, str | PopulationGraph)
        )
        self._models: list[tuple[FilePath | None, int | None, Tree | NamedGraph]] = []
        for each in () if source is None else [source] if is_one else source:  # type: ignore[union-attr]
            if isinstance(each, str | os.PathLike | Tree):
                self._models += read_models(each)
            elif isinstance(each, tuple) and len(each) == 2 and isinstance(each[0], PopulationGraph):
                self._models.append((None, None, cast(NamedGraph, each)))
            else:
                raise InputError(
                    "give a tree or graph as a file, as Newick such as a result's newick or graph, or as "
                    f"read_trees or read_graphs returns it; not as {type(each).__name__}"
                )
        if source is not None and not self._models:
            raise InputError("the list of trees or graphs is empty")
        self.num_edges = max(
            (len(each[0].admixed) for *_, each in self._models if isinstance(each, tuple)), default=0
        )
        """The most that any has."""

    def trees(self, populations: Sequence[str], outgroup: int, must_be_binary: bool) -> list[PopulationTree]:
        """None of the models may have an edge."""
        trees = []
        for path, line, model in self._models:
            with located(path, line):
                tree = model if isinstance(model, Tree) else to_named(*model)
                trees.append(_topology(tree, populations, outgroup, must_be_binary))
        return trees

    def graphs(self, populations: Sequence[str]) -> list[PopulationGraph]:
        graphs = []
        for path, line, model in self._models:
            with located(path, line):
                if isinstance(model, Tree):
                    graph = _topology(model, populations, 0, must_be_binary=False)
                else:
                    graph = on_populations(model, populations)
            graphs.append(
                graph._replace(
                    length=np.nan_to_num(graph.length, nan=FIRST_LENGTH, posinf=np.inf),
                    second_length=np.nan_to_num(graph.second_length, nan=FIRST_LENGTH),
                    proportion=np.nan_to_num(graph.proportion, nan=FIRST_PROPORTION),
                )
            )
        return graphs


def _topology(tree: Tree, populations: Sequence[str], outgroup: int, must_be_binary: bool) -> PopulationTree:
    matched = match_names(populations, tree.leaf_names())
    if missing := [name for name in populations if name not in matched]:
        raise InputError(
            f"the population tree lacks {with_near_matches(missing, tree.leaf_names())}; "
            "add them, or name the populations to use with --only"
        )
    numbers = {matched[name]: number for number, name in enumerate(populations)}
    # With every length set to 1, a branch of length 0 can only be one that resolves a polytomy.
    marked = from_named(Tree(tree.parent, np.ones(len(tree.parent)), tree.label), numbers)
    given = from_named(Tree(tree.parent, np.abs(tree.length), tree.label), numbers)
    if outgroup:
        rerooted = root_on(marked, outgroup), root_on(given, outgroup)
        if rerooted[0] is None or rerooted[1] is None:
            raise InputError("no branch of the population tree separates the outgroup from the rest")
        marked, given = rerooted[0], rerooted[1]
    if must_be_binary and (marked.length == 0).any():
        raise InputError(
            "the population tree has a node with more than two children; resolve it, "
            "or if the tree is unrooted, root it with --outgroup"
        )
    return given.with_lengths(
        np.append(np.clip(np.nan_to_num(given.length[:-1], nan=FIRST_LENGTH), 0.02, 3), np.inf)
    )
