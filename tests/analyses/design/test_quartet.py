import itertools
import math

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats
from scipy.linalg import expm

from coalkit import InputError, LimitError, design_branches, design_quartet
from coalkit.analyses.design import parsimony_outcome
from coalkit.analyses.design.parsimony_outcome import ParsimonyOutcome, outcome
from coalkit.analyses.design.site_support import site_model
from coalkit.formats.trees.newick import parse_newick
from tests.analyses.design.twins import reference_rows


def quartet_of(row, **question):
    leaves = [row[name] for name in ("tA", "tB", "tC", "tD")]
    return design_quartet(model=row["model"], leaves=leaves, middle=row["eps"], **question)


@pytest.mark.parametrize("row", reference_rows("quartets.tsv"))
def test_reference_chances(row):
    result = quartet_of(row, sites=int(row["N"]))
    assert result.support == approx([row["s1"], row["s2"], row["s3"]], abs=1e-11)
    assert result.outcome == approx([row[name] for name in ParsimonyOutcome._fields], abs=1e-9)
    assert result.consistent == (row["s1"] > max(row["s2"], row["s3"]))


@pytest.mark.parametrize("row", reference_rows("quartet-sites.tsv"))
def test_reference_sites(row):
    result = quartet_of(row, target=row["target"])
    assert result.sites == row["N"]
    assert result.outcome.correct == approx(row["correct_at_N"], abs=1e-9)
    assert outcome(result.support, result.sites - 1).correct == approx(row["correct_at_N_minus_1"], abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_outcome_matches_the_multinomial_sum(seed):
    generator = np.random.default_rng(seed)
    shares, sites = 0.95 * generator.dirichlet([0.6] * 4)[:3], int(generator.integers(1, 30))
    counts = np.array([row for row in itertools.product(range(sites + 1), repeat=3) if sum(row) <= sites])
    chance = stats.multinomial.pmf(
        np.c_[counts, sites - counts.sum(axis=1)], sites, [*shares, 1 - shares.sum()]
    )
    first, rival = counts[:, 0], counts[:, 1:].max(axis=1)
    tiebreak = (first >= rival) / (counts == first[:, None]).sum(axis=1)
    expected = [chance @ event for event in (first > rival, first == rival, first < rival, tiebreak)]
    assert outcome(tuple(shares), sites)[:4] == approx(expected, abs=1e-12)


@pytest.mark.parametrize("target", [1e-6, 0.3, 0.6, 0.95, 1 - 1e-9])
def test_the_sites_needed_are_the_fewest_and_a_usual_target_takes_few_tries(target, monkeypatch):
    generator, tries = np.random.default_rng(0), []
    monkeypatch.setattr(parsimony_outcome, "outcome", lambda *asked: tries.append(asked) or outcome(*asked))
    for rivals in (0, 1, 1, 1, 1, 1):
        best = 10 ** generator.uniform(-4, -0.6)
        support = (best, *(best * rivals * generator.random(2)))
        sites = parsimony_outcome.sites_needed(support, target)
        assert outcome(support, sites).correct >= target
        assert sites == 1 or outcome(support, sites - 1).correct < target
    assert target < 0.5 or len(tries) <= 6 * 7


def test_a_lead_too_slight_for_any_number_of_sites():
    assert parsimony_outcome.sites_needed((1.0001e-6, 1e-6, 1e-6), 0.95) is None


def test_a_star_gives_each_tree_a_third_at_a_hundred_million_sites():
    result = design_quartet(model="binary", leaves=[0.5] * 4, middle=0, sites=10**8)
    assert result.outcome.correct_tiebreak == approx(1 / 3, abs=1e-10)
    assert len(result.favoured) == 3


def test_without_rivals_one_supporting_site_is_enough():
    result = design_quartet(model="jc", leaves=[0] * 4, middle=0.01, sites=50)
    change = 0.75 * (1 - math.exp(-4 * 0.01 / 3))
    assert result.outcome[:3] == approx([1 - (1 - change) ** 50, (1 - change) ** 50, 0], abs=1e-12)


def test_own_matrix_matches_a_sum_over_patterns(tmp_path):
    (tmp_path / "gtr.dat").write_text("1\n4 0.5\n2 6 1\n0.1 0.2 0.3 0.4\n")
    leaves = [0.3, 0.1, 0.5, 0.2]
    result = design_quartet(matrix=tmp_path / "gtr.dat", leaves=leaves, middle=0.05, sites=10)
    rates, frequencies = result.model.matrix
    branches = [expm(rates * length) for length in (0.05, *leaves)]
    chance = np.einsum("u,uv,ua,ub,vc,vd->abcd", frequencies, *branches)
    x, y = np.nonzero(1 - np.eye(4))
    assert result.support == approx(
        [chance[x, x, y, y].sum(), chance[x, y, x, y].sum(), chance[x, y, y, x].sum()]
    )


def test_gamma_categories_approach_the_integral():
    plain, leaves = site_model("jc", None, None, 4), np.array([0.3, 0.1, 0.5, 0.2])
    expected, _ = integrate.fixed_quad(
        lambda rates: (
            stats.gamma.pdf(rates, 2, scale=0.5)
            * np.transpose([plain.support(leaves * rate, 0.05 * rate) for rate in rates])
        ),
        0,
        12,
        n=60,
    )
    assert site_model("jc", None, 2.0, 256).support(leaves, 0.05) == approx(expected, rel=1e-3)
    assert plain.support(leaves, 0.05) != approx(expected, rel=1e-2)


def test_no_number_of_sites_helps_in_the_felsenstein_zone():
    result = design_quartet(model="jc", leaves=[0.5, 0.05, 0.5, 0.05], middle=0.05, target=0.95)
    assert (result.sites, result.consistent, result.favoured) == (None, False, ["AC|BD"])


def test_curves_pass_through_the_design():
    result = design_quartet(model="gonnet", leaves=[20] * 4, middle=1, sites=1000)
    for varied, value in (("middle", 1), ("sites", 1000), ("outgroup", 20)):
        (point,) = [point for point in result.curves()[varied] if point.value == approx(value)]
        assert point.outcome.correct == approx(0.741646519480)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"leaves": [1, 1, -1, 1]}, "C is -1"),
        ({"leaves": [1, 1, 1]}, "four leaf lengths"),
        ({"middle": math.nan}, "middle branch is nan"),
        ({"sites": 0}, "at least 1"),
        ({"sites": 10**11}, "limit"),
        ({"sites": None}, "either a number of sites"),
        ({"sites": None, "target": 95}, "such as 0.95"),
        ({"model": "wag"}, "no model 'wag'"),
        ({"model": None}, "either a model"),
        ({"gamma": 0}, "gamma shape"),
    ],
)
def test_bad_questions(change, message):
    with pytest.raises(LimitError if message == "limit" else InputError, match=message):
        design_quartet(**{"model": "jc", "leaves": [1] * 4, "middle": 1, "sites": 10} | change)


@pytest.mark.parametrize(
    "text",
    [
        "((A:0.1,B:0.2):0.01,C:0.3,(D:0.15,E:0.05):0.2);",
        "((A:0.1,B:0.2):0.004,(C:0.3,(D:0.15,E:0.05):0.2):0.006);",
        "((((B:0.2,(A:0.05):0.05):0.01,C:0.3):0.2,D:0.15):0.02,E:0.03);",
        "((E:0.03,((D:0.15,(C:0.3,(A:0.1,B:0.2):0.01):0.2):0.01):0.01):1);",
    ],
)
def test_branches_are_ranked_alike_under_any_rooting(text):
    weak, strong = design_branches(parse_newick(text), model="jc", sites=200).branches
    assert dict(zip(weak.taxa, weak.quartet.leaves, strict=True)) == approx(
        {"A": 0.1, "B": 0.2, "C": 0.3, "E": 0.25}
    )
    assert dict(zip(strong.taxa, strong.quartet.leaves, strict=True)) == approx(
        {"D": 0.15, "E": 0.05, "C": 0.3, "A": 0.11}
    )
    alone = design_quartet(model="jc", leaves=[0.1, 0.2, 0.3, 0.25], middle=0.01, sites=200)
    assert weak.quartet.outcome == approx(alone.outcome)
    assert strong.quartet.middle == approx(0.2)


def test_a_hopeless_branch_ranks_first_and_scale_applies():
    tree = parse_newick("((A:5,B:0.5):0.5,C:5,(D:0.1,E:0.1):0.4);")
    hopeless, easy = design_branches(tree, model="jc", target=0.9, scale=0.1).branches
    assert (hopeless.quartet.sites, hopeless.quartet.middle) == (None, approx(0.05))
    assert easy.quartet.outcome.correct >= 0.9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(A:1,B:1,C:1);", "at least four"),
        ("((A:1,B:1,C:1):1,D:1,E:1);", "polytomy"),
        ("((A:1,B:1),C:1,D:1);", "ancestor of 'A' and 'B' has no length"),
    ],
)
def test_bad_trees(text, message):
    with pytest.raises(InputError, match=message):
        design_branches(parse_newick(text), model="jc", sites=10)
