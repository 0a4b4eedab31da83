"""Drawn histories against their exact expectations, which are derivatives of a tilted likelihood."""

import numpy as np
import pytest

from tests.analyses.demography import twins

DIAGONAL = np.eye(4, dtype=bool)


def expectation(tree, rows, categories, branches, entries):
    """Scaling entries of the rate matrix weights each history by its jumps, or its exposure, through them."""

    def tilted(step):
        def alter(node, matrix):
            return np.where(entries, matrix * (1 + step), matrix) if node in branches else matrix

        return twins.log_likelihood(tree, rows, categories, alter)

    return (tilted(1e-5) - tilted(-1e-5)) / 2e-5


@pytest.mark.parametrize(
    ("theta", "kappa", "columns", "categories"),
    [(0.01, 2, 3000, 1), (0.3, 8, 2000, 4), (3.0, 0.3, 30, 1)],
    ids=["rare changes", "several batches", "saturated"],
)
def test_histories_have_the_right_means(theta, kappa, columns, categories):
    rng = np.random.default_rng(columns)
    tree = twins.draw_genealogy(rng, 5, [theta, 0, kappa, 0.7])
    rows = twins.evolve(rng, tree, columns, categories)
    rows[0] = "-" * (columns // 3) + rows[0][columns // 3 : -3] + "RYB"
    walker, top = twins.walker_for(tree, rows, categories), tree.children[-1].tolist()
    edges = {node: [node] for node in range(8) if node not in top} | {8: top}
    lengths = tree.time[tree.parent] - tree.time
    lengths[8] = lengths[top].sum()
    drawn = []
    for _ in range(1500):
        # The exposure is worked out at the start of the next iteration.
        walker.iterate(rounds=0)
        count, exposure, totals, _ = walker.chain.mutations
        drawn.append([*count[list(edges)], *(-exposure * lengths)[list(edges)], totals[0, 0]])
    expected = [
        *(expectation(tree, rows, categories, branches, ~DIAGONAL) for branches in edges.values()),
        *(expectation(tree, rows, categories, branches, DIAGONAL) for branches in edges.values()),
        expectation(tree, rows, categories, range(8), twins.IS_TRANSITION),
    ]
    error = np.std(drawn, axis=0) / np.sqrt(len(drawn))
    assert (abs(np.mean(drawn, axis=0) - expected) < 4 * error + 2e-3).all()


def test_rescaled_vectors_give_the_right_number_of_substitutions():
    rng = np.random.default_rng(5)
    tree = twins.draw_genealogy(rng, 300, [2.0, 0, 2, 1])
    rows = [row + "AA" + rng.choice(list("ACGT")) for row in twins.evolve(rng, tree, 3)]
    walker, totals = twins.walker_for(tree, rows), []
    for _ in range(400):
        walker.iterate()
        totals.append(walker.chain.mutations.counts.sum())
    assert walker.work.partials.log_scale[298] < 0
    expected = expectation(tree, rows, 1, range(598), ~DIAGONAL)
    assert np.mean(totals) == pytest.approx(expected, abs=4 * np.std(totals) / 20)
