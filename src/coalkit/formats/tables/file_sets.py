"""What PLINK's and EIGENSOFT's sets of three files share: one stem, and a table of samples."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from coalkit.errors import InputError, LimitError
from coalkit.formats.tables.table import Row, read_rows
from coalkit.formats.text import FilePath

MOST_SAMPLES = 1_000_000


def find_members(path: FilePath, layouts: Sequence[tuple[str, ...]], program: str) -> list[Path]:
    """The three files of the set that `path` belongs to, in the order of the first layout that is whole."""
    path, lacking = Path(path), list[str]()
    for layout in layouts:
        for suffix in (suffix for suffix in layout if path.name.lower().endswith(suffix)):
            stem, is_upper = path.name[: -len(suffix)], path.name[-len(suffix) :].isupper()
            members = [path.with_name(stem + (each.upper() if is_upper else each)) for each in layout]
            if all(member.is_file() for member in members):
                return members
            lacking = lacking or [member.name for member in members if not member.is_file()]
    missing = " and ".join(lacking) or f"files that end in {', '.join(layouts[0])}"
    raise InputError(f"this is one file of a {program} set; put {missing} beside it", path)


def read_sample_rows(path: FilePath, *, header_comment: bool = False) -> list[Row]:
    rows = list(itertools.islice(read_rows(path, header_comment=header_comment), MOST_SAMPLES + 1))
    if len(rows) > MOST_SAMPLES:
        raise LimitError(f"the set is past the limit of {MOST_SAMPLES:,} samples; keep fewer", path)
    return rows


def refuse_repeats(names: list[str], rows: list[Row], path: FilePath) -> None:
    first_line: dict[str, int] = {}
    for name, row in zip(names, rows, strict=True):
        if first_line.setdefault(name, row.line) != row.line:
            problem = f"sample {name!r} is listed twice, first on line {first_line[name]}"
            raise InputError(f"{problem}; give each its own name", path, row.line)
