import numpy as np
import pytest

from coalkit.models.joining import neighbour_joining, path_lengths, root_at_middle
from coalkit.models.population_graph import build_tree
from coalkit.models.rearrange import reroot
from tests.coalescent.cases import population_tree, random_population_tree


def plain_joining(distance):
    """Works out every criterion afresh at each join."""
    nodes, children, length = list(range(len(distance))), {}, {}
    while len(nodes) > 1:
        spread = distance.sum(axis=1) / max(len(nodes) - 2, 1)
        criterion = distance - spread[:, None] - spread[None, :]
        np.fill_diagonal(criterion, np.inf)
        first, second = sorted(divmod(int(criterion.argmin()), len(nodes)))
        apart = distance[first, second]
        near = np.clip((apart + spread[first] - spread[second]) / 2, 0, max(apart, 0))
        length[nodes[first]], length[nodes[second]] = near, max(apart - near, 0)
        joined = -1 - len(children)
        children[joined], nodes[first] = (nodes[first], nodes.pop(second)), joined
        distance[first] = distance[:, first] = (distance[first] + distance[second] - apart) / 2
        distance = np.delete(np.delete(distance, second, axis=0), second, axis=1)
    return build_tree(children, length, nodes[0])


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 16, 17, 50, 130])
def test_joining_matches_the_plain_one(size):
    generator = np.random.default_rng(size)
    for _ in range(10):
        # Small matrices are summed afresh at each join, so even their ties fall alike.
        drawn = generator.random((size, size)) if size > 16 else generator.integers(4, size=(size, size)) / 3
        distance = np.triu(drawn, 1) + np.triu(drawn, 1).T
        found, expected = neighbour_joining(distance), plain_joining(distance)
        assert found.topology == expected.topology
        assert found.length == pytest.approx(expected.length, abs=1e-12)


def test_path_lengths():
    paths = path_lengths(population_tree("((A:1,B:2):4,C:8);"))
    assert paths.tolist() == [[0, 3, 13], [3, 0, 14], [13, 14, 0], [1, 2, 12], [5, 6, 8]]


@pytest.mark.parametrize("size", [2, 3, 4, 7, 30])
def test_additive_distances_give_their_tree_back(size):
    tree = random_population_tree(np.random.default_rng(size), size)
    distance = path_lengths(tree)[:size]
    found = neighbour_joining(distance)
    assert path_lengths(found)[:size] == pytest.approx(distance)
    assert reroot(found, 0).topology == reroot(tree, 0).topology


@pytest.mark.parametrize("scale", [0, 1])
def test_any_distances_give_lengths_of_at_least_zero(scale):
    noise = scale * np.triu(np.random.default_rng(1).exponential(size=(12, 12)) ** 3, 1)
    found = neighbour_joining(noise + noise.T)
    assert found.num_populations == 12
    assert found.length.min() == 0


def test_the_middle_of_a_clocklike_tree_is_its_root():
    tree = population_tree("(((A:1,B:1):1,C:2):1,(D:1.5,E:1.5):1.5);")
    assert {root_at_middle(reroot(tree, branch)).topology for branch in range(tree.root)} == {tree.topology}
