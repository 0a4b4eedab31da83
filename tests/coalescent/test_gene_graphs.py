import numpy as np
import pytest

from coalkit import LimitError
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.gene_graphs import open_branches, pack_loci
from coalkit.parallel import Workers
from tests.coalescent.cases import awkward_gene_trees, gene_tree, population_tree, random_population_tree


def distinct(texts, rooted):
    return pack_loci([gene_tree(text, rooted) for text in texts], 6).distinct.tolist()


def test_rooted_trees_are_kept_once_however_written():
    texts = ["((A,B),(C,D,A));", "((A,D,C),(B,A));", "(((A,B),C),D,A);", "((A,B),(C,D,A));"]
    loci = pack_loci(map(gene_tree, texts), 4)
    assert loci.distinct.tolist() == [0, 0, 1, 0]
    assert loci.count.tolist() == [3, 1]
    assert loci.graphs.lineages.tolist() == [[2, 1, 1, 1]] * 2


@pytest.mark.parametrize(
    "texts",
    [
        ["((A,B),(C,(D,E)));", "(A,(B,(C,(D,E))));", "((E,D),C,(B,A));", "(((B,A),C),D,E);"],
        ["((A,B,C),(D,E,F));", "(A,B,C,(D,E,F));", "(F,(D,E,(C,B,A)));"],
        ["((A,B),(A,B),C,D);", "(A,B,((A,B),C,D));", "(C,(D,(B,A),(B,A)));"],
        ["((A,B,C),(D,E),F);", "(A,B,C,((D,E),F));", "(D,E,(F,(A,B,C)));"],
    ],
)
def test_unrooted_trees_are_kept_once_wherever_their_top_is(texts):
    assert distinct(texts, rooted=False) == [0] * len(texts)
    assert distinct(texts, rooted=True) == list(range(len(texts)))


def test_stars_are_left_out():
    assert distinct(["(A,B);", "(A,B,C,A);", "(A,(B,C));"], rooted=True) == [-1, -1, 0]
    assert distinct(["(A,(B,C));", "(A,(B,C,D));", "((A,B),(C,D));"], rooted=False) == [-1, -1, 0]
    loci = pack_loci(map(gene_tree, ["(A,B,C);", "(A,(B,C));"]), 3)
    assert loci.per_input(np.array([-2.0])).tolist() == [0, -2]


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


def test_a_polytomy_of_too_many_clades_is_refused():
    with pytest.raises(LimitError, match="joins 61 clades"):
        pack_loci([gene_tree("(" + ",".join(["(A,B)"] * 61) + ");")], 2)
