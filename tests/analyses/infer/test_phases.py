"""The search, on evidence that has nothing to do with gene trees."""

import numpy as np
import pytest

from coalkit.analyses.infer.search.phases import Phase, SearchState, search
from coalkit.evidence.comparison import Interchange
from coalkit.evidence.interface import Fit, Precision
from coalkit.models.constraints import Constraints
from coalkit.models.rearrange import interchange, regraft, regraft_moves
from coalkit.runtime.parallel import Workers
from tests.coalescent.cases import random_population_tree


class Scores:
    """Any function of the topology, with noise that falls as the precision rises."""

    constraints, pilot, precisions = Constraints(), None, (Precision.STEADY, Precision.FINE)

    def __init__(self, score, noise=0.0):
        self.score, self.noise, self.generator = score, noise, np.random.default_rng(1)

    def fit(self, model, options, workers):
        error = self.noise / 3**options.precision
        value = self.score(model) + self.generator.normal(0, error)
        return Fit(model, value, error, np.full(2, value / 2), options)

    def fit_all(self, models, options, workers):
        return [self.fit(model, options, workers) for model in models]

    def score_interchanges(self, fit, branches, workers):
        moves = [(branch, child) for branch in branches for child in fit.model.children()[branch]]
        fits = self.fit_all([interchange(fit.model, [move]) for move in moves], fit.details, workers)
        found = [each.against(fit) for each in fits]
        return [
            Interchange(each.gain, each.error, each.by_block, fit.model, *move)
            for each, move in zip(found, moves, strict=True)
        ]


def likeness(truth, scale):
    """Tree-like: triples that are resolved as in the truth."""

    def triples(tree):
        clades, size = tree.clades(), tree.num_populations
        pairs = [(1 << one) | (1 << other) for one in range(size) for other in range(one)]
        return {
            (pair, third)
            for pair in pairs
            for clade in clades
            if clade & pair == pair
            for third in range(size)
            if not clade >> third & 1
        }

    return lambda tree: scale * len(triples(tree) & triples(truth))


@pytest.mark.parametrize(("seed", "scale", "noise"), [(1, 1, 0), (2, 1, 0), (3, 1, 0.5), (4, 0.6, 1)])
def test_finds_the_best_tree_even_where_only_fine_fits_show_it(seed, scale, noise):
    rng = np.random.default_rng(seed)
    truth, start = random_population_tree(rng, 7), random_population_tree(rng, 7)
    result = search(Scores(likeness(truth, scale), noise), SearchState(start), Workers(), lambda state: None)
    assert result.best.model.topology == truth.topology


def test_a_regraft_crosses_a_valley():
    start = random_population_tree(np.random.default_rng(1), 5)
    peak = regraft(start, *next(regraft_moves(start, 2))[:2])
    scores = Scores(lambda tree: {start.topology: 0.0, peak.topology: 3.0}.get(tree.topology, -1.0))
    states = []
    assert search(scores, SearchState(start), Workers(), states.append).best.model.topology == peak.topology
    assert [state.phase for state in states] == [Phase.CLIMB, Phase.REFINE]


def test_a_search_among_ties_ends():
    start = random_population_tree(np.random.default_rng(1), 8)
    result = search(Scores(lambda tree: 0.0, noise=1), SearchState(start), Workers(), lambda state: None)
    assert result.best.error < 0.2 and len(result.alternatives) >= 12
