"""Distances between populations in a gene tree, against walks from each leaf to the top."""

import itertools

import numpy as np
import pytest

from coalkit.evidence.gene_trees.summaries.distances import edge_distances, lineages_below
from coalkit.models.joining import fill_gaps
from tests.coalescent.cases import random_gene_tree


def path_to_top(tree, node):
    return [] if node < 0 else [node, *path_to_top(tree, int(tree.parent[node]))]


@pytest.mark.parametrize("seed", range(10))
def test_counts_and_distances_match_the_paths(seed):
    rng = np.random.default_rng(seed)
    tree = random_gene_tree(rng, rng.integers(4, size=10))
    paths = {leaf: path_to_top(tree, leaf) for leaf in range(10)}
    below = np.zeros((len(tree.parent), 5))
    for leaf, path in paths.items():
        below[path, tree.taxon[leaf]] += 1
    assert lineages_below(tree, 5).tolist() == below.tolist()

    total, count = np.zeros((2, 5, 5))
    top_has_two = np.count_nonzero(tree.parent == len(tree.parent) - 1) == 2
    for one, other in itertools.permutations(paths, 2):
        if tree.taxon[one] != tree.taxon[other]:
            through_top = paths[one][-2] != paths[other][-2]
            edges = len(set(paths[one]) ^ set(paths[other])) - (through_top and top_has_two)
            total[tree.taxon[one], tree.taxon[other]] += edges
            count[tree.taxon[one], tree.taxon[other]] += 1
    distance, pairs = edge_distances(tree, 5)
    assert pairs.tolist() == (count > 0).tolist()
    assert distance == pytest.approx(total / np.maximum(count, 1))


@pytest.mark.parametrize("seed", range(10))
def test_gaps_are_filled_alike_in_both_directions(seed):
    rng = np.random.default_rng(seed)
    upper = np.triu(np.where(rng.random((8, 8)) < 0.6, np.inf, rng.random((8, 8))), 1)
    filled = fill_gaps(upper + upper.T)
    assert np.isfinite(filled).all() and (filled == filled.T).all()
