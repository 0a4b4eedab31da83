"""Gene trees cut down to two populations, for the pairwise method."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Integers
from coalkit.coalescent.gene_graphs import LEAF, PAIR, GeneGraphs, Loci
from coalkit.counts import Count
from coalkit.evidence.gene_trees.prepare.dataset import Dataset, simplify
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import restrict
from coalkit.runtime.compilation.jit import kernel, lean_kernel

_ABSENT = -1


class BinaryForest(NamedTuple):
    """Binary gene trees end to end, each either rooted or wholly unrooted."""

    start: Integers
    parent: Integers
    taxon: Integers
    unrooted: Booleans
    lineages: Integers
    """By tree and population."""


def binary_forest(dataset: Dataset) -> BinaryForest | None:
    """None if any tree has a polytomy or a partly known root."""
    trees, unrooted = dataset.gene_trees, []
    for tree in trees:
        unrooted.append(bool(tree.may_root[tree.taxon < 0].all()))
        children = np.bincount(tree.parent[:-1], minlength=len(tree.parent))
        children[-1:] -= unrooted[-1]
        if children.max(initial=0) > 2 or (not unrooted[-1] and tree.may_root[:-1].any()):
            return None
    return BinaryForest(
        np.cumsum([0] + [len(tree.parent) for tree in trees]),
        np.concatenate([tree.parent for tree in trees], dtype=np.int32),
        np.concatenate([tree.taxon for tree in trees], dtype=np.int32),
        np.array(unrooted),
        count_lineages(dataset),
    )


def count_lineages(dataset: Dataset) -> Integers:
    """By gene tree and population."""
    size = dataset.num_populations + 1
    return np.array([np.bincount(tree.taxon + 1, minlength=size)[1:] for tree in dataset.gene_trees])


def pair_loci(
    dataset: Dataset, pair: tuple[int, int], most_clades: int, generator: np.random.Generator
) -> tuple[Loci, int]:
    """The pair's loci, with its populations numbered 0 and 1, and how many clades were dissolved."""
    number = np.full(dataset.num_populations + 1, -1)
    number[list(pair)] = 0, 1
    trees = []
    for tree in dataset.gene_trees:
        kept = restrict(tree, number[tree.taxon] >= 0)
        trees.append(GeneTree(kept.parent, number[kept.taxon], kept.may_root))
    restricted = Dataset(2, trees, dataset.trees_per_locus, dataset.block, {})
    simple = simplify(restricted, most_clades, generator)
    return simple.loci, simple.summary.get(Count.DISSOLVED, 0)


def binary_pair_loci(forest: BinaryForest, pair: tuple[int, int], trees_per_locus: int) -> Loci:
    """Like `pair_loci`, in one compiled pass. Otherwise packing large trees costs more than fitting them."""
    lineages = forest.lineages[:, list(pair)]
    leaves = lineages.sum(axis=1)
    chosen = np.flatnonzero(leaves > 2 + forest.unrooted)
    leaves, unrooted = leaves[chosen], forest.unrooted[chosen]
    other_rootings = 2 * (leaves - 2) * unrooted
    clade_start = np.concatenate(([0], np.cumsum(leaves + 1 + 2 * other_rootings)))
    root_start = np.concatenate(([0], np.cumsum(1 + other_rootings)))
    kind, first, second, coalescences = np.zeros((4, clade_start[-1]), dtype=np.int64)
    none = np.empty(0, dtype=np.int64)
    graphs = GeneGraphs(
        clade_start=clade_start,
        kind=kind,
        first=first,
        second=second,
        coalescences=coalescences,
        pool_start=np.zeros(len(chosen) + 1, dtype=np.int64),
        member_start=np.zeros(1, dtype=np.int64),
        num_inputs=none,
        counted_twice=none,
        member=none,
        root_start=root_start,
        root=np.empty(root_start[-1], dtype=np.int64),
        root_count=np.ones(root_start[-1], dtype=np.int64),
        lineages=np.ascontiguousarray(lineages[chosen]),
    )
    _pack(forest, chosen, np.array(pair), graphs, np.empty(np.diff(forest.start).max() + 2, dtype=np.int64))
    distinct = np.full(len(lineages), -1)
    distinct[chosen] = np.arange(len(chosen))
    return Loci(graphs, np.full(len(chosen), 1 / trees_per_locus), distinct, unrooted)


@kernel
def _pack(
    forest: BinaryForest, chosen: Integers, pair: Integers, graphs: GeneGraphs, scratch: Integers
) -> None:
    for locus in range(len(chosen)):
        first_node, stop = forest.start[chosen[locus]], forest.start[chosen[locus] + 1]
        start = graphs.clade_start[locus]
        for population in range(2):
            graphs.kind[start + population], graphs.first[start + population] = LEAF, population
        below, count = scratch, len(pair)
        for node in range(stop - first_node):
            taxon = forest.taxon[first_node + node]
            below[node] = 0 if taxon == pair[0] else 1 if taxon == pair[1] else _ABSENT
        for node in range(stop - first_node - 1):
            if below[node] != _ABSENT:
                parent = forest.parent[first_node + node]
                if below[parent] == _ABSENT:
                    below[parent] = below[node]
                else:
                    _join(graphs, start, count, below[parent], below[node])
                    below[parent], count = count, count + 1
        graphs.root[graphs.root_start[locus]] = count - 1
        if forest.unrooted[chosen[locus]]:
            _add_rootings(graphs, locus, count - 1, scratch)


@lean_kernel
def _add_rootings(graphs: GeneGraphs, locus: int, top: int, outside: Integers) -> None:
    """Root on every other edge, by joining the clade below it to the clade of all that lies outside."""
    start, root, count = graphs.clade_start[locus], graphs.root_start[locus] + 1, top + 1
    first, second = graphs.first[start + top], graphs.second[start + top]
    outside[first], outside[second] = second, first
    for clade in range(top - 1, 1, -1):
        child, sibling = graphs.first[start + clade], graphs.second[start + clade]
        for _ in range(2):
            _join(graphs, start, count, sibling, outside[clade])
            _join(graphs, start, count + 1, child, count)
            outside[child], graphs.root[root] = count, count + 1
            child, sibling, root, count = sibling, child, root + 1, count + 2


@lean_kernel
def _join(graphs: GeneGraphs, start: int, clade: int, first: int, second: int) -> None:
    here = start + clade
    graphs.kind[here], graphs.first[here], graphs.second[here] = PAIR, first, second
    graphs.coalescences[here] = graphs.coalescences[start + first] + graphs.coalescences[start + second] + 1
