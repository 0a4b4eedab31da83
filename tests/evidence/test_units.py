"""Lengths in coalescent units and the root from divergence, against histories whose truth is known."""

import numpy as np
import pytest

from coalkit import parse_newick
from coalkit.evidence.frequencies.clock import root_chances
from coalkit.evidence.frequencies.units import heterozygosity_by_node
from coalkit.models.population_tree import from_named
from harness.genotypes import History, linked_snps, random_history
from harness.simulated import clade_lengths

NUMBERS = {name: number for number, name in enumerate("ABCDE")}


def model(text):
    return from_named(parse_newick(text), NUMBERS)


def noisy_divergence(tree, noise, blocks=40):
    """Twice the age of each pair's ancestor, in each block."""
    below = tree.membership()[:, :-1]
    paths = (below[:, None] != below) @ tree.length[:-1]
    errors = np.random.default_rng(1).normal(0, noise, (blocks, *paths.shape))
    return paths + (errors + errors.transpose(0, 2, 1)) * (paths > 0)


def chance_by_side(tree, divergence):
    chances = root_chances(tree, divergence, 1)
    assert chances.sum() == pytest.approx(1)
    return dict(zip(tree.clades(), chances, strict=False))


def test_divergence_finds_the_root_wherever_the_search_held_it():
    truth = model("(((A:1,B:1):1,C:2):1,(D:1.5,E:1.5):1.5);")
    held = model("(A,(B,(C,(D,E))));")
    assert chance_by_side(held, noisy_divergence(truth, 0.1))[0b11000] > 0.99


def test_a_root_at_a_trifurcation_is_shared_among_its_branches():
    truth = model("(((A:1,B:1):1,C:2):0,(D:1,E:1):1);")
    chances = chance_by_side(model("(A,(B,(C,(D,E))));"), noisy_divergence(truth, 0.1))
    assert max(chances.values()) < 0.95 and chances[0b11100] + chances[0b00100] + chances[0b11000] > 0.99


def test_uneven_rates_elsewhere_weaken_the_root():
    even, uneven = (model(f"(((A:1,B:{rate}):1,C:2):0.2,(D:1,E:{rate}):1.2);") for rate in (1, 1.6))
    best = [max(chance_by_side(even, noisy_divergence(each, 0.05)).values()) for each in (even, uneven)]
    assert best[0] > 0.99 and best[1] < 0.9


def test_a_node_has_its_childrens_heterozygosity_and_a_single_copy_its_parents():
    tree = model("(((A,B),C),(D,E));")
    by_clade = dict(
        zip(
            tree.clades(),
            heterozygosity_by_node(tree, np.array([1, 3, 0, 4, 8.0])) @ [1, 3, 0, 4, 8],
            strict=True,
        )
    )
    assert (by_clade[0b00011], by_clade[0b00100], by_clade[0b11000], by_clade[0b11111]) == (2, 2, 6, 4)


@pytest.mark.parametrize("size", [0.5, 1, 2])
def test_lengths_are_time_over_size(size):
    ages = random_history(5, 0.3, 2).ages
    history = History(ages, np.append(np.full(8, size), 1))
    result = linked_snps(history, 10, 3000, 3, 1).infer(admixture=0, bootstrap=50)
    truth, found = (
        clade_lengths(history.tree),
        {frozenset(each.populations): each for each in result.branches},
    )
    assert found.keys() == truth.keys()
    assert sum(each.length for each in found.values()) == pytest.approx(sum(truth.values()), rel=0.2)
    assert sum(each.interval[0] <= truth[clade] <= each.interval[1] for clade, each in found.items()) >= 7
