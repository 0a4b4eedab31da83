import functools
import itertools

import numpy as np
import pytest

from coalkit import date, infer, parse_newick
from coalkit.evidence.gene_trees.lengths.expecting import Expectation
from coalkit.evidence.gene_trees.lengths.fitting import fit_substitutions
from coalkit.evidence.gene_trees.lengths.measuring import DISCORD, SPAN, WITHIN, average, measure_loci
from coalkit.evidence.gene_trees.lengths.spreads import measure_spreads
from coalkit.formats.alignments.alignment import Alignment
from coalkit.models.population_tree import members
from coalkit.phylogeny.dna_trees import dna_tree
from coalkit.report.inference.files import inference_files
from coalkit.runtime.parallel import Workers
from harness.estimated_trees import species_of
from harness.peers import without_lengths
from harness.species import RATE, alignments_of, numbered, simulate_species


def distance(gene_tree, one, other):
    def path(node):
        return set() if gene_tree.parent[node] < 0 else {node} | path(gene_tree.parent[node])

    return sum(gene_tree.length[node] for node in path(one) ^ path(other))


def plain_measures(gene_tree, tree, branch):
    """By listing every quartet or triplet around a branch that is not at the root."""
    clades = tree.clades()

    def leaves(clade):
        return np.flatnonzero(np.isin(gene_tree.taxon, members(clade)))

    def d(one, other):
        return distance(gene_tree, one, other)

    far = leaves(clades[tree.sibling(branch)]), leaves(clades[-1] & ~clades[tree.parent[branch]])
    spans, discords, within = [], [], []
    if branch < tree.num_populations:
        own = leaves(clades[branch])
        spans = [(d(a, c) + d(a, e) - d(c, e)) / 2 for a, c, e in itertools.product(own, *far)]
        within = [d(a, b) / 2 for a, b in itertools.combinations(own, 2)]
    else:
        for a, b, c, e in itertools.product(
            *(leaves(clades[each]) for each in tree.children()[branch]), *far
        ):
            sums = d(a, b) + d(c, e), d(a, c) + d(b, e), d(a, e) + d(b, c)
            spans.append((sums[1] + sums[2]) / 4 - sums[0] / 2)
            discords.append((2 * max(sums) - sums[1] - sums[2]) / 4)
    return [np.mean(each) if each else np.nan for each in (spans, discords, within)]


def test_measures_match_a_list_of_all_quartets():
    study = simulate_species(6, 1, 8, 1, lineages=2, missing=0.3)
    loaded, tree = numbered(study.gene_trees, study.substitutions)
    for gene_tree, found in zip(
        loaded.gene_trees, measure_loci(loaded.gene_trees, tree, Workers()), strict=True
    ):
        for branch in np.flatnonzero(tree.parent[:-1] != tree.root):
            plain = plain_measures(gene_tree, tree, branch)
            assert found[[SPAN, DISCORD, WITHIN], branch] == pytest.approx(plain, nan_ok=True, abs=1e-12)


def test_a_species_that_only_slow_loci_have_is_not_slow():
    by_locus = np.full((2, 3, 3), np.nan)
    by_locus[:, SPAN] = [[0.5, 1, 2], [1.5, 3, np.nan]]
    assert average(by_locus).mean[SPAN] == pytest.approx([1, 2, 4], rel=1e-4)


@pytest.mark.parametrize("method", [Expectation.__call__, Expectation.variance_of_wait])
@pytest.mark.parametrize("most_dense", [0, 50])
def test_slopes_match_differences(method, most_dense, monkeypatch):
    monkeypatch.setattr("coalkit.evidence.gene_trees.lengths.expecting.MOST_DENSE", most_dense)
    study = simulate_species(6, 2, 2, 1)
    tree = numbered(study.gene_trees, study.substitutions)[1]
    expect = functools.partial(method, Expectation(tree))
    free = np.random.default_rng(1).normal(size=2 * tree.root + 2)
    steps = [(expect(free + step)[0] - expect(free - step)[0]) / 2e-6 for step in 1e-6 * np.eye(len(free))]
    assert expect(free)[1] @ np.eye(len(free)) == pytest.approx(np.transpose(steps), abs=1e-6)


@pytest.mark.parametrize("sites", [None, 300])
def test_spreads_are_the_variance_of_the_wait_however_short_the_loci(sites):
    study = simulate_species(14, 6, 1500, 3, size_spread=0, rate_spread=0, lineages=2, missing=0.1)
    loaded, tree = numbered(study.gene_trees, study.substitutions)
    gene_trees, generator = loaded.gene_trees, np.random.default_rng(1)
    if sites:
        counts = (generator.poisson(sites * np.nan_to_num(each.length)) for each in gene_trees)
        gene_trees = [each._replace(length=own / sites) for each, own in zip(gene_trees, counts, strict=True)]
    spreads = measure_spreads(gene_trees, tree, average(measure_loci(gene_trees, tree, Workers())))
    truth = np.log([*tree.length[:-1], *np.full(tree.root + 1, RATE), 1])
    expected = Expectation(tree).variance_of_wait(truth)[0][spreads.nodes]
    assert len(expected) == 12
    assert np.median(spreads.variance / expected) == pytest.approx(1, abs=0.15)


def test_the_ages_of_the_apes_are_near_those_of_bpp(shared_data):
    folder = shared_data / "loci" / "apes"
    panel = folder / "ChenLi2001.Imap.txt"
    result = date(folder / "ChenLi2001.txt", populations=panel, outgroup="O", mutation_rate=1e-8, seed=1)
    assert [each.age * 1e-8 for each in result.splits] == pytest.approx([0.0136, 0.00581, 0.00485], rel=0.15)


@pytest.mark.parametrize(("lineages", "missing"), [(1, 0), (1, 0.2), (3, 0.2)])
def test_lengths_and_sizes_are_those_of_the_species(lineages, missing):
    study = simulate_species(8, 3, 1000, 2, size_spread=0, lineages=lineages, missing=missing)
    loaded, tree = numbered(study.gene_trees, study.substitutions)
    fit, is_told = fit_substitutions(loaded.gene_trees, tree, Workers()), tree.parent[:-1] != tree.root
    errors = np.abs(fit.length - tree.length[:-1])
    # The gene trees' own tips are too long by about RATE.
    assert errors[is_told].mean() < 0.15 * RATE
    assert np.mean(errors < 2 * np.sqrt(fit.covariance.diagonal())) > 0.8
    true_size = tree.length[:-1] / numbered(study.gene_trees, study.dated)[1].length[:-1]
    assert np.median((fit.size[:-1] / true_size)[8:]) == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("seed", [46, 53])
def test_errors_of_gene_trees_do_not_seem_to_place_the_root(seed):
    study = simulate_species(20, 12, 300, seed, rate_spread=0.1)
    loaded, tree = numbered(study.gene_trees, study.substitutions)
    names, estimated = loaded.populations, []
    for sequences in alignments_of(study.gene_trees, 500, seed):
        letters = np.array([list(sequences[f"{name}_1"].encode()) for name in names], np.uint8)
        estimated.append(dna_tree(Alignment(names, letters)))
    fit, at_root = fit_substitutions(estimated, tree, Workers()), list(tree.children()[tree.root])
    assert fit.length[at_root] == pytest.approx(tree.length[at_root], rel=0.3)


def inferred(gene_trees):
    return infer(gene_trees, populations=species_of(gene_trees), outgroup="O", admixture=0, seed=1)


def test_tips_without_coalescent_lengths_are_shown_in_substitutions():
    result = inferred(simulate_species(5, 3, 100, 1).gene_trees)
    assert all(
        each.substitutions_interval[0] < each.substitutions < each.substitutions_interval[1]
        for each in result.branches
    )
    files = inference_files(result)
    written = parse_newick(files["tree_for_viewers.tre"]).length[:-1]
    assert sorted(written) == pytest.approx(sorted(each.substitutions for each in result.branches), rel=1e-4)
    assert result.tree_figure().axes[0].get_xlabel() == "Substitutions per site"
    assert "substitutions_high" in files["branches.tsv"].header


def test_gene_trees_without_lengths_give_none():
    result = inferred(list(map(without_lengths, simulate_species(5, 3, 50, 1).gene_trees)))
    assert {each["substitutions"] for each in result.to_dict()["branches"]} == {None}
    assert not result.shows_substitutions
