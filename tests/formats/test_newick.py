import math

import dendropy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coalkit.errors import InputError, LimitError
from coalkit.formats.trees.newick import MAX_DEPTH, MAX_LEAVES, format_newick, parse_newick, support_value
from coalkit.models.tree import Tree

NAMES = st.text(st.sampled_from("abZ09_ .-/|+'\"()[],:;=&#{}<>é中"), min_size=2, max_size=5)
LENGTHS = st.just(math.nan) | st.floats(-1e3, 1e9)
NESTED = st.recursive(
    st.tuples(st.just([]), NAMES, LENGTHS),
    lambda below: st.tuples(st.lists(below, min_size=1, max_size=4), st.just("") | NAMES, LENGTHS),
    max_leaves=12,
)


def as_tree(nested):
    parent, length, label = [], [], []

    def add(children, name, branch):
        below = [add(*child) for child in children]
        for child in below:
            parent[child] = len(parent)
        parent.append(-1)
        length.append(branch)
        label.append(name)
        return len(parent) - 1

    add(*nested)
    return Tree(np.array(parent), np.array(length), tuple(label))


def read_by_dendropy(text):
    tree = dendropy.Tree.get(
        data=text, schema="newick", preserve_underscores=True, suppress_leaf_node_taxa=True
    )
    nodes = list(tree.postorder_node_iter())
    number = {node: index for index, node in enumerate(nodes)}
    return Tree(
        np.array([number.get(node.parent_node, -1) for node in nodes]),
        np.array([node.edge.length for node in nodes], dtype=float),
        tuple(node.label or "" for node in nodes),
    )


def assert_same(tree, other):
    assert tree.label == other.label
    np.testing.assert_array_equal(tree.parent, other.parent)
    np.testing.assert_array_equal(tree.length, other.length)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(NESTED)
def test_we_and_dendropy_read_back_what_was_written(nested):
    tree = as_tree(nested)
    text = format_newick(tree, digits=17)
    assert_same(parse_newick(text), tree)
    assert_same(read_by_dendropy(text), tree)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["", " ", "\n", "\t", "[x]", "[(,';]", "[a[b]\n]"]), min_size=17, max_size=17)
)
def test_space_and_comments_between_tokens_change_nothing(gaps):
    tokens = ["(", "(", "A", ":", "1", ",", "'b c'", ")", "95", ":", "2e-3", ",", "D", ")", ":", "0", ";"]
    text = "".join(gap + token for gap, token in zip(gaps, tokens, strict=True))
    assert format_newick(parse_newick(text)) == "((A:1,'b c')95:0.002,D):0;"


def test_public_trees_agree_with_dendropy(shared_data):
    paths = [*shared_data.glob("*/*.tre"), *shared_data.glob("*/*.nwk")]
    assert paths
    for path in paths:
        for text in path.read_text().split(";")[:-1][:5]:
            assert_same(parse_newick(text), read_by_dendropy(text + ";"))


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("((A,A),B_1)", "((A,A),B_1);"),
        ("('it''s',\"a b\",O'Brien);", "('it''s','a b','O''Brien');"),
        ("((A,B)95/100:1E-2,C:NA);", "((A,B)95/100:0.01,C);"),
        ("((A,B):0.1[95],C:0.2[7]);", "((A,B)95:0.1,C:0.2);"),
        ("((A,B)[&prob_stddev=0.2,prob=9.5e-01]:1[&length=2],C[&prob=1]);", "((A,B)9.5e-01:1,C);"),
        ("((A,B:[&rate=1]2)[&height={1,2},posterior=0.5]:1,C);", "((A,B:2)0.5:1,C);"),
        ("((A,B):1[&&NHX:S=x:B=80],C);", "((A,B)80:1,C);"),
        ("[-12.5]((A,B),C);", "((A,B),C);"),
        ("locus_1((A,B),C);", "((A,B),C);"),
        ("locus_1\t((A,B),C);", "((A,B),C);"),
        ("(((A)),B)root;", "(((A)),B)root;"),
        ("((1,2):1,3);", "((1,2):1,3);"),
        ("A:1;", "A:1;"),
    ],
)
def test_dialects(text, clean):
    assert format_newick(parse_newick(text)) == clean


@pytest.mark.parametrize(
    ("mark", "rooted"), [("", None), ("[&R] ", True), ("[&W 1][&u]\n", False), ("[R]", None)]
)
def test_root_marks(mark, rooted):
    assert parse_newick(mark + "(A,B);").rooted is rooted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: at column 1, a tree such as"),
        ("((A,B),C;", "column 9, the tree ends with a bracket still open"),
        ("((A,B),\nC", "line 2: at column 2, the text ends inside a tree"),
        ("(A,B),C);", "column 6, ',' stands outside"),
        ("(A,B));", "column 6, '\\)' stands outside"),
        ("(A:x,B);", "column 4, the branch length 'x' is not a number"),
        ("(A:1_0,B);", "not a number"),
        ("(A:1:2,B);", "second ':'"),
        ("(A B,C);", "column 4, a comma is missing before 'B"),
        ("((A,B)(C,D));", "column 7, a comma is missing"),
        ("('A,B);", "column 2, a quote is not closed"),
        ("(A[x,B);", "column 3, a comment opens"),
        ("(A],B);", "closes no comment"),
        ("(A,B);(C,D);", "column 7, more text follows"),
        ("(A:0,1,B:0,25);", "decimal comma"),
    ],
)
def test_faults_are_located_and_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_newick(text)


def test_the_deepest_tree_within_the_limits_survives_a_round_trip():
    text = "(" * (MAX_LEAVES - 1) + "A" + ",B)" * (MAX_LEAVES - 1) + ";"
    assert format_newick(parse_newick(text)) == text


@pytest.mark.parametrize(
    "text",
    ["(" * (MAX_DEPTH + 1) + "A,", "(" + "A," * MAX_LEAVES + "A);", "(" + "A," * 4 * MAX_LEAVES],
    ids=["depth", "leaves", "nodes"],
)
def test_limits(text):
    with pytest.raises(LimitError, match="limit of"):
        parse_newick(text)


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("95", 95),
        ("80.5/100", 100),
        ("1e-1", 0.1),
        ("Node3/70", 70),
        ("Node3", None),
        ("", None),
        ("nan", None),
    ],
)
def test_support_values(label, value):
    assert support_value(label) == value


def test_writing_options():
    assert format_newick(parse_newick("(A:0.123456,B);"), digits=2, semicolon=False) == "(A:0.12,B)"
