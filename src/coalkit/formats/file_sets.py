"""What PLINK's and EIGENSOFT's sets of three files share: one stem, and a table of SNPs."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Booleans, Integers
from coalkit.counts import Count, LeftOut
from coalkit.errors import InputError, LimitError
from coalkit.formats.bed import contig_key
from coalkit.formats.calls import Calls, Tally, rows_at_once
from coalkit.formats.names import as_seen
from coalkit.formats.table import Row, read_rows
from coalkit.formats.text import FilePath

MOST_SAMPLES = 1_000_000
MOST_VARIANTS = 200_000_000
BATCHES_IN_A_PART = 16

_NO_BASE = frozenset("ID-*")
# Both programs write these chromosomes of humans as numbers.
_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT", "90": "MT", "91": "XY"}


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


def check_num_variants(count: int, path: FilePath) -> None:
    if count > MOST_VARIANTS:
        raise LimitError(
            f"the set is past the limit of {MOST_VARIANTS:,} variants; give a set for each chromosome", path
        )


def is_snp(first: str, second: str) -> bool:
    """Arrays write an indel's alleles as I and D. A 0 or X stands for an allele that was never seen."""
    return len(first) == len(second) == 1 and first not in _NO_BASE and second not in _NO_BASE


def _human_codes(contigs: set[str]) -> dict[str, str]:
    """None apply if a higher number shows more autosomes, or if X or Y goes by its letter."""
    numbers = {name for name in contigs if name.isdecimal()}
    if numbers - {*map(str, range(27)), "90", "91"} or not {"x", "y"}.isdisjoint(map(contig_key, contigs)):
        return {}
    codes = {name: code for name, code in _HUMAN_CODES.items() if name in numbers}
    if codes:
        logging.getLogger(__name__).info(
            f"Chromosome codes are read as for humans: {', '.join(map(' is '.join, codes.items()))}. "
            "If they are autosomes, use --all-contigs."
        )
    return codes


class SnpTable:
    def __init__(self, contigs: Iterable[str], position: Integers, is_snp: Booleans) -> None:
        runs = [(as_seen(name), sum(1 for _ in run)) for name, run in itertools.groupby(contigs)]
        codes = _human_codes({name for name, _ in runs})
        self.contigs = [codes.get(name, name) for name, _ in runs]
        self._ends = np.cumsum([size for _, size in runs])
        self._position, self._is_snp = position, is_snp

    def __len__(self) -> int:
        return len(self._position)

    def parts(self, num_samples: int) -> list[range]:
        size = BATCHES_IN_A_PART * rows_at_once(num_samples)
        return [range(start, min(start + size, len(self))) for start in range(0, len(self), size)]

    def places(self, start: int, stop: int) -> tuple[NDArray[np.object_], Integers]:
        run = self._ends.searchsorted(np.arange(start, stop), side="right")
        return np.array(self.contigs[run[0] : run[-1] + 1], dtype=object)[run - run[0]], self._position[
            start:stop
        ]

    def snps_of(self, calls: Calls, start: int, tally: Tally, is_multiallelic: Booleans | np.bool_) -> Calls:
        """Of the calls of the rows from `start` on."""
        is_snp = self._is_snp[start : start + len(calls.alt)]
        tally.account.count(Count.RECORDS_READ, len(is_snp))
        tally.account.count(LeftOut.NOT_SNPS, np.count_nonzero(~is_snp & ~is_multiallelic))
        tally.account.count(LeftOut.MULTIALLELIC, np.count_nonzero(is_multiallelic))
        return calls if (kept := is_snp & ~is_multiallelic).all() else calls.take(kept)
