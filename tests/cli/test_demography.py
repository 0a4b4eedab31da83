import functools
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import dendropy
import numpy as np
import pytest
from click.testing import CliRunner

from coalkit.analyses.demography.model.prior_choice import DEFAULTS
from coalkit.cli.main import main
from coalkit.formats.alignments.alignment import read_alignment
from harness.alignments import simulate

CONST12 = Path(__file__).parents[1] / "analyses" / "demography" / "const12.fasta"
QUICK = ("--seed", 1, "--ess", 200, "--threads", 1)


def run(*arguments, **options):
    return CliRunner().invoke(main, ["demography", *map(str, arguments)], catch_exceptions=False, **options)


def test_text_and_json_agree_and_standard_input_serves():
    found = json.loads(run(CONST12, *QUICK, "--json").stdout)
    assert found["converged"] is True
    assert list(found["parameters"]) == ["theta", "kappa", "root_height"]
    assert list(found["parameters"]["theta"]) == ["mean", "median", "hpd", "mcse", "ess", "rhat"]
    text = run(CONST12, *QUICK).stdout
    assert "Priors: theta loguniform:1e-08,100; kappa lognormal:1,1.25" in text
    row = next(line.split() for line in text.splitlines() if line.startswith("theta"))
    assert float(row[1]) == pytest.approx(found["parameters"]["theta"]["mean"], rel=1e-3)
    command = [sys.executable, "-c", "from coalkit.cli.main import main; main()", "demography", "-"]
    piped = subprocess.run([*command, *map(str, QUICK)], input=CONST12.read_bytes(), capture_output=True)
    assert piped.stdout.decode() == text


def test_the_help_gives_the_real_default_priors():
    shown = "".join(run("--help").stdout.split())
    assert all(default in shown for default in DEFAULTS.values())


def test_the_files_hold_the_result_and_awkward_names(tmp_path):
    names = ["it's <b>", "a-1/2", "Zoë $x$", "2", "1", "it's (too)", *"abcdef"]
    rows = CONST12.read_text().split(">")[1:]
    path, folder = tmp_path / "my data.fa", tmp_path / "out"
    path.write_text(
        "".join(f">{name}\n{row.partition(chr(10))[2]}" for name, row in zip(names, rows, strict=True))
    )
    options = ("--model", "exponential", "--rate-categories", 2, "--mutation-rate", 1e-6, "-o", folder)
    assert run(path, *QUICK, *options).exit_code == 0
    written = {"report.html", "result.json", "size.pdf", "summary.tsv", "trace.log", "trees.nexus"}
    assert {file.name for file in folder.iterdir()} == written
    result = json.loads((folder / "result.json").read_text())
    log = np.genfromtxt(folder / "trace.log", skip_header=1, names=True)
    assert log["state"].tolist() == list(range(len(log)))
    for name, summary in result["parameters"].items():
        assert log[name].mean() == pytest.approx(summary["mean"])
    trees = dendropy.TreeList.get(path=folder / "trees.nexus", schema="nexus", preserve_underscores=True)
    assert trees.taxon_namespace.labels() == names
    for tree in trees[::50]:
        height = log["root_height"][int(tree.label.removeprefix("STATE_"))]
        assert tree.minmax_leaf_distance_from_root() == pytest.approx((height, height))
    assert (folder / "report.html").read_text().count("<svg") == 2
    again = run(path, *QUICK, *options)
    assert (again.exit_code, "--force" in again.stderr) == (2, True)


def test_dated_loci_on_a_skygrid(tmp_path):
    rng, folder = np.random.default_rng(1), tmp_path / "out"
    years = np.append(2020, rng.integers(1990, 2020, 15))
    paths = [tmp_path / "one.fa", tmp_path / "<b> $_$ #2.fa"]
    for path in paths:
        letters = simulate(rng, 16, 1000, 15, ages=2020 - years, rate=1e-3).alignment.letters
        rows = enumerate(zip(years, letters, strict=True))
        path.write_text("".join(f">v{n}|{year}\n{row.tobytes().decode()}\n" for n, (year, row) in rows))
    printed = run(
        *paths, *QUICK, "--model=skygrid", "--grid-points=5,15,30", "--inheritance=1,1", "-o", folder
    )
    result = json.loads((folder / "result.json").read_text())
    assert result["parameters"]["clock_rate"]["median"] == pytest.approx(1e-3, rel=0.3)
    assert [cell["age"] for cell in result["size_history"]] == [2.5, 10, 22.5, 30]
    assert all(cell["hpd"][0] < 15 < cell["hpd"][1] for cell in result["size_history"])
    medians = [cell["median"] for cell in result["size_history"]]
    assert np.genfromtxt(folder / "size_history.tsv", names=True)["median"] == pytest.approx(medians)
    assert [float(line.split()[3]) for line in printed.stdout.splitlines()[-4:]] == pytest.approx(
        medians, rel=1e-3
    )
    header, first = (line.split() for line in (folder / "trace.log").read_text().splitlines()[1:3])
    assert len(header) == len(first)
    assert {"clock_rate", "root_age.one", "log_size4"} < set(header)
    assert len(list(folder.glob("trees.*.nexus"))) == 2
    tree = dendropy.Tree.get(path=folder / "trees.1.one.nexus", schema="nexus")
    assert np.ptp(tree.minmax_leaf_distance_from_root()) == pytest.approx(np.ptp(years))
    page = (folder / "report.html").read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;_$_$__2</text>" in page


def test_a_failed_check_marks_the_result(tmp_path):
    (tmp_path / "dates").write_text(
        "".join(f"{name}\t{2000 + n}\n" for n, name in enumerate(read_alignment(CONST12).names))
    )
    result = run(CONST12, *QUICK, "--dates", tmp_path / "dates")
    assert "UNSOUND (failed checks: signal)" in result.stdout
    assert "too little signal" in result.stderr


def test_bad_input_gets_one_message(tmp_path):
    (tmp_path / "same.fa").write_text(">a\nACGT\n>b\nACGT\n")
    result = run(tmp_path / "same.fa")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "same.fa: no site varies" in result.stderr


def test_an_unconverged_run_says_so_everywhere():
    result = run(CONST12, "--time-limit", 1e-9, "--seed", 1)
    assert "NOT CONVERGED" in result.stdout
    assert "Warning: the time limit came before convergence" in result.stderr


@pytest.mark.parametrize(("stop", "seed"), [(signal.SIGKILL, []), (signal.SIGINT, ["--seed=3"])])
def test_a_stopped_run_resumes_to_the_same_answer(tmp_path, stop, seed):
    options = [str(CONST12), *seed, "--ess=4000", "--threads=2", "--json"]
    command = [sys.executable, "-c", "from coalkit.cli.main import main; main()", "demography", *options]
    # A test run in the background ignores Ctrl-C, and its children would inherit that.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*command, "-o", tmp_path], stdout=subprocess.DEVNULL, preexec_fn=heed) as process:
        while not (tmp_path / "checkpoint.npz").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    resumed = run(*options, "-o", tmp_path)
    assert "Resuming" in resumed.stderr
    assert resumed.stdout == run(*options, "--seed", json.loads(resumed.stdout)["seed"]).stdout
    assert not (tmp_path / "checkpoint.npz").exists()
