"""Interchanges and regrafts that are scored from a fit's own draws, beside whole fits of the same trees."""

import random

import numpy as np
import pytest

from coalkit.coalescent.histories import evaluate
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.prepare.replicates import draw_genealogy
from coalkit.evidence.interface import FitOptions, Precision
from coalkit.models.constraints import Constraints
from coalkit.models.gene_tree import GeneTree
from coalkit.models.rearrange import regraft, regraft_moves, root_clade
from coalkit.runtime.parallel import Workers
from tests.coalescent.cases import population_tree

FINE = FitOptions(precision=Precision.FINE, stream=0)


def fitted(newick, lineages):
    tree, stream = population_tree(newick), random.Random(1)
    taxon = np.append(np.repeat(np.arange(len(lineages)), lineages), np.full(sum(lineages) - 1, -1))
    parents = [draw_genealogy(tree, lineages, stream)[0] for _ in range(100)]
    dataset = Dataset(
        len(lineages), [GeneTree(each, taxon, each < 0) for each in parents], 1, np.arange(100), {}
    )
    evidence = GeneTreeEvidence(dataset, Constraints(), 1, True, False)
    return evidence, evidence.fit(tree, FINE, Workers())


def test_a_short_branch_beside_many_lineages_loses_only_what_it_gains_over_none():
    evidence, best = fitted("(((A:1,B:1):0.2,C:0.001):1,D:1);", [1, 1, 25, 1])
    for each in evidence.score_interchanges(best, [4], Workers()):
        whole = evidence.fit(each.alternative.model, FINE, Workers()).against(best)
        assert each.gain == pytest.approx(whole.gain, abs=1 + 3 * whole.error) and each.gain < 0
        assert each.by_block.sum() > 4 * whole.gain


def test_a_regraft_scores_as_a_fit_of_its_own_does():
    evidence, best = fitted("((((A:1,B:1):0.1,C:1):0.1,(D:1,E:1):0.1):0.5,F:1);", [1] * 6)
    trees = [regraft(best.model, *move[:2]) for move in regraft_moves(best.model, 3)]
    trees = [each for each in trees if root_clade(each) == root_clade(best.model)]
    assert len(trees) > 5
    for tree, found in zip(trees, evidence.score_regrafts(best, trees, Workers()), strict=True):
        assert found.model.topology == tree.topology
        # Fewer lengths are refitted, so it may lose somewhat more.
        whole = evidence.fit(tree, FINE, Workers()).against(best).gain
        assert 1.3 * whole - 0.5 < found.gain < whole + 0.1 + 3 * found.error


def test_information_for_some_pairs_is_part_of_the_whole():
    evidence, best = fitted("((A:0.2,B:0.2):0.2,(C:0.2,D:0.2):0.2);", [2] * 4)
    given = best.details.draws.histories, evidence.dataset.loci.count, best.model.length, Workers(), True
    near = np.minimum(np.add.outer(np.arange(7), [0, 2]), 7)
    whole, some = evaluate(*given)[0].information, evaluate(*given, near)[0].information
    apart = np.abs(np.subtract.outer(np.arange(7), np.arange(7)))
    assert np.allclose(some, whole * np.isin(apart, [0, 2])) and some[0, 2] != 0
