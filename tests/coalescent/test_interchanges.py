import copy

import numpy as np
import pytest

from coalkit.coalescent.packing import pack_loci
from coalkit.coalescent.sampling.ancestries import file_draws
from coalkit.coalescent.sampling.engine import Tuning, draw
from coalkit.coalescent.sampling.forests import LEFT, RIGHT, SIBLING
from coalkit.coalescent.sampling.interchanges import Neighbourhood
from coalkit.models.rearrange import interchange, interchange_toward, regraft, regraft_moves
from coalkit.runtime.parallel import Workers
from tests.coalescent.cases import awkward_gene_trees, random_population_tree, score

DRAWS = 3000


class Case:
    def __init__(self, populations, lengths=(0.1, 0.3, 0.6)):
        self.rng = np.random.default_rng(populations)
        self.tree = random_population_tree(self.rng, populations, lengths)
        self.genes = awkward_gene_trees(self.rng, self.tree, 15, most_leaves=10)
        self.loci = pack_loci(self.genes, populations)
        everyone, sizes = np.arange(len(self.loci)), np.full(len(self.loci), DRAWS)
        draws = draw(self.loci, everyone, self.tree, sizes, 1, Tuning(32, 4, 0.02, 30), Workers(), True)
        self.filed = file_draws(draws, self.tree)

    def check(self, found, other):
        gain, error = self.loci.per_input(found.log_probability), np.sqrt(self.loci.per_input(found.variance))
        exact = [score(self.genes, each, "configurations")[0] for each in (other, self.tree)]
        miss = np.abs(gain - np.subtract(*exact))
        assert (miss <= 5 * error + 3 / DRAWS).all() and np.median(miss) < 0.07


@pytest.mark.parametrize("populations", [3, 4, 5, 6, 9])
def test_neighbours_match_the_exact_likelihood_of_each_interchange(populations):
    case = Case(populations)
    for branch in case.tree.inner_branches():
        near, length = Neighbourhood(case.filed, case.tree, branch), case.tree.length.copy()
        assert np.allclose(near.likelihood(SIBLING, length[near.branches]).log_probability, 0)
        length[near.branches] *= case.rng.uniform(0.7, 1.3, 5)
        for outside in (LEFT, RIGHT):
            moved = interchange(case.tree.with_lengths(length), [(branch, near.branches[outside])])
            case.check(near.likelihood(outside, length[near.branches]), moved)


def test_slopes_match_finite_differences():
    case = Case(6)
    for branch in case.tree.inner_branches():
        near = Neighbourhood(case.filed, case.tree, branch)
        length = case.tree.length[near.branches]
        for column, step in enumerate(1e-6 * np.eye(5)):
            here, there = (near.likelihood(LEFT, each) for each in (length, length + step))
            change = there.log_probability - there.correction - here.log_probability + here.correction
            assert np.allclose(change / 1e-6, here.score[:, column], atol=1e-3)


@pytest.mark.parametrize("populations", [5, 6, 9])
def test_histories_that_are_carried_to_a_regraft_give_its_likelihood(populations):
    # A search regrafts only across short branches.
    case = Case(populations, (0.05, 0.1, 0.2))
    moves = list(regraft_moves(case.tree, 4))
    for subtree, place, broken in moves[:: len(moves) // 8]:
        target, tree, filed, steps = (
            regraft(case.tree, subtree, place),
            case.tree,
            copy.deepcopy(case.filed),
            0,
        )
        while (move := interchange_toward(tree, target)) is not None:
            near, outside = Neighbourhood(filed, tree, move[0]), int(move[1] == tree.right[move[0]])
            length, steps = tree.length[near.branches], steps + 1
            found, tree = near.likelihood(outside, length), near.tree(outside, length)
            filed = near.move(outside, length, steps)
        assert tree.topology == target.topology and steps == len(broken)
        case.check(found, tree)
