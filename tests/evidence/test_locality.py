import random

import numpy as np

from coalkit.analyses.infer.search.moves import near_changes
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.prepare.replicates import draw_genealogy
from coalkit.evidence.interface import FitOptions, Precision
from coalkit.evidence.locality import NEARBY_POPULATIONS, compare_locally, nearby_populations, restricted
from coalkit.models.constraints import Constraints
from coalkit.models.gene_tree import GeneTree
from coalkit.models.joining import path_lengths
from coalkit.models.rearrange import regraft, regraft_moves
from coalkit.runtime.parallel import Workers
from tests.coalescent.cases import random_population_tree

SIZE = 100
TREE = random_population_tree(np.random.default_rng(1), SIZE).with_lengths(
    np.append(np.full(2 * SIZE - 2, 0.5), np.inf)
)
MOVED = [
    regraft(TREE, subtree, target)
    for subtree, target, _ in list(regraft_moves(TREE, 3))[::97]
    if TREE.depth[target] > 2 < TREE.depth[subtree]
]


def test_restricting_a_tree_keeps_its_distances():
    kept = [3, 10, 11, 40, 41, 79]
    assert np.allclose(path_lengths(restricted(TREE, kept))[:6], path_lengths(TREE)[np.ix_(kept, kept)])


def test_the_nearby_populations_show_the_whole_difference():
    assert len(MOVED) > 5
    for moved in MOVED:
        nearby = nearby_populations(TREE, moved, 4)
        before, after = (set(restricted(each, nearby).clades()) for each in (TREE, moved))
        assert len(nearby) == NEARBY_POPULATIONS and len(after - before) == len(
            set(moved.clades()) - set(TREE.clades())
        )
        assert len(after - before) < len(near_changes(moved, TREE)) < SIZE / 2


def test_a_local_comparison_finds_most_of_what_a_whole_one_does():
    stream, taxon = random.Random(1), np.append(np.arange(SIZE), np.full(SIZE - 1, -1))
    trees = [GeneTree(draw_genealogy(TREE, [1] * SIZE, stream)[0], taxon, taxon < 0) for _ in range(60)]
    evidence = GeneTreeEvidence(Dataset(SIZE, trees, 1, np.arange(60), {}), Constraints(), 1, True, False)
    options = FitOptions(precision=Precision.ROUGH, stream=0)
    best = evidence.fit(TREE, options, Workers())
    for moved in MOVED[:2]:
        whole = evidence.fit(moved, options, Workers()).against(best)
        local = compare_locally(
            evidence, best.model, moved, nearby_populations(TREE, moved, 4), options, Workers()
        )
        assert 1.2 * whole.gain < local.gain < 0.5 * whole.gain < 0 and local.error < whole.error
        assert local.model.topology == moved.topology


def test_a_fit_of_very_many_lengths_finds_them_from_far_away():
    size, stream = 160, random.Random(1)
    truth = random_population_tree(np.random.default_rng(2), size)
    truth = truth.with_lengths(np.append(np.resize([0.4, 1.5], truth.root), np.inf))
    taxon = np.append(np.arange(size), np.full(size - 1, -1))
    parents = [draw_genealogy(truth, [1] * size, stream)[0] for _ in range(60)]
    dataset = Dataset(size, [GeneTree(each, taxon, each < 0) for each in parents], 1, np.arange(60), {})
    start = truth.with_lengths(np.append(np.full(truth.root, 0.1), np.inf))
    options = FitOptions(precision=Precision.ROUGH, stream=0)
    fit = GeneTreeEvidence(dataset, Constraints(), 1, True, False).fit(start, options, Workers())
    ratio = fit.model.length[size:-1] / truth.length[size:-1]
    assert 0.9 < np.median(ratio[::2]) < 1.1 and 0.9 < np.median(ratio[1::2]) < 1.1
