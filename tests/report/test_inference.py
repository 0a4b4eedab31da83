import csv
import dataclasses
import io
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import demes
import dendropy
import numpy as np
import pytest
from click.testing import CliRunner

import coalkit
from coalkit.analyses.infer.result import StabilityTest
from coalkit.cli.main import main
from coalkit.models.branch import format_support
from coalkit.models.clade_names import CladeNames
from coalkit.report.inference.figures import misfit_figure
from coalkit.report.inference.files import inference_files
from coalkit.report.inference.methods import cited_papers, methods_paragraph
from coalkit.report.inference.text import describe_change
from tests.report.results import AWKWARD_NAMES, made_result

EXAMPLES = Path(__file__).parents[2] / "examples"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.pieces = set(), [], []
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.pieces.append(data)


def rows(table):
    return list(csv.DictReader(io.StringIO(str(table)), delimiter="\t"))


def svg_texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.fixture(scope="module")
def result():
    return made_result(AWKWARD_NAMES, unknown=(1, 8))


@pytest.fixture(scope="module")
def files(result):
    return inference_files(result, population_size=1e4)


def test_the_page_is_self_contained_and_names_stay_text(files):
    page = Page(files["report.html"])
    assert "script" not in page.tags and "second" not in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert all(name in page.text for name in AWKWARD_NAMES)
    for part in ("looks odd.", "Only the root differs", "< 0.001", "Failed a filter", "0.2 as a placeholder"):
        assert part in page.text
    assert set(AWKWARD_NAMES) <= set(svg_texts(files["tree.svg"])) & set(svg_texts(files["misfit.svg"]))
    assert files["tree.pdf"].startswith(b"%PDF")


def test_only_the_viewers_tree_has_placeholders(result, files):
    true, filled = (
        dendropy.Tree.get(data=files[name], schema="newick", preserve_underscores=True)
        for name in ("tree.tre", "tree_for_viewers.tre")
    )
    assert {taxon.label for taxon in true.taxon_namespace} == set(AWKWARD_NAMES)
    lengths, drawn = ([edge.length for edge in tree.postorder_edge_iter()][:-1] for tree in (true, filled))
    assert lengths.count(None) == 2
    assert drawn == [0.2 if length is None else length for length in lengths]
    assert "'" not in files["tree_for_viewers.tre"]


def test_ape_reads_the_viewers_tree(files):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    script = (
        "if (!requireNamespace('ape')) quit(status=77); t <- ape::read.tree(text=readLines('stdin'));"
        "cat(ape::is.rooted(t), sum(t$edge.length), t$tip.label)"
    )
    newick, environment = files["tree_for_viewers.tre"], os.environ | {"LC_ALL": "C.UTF-8"}
    run = subprocess.run(
        ["Rscript", "-e", script], input=newick, capture_output=True, encoding="utf-8", env=environment
    )
    if run.returncode == 77:
        pytest.skip("ape is not installed")
    rooted, total, *names = run.stdout.split()
    tree = coalkit.parse_newick(newick)
    assert (rooted, names) == ("TRUE", tree.leaf_names())
    assert float(total) == pytest.approx(tree.length[:-1].sum())


def test_tables_hold_the_results_numbers(result, files):
    branches = rows(files["branches.tsv"])
    assert [row["length"] == "NA" for row in branches] == [node in (1, 8) for node in range(12)]
    first = result.branches[0]
    assert [float(branches[0][key]) for key in ("length", "low", "high")] == pytest.approx(
        [first.length, *first.interval]
    )
    assert branches[4]["populations"] == "'=1+1"
    loci = [(row["candidate_2"], row["favours"]) for row in rows(files["loci.tsv"])]
    assert loci == [("-5", "1"), ("-1", "2"), ("-3", "NA")]
    assert [row["tree"] for row in rows(files["best_trees.tsv"])] == [each.tree for each in result.best_trees]
    assert [row["difference"] for row in rows(files["candidates.tsv"])] == ["0", "-3"]
    flagged = [list(row.values()) for row in rows(files["misfit.tsv"]) if row["past_threshold"] == "yes"]
    assert flagged == [["O'Brien", "7", "6.5", "yes"]]


def test_bars_span_the_intervals(result):
    axes = result.figure().axes[0]
    (bars,) = (each for each in axes.collections if each.get_label() == "95% interval")
    widths = [high - low for low, high in (each.interval for each in result.branches) if low is not None]
    assert [end[0] - start[0] for start, end in bars.get_segments()] == pytest.approx(widths)


def test_the_misfit_map_follows_the_trees_order(result):
    axes = misfit_figure(result, result.misfit).axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names == coalkit.parse_newick(result.newick).leaf_names()
    assert axes.images[0].get_array()[names.index("O'Brien"), names.index("7")] == 6.5
    assert len(axes.patches) == 2


def test_an_unbounded_branch_shows_and_keeps_its_lower_limit():
    result = made_result("AB", unknown=(0,))
    branches = (dataclasses.replace(result.branches[0], interval=(3.5, None)), result.branches[1])
    files = inference_files(dataclasses.replace(result, branches=branches), population_size=100)
    assert "≥ 3.5" in svg_texts(files["tree.svg"]) and "3.5 or more" in files["report.html"]
    assert demes.loads(files["demes.yaml"])["A"].time_span == 700


def test_a_tree_with_no_lengths_has_no_scale():
    result = made_result("ABCD", unknown=range(6), root="unidentified", root_support=None)
    texts = svg_texts(result._repr_svg_())
    assert {"Not to scale", "Root arbitrary"} <= set(texts) and "Coalescent units" not in texts


def test_the_pairwise_method_has_distances_and_no_likelihood():
    absent = {"log_likelihood": None, "standard_error": None, "misfit": None}
    empty = dict.fromkeys(("locus_log_likelihoods", "best_trees", "candidates"), ())
    distances = np.array([[0, 1, 2], [1, 0, np.nan], [2, np.nan, 0]])
    files = inference_files(made_result("ABC", method="pairwise", distances=distances, **absent, **empty))
    assert rows(files["distances.tsv"])[1] == {"population": "B", "A": "1", "B": "0", "C": "NA"}
    text = Page(files["report.html"]).text
    assert "Saitou N" in text and "log-likelihood" not in text and "best_trees.tsv" not in files


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("(((A,C),B),(D,E));", "Joins A with C. The best tree joins A with B."),
        ("((((A,B),C),D),E);", "Only the root differs: it parts E from the rest."),
        ("((E,D),(C,(B,A)));", "The same topology."),
    ],
)
def test_changes_are_described(other, expected):
    best = coalkit.parse_newick("(((A,B),C),(D,E));")
    assert describe_change(other, best, CladeNames(best, ())) == expected


def test_support_is_never_rounded_to_certainty():
    assert [format_support(each) for each in (1.0, 0.999, 0.5)] == ["1", "0.99", "0.50"]


@pytest.mark.parametrize(
    ("changes", "said", "unsaid"),
    [
        ({}, "of 2 given trees", "searching"),
        ({"candidates": ()}, "searching", "Shimodaira"),
        ({"candidates": (), "fixed_topology": True}, "a given tree", "searching"),
        ({"standard_error": 0.0}, "computed exactly", "importance sampling"),
        ({"input_kind": "gene trees"}, "treated as unrooted", "Wu 2015"),
        ({"length_correction": 0.9}, "their total by 0.90", "blocks"),
        ({"num_blocks": 2, "misfit": None}, "2 blocks of nearby loci", "checked the fit"),
    ],
)
def test_the_methods_fit_the_run_and_every_citation_has_its_paper(result, changes, said, unsaid):
    paragraph = methods_paragraph(dataclasses.replace(result, **changes))
    assert said in paragraph and unsaid not in paragraph
    assert len(cited_papers(paragraph)) == len(re.findall(r" (?:19|20)\d\d[);]", paragraph))


def test_the_function_writes_what_the_command_does(tmp_path):
    source = EXAMPLES / "gene_trees.tre"
    options = ["--seed", "1", "--bootstrap", "0", "--population-size", "100", "-o", tmp_path / "command"]
    run = CliRunner().invoke(main, ["infer", str(source), *map(str, options)])
    assert run.exit_code == 0, run.output
    result = coalkit.infer(source, seed=1, bootstrap=0)
    coalkit.write_inference(result, tmp_path / "function", population_size=100, inputs=[source])
    command, function = (
        json.loads((tmp_path / each / "result.json").read_text()) for each in ("command", "function")
    )
    assert command | {"options": None} == function | {"options": None}
    text = Page((tmp_path / "function" / "report.html").read_text(encoding="utf-8")).text
    assert "No support values" in text and "resamples" not in text and "95%" not in text
    with pytest.raises(coalkit.InputError, match="earlier result"):
        coalkit.write_inference(result, tmp_path / "function")


def test_relative_lengths_never_become_dates(result, caplog):
    files = inference_files(dataclasses.replace(result, lengths_are_relative=True), population_size=1000)
    assert "demes.yaml" not in files
    assert "demes.yaml is not written: the lengths are only relative" in caplog.text


def test_the_report_says_what_the_root_rests_on_and_what_was_set_aside():
    tests = (
        StabilityTest("root", ("A",), "transitions", "transversions", 0.4),
        StabilityTest("root", ("A",), "poorly covered SNPs", "well covered SNPs", 0.001),
    )
    files = inference_files(made_result("ABCD", stability=tests, set_aside=("the sample a", "rare alleles")))
    page = Page(files["report.html"]).text
    assert "The root holds in well covered SNPs; it may rest on transitions alone" in page
    assert "The checks set aside the sample a and rare alleles." in page
    assert [row["chance"] for row in rows(files["stability.tsv"])] == ["0.4", "0.001"]
    assert [row["set_aside"] for row in rows(files["set_aside.tsv"])] == ["the sample a", "rare alleles"]
