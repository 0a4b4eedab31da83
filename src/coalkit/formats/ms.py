"""The output of ms, and of the simulators that copy its format."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.errors import InputError, LimitError
from coalkit.formats.text import FilePath, open_text

MAX_HAPLOTYPES = 100_000

_COMMAND = re.compile(r"(?:^|\s)\S*[^\d\s]\S*\s+(\d{1,9})\s+(\d{1,9})\s.*-\w")
_ISLANDS = re.compile(r"\s-I\s+(\d{1,9})((?:\s+\d{1,9}\b)+)")
_SEGSITES = re.compile(r"segsites:\s*(\d{1,9})$", re.IGNORECASE)
_OTHER_LINES = ("positions:", "prob:", "time:", "(", "[", "#")


class MsOutput(NamedTuple):
    num_haplotypes: int
    sample_sizes: list[int] | None
    """The haplotypes of each population, if the command on the first line has `-I`."""
    replicates: list[NDArray[np.int8]]
    """Sites x haplotypes, with 0 for the ancestral allele."""


class _Replicate(NamedTuple):
    line: int
    sites: int
    rows: list[str]


def read_ms(path: FilePath) -> MsOutput:
    command = ""
    replicates = []
    with open_text(path) as stream:
        lines = ((number, text.strip()) for number, text in enumerate(stream, 1))
        for number, text in lines:
            if text.startswith("//"):
                replicates = list(_replicates(lines, number, path))
            elif not command and _COMMAND.search(text):
                command = text
    if not replicates:
        raise InputError("there is no replicate; in ms output each starts with a line '//'", path)
    promised = _COMMAND.search(command)
    if promised and len(replicates) < int(promised[2]):
        raise InputError(
            f"the command asks for {promised[2]} replicates, but {len(replicates)} follow; the file may be "
            "cut off. If that is meant, change the number on the first line",
            path,
        )
    size = int(promised[1]) if promised else max(len(replicate.rows) for replicate in replicates)
    if size > MAX_HAPLOTYPES:
        raise LimitError(f"there are {size:,} haplotypes, and the limit is {MAX_HAPLOTYPES:,}", path)
    return MsOutput(
        size, _sample_sizes(command, size, path), [_alleles(each, size, path) for each in replicates]
    )


def _replicates(lines: Iterator[tuple[int, str]], start: int, path: FilePath) -> Iterator[_Replicate]:
    sites: int | None = None
    rows: list[str] = []
    for number, text in lines:
        if text.startswith("//"):
            yield _finished(start, sites, rows, path)
            start, sites, rows = number, None, []
        elif found := _SEGSITES.match(text):
            sites = int(found[1])
        elif not text or text.lower().startswith(_OTHER_LINES):
            continue
        elif sites is not None and len(text) == sites and not text.strip("01"):
            rows.append(text)
        else:
            expected = "'segsites: N'" if sites is None else f"a haplotype of {sites} zeros and ones"
            raise InputError(
                f"expected {expected}; the file may be cut off. Give each run of ms as a file of its own",
                path,
                number,
            )
    yield _finished(start, sites, rows, path)


def _finished(line: int, sites: int | None, rows: list[str], path: FilePath) -> _Replicate:
    if sites is None:
        raise InputError("this replicate has no 'segsites:' line; run ms with -t or -s", path, line)
    return _Replicate(line, sites, rows)


def _alleles(replicate: _Replicate, size: int, path: FilePath) -> NDArray[np.int8]:
    if replicate.sites and (len(replicate.rows) != size or not size):
        raise InputError(
            f"this replicate has {len(replicate.rows)} haplotypes, not {size or 'two or more'}; "
            "the file may be cut off",
            path,
            replicate.line,
        )
    digits = np.frombuffer("".join(replicate.rows).encode(), dtype=np.int8) - ord("0")
    return digits.reshape(size, replicate.sites).T.copy()


def _sample_sizes(command: str, size: int, path: FilePath) -> list[int] | None:
    islands = _ISLANDS.search(command)
    if islands is None:
        return None
    sizes = [int(word) for word in islands[2].split()[: int(islands[1])]]
    if sum(sizes) != size:
        raise InputError(
            f"the sample sizes after -I add up to {sum(sizes)}, not {size}; mend the command", path
        )
    return sizes
