"""Admixture graphs, from genotypes to the result folder."""

import json
from concurrent.futures import ThreadPoolExecutor

import demes
import numpy as np
import pytest
from click.testing import CliRunner

import coalkit
from coalkit.analyses.infer.assessment.ensemble import expected_distances
from coalkit.analyses.infer.search.graphs.annealing import Annealing
from coalkit.cli.main import main
from coalkit.formats.graphs.reading import format_graph, read_graphs_on
from harness.genotypes import History, Pulse, linked_snps
from harness.simulated import splits, wrong_tip_sets

AGES = coalkit.Tree(
    np.array([6, 6, 7, 8, 8, 10, 7, 9, 9, 10, -1]),
    np.array([0.08, 0.08, 0.16, 0.1, 0.1, 0.35, 0.08, 0.1, 0.16, 0.09, np.nan]),
    (*"ABCDEO", *[""] * 5),
)
HISTORY = History(AGES, np.ones(11), (Pulse(0.02, 1, 3, 0.3),))
NAMES = tuple("ABCDEO")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return linked_snps(HISTORY, 10, 500, 10, 1).write(tmp_path_factory.mktemp("admixed"))


def infer(files, **settings):
    return coalkit.infer(files[0], populations=files[1], **{"seed": 1, "outgroup": "O", **settings})


@pytest.fixture(scope="module")
def result(files):
    return infer(files)


def test_the_default_finds_the_pulse_in_phased_loci(result):
    (pulse,) = result.admixture
    assert (pulse.populations, pulse.major_source, pulse.minor_source) == (("B",), ("A",), ("D",))
    assert pulse.interval[0] < 0.3 < pulse.interval[1] < pulse.interval[0] + 0.2
    assert min(pulse.support, pulse.direction_support) > 0.9
    assert wrong_tip_sets(read_graphs_on(result.graph, NAMES)[0], HISTORY.graph()) == 0
    assert (result.evidence, result.root) == ("frequencies", "outgroup")
    assert splits(result.tree) == splits(AGES)
    assert result.branches[2].length == pytest.approx(0.16, abs=0.03)
    flow = result.gene_flow
    assert (flow.held_out[0].edges, flow.held_out[0].is_supported) == (1, True)
    assert flow.searches_at_best == flow.searches
    assert flow.residuals[0].z < flow.residual_threshold
    assert flow.close_graphs[0].graph == result.graph


def test_the_graphs_after_the_answer_are_listed_by_weight(files):
    weights = [each.weight for each in infer(files, admixture=2, bootstrap=0).gene_flow.close_graphs[1:]]
    assert len(set(weights)) > 10
    assert weights == sorted(weights, reverse=True)


def test_it_is_found_without_an_outgroup_but_no_root_is_claimed(files):
    result = infer(files, outgroup=None)
    assert ([each.populations for each in result.admixture], result.root) == ([("B",)], "unidentified")


def test_threads_and_executors_change_nothing(files, result):
    with ThreadPoolExecutor(2) as executor:
        for other in (infer(files, threads=1), infer(files, executor=executor)):
            assert (other.graph, other.admixture, other.newick) == (
                result.graph,
                result.admixture,
                result.newick,
            )


@pytest.mark.parametrize("survived", [1, 3, 5])
def test_a_killed_search_resumes_to_the_same_result(files, tmp_path, monkeypatch, survived):
    settings = {"admixture": 2, "checkpoint": tmp_path}
    whole, run, calls = infer(files, admixture=2), Annealing._search_all, []

    def counted(self, tasks, adds):
        calls.append(tasks)
        if len(calls) == survived + 1:
            raise KeyboardInterrupt
        return run(self, tasks, adds)

    monkeypatch.setattr(Annealing, "_search_all", counted)
    with pytest.raises(KeyboardInterrupt):
        infer(files, **settings)
    resumed = infer(files, seed=None, **settings)
    assert (resumed.graph, resumed.admixture) == (whole.graph, whole.admixture)
    # Two numbers of edges and five batches of resamples, and the one that was interrupted.
    assert len(calls) == 8


def test_a_number_fixes_the_edges_and_a_needless_one_has_no_support(files):
    plain = infer(files, admixture=0, evidence="frequencies")
    assert (plain.graph, plain.admixture, plain.gene_flow) == (None, (), None)
    assert plain.misfit.pairs
    supports = {each.populations: each.support for each in infer(files, admixture=2).admixture}
    assert sorted(supports.values())[0] < 0.8 or len(supports) == 1


def test_populations_can_be_kept_unadmixed(files):
    (pulse,) = infer(files, admixture=1, unadmixed=["B"], bootstrap=0).admixture
    assert "B" not in pulse.populations
    assert (pulse.support, pulse.interval) == (None, (None, None))


def test_a_given_tree_gets_edges_only_if_asked(files):
    tree = coalkit.parse_newick("(O,(((A,B),C),(D,E)));")
    assert infer(files, tree=tree, evidence="frequencies").gene_flow is None
    wrong = coalkit.parse_newick("(O,((A,C),((D,B),E)));")
    assert splits(infer(files, tree=wrong, admixture=1).tree) == splits(wrong)
    assert infer(files, tree=tree, admixture="auto").admixture[0].populations == ("B",)


def test_given_graphs_are_fitted_compared_and_searched_from(files, result, tmp_path):
    reverse = "(O,(((A,(B,#H1)),C),((D)#H1,E)));"
    (tmp_path / "both").write_text(f"{reverse}\n{format_graph(HISTORY.graph(), NAMES)}\n")
    compared = infer(files, tree=tmp_path / "both")
    assert compared.log_likelihood == pytest.approx(result.log_likelihood, abs=0.05)
    assert compared.admixture[0].proportion == pytest.approx(result.admixture[0].proportion, abs=0.005)
    assert compared.candidates[0].p_value < 0.05 < compared.candidates[1].p_value
    (tmp_path / "one").write_text(reverse)
    assert infer(files, start=tmp_path / "one").admixture[0].populations == ("B",)


def test_four_populations_show_gene_flow_but_not_its_direction_or_share(files):
    options = coalkit.InputOptions(only=["A", "B", "D", "O"])
    (pulse,) = infer(files, options=options).admixture
    assert pulse.interval == (None, None)
    assert "proportion cannot be identified" in pulse.note


def test_chosen_haplotypes_stay_and_the_flow_is_named(files):
    result = infer(files, evidence="haplotypes", max_haplotypes=2)
    assert (result.evidence, result.graph) == ("haplotypes", None)
    assert any("gene flow (into B)" in each for each in result.warnings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"admixture": 4}, "at most 3 admixture edges"),
        ({"admixture": "many"}, "must be auto or from 0"),
        ({"admixture": 1, "clock": True}, "drop one of them"),
        ({"unadmixed": ["Z"]}, "not among the populations"),
        ({"admixture": 1, "unadmixed": list("ABCDE")}, "room for only 0"),
    ],
)
def test_impossible_wishes_are_refused(files, settings, message):
    with pytest.raises(coalkit.InputError, match=message):
        infer(files, **settings)


def test_the_most_central_graph_need_not_be_the_likeliest():
    texts = [
        "(O,(A,(B,(C,(D,E)))));",
        "(O,((A,B),(C,(D,E))));",
        "(O,(((A,B),C),(D,E)));",
        "(O,(((A,B),D),(C,E)));",
    ]
    graphs = [read_graphs_on(text, NAMES)[0] for text in texts]
    assert expected_distances(graphs, np.array([0.3, 0.25, 0.23, 0.22])).argmin() == 1


def test_the_command_prints_the_major_tree_and_writes_the_graph(files, result, tmp_path):
    arguments = [
        files[0],
        "--populations",
        files[1],
        "--outgroup",
        "O",
        "--seed",
        1,
        "--population-size",
        1000,
    ]
    run = CliRunner().invoke(
        main, ["infer", *map(str, arguments), "-o", str(tmp_path)], catch_exceptions=False
    )
    assert run.stdout == result.newick + "\n"
    assert "B is admixed: " in run.stderr
    saved = json.loads((tmp_path / "result.json").read_text())
    assert saved["graph"] + "\n" == (tmp_path / "graph.tre").read_text() == result.graph + "\n"
    assert saved["admixture"][0]["minor_source"] == ["D"]
    (pulse,) = demes.load(tmp_path / "demes.yaml").pulses
    assert pulse.proportions == pytest.approx([result.admixture[0].proportion], abs=1e-4)
    assert (tmp_path / "admixture.tsv").read_text().splitlines()[1].startswith("B\tA\tD\t")
    page = (tmp_path / "report.html").read_text()
    assert page.index("B is admixed: ") < page.index("<svg")
    assert {"graph.svg", "graph.pdf", "held_out.svg", "samples.tsv"} <= {
        each.name for each in tmp_path.iterdir()
    }
