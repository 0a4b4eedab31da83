import numpy as np
import pytest

from coalkit import InputError, format_newick, parse_newick
from coalkit.models.population_tree import from_named, members, to_named
from tests.coalescent.cases import population_tree, random_population_tree


def lengths_by_clade(tree):
    return dict(zip(tree.clades()[:-1], tree.length[:-1].tolist(), strict=True))


def test_equal_topologies_have_equal_arrays():
    one, other = population_tree("((A:1,C:2):3,(B:4,D:5):6);"), population_tree("((D:5,B:4):6,(C:2,A:1):3);")
    assert all(np.array_equal(first, second) for first, second in zip(one, other, strict=True))
    assert one.topology != population_tree("((A,B),(C,D));").topology


@pytest.mark.parametrize("size", [1, 2, 3, 9, 70])
def test_arrays_describe_one_tree_and_survive_newick(size):
    tree = random_population_tree(np.random.default_rng(size), size)
    assert tree.num_populations == size
    assert tree.length[tree.root] == np.inf
    for node, (left, right) in tree.children().items():
        assert tree.parent[left] == tree.parent[right] == node > max(left, right)
        assert tree.depth[left] == tree.depth[right] == tree.depth[node] + 1
        assert tree.sibling(left) == right
    assert tree.sum_below(np.arange(size)).tolist() == [sum(members(clade)) for clade in tree.clades()]
    names = [f"P{number}" for number in range(size)]
    again = from_named(
        parse_newick(format_newick(to_named(tree, names))), dict(zip(names, range(size), strict=True))
    )
    assert again.topology == tree.topology
    assert again.length == pytest.approx(tree.length)


def test_unmapped_leaves_are_pruned_and_their_branches_joined():
    tree = from_named(parse_newick("(((A:1,X:9):2,B:4):8,Y:1);"), {"A": 0, "B": 1})
    assert lengths_by_clade(tree) == {0b01: 3, 0b10: 4}


def test_a_polytomy_becomes_branches_of_length_zero():
    lengths = lengths_by_clade(population_tree("((A:1,B:2,C:3):4,D:5);"))
    assert [lengths.pop(clade) for clade in (1, 2, 4, 7, 8)] == [1, 2, 3, 4, 5]
    assert list(lengths.values()) == [0]


def test_a_missing_length_is_not_a_number():
    assert np.isnan(population_tree("(A,B:1);").length).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("newick", "message"), [("(A:-1,B:1);", "length -1"), ("(A,(A,B));", "'A' twice"), ("(X,Y);", "none of")]
)
def test_refusals(newick, message):
    with pytest.raises(InputError, match=message):
        from_named(parse_newick(newick), {"A": 0, "B": 1})
