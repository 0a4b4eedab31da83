"""The state of a long run, kept in its output folder.

The file is a ZIP archive with two members for each named part: `NAME.json`, and `NAME.bytes` with the
contents of its arrays, end to end.
"""

import dataclasses
import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from coalkit.errors import InputError
from coalkit.runtime.storage import writing_whole
from coalkit.version import VERSION

CHECKPOINT_NAME = "checkpoint.npz"
FORMAT_VERSION = 2
_REMEDY = "delete this file to start afresh, or choose another output folder"


class Checkpoint:
    """One part of the file. Without a folder, nothing is kept.

    The fingerprint holds, as JSON values, whatever must be unchanged for that part to resume.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None, fingerprint: Mapping[str, Any], part: str = "run"
    ) -> None:
        self._path = None if folder is None else Path(folder) / CHECKPOINT_NAME
        self._part = part
        versions = {"coalkit version": VERSION, "format_version": FORMAT_VERSION}
        self._fingerprint = json.loads(json.dumps({**versions, **fingerprint}, default=str))

    @staticmethod
    def saved_seed(folder: str | os.PathLike[str] | None) -> int | None:
        """The seed in the fingerprints of the checkpoint in `folder`, so that a drawn seed resumes too."""
        checkpoint = Checkpoint(folder, {})
        with checkpoint._reading():
            texts = [content for name, content in checkpoint._members().items() if name.endswith(".json")]
            return json.loads(texts[0])["fingerprint"].get("seed") if texts else None

    def load(self, types: Sequence[type] = ()) -> Any:
        """The state last saved, or None. It may hold records of these `types`. Tuples come back as lists."""
        members, now = self._members(), self._fingerprint
        if f"{self._part}.json" not in members:
            return None
        with self._reading():
            saved = json.loads(members[f"{self._part}.json"])
            then = saved["fingerprint"]
            if not (changed := [key for key in {**then, **now} if then.get(key) != now.get(key)]):
                by_name = {each.__name__: each for each in types}
                return _decode(saved["state"], io.BytesIO(members[f"{self._part}.bytes"]), by_name)
        raise InputError(
            f"this checkpoint is from a run that differs in: {', '.join(changed)}; "
            f"repeat that run to resume it, {_REMEDY}",
            self._path,
        )

    def save(self, state: Any) -> None:
        """Keep JSON values, arrays, dataclasses and NamedTuples, nested in any way, bit for bit."""
        if self._path is None:
            return
        arrays = io.BytesIO()
        text = json.dumps({"fingerprint": self._fingerprint, "state": _encode(state, arrays)})
        own = {f"{self._part}.json": text.encode(), f"{self._part}.bytes": arrays.getvalue()}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with writing_whole(self._path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, content in (self._members() | own).items():
                archive.writestr(name, content)

    def clear(self) -> None:
        """Remove all the parts."""
        if self._path is not None:
            self._path.unlink(missing_ok=True)

    def _members(self) -> dict[str, bytes]:
        if self._path is None or not self._path.exists():
            return {}
        with self._reading(), zipfile.ZipFile(self._path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        if not any(name.endswith(".json") for name in members):
            raise InputError(
                f"an earlier coalkit wrote this checkpoint; finish with that, {_REMEDY}", self._path
            )
        return members

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
            raise InputError(f"the checkpoint is damaged; {_REMEDY}", self._path) from None


def _encode(value: Any, arrays: io.BytesIO) -> Any:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return {"__array__": [value.dtype.str, value.shape, arrays.write(value.tobytes())]}
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return {
            "__record__": [type(value).__name__, [_encode(getattr(value, name), arrays) for name in names]]
        }
    if isinstance(value, Mapping):
        return {key: _encode(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, str | int | float | None):
        raise TypeError(f"a checkpoint cannot hold {type(value).__name__}")
    return value


def _decode(value: Any, arrays: io.BytesIO, types: Mapping[str, type]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays, types) for item in value]
    if not isinstance(value, dict):
        return value
    if "__array__" in value:
        kind, shape, size = value["__array__"]
        return np.frombuffer(arrays.read(size), kind).reshape(shape).copy()
    if "__record__" in value:
        name, fields = value["__record__"]
        return types[name](*_decode(fields, arrays, types))
    return {key: _decode(item, arrays, types) for key, item in value.items()}
