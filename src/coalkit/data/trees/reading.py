"""From tree files and a population map to gene trees whose leaves are population numbers."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Booleans, Integers
from coalkit.data.trees.copies import Naming, are_named_samples
from coalkit.errors import InputError
from coalkit.formats.text import FilePath
from coalkit.formats.trees.leaves import Leaves, Origin, assign_leaves
from coalkit.formats.trees.supports import collapse_weak_branches, read_supports, weak_branches, zero_branches
from coalkit.formats.trees.tree_files import read_located_trees
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import restrict
from coalkit.models.tree import Tree
from coalkit.phylogeny.branch_odds import branch_log_odds

Source = FilePath | Tree


@dataclass(frozen=True, eq=False)
class GeneTreeSet:
    populations: tuple[str, ...]
    trees: list[GeneTree]
    """One for each input tree, in order. A leaf's taxon is its position in `populations`."""
    origins: list[Origin]
    num_rooted: int
    """How many trees' roots are trusted."""
    num_collapsed: int
    """How many branches were collapsed for low support or no length, in all trees together."""
    account: Account
    naming: Naming


def read_gene_trees(
    paths: Source | Iterable[Source],
    *,
    populations: Mapping[str, str] | FilePath | None,
    known_populations: Sequence[str] | None = None,
    rooted: bool | None,
    default_rooted: bool,
    collapse_below: float | None = None,
    collapse_zero: bool = False,
    weigh_branches: bool = False,
    only: Sequence[str] | None = None,
    individuals: int | None = None,
) -> GeneTreeSet:
    """Read the topologies in tree files or `Tree` objects.

    `rooted` decides whether roots are trusted; if it is None, each tree's mark does, and then
    `default_rooted`. `only` and `individuals` drop leaves, and may leave a tree with one or none.
    `collapse_zero` collapses inner branches of no length, if they are common.
    `weigh_branches` gives the trees their `log_odds`, if supports or lengths show that they have errors.
    The populations are `known_populations` if given, or else those that occur, sorted.
    """
    leaves = Leaves()
    parents, lengths, supports, marks = [], [], [], []
    for origin, tree in _located(paths):
        leaves.add(tree, origin)
        parents.append(tree.parent)
        lengths.append(tree.length)
        marks.append(tree.rooted)
        if collapse_below is not None or weigh_branches:
            supports.append(read_supports(tree))
    if not parents:
        raise InputError("no gene trees were given")
    is_rooted = [next(each for each in (rooted, mark, default_rooted) if each is not None) for mark in marks]
    names_are_genes = populations is None and known_populations is None and leaves.name_by_species()
    names, population_of = assign_leaves(leaves, populations, known_populations, only, individuals)
    weak = None if collapse_below is None else weak_branches(supports, leaves.origins, collapse_below)
    zero = zero_branches(parents, lengths) if collapse_zero else None
    if zero is not None:
        weak = zero if weak is None else [one | other for one, other in zip(weak, zero, strict=True)]
    log_odds = branch_log_odds(parents, lengths, supports, leaves.origins) if weigh_branches else None
    # A fixed seed: which of several identical labels stay is part of reading the file, not of a run.
    generator = np.random.default_rng(0) if individuals is not None and populations is None else None
    # The extra last entry keeps an inner node's -1 as it is.
    population_of = np.append(population_of, -1).astype(np.int32)
    naming: Naming = "genes" if names_are_genes else "unclear"
    if populations is not None and are_named_samples(leaves.names_by_tree, population_of):
        naming = "samples"
    drops_leaves = bool((population_of[:-1] < 0).any())
    trees, num_collapsed = [], 0
    for number, (parent, name) in enumerate(zip(parents, leaves.names_by_tree, strict=True)):
        may_root = (parent < 0) & (name < 0) if is_rooted[number] else name < 0
        gene_tree = GeneTree(
            parent, name, may_root, None if log_odds is None else log_odds[number], lengths[number]
        )
        if weak is not None and weak[number].any():
            gene_tree, count = collapse_weak_branches(gene_tree, weak[number], is_rooted[number])
            num_collapsed += count
        taxon = population_of[gene_tree.taxon]
        gene_tree = gene_tree._replace(taxon=taxon)
        if generator is not None and individuals is not None:
            gene_tree = restrict(gene_tree, _at_most(individuals, taxon, generator))
        elif drops_leaves or 1 in np.bincount(gene_tree.parent[:-1]).tolist():
            gene_tree = restrict(gene_tree, taxon >= 0)
        trees.append(gene_tree)
    _note_roots(rooted, marks, default_rooted, list(itertools.compress(trees, is_rooted)))
    if log_odds is not None:
        logging.getLogger(__name__).info(
            "Gene tree branches are trusted as far as their supports, or else their lengths, allow; "
            "--keep-zero-branches takes the trees as given."
        )
    if weak is not None:
        reasons = [] if collapse_below is None else [f"support below {collapse_below:g}"]
        reasons += (
            [] if zero is None else ["no length, whose order is arbitrary (--keep-zero-branches keeps them)"]
        )
        logging.getLogger(__name__).info(f"Collapsed {num_collapsed:,} branches with {' or '.join(reasons)}.")
    return GeneTreeSet(names, trees, leaves.origins, sum(is_rooted), num_collapsed, leaves.account, naming)


def _located(sources: Source | Iterable[Source]) -> Iterator[tuple[Origin, Tree]]:
    for source in [sources] if isinstance(sources, str | os.PathLike | Tree) else sources:
        if isinstance(source, Tree):
            yield Origin(None, None), source
        else:
            path = os.fspath(source)
            for line, tree in read_located_trees(source):
                yield Origin(path, line), tree


def _at_most(limit: int, taxon: Integers, generator: np.random.Generator) -> Booleans:
    """Leaves drawn at random from each population. The first ones written would be each other's relatives."""
    keep = np.zeros(len(taxon), dtype=bool)
    for population in np.unique(taxon[taxon >= 0]):
        keep[generator.permutation(np.flatnonzero(taxon == population))[:limit]] = True
    return keep


def _note_roots(
    option: bool | None, marks: list[bool | None], default: bool, rooted_trees: list[GeneTree]
) -> None:
    words = {True: "rooted", False: "unrooted"}
    if option is not None:
        notes = [f"Gene trees are treated as {words[option]}, as asked."]
    else:
        notes = [
            f"{count:,} of {len(marks):,} gene trees are marked {mark} and treated as {words[rooted]}."
            for rooted, mark in ((True, "[&R]"), (False, "[&U]"))
            if (count := marks.count(rooted))
        ]
        if None in marks:
            subject = "The other gene trees" if notes else "Gene trees"
            notes.append(
                f"{subject} are treated as rooted where they are written; --unrooted ignores their roots."
                if default
                else f"{subject} are treated as unrooted, because most programs place the root arbitrarily; "
                "--rooted trusts their roots."
            )
    open_tops = sum(tree.parent.tolist().count(len(tree.parent) - 1) > 2 for tree in rooted_trees)
    if open_tops:
        notes.append(f"In {open_tops:,} of them the root has over two children, as in an unrooted tree.")
    logging.getLogger(__name__).info(" ".join(notes))
