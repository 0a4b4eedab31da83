import math
from pathlib import Path

import numpy as np
import pytest

from coalkit import InputError, LimitError, estimate_demography
from coalkit.analyses.demography.mcmc import runs
from coalkit.formats.alignments.alignment import Alignment, read_alignment
from tests.analyses.demography import twins

CONST12 = Path(__file__).with_name("const12.fasta")
# BEAST 1.10.4's means and their Monte Carlo errors, from 12 million states.
BEAST = {"theta": (0.019627, 4.9e-05), "kappa": (1.7485, 0.0038), "root_height": (0.015231, 1.1e-05)}
NAMES = read_alignment(CONST12).names


def estimate(alignment=CONST12, **options):
    return estimate_demography(alignment, **{"seed": 1, "ess": 300, "threads": 1} | options)


def clades(tree):
    below = [{name} - {""} for name in tree.label]
    for node, parent in enumerate(tree.parent[:-1]):
        below[parent] |= below[node]
    return frozenset(map(frozenset, below))


def test_means_agree_with_beast():
    result = estimate(ess=4000, theta_prior="loguniform:1e-5,10")
    assert result.converged
    assert result.warnings == []
    for name, (mean, error) in BEAST.items():
        ours = result.parameters[name]
        assert ours.ess >= 4000
        assert ours.mean == pytest.approx(mean, abs=4 * math.hypot(error, ours.mcse))


@pytest.mark.parametrize(
    ("theta", "growth"), [(0.002, 30_000.0), (0.01, -15.0)], ids=["human scale", "decline"]
)
def test_default_priors_reach_the_truth(theta, growth):
    rng = np.random.default_rng(0)
    tree = twins.draw_genealogy(rng, 30, [theta, growth, 2, 1])
    alignment = twins.alignment_of(twins.evolve(rng, tree, 16_000))
    # By rare chance, the declining sample fails the test of the clock even on its true tree.
    result = estimate(alignment, model="exponential", skip_checks=["clock"])
    assert result.warnings == []
    for name, truth in (("theta", theta), ("growth", growth)):
        assert 0.005 < np.mean(result.draws(name) < truth) < 0.995


def test_the_seed_alone_fixes_the_result(dask_cluster):
    expected = estimate().to_dict()
    assert estimate(threads=3).to_dict() == expected
    assert estimate(scheduler=dask_cluster.address).to_dict() == expected
    assert estimate(seed=2).to_dict()["parameters"] != expected["parameters"]


def test_a_run_cut_short_says_so_and_resumes_to_the_same_result(tmp_path):
    short = estimate(ess=3000, time_limit=1e-9, checkpoint=tmp_path, seed=None)
    assert not short.converged
    assert "time limit came before convergence" in short.warnings[0]
    resumed = estimate(ess=3000, checkpoint=tmp_path, seed=None)
    assert resumed.converged
    assert resumed.to_dict() == estimate(ess=3000, seed=short.seed).to_dict()
    with pytest.raises(InputError, match="differs in: priors"):
        estimate(ess=3000, checkpoint=tmp_path, seed=None, theta_prior="uniform:0,1")


def test_thinned_draws_and_trees_stay_in_step(monkeypatch):
    monkeypatch.setattr(runs, "MOST_DRAWS", 600)
    monkeypatch.setattr(runs, "MOST_TREES", 40)
    result = estimate(ess=450)
    assert result.iterations > 150 >= result.draws("theta").shape[1]
    trees = list(result.trees())
    assert 16 <= len(trees) <= 40
    for place, tree in trees:
        assert sorted(tree.leaf_names()) == sorted(NAMES)
        assert np.nansum(tree.length) == pytest.approx(result.draws("tree_length").ravel()[place])


def test_the_bootstrap_method_holds_its_trees_and_admits_its_bias():
    result = estimate(method="bootstrap", chains=10)
    assert result.to_dict()["biased"]
    assert "biased" in result.warnings[0]
    assert result.parameters["theta"].mean == pytest.approx(BEAST["theta"][0], rel=0.15)
    per_chain = result.draws("theta").shape[1]
    held = {(place // per_chain, clades(tree)) for place, tree in result.trees()}
    assert len(held) == 10
    assert len({topology for _, topology in held}) > 1


def test_a_tree_of_the_users_keeps_its_root_only_if_marked(tmp_path):
    ladder = "(" * 11 + NAMES[0] + "".join(f",{name})" for name in NAMES[1:])
    for mark in ("[&R]", ""):
        (tmp_path / "tree").write_text(f"{mark}{ladder};")
        _, tree = next(estimate(method="bootstrap", trees=tmp_path / "tree").trees())
        assert (frozenset(NAMES[:-1]) in clades(tree)) == bool(mark)


def test_a_poor_start_in_another_unit_does_not_change_the_exact_posterior(tmp_path):
    (tmp_path / "star").write_text("(" + ",".join(f"{name}:5000" for name in NAMES) + ");")
    theta = estimate(trees=tmp_path / "star", ess=1000).parameters["theta"]
    assert theta.mean == pytest.approx(BEAST["theta"][0], abs=4 * theta.mcse)


@pytest.mark.parametrize(
    ("leaves", "message"),
    [
        (NAMES[1:], f"each sequence once: check '{NAMES[0]}'"),
        ((*NAMES[1:], "x"), "not in the alignment: 'x'"),
    ],
)
def test_trees_must_match_the_alignment(tmp_path, leaves, message):
    (tmp_path / "tree").write_text(f"({','.join(leaves)});")
    with pytest.raises(InputError, match=message):
        estimate(trees=tmp_path / "tree")


def test_real_units():
    result = estimate(model="exponential", mutation_rate=1e-8, time_unit="year", generation_time=25)
    found, scaled = result.parameters, result.real_units.parameters
    assert scaled["size"].mean == pytest.approx(found["theta"].mean / 25e-8)
    assert scaled["growth_rate"].median == pytest.approx(found["growth"].median * 1e-8)
    assert scaled["root_age"].hpd == pytest.approx(np.array(found["root_height"].hpd) / 1e-8)
    assert "size" not in estimate(mutation_rate=1e-8, time_unit="year").real_units.parameters


@pytest.mark.parametrize(
    ("options", "pressed"),
    [
        ({"theta_prior": "uniform:0,0.01"}, "theta presses against its prior's bound of 0.01"),
        ({"model": "exponential", "growth_prior": "uniform:2000,9000"}, "growth presses"),
    ],
)
def test_a_prior_that_binds_is_reported(options, pressed):
    assert any(pressed in warning for warning in estimate(**options).warnings)


@pytest.mark.parametrize(
    "rows",
    [["ACGTA", "ACGTC"], ["AAAA", "AAAA", "AAAC"], ["AAC-" * 9] * 30 + ["AAT-" * 9, "-" * 36]],
    ids=["two", "three", "mostly identical"],
)
@pytest.mark.parametrize("categories", [1, 4])
def test_small_and_degenerate_alignments_converge(rows, categories):
    result = estimate(twins.alignment_of(rows), rate_categories=categories, time_limit=60)
    assert result.converged
    assert 0 < result.parameters["theta"].median < 100


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["ACGT"], "only one sequence"),
        (["ACGT", "AC-N"], "no site varies"),
        (["ARYC", "AACT"], "unphased diploids"),
    ],
)
def test_alignments_that_cannot_tell_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        estimate(twins.alignment_of(rows))


def test_a_sequence_on_the_other_strand_is_pointed_out():
    rows = [row.tobytes().decode()[:300] for row in read_alignment(CONST12).letters[:5]]
    rows[0] = rows[0][::-1].translate(str.maketrans("ACGT", "TGCA"))
    warnings = estimate(twins.alignment_of(rows), time_limit=1e-9, skip_checks="outgroup").warnings
    assert any("look unrelated" in warning for warning in warnings)


def test_real_unphased_diploids_are_refused_unless_allowed(shared_data):
    path = shared_data / "alignments" / "human_1q24_yu2001.fasta.gz"
    with pytest.raises(InputError, match=r"unphased diploids: 46 sites vary .* only 13"):
        estimate(path)
    assert estimate(path, allow_ambiguity=True, time_limit=1e-9).alignment.variable_sites == 13


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"growth_prior": "uniform:0,1"}, "needs --model exponential"),
        ({"shape_prior": "uniform:0,1"}, "needs --rate-categories"),
        ({"chains": 1}, "chains must be between 2"),
        ({"threads": 0}, "at least 1"),
        ({"mutation_rate": math.nan}, "positive number"),
        ({"mutation_rate": 1e-8, "generation_time": 25}, "add --time-unit year"),
        ({"model": "skyline"}, "constant, exponential or skygrid"),
    ],
)
def test_impossible_requests(options, message):
    with pytest.raises(InputError, match=message):
        estimate(**options)


@pytest.mark.parametrize(("shape", "message"), [((5001, 4), "limit of 5,000"), ((1000, 5000), "GiB")])
def test_limits(shape, message):
    letters = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), shape)
    with pytest.raises(LimitError, match=message):
        estimate(Alignment(tuple(map(str, range(shape[0]))), letters), rate_categories=16)
