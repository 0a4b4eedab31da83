"""Gene trees cut down to two populations, for the pairwise method."""

import itertools
from dataclasses import replace

import numpy as np

from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.packing import GeneForest, pack_forest
from coalkit.counts import Count
from coalkit.evidence.gene_trees.prepare.dataset import Dataset, simplify
from coalkit.models.gene_tree import FIRM, GeneTree
from coalkit.runtime.compilation.jit import kernel


def pair_loci(
    forest: GeneForest, pair: tuple[int, int], trees_per_locus: int, most_clades: int, seed: int
) -> tuple[Loci, int]:
    """The pair's loci, with its populations numbered 0 and 1, and how many clades were dissolved."""
    room = 2 * np.count_nonzero((forest.taxon == pair[0]) | (forest.taxon == pair[1]))
    parent, taxon = np.empty((2, room), dtype=np.int64)
    kept = GeneForest(np.zeros_like(forest.start), parent, taxon, np.empty(room, bool), np.full(room, FIRM))
    dissolved = 0
    if _restrict(forest, *pair, kept) > most_clades:
        spans = itertools.starmap(slice, itertools.pairwise(kept.start))
        trees = [GeneTree(parent[span], taxon[span], kept.may_root[span]) for span in spans]
        dataset = Dataset(2, trees, 1, np.arange(len(trees)), {})
        dataset = simplify(dataset, most_clades, np.random.default_rng(seed))
        kept = GeneForest.of(dataset.gene_trees)
        dissolved = dataset.summary.get(Count.DISSOLVED, 0)
    loci = pack_forest(kept, 2)
    return replace(loci, count=loci.count / trees_per_locus), dissolved


@kernel
def _restrict(forest: GeneForest, one: int, other: int, kept: GeneForest) -> int:
    """`gene_tree_edits.restrict` for all trees at once. Return the most clades that any node then joins."""
    # The kept nodes that wait below a node form a list, linked through `kept.parent`.
    waiting = np.full(np.diff(forest.start).max(), -1)
    most_clades = 0
    for tree in range(len(forest.start) - 1):
        first = forest.start[tree]
        start = kept.start[tree]
        count = 0
        for node in range(forest.start[tree + 1] - first):
            taxon = forest.taxon[first + node]
            top = waiting[node]
            waiting[node] = -1
            is_fork = top >= 0 and kept.parent[start + top] >= 0
            if is_fork or taxon in (one, other):
                clades = 0
                while top >= 0:
                    child = start + top
                    top = kept.parent[child]
                    kept.parent[child] = count
                    clades += kept.taxon[child] < 0
                most_clades = max(most_clades, clades)
                kept.parent[start + count] = -1
                kept.taxon[start + count] = -1 if taxon < 0 else taxon == other
                kept.may_root[start + count] = forest.may_root[first + node]
                top = count
                count += 1
            parent = forest.parent[first + node]
            if top >= 0 and parent >= 0:
                kept.parent[start + top] = waiting[parent]
                waiting[parent] = top
        if count > 1:
            kept.may_root[start + count - 1] = True
        kept.start[tree + 1] = start + count
    return most_clades
