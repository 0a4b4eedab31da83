"""The pairwise method, against plain twins and on simulated data."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from coalkit import InputError, LimitError, infer, parse_newick, simulate_haplotypes
from coalkit.analyses.infer.pairwise import fit as pairwise_fit
from coalkit.analyses.infer.pairwise.fit import PAIR_TREE, fit_pair
from coalkit.analyses.infer.pairwise.joining import Pairs, fit_branches, join
from coalkit.analyses.infer.pairwise.loci import pair_loci
from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.packing import GeneForest
from coalkit.counts import Count
from coalkit.data.loci import LoadedLoci
from coalkit.evidence.gene_trees.prepare.dataset import Dataset, simplify
from coalkit.evidence.gene_trees.prepare.replicates import draw_genealogy
from coalkit.evidence.interface import Unknown
from coalkit.formats.input_kind import InputKind
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import contract, restrict
from coalkit.models.joining import path_lengths
from coalkit.models.population_tree import from_named
from coalkit.runtime.parallel import Workers
from harness.simulated import loaded_haplotypes
from tests.coalescent.cases import ROOTS, random_gene_tree

# Far from a clock: the middle of this tree is on D's branch.
TRUTH = "(((A:0.1,B:0.2):0.15,C:0.1):0.1,(D:0.9,E:0.1):0.1);"


def model(newick):
    tree = parse_newick(newick)
    return from_named(tree, {name: number for number, name in enumerate(sorted(tree.leaf_names()))})


def gene_trees(newick, sizes, num_loci, rooted=False, seed=1):
    tree, stream = model(newick), random.Random(seed)
    taxon = np.append(np.repeat(np.arange(len(sizes)), sizes), np.full(sum(sizes) - 1, -1))
    may_root = np.arange(len(taxon)) == len(taxon) - 1 if rooted else taxon < 0
    return [GeneTree(draw_genealogy(tree, sizes, stream)[0], taxon, may_root) for _ in range(num_loci)]


def loaded(trees=None, haplotypes=None, populations=None):
    count = len(trees or haplotypes)
    populations = populations or "ABCDE"[: max(tree.taxon.max() for tree in trees) + 1]
    if haplotypes:
        return loaded_haplotypes(haplotypes, parse_newick(f"({','.join(populations)});"))
    return LoadedLoci(
        InputKind.GENE_TREES, tuple(populations), [""] * count, [None] * count, gene_trees=trees
    )


def run(trees, **settings):
    return infer(
        loaded(trees), **{"method": "pairwise", "seed": 1, "threads": 1, "bootstrap": 100} | settings
    )


def by_clade(result):
    return {"".join(branch.populations): branch for branch in result.branches}


def true_lengths(newick):
    tree = model(newick)
    names = ["".join(name for bit, name in enumerate("ABCDE") if clade >> bit & 1) for clade in tree.clades()]
    return dict(zip(names[:-1], tree.length[:-1], strict=True))


def as_sample(trees, num_populations):
    return Dataset(num_populations, trees, 1, np.arange(len(trees)), {})


def log_probabilities(loci, engine):
    tree = PAIR_TREE.with_lengths(np.array([0.3, 0.1, np.inf]))
    return loci.per_input(compute_probabilities(loci, tree, engine, 0.02, 1, Workers()).log_probability)


@pytest.mark.parametrize("most_clades", [1, 5])
def test_compiled_restriction_matches_the_plain_one(most_clades):
    generator = np.random.default_rng(1)
    trees = [
        random_gene_tree(generator, generator.integers(4, size=generator.integers(2, 24)), root)
        for root in ROOTS * 20
    ]
    for pair in itertools.combinations(range(4), 2):
        kept = [restrict(tree, np.isin(tree.taxon, pair)) for tree in trees]
        kept = [tree._replace(taxon=np.where(tree.taxon < 0, -1, tree.taxon == pair[1])) for tree in kept]
        plain = simplify(as_sample(kept, 2), most_clades, np.random.default_rng(7))
        loci, dissolved = pair_loci(GeneForest.of(trees), pair, 1, most_clades, 7)
        assert all(map(np.array_equal, loci.graphs, plain.loci.graphs))
        assert loci.distinct.tolist() == plain.loci.distinct.tolist()
        assert dissolved == plain.summary.get(Count.DISSOLVED, 0)
        assert (dissolved > 0) == (most_clades == 1)


@pytest.mark.parametrize("rooted", [True, False])
def test_dense_products_match_the_other_exact_engine(rooted):
    trees = gene_trees("(A:0.3,B:0.2);", [14, 11], 5, rooted)
    loci = as_sample(trees, 2).loci
    assert log_probabilities(loci, "compact") == pytest.approx(log_probabilities(loci, "configurations"))


@pytest.mark.parametrize("newick", ["(A:0.01,B:0.03);", "(A:0.2,B:1.0);"])
def test_a_sampled_fit_is_within_its_reported_error(newick, monkeypatch):
    loci = as_sample(gene_trees(newick, [15, 15], 60), 2).loci
    exact = fit_pair(loci, 1e12, 1)
    monkeypatch.setattr(pairwise_fit, "EXACT_STEPS_PER_COALESCENCE", 0)
    fits = [fit_pair(loci, 0, seed) for seed in range(12)]
    error = np.sqrt(np.linalg.inv(exact.information).sum())
    actual = np.sqrt(np.mean([(fit.length.sum() - exact.length.sum()) ** 2 for fit in fits])) / error
    assert exact.sampling_error is None and actual < 0.3
    assert 0.4 < actual / np.mean([fit.sampling_error for fit in fits]) < 2


def test_true_pair_lengths_give_back_the_tree():
    tree = model(TRUTH)
    paths = path_lengths(tree)
    populations = np.array(list(itertools.combinations(range(5), 2)))
    total, difference = paths[tuple(populations.T)], paths[-1][populations] @ [1, -1]
    length = np.column_stack((total + difference, total - difference)) / 2
    information = np.tile([[2.0, 1], [1, 3]], (10, 1, 1))
    pairs = Pairs(5, populations, length, information, np.zeros((10, 2, 1)), length < 0, total < 0)
    joined = join(pairs, length, 0, prefer_middle=False)
    assert joined.topology == tree.topology
    assert fit_branches(pairs, joined)[0] == pytest.approx(tree.length, rel=1e-5)


@pytest.mark.parametrize("rooted", [True, False])
def test_recovers_the_rooted_tree(rooted):
    result, truth = run(gene_trees(TRUTH, [8] * 5, 300, rooted)), true_lengths(TRUTH)
    branches = by_clade(result)
    assert branches.keys() == truth.keys() and result.root == "estimated" and result.root_support > 0.9
    assert {name: branch.length for name, branch in branches.items()} == pytest.approx(
        truth, rel=0.15, abs=0.04
    )
    assert sum(each.interval[0] < truth[name] < each.interval[1] for name, each in branches.items()) >= 6
    assert result.distances[0, 1] == pytest.approx(0.3, rel=0.1)


def test_two_populations_get_the_maximum_likelihood_lengths():
    trees = gene_trees("(A:0.2,B:0.5);", [5, 4], 100, rooted=True)
    assert run(trees).tree.length[:2] == pytest.approx(run(trees, method="ml").tree.length[:2], rel=5e-3)


def test_a_star_has_weak_support():
    result = run(gene_trees("(((A:0.3,B:0.3):0,C:0.3):0,(D:0.3,E:0.3):0);", [5] * 5, 100))
    assert np.mean([branch.support for branch in result.branches[5:]]) < 0.75


def test_the_outgroup_places_the_root():
    result = run(gene_trees(TRUTH, [4] * 5, 100), outgroup="C")
    assert result.root == "outgroup" and {"AB", "DE", "ABDE"} < by_clade(result).keys()


def test_the_result_does_not_depend_on_threads(monkeypatch):
    monkeypatch.setattr(pairwise_fit, "MOST_HISTORIES", 0)
    trees = gene_trees(TRUTH, [5] * 5, 30)
    alone = run(trees)
    assert alone.summary[Count.SAMPLED_PAIRS] == 10 and alone.summary[Count.PAIR_ERROR] > 0
    with ThreadPoolExecutor(3) as executor:
        assert run(trees, threads=2).branches == run(trees, executor=executor).branches == alone.branches


def test_a_cluster_gives_the_same_result(dask_cluster):
    trees = gene_trees(TRUTH, [4] * 5, 30)
    assert run(trees, scheduler=dask_cluster.address).branches == run(trees).branches


@pytest.mark.parametrize("most_histories", [0, 1e7])
def test_an_unbounded_length_is_left_out(most_histories, monkeypatch, caplog):
    monkeypatch.setattr(pairwise_fit, "MOST_HISTORIES", most_histories)
    result = run(gene_trees("(((A:0.2,B:0.2):0.2,C:0.4):0.2,D:20);", [4] * 4, 150, rooted=True))
    branches = by_clade(result)
    assert (branches["D"].length, branches["D"].note) == (None, Unknown.UNBOUNDED)
    assert branches["ABC"].length == pytest.approx(0.2, abs=0.1) and branches["AB"].support > 0.9
    assert np.isnan(result.distances[0, 3]) and "too far apart" in caplog.text


def test_stand_ins_give_no_support():
    result = run(gene_trees("(((A:20,B:20):20,C:20):20,(D:20,E:20):20);", [3] * 5, 50, rooted=True))
    assert all(branch.length is None for branch in result.branches)
    assert max(branch.support for branch in result.branches[5:]) < 0.6


def test_unrooted_quartets_do_not_tell_the_root():
    result = run(gene_trees("((A:0.2,B:0.2):0.2,(C:0.2,D:0.2):0.2);", [2] * 4, 600))
    branches = by_clade(result)
    assert (
        result.root == "unidentified" and branches["AB"].note == branches["CD"].note == Unknown.ONLY_THE_SUM
    )
    assert branches["A"].length == pytest.approx(0.2, abs=0.1)


def test_a_pair_that_no_locus_holds(caplog):
    newick = "((A:0.2,B:0.2):0.3,(C:0.2,D:0.2):0.3);"
    result = run(gene_trees(newick, [5, 5, 5, 0], 100) + gene_trees(newick, [0, 5, 5, 5], 100))
    assert {"AB", "CD"} < by_clade(result).keys() and result.summary[Count.MISSING_PAIRS] == 1
    assert np.isnan(result.distances[0, 3]) and "share no informative locus" in caplog.text


def test_refusals():
    with pytest.raises(InputError, match="only one of 'B'"):
        run(gene_trees(TRUTH, [3, 1, 3, 3, 3], 5))
    with pytest.raises(InputError, match=r"no locus links.*'A', 'B', 'C'; 'D', 'E'"):
        run(gene_trees(TRUTH, [3, 3, 3, 0, 0], 5) + gene_trees(TRUTH, [0, 0, 0, 3, 3], 5))
    with pytest.raises(InputError, match="no locus tells"):
        run([contract(tree, tree.taxon < 0) for tree in gene_trees(TRUTH, [3] * 5, 5)])
    many = [parse_newick("(" + ",".join(f"(P{number},P{number})" for number in range(201)) + ");")]
    with pytest.raises(LimitError, match="limit is 200"):
        infer(many, method="pairwise")


def test_lengths_from_haplotypes_are_corrected():
    tree = parse_newick("((A:0.2,B:0.2):0.2,C:0.4);")
    loci = simulate_haplotypes(tree, haplotypes=12, num_loci=400, theta=3, seed=1)
    data = loaded(haplotypes=loci, populations="ABC")
    result = infer(data, method="pairwise", max_haplotypes=6, bootstrap=100, seed=1, threads=1)
    assert by_clade(result)["AB"].support > 0.95 and result.length_correction < 0.98
    assert sum(branch.length for branch in result.branches) == pytest.approx(1.0, rel=0.07)
