"""Gene flow among many species, and long branches that only look like it."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import coalkit
from coalkit.analyses.infer.search.graphs.regions import Patch, connecting, cut_out, patched, tips_of
from coalkit.evidence.gene_trees.diagnostics.asymmetry import spanning_quartets
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.models.gene_tree import GeneTree
from coalkit.models.graph_moves import with_pulse
from coalkit.models.graph_rooting import major_clades
from coalkit.models.population_tree import members
from harness.estimated_trees import alignments_on, write_alignments
from harness.genotypes import random_history, with_pulses
from harness.simulated import loaded_gene_trees, splits

TWO_HYBRIDS = (
    "(O:6,((((A:0.5,(B:0.5)#H1:0::0.7):1,C:1.5):1,((D:0.5,#H1:0::0.3):1,E:1.5):1):2,"
    "((X:1,Y:1):0.02,((((F:0.5,((G:0.1,H:0.1):0.4)#H2:0::0.7):1,I:1.5):1,((J:0.5,#H2:0::0.3):1,K:1.5):1):1.5,Z:4)"
    ":0.5):0.02):1.5);"
)
EIGHT = "((((A:2,B:2):2,C:4):2,((D:1,E:1):3,(F:2,G:2):2):2):2,O:8);"


def random_tree(size, seed):
    tree = random_history(size, 5, seed).graph()
    return tree.with_lengths(np.append(tree.length[:-1], np.inf))


def forks_of(tree, quartet):
    """The nodes at which three of the four part, found by trying every node."""
    clades = tree.clades()
    return {
        node
        for node, (left, right) in tree.children().items()
        for three in itertools.combinations(quartet, 3)
        if len({(clades[left] >> each & 1, clades[right] >> each & 1) for each in three}) == 3
    }


@pytest.mark.parametrize("seed", range(4))
def test_each_pair_of_nodes_has_a_quartet_that_forks_there(seed):
    tree = random_tree(5 + 3 * seed, seed)
    size = tree.num_populations
    star = GeneTree(
        np.append(np.full(size, size), -1), np.append(np.arange(size), -1), np.ones(size + 1, bool)
    )
    quartets, forks = spanning_quartets(Dataset(size, [star], 1, np.zeros(1, int), {}), tree)
    assert len({frozenset(each) for each in forks.T.tolist()}) == (size - 2) * (size - 3) // 2
    assert [forks_of(tree, each) for each in quartets.T.tolist()] == list(map(set, forks.T.tolist()))


@pytest.mark.parametrize("seed", range(10))
def test_an_edge_in_a_region_is_that_edge_in_the_whole_tree(seed):
    tree, generator = random_tree(20, seed), np.random.default_rng(seed)
    region = connecting(tree, generator.choice(tree.inner_branches(), 3, replace=False).tolist())
    tips, small = tips_of(tree, region), cut_out(tree, region, [])
    same = patched(tree, [Patch(region, small)])
    assert (same.topology, same.length.tolist()) == (tree.topology, tree.length.tolist())
    target, source = generator.choice(len(tips), 2, replace=False).tolist()
    patch = Patch(region, with_pulse(small, target, source, 0.3))
    whole = with_pulse(tree, tips[target], tips[source], 0.3)
    assert patched(tree, [patch]).topology == whole.topology
    assert members(patched(tree, [patch]).pulses()[0].populations) == members(tree.clades()[tips[target]])
    assert cut_out(tree, list(tree.children()), [patch]).topology == whole.topology


@pytest.fixture(scope="module")
def two_hybrids():
    graph = coalkit.read_graphs(TWO_HYBRIDS)[0]
    return loaded_gene_trees(coalkit.simulate_gene_trees(graph, haplotypes=1, num_loci=300, seed=1))


@pytest.fixture
def in_regions(monkeypatch):
    monkeypatch.setattr("coalkit.analyses.infer.finding.MOST_SEARCHED_WHOLE", 5)


def edges_of(result):
    return {(each.populations, each.major_source, each.minor_source) for each in result.admixture}


def test_two_regions_make_one_graph_and_resume(two_hybrids, in_regions, tmp_path):
    first, resumed = (coalkit.infer(two_hybrids, outgroup="O", seed=1, checkpoint=tmp_path) for _ in range(2))
    assert edges_of(first) == {(("B",), ("A",), ("D",)), (("G", "H"), ("F",), ("J",))}
    assert all(each.interval[0] < 0.3 < each.interval[1] and each.support > 0.9 for each in first.admixture)
    assert (resumed.graph, resumed.admixture) == (first.graph, first.admixture)
    # No region holds X, and the branches above it are too short to be sure of.
    above = [each.support_parts for each in first.branches if each.support and "X" in each.populations]
    assert min(each.resamples for each in above) < 0.95


def test_a_region_obeys_unadmixed(two_hybrids, in_regions):
    settings = {"outgroup": "O", "unadmixed": ["B", "G"], "admixture": 1, "bootstrap": 0}
    (edge,) = coalkit.infer(two_hybrids, seed=1, **settings).admixture
    assert not {"B", "G"} & {*edge.populations}


def test_a_hybrid_among_33_species(shared_cases):
    result = coalkit.infer(shared_cases / "hybrid-among-many" / "in.tre.gz", seed=1)
    assert edges_of(result) == {(("S5",), ("S3",), ("S2",))}
    assert result.admixture[0].interval[0] < 0.4 < result.admixture[0].interval[1]
    assert result.admixture[0].support > 0.95
    assert {"S3", "S5"} in [set(each.populations) for each in result.branches]


@pytest.mark.parametrize(
    ("name", "truth"), [("short", "(((A,B),(C,D)),O);"), ("longer", "(((A,B),(C,D)),O);"), ("tenfold", EIGHT)]
)
def test_long_branches_make_no_clade_and_no_edge(shared_cases, name, truth):
    result = coalkit.infer(shared_cases / "long-branches" / f"{name}.phy.gz", outgroup="O", seed=1)
    assert splits(result.tree) == splits(coalkit.parse_newick(truth))
    assert not result.admixture
    assert all(each.length is None or each.length < 5 for each in result.branches)
    assert any("long-branch attraction" in each for each in result.warnings) == (name == "tenfold")


def test_gene_flow_between_fast_species_is_not_taken_for_attraction(tmp_path):
    graph = EIGHT.replace("B:2", "(B:1)#H1:1::0.8").replace("F:2", "(F:1,#H1:0::0.2):1")
    genes = coalkit.simulate_gene_trees(coalkit.read_graphs(graph)[0], haplotypes=1, num_loci=150, seed=1)
    fast = [
        replace(each, length=each.length * np.where(np.isin(each.label, ["B", "F"]), 10, 1)) for each in genes
    ]
    write_alignments(tmp_path, alignments_on(fast, 500, 0.005, seed=1))
    panel = {f"{name}_1": name for name in "ABCDEFGO"}
    result = coalkit.infer(tmp_path, populations=panel, outgroup="O", seed=1, bootstrap=0)
    assert edges_of(result) == {(("B",), ("A",), ("F",))}


def test_a_region_grows_until_it_undoes_the_tree_that_a_distant_hybrid_bent():
    """The best tree joins the two parents' clades, which are three nodes apart."""
    history = with_pulses(random_history(59, 8, 1005), 1, 1005)
    history = replace(history, pulses=tuple(each._replace(share=0.3) for each in history.pulses))
    truth, names = history.graph(), tuple(history.populations)
    genes = coalkit.simulate_gene_trees((truth, names), haplotypes=1, num_loci=500, seed=1005)
    result = coalkit.infer(loaded_gene_trees(genes), outgroup="O", seed=1)
    true = {frozenset(names[each] for each in members(clade)) for clade in major_clades(truth)}
    assert {frozenset(each.populations) for each in result.branches if (each.support or 0) >= 0.95} <= true
    assert [each.populations for each in result.admixture] == [("P3",)]
