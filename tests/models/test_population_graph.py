import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coalkit.errors import InputError, LimitError
from coalkit.formats.graphs.reading import format_graph, read_graphs
from coalkit.formats.trees.newick import format_newick
from coalkit.models.graph_edges import MAX_EDGES, Edge, graph_of_edges, restrict
from coalkit.models.graph_moves import interchanges_at
from coalkit.models.population_graph import NONE, build_graph
from coalkit.models.population_tree import members, to_named
from harness.genotypes import random_history, with_pulses
from tests.models.graphs import describe, distances, paths_to_root, random_graph, shared_drift

GRAPHS = st.builds(random_graph, st.integers(0, 10**6), st.integers(2, 7), st.integers(0, 4))
quickly = settings(derandomize=True, deadline=None, max_examples=100)


def pulses(text):
    ((graph, names),) = read_graphs(text)
    return [
        (*("".join(sorted(names[each] for each in members(bits))) for bits in pulse[1:4]), round(pulse[4], 6))
        for pulse in graph.pulses()
    ]


def test_a_pulse_names_its_sources():
    assert pulses("((A,((B,E))#H1:::0.3),((#H1:::0.7,C),D));") == [("BE", "C", "A", 0.3)]


def test_a_parent_that_is_itself_admixed_is_stood_for_by_its_major_parent():
    assert pulses("(((A,((B)#H1:::0.8)#H2:::0.6),(C,#H2)),(D,#H1));") == [
        ("B", "A", "D", 0.2),
        ("B", "A", "C", 0.4),
    ]


def test_the_major_tree_sums_the_lengths_that_it_joins():
    ((graph, names),) = read_graphs("((A:1,(B:2)#H1:4::0.7):8,(#H1:16,C:32):64);")
    assert format_newick(to_named(graph.major_tree(), names)) == "(C:96,(A:1,B:6):8);"


@quickly
@given(GRAPHS)
def test_the_major_tree_follows_the_larger_parents(graph):
    as_graph = graph.major_tree()
    majors_only = graph._replace(proportion=np.zeros(len(graph.parent)))
    assert as_graph.num_populations == graph.num_populations
    assert as_graph.pulses() == []
    np.testing.assert_allclose(distances(as_graph), distances(majors_only), atol=1e-12)


@quickly
@given(GRAPHS)
def test_children_come_first_and_descendants_are_those_with_a_path(graph):
    assert all(child < node for node, children in graph.children().items() for child in children)
    assert (graph.proportion <= 0.5).all()
    for population in range(graph.num_populations):
        passed = {node for _, edges in paths_to_root(graph, population) for node, _ in edges} | {graph.root}
        assert passed == {node for node, bits in enumerate(graph.clades()) if bits >> population & 1}


def test_building_refuses_a_circle():
    with pytest.raises(InputError, match="its own ancestor"):
        build_graph(np.array([3, 4, 4, 2, NONE]), np.array([NONE, NONE, 3, NONE, NONE]), *np.zeros((3, 5)))


@quickly
@given(GRAPHS, st.randoms(use_true_random=False))
def test_restricting_keeps_the_drift_between_what_is_left(graph, random):
    names = [f"p{number}" for number in range(graph.num_populations)]
    kept = random.sample(range(len(names)), random.randint(1, len(names)))
    # Two lineages' chance to coalesce is the drift only to first order.
    graph = graph._replace(length=graph.length * 1e-6, second_length=graph.second_length * 1e-6)
    small = restrict(graph, names, [names[each] for each in kept])
    np.testing.assert_allclose(distances(small), distances(graph)[np.ix_(kept, kept)], rtol=1e-4, atol=1e-15)
    assert (small.parent[:-1] != small.second[:-1]).all()
    for node, children in small.children().items():
        assert len(children) == (1 if node in small.admixed else 2)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("DCBA", "(((A:1,(B:1)#H1:0::0.7):1,(#H1:0::0.3,C:1):1):1,D:3);"),
        ("ABD", "(((A:1,(B:1)#H1:0::0.7):1,#H1:1::0.3):1,D:3);"),
        ("ACD", "((A:2,C:2):1,D:3);"),
        # -log(0.49/e + 0.09/e + 0.42) = 0.4567
        ("BD", "(B:2.4567,D:3);"),
    ],
)
def test_what_pruning_leaves(wanted, expected):
    ((graph, names),) = read_graphs("(((A:1,(B:1)#H1:0::0.7):1,(#H1:0::0.3,C:1):1):1,D:3);")
    assert describe(restrict(graph, names, list(wanted)), wanted) == describe(*read_graphs(expected)[0])


def test_admixture_above_all_populations_goes():
    ((graph, names),) = read_graphs("((A,((B,E))#H1),(#H1,C));")
    assert format_graph(restrict(graph, names, ["B", "E"]), ["B", "E"]) == "(B,E);"


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (["Han", "Frnch"], r"lacks 'Frnch' \(did you mean 'French'"),
        (["Han", "Han"], "twice"),
        ([], "at least one"),
    ],
)
def test_restricting_says_what_is_wrong(wanted, message):
    with pytest.raises(InputError, match=message):
        restrict(*read_graphs("(French,(Han,Yoruba));")[0], wanted)


def test_three_parents_and_a_sampled_ancestor():
    edges = [Edge("root", name, 1) for name in "ABC"]
    edges += [Edge(name, "X", 0, share) for name, share in zip("ABC", [0.2, 0.5, 0.3], strict=True)]
    graph = graph_of_edges(edges, "ABCX")
    np.testing.assert_allclose(shared_drift(graph)[3], [0.2, 0.5, 0.3, 0.38])


def test_the_limit_on_edges():
    with pytest.raises(LimitError, match="20,000"):
        graph_of_edges([Edge("root", tip) for tip in range(MAX_EDGES + 1)], [0, 1])


@pytest.mark.parametrize("seed", range(5))
def test_an_interchange_makes_another_graph_and_can_be_undone(seed):
    graph = with_pulses(random_history(6, 1, seed), 2, seed).graph()
    inner = range(graph.num_populations, graph.root)
    moved = [each for node in inner for each in interchanges_at(graph, node)]
    assert len(moved) > 4
    for each in moved:
        assert each.topology != graph.topology and sorted(each.length) == sorted(graph.length)
        assert graph.topology in {back.topology for node in inner for back in interchanges_at(each, node)}
