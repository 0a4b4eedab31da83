"""Seeds, digests, and files that are written whole."""

import hashlib
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from coalkit.errors import InputError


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
