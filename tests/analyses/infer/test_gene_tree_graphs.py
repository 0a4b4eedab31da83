"""Admixture graphs from gene trees."""

import numpy as np
import pytest

import coalkit
from coalkit.analyses.infer.notes import flow_sentences
from coalkit.formats.graphs.reading import read_graphs_on
from coalkit.runtime.checkpoint import Checkpoint
from harness.simulated import loaded_gene_trees, shuffled, wrong_tip_sets

GRAPH = "(O:4,(((A:0.5,(B:0.5)#H1:0::0.7):1,C:1.5):1,((D:0.5,#H1:0::0.3):1,E:1.5):1):1.5);"
TREE = "(O:4,(((A:0.5,B:0.5):1,C:1.5):1,(D:1.5,E:1.5):1):1.5);"


def genes(model, seed=1):
    return coalkit.simulate_gene_trees(coalkit.read_graphs(model)[0], haplotypes=1, num_loci=400, seed=seed)


@pytest.fixture(scope="module")
def admixed():
    return loaded_gene_trees(genes(GRAPH))


@pytest.fixture(scope="module")
def result(admixed):
    return coalkit.infer(admixed, outgroup="O", seed=1)


def test_the_default_finds_the_hybrid(result, tmp_path):
    (pulse,) = result.admixture
    assert (pulse.populations, pulse.major_source, pulse.minor_source) == (("B",), ("A",), ("D",))
    assert pulse.interval[0] < 0.3 < pulse.interval[1] < pulse.interval[0] + 0.2
    assert pulse.support > 0.9
    assert (
        wrong_tip_sets(*(read_graphs_on(each, result.populations)[0] for each in (result.graph, GRAPH))) == 0
    )
    assert (result.evidence, len(result.locus_log_likelihoods)) == ("gene trees", 400)
    coalkit.write_inference(result, tmp_path, population_size=1000)
    assert "network coalescent" in (tmp_path / "report.html").read_text()
    scored = coalkit.gene_tree_probabilities(
        genes(GRAPH), tree=tmp_path / "graph.tre", rooted=False, seed=1, max_error=0.005
    )
    assert result.log_likelihood == pytest.approx(
        scored.log_likelihood, abs=4 * np.hypot(result.standard_error, scored.standard_error)
    )


def test_threads_change_nothing(admixed, result):
    assert coalkit.infer(admixed, outgroup="O", seed=1, threads=1).graph == result.graph


def test_a_killed_search_resumes_after_its_last_edge(admixed, result, tmp_path, caplog):
    for _ in range(2):
        with caplog.at_level("INFO", "coalkit"):
            resumed = coalkit.infer(admixed, outgroup="O", seed=1, checkpoint=tmp_path)
        assert (resumed.graph, resumed.admixture) == (result.graph, result.admixture)
    assert caplog.text.count("Resuming the search for gene flow from 1 edges") == 1
    Checkpoint(tmp_path, {}).clear()
    assert not list(tmp_path.iterdir())


def test_edges_on_a_given_tree_resume_with_the_seed_that_was_drawn(admixed, tmp_path):
    (tmp_path / "tree").write_text(TREE)
    settings = {"tree": tmp_path / "tree", "admixture": 1, "bootstrap": 0, "checkpoint": tmp_path}
    first, second = (coalkit.infer(admixed, **settings) for _ in range(2))
    assert (second.seed, second.graph) == (first.seed, first.graph)


@pytest.mark.parametrize(
    "graph",
    [
        # Fits that start from a tree's lengths miss the long branches of the first two.
        "(O:4,((A:1,((B:1,C:1):0.8)#H1:5::0.85):1.5,((D:1,E:1):0.9,#H1:0::0.15):4):1);",
        "(O:4,(((A:1,(B:1,C:1):0.5):0.05)#H1:1.7::0.68,(D:1,(E:1,#H1:0::0.32):3):0.3):0.9);",
        # The stand-in can hardly tell this from a dozen others.
        "(O:4,((A:1)#H1:0::0.8,((B:1,C:1):1.3,(#H1:0::0.2,(D:1,E:1):1):0.1):1.5):0.8);",
    ],
)
def test_a_search_ends_no_lower_than_the_true_graph(graph, tmp_path):
    (tmp_path / "graph").write_text(graph)
    loci = loaded_gene_trees(genes(graph), rooted=True)
    truth = coalkit.infer(loci, tree=tmp_path / "graph", seed=1, bootstrap=0)
    found = coalkit.infer(loci, admixture=1, outgroup="O", seed=1, bootstrap=0)
    assert max(each.log_likelihood for each in found.gene_flow.close_graphs) > truth.log_likelihood - 3


def test_given_graphs_are_compared(admixed, result, tmp_path):
    (tmp_path / "both").write_text(f"(O,(((A,(B,#H1)),C),((D)#H1,E)));\n{GRAPH}\n")
    compared = coalkit.infer(admixed, tree=tmp_path / "both", seed=1)
    assert compared.candidates[0].p_value < 0.01 < compared.candidates[1].p_value
    assert compared.admixture[0].proportion == pytest.approx(result.admixture[0].proportion, abs=0.02)


def test_a_tree_gets_no_edge_even_with_wild_loci():
    trees, generator = genes(TREE), np.random.default_rng(1)
    trees[:12] = [shuffled(each, generator) for each in trees[:12]]
    result = coalkit.infer(loaded_gene_trees(trees), outgroup="O", seed=1)
    assert (result.graph, result.gene_flow is not None) == (None, True)


def test_a_given_edge_that_the_data_do_not_need_is_not_asserted(tmp_path):
    (tmp_path / "graph").write_text(GRAPH)
    result = coalkit.infer(loaded_gene_trees(genes(TREE)), tree=tmp_path / "graph", seed=1)
    assert result.admixture[0].interval[0] == 0
    assert flow_sentences(result)[0].startswith("B may be admixed")


def test_options_for_trees_keep_a_tree(admixed):
    assert coalkit.infer(admixed, seed=1, admixture=0, bootstrap=0).gene_flow is None
    assert coalkit.infer(admixed, seed=1, clock=True, bootstrap=0).graph is None
    with pytest.raises(coalkit.InputError, match="drop one of them"):
        coalkit.infer(admixed, clock=True, admixture=1)


def test_gene_flow_that_is_not_sought_withholds_support(admixed):
    plain, short = (
        coalkit.infer(admixed, outgroup="O", seed=1, max_length=20, admixture=each) for each in (0, "auto")
    )
    assert short.graph is None
    assert any("Gene flow may involve" in each and "'B'" in each for each in short.warnings)
    (before,), (after,) = (
        [each.support for each in result.branches if set(each.populations) == {"A", "B"}]
        for result in (plain, short)
    )
    assert after < before - 0.1


def test_large_polytomies_are_thinned_and_counted():
    wide = coalkit.parse_newick("((A,A,A,B,B,B,C,C,C,D,D,D,E,E),(O,O));")
    result = coalkit.infer(
        loaded_gene_trees([*genes(GRAPH)[:60], wide]), admixture=1, seed=1, bootstrap=0, keep_outliers=True
    )
    assert result.summary["gene trees whose large polytomies lost leaves in the graph's fit"] == 1


def test_papionini(shared_data):
    result = coalkit.infer(shared_data / "gene_trees" / "papionini.gene.tre.gz", seed=1)
    clades = [{name.split("_")[0] for name in each.populations} for each in result.branches]
    assert {"Cercocebus", "Mandrillus"} in clades and {"Papio", "Theropithecus"} in clades
    # In every quartet with these two, the minor topology that joins them is the commoner by 70 trees or so.
    (edge,) = result.admixture
    assert edge.minor_source == ("Mandrillus_leucophaeus",)
    # The ancestor that it shares with the baboon fits as well, to within the error of the draws.
    assert {*edge.populations} - {"Papio_anubis"} == {"Theropithecus_gelada"}
    assert result.log_likelihood > result.gene_flow.close_graphs[0].log_likelihood - 1 > -2390
    assert all(each.length is None or each.length < 10 for each in result.branches)
