"""Populations that the data do not place."""

from dataclasses import replace

import numpy as np
import pytest

from coalkit import InputError, infer, parse_newick, simulate_gene_trees
from coalkit.counts import Count, LeftOut
from coalkit.data.links import linked_sets
from coalkit.data.loading import load_loci
from coalkit.data.trees.links import placed_gene_trees
from harness.genotypes import linked_snps, random_history
from tests.data.files import clades, write

QUICK = {"seed": 1, "threads": 1, "bootstrap": 0}


def test_chains_of_loci_link_populations():
    loci = map(np.array, ([4, 5], [0, 2], [], [3], [2, 6], [6, 6]))
    assert linked_sets(loci, 7) == [[0, 2, 6], [1], [3], [4, 5]]


@pytest.mark.parametrize(
    "ghost", ["[&R] (Ghost,B);", "(Ghost,A,B,C);", "[&U] (Ghost,(A,B,C));", "[&R] ((Ghost,Ghost),Ghost);"]
)
def test_a_population_in_no_informative_tree_with_another_is_left_out(tmp_path, ghost):
    loaded = placed_gene_trees(load_loci(write(tmp_path / "trees", f"{ghost}\n((A,B),(C,Z));")))
    assert loaded.populations == ("A", "B", "C", "Z")
    assert clades(loaded.gene_trees[1]) == [(0,), (1,), (0, 1), (2,), (3,), (2, 3), (0, 1, 2, 3)]
    assert loaded.summary[LeftOut.UNPLACED_POPULATIONS] == 1 and "'Ghost'" in loaded.warnings[-1]


@pytest.mark.parametrize("rare", ["[&R] (Rare,(A,B));", "[&U] ((Rare,A),(B,C));", "[&U] (Rare,A,(B,C));"])
def test_one_informative_tree_is_enough_to_stay(tmp_path, rare):
    loaded = load_loci(write(tmp_path / "trees", f"{rare}\n((A,B),(C,Z));"))
    assert placed_gene_trees(loaded) is loaded


def test_a_ghost_changes_nothing_else():
    truth = parse_newick("((A:0.3,B:0.3):0.3,(C:0.3,Z:0.3):0.3);")
    trees = list(simulate_gene_trees(truth, haplotypes=2, num_loci=40, seed=1))
    haunted = infer([*trees, parse_newick("[&R] (Ghost,A);")], **QUICK)
    assert haunted.newick == infer([*trees, parse_newick("[&R] A;")], **QUICK).newick
    assert any("'Ghost'" in warning for warning in haunted.warnings)


def test_sets_that_no_gene_tree_links_are_named():
    trees = [parse_newick(text) for text in ("((A,B),(C,C));", "((D,E),(F,F));", "(A,D);")]
    with pytest.raises(InputError, match=r"these 2 sets .*'A', 'B', 'C'; 'D', 'E', 'F'"):
        infer(trees, **QUICK)


@pytest.fixture(scope="module")
def snps():
    return linked_snps(random_history(4, 1.0, 1), 4, 30, 6, 1)


def without(snps, lost):
    return replace(snps, alleles=np.where(lost[:, :, None], np.int8(-1), snps.alleles))


@pytest.mark.parametrize("evidence", ["frequencies", "haplotypes"])
@pytest.mark.parametrize("has_own_loci", [False, True])
def test_a_population_that_is_never_called_with_another_is_left_out(tmp_path, snps, evidence, has_own_loci):
    own = (snps.contig[:, None] < 3) & has_own_loci
    vcf, panel = without(snps, (snps.population == 1) != own).write(tmp_path)
    result = infer(vcf, populations=panel, evidence=evidence, **QUICK)
    assert list(result.populations) == np.delete(snps.populations, 1).tolist()
    assert result.summary[LeftOut.UNPLACED_POPULATIONS] == 1
    assert any(f"left out: {snps.populations[1]!r}" in warning for warning in result.warnings)
    assert result.summary[Count.SAMPLES_USED] == 6
    if evidence == "haplotypes":
        assert result.num_loci == result.summary[Count.LOCI_USED] == 30
        assert result.summary.get(Count.INVARIANT_LOCI, 0) == 3 * has_own_loci
    else:
        assert result.summary[Count.SNPS_USED] + result.summary[LeftOut.INVARIANT] == len(snps.position)


@pytest.mark.parametrize("evidence", ["frequencies", "haplotypes"])
def test_batches_that_share_no_snp_are_refused(tmp_path, snps, evidence):
    vcf, panel = without(snps, (snps.population < 2) != (snps.contig[:, None] < 15)).write(tmp_path)
    with pytest.raises(InputError, match="no locus links these 2 sets"):
        infer(vcf, populations=panel, evidence=evidence, **QUICK)
