import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import coalkit
from coalkit.cli.main import main
from coalkit.drawing.style import to_svg
from coalkit.drawing.tips import as_colour
from coalkit.formats.tables.tips import Tip, read_tips
from tests.report.results import made_result

EXAMPLES = Path(__file__).parents[2] / "examples"
STORED = Path(__file__).with_name("stored")
NAMES = ("A", "B", "C", "D", "E")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def labels(figure):
    return {text.get_text(): text for text in figure.axes[0].texts}


def from_the_top(figure, names):
    axes, texts = figure.axes[0], labels(figure)
    return sorted(names, key=lambda name: -axes.transData.transform(texts[name].xy)[1])


def table(folder, text):
    (folder / "tips.txt").write_text(text, encoding="utf-8")
    return folder / "tips.txt"


@pytest.fixture(scope="module")
def admixed():
    options = coalkit.InputOptions(populations=EXAMPLES / "radseq.panel")
    return coalkit.infer(EXAMPLES / "radseq.vcf.gz", options=options, outgroup="Island", seed=1)


def test_a_stored_graph_is_drawn_as_the_fitted_one_was(admixed, tmp_path):
    coalkit.write_inference(admixed, tmp_path)
    fitted, stored = coalkit.draw(admixed), coalkit.draw(tmp_path)
    assert list(stored) == ["tree", "graph"]
    for name, figure in fitted.items():
        assert sorted(labels(stored[name])) == sorted(labels(figure))
        assert stored[name].axes[0].get_xlim() == pytest.approx(figure.axes[0].get_xlim(), rel=1e-4)


def test_a_stored_history_is_drawn_as_the_fitted_one_was(tmp_path):
    options = coalkit.InputOptions(populations=EXAMPLES / "radseq.panel")
    dating = coalkit.date(EXAMPLES / "radseq.vcf.gz", options=options, outgroup="Island", seed=1)
    coalkit.write_dating(dating, tmp_path)
    assert sorted(labels(coalkit.draw(tmp_path)["history"])) == sorted(labels(dating.figure()))
    with pytest.raises(coalkit.InputError, match="--pies needs"):
        coalkit.draw(tmp_path, pies=True)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_results_of_released_versions_are_drawn(release):
    stored = json.loads((STORED / f"{release}.json").read_text(encoding="utf-8"))
    figures = coalkit.draw(STORED / f"{release}.json")
    assert list(figures) == (["tree", "graph"] if stored.get("graph") else ["tree"])
    assert all(set(stored["populations"]) <= set(labels(figure)) for figure in figures.values())


@pytest.mark.parametrize("seed", range(5))
def test_any_order_that_the_tree_allows_is_followed(seed, tmp_path):
    result = made_result([f"pop{each}" for each in range(12)], seed=seed)
    random, children = np.random.default_rng(seed), result.tree.children()
    waiting, order = [len(children) - 1], []
    while waiting:
        node = waiting.pop()
        waiting += random.permutation(children[node]).tolist()
        order += [] if len(children[node]) else [result.tree.label[node]]
    figure = coalkit.draw(result, tips=table(tmp_path, "\n".join(order)))["tree"]
    assert from_the_top(figure, order) == order


def test_tips_are_renamed_and_coloured_and_stay_text(tmp_path):
    tips = table(tmp_path, "A\t<b>$x^$</b>\tred\nB\t\t0072B2\n")
    figure = coalkit.draw(made_result(NAMES), tips=tips)["tree"]
    colours = {name: text.get_color() for name, text in labels(figure).items()}
    assert (colours["<b>$x^$</b>"], colours["B"]) == ("#ff0000", "#0072b2")
    assert "&lt;b&gt;$x^$&lt;/b&gt;" in to_svg(figure)


def test_binomials_are_in_italics_unless_asked():
    result = made_result(["Homo_sapiens", "Pan_paniscus", "Gorilla_gorilla"])
    assert labels(coalkit.draw(result)["tree"])["Homo sapiens"].get_style() == "italic"
    assert labels(coalkit.draw(result, italic=False)["tree"])["Homo_sapiens"].get_style() == "normal"


def test_new_names_that_are_binomials_are_in_italics(tmp_path):
    tips = table(tmp_path, "A\tHomo_sapiens\nB\tPan paniscus\n")
    assert labels(coalkit.draw(made_result("ABC"), tips=tips)["tree"])["Homo sapiens"].get_style() == "italic"


def test_a_bare_figure_has_no_numerals_or_bars():
    result = made_result([f"pop{each}" for each in range(20)])
    usual, bare = (to_svg(coalkit.draw(result, bare=each)["tree"]) for each in (False, True))
    for part in (">I<", "95% interval"):
        assert part in usual and part not in bare


def test_one_very_long_branch_is_broken_and_shows_its_length():
    result = made_result(NAMES)
    assert "//" not in labels(result.figure())
    result.tree.length[result.tree.label.index("A")] = 42.0
    assert {"//", "42"} <= set(labels(result.figure()))
    assert result.figure().axes[0].get_xlim()[1] < 5


@pytest.mark.parametrize(
    "text",
    [
        "B\tBig one\tred\nA\t\t#0072b2\n",
        "tip,name,colour\r\nB,Big one,Red\r\n\r\nA,,0072B2\r\n",
        "My figure\nSpecies;Color;Label\nB;red;Big one\nA;#0072b2;\n",
        "colour,name,tip\nred,Big one,B\n0072b2,,A\n",
        ",tip,name,colour\n,B,Big one,red\n,A,,#0072b2\n",
    ],
)
def test_tables_of_tips_as_people_save_them(text, tmp_path):
    tips = read_tips(table(tmp_path, text), NAMES, as_colour)
    assert list(tips.items()) == [("B", Tip("Big one", "#ff0000")), ("A", Tip("", "#0072b2"))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A\nA\n", "listed twice"),
        ("X\nY\n", "the result's tips"),
        ("A Big one red\n", "separate the columns with tabs"),
        ("A\tBig\treddish\n", "not a colour"),
    ],
)
def test_bad_tables_of_tips(text, message, tmp_path):
    with pytest.raises(coalkit.InputError, match=message):
        read_tips(table(tmp_path, text), NAMES, as_colour)


def test_the_command_never_writes_over_a_fitted_result(tmp_path):
    coalkit.write_inference(made_result(NAMES), tmp_path / "fitted")
    before = {path.name: path.read_bytes() for path in (tmp_path / "fitted").iterdir()}
    refused = run("draw", tmp_path / "fitted", "-o", tmp_path / "fitted", "--force", status=2)
    assert "holds a fitted result" in refused.stderr
    assert {path.name: path.read_bytes() for path in (tmp_path / "fitted").iterdir()} == before
    printed = run("draw", tmp_path / "fitted", "-o", tmp_path / "figures").stdout.split()
    assert [Path(each).read_bytes()[:4] for each in printed] == [b"<?xm", b"%PDF"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "not a whole result"),
        (lambda text: "[1]", "not a whole result"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "a later version"),
    ],
)
def test_what_is_no_result_is_refused(change, message, tmp_path):
    path = Path(shutil.copy(STORED / "0.2.0.json", tmp_path))
    path.write_text(change(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(coalkit.InputError, match=message):
        coalkit.draw(path)
