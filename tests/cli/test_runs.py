"""Two runs and one folder, killed runs, and files that are named twice."""

import json
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from coalkit.cli.main import COMMANDS, main
from coalkit.formats.alignments.loci import read_loci
from coalkit.report.claim import claim_folder
from tests.data.files import write

EXAMPLES = Path(__file__).parents[2] / "examples"
GENES, TREE = EXAMPLES / "gene_trees.tre", EXAMPLES / "true_tree.tre"
VCF, PANEL = EXAMPLES / "haplotypes.vcf.gz", EXAMPLES / "samples.panel"
SIMULATE = ["simulate", "--tree", TREE, "--haplotypes", 2, "--num-loci", 2, "--theta", 3]

# Runs a command, and dies without any cleaning up at the given call of the given function.
DYING = """
import itertools, os, sys
from coalkit.cli.main import main
name, step, *arguments = sys.argv[1:]
real, calls = getattr(os, name), itertools.count()
setattr(os, name, lambda *given: os._exit(9) if next(calls) == int(step) else real(*given))
main(arguments)
"""


def run(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin)
    assert result.exit_code == status, result.output
    return result


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def die(function, step, *arguments):
    command = [sys.executable, "-c", DYING, function, *map(str, (step, *arguments))]
    assert subprocess.run(command, capture_output=True).returncode == 9


def commands_with_a_folder():
    context = click.Context(main)
    for name in COMMANDS:
        command = main.get_command(context, name)
        for each in getattr(command, "commands", {name: command}).values():
            if any("--output" in option.opts for option in each.params):
                yield pytest.param(each, id=each.name)


@pytest.mark.parametrize("command", list(commands_with_a_folder()))
def test_every_command_refuses_a_busy_folder_before_it_reads_anything(tmp_path, command):
    given = command.make_context("coalkit", [], resilient_parsing=True).params
    with claim_folder(tmp_path, force=False), pytest.raises(ValueError, match="another run of coalkit"):
        command.callback(**given | {"output": tmp_path, "force": True})


def test_another_process_is_refused_until_the_first_run_ends(tmp_path):
    command = [sys.executable, "-c", DYING, "fsync", *map(str, (-1, *SIMULATE, "-o", tmp_path))]
    with claim_folder(tmp_path, force=False):
        for _ in range(2):
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 2 and "another run of coalkit" in done.stderr
    run(*SIMULATE, "-o", tmp_path)
    assert set(contents(tmp_path)) == {"haplotypes.vcf", "samples.panel", "loci.bed", "result.json"}


def test_a_refused_run_leaves_no_folder(tmp_path):
    run("loci", GENES, "-o", tmp_path / "a" / "b", status=2)
    assert not contents(tmp_path)


@pytest.mark.parametrize(("function", "step"), [("fsync", 1), ("rename", 2)])
def test_the_next_run_clears_what_a_killed_one_left(tmp_path, function, step):
    command = [*SIMULATE, "--seed", 1, "-o"]
    run(*command, tmp_path / "clean")
    die(function, step, *command, tmp_path / "killed")
    assert any(path.is_dir() for path in (tmp_path / "killed").iterdir())
    run(*command, tmp_path / "killed")
    assert contents(tmp_path / "killed") == contents(tmp_path / "clean")


@pytest.mark.parametrize("step", [2, 6])
def test_an_earlier_result_comes_back_if_its_replacement_was_killed(tmp_path, step):
    run(*SIMULATE, "--seed", 1, "-o", tmp_path)
    before = contents(tmp_path)
    die("rename", step, *SIMULATE, "--seed", 2, "--force", "-o", tmp_path)
    assert "earlier result" in run(*SIMULATE, "-o", tmp_path, status=2).stderr
    assert contents(tmp_path) == before


def test_a_half_written_checkpoint_goes(tmp_path):
    die("fsync", 0, "infer", GENES, "--threads", 1, "-o", tmp_path)
    assert len(contents(tmp_path)) == 2
    with claim_folder(tmp_path, force=False):
        pass
    assert not contents(tmp_path)


def test_a_result_that_was_set_aside_stays(tmp_path):
    write(tmp_path / "loci.bed", "mine")
    run(*SIMULATE, "-o", tmp_path, status=2)
    (tmp_path / "loci.bed").unlink()
    run(*SIMULATE, "-o", tmp_path)
    (aside,) = tmp_path.glob("result-*")
    assert (aside / "result.json").exists()


@pytest.mark.parametrize(
    ("command", "path", "options"),
    [
        ("prob", GENES, ["--tree", TREE, "--seed", 1]),
        ("genetrees", GENES, []),
        ("loci", VCF, ["--populations", PANEL]),
        ("infer", VCF, ["--populations", PANEL, "--evidence", "frequencies", "--seed", 1, "--bootstrap", 0]),
    ],
)
def test_a_file_named_twice_counts_once(tmp_path, command, path, options):
    (link := tmp_path / "link").symlink_to(path)
    twice = run(command, path, link, path, *options, "-o", tmp_path / "out")
    assert twice.stdout == run(command, path, *options).stdout
    assert "2 of the files were named more than once" in twice.stderr
    inputs = [each["path"] for each in json.loads((tmp_path / "out" / "result.json").read_text())["inputs"]]
    assert inputs.count(str(path)) == 1 and str(link) not in inputs


def test_standard_input_and_alignments_named_twice_count_once():
    once, twice = (
        run("prob", *["-"] * times, "--tree", TREE, stdin=GENES.read_bytes()).stdout for times in (1, 2)
    )
    assert once == twice
    assert len(read_loci([EXAMPLES / "growing.fasta"] * 2)) == 1
