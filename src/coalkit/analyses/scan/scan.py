"""Where in the genome do populations differ, or share, more than usual?"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coalkit.analyses.fstats.choosing import given_tests
from coalkit.analyses.fstats.reading import checked_fields, describe_use, options_with, read_reviewed
from coalkit.analyses.scan.outliers import find_outliers
from coalkit.analyses.scan.result import Region, Scan, Window
from coalkit.analyses.scan.sums import Sums, sum_stretches
from coalkit.analyses.scan.windows import Genome, Windows, windows_of_bases, windows_of_snps
from coalkit.arrays import Floats, Integers
from coalkit.data.checks.review import Review, skipped_checks
from coalkit.data.inputs import Paths
from coalkit.data.options import InputOptions, Panel
from coalkit.errors import InputError
from coalkit.formats.names import as_names
from coalkit.runtime.parallel import start_workers

CELL_SNPS = 32
"""Regions are made of cells of so many SNPs, which keeps them the same for any windows."""
MOST_CELL_VALUES = 4 * 10**6
"""Cells times pairs of populations. Past that the cells grow, to bound the memory."""


def scan(
    inputs: Paths,
    *,
    window: int | None = None,
    window_snps: int | None = None,
    test: Sequence[str] | str | None = None,
    error_rate: float = 0.05,
    populations: Panel | None = None,
    options: InputOptions | None = None,
    skip_checks: Sequence[str] | str | None = None,
    threads: int | None = None,
) -> Scan:
    """Diversity, dxy and Fst in windows of `window` bases or `window_snps` SNPs, and the odd regions.

    With `test`, which names P1, P2, P3 and an outgroup, the windows also have fd and fdM, and the regions
    are those where P3 shares too much with P2 or P1. Without it, they are those where a pair's Fst is too
    high. `error_rate` is the chance of any false region in the whole genome. The other arguments are as
    for `fstats`, but no region is set aside for being odd.
    """
    named = None if test is None else as_names(test.replace(";", ",") if isinstance(test, str) else test)
    _check_request(window, window_snps, named, error_rate)
    options, skipped = options_with(options, populations, named or []), skipped_checks(skip_checks)
    with start_workers(threads) as workers:
        review = read_reviewed(inputs, options, skipped | {"regions"}, workers, "scans", needs_pairs=False)
        names, genome = review.snps.populations, Genome(review.snps.genotypes)
        quartet = given_tests([named], names, 4)[0] if named else ()
        pairs = tuple(itertools.combinations(names, 2))
        if window_snps is not None:
            windows = windows_of_snps(genome, int(window_snps), len(pairs))
        else:
            window = int(window or genome.usual_window())
            windows = windows_of_bases(genome, window, len(pairs))
        cells = genome.cut(max(CELL_SNPS, len(genome.snps) * len(pairs) // MOST_CELL_VALUES))
        # One pass sums the stretches that both the windows and the cells are made of.
        starts = np.union1d(windows.starts, cells)
        sums = sum_stretches(review.snps, genome, starts, quartet, workers)
    rows = _windows(genome, windows, sums.joined(starts.searchsorted(windows.starts)), bool(quartet))
    tested = tuple(names[each] for each in quartet)
    tracks = _tracks(sums.joined(starts.searchsorted(cells)), pairs, tested)
    # Short loci are in no order, so a run of them is no region.
    regions = None if review.snps.blocks.are_loci else _regions(genome, cells, tracks, error_rate)
    num_snps = round(sums.snps.sum())
    describe_use(review, num_snps, f"{len(rows):,} windows")
    _warn_of_scale(review, genome)
    return Scan(
        **checked_fields(review, num_snps),
        windows=rows,
        regions=tuple(regions or ()),
        pairs=pairs,
        test=tested or None,
        window=window,
        per="callable site" if genome.knows_callable else "base",
        error_rate=error_rate,
        answer=_answer(regions, tracks, error_rate),
    )


def _check_request(
    window: int | None, window_snps: int | None, test: list[str] | None, error_rate: float
) -> None:
    if window is not None and window_snps is not None:
        raise InputError("give either --window or --window-snps")
    if any(
        size is not None and not (1 <= size < 10**12 and size == int(size)) for size in (window, window_snps)
    ):
        raise InputError("a window needs a whole number of bases or SNPs, from 1 to under 1e12")
    if test is not None and len(test) != 4:
        raise InputError(f"--test takes four populations, as in P1,P2,P3,OUTGROUP, and not {len(test)}")
    if not 0 < error_rate < 1:
        raise InputError(f"--error-rate must lie between 0 and 1, not {error_rate}")


def _warn_of_scale(review: Review, genome: Genome) -> None:
    if not genome.knows_callable:
        review.account.warn(
            "The callable sites are unknown, so diversity and dxy are per base, and are too low wherever "
            "SNPs were missed or filtered out. Give --callable, or a VCF with its invariant sites."
        )
    if review.snps.treatment.drops_sites:
        review.account.warn("Diversity and dxy leave out the SNPs that the checks set aside.")


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _windows(genome: Genome, windows: Windows, sums: Sums, has_test: bool) -> tuple[Window, ...]:
    """Those that have sites."""
    sites = genome.sites_before(windows.ends) - genome.sites_before(windows.starts)

    def per_site(own: Floats) -> Floats:
        # A population is taken to be called at the same share of the sites as of the SNPs.
        mean = np.where(sums.snps[:, None] > 0, _ratio(own[:, :, 1], own[:, :, 0]), 0)
        return mean * _ratio(sums.snps, sites.astype(float))[:, None]

    tables = (
        per_site(sums.within),
        per_site(sums.between),
        _ratio(sums.between[:, :, 2], sums.between[:, :, 3]),
    )
    columns: list[Any] = [
        *genome.located(windows.starts, windows.ends),
        sums.snps.astype(int).tolist(),
        sites.tolist(),
        *(map(tuple, table.tolist()) for table in tables),
        *(_ratio(sums.test[:, 0], sums.test[:, 1:].T).tolist() if has_test else []),
    ]
    return tuple(itertools.compress(map(Window, *columns), sites > 0))


class _Track(NamedTuple):
    """A statistic whose high values are looked for, as sums by cell."""

    statistic: str
    populations: tuple[str, ...]
    numerator: Floats
    denominator: Floats
    sign: int = 1


def _tracks(cells: Sums, pairs: Sequence[tuple[str, str]], test: tuple[str, ...]) -> list[_Track]:
    if not test:
        return [_Track("fst", pair, *cells.between[:, place, 2:].T) for place, pair in enumerate(pairs)]
    excess, _, denominator = cells.test.T
    return [
        _Track("fdm", (test[1], test[2]), excess, denominator),
        _Track("fdm", (test[0], test[2]), -excess, denominator, sign=-1),
    ]


def _regions(
    genome: Genome, cells: Integers, tracks: Sequence[_Track], error_rate: float
) -> list[Region] | None:
    """None if no track is long enough to tell. The tracks share the error."""
    contig, found, can_tell = genome.contig_numbers(cells), [], False
    ends = genome.snps[np.append(genome.snps.searchsorted(cells[1:]), len(genome.snps)) - 1] + 1
    for statistic, populations, numerator, denominator, sign in tracks:
        outliers = find_outliers(numerator, denominator, contig, error_rate / len(tracks))
        can_tell |= outliers is not None
        for first, last, value, background, chance in outliers or ():
            (name,), (start,), (end,) = genome.located(cells[[first]], ends[[last]])
            numbers = sign * value, sign * background, chance * len(tracks)
            found.append((first, last, Region(name, start, end, statistic, populations, *numbers)))
    return _apart(found, len(cells)) if can_tell else None


def _apart(found: Sequence[tuple[int, int, Region]], num_cells: int) -> list[Region]:
    """Of regions that share cells, the surest stands for all. The result is in order along the genome."""
    kept: dict[int, Region] = {}
    owner = np.full(num_cells, -1)
    for first, last, region in sorted(found, key=lambda each: each[2].p_value):
        if (surer := owner[first : last + 1].max()) < 0:
            owner[first : last + 1], kept[first] = first, region
        elif region.populations not in (kept[surer].populations, *kept[surer].also):
            kept[surer] = dataclasses.replace(kept[surer], also=(*kept[surer].also, region.populations))
    return [kept[first] for first in sorted(kept)]


def _answer(regions: Sequence[Region] | None, tracks: Sequence[_Track], error_rate: float) -> str:
    if not tracks:
        return "Regions are not looked for, since that takes two populations."
    if regions is None:
        return "The contigs have too few SNPs to tell whether any region stands out."
    count = {0: "No region stands", 1: "1 region stands"}.get(len(regions), f"{len(regions):,} regions stand")
    what = "fdM" if tracks[0].statistic == "fdm" else "the Fst of a pair"
    return f"{count} out in {what}, at an error rate of {100 * error_rate:g}% for the whole genome."
