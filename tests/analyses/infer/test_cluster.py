"""The seed fixes the result, wherever the work runs and however it is cut short."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

import coalkit
from coalkit.analyses.infer.search import resuming
from coalkit.cli.main import main
from coalkit.report.folder import to_json
from coalkit.runtime.checkpoint import CHECKPOINT_NAME, Checkpoint

# Short inner branches keep several rootings and regrafts in play, and those are what workers are sent.
TREE = "(((A:.3,B:.3):.03,C:.3):.03,(D:.3,E:.3):.03);"
SEED = 7
COMMAND = [sys.executable, "-c", "from coalkit.cli.main import main; main()", "infer"]


def write_gene_trees(path, seed):
    trees = coalkit.simulate_gene_trees(coalkit.parse_newick(TREE), haplotypes=2, num_loci=30, seed=seed)
    path.write_text("".join(f"[&R]{coalkit.format_newick(tree)}\n" for tree in trees))
    return path


def answer(source, **options):
    return json.loads(to_json(coalkit.infer(source, **{"seed": SEED, "threads": 1} | options).to_dict()))


def run_command(*arguments):
    return CliRunner().invoke(main, ["infer", *map(str, arguments)])


@pytest.fixture(scope="module")
def gene_trees(tmp_path_factory):
    return write_gene_trees(tmp_path_factory.mktemp("loci") / "genes.tre", 1)


@pytest.fixture(scope="module")
def local(gene_trees):
    return answer(gene_trees)


@contextmanager
def watching_workers(cluster, folder, kill_at=None):
    """Each fit that a worker starts leaves a file. The first worker to see `kill_at` of them dies."""
    from distributed import WorkerPlugin

    class Watcher(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if finish == "executing" and "fit" in str(key):
                (folder / f"fit-{os.getpid()}-{key}").touch()
                if kill_at and len(list(folder.glob("fit-*"))) >= kill_at:
                    try:
                        (folder / "killed").touch(exist_ok=False)
                    except FileExistsError:
                        return
                    os.kill(os.getpid(), signal.SIGKILL)

    cluster.worker_pids()
    cluster.client.register_plugin(Watcher(), name="watcher")
    try:
        yield
    finally:
        cluster.worker_pids()
        cluster.client.unregister_worker_plugin("watcher")


@contextmanager
def searching(folder, *arguments):
    """The command in a process of its own, once it has saved a checkpoint."""
    command = [*COMMAND, *map(str, arguments), "-o", str(folder)]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            deadline = time.monotonic() + 300
            while not (folder / CHECKPOINT_NAME).exists():
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline, "no checkpoint was saved"
                time.sleep(0.002)
            yield process
        finally:
            process.kill()


def test_threads_do_not_change_the_result(gene_trees, local):
    assert answer(gene_trees, threads=2) == local
    assert answer(gene_trees, seed=SEED + 1)["best_trees"] != local["best_trees"]


def test_a_scheduler_gives_the_local_result(gene_trees, local, dask_cluster, tmp_path):
    with watching_workers(dask_cluster, tmp_path):
        run = run_command(gene_trees, "--seed", SEED, "--scheduler", dask_cluster.address, "--json")
    assert json.loads(run.stdout) == local
    used = {int(path.name.split("-")[1]) for path in tmp_path.glob("fit-*")}
    assert used == set(dask_cluster.worker_pids())


def test_a_killed_worker_does_not_change_the_result(gene_trees, local, dask_cluster, tmp_path):
    before = dask_cluster.worker_pids()
    with watching_workers(dask_cluster, tmp_path, kill_at=3):
        assert answer(gene_trees, scheduler=dask_cluster.address) == local
    assert len(set(before) - set(dask_cluster.worker_pids())) == 1


def test_the_pairwise_method_gives_the_local_result(gene_trees, dask_cluster, tmp_path):
    options = {"method": "pairwise", "bootstrap": 20}
    with watching_workers(dask_cluster, tmp_path):
        assert answer(gene_trees, scheduler=dask_cluster.address, **options) == answer(gene_trees, **options)
    assert len(list(tmp_path.glob("fit-*"))) > 1


def test_any_executor_gives_the_local_result(gene_trees, local):
    sent = []

    class Counting(ProcessPoolExecutor):
        def submit(self, *task):
            sent.append(super().submit(*task))
            return sent[-1]

    with Counting(2, multiprocessing.get_context("spawn")) as pool:
        assert answer(gene_trees, executor=pool) == local
    assert len(sent) >= 4 and all(future.result() is not None for future in sent)


def test_every_checkpoint_resumes_to_the_same_result(gene_trees, local, tmp_path, monkeypatch):
    saved, save = [], Checkpoint.save

    def save_and_copy(checkpoint, state):
        save(checkpoint, state)
        saved.append((tmp_path / CHECKPOINT_NAME).read_bytes())

    with monkeypatch.context() as patch:
        patch.setattr(resuming, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(Checkpoint, "save", save_and_copy)
        assert answer(gene_trees, checkpoint=tmp_path) == local
    assert len(saved) >= 2
    for content in saved:
        (tmp_path / CHECKPOINT_NAME).write_bytes(content)
        assert answer(gene_trees, checkpoint=tmp_path) == local


@pytest.mark.parametrize("seed_option", [("--seed", SEED), ()], ids=["seed given", "seed drawn"])
def test_a_killed_search_resumes_only_on_the_same_input(gene_trees, tmp_path, seed_option):
    folder = tmp_path / "out"
    with searching(folder, gene_trees, *seed_option) as process:
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert not (folder / "result.json").exists()
    seed, kept = Checkpoint.saved_seed(folder), (folder / CHECKPOINT_NAME).read_bytes()

    changed = write_gene_trees(tmp_path / "changed.tre", 2)
    for arguments, cause in (
        ((changed, *seed_option), "input data"),
        ((gene_trees, "--seed", seed + 1), "seed"),
        ((gene_trees, *seed_option, "--clock"), "clock"),
    ):
        refused = run_command(*arguments, "-o", folder)
        assert refused.exit_code == 2 and cause in refused.stderr.partition("differs in:")[2]
    assert (folder / CHECKPOINT_NAME).read_bytes() == kept

    resumed = run_command(gene_trees, *seed_option, "--json", "-o", folder)
    assert "Resuming" in resumed.stderr
    assert json.loads(resumed.stdout) == answer(gene_trees, seed=seed)
    assert (folder / "report.html").exists() and not (folder / CHECKPOINT_NAME).exists()


@pytest.mark.parametrize("where", ["one thread", "two threads", "scheduler"])
def test_ctrl_c_stops_a_long_search_cleanly(gene_trees, tmp_path, where, request):
    if where == "scheduler":
        options = ("--scheduler", request.getfixturevalue("dask_cluster").address)
    else:
        options = ("--threads", 1 if where == "one thread" else 2)
    starts = tmp_path / "starts.tre"
    # Searching from all of these would take many minutes.
    starts.write_text(f"{TREE}\n" * 1000)
    with searching(tmp_path / "out", gene_trees, "--start", starts, *options) as process:
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=20)
    assert (process.returncode, output) == (130, "")
    assert errors.endswith("Interrupted.\n") and "Traceback" not in errors
    assert (tmp_path / "out" / CHECKPOINT_NAME).exists()
