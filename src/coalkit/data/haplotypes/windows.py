"""Chooses windows of a VCF as loci: short enough to fit a tree, cold, and spaced."""

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from coalkit.formats.genotypes.vcf import Block, Records
from coalkit.formats.tables.bed import Interval, contig_key
from coalkit.formats.tables.genetic_map import GeneticMap

LENGTHS = (10_000, 5_000, 2_000, 1_000, 500, 200, 100)
SPACINGS = (1_000_000, 500_000, 200_000, 100_000, 50_000, 20_000, 10_000, 5_000, 2_000, 1_000, 500, 200)
ENOUGH_LOCI = 200
DEFAULT_MAX_LOCI = 1_000
COLD_SHARE = 0.75
# In median steps between records. Diversity varies along a genome, so this is far into the tail.
STEPS_IN_A_GAP = 40
MAX_KEPT_BYTES = 2**30

PAPER_LENGTH, PAPER_RATE, PAPER_SPACING = 50_000, 0.001, 10_000_000

Item = TypeVar("Item")


class Window(NamedTuple):
    contig: str
    start: int
    end: int
    rate: float
    """In cM/Mb: 0 without a map, and infinite where the map does not reach."""
    records: Records
    """Those of this window, and perhaps of its neighbours."""
    name: str = ""

    def own_records(self) -> Records:
        return self.records.between(self.start, self.end)

    def interval(self) -> Interval:
        return Interval(
            self.contig, self.start, self.end, self.name or f"{self.contig}:{self.start + 1}-{self.end}"
        )


Rate = Callable[[str, int, int], float]


class Candidates:
    """Holds a bounded number of a VCF's windows, from all along it, during one pass.

    Each run of `stride` windows is represented by its best. The stride doubles when too much is held.
    """

    def __init__(self, length: int, capacity: int, rate: Rate) -> None:
        self.length = length
        self.stride, self.num_seen = 1, 0
        self._capacity, self._rate = capacity, rate
        self._best: dict[int, Window] = {}
        self._num_bytes = 0

    def windows(self) -> list[Window]:
        return list(self._best.values())

    def plan(self, contig: str, start: int) -> tuple[float, bool]:
        """Skip the genotypes of a window that cannot beat the best of its run."""
        end, held_window = start + self.length, self._best.get(self.num_seen // self.stride)
        return end, held_window is None or (-self.length, self._rate(contig, start, end)) < self._rank(
            held_window
        )

    def add(self, block: Block) -> None:
        if block.records is not None:
            end = block.last + 1 if block.at_gap else block.first + self.length
            window = Window(
                block.contig, block.first, end, self._rate(block.contig, block.first, end), block.records
            )
            self._offer(self.num_seen // self.stride, window)
        self.num_seen += 1
        while len(self._best) > self._capacity or (self._num_bytes > MAX_KEPT_BYTES and len(self._best) > 1):
            held, self._best, self._num_bytes = self._best, {}, 0
            self.stride *= 2
            for run, window in held.items():
                self._offer(run // 2, window)

    def _offer(self, run: int, window: Window) -> None:
        held_window = self._best.get(run)
        if held_window is None or self._rank(window) < self._rank(held_window):
            self._best[run] = window
            self._num_bytes += window.records.num_bytes() - (
                held_window.records.num_bytes() if held_window else 0
            )

    @staticmethod
    def _rank(window: Window) -> tuple[int, float]:
        return (window.start - window.end if window.rate < math.inf else 0), window.rate


def covered_parts(windows: list[Window], length: int) -> list[Window]:
    """Split windows at gaps too long to be empty by chance, or to be bridged by a locus of `length`."""
    positions = np.concatenate([window.records.positions for window in windows])
    lasts = np.cumsum([len(window.records.positions) for window in windows]) - 1
    following = np.roll(positions, -1)
    # The last step of a window only leads to its end.
    following[lasts] = [window.end for window in windows]
    steps = following - positions
    between_records = np.delete(steps, lasts)
    if not between_records.any():
        return windows
    longest = max(STEPS_IN_A_GAP * float(np.median(between_records[between_records > 0])), length / 2)
    gaps: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for record in np.flatnonzero(steps > longest).tolist():
        gaps[int(lasts.searchsorted(record))].append((int(positions[record]) + 1, int(following[record])))
    parts = []
    for number, window in enumerate(windows):
        for gap_start, gap_end in gaps[number]:
            parts.append(window._replace(end=gap_start))
            window = window._replace(start=gap_end)
        if window.start < window.end:
            parts.append(window)
    return parts


def cut(windows: Iterable[Window], length: int, rate: Rate) -> Iterator[Window]:
    """Cut on a grid that ignores the records, since choosing by them would favour deep gene trees."""
    for contig, first, last, _, records, _ in windows:
        for start in range(first, last, length):
            end = min(start + length, last)
            yield Window(contig, start, end, rate(contig, start, end), records)


def without_stubs(windows: list[Window]) -> list[Window]:
    """Leave out the windows that a gap cut to less than half the usual length."""
    lengths = np.sort([window.end - window.start for window in windows])
    # The median base, since scattered records can make any number of tiny windows.
    usual = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
    return [window for window in windows if 2 * (window.end - window.start) >= usual]


def cold(windows: list[Window], max_rate: float | None) -> list[Window]:
    """The mapped windows up to a rate. By default the warmest quarter, with the hotspots, is left out."""
    mapped = [window for window in windows if window.rate < math.inf]
    if max_rate is None and mapped:
        max_rate = sorted(window.rate for window in mapped)[math.ceil(COLD_SHARE * len(mapped)) - 1]
    return [window for window in mapped if window.rate <= (max_rate or 0)]


def spaced(windows: list[Window], spacing: int) -> list[Window]:
    """Take windows from the coldest up, passing over those within `spacing` of one taken."""
    rates = [window.rate for window in windows]
    order = sorted(range(len(windows)), key=rates.__getitem__)
    return [windows[number] for number in sorted(_apart([window[:3] for window in windows], order, spacing))]


def without_overlaps(intervals: list[Interval]) -> list[Interval]:
    """Leave out each interval that overlaps an earlier one."""
    spans = [(contig_key(contig), start, end) for contig, start, end, _ in intervals]
    return [intervals[number] for number in _apart(spans, range(len(spans)), 0)]


def _apart(spans: list[tuple[str, int, int]], order: Iterable[int], spacing: int) -> Iterator[int]:
    edges: dict[str, list[int]] = defaultdict(list)
    for number in order:
        contig, start, end = spans[number]
        # Starts and ends alternate in this list, so an even place is between two spans.
        known = edges[contig]
        place = bisect.bisect_right(known, start - spacing)
        if place % 2 == 0 and (place == len(known) or known[place] >= end + spacing):
            known[place:place] = start, end
            yield number


def widest_spacing(windows: list[Window], length: int, wanted: int) -> tuple[int, list[Window]]:
    """The widest spacing that leaves the wanted number of loci, but no less than a locus's length."""
    options = [*(spacing for spacing in SPACINGS if spacing > length), length]
    results: dict[int, list[Window]] = {}

    def suffices(spacing: int) -> bool:
        results[spacing] = spaced(windows, spacing)
        return len(results[spacing]) >= wanted

    spacing = options[min(bisect.bisect_left(options, True, key=suffices), len(options) - 1)]
    return spacing, results[spacing]


def coldest(windows: list[Window], number: int) -> list[Window]:
    """At most `number` windows, in their order. Equally cold ones are taken evenly."""
    if len(windows) <= number:
        return windows
    limit = sorted(window.rate for window in windows)[number - 1]
    colder = [place for place, window in enumerate(windows) if window.rate < limit]
    tied = [place for place, window in enumerate(windows) if window.rate == limit]
    return [windows[place] for place in sorted(colder + evenly(tied, number - len(colder)))]


def evenly(items: Sequence[Item], number: int) -> list[Item]:
    """At most `number` items, from all along the sequence."""
    number = min(number, len(items))
    return [items[(2 * step + 1) * len(items) // (2 * number)] for step in range(number)]


def cold_stretches(genetic_map: GeneticMap, contig: str, length: int, max_rate: float) -> list[Interval]:
    """The stretches of at least `length` in which no interval between markers exceeds the rate."""
    markers = genetic_map.of_contig(contig)
    if markers is None:
        return []
    position, distance = markers
    # The margin absorbs the rounding of a rate that is exactly at the limit.
    is_cold = np.diff(distance) <= max_rate * np.diff(position) / 1e6 + 1e-12
    edges = position[np.flatnonzero(np.diff(is_cold, prepend=False, append=False))].astype(int).tolist()
    pairs = zip(edges[::2], edges[1::2], strict=True)
    return [Interval(contig, start, end + 1) for start, end in pairs if end - start >= length]
