import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from coalkit import parse_newick, read_tree
from coalkit.cli.main import main
from harness.simulated import missed_clades

EXAMPLES = Path(__file__).parents[2] / "examples"
GENES = EXAMPLES / "gene_trees.tre"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, ["infer", "--seed", "1", *map(str, arguments)])
    assert result.exit_code == status, result.output
    return result


def test_prints_one_line_of_newick():
    (line,) = run(GENES).stdout.splitlines()
    assert missed_clades(parse_newick(line), read_tree(EXAMPLES / "true_tree.tre")) == 0


def test_json_from_a_vcf():
    result = json.loads(
        run(EXAMPLES / "haplotypes.vcf.gz", "--populations", EXAMPLES / "samples.panel", "--json").stdout
    )
    assert missed_clades(parse_newick(result["tree"]), read_tree(EXAMPLES / "true_tree.tre")) == 0
    assert (result["num_loci"], len(result["branches"])) == (100, 8)
    assert result["root_support"] > 0.95 and result["log_likelihood"] < 0
    for branch in result["branches"]:
        assert branch["interval"][0] < branch["length"] < branch["interval"][1]
        assert branch["length"] < branch["uncorrected_length"]
        assert (branch["support"] is None) == (len(branch["populations"]) == 1)


def test_no_bootstrap_skips_support_but_keeps_the_tree():
    full, bare = (json.loads(run(GENES, "--json", *extra).stdout) for extra in ((), ("--bootstrap", 0)))
    assert bare["root_support"] is None and bare["misfit"] is None
    assert [branch["length"] for branch in bare["branches"]] == [
        branch["length"] for branch in full["branches"]
    ]


def test_several_files_equal_one(tmp_path):
    lines = GENES.read_text().splitlines()
    (tmp_path / "a.tre").write_text("\n".join(line.rstrip(";") for line in lines[:50]))
    (tmp_path / "b.tre.gz").write_bytes(gzip.compress("\r\n".join(lines[50:]).encode()))
    assert run(tmp_path / "a.tre", tmp_path / "b.tre.gz").stdout == run(GENES).stdout


def test_output_is_not_overwritten_without_force(tmp_path):
    printed = run(GENES, "-o", tmp_path, "--bootstrap", 0).stdout
    assert (tmp_path / "tree.tre").read_text() == printed
    assert not (tmp_path / "checkpoint.npz").exists()
    assert "--force" in run(GENES, "-o", tmp_path, status=2).stderr
    assert run(GENES, "-o", tmp_path, "--force").stdout == (tmp_path / "tree.tre").read_text() != printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--outgroup", "Iland"], "did you mean 'Island'"),
        (["--bootstrap", "-1"], "--bootstrap must be"),
        (["--population-size", "nan"], "population size must be"),
        (["--population-size", "1000"], "needs -o"),
        (["--method", "pairwise", "--clock"], "need --method ml"),
    ],
)
def test_bad_options(arguments, message):
    assert message in run(GENES, *arguments, status=2).stderr


def test_too_many_populations_are_refused(tmp_path):
    (tmp_path / "many.tre").write_text("((a,b)," + ",".join(f"n{number}" for number in range(1000)) + ");")
    assert "the limit is 1,000" in run(tmp_path / "many.tre", status=2).stderr
