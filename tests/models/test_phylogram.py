import numpy as np
import pytest

from coalkit.models.joining import join_neighbours
from coalkit.models.phylogram import reroot, root_at_midpoint
from tests.models.phylograms import path_lengths, random_phylogram, tips_below


@pytest.mark.parametrize("tips", [2, 3, 4, 9, 40])
def test_joining_and_rooting_keep_every_path(tips):
    rng = np.random.default_rng(tips)
    tree = random_phylogram(rng, tips)
    paths = path_lengths(tree)
    assert path_lengths(join_neighbours(paths.copy())) == pytest.approx(paths)
    for branch in range(2 * tips - 2):
        rerooted = reroot(tree, branch, 1 / 3)
        assert branch in rerooted.children[-1]
        assert rerooted.length[branch] == pytest.approx(tree.length[branch] / 3)
        assert path_lengths(rerooted) == pytest.approx(paths)
    middle = root_at_midpoint(tree)
    assert path_lengths(middle) == pytest.approx(paths)
    assert (middle.length @ tips_below(middle)).max() == pytest.approx(paths.max() / 2)


def test_a_tree_without_length_has_a_midpoint():
    tree = random_phylogram(np.random.default_rng(0), 5)
    assert not root_at_midpoint(tree._replace(length=0 * tree.length)).length.any()
