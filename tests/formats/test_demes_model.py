import math

import demes
import msprime
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coalkit import InputError, parse_newick
from coalkit.formats.graphs.demes_model import format_demes
from coalkit.formats.plain_names import plain_names


def model(newick, size=5000, placeholder=0.5):
    tree = parse_newick(newick)
    return demes.loads(format_demes(tree, size, np.full(len(tree.parent), placeholder)))


def drift(deme):
    return deme.time_span / (2 * deme.epochs[0].start_size)


def path(graph, name):
    """The lengths from a tip up to the root."""
    deme = graph[name]
    return [drift(deme), *path(graph, deme.ancestors[0])] if deme.ancestors else []


@pytest.mark.parametrize("size", [0.5, 5000, 1e9])
def test_lengths_are_kept_and_every_population_lives_at_present(size):
    graph = model("((A:0.1,B:0.7):0.25,(C:1e-5,D:2):0.03);", size)
    for name, lengths in {"A": [0.1, 0.25], "B": [0.7, 0.25], "C": [1e-5, 0.03], "D": [2, 0.03]}.items():
        assert path(graph, name) == pytest.approx(lengths, rel=1e-7)
        assert graph[name].end_time == 0


def test_under_a_clock_all_sizes_are_the_given_one():
    graph = model("((A:0.1,B:0.1):0.2,C:0.3);")
    assert {deme.epochs[0].start_size for deme in graph.demes} == {5000}
    assert graph["C"].start_time == 3000


def test_zero_lengths_give_no_drift():
    graph = model("((((A:0,B:0):0,C:0):0,D:0):0.4,E:0.2);")
    assert len({graph[name].ancestors[0] for name in "ABCD"}) == 1
    assert path(graph, "A") == pytest.approx([0, 0.4], abs=1e-8)


def test_unknown_lengths_are_marked_and_leave_the_others_right():
    graph = model("((A,B):0.3,C);")
    assert path(graph, "A") == pytest.approx([0.5, 0.3])
    assert [deme.name for deme in graph.demes if "placeholder" in deme.description] == ["A", "B", "C"]
    assert graph["C"].epochs[0].start_size == 5000


def test_names_that_demes_refuses_are_changed_and_recorded():
    graph = model("(((pop-1:1,pop_1:1):1,(7:1,ancestor_0:1):1):1,('a: \"b\" #c':1,null:1):1);")
    tips = {deme.name: deme.description for deme in graph.demes if deme.end_time == 0}
    assert tips == {
        "pop_1_2": "Population pop-1.",
        "pop_1": "",
        "pop_7": "Population 7.",
        "ancestor_0": "",
        "a_b_c": 'Population a: "b" #c.',
        "null": "",
    }


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("a_2 -é²", max_size=3) | st.text(max_size=4), unique=True))
def test_plain_names_are_distinct_and_allowed(names):
    plain = plain_names(names, str.isidentifier)
    assert len(set(plain)) == len(names) and all(map(str.isidentifier, plain))
    assert all(new == old for new, old in zip(plain, names, strict=True) if old.isidentifier())


@pytest.mark.parametrize("size", [0, -1, math.nan, math.inf])
def test_a_senseless_size_is_refused(size):
    with pytest.raises(InputError, match="population size"):
        model("(A:1,B:1);", size)


def test_msprime_finds_the_coalescent_lengths_in_the_model():
    graph, replicates = model("(((A:0.2,B:1.1):0,C:0):0.6,D:0.05);"), 4000
    samples = [msprime.SampleSet(2, name, ploidy=1) for name in "ABCD"]
    runs = msprime.sim_ancestry(
        samples, demography=msprime.Demography.from_demes(graph), num_replicates=replicates, random_seed=1
    )
    pairs = [(0, 1), (2, 3), (4, 5), (6, 7), (0, 2)]
    times = np.array([[tree.tmrca(*pair) for pair in pairs] for tree in (run.first() for run in runs)])
    limits = [*(graph[name].start_time for name in "ABCD"), graph["D"].start_time]
    expected = 1 - np.exp(-np.array([0.2, 1.1, 0, 0.05, 0.6]))
    error = np.sqrt(expected * (1 - expected) / replicates)
    assert np.all(np.abs((times < limits).mean(axis=0) - expected) <= 4 * error)
