"""Supports, what they are fitted to be worth, and what `infer` makes of them."""

import math

import numpy as np
import pytest

import coalkit
from coalkit import Tree, load_loci, parse_newick, simulate_gene_trees
from coalkit.evidence.gene_trees.errors.calibration import fit_line
from coalkit.evidence.gene_trees.errors.conflicts import without_weak_conflicts
from coalkit.evidence.gene_trees.summaries.distances import lineages_below
from coalkit.models.gene_tree import FIRM
from coalkit.models.population_tree import from_named
from harness.simulated import clade_lengths, wrong_splits

SPECIES = parse_newick("((((A:3,B:3):2,C:5):2,(D:5,E:5):2):2,((F:5,G:5):2,H:7):2);")


def read(*newicks):
    return load_loci([parse_newick(each) for each in newicks]).gene_trees


def inner_odds(tree):
    return tree.log_odds[:-1][tree.taxon[:-1] < 0].tolist()


def guide_of(named):
    return from_named(named, {name: number for number, name in enumerate(sorted(named.leaf_names()))})


def clades(tree):
    rows = lineages_below(tree, 8)[:-1][tree.taxon[:-1] < 0]
    return {"".join("ABCDEFGH"[each] for each in np.flatnonzero(row)) for row in rows}


def with_errors(num_loci, error_rate, label, seed):
    """Some inner branches get the label, and that share of those is an interchange away from the truth."""
    generator, trees = np.random.default_rng(seed), []
    for tree in simulate_gene_trees(SPECIES, haplotypes=1, num_loci=num_loci, seed=seed):
        children, labels, touched = tree.children(), [each or "100" for each in tree.label], set()
        for node in generator.permutation(np.flatnonzero(~tree.is_leaf()[:-1])):
            above = tree.parent[node]
            if tree.parent[above] >= 0 and not touched & {node, above}:
                touched |= {node, above}
                labels[node] = label
                if generator.random() < error_rate:
                    side, place = generator.integers(2), 1 - children[above].index(node)
                    children[node][side], children[above][place] = (
                        children[above][place],
                        children[node][side],
                    )

        def write(node, children=children, labels=labels):
            return (
                f"({','.join(map(write, children[node]))}){labels[node]}" if children[node] else labels[node]
            )

        trees.append(parse_newick(write(len(labels) - 1) + ";"))
    return trees


def test_both_scales_of_support_give_the_same_odds():
    (percent,), (share,) = read("(((A,B)63,C)100,(D,E)80/0,F);"), read("(((A,B)0.63,C)1,(D,E)0,F);")
    assert inner_odds(percent) == pytest.approx(inner_odds(share))
    assert inner_odds(percent) == pytest.approx([-1.5 * math.log(0.37), FIRM, 0])


@pytest.mark.parametrize(
    "newick",
    ["(((A,B),C),D,E);", "(((A,B)100,C)100,D,E);", "((((A,B)7,C)8,D)9,E,F);", "(((A,B)250,C)3,D,E);"],
)
def test_trees_that_show_no_errors_are_taken_as_given(newick):
    assert read(newick)[0].log_odds is None


def test_true_gene_trees_with_lengths_are_taken_as_given():
    trees = simulate_gene_trees(SPECIES, haplotypes=4, num_loci=50, seed=1)
    assert all(tree.log_odds is None for tree in load_loci(trees).gene_trees)


def test_without_supports_the_branches_of_no_length_set_the_scale():
    trees = read("(((A:1,B:1):1e-6,C:1):0.5,D:1,E:1);", *["(((A:1,B:1):0.002,C:1):0.004,D:1,E:1);"] * 12)
    assert inner_odds(trees[0]) == [0, FIRM]
    assert inner_odds(trees[1]) == pytest.approx([1.5, 3])


def test_the_same_support_is_worth_more_where_it_is_more_often_right():
    worth = []
    for error_rate in (0.6, 0.3, 0.02):
        intercept, slope = fit_line(
            load_loci(with_errors(200, error_rate, "60", 1)).gene_trees, guide_of(SPECIES)
        )
        worth.append(intercept + slope * -1.5 * math.log(0.4))
    assert worth[:2] == pytest.approx([math.log(2 * 0.4 / 0.6), math.log(2 * 0.7 / 0.3)], abs=0.4)
    assert worth[2] > 3


def test_only_weak_conflicts_with_long_branches_are_contracted():
    trees = read(*(f"((((A,C){each},B)100,(D,E)20)100,(F,G)100,H);" for each in (50, 99)))
    weak, strong = without_weak_conflicts(trees, guide_of(SPECIES))
    assert clades(trees[0]) - clades(weak) == {"AC"} and clades(strong) == clades(trees[1])
    short = Tree(SPECIES.parent, SPECIES.length / 10, SPECIES.label)
    assert clades(without_weak_conflicts(trees, guide_of(short))[0]) == clades(trees[0])


def test_a_polytomy_of_many_clades_is_divided_by_a_long_branch():
    (tree,) = read("((A,A)90,(B,B)90,(D,D)90,(E,E)90,C,F,G,H);")
    divided = without_weak_conflicts([tree], guide_of(SPECIES))[0]
    assert {"A", "B", "D", "E"} < clades(divided) and (
        divided.parent[:-1] > np.arange(len(divided.parent) - 1)
    ).all()
    sides = {
        "".join(sorted(each)) for clade in clade_lengths(SPECIES) for each in (clade, set("ABCDEFGH") - clade)
    }
    assert clades(divided) <= sides


def test_errors_that_supports_admit_shorten_no_branch_by_much_and_are_no_misfit():
    trees = with_errors(150, 0.6, "30", 2)
    bare = [
        Tree(tree.parent, tree.length, tuple(np.where(tree.is_leaf(), tree.label, "").tolist()))
        for tree in trees
    ]
    aware, naive = (
        coalkit.infer(each, outgroup=["F", "G", "H"], seed=1, threads=1) for each in (trees, bare)
    )
    assert wrong_splits(aware.tree, SPECIES) == 0 and not aware.misfit.pairs
    lengths = [clade_lengths(each.tree)[frozenset("AB")] for each in (naive, aware)]
    assert lengths[0] < 1.2 < lengths[1]


@pytest.mark.parametrize(
    ("reading", "settings"),
    [
        ({"rooted": True}, {}),
        ({"only": ["A", "B", "D", "F"]}, {"clock": True}),
        ({"only": ["A", "C", "D"], "rooted": True}, {}),
        ({"populations": dict(zip("ABCDEFGH", "XXXXXYYY", strict=True))}, {"max_haplotypes": 3}),
    ],
)
def test_supports_go_with_other_options_and_with_trees_of_few_leaves(reading, settings):
    trees = [*with_errors(40, 0.3, "60", 3), *map(parse_newick, ("(A,F);", "(G,H)50;", "((A,B)20,D);"))]
    result = coalkit.infer(trees, options=coalkit.InputOptions(**reading), seed=1, threads=1, **settings)
    kept = set(reading.get("populations", {}).values()) or set(reading.get("only", "ABCDEFGH"))
    true_sides = {
        frozenset(each) for clade in clade_lengths(SPECIES) for each in (clade & kept, kept - clade)
    }
    assert set(result.populations) == kept and result.log_likelihood < 0
    assert all(len(clade) == 1 or clade in true_sides for clade in clade_lengths(result.tree))
