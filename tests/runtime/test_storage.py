import errno
import math
import os

import numpy as np
import pytest

from coalkit.errors import InputError
from coalkit.runtime.checkpoint import CHECKPOINT_NAME, Checkpoint
from coalkit.runtime.storage import choose_seed, write_whole


def test_seeds():
    assert choose_seed(0) == 0
    assert len({choose_seed(None) for _ in range(5)}) > 1
    with pytest.raises(InputError):
        choose_seed(-1)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_whole(tmp_path / "file", "é\n")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*file"):
        write_whole(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"\xc3\xa9\n"]


def test_a_checkpoint_restores_its_state_exactly(tmp_path):
    generator = np.random.default_rng(1)
    values = {"x": 0.1 + 0.2, "best": -math.inf, "n": np.int64(3), "random": generator.bit_generator.state}
    checkpoint = Checkpoint(tmp_path / "new", {"only": ("A", "B"), "input": tmp_path})
    assert checkpoint.load() is None
    checkpoint.save({**values, "chains": [{"parent": np.array([[1, -1]], dtype=np.int16)}]})
    state = Checkpoint(tmp_path / "new", {"input": tmp_path, "only": ["A", "B"]}).load()
    array = state.pop("chains")[0]["parent"]
    assert (state, array.tolist(), array.dtype) == (values, [[1, -1]], np.int16)
    checkpoint.clear()
    assert list((tmp_path / "new").iterdir()) == []


def test_a_checkpoint_of_another_run_is_refused(tmp_path):
    Checkpoint(tmp_path, {"seed": 1, "inputs": "abc"}).save({})
    with pytest.raises(InputError, match="differs in: inputs;"):
        Checkpoint(tmp_path, {"seed": 1, "inputs": "abd"}).load()


@pytest.mark.parametrize("size", [0, 3, 100, -10])
def test_a_damaged_checkpoint_is_refused(tmp_path, size):
    checkpoint, path = Checkpoint(tmp_path, {}), tmp_path / CHECKPOINT_NAME
    checkpoint.save({"x": np.arange(9)})
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match="damaged"):
        checkpoint.load()


def test_objects_are_never_pickled(tmp_path):
    for value in (object(), np.array([{}])):
        with pytest.raises(TypeError, match="cannot hold"):
            Checkpoint(tmp_path, {}).save({"x": value})


def test_without_a_folder_nothing_is_kept():
    checkpoint = Checkpoint(None, {})
    checkpoint.save({"x": 1})
    assert checkpoint.load() is None
    checkpoint.clear()


def test_the_parts_of_a_checkpoint_are_kept_and_checked_apart(tmp_path):
    Checkpoint(tmp_path, {"seed": 1}, "trees").save([np.arange(3)])
    Checkpoint(tmp_path, {"seed": 1, "edges": 2}, "graphs").save({"done": 1})
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.npz"]
    assert Checkpoint(tmp_path, {"seed": 1}, "trees").load()[0].tolist() == [0, 1, 2]
    assert Checkpoint(tmp_path, {"seed": 1}, "other").load() is None
    with pytest.raises(InputError, match="differs in: edges;"):
        Checkpoint(tmp_path, {"seed": 1, "edges": 3}, "graphs").load()
