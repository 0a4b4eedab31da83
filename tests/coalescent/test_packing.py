import itertools
from collections import Counter

import numpy as np
import pytest

from coalkit import LimitError
from coalkit.coalescent import packing
from coalkit.coalescent.gene_graphs import LEAF, PAIR
from coalkit.coalescent.packing import pack_loci
from coalkit.models.gene_tree import GeneTree
from tests.coalescent.cases import ROOTS, gene_tree, random_gene_tree
from tests.coalescent.twins import binary_trees, joinings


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


def test_clades_of_many_populations_are_never_confused():
    def beside_one_leaf(clade):
        size = len(clade)
        parent = np.array([size + 1] * size + [size + 2] * 2 + [-1])
        return GeneTree(parent, np.array([*clade, 0, -1, -1]), parent < 0)

    genes = [
        beside_one_leaf(clade)
        for size in (2, 3)
        for clade in itertools.combinations_with_replacement(range(50), size)
    ]
    assert len(pack_loci(genes, 50)) == len(genes)


def test_stars_are_left_out():
    assert distinct(["(A,B);", "(A,B,C,A);", "(A,(B,C));"], rooted=True) == [-1, -1, 0]
    assert distinct(["(A,(B,C));", "(A,(B,C,D));", "((A,B),(C,D));"], rooted=False) == [-1, -1, 0]
    loci = pack_loci(map(gene_tree, ["(A,B,C);", "(A,(B,C));"]), 3)
    assert loci.per_input(np.array([-2.0])).tolist() == [0, -2]


def test_a_polytomy_of_too_many_clades_is_refused():
    with pytest.raises(LimitError, match="joins 61 clades"):
        pack_loci([gene_tree("(" + ",".join(["(A,B)"] * 61) + ");")], 2)


def written(tree, taxon):
    """A binary tree as text, with its leaves named by population and its children in order."""
    if not isinstance(tree, frozenset):
        return str(taxon[tree])
    return "({},{})".format(*sorted(written(child, taxon) for child in tree))


def resolutions(graphs, locus, clade):
    here = graphs.clade_start[locus] + clade
    first, second = graphs.first[here], graphs.second[here]
    if graphs.kind[here] == LEAF:
        return [str(first)]
    parts = [first, second]
    if graphs.kind[here] != PAIR:
        pool = graphs.pool_start[locus] + first
        members = graphs.member[graphs.member_start[pool] : graphs.member_start[pool + 1]]
        parts = [
            member
            for position, member in enumerate(members)
            if position >= graphs.num_inputs[pool] or second >> position & 1
        ]
    choices = itertools.product(*(resolutions(graphs, locus, part) for part in parts))
    return [written(shape, choice) for choice in choices for shape in joinings(range(len(parts)))]


@pytest.mark.parametrize("seed", range(6))
def test_signed_roots_stand_for_each_binary_tree_once(seed):
    rng = np.random.default_rng(seed)
    genes = [
        random_gene_tree(rng, rng.integers(1 + seed % 3, size=rng.integers(5, 8)), root)
        for root in ROOTS * 10
    ]
    loci = pack_loci(genes, 3)
    graphs = loci.graphs
    assert len(loci) > 10
    for gene, locus in zip(genes, loci.distinct, strict=True):
        if locus >= 0:
            found = Counter()
            for place in range(graphs.root_start[locus], graphs.root_start[locus + 1]):
                for text in resolutions(graphs, locus, graphs.root[place]):
                    found[text] += graphs.root_count[place]
            assert found == Counter(written(tree, gene.taxon) for tree in binary_trees(gene))
            assert graphs.lineages[locus].tolist() == [sum(gene.taxon == each) for each in range(3)]


def test_trees_are_matched_across_calls_of_the_kernel(monkeypatch):
    rng = np.random.default_rng(0)
    genes = [random_gene_tree(rng, rng.integers(2, size=6), root) for root in ROOTS * 30]
    whole = pack_loci(genes, 2)
    monkeypatch.setattr(packing, "NODES_PER_CALL", 20)
    in_parts = pack_loci(genes, 2)
    assert 1 < len(whole) < len(genes)
    assert in_parts.distinct.tolist() == whole.distinct.tolist()
    assert all(map(np.array_equal, in_parts.graphs, whole.graphs))
