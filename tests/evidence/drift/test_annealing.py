import itertools

import numpy as np
import pytest

from coalkit.evidence.frequencies.drift.additions import promising_additions
from coalkit.evidence.frequencies.drift.annealing import anneal
from coalkit.evidence.frequencies.drift.blocks import as_drift, with_drift
from coalkit.evidence.frequencies.drift.likelihood import NONE, fit_graph, new_workspace
from coalkit.evidence.frequencies.drift.moves import Limits
from coalkit.models.graph_rooting import major_clades, root_near
from tests.evidence.drift import twins

SIZE = 7
OUTGROUP = 1 << SIZE - 1


def limits(outgroup=NONE, unadmixed=(), keeps_tree=False):
    return Limits(outgroup, np.isin(np.arange(SIZE), unadmixed), keeps_tree)


def wander(graph, rules, seed):
    """So hot that nearly every move is taken."""
    return anneal(as_drift(graph), twins.exact_moments(graph, 1), rules, np.full(400, 100.0), seed, 400)


@pytest.mark.parametrize("seed", range(4))
def test_moves_keep_a_graph_whole_and_its_discrepancy_true(seed):
    graph = twins.random_graph(SIZE, 2, seed)
    found = wander(graph, limits(), seed)
    assert len({each.key for each in found}) == len(found) > 50
    for each in found:
        moved = with_drift(each.graph)
        assert [len(moved.children().get(node, ())) for node in range(len(moved.parent))] == [
            0 if node < SIZE else 1 if node in moved.admixed else 2 for node in range(len(graph.parent))
        ]
        assert each.discrepancy == pytest.approx(twins.discrepancy(moved, twins.exact_moments(graph)))


def test_limits_are_kept():
    graph = twins.random_graph(SIZE, 1, 5)
    free = next(tip for tip in range(SIZE) if not graph.pulses()[0].populations >> tip & 1)
    found = [with_drift(each.graph) for each in wander(graph, limits(SIZE - 1, [free]), 1)]
    assert len(found) > 50
    assert all(each.parent[SIZE - 1] == each.root for each in found)
    assert not any(each.pulses()[0].populations >> free & 1 for each in found)
    found = [with_drift(each.graph) for each in wander(graph, limits(keeps_tree=True), 1)]
    assert len(found) > 10
    assert {each.major_tree().topology for each in found} == {graph.major_tree().topology}


@pytest.mark.parametrize("seed", range(4))
def test_the_root_changes_neither_the_key_nor_the_fit(seed):
    graph = twins.random_graph(SIZE, 2, seed)
    moments = twins.exact_moments(graph)
    rootings = [root_near(graph, clade) for clade in major_clades(graph) if clade]
    assert len({tuple(sorted(each.clades())) for each in rootings}) > 1
    assert (
        len({anneal(as_drift(each), moments, limits(), np.empty(0), 0, 1)[0].key for each in rootings}) == 1
    )
    for each in rootings:
        assert twins.discrepancy(each, moments) == pytest.approx(twins.discrepancy(graph, moments))
        assert set(root_near(each, OUTGROUP).clades()) == set(graph.clades())


@pytest.mark.parametrize("seed", range(6))
def test_an_edge_is_added_and_moved_to_a_perfect_fit(seed):
    graph = twins.random_graph(SIZE, 1, seed)
    moments, tree, work = twins.exact_moments(graph), as_drift(graph.major_tree()), new_workspace(SIZE, 0)
    perfect, rules = twins.discrepancy(graph, moments), limits(SIZE - 1)
    lost = fit_graph(tree, moments, work, 1e-4) - perfect
    additions = itertools.islice(promising_additions(tree, work), 12)
    fits = [found for each in additions for found in anneal(each, moments, rules, np.empty(0), 0, 1)]
    best = min(fits, key=lambda each: each.discrepancy)
    assert best.discrepancy - perfect < 0.2 * lost
    best = anneal(best.graph, moments, rules, np.geomspace(20, 0.5, 1500), 1, 1)[0]
    assert (best.discrepancy - perfect) * moments.scale < 0.2
