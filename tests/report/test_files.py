import errno
import hashlib
import itertools
import json
import math
import os
from pathlib import Path

import numpy as np
import pytest

import coalkit
from coalkit.errors import InputError
from coalkit.report.folder import check_output, to_json, write_result
from coalkit.runtime.checkpoint import Checkpoint


def write(folder, files, force=False, inputs=()):
    write_result(
        folder,
        command="infer",
        result={"tree": "x", "seed": 7},
        options={"only": ("A",)},
        inputs=inputs,
        files=files,
        force=force,
    )


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_json_is_strict():
    data = {"a": np.array([1.5, math.nan]), "b": (-math.inf, np.int32(2), np.True_), "c": Path("x")}
    assert json.loads(to_json(data)) == {"a": [1.5, None], "b": [None, 2, True], "c": "x"}


def test_the_record(tmp_path):
    (tmp_path / "in").write_bytes(b"data")
    write(tmp_path / "a" / "b", {"tree.nwk": "é"}, inputs=[tmp_path / "in", None])
    written = contents(tmp_path / "a" / "b")
    assert json.loads(written.pop("result.json")) == {
        "format_version": 1,
        "program": "coalkit",
        "version": coalkit.__version__,
        "command": "infer",
        "options": {"only": ["A"]},
        "seed": 7,
        "inputs": [{"path": str(tmp_path / "in"), "sha256": hashlib.sha256(b"data").hexdigest()}],
        "tree": "x",
        "output_files": {"tree.nwk": hashlib.sha256(b"\xc3\xa9").hexdigest()},
    }
    assert written == {"tree.nwk": b"\xc3\xa9"}


def test_an_earlier_result_needs_force_but_a_checkpoint_does_not(tmp_path):
    Checkpoint(tmp_path, {}).save({})
    write(tmp_path, {"a": "old"})
    with pytest.raises(InputError, match="--force"):
        write(tmp_path, {"a": "new"})
    assert contents(tmp_path)["a"] == b"old"


def test_force_removes_only_untouched_output(tmp_path):
    write(tmp_path, dict.fromkeys(["a", "stale", "edited", "input", "deleted"], "old"))
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "deleted").unlink()
    write(tmp_path, {"a": "new"}, force=True, inputs=[tmp_path / "input"])
    found = contents(tmp_path)
    del found["result.json"]
    assert found == {"a": b"new", "edited": b"mine", "notes": b"mine", "input": b"old"}


@pytest.mark.parametrize("force", [False, True])
def test_neither_a_users_file_nor_the_result_is_lost_when_names_clash(tmp_path, force):
    (tmp_path / "tree.nwk").write_text("mine")
    with pytest.raises(InputError, match=r"overwrite your tree\.nwk") as raised:
        write(tmp_path, {"tree.nwk": "new"}, force=force)
    (aside,) = tmp_path.glob("result-*")
    assert str(aside) in str(raised.value)
    assert contents(tmp_path) == {"tree.nwk": b"mine", aside.name: False}
    assert contents(aside)["tree.nwk"] == b"new"


def test_another_programs_result_is_kept(tmp_path):
    (tmp_path / "result.json").write_text("[1]")
    with pytest.raises(InputError, match="not a result of coalkit"):
        check_output(tmp_path, force=True)


def test_a_folder_that_cannot_be_made_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        check_output(tmp_path / "file" / "out", force=False)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    ("owner", "name", "step"),
    [*((os, "fsync", step) for step in range(3)), *((Path, "rename", step) for step in range(6))],
)
def test_a_failure_at_any_step_leaves_the_earlier_result_whole(
    tmp_path, monkeypatch, error, owner, name, step
):
    write(tmp_path, {"a": "old", "b": "old"})
    before, real, calls = contents(tmp_path), getattr(owner, name), itertools.count()

    def failing(*arguments):
        if next(calls) == step:
            raise error
        return real(*arguments)

    monkeypatch.setattr(owner, name, failing)
    with pytest.raises(InputError if isinstance(error, OSError) else KeyboardInterrupt):
        write(tmp_path, {"a": "new", "c": "new"}, force=True)
    assert contents(tmp_path) == before
