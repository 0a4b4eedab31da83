"""The gene trees of any input, with names, ready to be written."""

import logging
from dataclasses import dataclass

import numpy as np

from coalkit.data.haplotypes.phylogeny import perfect_phylogeny
from coalkit.data.inputs import Paths
from coalkit.data.loading import load_loci
from coalkit.data.options import InputOptions
from coalkit.models.gene_tree import GeneTree
from coalkit.models.tree import Tree

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class LocusTree:
    name: str
    position: tuple[str, int, int] | None
    tree: Tree
    """A topology, with leaves named by their population."""
    informative_sites: int | None = None
    conflicting_sites: int | None = None
    incomplete_sites: int | None = None


@dataclass(frozen=True, eq=False)
class BuiltGeneTrees:
    populations: tuple[str, ...]
    loci: list[LocusTree]
    summary: dict[str, int]
    warnings: list[str]


def build_gene_trees(
    paths: Paths, *, options: InputOptions | None = None, threads: int | None = None
) -> BuiltGeneTrees:
    """The perfect phylogeny of each locus, from all chosen haplotypes; or the trees that the input holds.

    Newick cannot say that a root is partly known, so such a tree is marked unrooted.
    """
    loaded = load_loci(paths, options, threads=threads)
    loci, partly_rooted = [], 0
    for number, (name, position) in enumerate(zip(loaded.names, loaded.positions, strict=True)):
        site_counts: list[int] = []
        if loaded.gene_trees is not None:
            tree = loaded.gene_trees[number]
        elif loaded.haplotypes is not None:
            locus = loaded.haplotypes[number]
            tree, *site_counts = perfect_phylogeny(locus)
            tree = tree._replace(taxon=np.append(locus.population, -1)[tree.taxon])
        # --only can leave a gene tree with no leaves, which Newick cannot hold.
        if len(tree.parent):
            loci.append(LocusTree(name, position, _named(tree, loaded.populations), *site_counts))
            partly_rooted += 1 < tree.may_root.sum() < (tree.taxon < 0).sum()
    if partly_rooted:
        _log.info(
            f"The roots of {partly_rooted:,} trees are partly known, but they are marked unrooted; "
            "infer uses that knowledge when it is given the haplotypes."
        )
    return BuiltGeneTrees(loaded.populations, loci, loaded.summary, loaded.warnings)


def _named(tree: GeneTree, populations: tuple[str, ...]) -> Tree:
    label = tuple(populations[taxon] if taxon >= 0 else "" for taxon in tree.taxon.tolist())
    return Tree(tree.parent, np.full(len(label), np.nan), label, rooted=not tree.may_root[:-1].any())
