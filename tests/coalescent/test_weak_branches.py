"""Gene trees whose branches may be errors, against sums of exact probabilities."""

import itertools
import math

import numpy as np
import pytest

from coalkit import parse_newick
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.histories import evaluate
from coalkit.coalescent.packing import pack_loci
from coalkit.coalescent.sampling.engine import Tuning, draw
from coalkit.models.gene_tree import FIRM, GeneTree
from coalkit.models.gene_tree_edits import contract
from coalkit.models.population_tree import from_named
from coalkit.runtime.parallel import Workers

NAMES = "ABCDE"
SPECIES = from_named(
    parse_newick("(((A:.5,B:.3):.6,C:.2):.4,(D:1,E:1):.9);"), {n: i for i, n in enumerate(NAMES)}
)
# Inner labels are log odds.
CASES = [
    ("(((A,C)1,B)0.5,D,E);", False),
    ("((((A,D)0.2,B)2,(C,E)1)0.7,A,(B,C)1.5);", False),
    ("((((A,D)0.2,B)2,(C,E)1)0.7,(A,(B,C)1.5)0.3);", True),
    ("(((A,D)0.2,B)1,((C,E)0.4,A)1);", False),
    ("((((A,D)0.2,B)1,C,E,A)0.5,(B,D)0.1,(C,C)3);", False),
    ("(((A,B)0.1,C)9,((A,B)4,C)9,E);", False),
]


def gene_tree(newick, rooted):
    named = parse_newick(newick)
    taxon = np.array(
        [NAMES.index(label) if leaf else -1 for label, leaf in zip(named.label, named.is_leaf(), strict=True)]
    )
    log_odds = np.array(
        [float(label or 0) if each < 0 else 0 for label, each in zip(named.label, taxon, strict=True)]
    )
    return GeneTree(named.parent, taxon, named.parent < 0 if rooted else taxon < 0, log_odds)


def plain_log_probability(tree, rooted, species=SPECIES):
    """Contracting a branch adds its two interchanges, so those are the contracted tree less the tree."""
    top = len(tree.parent) - 1
    at_top = np.flatnonzero(tree.parent == top)
    if not rooted and len(at_top) == 2:
        return plain_log_probability(contract(tree, np.arange(top + 1) == at_top[0]), rooted, species)
    is_fork = np.bincount(tree.parent[:-1]) == 2 + (np.arange(top + 1) == top) * (not rooted)
    weak = [
        node
        for node in range(top)
        if is_fork[node] and is_fork[tree.parent[node]] and tree.log_odds[node] < FIRM
    ]
    weights, trees = [], []
    for states in itertools.product(("kept", "contracted", "subtracted"), repeat=len(weak)):
        moved = [node for node, state in zip(weak, states, strict=True) if state != "kept"]
        if len({*moved, *tree.parent[moved]}) == 2 * len(moved):
            weights.append((-1) ** states.count("subtracted") * math.exp(-tree.log_odds[moved].sum()))
            gone = [node for node, state in zip(weak, states, strict=True) if state == "contracted"]
            trees.append(contract(tree._replace(log_odds=None), np.isin(np.arange(top + 1), gone)))
    loci = pack_loci(trees, len(NAMES))
    exact = compute_probabilities(loci, species, "exact", 0.01, 1, Workers())
    return math.log(weights @ np.exp(loci.per_input(exact.log_probability)))


@pytest.mark.parametrize(("newick", "rooted"), CASES)
def test_the_sum_over_interchanges_is_the_plain_one(newick, rooted):
    tree = gene_tree(newick, rooted)
    found = compute_probabilities(pack_loci([tree], len(NAMES)), SPECIES, "auto", 0.003, 1, Workers())
    assert found.log_probability[0] == pytest.approx(plain_log_probability(tree, rooted), abs=0.012)


def test_draws_that_are_steadied_by_exact_means_give_the_plain_slope():
    tree, branch = gene_tree(*CASES[1]), 5
    loci = pack_loci([tree], len(NAMES))
    draws = draw(loci, np.arange(1), SPECIES, np.array([4000]), 1, Tuning(16, 3, 0.2, 20, True), Workers())
    slope = evaluate(draws.histories, loci.count, SPECIES.length, Workers())[0].score[0, branch]
    step = 1e-4 * (np.arange(len(SPECIES.length)) == branch)
    low, high = (
        plain_log_probability(tree, False, SPECIES.with_lengths(SPECIES.length + each))
        for each in (-step, step)
    )
    assert slope == pytest.approx((high - low) / 2e-4, abs=0.03)


def test_trees_are_shared_only_if_their_odds_are_the_same():
    trees = [
        gene_tree(each, False)
        for each in ("((A,C)1,B,D);", "(D,B,(C,A)1);", "((A,C)2,B,D);", "((A,C)9,B,D);")
    ]
    assert pack_loci(trees, len(NAMES)).distinct.tolist() == [0, 0, 1, 2]
    assert not pack_loci(trees[3:], len(NAMES)).has_choices
