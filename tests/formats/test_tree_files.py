import dendropy
import pytest

from coalkit.errors import InputError
from coalkit.formats.trees import tree_files
from coalkit.formats.trees.newick import format_newick
from coalkit.formats.trees.tree_files import read_located_trees, read_tree, read_trees

MRBAYES = """#NEXUS
[ID: 123]
[Param: tree]
begin trees;
   translate
       1 Homo_sapiens,
       2 'Pan t., it''s',
       3 pop-3/x;
   tree gen.0 = [&U] ((1:1.0e-01,2:2.0e-01)1:0.5,3:1);
   tree gen.100 = [&U] ((3:1,2:2):3,1:4);
"""
BEAST = """#NEXUS

Begin taxa;
	Dimensions ntax=3;
		Taxlabels A 'B b' C ;
End;
Begin trees;
tree STATE_0 [&lnP=-1.5,posterior=-2.5] = [&R] ((1[&rate=1]:1,2:[&rate=2]1)[&posterior=0.9]:1,C:2):0.0;
End;
begin figtree;
	set appearance.font="a; b";
end;
"""
APE = """#nexus
[R-package APE; it's a comment
 of two lines]
BEGIN DATA; MATRIX
tree ACGT
a'b ACGT
; END;
BEGIN TREES;
	TRANSLATE
		1	2,
		2	1
	;
	TREE * UNTITLED = [&r] (1,
		2);
END;
BEGIN TREES; UTREE 'a = b' = (1,2); END;
"""


@pytest.fixture(params=[1, tree_files.BLOCK_CHARACTERS], ids=["small blocks", "one block"])
def save(request, tmp_path, monkeypatch):
    monkeypatch.setattr(tree_files, "BLOCK_CHARACTERS", request.param)

    def save(text):
        (tmp_path / "trees").write_bytes(text.encode())
        return tmp_path / "trees"

    return save


def summary(path):
    return [(line, format_newick(tree), tree.rooted) for line, tree in read_located_trees(path)]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("((A,B),C):1;\n(A,(B,C));\n", [1, 2]),
        ("((A,B),C):1\n(A,(B,C))", [1, 2]),
        ("((A,B),C):1; (A,(B,C));;", [1, 1]),
        ("\ufeff((A,B),C):1; \r\n\r\n\ufeff(A,(B,C))  \r\n", [1, 3]),
        ("((A,\nB),\nC)\n:1\n;\n(A,(B,C)\n)\n", [1, 6]),
        ("Gene trees (run 2) \nMade; with [x]\n2\n# (not,this)\n((A,B),C):1 # first\n(A,(B,C));", [5, 6]),
        ("[a\nb]\n[-1.5]((A,B),C):1;\n[-2.5](A,(B,C));\n[end]", [3, 4]),
        ("gene1 ((A,B),C):1;\ngene2 = (A,(B,C));", [1, 2]),
    ],
)
def test_layouts(save, text, lines):
    assert summary(save(text)) == [(lines[0], "((A,B),C):1;", None), (lines[1], "(A,(B,C));", None)]


def test_a_mark_belongs_to_the_next_tree_only(save):
    trees = read_trees(save("(A,B)\n[&R]\n(A,B);[&U] (A,B);\n(A,B);"))
    assert [tree.rooted for tree in trees] == [None, True, False, None]


def test_mrbayes_while_still_running(save):
    assert summary(save(MRBAYES)) == [
        (9, "((Homo_sapiens:0.1,'Pan t., it''s':0.2)1:0.5,pop-3/x:1);", False),
        (10, "((pop-3/x:1,'Pan t., it''s':2):3,Homo_sapiens:4);", False),
    ]


def test_beast(save):
    assert summary(save(BEAST)) == [(8, "((A:1,'B b':1)0.9:1,C:2):0;", True)]


def test_ape_and_a_translation_that_ends_with_its_block(save):
    assert summary(save(APE)) == [(13, "(2,1);", True), (16, "(1,2);", False)]


@pytest.mark.parametrize("translate", [False, True])
def test_nexus_as_dendropy_writes_it(save, translate):
    newick = ["(('a b':1,'it''s':2)0.9:3,'x_y':4);", "('a b',('x_y','it''s'));"]
    written = dendropy.TreeList.get(data="".join(newick), schema="newick").as_string(
        "nexus", translate_tree_taxa=translate, preserve_spaces=True
    )
    read = [format_newick(tree) for tree in read_trees(save(written))]
    assert read == [text.replace("'x_y'", "x_y") for text in newick]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "trees: the file is empty"),
        (">a\nACGT\n", "no trees found"),
        ("chr1\t1\t2\n" * 100, "line 21: .*no trees found"),
        ("#NEXUS\nbegin data; end;", "no trees found"),
        ("(A,B);\n" * 30 + "(A,B); (A:x,B);", "trees, line 31: at column 11, the branch length"),
        ("(A,B)\n((A,B),C\n(A,B)\n", "line 3: .*the tree before it is cut off"),
        ("(A,B);\n((A,B),C\n\n", "line 2: .*cut off"),
        ("(A,B);\nERROR: out of memory\n(A,B);", "line 2: .*not a tree"),
        ("A,B),C);", "a '\\(' is missing"),
        ('"(A,B);"\n', "quotes around the whole tree"),
        (MRBAYES[:-9], "line 10: .*cut off"),
        (MRBAYES[:80], "line 5: .*cut off"),
        (MRBAYES.replace("sapiens,", "sapiens"), "line 5: .*TRANSLATE entry"),
        (MRBAYES.replace("gen.0 =", "gen.0"), "line 9: .*TREE command"),
    ],
)
def test_faults(save, text, message):
    with pytest.raises(InputError, match=message):
        summary(save(text))


def test_exactly_one_tree(save):
    assert read_tree(save("(A,B);")).leaf_names() == ["A", "B"]
    with pytest.raises(InputError, match="line 2: a second tree"):
        read_tree(save("(A,B);\n(A,B);"))
