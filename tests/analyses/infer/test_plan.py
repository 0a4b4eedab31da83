"""The plan, which only the options that concern the method may change; and what the Python API takes."""

import json
from pathlib import Path

import numpy as np
import pytest

import coalkit
from coalkit import InputError, InputOptions
from harness.estimated_trees import simulate_study
from harness.genotypes import linked_snps, random_history
from harness.simulated import loaded_gene_trees

EXAMPLES = Path(__file__).parents[3] / "examples"
QUICK = {"seed": 1, "bootstrap": 0, "admixture": 0}


@pytest.fixture(scope="module")
def alignments(tmp_path_factory):
    folder = tmp_path_factory.mktemp("divergent")
    for number, sequences in enumerate(simulate_study(6, 1, 300, 30, 4, 0.05, 1).alignments):
        text = "".join(f">{name}\n{bases}\n" for name, bases in sequences.items())
        (folder / f"{number}.fasta").write_text(text)
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def unphased(tmp_path_factory):
    return linked_snps(random_history(6, 0.5, 1), 6, 200, 5, 1).write(tmp_path_factory.mktemp("vcf"), False)


@pytest.mark.parametrize(
    "change",
    [
        {"keep_outliers": True},
        {"correct_bias": False},
        {"options": InputOptions(max_loci=1000)},
    ],
)
def test_an_option_that_is_not_about_the_method_keeps_likelihood_gene_trees(alignments, change):
    plain, changed = (coalkit.infer(alignments, **QUICK, **each) for each in ({}, change))
    assert changed.plan == plain.plan and plain.plan.evidence == "gene trees"
    assert changed.newick == plain.newick


def test_loaded_loci_take_the_route_of_their_files(alignments):
    from_files, from_loaded = (
        coalkit.infer(each, **QUICK) for each in (alignments, coalkit.load_loci(alignments))
    )
    assert (from_loaded.plan, from_loaded.newick) == (from_files.plan, from_files.newick)


def test_saving_genotypes_changes_nothing_and_they_give_the_same_again(tmp_path):
    panel, saved = EXAMPLES / "samples.panel", tmp_path / "saved"
    plain = coalkit.infer(EXAMPLES / "haplotypes.vcf.gz", populations=panel, **QUICK)
    options = InputOptions(populations=panel, save_genotypes=saved)
    saving = coalkit.infer(EXAMPLES / "haplotypes.vcf.gz", options=options, **QUICK)
    again = coalkit.infer(saved, populations=panel, **QUICK)
    assert plain.plan.evidence == "haplotypes"
    assert plain.newick == saving.newick == again.newick


def test_an_option_that_frequencies_do_not_use_gets_a_warning(unphased):
    result = coalkit.infer(unphased[0], populations=unphased[1], keep_outliers=True, **QUICK)
    assert (result.plan.evidence, result.plan.evidence_reason) == (
        "frequencies",
        "the genotypes are unphased",
    )
    assert any("--keep-outliers" in each for each in result.warnings)


def test_a_numpy_integer_is_a_number_of_edges(unphased):
    result = coalkit.infer(unphased[0], populations=unphased[1], **QUICK | {"admixture": np.int64(2)})
    assert (result.plan.most_edges, result.plan.edges_are_fixed, len(result.admixture)) == (2, True, 2)


def test_a_result_can_be_given_back_as_the_model(unphased, tmp_path):
    def infer(**settings):
        return coalkit.infer(unphased[0], populations=unphased[1], seed=1, bootstrap=0, **settings)

    tree, graph = infer(admixture=0), infer(admixture=1)
    assert infer(tree=tree.newick).log_likelihood == pytest.approx(tree.log_likelihood, abs=0.01)
    (tmp_path / "graph").write_text(graph.graph)
    for given in (graph.graph, coalkit.read_graphs(tmp_path / "graph")):
        assert infer(tree=given).log_likelihood == pytest.approx(graph.log_likelihood, abs=0.05)


def test_populations_may_be_a_dict_either_way_round_and_checks_a_string(unphased):
    of_sample = dict(line.split() for line in unphased[1].read_text().splitlines())
    members = {name: [each for each in of_sample if of_sample[each] == name] for name in of_sample.values()}
    expected = coalkit.infer(unphased[0], populations=unphased[1], skip_checks=["relatives"], **QUICK)
    for populations in (of_sample, members):
        found = coalkit.infer(unphased[0], populations=populations, skip_checks="relatives", **QUICK)
        assert found.newick == expected.newick


def test_a_result_is_json_and_prints_in_a_few_lines(unphased):
    result = coalkit.infer(unphased[0], populations=unphased[1], seed=1, bootstrap=20, admixture=1)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["plan"]["model"] == "graph"
    assert len(repr(result)) < 500


def test_an_unknown_unadmixed_population_is_refused_for_gene_trees(gene_trees):
    with pytest.raises(InputError, match="Nowhere"):
        coalkit.infer(loaded_gene_trees(gene_trees), unadmixed=["Nowhere"], seed=1)


def test_intervals_keep_to_the_bounds_on_lengths(gene_trees):
    loci = loaded_gene_trees(gene_trees[:20], rooted=True)
    result = coalkit.infer(loci, min_length=0.25, max_length=0.8, seed=1, bootstrap=50, check_fit=False)
    ends = [end for each in result.branches for end in each.interval if end is not None]
    assert (min(ends), max(ends)) == (0.25, 0.8)
