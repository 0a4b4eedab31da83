"""The gene trees that a run works on, and the loci and blocks that they come from."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.packing import pack_loci
from coalkit.counts import Count
from coalkit.data.genotypes.blocks import FEWEST_BLOCKS, WIDEST_GRID
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.haplotypes.phylogeny import perfect_phylogeny
from coalkit.data.loci import LoadedLoci
from coalkit.errors import LimitError
from coalkit.evidence.gene_trees.errors.calibration import calibrate_odds
from coalkit.evidence.gene_trees.errors.conflicts import without_weak_conflicts
from coalkit.evidence.gene_trees.errors.guide import guide_tree
from coalkit.evidence.gene_trees.summaries.distances import ENOUGH_TREES
from coalkit.evidence.interface import LocusTerms
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import contract, restrict
from coalkit.runtime.parallel import stop_if_cancelled
from coalkit.statistics.resampling import evenly

MOST_POPULATIONS = 1000
"""A search among so many takes minutes and gigabytes."""
MOST_LEAVES = 10_000
"""In one gene tree. Drawn histories count lineages in 16 bits."""
MOST_HAPLOTYPES = 100
"""In one perfect phylogeny, unless that would leave a population fewer than `FEWEST_PER_POPULATION`."""
FEWEST_PER_POPULATION = 4
"""With fewer lineages, a population's own branch is hardly told."""
MOST_SUBSAMPLED_LEAVES = 60_000
"""Further subsamples or simulated loci are taken while all their trees have no more leaves than this."""
MOST_POLYTOMY_CLADES = 5
"""Each clade that a polytomy joins doubles its cost. The limit is up to twice this while that is cheap."""
CHEAP_POLYTOMY_WORK = 2e6
"""In rows of tables: a small part of a second."""
SIMPLIFYING_SEED = 0
"""Every run must simplify the trees alike, or their likelihoods would be of different data."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """A locus has one gene tree, or one for each of several subsamples of its haplotypes."""

    num_populations: int
    gene_trees: list[GeneTree]
    """Locus by locus. A leaf's taxon is its population."""
    trees_per_locus: int
    block: Integers
    """Each locus's group of neighbours, which are resampled together."""
    summary: dict[str, int]
    major_allele: bool = False
    """Whether each site's commoner allele was taken as ancestral."""
    informative_sites: Floats | None = None
    """For haplotypes: the sites that each gene tree rests on."""
    polarised_share: Floats | None = None
    """For haplotypes: the share of each gene tree's sites whose ancestral allele is known."""
    resolved_edges: int = 0
    """Inner edges in all the trees, before any polytomy was simplified."""
    most_clades: int = 0
    """The limit that polytomies were simplified to."""
    estimates: list[GeneTree] | None = None
    """For gene trees that may have errors: as they were before their weak conflicts were contracted."""

    @property
    def num_loci(self) -> int:
        return len(self.block)

    @property
    def num_blocks(self) -> int:
        return int(self.block.max()) + 1

    @property
    def tree_block(self) -> Integers:
        """Each gene tree's."""
        return np.repeat(self.block, self.trees_per_locus)

    @property
    def has_errors(self) -> bool:
        """Whether the gene trees say how far each of their branches can be trusted."""
        return any(tree.log_odds is not None for tree in self.gene_trees)

    @functools.cached_property
    def loci(self) -> Loci:
        """A locus's subsamples share one locus's weight, so its log-likelihood is their mean."""
        packed = pack_loci(self.gene_trees, self.num_populations)
        return dataclasses.replace(packed, count=packed.count / self.trees_per_locus)

    def only(self, loci: Booleans) -> "Dataset":
        """The same data, with an empty tree for each of the other loci."""
        empty = GeneTree(np.empty(0, dtype=int), np.empty(0, dtype=int), np.empty(0, dtype=bool))
        kept = np.repeat(loci, self.trees_per_locus)
        trees = [tree if keep else empty for tree, keep in zip(self.gene_trees, kept, strict=True)]
        return dataclasses.replace(
            self, gene_trees=trees, resolved_edges=round(self.resolved_edges * kept.mean())
        )

    def thinned(self, step: int) -> "Dataset":
        """Of the gene trees that are not stars, one in every `step`."""
        kept = np.flatnonzero(self.loci.distinct >= 0)[::step]
        block = np.unique(self.tree_block[kept], return_inverse=True)[1]
        return Dataset(self.num_populations, [self.gene_trees[each] for each in kept], 1, block, {})

    def with_small_polytomies(self, generator: np.random.Generator) -> "Dataset":
        """For graphs, on which each child of a polytomy triples its cost. Large ones lose some."""
        return dataclasses.replace(self, gene_trees=[_thin(tree, generator) for tree in self.gene_trees])

    def among(self, populations: Sequence[int]) -> "Dataset":
        """The lineages of those populations alone, which are numbered in order."""
        number = np.full(self.num_populations + 1, -1)
        number[list(populations)] = np.arange(len(populations))
        kept = (restrict(tree, number[tree.taxon] >= 0) for tree in self.gene_trees)
        trees = [tree._replace(taxon=number[tree.taxon]) for tree in kept]
        return Dataset(len(populations), trees, self.trees_per_locus, self.block, {})

    def merged(self, groups: Sequence[Sequence[int]], generator: np.random.Generator) -> "Dataset":
        """With each group as one population. Of a group of several, a gene tree keeps one random lineage."""
        number = np.full(self.num_populations + 1, -1)
        for place, group in enumerate(groups):
            number[list(group)] = place
        is_single = np.array([len(group) == 1 for group in groups] + [False])
        ranks = generator.random((len(self.gene_trees), len(number)))

        def merge(tree: GeneTree, rank: Floats) -> GeneTree:
            group_of, order = number[tree.taxon], np.argsort(rank[tree.taxon], kind="stable")
            is_kept = is_single[group_of]
            is_kept[order[np.unique(group_of[order], return_index=True)[1]]] = True
            kept = restrict(tree, is_kept & (group_of >= 0))
            return kept._replace(taxon=number[kept.taxon])

        trees = list(map(merge, self.gene_trees, ranks))
        estimates = self.estimates and list(map(merge, self.estimates, ranks))
        return Dataset(len(groups), trees, self.trees_per_locus, self.block, {}, estimates=estimates)

    def locus_terms(self, log_probability: Floats, variance: Floats) -> LocusTerms:
        """Loci that have one gene tree share its error, so each takes its part of their total's variance."""
        return LocusTerms(self.per_locus(log_probability), self.per_locus(variance * self.loci.count))

    def per_locus(self, values: Floats) -> Floats:
        """From the distinct trees of `loci`, along the first axis."""
        return (
            self.loci.per_input(values)
            .reshape(self.num_loci, self.trees_per_locus, *values.shape[1:])
            .mean(axis=1)
        )

    def per_block(self, values: Floats) -> Floats:
        totals = np.zeros((self.num_blocks, *values.shape[1:]))
        np.add.at(totals, self.block, self.per_locus(values))
        return totals


def prepare_dataset(
    loaded: LoadedLoci,
    seed: int,
    most_haplotypes: int | None,
    most_clades: int | None,
    as_given: bool = False,
) -> Dataset:
    """`most_haplotypes` is per population and tree; `most_clades` per polytomy. None leaves each to us.

    `as_given` makes no allowance for errors in the gene trees.
    """
    generator, num_populations = np.random.default_rng([seed, 1]), len(loaded.populations)
    taxa = [tree.taxon for tree in loaded.gene_trees or []] + [
        each.population for each in loaded.haplotypes or []
    ]
    sizes = count_lineages(taxa, num_populations)
    largest = sizes.max(axis=0)
    most = most_haplotypes or (
        largest.max() if loaded.haplotypes is None else _affordable_haplotypes(largest)
    )
    leaves = int(np.minimum(sizes, most).sum(axis=1).max())
    check_size(num_populations, leaves)
    repeats = max(1, min(math.ceil(largest.max() / most), MOST_SUBSAMPLED_LEAVES // (leaves * len(taxa))))
    block = find_blocks(loaded.positions) if loaded.families is None else np.array(loaded.families)
    dataset = Dataset(num_populations, [], repeats, block, {}, loaded.major_allele)
    if is_subsampled := largest.max() > most:
        dataset.summary.update({Count.SUBSAMPLE_SIZE: int(most), Count.SUBSAMPLES: repeats})
    columns = (_subsamples(each, most, repeats, generator) if is_subsampled else [None] for each in taxa)
    if loaded.haplotypes is not None:
        dataset = _with_phylogenies(dataset, loaded.haplotypes, columns)
    for tree, chosen in zip(loaded.gene_trees or [], columns, strict=False):
        dataset.gene_trees.extend(
            tree if each is None else restrict(tree, np.isin(np.arange(len(tree.taxon)), each))
            for each in chosen
        )
    if as_given:
        dataset.gene_trees[:] = [tree._replace(log_odds=None) for tree in dataset.gene_trees]
    if dataset.has_errors:
        guide = guide_tree(dataset.gene_trees, num_populations, SIMPLIFYING_SEED)
        estimates = calibrate_odds(dataset.gene_trees, guide)
        trees = without_weak_conflicts(estimates, guide)
        dataset = dataclasses.replace(dataset, gene_trees=trees, estimates=estimates)
    return simplify(
        dataset,
        most_clades or _affordable_clades(dataset.gene_trees),
        np.random.default_rng(SIMPLIFYING_SEED),
    )


def count_lineages(taxa: Iterable[Integers], num_populations: int) -> Integers:
    """The leaves among each tree's taxa, shaped (trees, populations)."""
    return np.array([np.bincount(each + 1, minlength=num_populations + 1)[1:] for each in taxa])


def check_size(num_populations: int, leaves: int) -> None:
    for count, limit, what, option in (
        (num_populations, MOST_POPULATIONS, "populations", "--populations to group samples, or --only"),
        (leaves, MOST_LEAVES, "leaves in a gene tree", "fewer samples"),
    ):
        if count > limit:
            raise LimitError(f"there are {count:,} {what}, and the limit is {limit:,}; use {option}")


def _affordable_haplotypes(sizes: Integers) -> int:
    caps = range(1, min(sizes.max(), MOST_HAPLOTYPES) + 1)
    return max(
        [FEWEST_PER_POPULATION, *(cap for cap in caps if np.minimum(sizes, cap).sum() <= MOST_HAPLOTYPES)]
    )


def _with_phylogenies(
    dataset: Dataset, loci: Sequence[Locus], columns: Iterable[Sequence[Integers | None]]
) -> Dataset:
    trees, sites, polarised, conflicting = [], [], [], 0
    for locus, subsamples in zip(loci, columns, strict=True):
        stop_if_cancelled()
        for chosen in subsamples:
            phylogeny = perfect_phylogeny(locus, chosen)
            trees.append(phylogeny.tree._replace(taxon=np.append(locus.population, -1)[phylogeny.tree.taxon]))
            sites.append(phylogeny.informative_sites - phylogeny.conflicting_sites)
            polarised.append(np.count_nonzero(locus.polarised) / max(len(locus.polarised), 1))
            conflicting += phylogeny.conflicting_sites
    return dataclasses.replace(
        dataset,
        gene_trees=trees,
        summary={Count.INFORMATIVE_SITES: sum(sites), Count.CONFLICTING_SITES: conflicting} | dataset.summary,
        informative_sites=np.array(sites, dtype=float),
        polarised_share=np.array(polarised),
    )


def _subsamples(
    taxon: Integers, most: int, repeats: int, generator: np.random.Generator
) -> list[Integers | None]:
    """Deal each population's lineages out in random order, so that none repeats before all are used."""
    shuffled = [generator.permutation(np.flatnonzero(taxon == each)) for each in np.unique(taxon[taxon >= 0])]
    dealt = (
        [each.take(np.arange(min(most, len(each))) + repeat * most, mode="wrap") for each in shuffled]
        for repeat in range(repeats)
    )
    return [np.concatenate(hand) if hand else None for hand in dealt]


def _affordable_clades(trees: Sequence[GeneTree]) -> int:
    limits = range(MOST_POLYTOMY_CLADES, 2 * MOST_POLYTOMY_CLADES + 1)
    work = np.zeros(len(limits))
    for tree in evenly(trees, 2 * ENOUGH_TREES):
        clades = np.bincount(tree.parent[:-1], tree.taxon[:-1] < 0)
        children = np.bincount(tree.parent[:-1])
        work += len(tree.parent) * 2.0 ** np.minimum.outer(limits, clades) @ children
    return limits[np.count_nonzero(work <= max(1.3 * work[0], CHEAP_POLYTOMY_WORK)) - 1]


def simplify(dataset: Dataset, most_clades: int, generator: np.random.Generator) -> Dataset:
    """Dissolve the smallest clades of any polytomy that joins too many, since each doubles its cost."""
    trees = [_dissolve(tree, most_clades, generator) for tree in dataset.gene_trees]
    edges, kept = (
        sum(max(int((tree.taxon < 0).sum()) - 1, 0) for tree in each) for each in (dataset.gene_trees, trees)
    )
    summary = dataset.summary
    if kept < edges:
        summary = {**summary, Count.CLADES: int(edges), Count.DISSOLVED: int(edges - kept)}
    return dataclasses.replace(
        dataset, gene_trees=trees, summary=summary, resolved_edges=int(edges), most_clades=most_clades
    )


def _dissolve(tree: GeneTree, most_clades: int, generator: np.random.Generator) -> GeneTree:
    inner = tree.taxon < 0
    if np.bincount(tree.parent[:-1][inner[:-1]]).max(initial=0) <= most_clades:
        return tree
    # Chance breaks ties between clades of one size, never their populations or their order in the file.
    size, tie_break = (~inner).astype(int).tolist(), generator.random(len(inner)).tolist()
    clades: list[list[int]] = [[] for _ in size]
    dissolved = np.zeros(len(size), dtype=bool)
    for node, parent in enumerate(tree.parent.tolist()):
        while len(clades[node]) > most_clades:
            clades[node].sort(key=lambda clade: size[clade] + tie_break[clade], reverse=True)
            smallest = clades[node].pop()
            dissolved[smallest] = True
            clades[node] += clades[smallest]
        if parent >= 0:
            size[parent] += size[node]
            clades[parent] += [node] * bool(inner[node])
    return contract(tree, dissolved)


def _thin(tree: GeneTree, generator: np.random.Generator) -> GeneTree:
    if not len(wide := np.flatnonzero(np.bincount(tree.parent[:-1]) > MOST_POLYTOMY_CLADES)):
        return tree
    is_kept = np.ones(len(tree.parent), dtype=bool)
    for node in wide.tolist():
        children = generator.permutation(np.flatnonzero(tree.parent == node))
        clades_first = children[np.argsort(tree.taxon[children] >= 0, kind="stable")]
        is_kept[clades_first[MOST_POLYTOMY_CLADES:]] = False
    for node in reversed(range(len(is_kept) - 1)):
        is_kept[node] &= is_kept[tree.parent[node]]
    return restrict(tree, is_kept)


def find_blocks(positions: Sequence[tuple[str, int, int] | None]) -> Integers:
    """Group loci within about a megabase of a block's first, or less if that leaves too few blocks."""
    placed = sorted((position, locus) for locus, position in enumerate(positions) if position is not None)
    span = 2**WIDEST_GRID
    while True:
        block, contig, first, leader = np.arange(len(positions)), None, 0, 0
        for (here, start, _), locus in placed:
            if here != contig or start - first >= span:
                contig, first, leader = here, start, locus
            block[locus] = leader
        labels, block = np.unique(block, return_inverse=True)
        if len(labels) >= min(FEWEST_BLOCKS, len(positions)) or span == 0:
            return block
        span //= 2
