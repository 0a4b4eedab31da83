import logging
import math
from collections import Counter

import numpy as np
import pytest

from coalkit.data.trees.reading import read_gene_trees
from coalkit.errors import InputError
from coalkit.formats.trees.newick import format_newick, parse_newick
from coalkit.models.tree import Tree

MAP = {"a2": "A", "a1": "A", "a3": "A", "b1": "B", "c1": "C", "unused": "D"}


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        paths = [tmp_path / f"{number}.tre" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return read_gene_trees(
            paths, **{"populations": None, "rooted": None, "default_rooted": True} | options
        )

    return read


def shapes(found):
    written = []
    for parent, taxon, *_ in found.trees:
        labels = tuple(found.populations[index] if index >= 0 else "" for index in taxon)
        tree = Tree(parent, np.full(len(parent), math.nan), labels)
        written.append(format_newick(tree, semicolon=False) if labels else "")
    return written


def test_files_and_trees_in_order(read, tmp_path):
    found = read("((C,A),A)\n\n((((B)),A));", "B;")
    assert found.populations == ("A", "B", "C")
    assert shapes(found) == ["((C,A),A)", "(B,A)", "B"]
    assert found.origins == [
        (str(tmp_path / name), line) for name, line in [("0.tre", 1), ("0.tre", 3), ("1.tre", 1)]
    ]
    mixed = read_gene_trees(
        [parse_newick("(A,Z)"), tmp_path / "1.tre"], populations=None, rooted=None, default_rooted=True
    )
    assert shapes(mixed) == ["(A,Z)", "B"]


@pytest.mark.parametrize(
    ("rooted", "default", "expected", "note"),
    [
        (None, True, [1, 2, 1], "other gene trees are treated as rooted"),
        (None, False, [1, 2, 2], "other gene trees are treated as unrooted"),
        (True, False, [1, 1, 1], "as rooted, as asked"),
        (False, True, [2, 2, 2], "as unrooted, as asked"),
    ],
)
def test_roots(read, caplog, rooted, default, expected, note):
    with caplog.at_level(logging.INFO):
        found = read("[&R]((A,B),C);[&U]((A,B),C);((A,B),C);", rooted=rooted, default_rooted=default)
    assert [tree.may_root.sum() for tree in found.trees] == expected
    assert all(tree.may_root[-1] for tree in found.trees)
    assert found.num_rooted == expected.count(1)
    assert note in caplog.text


def test_map_from_a_file_with_other_spellings_and_haplotype_numbers(read, tmp_path):
    (tmp_path / "map").write_text("Y,NA 1\nX,na2\n")
    assert shapes(read("((NA_1,NA2_0),NA2_1);", populations=tmp_path / "map")) == ["((Y,X),X)"]
    assert shapes(read("((NA_1_hap1,NA2.a),NA2.b);", populations=tmp_path / "map")) == ["((Y,X),X)"]


def test_spellings_merge_unless_they_share_a_tree(read):
    assert shapes(read("(Homo_s,(a,A));('homo s',a);")) == ["(Homo_s,(a,A))", "(Homo_s,a)"]


def test_known_populations_keep_their_order(read):
    found = read("(a,B);", known_populations=["Z", "B", "A"])
    assert found.populations == ("Z", "B", "A")
    assert found.trees[0].taxon.tolist() == [2, 1, -1]


def test_only_and_individuals(read):
    trees = "((a1,b1),(a3,(c1,a2)));(c1,a2);(c1,a3);"
    found = read(trees, populations=MAP, only=["a", "B"], individuals=2, known_populations=["A", "B"])
    assert shapes(found) == ["((A,B),A)", "A", ""]


def test_repeated_labels_are_thinned_without_regard_to_their_order(read):
    counts = Counter(shapes(read("(A,(B,(A,C)));" * 400, individuals=1)))
    assert set(counts) == {"(A,(B,C))", "(B,(A,C))"}
    assert 160 < counts["(A,(B,C))"] < 240


@pytest.mark.parametrize("threshold", [0.07, 7])
@pytest.mark.parametrize("supports", [("6", "7"), ("0.06", "0.07"), ("99/6", "1/7")])
def test_collapsing_on_either_scale(read, threshold, supports):
    found = read("((((A,B){},C){},D),E)0;".format(*supports), collapse_below=threshold)
    assert (shapes(found), found.num_collapsed) == (["(((A,B,C),D),E)"], 1)


def test_each_file_has_its_scale(read):
    assert read("((A,B)0.9,C);", "((A,B)90,C);((A,B)1,C);", collapse_below=50).num_collapsed == 1
    assert read("((A,B)1,C);", "((A,B)90,C);", collapse_below=50).num_collapsed == 1


@pytest.mark.parametrize(
    ("text", "rooted", "expected", "count"),
    [
        ("((A,B)10,(C,D));", True, "(A,B,(C,D))", 1),
        ("((A,B)10,(C,D));", False, "(A,B,C,D)", 1),
        ("((A,B)10,(C,D)10);", False, "(A,B,C,D)", 1),
        ("(((A,B))10,(C)10);", True, "(A,B,C)", 1),
        ("(((A,B)10),C);", True, "(A,B,C)", 1),
    ],
)
def test_a_branch_written_in_pieces_collapses_whole(read, text, rooted, expected, count):
    found = read(text, rooted=rooted, collapse_below=50)
    assert (shapes(found), found.num_collapsed) == ([expected], count)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "(a1,b1);\n(a1,unusde);\n(zzz,a1);",
            {"populations": MAP},
            r"0.tre, line 2: .*'unusde' \(did you mean 'unused'\?\), 'zzz'",
        ),
        (
            "(Human,Chimp);\n(Humna,Dog);",
            {"known_populations": ["Human", "Chimp"]},
            r"line 2: .*'Humna' \(did you mean 'Human'\?\), 'Dog'",
        ),
        ("(A,B);", {"only": ["A", "Q"]}, "'Q'; correct --only"),
        ("(A,B);\n(A,,B);", {}, "line 2: a leaf has no name"),
        ("((A,B),C);", {"collapse_below": 50}, "no support values"),
        ("((A,B)900,C);", {"collapse_below": 50}, "line 1: the label 900"),
        ("((A,B)90,C);", {"collapse_below": 1}, "ambiguous"),
        ("((A,B)90,C);", {"collapse_below": 101}, "not 101"),
    ],
)
def test_faults(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_public_trees(shared_data):
    folder = shared_data / "gene_trees"
    found = read_gene_trees(
        folder / "tiliquini.gene.tre.gz",
        populations=folder / "tiliquini.map",
        rooted=None,
        default_rooted=False,
    )
    sizes = [(tree.taxon >= 0).sum() for tree in found.trees]
    assert (len(found.populations), len(sizes), min(sizes), max(sizes)) == (74, 388, 9, 122)


@pytest.mark.parametrize(
    ("newick", "others", "collapsed"),
    [
        ("((A:1,B:1):1e-6,(C:1,D:1):1,E:1);", 0, 1),
        ("((A:1,B:1):1e-6,(C:1,D:1):1,E:1);", 30, 0),
        ("((A:1,B:1):0,(C:1,D:1):1);", 0, 0),
        ("(((A:1,B:1):0):1,(C:1,D:1):1,E:1);", 0, 0),
        ("((A:0,B:0):0,(C:0,D:0):0,E:0);", 0, 0),
        ("((A:1e-6,B:1e-6):1e-6,(C:1e-6,D:1e-6):2e-6,E:1e-6);", 0, 0),
    ],
)
def test_branches_of_no_length_collapse_only_if_common_and_whole(newick, others, collapsed):
    trees = [parse_newick(newick)] + [parse_newick("((A:1,B:1):1,(C:1,D:1):1,E:1);")] * others
    read = read_gene_trees(trees, populations=None, rooted=None, default_rooted=False, collapse_zero=True)
    assert read.num_collapsed == collapsed
