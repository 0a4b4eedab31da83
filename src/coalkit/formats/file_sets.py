"""What PLINK's and EIGENSOFT's sets of three files share: one stem, and a table of SNPs."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Booleans, Integers
from coalkit.counts import Count, LeftOut
from coalkit.errors import InputError
from coalkit.formats.calls import Calls, Tally, rows_at_once
from coalkit.formats.text import FilePath

BATCHES_IN_A_PART = 16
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


class SnpTable:
    def __init__(self, contigs: Iterable[str], position: Integers, is_snp: Booleans) -> None:
        runs = [(name, sum(1 for _ in run)) for name, run in itertools.groupby(contigs)]
        numbers = {int(name) for name, _ in runs if name.isdecimal()}
        # A number past the human codes shows a species with more autosomes.
        codes = _HUMAN_CODES if numbers <= {*range(27), 90, 91} else {}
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
