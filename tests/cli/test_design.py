import csv
import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from pytest import approx

from coalkit.cli.main import main
from tests.analyses.design.twins import reference_json

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "design.md"
EXAMPLES = re.findall(r"```console\n\$ coalkit design (.*?[^\\])\n(.*?)```", MANUAL.read_text(), re.DOTALL)
NINE = reference_json("selection9.json")["tree"]
PUBLISHED = "quartet --model gonnet --leaves 20,20,20,20 --middle 1"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(arguments, text=None, status=0):
    result = CliRunner().invoke(main, ["design", *shlex.split(arguments)], input=text, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines(), delimiter="\t"))


def test_quartet_json_and_files():
    result = json.loads(run(f"{PUBLISHED} --target 0.95 --json -o out").stdout)
    assert result["support"] == approx([0.01012627, 0.00577918, 0.00577918], abs=5e-9)
    assert (result["sites"], result["consistent"], result["correct"]) == (3234, True, approx(0.950005107510))
    assert result["correct"] + result["tie"] + result["wrong"] == approx(1)
    assert {row["varied"] for row in table("out/curves.tsv")} == {"middle", "sites", "outgroup"}
    assert "3,234 sites" in Path("out/report.html").read_text()
    assert json.loads(Path("out/result.json").read_text())["options"]["target"] == 0.95
    assert "--force" in run(f"{PUBLISHED} --sites 10 -o out", status=2).stderr


def test_an_unreachable_target_is_null():
    zone = "quartet --model jc --leaves 0.5,0.05,0.5,0.05 --middle 0.05 --target 0.9 --json -o out"
    result = json.loads(run(zone).stdout)
    assert (result["sites"], result["correct"], result["consistent"]) == (None, None, False)
    assert "wrong tree AC|BD" in Path("out/report.html").read_text()


def test_a_matrix_on_standard_input_equals_the_named_model():
    question = "--leaves 0.1,0.2,0.3,0.4 --middle 0 --gamma 0.5 --sites 100 --json"
    own = json.loads(run(f"quartet --matrix - {question}", "1\n1 1\n1 1 1\n.25 .25 .25 .25\n").stdout)
    assert own["support"] == approx(json.loads(run(f"quartet --model JC {question}").stdout)["support"])


def test_whole_tree():
    branches = json.loads(run("quartet --model jc --tree - --sites 300 --json -o out", NINE).stdout)[
        "branches"
    ]
    chances = [branch["correct"] for branch in branches]
    assert len(chances) == 6 and chances == sorted(chances)
    assert [float(row["correct"]) for row in table("out/branches.tsv")] == approx(chances)


def test_accuracy_json():
    case = reference_json("root-accuracy.json")["cases"][11]
    result = json.loads(run("accuracy - --keep A,D --keep F --json -o out", case["tree"]).stdout)
    for row in table("out/accuracy.tsv"):
        assert result[row["method"]] == {
            "accuracy": approx(case[row["method"]]),
            "error": 0,
            "error_kind": "exact",
        }
    assert len(table("out/accuracy.tsv")) == 4


def test_select_json_and_names_stay_text():
    tree = NINE.replace("C:", "'=<script>$x^$':")
    result = json.loads(run("select - -k 3 --states 2 --exclude A --json -o out", tree).stdout)
    assert (result["taxa"], result["optimal"]) == (["=<script>$x^$", "B", "D"], True)
    assert result["accuracy"] == approx(0.851337116042)
    assert table("out/accuracy.tsv")[-1]["taxa"] == "'=<script>$x^$,B,D"
    for name in ("report.html", "tree.svg"):
        text = Path("out", name).read_text()
        assert "&lt;script&gt;$x^$" in text and "<script>" not in text


def test_select_says_when_fewer_do_better():
    printed = run("select - -k 3 --states 2", "(Y:0.1,(A:0.1,B:0.1):0.2);").stdout
    assert "Fewer genomes do better: 1 can give 0.909365 (Y)" in printed


def test_an_unrooted_tree_draws_a_warning():
    assert "marked as unrooted" in run("accuracy -", "[&U] (A:0.1,B:0.1);").stderr


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("quartet --model jc --leaves 1,x --middle 1 --sites 5", None, "not four numbers"),
        ("quartet --model jc --leaves 1,1,1,1 --sites 5", None, "--leaves and --middle"),
        (f"{PUBLISHED} --sites 5 --rate-categories 3", None, "needs a --gamma"),
        ("accuracy -", "(A:1,B);", "standard input: the branch above 'B' has no length"),
        ("select - -k 10", NINE, "from 1 to 9"),
    ],
)
def test_bad_input(arguments, text, message):
    assert message in run(arguments, text, status=2).stderr


@pytest.mark.parametrize(("arguments", "shown"), EXAMPLES, ids=[arguments[:40] for arguments, _ in EXAMPLES])
def test_the_manual_shows_real_output(arguments, shown, request):
    if "mammals.nwk" in arguments:
        for tree in (request.getfixturevalue("shared_data") / "mammal_trees").iterdir():
            Path(tree.name).write_bytes(tree.read_bytes())
    printed = run(arguments.replace("\\\n", " ")).stdout
    assert printed.split()[: len(shown.split()) - shown.count("...")] == shown.removesuffix("...\n").split()
