"""Seeds, files that are written whole, and checkpoints."""

import hashlib
import io
import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from coalkit.errors import InputError
from coalkit.version import VERSION

CHECKPOINT_NAME = "checkpoint.npz"
SECOND_CHECKPOINT_NAME = "checkpoint-graphs.npz"
"""For the search for graphs, where the search for the tree has taken the first."""
_ARRAY_MARK = "__array__"
_REMEDY = "delete this file to start afresh, or choose another output folder"


def choose_seed(seed: int | None) -> int:
    """The seed given, or a fresh one that is short enough to retype and for any JSON reader."""
    if seed is not None and seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    return secrets.randbelow(2**31) if seed is None else int(seed)


def digest(*arrays: Any) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()


def _draft_prefix(path: Path) -> str:
    # The name itself may be as long as the system allows already.
    return f".coalkit-{zlib.crc32(os.fsencode(path.name)):08x}-"


def remove_drafts(path: Path) -> None:
    """Those that processes left when they were killed in `writing_whole(path)`."""
    for draft in path.parent.glob(f"{_draft_prefix(path)}*"):
        draft.unlink()


@contextmanager
def writing_whole(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """If the writing fails, a file already at `path` stays as it was."""
    path = Path(path)
    draft = path.with_name(_draft_prefix(path) + secrets.token_hex(8))
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write text as UTF-8, or bytes."""
    with writing_whole(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


class Checkpoint:
    """The state of a long run, kept in its output folder. Without a folder, nothing is kept.

    The fingerprint holds, as JSON values, whatever must be unchanged for the run to resume.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None,
        fingerprint: Mapping[str, Any],
        name: str = CHECKPOINT_NAME,
    ) -> None:
        self._path = None if folder is None else Path(folder) / name
        self._fingerprint = json.loads(json.dumps({"coalkit version": VERSION, **fingerprint}, default=str))

    @staticmethod
    def saved_seed(folder: str | os.PathLike[str] | None) -> int | None:
        """The seed in the fingerprint of the checkpoint in `folder`, so that a drawn seed resumes too."""
        saved = Checkpoint(folder, {})._read() or Checkpoint(folder, {}, SECOND_CHECKPOINT_NAME)._read()
        return None if saved is None else saved[0].get("seed")

    def load(self) -> dict[str, Any] | None:
        """The state last saved, if any. Tuples come back as lists."""
        if (saved := self._read()) is None:
            return None
        then, state = saved
        now = self._fingerprint
        if changed := [key for key in {**then, **now} if then.get(key) != now.get(key)]:
            raise InputError(
                f"this checkpoint is from a run that differs in: {', '.join(changed)}; "
                f"repeat that run to resume it, {_REMEDY}",
                self._path,
            )
        return state

    def _read(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        if self._path is None or not self._path.exists():
            return None
        try:
            with self._path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                saved = json.loads(
                    archive["json"].tobytes(),
                    object_hook=lambda value: archive[value[_ARRAY_MARK]] if _ARRAY_MARK in value else value,
                )
            return saved["fingerprint"], saved["state"]
        except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
            raise InputError(f"the checkpoint is damaged; {_REMEDY}", self._path) from None

    def save(self, state: Mapping[str, Any]) -> None:
        """Keep JSON values and NumPy arrays, nested in any way. Floats come back bit for bit."""
        if self._path is None:
            return
        arrays: dict[str, Any] = {}

        def set_aside(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise TypeError(f"a checkpoint cannot hold {type(value).__name__}")
            name = f"array{len(arrays)}"
            arrays[name] = value
            return {_ARRAY_MARK: name}

        text = json.dumps({"fingerprint": self._fingerprint, "state": dict(state)}, default=set_aside)
        archive = io.BytesIO()
        np.savez(archive, json=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self._path, archive.getvalue())

    def clear(self) -> None:
        """Remove all the checkpoints of the folder."""
        if self._path is not None:
            for name in (SECOND_CHECKPOINT_NAME, CHECKPOINT_NAME):
                self._path.with_name(name).unlink(missing_ok=True)
