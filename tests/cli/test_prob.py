import json
import math
import signal
import sys
import threading

import pytest
from click.testing import CliRunner

from coalkit.cli.main import main
from coalkit.coalescent import engines

DISCORDANT = -0.5 - math.log(3)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tree.nwk").write_text("((A:0.5,B:0.5):0.5,C:1);\n")
    (tmp_path / "genes.nwk").write_text("((A,C),B);\n(((A,A),B),((A,B),C));\n")

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, ["prob", "--tree", "tree.nwk", *arguments], input=stdin)
        assert result.exit_code == status, result.output
        return result

    return run


def test_table(run):
    header, *rows = (line.split("\t") for line in run("genes.nwk").stdout.splitlines())
    assert header == ["tree", "log_probability", "standard_error", "engine"]
    assert [row[0] for row in rows] == ["1", "2", "total"]
    assert [float(row[1]) for row in rows] == pytest.approx(
        [DISCORDANT, -5.547501438, DISCORDANT - 5.547501438]
    )
    assert [row[2] for row in rows] == ["0"] * 3


def test_json_of_a_sampled_run(run):
    arguments = ("genes.nwk", "--json", "--engine", "Sampled", "--max-error", "0.003", "--seed", "7")
    text = run(*arguments).stdout
    found = json.loads(text)
    assert found["log_likelihood"] == pytest.approx(DISCORDANT - 5.547501438, abs=4 * found["standard_error"])
    assert [(locus["engine"], 0 < locus["standard_error"] <= 0.003) for locus in found["loci"]] == [
        ("sampled", True)
    ] * 2
    assert run(*arguments, "--threads", "1").stdout == text


def test_standard_input_with_a_population_map(run, tmp_path):
    (tmp_path / "map.txt").write_text("x A\ny B\nz C\n")
    for option, expected in (("--rooted", DISCORDANT), ("--unrooted", 0)):
        text = run("-", "--populations", "map.txt", option, "--json", stdin="((x,z),y);").stdout
        assert json.loads(text)["log_likelihood"] == pytest.approx(expected)


def test_output_folder(run, tmp_path):
    printed = run("genes.nwk", "--output", "out").stdout.splitlines()
    assert (tmp_path / "out" / "loci.tsv").read_text().splitlines() == printed[:-1]
    assert "-5.5475" in (tmp_path / "out" / "result.json").read_text()
    assert "--force" in run("genes.nwk", "--output", "out", status=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "parts"),
    [
        ("genes.nwk", "((A,B),C);\n((A,B),Cc);\n", ["genes.nwk", "2", "Cc"]),
        ("genes.nwk", "((A,B),C;\n", ["genes.nwk"]),
        ("tree.nwk", "((A,B),C);\n", ["tree.nwk", "needs a length"]),
        ("tree.nwk", "((A:1,B:1):-2,C:1);\n", ["tree.nwk", "-2"]),
    ],
)
def test_bad_input_names_its_file(run, tmp_path, name, text, parts):
    (tmp_path / name).write_text(text)
    result = run("genes.nwk", status=2)
    assert not result.stdout
    assert all(part in result.stderr for part in parts)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupt_does_not_wait_for_a_long_exact_run(run, monkeypatch):
    released, finished = threading.Event(), threading.Event()

    def deaf_kernel(*arguments):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(30)
        finished.set()

    monkeypatch.setattr(engines, "LONG_SECONDS", 0)
    monkeypatch.setattr(engines, "_exactly", deaf_kernel)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert "Interrupted" in run("genes.nwk", "--engine", "configurations", status=130).stderr
        assert not finished.is_set()
        released.set()
        assert finished.wait(30)
    finally:
        signal.signal(signal.SIGINT, handler)
