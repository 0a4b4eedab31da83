"""Data like the user's, simulated from a fitted tree.

msprime would serve, but each replicate locus copies one real locus's samples, and setting msprime up
for that costs several times what these few lines do.
"""

import math
import random

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.data.haplotypes.locus import Locus, polarise_by_major_allele
from coalkit.data.haplotypes.phylogeny import perfect_phylogeny
from coalkit.evidence.gene_trees.prepare.dataset import MOST_SUBSAMPLED_LEAVES, Dataset, simplify
from coalkit.evidence.gene_trees.summaries.distances import lineages_below
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import contract
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.tolerances import HALVINGS

FEWEST_TREES = 200
"""So many tell a share of the gene trees to within about 0.03."""
LONGEST_SIMULATED = 8.0
"""A longer branch gives the same topologies, and would soak up the mutations."""


def draw_genealogy(
    tree: PopulationTree, lineages_of: list[int], stream: random.Random
) -> tuple[Integers, Floats]:
    """Each node's parent and branch length. The leaves come first, by population."""
    parent, length = [-1] * sum(lineages_of), [0.0] * sum(lineages_of)
    entering: list[list[int]] = [[] for _ in tree.parent]
    for leaf, population in enumerate(
        population for population, count in enumerate(lineages_of) for _ in range(count)
    ):
        entering[population].append(leaf)
    for lineages, above, end in zip(entering, tree.parent.tolist(), tree.length.tolist(), strict=True):
        time, end = 0.0, min(end, LONGEST_SIMULATED) if above >= 0 else math.inf
        while (count := len(lineages)) > 1 and (
            time := time + stream.expovariate(count * (count - 1) / 2)
        ) < end:
            for remaining in (count, count - 1):
                child = lineages.pop(int(stream.random() * remaining))
                parent[child] = len(parent)
                length[child] += time
            lineages.append(len(parent))
            parent.append(-1)
            length.append(-time)
        if above >= 0:
            for lineage in lineages:
                length[lineage] += end
            entering[above] += lineages
    return np.array(parent), np.array(length)


def num_replicate_trees(dataset: Dataset) -> int:
    """Four times the loci, which adds only a quarter to a comparison's variance, if the trees are small."""
    leaves = np.mean([np.count_nonzero(each.taxon >= 0) for each in dataset.gene_trees])
    return int(
        max(
            min(max(4 * dataset.num_loci, 2 * FEWEST_TREES), MOST_SUBSAMPLED_LEAVES / leaves),
            FEWEST_TREES,
            dataset.num_loci,
        )
    )


def simulate_like(dataset: Dataset, tree: PopulationTree, num_trees: int, seed: int) -> Dataset:
    """Gene trees with the same samples and about the same resolution as the real ones."""
    generator, stream = np.random.default_rng(seed), random.Random(seed)
    usable = np.flatnonzero([np.count_nonzero(each.taxon >= 0) >= 3 for each in dataset.gene_trees])
    models = np.resize(generator.permutation(usable), num_trees)
    genealogies = []
    for model in models:
        taxon = np.sort(dataset.gene_trees[model].taxon)
        leaves = taxon[taxon >= 0]
        parent, length = draw_genealogy(tree, np.bincount(leaves).tolist(), stream)
        taxon = np.append(leaves, np.full(len(leaves) - 1, -1))
        genealogies.append((GeneTree(parent, taxon, taxon < 0), length))
    if dataset.informative_sites is None:
        trees = [
            _as_resolved_as(dataset.gene_trees[model], *genealogy)
            for model, genealogy in zip(models, genealogies, strict=True)
        ]
    else:
        trees = _from_mutations(dataset, models, dataset.resolved_edges / len(usable), genealogies, generator)
    return simplify(
        Dataset(dataset.num_populations, trees, 1, np.arange(num_trees), {}), dataset.most_clades, generator
    )


def _as_resolved_as(model: GeneTree, genealogy: GeneTree, length: Floats) -> GeneTree:
    """Collapse the shortest edges, which are those that real data fail to resolve."""
    edges = np.flatnonzero(genealogy.taxon[:-1] < 0)
    top_has_two = np.count_nonzero(model.parent == len(model.parent) - 1) == 2
    missing = len(edges) - np.count_nonzero(model.taxon[:-1] < 0) - (not top_has_two)
    edges = edges[genealogy.parent[edges] < len(length) - 1]
    collapsed = np.zeros(len(length), dtype=bool)
    collapsed[edges[np.argsort(length[edges])[: max(missing, 0)]]] = True
    return contract(genealogy, collapsed) if missing > 0 else genealogy


def _from_mutations(
    dataset: Dataset,
    models: Integers,
    edges_per_tree: float,
    genealogies: list[tuple[GeneTree, Floats]],
    generator: np.random.Generator,
) -> list[GeneTree]:
    """Perfect phylogenies, at the mutation rate that resolves as many edges as the data do."""
    assert dataset.informative_sites is not None and dataset.polarised_share is not None
    polarised = np.zeros(len(models)) if dataset.major_allele else dataset.polarised_share[models]
    inner = [np.where(genealogy.taxon < 0, length, 0)[:-1] for genealogy, length in genealogies]
    relative = _relative_rates(dataset.informative_sites[models], np.array([each.sum() for each in inner]))

    exposure = np.concatenate(
        [
            _resolvable(*each, share) * own
            for each, share, own in zip(genealogies, polarised, relative, strict=True)
        ]
    )
    low, high = -12.0, 12.0
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        resolved = -np.expm1(-math.exp(middle) * exposure).sum()
        low, high = (middle, high) if resolved < edges_per_tree * len(models) else (low, middle)
    return [
        _phylogeny(genealogy, length * math.exp(low) * own, share, dataset.major_allele, generator)
        for (genealogy, length), own, share in zip(genealogies, relative, polarised, strict=True)
    ]


def _resolvable(genealogy: GeneTree, length: Floats, polarised_share: float) -> Floats:
    """For each edge that a perfect phylogeny could show, the length on which a mutation would show it."""
    one, other = np.flatnonzero(genealogy.parent == len(length) - 1)
    exposure = np.where(genealogy.taxon < 0, length, 0)
    # The two edges at the root are one split, and count as two only through polarised sites.
    if genealogy.taxon[one] < 0:
        exposure[one], exposure[other] = (
            length[one] + length[other],
            polarised_share * min(length[one], length[other]),
        )
    else:
        exposure[other] *= polarised_share
    return exposure[:-1]


def _relative_rates(sites: Floats, inner_length: Floats) -> Floats:
    """Each locus's share of sites, shrunk to the spread that genealogies and chance do not explain."""
    relative = sites / sites.mean()
    explained = 1 / sites.mean() + inner_length.var() / inner_length.mean() ** 2
    return 1 + (relative - 1) * math.sqrt(max(1 - explained / max(relative.var(), 1e-12), 0))


def _phylogeny(
    genealogy: GeneTree,
    expected: Floats,
    polarised_share: float,
    major_allele: bool,
    generator: np.random.Generator,
) -> GeneTree:
    population = genealogy.taxon[genealogy.taxon >= 0]
    own_number = np.where(genealogy.taxon >= 0, np.arange(len(expected)), -1)
    below = lineages_below(genealogy._replace(taxon=own_number), len(population))
    # One site an edge is enough. It is polarised if any of the edge's mutations would have been.
    first_mutation = generator.exponential(size=len(expected) - 1)
    mutated = np.flatnonzero(first_mutation < expected[:-1])
    polarised = (first_mutation < expected[:-1] * polarised_share)[mutated]
    locus = Locus("", population, (), below[mutated].astype(np.int8), polarised)
    tree = perfect_phylogeny(polarise_by_major_allele(locus) if major_allele else locus).tree
    return tree._replace(taxon=np.append(population, -1)[tree.taxon])
