import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from coalkit.drawing.style import new_figure, to_svg
from coalkit.drawing.tree import draw_tree, tree_height
from coalkit.formats.trees.newick import parse_newick
from tests.analyses.design.twins import random_tree


def drawn(tree):
    figure = new_figure(7, tree_height(len(tree.leaf_names())))
    return figure, draw_tree(figure.subplots(), tree)


def test_nodes_stand_to_scale_and_unknown_lengths_are_dashed():
    tree = parse_newick("((A:1,B:3):0.5,C);")
    figure, drawing = drawn(tree)
    places = {tree.label[leaf]: (drawing.x[leaf], drawing.y[leaf]) for leaf in drawing.names}
    assert places == {"A": (1.5, 0), "B": (3.5, 1), "C": (1, 2)}
    assert (drawing.x[-1], drawing.y[-1]) == (0, 1.25)
    (dashed,) = [lines for lines in figure.axes[0].collections if lines.get_linestyle()[0][1]]
    assert np.array(dashed.get_segments()).tolist() == [[[0, 2], [1, 2]]]


@pytest.mark.parametrize("taxa", [4, 30, 120])
def test_names_are_readable_apart_and_inside_the_figure(taxa):
    figure, drawing = drawn(random_tree(taxa, 1))
    FigureCanvasAgg(figure).draw()
    boxes = [text.get_window_extent() for text in drawing.names.values()]
    assert min(text.get_fontsize() for text in drawing.names.values()) >= 6
    assert all(box.x1 <= figure.bbox.x1 for box in boxes)
    assert not any(upper.overlaps(lower) for upper, lower in itertools.pairwise(boxes))


def test_names_stay_text():
    figure, _ = drawn(parse_newick(r"('$\bad$ <b>':1,B:1);"))
    assert r"$\bad$ &lt;b&gt;" in to_svg(figure)


def test_a_control_character_in_a_name_leaves_the_svg_valid():
    figure, _ = drawn(parse_newick("('A\x1bB':1,C:1);"))
    assert "A B" in ElementTree.fromstring(to_svg(figure)).itertext()
