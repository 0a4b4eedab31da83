"""Simulations from admixture graphs against theory, within four standard errors."""

import itertools
import json
import math

import demes
import msprime
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from coalkit import InputError, simulate_gene_trees, simulate_haplotypes
from coalkit.cli.main import main
from coalkit.formats.graphs.demes_model import format_demes
from coalkit.formats.graphs.reading import read_graphs
from tests.analyses.simulate.test_simulation import assert_mean
from tests.models.graphs import paths_to_root, random_graph

GRAPH = "((A:0.2,(B:0.2)#H1:0::0.7):0.8,(#H1:0::0.3,C:0.2):0.8);"


def draw(text, haplotypes=1, num_loci=3000, **options):
    return simulate_gene_trees(
        read_graphs(text)[0], haplotypes=haplotypes, num_loci=num_loci, seed=1, **options
    )


@pytest.mark.parametrize(
    ("text", "with_a", "with_c"),
    [
        (GRAPH, 0.8, 0.8),
        ("((A:3,(B:0)#H1:0::0.7):0.4,(#H1:0::0.3,C:0):2);", 0.4, 2),
        ("((A:0,B#H1:1::0.7):1,(#H1:0.1::0.3,C:5):0);", 1, 0),
    ],
)
def test_gene_trees_are_a_mixture_of_those_of_the_two_trees(text, with_a, with_c):
    trees, (a, c) = draw(text), (math.exp(-with_a) / 3, math.exp(-with_c) / 3)
    assert_mean([tree.parent[0] == tree.parent[1] for tree in trees], 0.7 * (1 - 2 * a) + 0.3 * c)
    assert_mean([tree.parent[1] == tree.parent[2] for tree in trees], 0.7 * a + 0.3 * (1 - 2 * c))


def test_a_stretched_branch_keeps_its_length_and_lineages_choose_alone():
    trees = draw("((B:0)#H1:2::0.6,(#H1:0.5::0.4,A:0):0);", haplotypes=2)
    merged = [tree.parent[0] == tree.parent[1] and tree.length[0] < 2 for tree in trees]
    assert_mean(merged, 0.36 * (1 - math.exp(-2)) + 0.16 * (1 - math.exp(-0.5)))


def test_f4_is_the_proportion_times_the_shared_branch():
    # Under a clock, f4(O,C;A,B) sums to theta / 2 times the 0.8 units that C shares with 30% of B.
    graph = read_graphs(f"(O:1.5,{GRAPH[:-1]}:0.5);")[0]
    sums = []
    for locus in simulate_haplotypes(graph, haplotypes=4, num_loci=3000, theta=4, seed=1):
        o, a, b, c = locus.alleles.reshape(-1, 4, 4).mean(axis=2).T
        sums.append(((o - c) * (a - b)).sum())
    assert_mean(sums, 2 * 0.3 * 0.8)
    assert np.std(sums) / math.sqrt(len(sums)) < 0.04


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 5), st.booleans())
def test_any_graph_can_be_simulated_with_migration(seed, num_pulses, drift):
    named = random_graph(seed, 4, num_pulses, drift), tuple("ABCD")
    (tree,) = simulate_gene_trees(named, haplotypes=2, num_loci=1, seed=1, migration=1)
    assert tree.leaf_names() == list("AABBCCDD") and (tree.length[:-1] > 0).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((A:1,(B:1)#H1:0):1,(#H1:0,C:1):1);", "no proportion"),
        ("((A:1,(B:1)#H1:0):1,(#H1:::0.3,C:1):1);", "into an admixed node has no length"),
    ],
)
def test_a_graph_needs_all_its_numbers(text, message):
    with pytest.raises(InputError, match=message):
        draw(text)


def run(tmp_path, text, *more):
    (tmp_path / "graph").write_text(text)
    arguments = ["--tree", str(tmp_path / "graph"), "--haplotypes", "2", "--num-loci", "3", "--seed", "1"]
    return CliRunner().invoke(main, ["simulate", *arguments, *more])


def test_the_command_takes_one_graph(tmp_path):
    result = run(tmp_path, GRAPH, "--theta", "2", "--json")
    assert json.loads(result.stdout)["samples"] == {"A_1": "A", "B_1": "B", "C_1": "C"}
    assert not result.stderr
    assert "there are 2 graphs" in run(tmp_path, GRAPH * 2).stderr
    from_treemix = run(tmp_path, "((A:1,B:2):3,C:8);\n0.3 NA NA NA C:8 B:2\n")
    assert "taken as coalescent units" in from_treemix.stderr and from_treemix.stdout.count("[&R]") == 3


def test_a_demes_model_has_a_pulse_between_the_populations():
    model = demes.loads(format_demes(read_graphs(GRAPH)[0][0], 5000, 0.5, "ABC"))
    (pulse,) = model.pulses
    assert (pulse.sources, pulse.dest, pulse.proportions, pulse.time) == (["C"], "B", [0.3], 2000)


def demes_paths(model, name, time=0.0):
    """Each way back to the root, as its chance and its pieces of epochs with their drift."""
    deme = model[name]
    epoch = next(each for each in deme.epochs if each.end_time <= time < each.start_time)
    if math.isinf(upper := epoch.start_time):
        return [(1.0, {})]
    ways = [(1.0, name if upper < deme.start_time else deme.ancestors[0])]
    for pulse in model.pulses:
        if (pulse.dest, pulse.time) == (name, upper):
            ways = [(1 - pulse.proportions[0], ways[0][1]), (pulse.proportions[0], pulse.sources[0])]
    piece = {(name, time): (upper - time) / (2 * epoch.start_size)}
    return [
        (share * chance, piece | rest)
        for share, way in ways
        for chance, rest in demes_paths(model, way, upper)
    ]


def chance_to_stay_apart(one, other):
    return sum(
        p * q * math.exp(-sum(a[edge] for edge in a if edge in b))
        for (p, a), (q, b) in itertools.product(one, other)
    )


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 4), st.booleans())
def test_a_demes_model_keeps_every_pairs_chance_to_coalesce(seed, count, num_pulses, drift):
    graph, names = random_graph(seed, count, num_pulses, drift), "ABCDE"[:count]
    model = demes.loads(format_demes(graph, 5000, 0.5, names))
    assert len(model.pulses) == num_pulses
    for one, other in itertools.combinations_with_replacement(range(count), 2):
        expected = chance_to_stay_apart(paths_to_root(graph, one), paths_to_root(graph, other))
        found = chance_to_stay_apart(demes_paths(model, names[one]), demes_paths(model, names[other]))
        assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_msprime_runs_a_demes_model_as_meant(seed):
    graph = random_graph(seed, 3, 3, drift_at_pulses=seed % 2)
    model = demes.loads(format_demes(graph, 5000, 0.5, "ABC"))
    samples = [msprime.SampleSet(1, name, ploidy=1) for name in "ABC"]
    runs = msprime.sim_ancestry(
        samples, demography=msprime.Demography.from_demes(model), num_replicates=2000, random_seed=1
    )
    apart = [run.first().tmrca(0, 1) > model.demes[0].epochs[0].end_time for run in runs]
    assert_mean(apart, chance_to_stay_apart(paths_to_root(graph, 0), paths_to_root(graph, 1)))
