"""`stells`, read the way that STELLS's clients read it. Reference values are from STELLS 2.1.0.1 with -O."""

import re

import numpy as np
import pytest
from click.testing import CliRunner

from coalkit import gene_tree_probabilities, parse_newick
from coalkit.cli.main import main

GENES = "((A,A),((B,C),(B,C)))\n(((A,B),A),(B,(C,C)))\n(((A,A),(B,B)),(C,C))\n"
INITIAL = "The log-likelihood of the given gene tree(s) for the initial species tree = "
FITTED = "Best branch length finder gives: "
FITTED_TREE = "The newick format of the inferred species tree with branch length: "
HIGHEST = "Highest log likelihood of tree (found at tree space exploring) = "
BEST_TREE = "The newick format of the inferred MLE species tree: "
PAIRWISE_TREE = "The inferred species tree using pairwise distances between taxa: "


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "genes").write_text(GENES)
    (tmp_path / "species").write_text("((A:0.5,B:0.4):0.3,C:1.0)\n")
    return tmp_path


def stells(flags, status=0):
    result = CliRunner().invoke(main, ["stells", "-g", "genes", *flags.split()])
    assert result.exit_code == status, result.output
    return result


def after(result, prefix):
    (line,) = (line for line in result.stdout.splitlines() if line.startswith(prefix))
    return line.removeprefix(prefix)


def lengths(newick):
    assert not newick.endswith(";") and "e-" not in newick
    found = parse_newick(newick).length[:-1]
    assert np.isfinite(found).all()
    return found


def score(newick):
    return gene_tree_probabilities("genes", tree=parse_newick(newick), rooted=True).log_likelihood


def test_scores_match_stells(folder):
    result = stells("-s species -B")
    values = [float(after(result, f"Log-prob of Tree {number} ")) for number in range(3)]
    assert values == pytest.approx([-7.34591, -5.32065, -2.34633], abs=1e-5)
    assert float(after(result, INITIAL)) == pytest.approx(-15.0129, abs=1e-4)
    assert FITTED not in result.stdout
    assert sorted(path.name for path in folder.iterdir()) == ["genes", "species"]


def test_one_tree_is_rooted_whatever_its_mark(folder):
    (folder / "genes").write_text("[&U]" + GENES.splitlines()[0])
    result = stells("-B -O -f -t 2 -s species")
    for prefix in ("Log-prob of Tree 0 ", "Log-prob of this tree is ", INITIAL):
        assert float(after(result, prefix)) == pytest.approx(-7.345906049, abs=1e-6)


def test_fitted_lengths_give_the_printed_likelihood():
    result = stells("-s species")
    value, tree = float(after(result, FITTED)), after(result, FITTED_TREE)
    assert value == pytest.approx(-14.5444, abs=2e-3)
    assert len(lengths(tree)) == 4 and score(tree) == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize(
    ("flags", "prefix"), [("-s species", FITTED_TREE), ("", BEST_TREE), ("-p", PAIRWISE_TREE)]
)
def test_bounds_on_lengths(flags, prefix):
    found = lengths(after(stells(f"{flags} -hm 0.3 -hM 0.6"), prefix))
    assert found.min() == pytest.approx(0.3) and found.max() == pytest.approx(0.6)


@pytest.mark.parametrize("flags", ["-N 2", "-N 2 -T species"])
def test_search_lists_the_best_trees(folder, flags):
    result = stells(flags)
    assert float(after(result, HIGHEST)) == pytest.approx(-13.2625, abs=2e-3)
    lines = (folder / "genes-nearopt.trees").read_text().splitlines()
    listed = [re.fullmatch(r"\[(.*)\](.*);", line).groups() for line in lines]
    assert len(listed) == 2 and listed[0] == (after(result, HIGHEST), after(result, BEST_TREE))
    for value, tree in listed:
        assert len(lengths(tree)) == 4 and score(tree) == pytest.approx(float(value), abs=1e-3)


def test_unknown_lengths_get_placeholders(folder):
    (folder / "genes").write_text("((1,2),3)\n" * 6 + "((1,3),2)\n((2,3),1)\n")
    result = stells("")
    assert sorted(lengths(after(result, BEST_TREE))) == pytest.approx([np.log(8 / 3), 1, 1, 1], abs=1e-2)
    assert "3 of the lengths" in result.stderr and "placeholders" in result.stderr


def test_pairwise(folder):
    result = stells("-f -p")
    assert len(lengths(after(result, PAIRWISE_TREE))) == 4
    assert not (folder / "genes-nearopt.trees").exists()


def test_idle_flags_change_nothing_and_are_named():
    result = stells("-S -d 1 -x 500 -c 10 -a 500 -B")
    assert result.stdout == stells("").stdout
    assert "-S -d -x -c -a" in result.stderr and "unnecessary" in result.stderr and "-B" in result.stderr


def test_only_an_earlier_list_is_replaced(folder):
    listed = folder / "genes-nearopt.trees"
    stells("")
    assert "Replaced" in stells("-N 1 -T genes-nearopt.trees").stderr
    assert len(listed.read_text().splitlines()) == 1
    listed.write_text(GENES)
    assert "move it" in stells("", status=2).stderr
    assert listed.read_text() == GENES


def test_bad_input_keeps_the_earlier_list(folder):
    stells("")
    before = (folder / "genes-nearopt.trees").read_text()
    assert "-hm <= -hM" in stells("-hm 2 -hM 1", status=2).stderr
    (folder / "genes").write_text(GENES + "((A,B),C")
    assert "line 4" in stells("", status=2).stderr
    assert (folder / "genes-nearopt.trees").read_text() == before
