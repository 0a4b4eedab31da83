"""The joint frequency spectra of all pairs of populations, by block."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.models.joint_spectrum import JointSpectrum

DEALT_BLOCKS = 256


@dataclass(frozen=True, eq=False)
class PairSpectra:
    populations: tuple[str, ...]
    copies: tuple[int, ...]
    """Each SNP is spread over all the subsamples of so many copies of a population."""
    counts: np.ndarray
    """Shaped (blocks, rows, rows). A population has a row for each number of ALT copies, from 0 up."""
    exposure: Floats
    """Each block's share of the sites."""
    kept: Floats
    """The share of the sites at which a pair has enough copies, shaped (populations, populations)."""
    num_snps: int
    least_minor_copies: int = 1
    """Cells with fewer copies of the rarer allele are not to be trusted."""
    pools: tuple[int, ...] = ()
    """If the subsamples are of reads: the gene copies that each population's were drawn from."""
    sites: float | None = None
    """The callable sites, less a share for the SNPs that were set aside."""

    @functools.cached_property
    def _rows(self) -> list[slice]:
        return row_slices(self.copies)

    def of_pair(self, first: int, second: int) -> Floats:
        """Shaped (blocks, the first's copies + 1, the second's copies + 1)."""
        return self.counts[:, self._rows[first], self._rows[second]].astype(float)

    @functools.cached_property
    def differences(self) -> Floats:
        """The mean number between a copy from each of two populations, or two of one; NaN if it has one."""
        size, copies = len(self.copies), np.array(self.copies)
        alt = np.concatenate([np.arange(each + 1) / each for each in self.copies])
        member = np.repeat(np.eye(size), copies + 1, axis=0)
        one_way = (member.T * alt) @ self.counts.sum(axis=0, dtype=float) @ (member.T * (1 - alt)).T
        differences = (one_way + one_way.T) / np.where(self.kept > 0, self.kept, np.nan)
        np.fill_diagonal(
            differences, differences.diagonal() * copies / np.where(copies > 1, copies - 1, np.nan)
        )
        return differences


def row_slices(copies: Sequence[int]) -> list[slice]:
    ends = np.cumsum(np.add(copies, 1)).tolist()
    return list(map(slice, [0, *ends], ends))


def subsample(alt: Integers, called: Integers, copies: int) -> Floats:
    """The hypergeometric chance of each number of ALT among so many copies; all 0 if too few are called."""
    # Many SNPs have the same counts.
    base = int(called.max(initial=0)) + 1
    distinct, which = np.unique(called.astype(np.int64) * base + alt, return_inverse=True)
    called, alt = np.divmod(distinct, base)
    drawn = np.arange(copies + 1)
    ways = np.array([math.comb(copies, each) for each in range(copies + 1)])

    def falling(top: Integers) -> Floats:
        factors = np.maximum(top[:, None] - drawn[:-1], 0) / np.maximum(called, 1)[:, None]
        return np.column_stack((np.ones(len(top)), factors.cumprod(axis=1)))

    chances = ways * falling(alt) * falling(called - alt)[:, ::-1]
    chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1e-300)
    return chances[which]


def of_joint_spectra(given: Sequence[JointSpectrum], names: Sequence[str], most_copies: int) -> PairSpectra:
    """Each pair comes from the first spectrum that has it.

    A spectrum has no blocks, so it is dealt out to some as if its SNPs were unlinked. Spectra that share a
    population share its SNPs too, and so are given as much more noise.
    """
    sizes = [dict(zip(each.populations, each.counts.shape, strict=True)) for each in given]
    copies = tuple(min(most_copies, *(each[name] - 1 for each in sizes if name in each)) for name in names)
    rows, generator = row_slices(copies), np.random.default_rng(0)
    counts = np.zeros((DEALT_BLOCKS, rows[-1].stop, rows[-1].stop), dtype=np.float32)
    sites = max(each.sites or 0 for each in given) if all(each.sites for each in given) else None
    kept, overlap = (
        np.zeros((len(names), len(names))),
        max(sum(name in each for each in sizes) for name in names),
    )
    for spectrum in reversed(given):
        own = [number for number, name in enumerate(names) if name in spectrum.populations]
        cells = np.nonzero(spectrum.counts)
        alt = dict(zip(spectrum.populations, cells, strict=True))
        called = dict(zip(spectrum.populations, np.subtract(spectrum.counts.shape, 1), strict=True))
        spread = np.hstack(
            [
                subsample(alt[names[each]], np.full(len(cells[0]), called[names[each]]), copies[each])
                for each in own
            ]
        )
        place = np.ix_(*[np.r_[tuple(rows[each] for each in own)]] * 2)
        share = spectrum.counts[cells] / DEALT_BLOCKS
        for block in range(0, DEALT_BLOCKS, 2):
            noise = np.sqrt(overlap * share) * generator.standard_normal(len(share))
            counts[block][place], counts[block + 1][place] = (
                (spread.T * each) @ spread for each in (share + noise, share - noise)
            )
        kept[np.ix_(own, own)] = spectrum.sites / sites if sites and spectrum.sites else 1
    num_snps = round(max(each.counts.sum() for each in given))
    least = max(each.least_minor_copies for each in given)
    return PairSpectra(
        tuple(names),
        copies,
        counts,
        np.full(DEALT_BLOCKS, 1 / DEALT_BLOCKS),
        kept,
        num_snps,
        least,
        sites=sites,
    )
