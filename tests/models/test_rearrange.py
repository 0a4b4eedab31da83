import itertools

import numpy as np
import pytest

from coalkit.models.joining import path_lengths
from coalkit.models.population_graph import build_tree
from coalkit.models.rearrange import adjacent_rootings, interchange, regraft, regraft_moves, reroot
from tests.coalescent.cases import population_tree, random_population_tree


@pytest.fixture(params=[3, 4, 6, 9, 12])
def tree(request):
    return random_population_tree(np.random.default_rng(request.param), request.param)


def lengths_by_clade(tree):
    return dict(zip(tree.clades(), tree.length.tolist(), strict=True))


def test_an_interchange_replaces_one_clade_and_keeps_the_lengths(tree):
    clades = tree.clades()
    for branch in tree.inner_branches():
        for child in tree.children()[branch]:
            expected = lengths_by_clade(tree)
            expected[clades[branch] ^ clades[child] | clades[tree.sibling(branch)]] = expected.pop(
                clades[branch]
            )
            assert lengths_by_clade(interchange(tree, [(branch, child)])) == expected


def test_interchanges_apart_are_made_together():
    tree = population_tree("(((A,B),C),((D,E),F));")
    moves = [(tree.clades().index(0b11), 0), (tree.clades().index(0b11000), 4)]
    assert interchange(tree, moves).topology == population_tree("(((C,B),A),((D,F),E));").topology


def test_rerooting_keeps_every_distance(tree):
    size, topologies = tree.num_populations, set()
    for branch in range(tree.root):
        moved = reroot(tree, branch)
        assert path_lengths(moved)[:size] == pytest.approx(path_lengths(tree)[:size])
        assert tree.clades()[branch] in [moved.clades()[child] for child in moved.children()[moved.root]]
        topologies.add(moved.topology)
    assert len(topologies) == 2 * size - 3


def test_adjacent_rootings():
    found = {each.topology for each in adjacent_rootings(population_tree("(((A,B),C),D);"))}
    assert found == {population_tree(text).topology for text in ("((A,B),(C,D));", "(((A,B),D),C);")}
    assert adjacent_rootings(population_tree("(A,B);")) == []


def regrafted_clades(tree, subtree, target):
    clades = tree.clades()
    moved, joined = clades[subtree], clades[target] & ~clades[subtree]
    rest = {clade & ~moved for clade in clades} - {0}
    grown = {clade | moved if clade & joined == joined else clade for clade in rest}
    return grown | {joined} | {clade for clade in clades if clade & moved == clade}


def test_regrafts_are_all_listed_with_the_clades_that_they_break(tree):
    clades = tree.clades()
    listed = set()
    for subtree, target, broken in regraft_moves(tree, most_broken=3):
        moved = regraft(tree, subtree, target)
        assert set(moved.clades()) == regrafted_clades(tree, subtree, target)
        assert set(clades) - set(moved.clades()) == {clades[branch] for branch in broken}
        assert np.isfinite(moved.length[:-1]).all()
        listed.add(frozenset(moved.clades()))
    every = {
        frozenset(regrafted_clades(tree, subtree, target))
        for subtree in range(tree.root)
        for target in range(tree.root + 1)
        if clades[target] & ~clades[subtree]
    }
    assert listed == {each for each in every if 2 <= len(set(clades) - each) <= 3}


@pytest.mark.parametrize("size", [3, 4, 7, 20])
def test_an_interchange_numbers_the_tree_as_building_it_afresh_does(size):
    for seed in range(10):
        tree = random_population_tree(np.random.default_rng(seed), size)
        tree = tree.with_lengths(np.append(np.arange(tree.root, dtype=float), np.inf))
        for branch in tree.inner_branches():
            for child, kept in itertools.permutations(tree.children()[branch]):
                swapped = {branch: (kept, tree.sibling(branch)), tree.parent[branch]: (branch, child)}
                built = build_tree(tree.children() | swapped, tree.length, tree.root)
                assert all(map(np.array_equal, interchange(tree, [(branch, child)]), built))
