"""Gene trees by maximum likelihood, for alignments too divergent for one mutation a site.

Repeated mutations make sites conflict, as recombination does. Only they give a site a third base, which is
how the two are told apart.
"""

from collections import Counter
from collections.abc import Container

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.haplotypes.quality import warn_of_few_loci
from coalkit.data.loci import LoadedLoci
from coalkit.formats.alignments.alignment import Alignment
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import contract
from coalkit.models.joining import join_neighbours
from coalkit.models.phylogram import Phylogram
from coalkit.phylogeny.branch_odds import log_odds_of
from coalkit.phylogeny.distances import sequence_distances
from coalkit.phylogeny.sites import Sites, find_patterns, resample
from coalkit.phylogeny.substitution import rate_table
from coalkit.phylogeny.tree_search import improve
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status

MANY_THIRD_BASES = 0.1
"""As a share of the variable columns. More again have then mutated twice to show only two bases."""
FEWEST_THIRD_BASES = 20
MOST_SEQUENCES = 1000
RATE_CATEGORIES = 4
RESAMPLES = 20
NO_SUBSTITUTION = 0.1
"""A branch with fewer than this many, in the whole alignment, has an arbitrary place."""


def are_divergent(genotypes: Genotypes) -> bool:
    """Whether these are alignments that need such trees, and can have them. Unphased diploids cannot."""
    alignments = [
        _called_rows(each, genotypes.samples.population_of) for each in genotypes.alignments.values()
    ]
    if not alignments or max(len(each.names) for each in alignments) > MOST_SEQUENCES:
        return False
    variable, third, two_base = np.sum([_count_columns(each) for each in alignments], axis=0)
    return bool(third >= max(MANY_THIRD_BASES * variable, FEWEST_THIRD_BASES) and two_base <= variable / 2)


def likelihood_gene_trees(genotypes: Genotypes, workers: Workers) -> LoadedLoci:
    names, population_of = list(genotypes.alignments), genotypes.samples.population_of
    rates = rate_table(RATE_CATEGORIES)

    def build(number: int) -> GeneTree:
        status(f"Building gene tree {number + 1:,} of {len(names):,}")
        alignment = _called_rows(genotypes.alignments[names[number]], population_of)
        population = np.array([population_of[name] for name in alignment.names], dtype=int)
        # A fixed seed: the gene trees are part of reading the files, not of a run.
        return estimate_gene_tree(alignment, population, rates, np.random.default_rng(number))

    trees = list(workers.map_here(build, range(len(names))))
    account = genotypes.account.copy()
    # Those are counts of the SNPs, whereas these trees use every column.
    for what in (LeftOut.MULTIALLELIC_COLUMNS, LeftOut.INVARIANT, Count.AMBIGUOUS_COLUMNS):
        del account.counts[what]
    account.count(Count.LOCI_USED, len(trees))
    warn_of_few_loci(len(trees), account)
    return LoadedLoci(
        genotypes.kind, genotypes.populations, names, [None] * len(names), account, gene_trees=trees
    )


def _called_rows(alignment: Alignment, chosen: Container[str]) -> Alignment:
    has_bases = np.isin(alignment.letters, list(b"ACGT")).sum(axis=1)
    rows = [row for row, name in enumerate(alignment.names) if name in chosen and has_bases[row]]
    return Alignment(tuple(alignment.names[row] for row in rows), alignment.letters[rows])


def _count_columns(alignment: Alignment) -> tuple[int, int, int]:
    """Those that vary, those with a third base, and those with a code for two bases."""
    bases = np.sum([(alignment.letters == base).any(axis=0) for base in b"ACGT"], axis=0)
    two_base = np.isin(alignment.letters, list(b"RYSWKM")).any(axis=0)
    return int(np.sum((bases > 1) | two_base)), int(np.sum(bases > 2)), int(two_base.sum())


def estimate_gene_tree(
    alignment: Alignment, population: Integers, rates: Floats, generator: np.random.Generator
) -> GeneTree:
    """Unrooted, under HKY with gamma rates. A branch's support is its share of bootstrap trees, which are
    built by neighbour joining."""
    tips = len(population)
    if tips < 4:
        taxon = np.append(population, [-1] * (tips > 1)).astype(int)
        return GeneTree(
            np.append(np.full(len(taxon), tips)[1:], [-1] * (tips > 0)).astype(int),
            taxon,
            taxon < 0,
            np.zeros(len(taxon)),
        )
    sites = find_patterns(alignment)
    tree = improve(_joined(sites, generator), sites, rates, rearrange=True)[0]
    seen = Counter(
        split
        for _ in range(RESAMPLES)
        for split in set(_splits(_joined(resample(sites, generator), generator)))
    )
    support = np.array([seen[split] for split in _splits(tree)]) / (RESAMPLES + 1)
    order = np.array([*range(tips), *tree.upwards()])
    number, parent = np.argsort(order), np.full(len(order), -1)
    parent[number[tree.children[tips:]]] = number[tips:, None]
    taxon, substitutions = (
        np.append(population, np.full(tips - 1, -1)),
        tree.length[order] * sites.num_columns,
    )
    gene_tree = GeneTree(parent, taxon, taxon < 0, log_odds_of(support[order]) * (taxon < 0))
    # The builder leaves the root beside a tip, so the branches there set no split apart.
    return contract(gene_tree, (substitutions < NO_SUBSTITUTION) | (parent == len(parent) - 1))


def _joined(sites: Sites, generator: np.random.Generator) -> Phylogram:
    return join_neighbours(sequence_distances(sites, generator))


def _splits(tree: Phylogram) -> list[int]:
    """Each node's split, as the bits of the side that lacks the last tip."""
    clades, children = [1 << node for node in range(len(tree.length))], tree.children.tolist()
    for node in tree.upwards():
        clades[node] = clades[children[node][0]] | clades[children[node][1]]
    return [min(clade, clades[-1] ^ clade) for clade in clades]
