"""Each move alone must keep its target.

Parameters, a genealogy and data drawn from the model are an exact draw from the posterior of those data.
After any number of right moves they still are, so no statistic's mean may change. With the data blanked
out, the target is the prior.
"""

import numpy as np
import pytest

from coalkit.demography.sampler import COLUMNS
from tests.demography import twins

TIPS, COLUMNS_OF_DATA, REPLICATES = 6, 25, 1200
MOVES = {
    "kappa": ({"kappa": 1}, "kappa"),
    "shuffles": ({"shuffles": 2}, "cherries"),
    "times": ({"times": 1}, "youngest"),
    "size": ({"size": 1}, "growth"),
    "scale": ({"scale": 1}, "theta"),
    "ridge": ({"ridge": 4}, "growth"),
    "shape": ({"shape": 3}, "shape"),
    "free_scale": ({"free_scale": 2}, "theta"),
    "root": ({"root": 2}, "root_height"),
    "interchanges": ({"interchanges": 1.0}, "cherries"),
    "regrafts": ({"regrafts": 10}, "cherries"),
}


@pytest.fixture(scope="module")
def drawn():
    rng, found = np.random.default_rng(2), []
    while len(found) < REPLICATES:
        theta = np.exp(rng.uniform(np.log(0.03), np.log(0.6)))
        parameters = [theta, rng.uniform(-4, 20), rng.lognormal(1, 0.8), rng.uniform(0.2, 2)]
        if tree := twins.draw_genealogy(rng, TIPS, parameters):
            found.append((tree, twins.evolve(rng, tree, COLUMNS_OF_DATA, 2)))
    return found


@pytest.fixture(scope="module", params=["prior", "posterior"])
def cases(request, drawn):
    rng, blank = np.random.default_rng(3), ["N"] * TIPS
    chains = [twins.chain_for(tree, blank if request.param == "prior" else rows, 2) for tree, rows in drawn]
    if request.param == "prior":
        for chain in chains:
            chain.partials.weights[:] = 0
    return [(chain, chain.tree.copy(), statistics(chain, twins.iterate(chain, rng))) for chain in chains]


def statistics(chain, row):
    tree = chain.tree
    is_tip = tree.children[TIPS:] < TIPS
    return {
        name: row[name] if name in ("growth", "log_likelihood") else np.log(row[name]) for name in COLUMNS
    } | {
        "youngest": np.log(tree.time[TIPS:].min()),
        "shortest": np.log((tree.time[tree.parent] - tree.time)[TIPS:-1].min()),
        "cherries": is_tip.all(axis=1).sum(),
        "tip at the root": int(is_tip[-1].any()),
        "age of one tip": tree.time[tree.parent[0]] / tree.time[-1],
        "tips' share": tree.time[tree.parent[:TIPS]].sum() / row["tree_length"],
    }


def changes_made(cases, iterations, moves):
    rng, changes = np.random.default_rng(4), []
    for chain, start, before in cases:
        for array, original in zip(chain.tree, start, strict=True):
            array[:] = original
        after = statistics(chain, twins.iterate(chain, rng, iterations, **moves))
        changes.append([after[name] - before[name] for name in before])
    return dict(zip(before, np.transpose(changes), strict=True))


def drifting(changes):
    return [
        name
        for name, values in changes.items()
        if abs(values.mean()) > 4 * values.std() / REPLICATES**0.5 + 1e-9
    ]


@pytest.mark.parametrize("move", MOVES)
def test_each_move_keeps_its_target(cases, move):
    moves, affected = MOVES[move]
    changes = changes_made(cases, 8, moves)
    assert np.mean(changes[affected] != 0) > 0.1
    assert drifting(changes) == []


def test_all_moves_together_keep_the_target(cases):
    changes = changes_made(cases, 8, {name: moves[name] for name, (moves, _) in MOVES.items()})
    assert drifting(changes) == []


def test_regrafting_jumps_where_interchanges_cannot():
    rng = np.random.default_rng(6)
    tree = twins.draw_genealogy(rng, 40, [0.1, 0, 2, 1])
    rows = twins.evolve(rng, tree, 2000)
    truth = twins.iterate(twins.chain_for(tree, rows), rng)["log_likelihood"]
    # The two oldest tips on opposite sides of the root change places.
    sides = {}
    for tip in np.argsort(tree.time[tree.parent[:40]]):
        top = tip
        while tree.parent[top] != 78:
            top = tree.parent[top]
        sides[top] = tip
    first, second = sides.values()
    rows[first], rows[second] = rows[second], rows[first]
    chain = twins.chain_for(tree, rows)
    assert twins.iterate(chain, rng)["log_likelihood"] < truth - 300
    assert twins.iterate(chain, rng, 60, times=2, regrafts=40)["log_likelihood"] > truth - 30


def test_packed_parsimony_sets_stay_those_of_fitch():
    rng = np.random.default_rng(7)
    tree = twins.draw_genealogy(rng, 12, [0.3, 0, 2, 1])
    chain = twins.chain_for(tree, twins.evolve(rng, tree, 150))
    twins.iterate(chain, rng, 5, regrafts=20)
    assert (chain.tree.parent != tree.parent).any()
    by_base = np.ascontiguousarray(chain.parsimony.below.transpose(0, 2, 1))
    sets = np.unpackbits(by_base.view(np.uint8), axis=2).astype(bool)
    for node in range(12, 23):
        first, second = sets[chain.tree.children[node]]
        shared = first & second
        assert (sets[node] == np.where(shared.any(axis=0), shared, first | second)).all()
