"""Population trees and names that the user gives, matched to the populations in the data."""

import os
from collections.abc import Sequence

import numpy as np

from coalkit.errors import InputError, with_near_matches
from coalkit.formats.names import match_names
from coalkit.formats.text import FilePath
from coalkit.formats.trees.tree_files import read_located_trees
from coalkit.models.population_tree import FIRST_LENGTH, PopulationTree, from_named
from coalkit.models.rearrange import root_on
from coalkit.models.tree import Tree

TreeSource = FilePath | Tree | Sequence[Tree]


def find_populations(names: Sequence[str] | str | None, populations: Sequence[str], what: str) -> int:
    """As bits; 0 for none."""
    wanted = [names] if isinstance(names, str) else list(names or [])
    matched = match_names(wanted, populations)
    if unknown := [name for name in wanted if name not in matched]:
        raise InputError(f"{what} is not among the populations: {with_near_matches(unknown, populations)}")
    return sum(1 << populations.index(name) for name in set(matched.values()))


def find_outgroup(names: Sequence[str] | str | None, populations: Sequence[str]) -> int:
    outgroup = find_populations(names, populations, "the outgroup")
    if outgroup.bit_count() == len(populations):
        raise InputError("the outgroup holds every population; leave at least one out of it")
    return outgroup


def read_topologies(
    source: TreeSource, populations: Sequence[str], outgroup: int, must_be_binary: bool
) -> list[PopulationTree]:
    """Trees on just these populations. Their lengths are only a start, and missing ones are filled in."""
    path = source if isinstance(source, str | os.PathLike) else None
    if isinstance(source, str | os.PathLike):
        located: list[tuple[int | None, Tree]] = list(read_located_trees(source))
    else:
        located = [(None, tree) for tree in ([source] if isinstance(source, Tree) else source)]
    trees = []
    for line, tree in located:
        try:
            trees.append(_topology(tree, populations, outgroup, must_be_binary))
        except InputError as error:
            raise InputError(str(error), path, line) from None
    return trees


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
