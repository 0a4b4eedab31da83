import json
import math
from pathlib import Path

import numpy as np
import pytest

from coalkit import InputError, LimitError, gene_tree_probabilities, parse_newick
from coalkit.coalescent import engines

CASES = json.loads((Path(__file__).parents[2] / "coalescent" / "cases.json").read_text())
TREE = "((A:1,B:1):0.5,C:1);"
DISCORDANT = math.exp(-0.5) / 3


def probabilities(genes, tree=TREE, **options):
    return gene_tree_probabilities([parse_newick(gene) for gene in genes], tree=parse_newick(tree), **options)


def chances(genes, tree=TREE, **options):
    return [math.exp(locus.log_probability) for locus in probabilities(genes, tree, **options).loci]


@pytest.mark.parametrize("engine", engines.CHOICES)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["what"])
def test_reference_cases(case, engine):
    arguments = [case["gene_tree"]], case["population_tree"]
    try:
        found = probabilities(*arguments, rooted=case["rooted"], engine=engine, seed=1)
    except LimitError:
        assert engine in ("configurations", "compact")
        return
    assert found.standard_error <= (0.02 if engine == "sampled" else 0)
    assert found.log_likelihood == pytest.approx(case["log_probability"], abs=1e-8 + 4 * found.standard_error)


def test_three_populations_follow_the_classical_formula():
    genes = ["((A,B),C);", "((A,C),B);", "(A,(B,C));", "(A,B,C);", "(A,B);", "(C,(B,A));"]
    expected = [1 - 2 * DISCORDANT, DISCORDANT, DISCORDANT, 1, 1, 1 - 2 * DISCORDANT]
    assert chances(genes) == pytest.approx(expected)
    assert probabilities(genes).log_likelihood == pytest.approx(np.log(expected).sum())


@pytest.mark.parametrize("engine", engines.CHOICES)
def test_nothing_but_stars(engine):
    assert chances(["(A,B,C);", "(A,A);"], engine=engine) == [1, 1]


def test_the_option_overrides_marks_of_rooting():
    genes = ["((A,C),B);", "[&U]((A,C),B);", "[&R]((A,C),B);"]
    assert chances(genes) == pytest.approx([DISCORDANT, 1, DISCORDANT])
    assert chances(genes, rooted=True) == pytest.approx([DISCORDANT] * 3)
    assert chances(genes, rooted=False) == [1] * 3


def test_population_map_and_collapsing():
    options = {"populations": {"x": "A", "y": "B", "z": "C"}, "collapse_below": 50}
    assert chances(["((x,z)90,y);", "((x,z)20,y);"], **options) == pytest.approx([DISCORDANT, 1])


def test_copies_share_one_estimate_so_their_errors_add():
    found = probabilities(["(((A,A),B),((A,B),C));"] * 3, engine="sampled", seed=2)
    assert len(set(found.loci)) == 1
    assert found.standard_error == pytest.approx(3 * found.loci[0].standard_error)


def test_the_reported_seed_repeats_a_run():
    genes = ["(((A,A),B),((A,B),C));"]
    found = probabilities(genes, engine="sampled")
    assert probabilities(genes, engine="sampled", seed=found.seed, threads=1) == found
    assert (
        probabilities(genes, engine="sampled", seed=1).loci
        != probabilities(genes, engine="sampled", seed=2).loci
    )


def test_only_lengths_that_matter_are_needed():
    assert chances(["((A,C),B);"], "((A,B):0.5,C);") == pytest.approx([DISCORDANT])
    with pytest.raises(InputError, match="branch above 'A' needs a length"):
        chances(["((A,C),(A,B));"], "((A,B):0.5,C);")
    with pytest.raises(InputError, match="branch above 'A', 'B' needs a length"):
        chances(["((A,A),(B,B),C);"], "((A:1,B:1),C);", rooted=False)


def test_a_population_polytomy_is_a_simultaneous_split(caplog):
    assert chances(["((A,C),B);", "((A,B),C);"], "(A:1,B:1,C:1);") == pytest.approx([1 / 3] * 2)
    assert "more than two children" in caplog.text


@pytest.mark.parametrize("engine", engines.ENGINES)
@pytest.mark.parametrize("length", [50, 800, 1e5])
def test_long_branches_do_not_underflow(engine, length):
    found = probabilities(["((A,C),B);", "((A,B),C);"], f"((A,B):{length},C);", engine=engine, seed=1)
    expected = [-length - math.log(3), 0]
    assert [locus.log_probability for locus in found.loci] == pytest.approx(expected, abs=1e-8)


def test_an_error_left_above_the_request_is_reported(monkeypatch, caplog):
    monkeypatch.setattr(engines, "MOST_DRAWS", 500)
    found = probabilities(["(((A,A),B),((A,B),C));"], engine="sampled", max_error=1e-6, seed=1)
    assert found.standard_error > 1e-6
    assert "still above 1e-06" in caplog.text


@pytest.mark.parametrize(
    ("tree", "options", "message"),
    [
        (TREE, {"engine": "fast"}, "no engine called 'fast'"),
        (TREE, {"max_error": 0}, "above 0"),
        (TREE, {"max_error": math.nan}, "above 0"),
        ("[&U]" + TREE, {}, "marked unrooted"),
        ("((A:1,B:1):-1,C:1);", {}, "length -1"),
        ("((A:1,B:1):1,(A:1,C:1):1);", {}, "twice"),
        ("((A:1,B:1):1,D:1);", {}, "C"),
    ],
)
def test_refusals(tree, options, message):
    with pytest.raises(InputError, match=message):
        probabilities(["((A,B),C);"], tree, **options)
