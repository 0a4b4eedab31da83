import logging

import numpy as np
import pytest

import coalkit
from coalkit.data.trees.likelihood_trees import estimate_gene_tree
from coalkit.evidence.gene_trees.summaries.distances import lineages_below
from coalkit.formats.alignments.alignment import Alignment
from coalkit.phylogeny.substitution import rate_table
from harness.estimated_trees import simulate_study
from harness.simulated import wrong_splits


def gene_tree(*sequences):
    letters = np.frombuffer("".join(sequences).encode(), np.uint8).reshape(len(sequences), -1)
    alignment = Alignment(tuple(map(str, range(len(sequences)))), letters)
    return estimate_gene_tree(alignment, np.arange(len(sequences)), rate_table(4), np.random.default_rng(1))


def test_support_rises_with_the_sites_for_a_branch_and_one_without_any_is_left_out():
    columns = ["AAAAAAA", "CCCCCCC", "GGGGGGG", "TTTTTTT"] * 20 + ["ACCAAAA"] * 8 + ["GGGTTGG"]
    tree = gene_tree(*map("".join, zip(*columns, strict=True)))
    inner = np.flatnonzero(tree.taxon[:-1] < 0)
    odds = {tuple(np.flatnonzero(lineages_below(tree, 7)[node])): tree.log_odds[node] for node in inner}
    assert odds.keys() == {(1, 2), (3, 4)} and 0.5 < odds[3, 4] < 3 < odds[1, 2]


@pytest.mark.parametrize("tips", [1, 2, 3])
def test_too_few_sequences_give_a_star(tips):
    tree = gene_tree(*["ACGT", "ACGA", "TCGA"][:tips])
    assert tree.parent.tolist() == ([tips] * tips if tips > 1 else []) + [-1]


@pytest.mark.parametrize(("rate", "evidence"), [(0.03, "gene trees"), (0.0005, "haplotypes")])
def test_only_divergent_alignments_get_likelihood_trees(tmp_path, caplog, rate, evidence):
    study, paths = simulate_study(6, 1, 500, 60, height=5, rate=rate, seed=4), []
    for number, alignment in enumerate(study.alignments):
        paths.append(tmp_path / f"{number}.fasta")
        paths[-1].write_text("".join(f">{name}\n{bases}\n" for name, bases in alignment.items()))
    (tmp_path / "map").write_text("".join(f"{name}_1 {name}\n" for name in study.species_tree.leaf_names()))
    with caplog.at_level(logging.INFO):
        result = coalkit.infer(paths, populations=tmp_path / "map", seed=1, threads=1, bootstrap=0)
    assert result.evidence == evidence and "recombination" not in caplog.text
    assert evidence == "haplotypes" or wrong_splits(result.tree, study.species_tree) == 0
