"""One pass over the SNPs, which spreads each over subsamples and sums the pairs' spectra by block."""

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.data.genotypes.counting import AlleleCounts
from coalkit.data.genotypes.parts import BY_FREQUENCY
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.spectra import PairSpectra, row_slices, subsample
from coalkit.formats.genotypes.calls import NO_POSITION, Calls, DepthSource, rows_at_once
from coalkit.runtime.parallel import Workers, stop_if_cancelled
from coalkit.runtime.progress import status

WINDOW = 10_000
"""A block's share of the sites is taken to be its share of the windows of so many bases that hold a SNP."""
MOST_COUNTS = 5 * 10**7
"""Blocks times rows squared, which bounds the memory."""
COMMON = 0.1
"""Damage and errors hardly touch SNPs whose rarer allele is this frequent."""


def whole_copies(snps: SnpData, calls: Calls) -> AlleleCounts:
    """Of the SNPs that are not set aside. A pool gives its reads."""
    if snps.treatment.parts:
        members = snps.parts_of(calls)
        calls = calls.take(~np.any([members[part] for part in snps.treatment.parts], axis=0))
    if snps.genotypes.tally.depth_source is not DepthSource.POOLS or calls.depths is None:
        return snps.counts(calls)
    reads = np.add.reduceat(calls.depths, snps.starts[:-1], axis=1, dtype=np.int32)
    return AlleleCounts(reads[:, :, 1], reads.sum(axis=2))


def count_spectra(snps: SnpData, most_copies: int, workers: Workers) -> PairSpectra:
    """Its `sites` are the share of the callable sites that the SNPs which were not set aside stand for."""
    pools = _pools(snps)
    called = whole_copies(snps, snps.pilot[0]).copies
    copies = tuple(
        _best_size(each, min(most_copies, pool))
        for each, pool in zip(called.T, pools or [most_copies] * called.shape[1], strict=True)
    )
    unmixing = [_without_errors(size, error) for size, error in zip(copies, _read_errors(snps), strict=True)]
    rows, size, at_once = row_slices(copies), len(copies), rows_at_once(len(snps.samples))
    blocks = snps.blocks.rows
    groups = np.array_split(np.arange(len(blocks)), min(len(blocks), MOST_COUNTS // rows[-1].stop ** 2))
    counts = np.zeros((len(groups), rows[-1].stop, rows[-1].stop), dtype=np.float32)

    def run(group: int) -> tuple[Floats, int, int]:
        cuts = [
            blocks[each][start : start + at_once]
            for each in groups[group]
            for start in range(0, len(blocks[each]), at_once)
        ]
        sums, windows, num_snps = np.zeros((3, size, size)), 0, 0
        for calls in snps.calls(cuts):
            stop_if_cancelled()
            alt, called = whole_copies(snps, calls)
            spread = np.hstack(
                [
                    subsample(alt[:, each], called[:, each], copies[each]) @ unmixing[each]
                    for each in range(size)
                ],
                dtype=np.float32,
            )
            counts[group] += spread.T @ spread
            sums += _pair_sums(alt, called, copies)
            windows, num_snps = windows + _windows(calls), num_snps + int(called.any(axis=1).sum())
        return sums, windows, num_snps

    parts = []
    for part in workers.map_here(run, range(len(groups))):
        parts.append(part)
        status(f"Summing the spectra: {len(parts) / len(groups):.0%} done")
    sums, windows, num_snps = map(np.array, zip(*parts, strict=True))
    together, all_differences, kept_differences = sums.sum(axis=0)
    # The SNPs themselves would overstate the share, since fewer are found where fewer copies are called.
    kept = together / max(num_snps.sum(), 1) * kept_differences / np.maximum(all_differences, 1e-300)
    return PairSpectra(
        snps.populations,
        copies,
        counts,
        windows / windows.sum(),
        kept,
        int(num_snps.sum()),
        pools=pools,
        sites=_share_of_sites(snps, windows.sum()),
    )


def _pools(snps: SnpData) -> tuple[int, ...]:
    if snps.genotypes.tally.depth_source is not DepthSource.POOLS:
        return ()
    ploidy = snps.treatment.models.ploidy * ~snps.treatment.is_left_out
    return tuple(np.add.reduceat(ploidy, snps.starts[:-1]).tolist())


def _best_size(called: Integers, most: int) -> int:
    """A subsample's information grows about as the root of its size, and with the SNPs that have so many."""
    sizes = np.arange(1, most + 1)
    return int(sizes[(np.count_nonzero(called[:, None] >= sizes, axis=0) * np.sqrt(sizes)).argmax()])


def _read_errors(snps: SnpData) -> Floats:
    """The chance that one of a population's copies is a wrong read."""
    models = snps.treatment.models
    is_read = (models.ploidy > 0) & ~snps.treatment.is_left_out
    worth = np.where(is_read, 1, 2 - models.is_one_copy) * ~snps.treatment.is_left_out
    read, every = (np.add.reduceat(each, snps.starts[:-1], dtype=float) for each in (is_read, worth))
    return models.read_error * read / np.maximum(every, 1)


def _without_errors(copies: int, error: float) -> Floats:
    """Undoes, on average, what wrong reads do to a count of ALT."""
    wrong, right = np.polynomial.Polynomial([1 - error, error]), np.polynomial.Polynomial([error, 1 - error])
    seen = np.zeros((copies + 1, copies + 1))
    for alt in range(copies + 1):
        chances = (right**alt * wrong ** (copies - alt)).coef
        seen[alt, : len(chances)] = chances
    return np.linalg.inv(seen).astype(float)


def _pair_sums(alt: Integers, called: Integers, copies: tuple[int, ...]) -> Floats:
    """The SNPs that both have, their differences, and those at the SNPs where both have enough copies."""
    frequency, has_any = alt / np.maximum(called, 1), (called > 0).astype(float)
    one_way = [(frequency * each).T @ ((1 - frequency) * each) for each in (has_any, called >= copies)]
    return np.array([has_any.T @ has_any, *(each + each.T for each in one_way)])


def _windows(calls: Calls) -> int:
    is_new = (np.diff(calls.position // WINDOW) != 0) | (calls.contig[1:] != calls.contig[:-1])
    return 1 + int(np.count_nonzero(is_new | (calls.position[1:] == NO_POSITION)))


def _share_of_sites(snps: SnpData, windows: int) -> float:
    share = windows / (windows + sum(map(_windows, snps.genotypes.store.calls(snps.treatment.regions))))
    if snps.treatment.parts:
        whole = snps.treated(parts=frozenset())
        calls = whole.pilot[0]
        alt, called = (each.sum(axis=1) for each in whole_copies(whole, calls))
        members, is_common = whole.parts_of(calls), np.minimum(alt, called - alt) > COMMON * called
        is_lost = np.any([members[part] for part in snps.treatment.parts - BY_FREQUENCY], axis=0)
        share *= 1 - is_lost[is_common].mean()
    return float(share)
