"""Chooses windows of a VCF as loci: short enough to fit a tree, cold, and spaced."""

import bisect
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Integers
from coalkit.formats.tables.bed import Interval, contig_key
from coalkit.formats.tables.genetic_map import GeneticMap
from coalkit.statistics.resampling import evenly

LENGTHS = (10_000, 5_000, 2_000, 1_000, 500, 200, 100)
SPACINGS = (1_000_000, 500_000, 200_000, 100_000, 50_000, 20_000, 10_000, 5_000, 2_000, 1_000, 500, 200)
ENOUGH_LOCI = 200
DEFAULT_MAX_LOCI = 1_000
COLD_SHARE = 0.75
STEPS_IN_A_GAP = 40
"""In median steps between records. Diversity varies along a genome, so this is far into the tail."""
RUNS_FOR_A_MEDIAN = 64
RATED_FOR_EACH = 16
"""In a long genome, each candidate is the coldest of this many windows."""

PAPER_LENGTH, PAPER_RATE, PAPER_SPACING = 50_000, 0.001, 10_000_000

Covered = Iterable[tuple[str, Integers]]
"""As `Genotypes.covered` gives it."""
Rate = Callable[[str, int, int], float]


class Window(NamedTuple):
    contig: str
    start: int
    end: int
    rate: float = 0.0
    """In cM/Mb: 0 without a map, and infinite where the map does not reach."""
    name: str = ""


def median_step(covered: Covered) -> float:
    """In bases, from one record to the next; 0 if no contig has two."""
    runs = [edges for _, edges in itertools.islice(covered, RUNS_FOR_A_MEDIAN)]
    between = np.concatenate([edges[1:, 0] - edges[:-1, 1] + 1 for edges in runs])
    within = sum(int((np.diff(edges) - 1).sum()) for edges in runs)
    steps = np.sort(between[between > 0])
    return float(steps[(len(steps) - within) // 2]) if len(steps) > within else float(within > 0)


def without_gaps(covered: Covered, gap: float) -> list[Interval]:
    """The stretches in which no more than `gap` bases in a row lack a record."""

    def joined(edges: Integers) -> Integers:
        starts, ends = np.sort(edges, axis=0).T
        is_first = np.append(True, starts[1:] - ends[:-1] > gap)
        return np.column_stack((starts[is_first], ends[np.roll(is_first, -1)]))

    parts = defaultdict(list)
    for contig, edges in covered:
        parts[contig].append(joined(edges))
    return [Interval(contig, *each) for contig in parts for each in joined(np.vstack(parts[contig])).tolist()]


def covered_bases(covered: Covered, intervals: Sequence[Interval]) -> Integers:
    """In each interval: the positions that have a record."""
    total, places = np.zeros(len(intervals), dtype=int), by_contig(intervals)
    for contig, edges in covered:
        numbers, bounds = places[contig_key(contig)]
        for side, sign in zip(np.sort(edges, axis=0).T, (1, -1), strict=True):
            passed = side.searchsorted(bounds)
            total[numbers] += sign * (passed * bounds - np.append(0, side.cumsum())[passed]) @ [-1, 1]
    return total


def by_contig(intervals: Sequence[Interval | Window]) -> dict[str, tuple[Integers, Integers]]:
    """For any contig's key: its intervals' numbers, in order, and their bounds, shaped (intervals, 2)."""
    rows = defaultdict(list)
    for number, interval in enumerate(intervals):
        rows[contig_key(interval.contig)].append((interval.start, interval.end, number))
    tables = {key: np.array(sorted(own)) for key, own in rows.items()}
    nothing = np.empty(0, dtype=int), np.empty((0, 2), dtype=int)
    return defaultdict(lambda: nothing, {key: (table[:, 2], table[:, :2]) for key, table in tables.items()})


def candidates(stretches: list[Interval], length: int, most: int, rate: Rate) -> tuple[list[Window], int]:
    """Up to `most` windows from all along the stretches, and the number that were passed over.

    The grid ignores the SNPs, since choosing by them would favour deep gene trees.
    """
    firsts = np.cumsum([0, *(math.ceil((each.end - each.start) / length) for each in stretches)]).tolist()
    windows = []
    for number in evenly(range(firsts[-1]), RATED_FOR_EACH * most):
        place = bisect.bisect_right(firsts, number) - 1
        contig, first, last, _ = stretches[place]
        start = first + (number - firsts[place]) * length
        end = min(start + length, last)
        windows.append(Window(contig, start, end, rate(contig, start, end)))
    windows = without_stubs(windows)
    stride = math.ceil(len(windows) / most)
    runs = (windows[first : first + stride] for first in range(0, len(windows), stride))
    chosen = [min(run, key=lambda window: window.rate) for run in runs]
    return chosen, (firsts[-1] - len(chosen)) * (stride > 1)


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
    windows_at = functools.cache(functools.partial(spaced, windows))
    first = bisect.bisect_left(options, True, key=lambda spacing: len(windows_at(spacing)) >= wanted)
    spacing = options[min(first, len(options) - 1)]
    return spacing, windows_at(spacing)


def coldest(windows: list[Window], number: int) -> list[Window]:
    """At most `number` windows, in their order. Equally cold ones are taken evenly."""
    if len(windows) <= number:
        return windows
    limit = sorted(window.rate for window in windows)[number - 1]
    colder = [place for place, window in enumerate(windows) if window.rate < limit]
    tied = [place for place, window in enumerate(windows) if window.rate == limit]
    return [windows[place] for place in sorted(colder + evenly(tied, number - len(colder)))]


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
