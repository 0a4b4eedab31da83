import itertools
from functools import cache

import numpy as np
import pytest

from coalkit import LimitError, parse_newick, simulate_haplotypes
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.haplotypes.phylogeny import perfect_phylogeny
from tests.data.files import clades


def make_locus(alleles, polarised):
    alleles = np.array(alleles, dtype=np.int8)
    size = alleles.shape[1]
    known = np.broadcast_to(np.array(polarised, dtype=bool), len(alleles))
    return Locus("test", np.zeros(size, dtype=int), tuple(map(str, range(size))), alleles, known)


@cache
def rooted_trees(leaves):
    """Every rooted binary tree, as the set of its clades."""
    if len(leaves) == 1:
        return [frozenset([leaves])]
    first, *rest = sorted(leaves)
    sides = [
        frozenset([first, *more]) for size in range(len(rest)) for more in itertools.combinations(rest, size)
    ]
    return [
        one | other | {leaves}
        for side in sides
        for one in rooted_trees(side)
        for other in rooted_trees(leaves - side)
    ]


def explaining(sites, everyone):
    """The trees on which each (carriers, is_polarised) needs one mutation."""
    return {
        tree
        for tree in rooted_trees(everyone)
        if all(carriers in tree or (not known and everyone - carriers in tree) for carriers, known in sites)
    }


def meaning(gene_tree, everyone):
    """A node at which the root may not be must stay a clade; any other need only stay a split."""
    return explaining(zip_sites(gene_tree), everyone)


def zip_sites(gene_tree):
    return [
        (frozenset(leaves), not free)
        for leaves, free in zip(clades(gene_tree), gene_tree.may_root, strict=True)
    ]


def plain_removal(alleles, polarised):
    """One site at a time, by the four-gamete test on the columns themselves."""

    def conflict(one, other):
        ancestor = {(0, 0)} if polarised[one] and polarised[other] else set()
        return len(set(zip(alleles[one], alleles[other], strict=True)) | ancestor) == 4

    def pattern(site):
        flip = 0 if polarised[site] else alleles[site][0]
        return tuple(allele ^ flip for allele in alleles[site]), polarised[site]

    patterns = [pattern(site) for site in range(len(alleles))]
    kept = list(range(len(alleles)))
    while True:
        counts = {site: sum(conflict(site, other) for other in kept) for site in kept}
        if not any(counts.values()):
            return kept
        kept.remove(
            min(kept, key=lambda s: (-counts[s], patterns.count(patterns[s]), patterns.index(patterns[s])))
        )


@pytest.mark.parametrize("share_polarised", [0, 0.3, 0.7, 1])
def test_tree_stands_for_exactly_the_trees_that_explain_the_kept_sites(share_polarised):
    random = np.random.default_rng(1)
    for _ in range(250):
        size = int(random.integers(2, 7))
        alleles = random.integers(2, size=(random.integers(1, 9), size))
        alleles = alleles[alleles.min(axis=1) < alleles.max(axis=1)]
        polarised = random.random(len(alleles)) < share_polarised
        found = perfect_phylogeny(make_locus(alleles, polarised))
        kept = plain_removal(alleles.tolist(), polarised.tolist())
        sites = [(frozenset(np.flatnonzero(alleles[site]).tolist()), polarised[site]) for site in kept]
        everyone = frozenset(range(size))
        assert found.conflicting_sites == len(alleles) - len(kept)
        assert meaning(found.tree, everyone) == explaining(sites, everyone) != set()
        parent, taxon, may_root = found.tree[:3]
        assert may_root[-1] and may_root[parent[:-1][may_root[:-1]]].all() and not may_root[taxon >= 0].any()
        top_children = np.flatnonzero(parent == len(parent) - 1)
        assert len(top_children) > 2 or not may_root[top_children].any()


def test_order_of_haplotypes_does_not_matter_even_with_missing_calls():
    random = np.random.default_rng(2)
    for _ in range(100):
        alleles = random.choice([0, 1, -1], p=[0.6, 0.35, 0.05], size=(12, 6))
        locus = make_locus(alleles, random.random(12) < 0.5)
        one, other = perfect_phylogeny(locus), perfect_phylogeny(locus, random.permutation(6))
        assert one[1:] == other[1:]
        everyone = frozenset(clades(one.tree)[-1])
        assert meaning(one.tree, everyone) == meaning(other.tree, everyone)


@pytest.mark.parametrize("haplotypes", [3, 31, 32, 100])
def test_derived_alleles_of_simulated_loci_are_the_clades(haplotypes):
    tree = parse_newick("(A:1,B:1);")
    for locus in simulate_haplotypes(tree, haplotypes=haplotypes, num_loci=5, theta=10, seed=1):
        found = perfect_phylogeny(locus)
        expected = {tuple(np.flatnonzero(site).tolist()) for site in locus.alleles if site.sum() > 1}
        assert {leaves for leaves in clades(found.tree)[:-1] if len(leaves) > 1} == expected
        assert found.conflicting_sites == 0


def test_subset_keeps_column_numbers():
    found = perfect_phylogeny(make_locus([[0, 1, 0, 1, 1], [1, 1, 0, 0, 0]], True), np.array([4, 2, 1]))
    assert sorted(clades(found.tree)) == [(1,), (1, 2, 4), (1, 4), (2,), (4,)]
    assert found.informative_sites == 1


def test_gappy_haplotype_goes_and_sites_stay():
    found = perfect_phylogeny(make_locus([[1, 1, 0, 0, -1], [1, 1, 1, 0, -1], [1, 0, 0, 0, 0]], True))
    assert [leaves for leaves in clades(found.tree) if len(leaves) > 1] == [(0, 1), (0, 1, 2), (0, 1, 2, 3)]
    assert found.incomplete_sites == 0


def test_lone_missing_call_costs_its_site_and_is_not_read_as_an_allele():
    found = perfect_phylogeny(make_locus([[1, 1, 0, 0, 0]] * 6 + [[0, 0, 1, 1, -1]], True))
    assert [leaves for leaves in clades(found.tree) if len(leaves) > 1] == [(0, 1), (0, 1, 2, 3, 4)]
    assert found.incomplete_sites == 1


def test_locus_without_sites_is_a_star():
    assert perfect_phylogeny(make_locus(np.zeros((0, 3)), False)).tree.parent.tolist() == [3, 3, 3, -1]


def test_huge_locus_is_refused():
    with pytest.raises(LimitError, match="shorter"):
        perfect_phylogeny(make_locus(np.random.default_rng(1).integers(2, size=(6000, 40)), False))
