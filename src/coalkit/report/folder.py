"""Writes a result's folder: every file or none, and never over a file that is not ours."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from coalkit.errors import InputError
from coalkit.formats.folders import files_in
from coalkit.formats.json_values import plain
from coalkit.formats.tables.table import Table
from coalkit.formats.text import FilePath, checksum, distinct_files
from coalkit.runtime.checkpoint import CHECKPOINT_NAME
from coalkit.runtime.storage import remove_drafts, write_whole
from coalkit.version import VERSION

FORMAT_VERSION = 1
RESULT_NAME = "result.json"

Content = str | bytes | Table
Files = dict[str, Content]
"""By name."""

_DRAFT_PREFIX = ".coalkit-result-"
_REPLACED = "replaced"


def to_json(data: Any) -> str:
    return json.dumps(plain(data), indent=2, allow_nan=False)


def check_output(folder: Path, force: bool) -> None:
    """Refuse, before the work is done, a folder that the result could not be written to."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise unwritable(folder, error) from None
    if _earlier_files(folder) and not force:
        raise InputError(
            "holds an earlier result; add --force to replace it, or choose another folder", folder
        )


def unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"cannot be written to ({error.strerror}); put that right or choose another folder", folder
    )


def _earlier_files(folder: Path) -> dict[str, str]:
    """The files of the result in this folder, each with the checksum that it was written with."""
    path = folder / RESULT_NAME
    if not os.path.lexists(path):
        return {}
    try:
        listed = json.loads(path.read_bytes())["output_files"]
        # Only plain names count, so that an edited list cannot reach outside the folder.
        return {RESULT_NAME: ""} | {name: str(listed[name]) for name in listed if Path(name).name == name}
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(
            "this is not a result of coalkit's; move it, or choose another folder", path
        ) from None


def stored_command(folder: Path) -> str | None:
    """The one that wrote the result in this folder, if there is one."""
    return json.loads((folder / RESULT_NAME).read_bytes()).get("command") if _earlier_files(folder) else None


def write_result(
    folder: FilePath,
    command: str,
    result: Mapping[str, Any],
    files: Mapping[str, Content],
    *,
    options: Mapping[str, Any],
    inputs: Iterable[FilePath | None],
    force: bool,
) -> None:
    """Write `files` and result.json. With `force`, they take the place of an earlier result."""
    folder, named = Path(folder), [path for path in inputs if path is not None]
    given = distinct_files(
        each for path in named for each in (files_in(Path(path)) if Path(path).is_dir() else [path])
    )
    check_output(folder, force)
    record = {
        "format_version": FORMAT_VERSION,
        "program": "coalkit",
        "version": VERSION,
        "command": command,
        "options": options,
        "seed": result.get("seed"),
        "inputs": [{"path": path, "sha256": checksum(path)} for path in given],
    }
    earlier = _earlier_files(folder)
    used = {Path(path).resolve() for path in given}
    # A file that the user has edited since, or that this run has read, is no longer just our output.
    ours = [
        name
        for name, written in earlier.items()
        if name == RESULT_NAME
        or (checksum(folder / name) == written and (folder / name).resolve() not in used)
    ]
    in_the_way = [name for name in files if name not in ours and os.path.lexists(folder / name)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft = _write_draft(folder, files, {**record, **result} | record)
        if in_the_way:
            # Under this name it is the user's, and no later run removes it.
            draft = draft.rename(folder / draft.name.replace(_DRAFT_PREFIX, "result-"))
        else:
            _swap(folder, draft, ours, [*files, RESULT_NAME])
    except OSError as error:
        raise unwritable(folder, error) from None
    if in_the_way:
        raise InputError(
            f"writing here would overwrite your {', '.join(in_the_way)}, so the result is in {draft}; "
            "use that, or move your files and run again",
            folder,
        )


def _write_draft(folder: Path, files: Mapping[str, Content], record: dict[str, Any]) -> Path:
    draft = Path(tempfile.mkdtemp(prefix=_DRAFT_PREFIX, dir=folder))
    try:
        for name, content in files.items():
            write_whole(draft / name, content if isinstance(content, bytes) else str(content))
        listed = {name: checksum(draft / name) for name in files}
        write_whole(draft / RESULT_NAME, to_json({**record, "output_files": listed}) + "\n")
    except BaseException:
        shutil.rmtree(draft)
        raise
    return draft


def _swap(folder: Path, draft: Path, old: list[str], new: list[str]) -> None:
    """Move the old files out and the new ones in, or undo it all.

    result.json leaves first and arrives last, so that it never stands beside another run's files.
    """
    replaced = draft / _REPLACED
    moves = [(folder / name, replaced / name) for name in old]
    moves += [(draft / name, folder / name) for name in new]
    done = []
    try:
        replaced.mkdir()
        for source, target in moves:
            done.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(done):
            if not os.path.lexists(source):
                target.rename(source)
        shutil.rmtree(draft)
        raise
    shutil.rmtree(draft)


def remove_unfinished(folder: Path) -> None:
    """Undo what a killed run left half done, but keep its checkpoint. No live run may be using the folder."""
    remove_drafts(folder / CHECKPOINT_NAME)
    for draft in folder.glob(f"{_DRAFT_PREFIX}*"):
        if (draft / _REPLACED).is_dir() and not os.path.lexists(folder / RESULT_NAME):
            _undo_swap(folder, draft)
        shutil.rmtree(draft)


def _undo_swap(folder: Path, draft: Path) -> None:
    for name, written in _earlier_files(draft).items():
        if not (draft / name).exists() and checksum(folder / name) == written:
            (folder / name).rename(draft / name)
    for old in sorted((draft / _REPLACED).iterdir(), key=lambda path: path.name == RESULT_NAME):
        if not os.path.lexists(folder / old.name):
            old.rename(folder / old.name)
