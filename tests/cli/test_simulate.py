"""`simulate`, and what `loci` and `genetrees` make of its files."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from coalkit import InputOptions, read_haplotypes, read_tree, simulate_haplotypes
from coalkit.cli.main import main
from coalkit.data.haplotypes.phylogeny import perfect_phylogeny
from coalkit.data.loading import load_loci
from tests.data.files import clades, write

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path / "tree", "((-a:0.2,'São Tomé':0.1):0.3,7:0.5);")


@pytest.mark.parametrize("haplotypes", [1, 3, 4])
def test_vcf_reads_back_as_the_simulated_loci(tree, tmp_path, haplotypes):
    out = tmp_path / "out"
    command = [
        "simulate",
        "--tree",
        tree,
        "--haplotypes",
        haplotypes,
        "--num-loci",
        300,
        "--theta",
        0.5,
        "--seed",
        4,
    ]
    assert run(*command, "-o", out).stdout == ""
    vcf, panel = out / "haplotypes.vcf", out / "samples.panel"
    assert run(*command).stdout == vcf.read_text()
    expected = simulate_haplotypes(read_tree(tree), haplotypes=haplotypes, num_loci=300, theta=0.5, seed=4)
    assert any(not len(locus.alleles) for locus in expected)
    for bed in (None, out / "loci.bed"):
        data = read_haplotypes(vcf, InputOptions(populations=panel, loci=bed))
        assert data.populations == ("-a", "São Tomé", "7")
        for found, true in zip(data.loci, expected, strict=True):
            for field in ("name", "start", "end", "population", "alleles", "polarised", "site_positions"):
                assert np.array_equal(getattr(found, field), getattr(true, field))
    assert run("loci", vcf).stdout == (out / "loci.bed").read_text()
    records = [line.split("\t") for line in vcf.read_text().splitlines() if line[0] != "#"]
    assert 0.4 < np.mean([fields[7] == f"AA={fields[3]}" for fields in records if fields[4] != "."]) < 0.6


def test_gene_trees_are_marked_seeded_and_kept(tree, tmp_path):
    command = ["simulate", "--tree", tree, "--haplotypes", 2, "--num-loci", 3]
    drawn = json.loads(run(*command, "--json", "-o", tmp_path / "out").stdout)
    text = run(*command, "--seed", drawn["seed"]).stdout
    assert text.splitlines() == drawn["gene_trees"] and text.count("[&R] (") == 3
    assert "--force" in run(*command, "-o", tmp_path / "out", status=2).stderr
    assert (tmp_path / "out" / "gene_trees.tre").read_text() == text
    assert "add --theta" in run(*command, "--recombination", 1, status=2).stderr


@pytest.mark.parametrize("ancestral", ["auto", "unknown"])
def test_genetrees_read_back(tmp_path, ancestral):
    vcf, panel = EXAMPLES / "haplotypes.vcf.gz", EXAMPLES / "samples.panel"
    arguments = ["--populations", panel, "--ancestral", ancestral, "-o", tmp_path]
    text = run("genetrees", "-", *arguments, stdin=vcf.read_bytes()).stdout
    assert text == (tmp_path / "gene_trees.tre").read_text()
    assert text.count("[&R]" if ancestral == "auto" else "[&U]") == 100
    data = read_haplotypes(vcf, InputOptions(populations=panel, ancestral=ancestral))
    loaded = load_loci(tmp_path / "gene_trees.tre")
    for locus, read in zip(data.loci, loaded.gene_trees, strict=True):
        built = perfect_phylogeny(locus).tree
        expected = [
            sorted(data.populations[locus.population[leaf]] for leaf in clade) for clade in clades(built)
        ]
        assert sorted(sorted(loaded.populations[leaf] for leaf in clade) for clade in clades(read)) == sorted(
            expected
        )
        assert read.may_root.sum() == built.may_root.sum()


def test_loci_json_and_files(tmp_path):
    result = run("loci", EXAMPLES / "haplotypes.vcf.gz", "--max-loci", 7, "--json", "-o", tmp_path)
    found = json.loads(result.stdout)
    assert found["num_loci"] == 7 and found["summary"]["loci left out: more than --max-loci"] == 93
    assert (tmp_path / "loci.bed").read_text().splitlines()[6] == "locus7\t0\t10000\tlocus7"
    assert "Loci left by each --spacing" in result.stderr
    assert "chosen from a VCF" in run("loci", EXAMPLES / "gene_trees.tre", status=2).stderr
