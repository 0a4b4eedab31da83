"""The edits are checked against the meaning of a GeneTree: the rooted binary trees that it stands for."""

import functools

import numpy as np
import pytest

from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import contract, restrict

NUM_LEAVES = 6


@functools.cache
def rooted_binary_trees(leaves):
    """Each tree as the set of its clades."""
    first, *rest = sorted(leaves)
    if not rest:
        return [frozenset([leaves])]
    trees = []
    for choice in range(2 ** len(rest) - 1):
        left = frozenset([first, *(leaf for bit, leaf in enumerate(rest) if choice >> bit & 1)])
        trees += [
            a | b | {leaves} for a in rooted_binary_trees(left) for b in rooted_binary_trees(leaves - left)
        ]
    return trees


def clades_of(tree):
    clades = [frozenset([taxon]) - {-1} for taxon in tree.taxon.tolist()]
    for node, parent in enumerate(tree.parent[:-1]):
        assert parent > node
        clades[parent] |= clades[node]
    return clades


def meaning(tree):
    """A branch above a node that may root is a split. Any other branch is a clade."""
    clades = clades_of(tree)
    return {
        candidate
        for candidate in rooted_binary_trees(clades[-1])
        if all(
            clade in candidate or (may_root and clades[-1] - clade in candidate)
            for clade, may_root in zip(clades, tree.may_root, strict=True)
        )
    }


def random_tree(generator):
    parent, tops = [-1] * NUM_LEAVES, list(range(NUM_LEAVES))
    while len(tops) > 1:
        generator.shuffle(tops)
        for _ in range(min(len(tops), generator.choice([2, 2, 3]))):
            parent[tops.pop()] = len(parent)
        tops.append(len(parent))
        parent.append(-1)
    taxon = np.array([*range(NUM_LEAVES), *[-1] * (len(parent) - NUM_LEAVES)])
    may_root = np.arange(len(parent)) == len(parent) - 1
    chance = generator.choice([0, 0.6, 1])
    for node in range(len(parent) - 2, NUM_LEAVES - 1, -1):
        may_root[node] = may_root[parent[node]] and generator.random() < chance
    return GeneTree(np.array(parent), taxon, may_root)


@pytest.mark.parametrize("seed", range(4))
def test_restricting_restricts_every_tree_that_is_stood_for(seed):
    generator = np.random.default_rng(seed)
    for _ in range(50):
        tree = random_tree(generator)
        kept = frozenset(generator.permutation(NUM_LEAVES)[: generator.integers(1, 7)].tolist())
        restricted = restrict(tree, np.isin(tree.taxon, list(kept)))
        expected = {frozenset(clade & kept for clade in each) - {frozenset()} for each in meaning(tree)}
        assert meaning(restricted) == expected
        assert 1 not in np.bincount(restricted.parent[:-1])
        assert restricted.may_root[-1] == (len(kept) > 1)


def test_contracting_removes_just_the_marked_clades():
    generator = np.random.default_rng(0)
    for _ in range(100):
        tree = random_tree(generator)
        marks = generator.random(len(tree.parent)) < 0.5
        contracted = contract(tree, marks)
        assert list(zip(clades_of(contracted), contracted.may_root, strict=True)) == [
            (clade, may_root)
            for clade, may_root, marked in zip(clades_of(tree), tree.may_root, marks, strict=True)
            if not marked or len(clade) in (1, NUM_LEAVES)
        ]


def test_restricting_to_nothing():
    tree = random_tree(np.random.default_rng(0))
    assert [len(array) for array in restrict(tree, tree.taxon < 0)[:3]] == [0, 0, 0]
