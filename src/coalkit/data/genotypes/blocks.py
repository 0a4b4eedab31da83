"""Cuts a run's SNPs into nearly independent blocks: by position, by contig, or else by their order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Integers
from coalkit.data.contigs import LONGEST_LOCUS
from coalkit.data.genotypes.store import Store
from coalkit.formats.genotypes.calls import NO_POSITION

MOST_BLOCKS = 256
FEWEST_BLOCKS = 20
WIDEST_GRID = 20
"""A block ends at a multiple of 2 to this power, about a megabase, unless that leaves too few blocks."""

_NEW_CONTIG = 64


class Blocks(NamedTuple):
    rows: list[range]
    ends: list[tuple[str, str]]
    """The places of each block's first and last SNP."""
    num_contigs: int
    are_loci: bool

    def name(self, first: int, last: int) -> str:
        return f"{self.ends[first][0]} to {self.ends[last][1]}"


def find_blocks(store: Store, most: int = MOST_BLOCKS) -> Blocks:
    """They hold about as many SNPs each."""
    counts, widest, start = np.zeros(_NEW_CONTIG + 1, dtype=np.int64), 0, 0
    for _, position, level in _steps(store):
        counts += np.bincount(level, minlength=len(counts))
        last_start = np.maximum.accumulate(np.where(level == _NEW_CONTIG, np.arange(len(level)), -1))
        origin = np.where(last_start < 0, start, position[last_start])
        widest, start = max(widest, int(np.abs(position - origin).max())), int(origin[-1])
    num_contigs = int(counts[_NEW_CONTIG])
    are_loci = num_contigs > 1 and 0 < widest + (num_contigs == len(store)) <= LONGEST_LOCUS
    pieces = counts[::-1].cumsum()[::-1]
    enough = [level for level in range(WIDEST_GRID + 2) if pieces[level] >= min(FEWEST_BLOCKS, len(store))]
    least = _NEW_CONTIG if are_loci else enough[-1]
    starts, firsts, lasts = [], [], []
    done, share, before = 0, -1, ""
    for contig, position, level in _steps(store):
        rows = np.flatnonzero(level >= least)
        shares = (done + rows) if pieces[least] <= most else (done + rows) * most // len(store)
        for row in rows[np.diff(shares, prepend=share) > 0].tolist():
            starts.append(done + row)
            firsts.append(_place(contig[row], position[row], done + row))
            lasts.append(_place(contig[row - 1], position[row - 1], done + row - 1) if row else before)
        done, share = done + len(level), int(shares.max(initial=share))
        before = _place(contig[-1], position[-1], done - 1)
    ranges = list(map(range, starts, [*starts[1:], done]))
    return Blocks(ranges, list(zip(firsts, [*lasts[1:], before], strict=True)), num_contigs, are_loci)


def _place(contig: str, position: int, row: int) -> str:
    return f"SNP {row + 1}" if position == NO_POSITION else f"{contig}:{position + 1}"


def _steps(store: Store) -> Iterator[tuple[np.ndarray, Integers, Integers]]:
    """Each SNP's contig and position, and the widest grid that parts it from the last, as a power of 2."""
    last_contig, last_position = None, 0
    for contig, position in store.places():
        level = np.frexp(position ^ np.append(last_position, position[:-1]))[1].clip(0, _NEW_CONTIG - 1)
        level[contig != np.append(np.array([last_contig]), contig[:-1])] = _NEW_CONTIG
        yield contig, position, level
        last_contig, last_position = contig[-1], position[-1]
