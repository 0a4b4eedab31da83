"""The gene trees that a run works on, and the loci and blocks that they come from."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.packing import pack_loci
from coalkit.haplotypes.loading import LoadedLoci
from coalkit.haplotypes.locus import Locus
from coalkit.haplotypes.phylogeny import perfect_phylogeny
from coalkit.parallel import stop_if_cancelled
from coalkit.trees.gene_tree import GeneTree
from coalkit.trees.gene_tree_edits import contract

MOST_HAPLOTYPES = 100
"""In one perfect phylogeny, unless that would leave a population fewer than `FEWEST_PER_POPULATION`."""
FEWEST_PER_POPULATION = 4
MOST_SUBSAMPLED_LEAVES = 60_000
"""Further subsamples of each locus are taken while all the trees together have no more leaves than this."""
MOST_POLYTOMY_CLADES = 5
POLYTOMY_CLADES = range(MOST_POLYTOMY_CLADES, 11)
"""The limit on the clades that one polytomy may join is raised this far, while that adds little work."""
CHEAP_POLYTOMY_WORK = 2e6
BLOCK_BASES = 1_000_000
FEWEST_BLOCKS = 20
SUBSAMPLE_SIZE = "haplotypes of a population in each random subsample"
DISSOLVED = "clades dissolved into large polytomies"


@dataclass(frozen=True, eq=False)
class Sample:
    """A locus has one gene tree, or one for each of several subsamples of its haplotypes."""

    num_populations: int
    gene_trees: list[GeneTree]
    """Locus by locus. A leaf's taxon is its population."""
    trees_per_locus: int
    block: Integers
    """By locus: its group of neighbours, which are resampled together."""
    summary: dict[str, int]
    informative_sites: Floats | None = None
    """By gene tree, for haplotypes: the sites that it rests on."""
    polarised_share: Floats | None = None
    """By gene tree, for haplotypes: the share of its locus's sites whose ancestral allele is known."""
    resolved_edges: int = 0
    """Inner edges in all the trees, before any polytomy was simplified."""
    most_clades: int = 0
    """The limit that polytomies were simplified to."""

    @property
    def num_loci(self) -> int:
        return len(self.block)

    @property
    def num_blocks(self) -> int:
        return int(self.block.max()) + 1

    @functools.cached_property
    def loci(self) -> Loci:
        """A locus's subsamples share one locus's weight, so its log-likelihood is their mean."""
        packed = pack_loci(self.gene_trees, self.num_populations)
        return dataclasses.replace(packed, count=packed.count / self.trees_per_locus)

    def only(self, loci: Booleans) -> "Sample":
        """The same sample, with an empty tree for each of the other loci."""
        empty = GeneTree(np.empty(0, dtype=int), np.empty(0, dtype=int), np.empty(0, dtype=bool))
        kept = np.repeat(loci, self.trees_per_locus)
        trees = [tree if keep else empty for tree, keep in zip(self.gene_trees, kept, strict=True)]
        return dataclasses.replace(
            self, gene_trees=trees, resolved_edges=round(self.resolved_edges * kept.mean())
        )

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


def take_sample(
    loaded: LoadedLoci, seed: int, most_haplotypes: int | None, most_clades: int | None
) -> Sample:
    """`most_haplotypes` is per population and tree; `most_clades` per polytomy. None leaves each to us."""
    generator, block = np.random.default_rng([seed, 1]), find_blocks(loaded.positions)
    if loaded.gene_trees is not None:
        sample = Sample(len(loaded.populations), loaded.gene_trees, 1, block, {})
    else:
        sample = _from_haplotypes(
            loaded.haplotypes or [], len(loaded.populations), block, most_haplotypes, generator
        )
    return simplify(sample, most_clades or _affordable_clades(sample.gene_trees), generator)


def _from_haplotypes(
    loci: Sequence[Locus],
    num_populations: int,
    block: Integers,
    most: int | None,
    generator: np.random.Generator,
) -> Sample:
    sizes = np.max([np.bincount(locus.population, minlength=num_populations) for locus in loci], axis=0)
    if most is None:
        fitting = [
            cap for cap in range(1, sizes.max() + 1) if np.minimum(sizes, cap).sum() <= MOST_HAPLOTYPES
        ]
        most = max([FEWEST_PER_POPULATION, *fitting])
    leaves = int(np.minimum(sizes, most).sum())
    repeats = max(1, min(math.ceil(sizes.max() / most), MOST_SUBSAMPLED_LEAVES // (leaves * len(loci))))
    trees, sites, polarised, conflicting = [], [], [], 0
    for locus in loci:
        stop_if_cancelled()
        for columns in _subsamples(locus, most, repeats, generator) if sizes.max() > most else [None]:
            phylogeny = perfect_phylogeny(locus, columns)
            trees.append(phylogeny.tree._replace(taxon=np.append(locus.population, -1)[phylogeny.tree.taxon]))
            sites.append(phylogeny.informative_sites - phylogeny.conflicting_sites)
            polarised.append(np.count_nonzero(locus.polarised) / max(len(locus.polarised), 1))
            conflicting += phylogeny.conflicting_sites
    summary = {"informative sites in the gene trees": sum(sites), "sites removed for conflict": conflicting}
    if sizes.max() > most:
        summary[SUBSAMPLE_SIZE] = most
        summary["subsamples of each locus"] = repeats
    return Sample(
        num_populations, trees, repeats, block, summary, np.array(sites, dtype=float), np.array(polarised)
    )


def _subsamples(
    locus: Locus, most: int, repeats: int, generator: np.random.Generator
) -> list[Integers | None]:
    """Deal each population's haplotypes out in random order, so that none repeats before all are used."""
    shuffled = [
        generator.permutation(np.flatnonzero(locus.population == each))
        for each in np.unique(locus.population)
    ]
    return [
        np.concatenate(
            [each.take(np.arange(min(most, len(each))) + repeat * most, mode="wrap") for each in shuffled]
        )
        for repeat in range(repeats)
    ]


def _affordable_clades(trees: Sequence[GeneTree]) -> int:
    work = np.zeros(len(POLYTOMY_CLADES))
    for tree in trees[:: len(trees) // 2000 + 1]:
        clades = np.bincount(tree.parent[:-1], tree.taxon[:-1] < 0)
        children = np.bincount(tree.parent[:-1])
        work += len(tree.parent) * 2.0 ** np.minimum.outer(POLYTOMY_CLADES, clades) @ children
    return POLYTOMY_CLADES[np.count_nonzero(work <= max(1.3 * work[0], CHEAP_POLYTOMY_WORK)) - 1]


def simplify(sample: Sample, most_clades: int, generator: np.random.Generator) -> Sample:
    """Dissolve the smallest clades of any polytomy that joins too many, since each doubles its cost."""
    trees = [_dissolve(tree, most_clades, generator) for tree in sample.gene_trees]
    edges, kept = (
        sum(max(int((tree.taxon < 0).sum()) - 1, 0) for tree in each) for each in (sample.gene_trees, trees)
    )
    summary = sample.summary
    if kept < edges:
        summary = {**summary, "gene tree clades": int(edges), DISSOLVED: int(edges - kept)}
    return dataclasses.replace(
        sample, gene_trees=trees, summary=summary, resolved_edges=int(edges), most_clades=most_clades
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


def find_blocks(positions: Sequence[tuple[str, int, int] | None]) -> Integers:
    """Group loci that start within a megabase of a block's first, or less if that leaves too few blocks."""
    placed = sorted((position, locus) for locus, position in enumerate(positions) if position is not None)
    span = BLOCK_BASES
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
