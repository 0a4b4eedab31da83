"""f-statistics from genotypes."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence

import numpy as np

from coalkit.analyses.fstats import choosing
from coalkit.analyses.fstats.choosing import NUM_POPULATIONS, NamedTests, Test
from coalkit.analyses.fstats.reading import read_snps
from coalkit.analyses.fstats.result import FStatistic, FStatistics
from coalkit.analyses.fstats.sums import PairSums, QuartetSums, RatioSums, SnpFrequencies, TrioSums
from coalkit.arrays import Floats, Integers
from coalkit.counts import Count
from coalkit.data.genotypes.blocks import FEWEST_BLOCKS
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.inputs import Paths
from coalkit.data.options import InputOptions
from coalkit.errors import InputError
from coalkit.formats.names import match_names
from coalkit.formats.text import FilePath
from coalkit.runtime.parallel import Workers, start_workers, stop_if_cancelled
from coalkit.runtime.progress import status
from coalkit.statistics.jackknife import jackknife

_SUMS: dict[int, Callable[[Integers], PairSums | TrioSums | QuartetSums | RatioSums]] = {
    2: PairSums,
    3: TrioSums,
    4: QuartetSums,
    5: RatioSums,
}
_MEANS = ("f2", "f3", "f4")
"""The others are ratios of two sums."""
_VALUES_AT_ONCE = 2**19
_SNPS_AT_ONCE = 2**13

_log = logging.getLogger(__name__)


def fstats(
    inputs: Paths,
    *,
    populations: FilePath | None = None,
    options: InputOptions | None = None,
    outgroup: str | None = None,
    tests: NamedTests | None = None,
    statistics: Sequence[str] | str | None = None,
    threads: int | None = None,
) -> FStatistics:
    """f2, Hudson's Fst, f3, f4, D and f4-ratios, with block-jackknife errors.

    `inputs`, `populations` and `options` are as for `infer`. Every combination of populations is computed,
    unless `tests` lists some, or names a file of them: two populations for f2 and Fst, three for f3 with
    the target first, four for f4 and D, and five for an f4-ratio. An `outgroup` is the last population
    of every quartet, and gives each trio an f4-ratio. `statistics` chooses among "f2", "fst", "f3",
    "f4", "d" and "f4_ratio". Each statistic uses all SNPs at which its own populations are called.
    """
    wanted = choosing.choose_statistics(statistics)
    if tests is not None and outgroup is not None:
        raise InputError("--outgroup does not apply to chosen tests; name the outgroup in each of them")
    named = None if tests is None else choosing.read_tests(tests)
    options = options or InputOptions()
    if populations is not None:
        options = dataclasses.replace(options, populations=populations)
    if outgroup is not None and options.only is not None and not match_names([outgroup], options.only):
        options = dataclasses.replace(options, only=[*options.only, outgroup])
    with start_workers(threads) as workers:
        snps = read_snps(inputs, options, workers)
        names, account = snps.populations, snps.genotypes.account
        last = None if outgroup is None else choosing.number_populations([outgroup], names)[outgroup]
        sizes = {NUM_POPULATIONS[name] for name in wanted}
        if named is not None:
            chosen = {size: choosing.given_tests(named, names, size) for size in sorted(sizes)}
        else:
            # A trio's f4-ratio is arranged by its f4.
            needed = {min(size, 4) for size in sizes if size < 5 or last is not None}
            chosen = {size: choosing.all_tests(len(names), last, size) for size in sorted(needed)}
        if not any(chosen.values()):
            raise InputError(
                "there is nothing to compute: f3 needs three populations, f4 and D need four, and an "
                "f4-ratio needs --outgroup or a test of five"
            )
        num_snps, num_blocks = len(snps.genotypes.store), len(snps.blocks.rows)
        _log.info(f"SNPs: {num_snps:,}, in {num_blocks:,} blocks. Populations: {len(names):,}.")
        found = _estimate(snps, chosen, workers)
        if 5 in sizes and last is not None and "f4" in found:
            f4 = {test: each.value or 0.0 for test, each in zip(chosen[4], found["f4"], strict=True)}
            found |= _estimate(snps, {5: choosing.trio_ratios(f4)}, workers)
    found = {name: found[name] for name in wanted if name in found}
    if num_blocks < FEWEST_BLOCKS:
        account.warn(f"The standard errors are unreliable, because the blocks are only {num_blocks}.")
    if unknown := sum(each.value is None for kind in found.values() for each in kind):
        account.warn(
            f"No SNP can tell {unknown:,} of the statistics. Each needs SNPs that are called in all its "
            "populations, and f2, Fst and the target of f3 need two copies of them."
        )
    return FStatistics(
        **found,
        populations=names,
        outgroup=None if last is None else names[last],
        num_snps=num_snps,
        num_blocks=num_blocks,
        summary={str(what): count for what, count in {**account.counts, Count.SNPS_USED: num_snps}.items()},
        warnings=tuple(account.warnings),
    )


def _estimate(
    snps: SnpData, tests: dict[int, list[Test]], workers: Workers
) -> dict[str, tuple[FStatistic, ...]]:
    """`tests` has a list for each number of populations."""
    sums = {size: _SUMS[size](np.array(each)) for size, each in tests.items() if each}
    step = min(max(_VALUES_AT_ONCE // max(each.width for each in sums.values()), 1), _SNPS_AT_ONCE)

    def of_block(rows: range) -> dict[int, Floats]:
        totals = {size: np.zeros((3, len(tests[size]))) for size in sums}
        for calls in snps.calls([rows[start : start + step] for start in range(0, len(rows), step)]):
            stop_if_cancelled()
            counts = snps.counts(calls)
            frequencies = SnpFrequencies.of(counts.alt, counts.copies)
            for size, summed in sums.items():
                part = summed(frequencies)
                totals[size][: len(part)] += part
        return totals

    blocks = snps.blocks.rows
    by_block = {size: np.zeros((3, len(blocks), len(tests[size]))) for size in sums}
    for block, totals in enumerate(workers.map_here(of_block, blocks)):
        status(f"Summing: {block / len(blocks):.0%} done")
        for size, total in totals.items():
            by_block[size][:, block] = total
    return {
        name: _statistics(snps.populations, tests[size], by_block[size], name in _MEANS)
        for name, size in NUM_POPULATIONS.items()
        if size in sums
    }


def _statistics(
    names: Sequence[str], tests: list[Test], sums: Floats, is_mean: bool
) -> tuple[FStatistic, ...]:
    found = []
    step = _VALUES_AT_ONCE // sums.shape[1]
    for start in range(0, len(tests), step):
        size, numerator, denominator = sums[:, :, start : start + step]
        values, errors = jackknife(numerator, size if is_mean else denominator, size)
        rows = zip(
            tests[start : start + step],
            values.tolist(),
            errors.tolist(),
            size.sum(axis=0).tolist(),
            strict=True,
        )
        for test, value, error, count in rows:
            numbers = value, error, value / error if error else math.nan
            value, error, z = (None if math.isnan(each) else each for each in numbers)
            found.append(FStatistic(tuple(names[each] for each in test), value, error, z, round(count)))
    return tuple(found)
