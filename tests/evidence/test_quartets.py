import itertools
import random

import numpy as np
import pytest

from coalkit.evidence.gene_trees.errors.guide import guide_tree
from coalkit.evidence.gene_trees.prepare.replicates import draw_genealogy
from coalkit.evidence.gene_trees.summaries.distances import lineages_below
from coalkit.evidence.gene_trees.summaries.quartets import quartet_frequencies
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import contract
from coalkit.models.population_graph import build_tree
from coalkit.models.population_tree import members

TREE = build_tree(
    {6: (0, 1), 7: (6, 2), 8: (3, 4), 9: (8, 5), 10: (7, 9)}, [2, 2, 2, 2, 2, 2, 1.5, 0.3, 0.0, 0.4], 10
)


def genealogy(sizes, stream):
    parent = draw_genealogy(TREE, sizes, stream)[0]
    taxon = np.append(np.repeat(np.arange(6), sizes), np.full(sum(sizes) - 1, -1))
    return GeneTree(parent, taxon, taxon < 0)


def plain_votes(gene_tree, groups):
    leaves = np.flatnonzero(gene_tree.taxon >= 0)
    below = lineages_below(
        gene_tree._replace(taxon=np.where(gene_tree.taxon < 0, -1, np.arange(len(gene_tree.taxon)))),
        len(leaves),
    )
    quartets = list(
        itertools.product(*(leaves[np.isin(gene_tree.taxon[leaves], members(each))] for each in groups))
    )
    votes = np.zeros(3)
    for a, b, c, d in quartets:
        for topology, order in enumerate(([a, b, c, d], [a, c, b, d], [b, c, a, d])):
            votes[topology] += any(row in ([1, 1, 0, 0], [0, 0, 1, 1]) for row in below[:, order].tolist())
    return votes / max(len(quartets), 1)


def test_frequencies_are_those_of_listing_every_quartet():
    stream, generator, clades = random.Random(1), np.random.default_rng(1), TREE.clades()
    trees = [genealogy([*generator.integers(3, size=5).tolist(), 2], stream) for _ in range(25)]
    trees = [contract(tree, generator.random(len(tree.parent)) < 0.3) for tree in trees]
    found = quartet_frequencies(trees, TREE)
    for branch in TREE.inner_branches():
        third = TREE.left[TREE.sibling(branch)] if TREE.parent[branch] == TREE.root else TREE.sibling(branch)
        groups = [clades[each] for each in (TREE.left[branch], TREE.right[branch], third)]
        votes = sum(plain_votes(tree, [*groups, clades[-1] - sum(groups)]) for tree in trees)
        assert found.num_trees[branch] == pytest.approx(votes.sum())
        assert found.frequency[branch] == pytest.approx(votes / votes.sum())
    assert np.isnan(found.frequency[[*range(6), TREE.root]]).all()


def test_the_guide_understates_long_branches_and_gives_none_to_one_in_doubt():
    stream = random.Random(2)
    guide = guide_tree([genealogy([2] * 6, stream) for _ in range(300)], 6, 1)
    length = {min(clade, 63 - clade): each for clade, each in zip(guide.clades(), guide.length, strict=True)}
    assert 1.0 < length[0b11] < 1.5
    assert all(1.3 < length[1 << tip] < 2.2 for tip in range(3))
    assert [length[each] for each in (0b011000, 0b010111, 0b001111) if each in length] == [0]
