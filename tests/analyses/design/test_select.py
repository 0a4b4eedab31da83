import itertools

import numpy as np
import pytest
from pytest import approx
from scipy.spatial import ConvexHull

from coalkit import InputError, LimitError, design_accuracy, design_select
from coalkit.analyses.design import dominance_programme, fitch_programme, likelihood, search
from coalkit.analyses.design.certainty import Atoms
from coalkit.analyses.design.clade import METHODS
from coalkit.formats.trees.newick import parse_newick
from tests.analyses.design.twins import random_tree, reference_json

NINE, LARGE = reference_json("selection9.json"), reference_json("large100.json")


def select(tree, **options):
    return design_select(parse_newick(tree) if isinstance(tree, str) else tree, seed=1, threads=1, **options)


def accuracy_of(tree, taxa, method, states):
    return (
        design_accuracy(tree, keep=taxa, methods=[method], states=states, threads=1).methods[method].accuracy
    )


@pytest.mark.parametrize(
    "case", NINE["cases"], ids=lambda case: f"{case['method']}-{case['states']}-{case['k']}"
)
def test_reference_choices_of_nine(case):
    question = {name: case[name] for name in ("states", "method", "k")}
    for greedy in ("forward", "backward"):
        chosen = select(NINE["tree"], search=greedy, **question).chosen
        assert (chosen.taxa, chosen.optimal) == (case[greedy]["taxa"], False)
        assert chosen.measured.accuracy == approx(case[greedy]["accuracy"], abs=1e-10)
    result = select(NINE["tree"], **question)
    assert result.chosen.optimal and result.chosen.taxa in case["best"]["optimal_sets"]
    assert result.chosen.measured.accuracy == approx(case["best"]["accuracy"], abs=1e-10)
    assert result.all_taxa.accuracy == approx(case["all_taxa_accuracy"], abs=1e-10)


@pytest.mark.parametrize("case", LARGE["best_fitch_ambiguous_2_states"], ids=lambda case: case["k"])
def test_reference_fitch_choices_of_100(case):
    for name, key in (
        ("best", "accuracy"),
        ("forward", "forward_accuracy"),
        ("backward", "backward_accuracy"),
    ):
        chosen = select(LARGE["tree"], k=case["k"], states=2, search=name).chosen
        assert (chosen.measured.accuracy, chosen.optimal) == (approx(case[key], abs=1e-9), name == "best")
    listed = accuracy_of(parse_newick(LARGE["tree"]), case["one_optimal_set"], "fitch_ambiguous", 2)
    assert listed == approx(case["accuracy"], abs=1e-9)


@pytest.mark.parametrize("case", LARGE["best_marginal_ml_2_states"], ids=lambda case: case["k"])
def test_reference_likelihood_choices_of_100(case):
    chosen = select(LARGE["tree"], k=case["k"], states=2, method="marginal_ml").chosen
    assert (chosen.measured.accuracy, chosen.optimal) == (approx(case["accuracy"], abs=1e-9), True)


@pytest.mark.parametrize("states", [2, 4, 20])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(2))
def test_best_matches_trying_every_set(method, states, seed):
    tree = random_tree(9, seed, zeros=0.15 * seed)
    names = sorted(tree.leaf_names())
    include, exclude, free = names[:seed], names[seed:2], names[2:]
    result = select(tree, k=5, method=method, states=states, include=include, exclude=exclude)
    assert [len(choice.taxa) for choice in result.by_size] == [1, 2, 3, 4, 5]
    for choice in result.by_size:
        sets = [[*include, *picks] for picks in itertools.combinations(free, len(choice.taxa) - seed)]
        assert choice.optimal and choice.taxa in sets
        assert choice.measured.accuracy == approx(
            max(accuracy_of(tree, taxa, method, states) for taxa in sets)
        )


@pytest.mark.parametrize("seed", range(6))
def test_hull_matches_qhull(seed):
    points = np.random.default_rng(seed).normal(size=(200, 2))
    points = np.vstack([points, points[:50]])
    found = points[fitch_programme._hull(points)]
    assert sorted(found.tolist()) == sorted(points[ConvexHull(points).vertices].tolist())


def test_hull_of_a_line_or_a_point():
    assert np.flatnonzero(fitch_programme._hull(np.array([[0.0, 1], [0, 3], [0, 2], [0, 0]]))).tolist() == [
        1,
        3,
    ]
    assert fitch_programme._hull(np.ones((5, 2))).sum() == 1


def test_dominance_matches_its_definition():
    generator = np.random.default_rng(1)
    verdicts = []
    for _ in range(300):
        pair = [Atoms(-np.sort(-generator.random(3)), generator.dirichlet(np.ones(3))) for _ in range(2)]
        levels = np.concatenate([[0], pair[0].certainty, pair[1].certainty])[:, None]
        first, second = (np.maximum(atoms.certainty, levels) @ atoms.weight for atoms in pair)
        verdicts.append(dominance_programme._dominates(*pair))
        assert verdicts[-1] == np.all(first >= second - 1e-14)
    assert 50 < sum(verdicts) < 250


@pytest.fixture
def nothing_affordable(monkeypatch):
    def apply():
        monkeypatch.setattr(fitch_programme, "_MAX_WORK", 0)
        monkeypatch.setattr(dominance_programme, "_MAX_WORK", 0)
        monkeypatch.setattr(search, "_MAX_EXHAUSTIVE_WORK", 0)
        monkeypatch.setattr(likelihood, "_MAX_PATTERNS_TO_SEARCH", 1)
        monkeypatch.setattr(likelihood, "_SEARCH_DRAWS", (40_000, 40_000))

    return apply


@pytest.mark.parametrize(("method", "states"), [*((method, 4) for method in METHODS), ("marginal_ml", 2)])
def test_unproved_search_beats_both_greedy_ones_and_nears_the_optimum(method, states, nothing_affordable):
    question = {"tree": random_tree(14, 4), "k": 6, "method": method, "states": states, "include": ["t03"]}
    optimum = select(**question).chosen
    nothing_affordable()
    best, *greedy = (select(search=name, **question).chosen for name in ("best", "forward", "backward"))
    assert optimum.optimal and not best.optimal
    assert all("t03" in choice.taxa and len(choice.taxa) == 6 for choice in (best, *greedy))
    assert best.measured.accuracy >= max(choice.measured.accuracy for choice in greedy)
    assert best.measured.accuracy == approx(optimum.measured.accuracy, abs=3e-4)


def test_says_when_fewer_do_better():
    tree = "(Y:0.1,((A:0.1,B:0.15):0.05,(C:0.2,D:0.1):0.1):0.2);"
    assert select(tree, k=5).fewer.taxa == ["Y"]
    assert select(tree, k=5, method="marginal_ml").fewer is None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["best", "forward", "backward"])
def test_questions_with_one_answer(method, name):
    tree = "((A:0.1,B:0.2):0.1,C:0.3);"
    for options, taxa in (
        ({"k": 3}, ["A", "B", "C"]),
        ({"k": 1, "include": ["B"]}, ["B"]),
        ({"k": 1, "exclude": ["A", "B"]}, ["C"]),
        ({"k": 3, "include": ["A", "B", "C"]}, ["A", "B", "C"]),
    ):
        chosen = select(tree, method=method, search=name, states=2, **options).chosen
        assert (chosen.taxa, chosen.optimal) == (taxa, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "from 1 to 3"),
        ({"k": 3, "exclude": ["A"]}, "from 1 to 2"),
        ({"k": 1, "include": ["A", "B"]}, "counts the 2 included"),
        ({"k": 1, "include": ["A"], "exclude": ["A"]}, "both included and excluded: A"),
        ({"k": 1, "exclude": ["Z"]}, "no taxon 'Z'"),
        ({"k": 1, "include": ["C"], "ancestor": ["A", "B"]}, "not descended"),
        ({"k": 1, "search": "lucky"}, "no search"),
    ],
)
def test_impossible_requests(options, message):
    with pytest.raises(InputError, match=message):
        select("((A:0.1,B:0.2):0.1,C:0.3);", **options)


def test_too_many_candidates_are_refused():
    with pytest.raises(LimitError, match="1,001 candidates"):
        select(random_tree(1001, 1), k=5, method="joint_ml")


def ladder(taxa):
    return "(" * (taxa - 1) + "t0:0.02" + "".join(f",t{leaf}:0.03):0.001" for leaf in range(1, taxa)) + ";"


def test_hulls_that_outgrow_their_work_leave_the_larger_sizes_unproved(monkeypatch):
    optima = select(ladder(60), k=16, states=2).by_size
    monkeypatch.setattr(fitch_programme, "_MAX_HULL_WORK", 3e6)
    found = select(ladder(60), k=16, states=2).by_size
    assert all(choice.optimal for choice in optima)
    assert found[0].optimal and not found[-1].optimal
    for choice, optimum in zip(found, optima, strict=True):
        assert len(choice.taxa) == len(optimum.taxa)
        tolerance = 1e-12 if choice.optimal else 1e-3
        assert choice.measured.accuracy == approx(optimum.measured.accuracy, abs=tolerance)


def test_likelihood_refuses_a_deep_ladder_but_not_a_wide_star():
    question = {"k": 2, "method": "marginal_ml", "states": 2}
    with pytest.raises(LimitError, match=r"50,085 forks .* forward with k up to 158"):
        select(ladder(316), **question)
    assert len(select(ladder(316), search="forward", **question).chosen.taxa) == 2
    star = "(" + ",".join(f"t{leaf}:{0.1 + leaf / 1000}" for leaf in range(316)) + ");"
    assert "t0" in select(star, **question).chosen.taxa
