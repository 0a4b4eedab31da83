import numpy as np
import pytest

from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.gene_graphs import open_branches
from coalkit.coalescent.packing import pack_loci
from coalkit.runtime.parallel import Workers
from tests.coalescent.cases import awkward_gene_trees, gene_tree, population_tree, random_population_tree


@pytest.mark.parametrize("seed", range(5))
def test_a_subset_of_loci_scores_as_they_do_among_all(seed):
    rng = np.random.default_rng(seed)
    tree = random_population_tree(rng, 4)
    genes = awkward_gene_trees(rng, tree, 20, 9)
    loci = pack_loci(genes, 4)
    kept = np.arange(len(loci))[::3]
    for engine in ("configurations", "compact"):
        found, wanted = (
            compute_probabilities(each, tree, engine, 0, 0, Workers()).log_probability
            for each in (loci.subset(kept), loci)
        )
        assert found == pytest.approx(wanted[kept], abs=1e-10)


def test_open_branches_can_hold_two_lineages():
    loci = pack_loci([gene_tree("((A,A),C);")], 4)
    tree = population_tree("((A,B),(C,D));")
    assert [tree.clades()[branch] for branch in open_branches(loci, tree)] == [0b1, 0b11, 0b1111]
