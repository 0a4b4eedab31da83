import numpy as np
import pytest

from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.gene_graphs import open_branches
from coalkit.coalescent.packing import pack_loci
from coalkit.parallel import Workers
from tests.coalescent.cases import awkward_gene_trees, gene_tree, population_tree, random_population_tree


@pytest.mark.parametrize("seed", range(5))
def test_thinned_loci_score_as_if_only_those_trees_were_packed(seed):
    rng = np.random.default_rng(seed)
    tree = random_population_tree(rng, 4)
    genes = awkward_gene_trees(rng, tree, 20, 9)
    genes = [genes[number] for number in rng.integers(20, size=40)]
    loci = pack_loci(genes, 4)
    resolved = [gene for gene, number in zip(genes, loci.distinct, strict=True) if number >= 0]
    thinned, packed = loci.thinned(3), pack_loci(resolved[::3], 4)
    for engine in ("configurations", "compact"):
        found, wanted = (
            each.per_input(compute_probabilities(each, tree, engine, 0, 0, Workers()).log_probability)
            for each in (thinned, packed)
        )
        assert found == pytest.approx(wanted, abs=1e-10)
    assert sorted(thinned.count) == sorted(packed.count)


def test_open_branches_can_hold_two_lineages():
    loci = pack_loci([gene_tree("((A,A),C);")], 4)
    tree = population_tree("((A,B),(C,D));")
    assert [tree.clades()[branch] for branch in open_branches(loci, tree)] == [0b1, 0b11, 0b1111]
