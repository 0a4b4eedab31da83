import dataclasses
import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import FancyArrowPatch
from matplotlib.transforms import Bbox

from coalkit.drawing.graph_layout import backbone
from coalkit.drawing.population_graph import draw_graph
from coalkit.drawing.population_tree import tree_figure
from coalkit.drawing.style import to_pdf, to_svg
from coalkit.drawing.tree import top_to_bottom
from coalkit.formats.graphs.reading import read_graphs
from coalkit.models.branch import Admixture, Branch
from coalkit.models.population_tree import members, to_named
from tests.models.graphs import random_graph

GRAPH, NAMES = read_graphs("((A:1,(B:2)#H1:0::0.7):3,((#H1:0::0.3,C:4):5,D:1):1);")[0]
PULSE = Admixture(("B",), ("A",), ("C",), 0.3, (0.24, 0.36), 1.0, 0.97)


def made_branches(tree, names):
    return [
        Branch(
            tuple(names[each] for each in members(clade)),
            length,
            (length / 3, 3 * length),
            0.55 if clade.bit_count() > 1 else None,
        )
        for clade, length in zip(tree.clades()[:-1], tree.length[:-1], strict=True)
    ]


def texts(figure):
    return [text.text for text in ElementTree.fromstring(to_svg(figure)).iterfind(".//{*}text")]


def text_boxes(figure):
    FigureCanvasAgg(figure).draw()
    return [text.get_window_extent() for text in figure.axes[0].texts]


def shafts(figure):
    return [
        each for each in figure.axes[0].patches if isinstance(each, FancyArrowPatch) and each.get_linewidth()
    ]


@pytest.mark.parametrize("count", [4, 26, 100])
def test_intervals_and_labels_of_a_tree_are_in_the_clear(count):
    tree, names = random_graph(1, count, 0).major_tree(), [f"pop{each}" for each in range(count)]
    figure = tree_figure(to_named(tree, names), made_branches(tree, names), 0.9, False)
    axes, boxes = figure.axes[0], text_boxes(figure)
    (bars,) = (each.get_segments() for each in axes.collections if each.get_label() == "95% interval")
    assert len({bar[0, 1] for bar in bars}) == len(bars)
    for (start, row), (end, _) in bars:
        lines = np.sort(axes.collections[0].get_segments(), axis=1)
        crossed = (
            (lines[:, 0, 1] < row)
            & (row < lines[:, 1, 1])
            & (start < lines[:, 0, 0])
            & (lines[:, 0, 0] < end)
        )
        assert not crossed.any()
    bar_boxes = [Bbox(axes.transData.transform(bar)).padded(0, 2) for bar in bars]
    for text, box in zip(axes.texts, boxes, strict=True):
        assert not box.count_overlaps(
            [each for each, bar in zip(bar_boxes, bars, strict=True) if bar[0, 1] != text.xy[1]]
        )
        if text.get_text() == "0.55":
            assert any((text.xy == line).all(axis=1).any() for line in axes.collections[0].get_segments())
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_an_arrow_runs_from_its_source_to_its_target_and_is_explained():
    figure = draw_graph(GRAPH, NAMES, [PULSE], made_branches(GRAPH.major_tree(), NAMES), unit="Drift")
    rows = {text.get_text(): text.xy[1] for text in figure.axes[0].texts if text.get_text() in NAMES}
    (arrow,) = shafts(figure)
    assert arrow._path_original.vertices[[0, -1]].tolist() == [[6, rows["C"]], [3, rows["B"]]]
    shown = texts(figure)
    assert {"30%", "Drift", "30% (24 to 36) into B from beside C; support 1; direction 0.97"} <= set(shown)
    assert shown.count("0.55") == 2


@pytest.mark.parametrize(
    ("changes", "is_solid"),
    [({}, True), ({"support": None}, True), ({"support": 0.6}, False), ({"direction_support": 0.6}, False)],
)
def test_weak_edges_are_dashed(changes, is_solid):
    (arrow,) = shafts(draw_graph(GRAPH, NAMES, [dataclasses.replace(PULSE, **changes)]))
    assert (arrow.get_linestyle() == "-") == is_solid


def test_clades_turn_to_bring_the_ends_of_an_arrow_together():
    ((graph, names),) = read_graphs("((((A:1)#H1:0,B:1):1,C:1):1,(D:1,(E:1,(F:1,#H1:0::0.2):1):1):1);")
    tree = backbone(graph, names, set()).tree
    order = "".join(tree.label[leaf] for leaf in top_to_bottom(tree))
    assert order in ("CBAFED", "DEFABC")


def bare_admixture(graph, names):
    def named(*clades):
        return (tuple(names[population] for population in members(clade)) for clade in clades)

    return [Admixture(*named(*pulse[1:4]), pulse.proportion) for pulse in graph.pulses()]


def test_an_unsampled_source_has_a_row():
    graph, names = read_graphs("((A:1,(B:2)#H1:0::0.7):3,#H1:2);")[0]
    assert "unsampled" in texts(draw_graph(graph, names, bare_admixture(graph, names)))


def test_a_graph_without_numbers_has_no_scale_and_names_stay_text():
    graph, names = read_graphs(r"((A,('$\bad$ <b>')#H1),(#H1,_C));")[0]
    assert {"Not to scale", "?%", r"?% into $\bad$ <b> from beside _C"} <= set(
        texts(draw_graph(graph, names, bare_admixture(graph, names)))
    )


@pytest.mark.parametrize(
    ("count", "num_pulses", "drift"), [(2, 2, True), (5, 0, True), (14, 4, False), (26, 5, True)]
)
def test_labels_of_a_tangled_graph_are_apart_and_inside(count, num_pulses, drift):
    graph, names = random_graph(3, count, num_pulses, drift), [f"pop{each}" for each in range(count)]
    figure = draw_graph(
        graph, names, bare_admixture(graph, names), branches=made_branches(graph.major_tree(), names)
    )
    boxes = text_boxes(figure)
    assert len(shafts(figure)) == num_pulses
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_the_same_graph_gives_the_same_bytes():
    assert to_pdf(draw_graph(GRAPH, NAMES, [PULSE])) == to_pdf(draw_graph(GRAPH, NAMES, [PULSE]))
