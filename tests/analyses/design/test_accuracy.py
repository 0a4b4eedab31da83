import math

import numpy as np
import pytest
from pytest import approx

from coalkit import InputError, design_accuracy
from coalkit.analyses.design import certainty, likelihood
from coalkit.analyses.design.accuracy import make_scorer
from coalkit.analyses.design.clade import METHODS, find_clade
from coalkit.analyses.design.input_tree import InputTree
from coalkit.analyses.design.likelihood import AncestralLikelihood, _Sampled
from coalkit.analyses.design.pruning import flip_gains, score_patterns
from coalkit.formats.trees.newick import parse_newick
from coalkit.runtime.parallel import Workers
from tests.analyses.design.twins import brute_force, random_newick, random_tree, reference_json, stay_chance

LARGE = reference_json("large100.json")
FITCH = METHODS[:2]


def accuracies(tree, **options):
    result = design_accuracy(parse_newick(tree) if isinstance(tree, str) else tree, threads=1, **options)
    return {method: value.accuracy for method, value in result.methods.items()}


def clade_of(tree):
    return find_clade(InputTree(tree, 1000), METHODS, ancestor=None, outgroups=False)


def length_for(stay):
    return -math.log(2 * stay - 1) / 2


@pytest.mark.parametrize("case", reference_json("root-accuracy.json")["cases"], ids=lambda case: case["name"])
def test_reference_values(case):
    found = accuracies(case["tree"], states=case["states"], keep=case["keep"])
    assert found == approx({method: case[method] for method in METHODS}, abs=1e-10)


@pytest.mark.parametrize("case", LARGE["all_taxa"])
def test_reference_fitch_on_100_taxa(case):
    found = accuracies(LARGE["tree"], states=case["states"], methods=FITCH)
    assert found == approx({method: case[method] for method in FITCH}, abs=1e-10)


def test_reference_marginal_likelihood_on_100_taxa():
    two, four = (
        design_accuracy(parse_newick(LARGE["tree"]), states=states, methods=["marginal_ml"], seed=1).methods[
            "marginal_ml"
        ]
        for states in (2, 4)
    )
    bracket, sampled = LARGE["marginal_ml_2_states"], LARGE["marginal_ml_4_states"]
    assert two.error_kind == "bound" and two.error < 1e-6
    assert bracket["lower"] - two.error <= two.accuracy <= bracket["upper"] + two.error
    assert four.error_kind == "standard_error" and four.error < 2e-4
    assert four.accuracy == approx(
        sampled["estimate"], abs=3 * math.hypot(four.error, sampled["standard_error"])
    )


@pytest.mark.parametrize(("states", "taxa"), [(2, 7), (3, 5), (4, 4), (7, 3), (20, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_matches_brute_force(states, taxa, seed):
    tree = random_tree(taxa, seed, zeros=0.15 * seed)
    assert accuracies(tree, states=states) == approx(brute_force(tree, states), abs=1e-12)


@pytest.mark.parametrize("states", [2, 4])
@pytest.mark.parametrize("seed", range(4))
def test_a_leaf_at_least_as_near_as_its_sister_clade_cannot_be_improved_on(states, seed):
    near, far = sorted(np.random.default_rng(seed).exponential(0.2, 2))
    clade = random_newick(3, seed)
    tree = parse_newick(f"(Y:{near},{clade}:{far});")
    found, alone = accuracies(tree, states=states), stay_chance(near, states)
    assert found == approx(brute_force(tree, states), abs=1e-12)
    assert found["marginal_ml"] == approx(alone, abs=1e-12)
    assert found["joint_ml"] == approx(alone, abs=1e-12)
    assert found["fitch_ambiguous"] < alone
    if states == 2:
        inner, sister = brute_force(parse_newick(clade + ";"), 2), stay_chance(far, 2)
        right = inner["fitch_unambiguous"]
        wrong = 1 + right - 2 * inner["fitch_ambiguous"]
        loss = ((alone - sister) * right + (alone + sister - 1) * wrong) / 2
        assert found["fitch_ambiguous"] == approx(alone - loss, abs=1e-12)


@pytest.mark.parametrize("stay", [0.6, 0.75, 0.9, 0.99])
def test_four_leaves_lose_to_one_only_through_ties(stay):
    tree = parse_newick("((A:x,B:x):x,(C:x,D:x):x);".replace("x", str(length_for(stay))))
    found, path = accuracies(tree, states=2), stay**2 + (1 - stay) ** 2
    assert found == approx(brute_force(tree, 2), abs=1e-12)
    assert accuracies(tree, states=2, keep=["A"])["fitch_unambiguous"] == approx(path)
    assert found["fitch_unambiguous"] == approx(path - 3 * stay**2 * (1 - stay) ** 2)
    assert found["fitch_ambiguous"] > path


@pytest.mark.parametrize("seed", range(5))
def test_coarse_bounds_hold_the_exact_value(seed, monkeypatch):
    monkeypatch.setattr(certainty, "_MEASURE_BINS", (6, 6))
    tree = random_tree(12, seed, zeros=0.1 * seed)
    (bounded,) = certainty.BoundedMarginal(clade_of(tree).shape).measure([np.ones(12, dtype=bool)])
    assert abs(bounded.accuracy - accuracies(tree, states=2)["marginal_ml"]) <= bounded.error + 1e-14 < 0.01


@pytest.mark.parametrize("states", [2, 4, 20])
@pytest.mark.parametrize("method", ["marginal_ml", "joint_ml"])
def test_sampling_agrees_with_listing_and_its_error_is_honest(method, states):
    tree = random_tree(7, 3, mean=0.3)
    exact, shape = accuracies(tree, states=states)[method], clade_of(tree).shape
    deviations = []
    for seed in range(40):
        (sampled,) = _Sampled(shape, states, method == "joint_ml", seed, 2000, Workers()).measure(
            [np.ones(7, bool)]
        )
        deviations.append((sampled.accuracy - exact) / sampled.error)
    assert abs(np.mean(deviations)) < 3.5 / math.sqrt(40)
    assert 0.65 < np.std(deviations) < 1.35


@pytest.mark.parametrize("states", [2, 4, 20])
@pytest.mark.parametrize("method", METHODS)
def test_flips_and_masks_match_pruned_trees(method, states):
    tree = random_tree(8, 5)
    clade, kept = clade_of(tree), np.array([1, 0, 1, 1, 0, 0, 1, 0], dtype=bool)
    sets = [clade.taxa(flipped) for flipped in kept ^ np.eye(8, dtype=bool)]
    expected = [accuracies(tree, states=states, keep=taxa, methods=[method])[method] for taxa in sets]
    assert make_scorer(clade, method, states, 1, None, Workers()).flips(kept, np.arange(8)) == approx(
        expected
    )
    if (method, states) == ("marginal_ml", 2):
        assert certainty.BoundedMarginal(clade.shape).flips(kept, np.arange(8)) == approx(expected)


@pytest.mark.parametrize("joint", [False, True])
def test_gains_over_all_patterns_are_the_exact_differences(joint):
    shape, leaves = clade_of(random_tree(6, 2, zeros=0.1)).shape, np.arange(6)
    patterns = np.indices([3] * 6, dtype=np.uint8).reshape(6, -1)
    scorer, kept = AncestralLikelihood(shape, 3, joint, 1, None, Workers()), leaves % 3 > 0
    chances = score_patterns(shape, 3, joint, patterns, leaves)[1]
    gains = flip_gains(shape, 3, joint, patterns, chances, np.where(kept, leaves, -1), leaves)
    assert gains == approx(scorer.flips(kept, leaves) - scorer.exact(kept), abs=1e-12)


def test_thinned_sites_estimate_the_gains(monkeypatch):
    monkeypatch.setattr(likelihood, "_SEARCH_DRAWS", (200_000, 200_000))
    shape, leaves = clade_of(random_tree(9, 1, mean=0.05)).shape, np.arange(9)
    scorer, kept = AncestralLikelihood(shape, 4, False, 1, None, Workers()), leaves % 3 > 0
    expected = scorer.flips(kept, leaves) - scorer.exact(kept)
    assert _Sampled(shape, 4, False, 1, None, Workers()).flips(kept, leaves) == approx(
        expected, rel=0.15, abs=1e-4
    )
    assert np.abs(expected).max() > 0.005


def test_the_seed_fixes_the_result_for_any_threads():
    tree = random_tree(30, 1)
    one, two, other = (
        design_accuracy(tree, draws=5000, seed=seed, threads=threads).methods
        for seed, threads in ((1, 1), (1, 2), (2, 1))
    )
    assert one == two != other


def test_a_deep_tree_neither_recurses_nor_underflows():
    text = "(" * 3000 + "a:0.3" + "".join(f",t{leaf}:0.3):0.3" for leaf in range(3000)) + ";"
    top = [f"t{leaf}" for leaf in range(2991, 3000)]
    assert accuracies(text, draws=4000, seed=1) == approx(accuracies(text, keep=top), abs=0.01)


def test_an_ancestor_is_the_root_of_its_clade():
    whole = "(((A:0.1,B:0.2):0.1,C:0.3):0.2,(D:0.1,E:0.1,F));"
    assert accuracies(whole, ancestor=["A", "C"]) == approx(accuracies("((A:0.1,B:0.2):0.1,C:0.3);"))


def test_marginal_likelihood_takes_polytomies_and_outgroups():
    expected = brute_force(parse_newick("(A:0.1,B:0.2,(C:0.3,D:0.35):0.1);"), 4)["marginal_ml"]
    found = accuracies(
        "(((A:0.1,B:0.2):0.1,C:0.3):0.2,D:0.15);",
        ancestor=["A", "B"],
        outgroups=True,
        methods=["marginal_ml"],
    )
    assert found == approx({"marginal_ml": expected})


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("(A:1,B:-0.1);", {}, "'B' has the length -0.1"),
        ("((A:1,B:1),C:1);", {}, "ancestor of 'A' and 'B' has no length"),
        ("(A:1,A:1);", {}, "more than one leaf is named 'A'"),
        ("(A:1,B:1,C:1);", {}, "polytomy.*root the tree"),
        ("((A:1,B:1,C:1):1,D:1);", {}, "polytomy.*resolve it"),
        ("(Human:1,Dog:1);", {"keep": ["human"]}, "did you mean 'Human'"),
        ("(A:1,B:1);", {"keep": []}, "no taxa are left"),
        ("(A:1,B:1);", {"ancestor": ["A"]}, "two or more"),
        ("((A:1,B:1):1,C:1);", {"ancestor": ["A", "B"], "keep": ["C"]}, "not descended from the ancestor: C"),
        ("(A:1,B:1);", {"outgroups": True}, "only marginal_ml"),
        ("(A:1,B:1);", {"states": 1}, "2 to 20 states"),
        ("(A:1,B:1);", {"draws": 1}, "draws"),
    ],
)
def test_bad_input(text, options, message):
    with pytest.raises(InputError, match=message):
        accuracies(text, **options)
