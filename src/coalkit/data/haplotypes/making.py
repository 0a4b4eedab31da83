"""The haplotypes of a stretch of the store, as a locus."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Booleans, Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.haplotypes.locus import Locus, polarise_by_major_allele
from coalkit.data.haplotypes.windows import Window, by_contig
from coalkit.data.sites import MISSING
from coalkit.errors import LimitError
from coalkit.formats.genotypes.calls import (
    ABSENT_COPY,
    FIRST_ALLELE,
    UNPLACED_COPY,
    Calls,
    Copies,
    contig_runs,
    join_calls,
)
from coalkit.formats.tables.bed import contig_key

MOST_CALLS = 2**30
"""In all the loci, which are held in memory at a byte for each copy."""
_LAYERS = ("ancestral", "phase", "phase_sets")


def make_loci(snps: SnpData, windows: Sequence[Window], account: Account) -> list[Locus]:
    """The windows must not overlap."""
    ranges = _rows_in(snps, windows)
    if sum(len(rows) for own in ranges for rows in own) * len(snps.samples) > MOST_CALLS:
        raise LimitError(
            "the loci's genotypes exceed the limit of 2 GB; use fewer or shorter loci (--max-loci), or fewer "
            "samples (--individuals)"
        )
    maker, loci = _LocusMaker(snps, account), {}
    # In the store's order, each batch is unpacked once.
    order = sorted(range(len(windows)), key=lambda number: [rows.start for rows in ranges[number]])
    parts = snps.calls([rows for number in order for rows in ranges[number]], _LAYERS)
    for number in order:
        loci[number] = maker.make(windows[number], list(itertools.islice(parts, len(ranges[number]))))
    return [loci[number] for number in range(len(windows))]


def _rows_in(snps: SnpData, windows: Sequence[Window]) -> list[list[range]]:
    """The runs of each window's SNPs in the store."""
    ranges: list[list[range]] = [[] for _ in windows]
    places, done = by_contig(windows), 0
    for contigs, positions in snps.genotypes.store.places():
        for contig, rows in contig_runs(contigs):
            numbers, bounds = places[contig_key(contig)]
            own = range(done + rows.start, done + rows.stop)
            for place, run in contig_runs(bounds.ravel().searchsorted(positions[rows], side="right")):
                # Starts and ends alternate, so an odd place is inside a window.
                if place % 2:
                    ranges[numbers[place // 2]].append(own[run])
        done += len(positions)
    return ranges


class _LocusMaker:
    def __init__(self, snps: SnpData, account: Account) -> None:
        self._snps, self._account = snps, account
        self._options = snps.genotypes.options
        self._are_sequences = snps.genotypes.kind.holds_sequences
        self._layout = functools.cache(self._find_layout)

    def make(self, window: Window, parts: list[Calls]) -> Locus:
        # A locus without SNPs has the haplotypes that any other has.
        calls = join_calls(parts or list(self._snps.calls([range(1)], _LAYERS)))
        codes = _by_copy(calls)
        is_present = (codes != ABSENT_COPY).any(axis=0)
        calls, codes = (calls, codes) if parts else (calls.take(slice(0)), codes[:0])
        self._hide_other_phase_sets(calls, codes, self._count_calls(calls, codes))
        is_placed = codes >= FIRST_ALLELE
        is_kept = is_present & (2 * is_placed.sum(axis=0) >= is_placed.any(axis=(1, 2)).sum())
        self._account.count(LeftOut.GAPPY_HAPLOTYPES, np.count_nonzero(is_present & ~is_kept))
        assert calls.ancestral is not None
        ancestral = calls.ancestral * (self._options.ancestral == "auto")
        alleles = (codes[:, is_kept] ^ (ancestral == 2)[:, None]).view(np.int8) - FIRST_ALLELE
        np.maximum(alleles, MISSING, out=alleles)
        varies = (alleles == 0).any(axis=1) & (alleles == 1).any(axis=1)
        self._account.count(LeftOut.INVARIANT, np.count_nonzero(~varies))
        sites = np.flatnonzero(varies)[np.argsort(calls.position[varies], kind="stable")]
        population, names = self._layout(is_kept.shape[1], is_kept.tobytes())
        name = window.name or f"{window.contig}:{window.start + 1}-{window.end}"
        place = (None,) * 4 if self._are_sequences else (*window[:3], calls.position[sites])
        locus = Locus(name, population, names, alleles[sites], ancestral[sites] > 0, *place)
        return polarise_by_major_allele(locus) if self._options.ancestral == "major" else locus

    def _count_calls(self, calls: Calls, codes: Copies) -> Booleans:
        """Return which are phased heterozygotes."""
        ploidy = sum((codes[:, :, copy] != ABSENT_COPY).view(np.uint8) for copy in range(codes.shape[2]))
        is_missing = calls.copies < ploidy
        self._account.count(Count.MISSING_CALLS, np.count_nonzero(is_missing))
        is_heterozygous = calls.is_heterozygous() & (ploidy > 1) & ~is_missing
        is_unphased = is_heterozygous & (codes[:, :, 0] == UNPLACED_COPY)
        if not self._are_sequences:
            self._account.count(Count.HAPLOID_CALLS, np.count_nonzero((ploidy == 1) & ~is_missing))
            self._account.count(Count.HETEROZYGOUS, np.count_nonzero(is_heterozygous))
            self._account.count(Count.UNPHASED, np.count_nonzero(is_unphased))
        return is_heterozygous & ~is_unphased

    def _hide_other_phase_sets(self, calls: Calls, codes: Copies, is_phased: Booleans) -> None:
        """Phase holds only within a set, so each sample keeps the set with most of its phased calls."""
        if (sets := calls.phase_sets) is None:
            return
        highest = sets.max(axis=0, where=is_phased, initial=0)
        for sample in np.flatnonzero((is_phased & (sets != highest)).any(axis=0)):
            labels, sizes = np.unique(sets[is_phased[:, sample], sample], return_counts=True)
            is_outside = is_phased[:, sample] & (sets[:, sample] != labels[sizes.argmax()])
            codes[is_outside, sample] = np.minimum(codes[is_outside, sample], UNPLACED_COPY)
            self._account.count(Count.OTHER_PHASE_SET, np.count_nonzero(is_outside))

    def _find_layout(self, ploidy: int, is_kept: bytes) -> tuple[Integers, tuple[str, ...]]:
        """Populations and names of the haplotypes, shared among the loci that have the same ones."""
        sample, copy = np.divmod(np.flatnonzero(np.frombuffer(is_kept, dtype=bool)), ploidy)
        names = np.array(self._snps.samples, dtype=object)[sample]
        if not self._are_sequences:
            names += [f"_{number + 1}" for number in copy.tolist()]
        return self._snps.population[sample], tuple(names)


def _by_copy(calls: Calls) -> Copies:
    """The codes of `Calls.phase`, shaped (SNPs, samples, ploidy)."""
    assert calls.phase is not None
    ploidy = max((int(calls.phase.max()).bit_length() + 1) // 2, 1)
    return np.stack([(calls.phase >> 2 * copy & 3).astype(np.uint8) for copy in range(ploidy)], axis=2)
