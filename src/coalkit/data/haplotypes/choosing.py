"""Chooses the stretches of a genome that become loci."""

import math
from typing import NamedTuple

import numpy as np

from coalkit.account import Account
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.haplotypes import windows as rules
from coalkit.data.haplotypes.making import make_loci
from coalkit.data.haplotypes.quality import FEW_INFORMATIVE_SITES, PROBED_LOCI, LocusQuality, measure_quality
from coalkit.data.haplotypes.windows import Window
from coalkit.errors import InputError, some_of
from coalkit.formats.tables.bed import Interval, contig_key, read_bed
from coalkit.formats.tables.genetic_map import ANY_CONTIG, read_genetic_map
from coalkit.formats.text import FilePath
from coalkit.statistics.resampling import evenly

MOST_GIVEN_LOCI = 50_000
TOLERATED_CONFLICTS = 0.2
"""Reached at 4Nr of 2 to 5 a locus, which simulations show to be harmless."""
RECORDS_THAT_IMPLY_A_GAP = 10
"""Where other loci have this many records, one with none is more likely uncovered than invariant."""


class ChosenWindows(NamedTuple):
    windows: list[Window]
    pool: list[Window]
    """What the windows were chosen from, before any limit on rate or spacing."""
    spacing: int | None = None
    passed_over: int = 0
    """The windows of a long genome that were never in the pool."""


def choose_windows(snps: SnpData, account: Account) -> ChosenWindows:
    chooser, options = _WindowChooser(snps, account), snps.genotypes.options
    is_open = options.locus_rule == "auto" and options.locus_length is None and options.spacing is None
    if options.loci is not None:
        return chooser.from_bed(options.loci)
    if options.locus_rule == "paper":
        return chooser.by_papers_rule()
    if options.locus_rule == "contigs" or (is_open and snps.genotypes.contigs_are_loci):
        return chooser.contigs()
    return chooser.spaced_windows()


class _WindowChooser:
    def __init__(self, snps: SnpData, account: Account) -> None:
        self._snps, self._account = snps, account
        self._genotypes, self._options = snps.genotypes, snps.genotypes.options
        self._contigs = list(self._genotypes.contig_ends)
        self._map = None
        if (path := self._options.genetic_map) is not None:
            self._map = read_genetic_map(path, [*self._genotypes.contig_lengths, *self._contigs])
            if ANY_CONTIG in self._map.markers and len(set(map(contig_key, self._contigs))) > 1:
                raise InputError(
                    "the map has no column of contigs, but the VCF has several contigs; join the maps of all "
                    "chromosomes under the header: pos chr cM",
                    path,
                )

    def _rate(self, contig: str, start: int, end: int) -> float:
        return 0.0 if self._map is None else self._map.rate(contig, start, end)

    def spaced_windows(self) -> ChosenWindows:
        """As long as can be while few sites conflict, but long enough to hold some."""
        length, *shorter = [self._options.locus_length] if self._options.locus_length else rules.LENGTHS
        chosen = self._of_length(length)
        quality = self._quality(chosen) if shorter else None
        for following in shorter:
            if quality is None or quality.conflicting_share <= TOLERATED_CONFLICTS:
                break
            trial = self._of_length(following)
            quality = self._quality(trial)
            if quality.informative_per_locus < FEW_INFORMATIVE_SITES:
                break
            length, chosen = following, trial
        windows = rules.coldest(chosen.windows, self._options.max_loci or rules.DEFAULT_MAX_LOCI)
        unmapped = sum(each.rate == math.inf for each in chosen.pool)
        count = self._account.count
        count(Count.WINDOWS_PASSED_OVER, chosen.passed_over)
        count(Count.WINDOWS_CONSIDERED, len(chosen.pool))
        count(LeftOut.UNMAPPED_WINDOWS, unmapped)
        count(Count.LOCUS_LENGTH, length)
        count(Count.SPACING, chosen.spacing or 0)
        count(LeftOut.PAST_MAX_LOCI, len(chosen.windows) - len(windows))
        if (share := unmapped / len(chosen.pool)) > 1 - rules.COLD_SHARE:
            self._account.warn(
                f"The genetic map does not reach {share:.0%} of the windows, which are left out. "
                "Check that it has every contig, and the VCF's genome build."
            )
        return chosen._replace(windows=windows)

    def _of_length(self, length: int) -> ChosenWindows:
        options, covered = self._options, self._genotypes.covered
        gap = max(rules.STEPS_IN_A_GAP * rules.median_step(covered()), length / 2)
        most = max(3 * (options.max_loci or 0), 2 * rules.DEFAULT_MAX_LOCI)
        pool, passed_over = rules.candidates(rules.without_gaps(covered(), gap), length, most, self._rate)
        cold = self._cold(pool)
        if options.spacing is not None:
            return ChosenWindows(rules.spaced(cold, options.spacing), pool, options.spacing, passed_over)
        spacing, windows = rules.widest_spacing(cold, length, options.max_loci or rules.ENOUGH_LOCI)
        return ChosenWindows(windows, pool, spacing, passed_over)

    def _quality(self, chosen: ChosenWindows) -> LocusQuality:
        return measure_quality(make_loci(self._snps, evenly(chosen.windows, PROBED_LOCI), Account()))

    def _cold(self, pool: list[Window]) -> list[Window]:
        max_rate = self._options.max_rate
        if windows := rules.cold(pool, max_rate):
            return windows
        lowest = min(window.rate for window in pool)
        if lowest < math.inf:
            raise InputError(
                f"no locus is as cold as --max-rate {max_rate:g}; the coldest has {lowest:g} cM/Mb"
            )
        raise InputError(
            f"the map reaches none of the VCF's loci, which lie on {some_of(self._contigs)}; "
            "check its contigs and genome build",
            self._options.genetic_map,
        )

    def contigs(self) -> ChosenWindows:
        """Each contig that has a record."""
        whole = [Interval(contig, 0, end, contig) for contig, end in self._genotypes.contig_ends.items()]
        return self._given(self._first(whole))

    def from_bed(self, path: FilePath) -> ChosenWindows:
        listed = read_bed(path, self._account)
        intervals = rules.without_overlaps(listed)
        if overlapping := len(listed) - len(intervals):
            self._account.count(LeftOut.OVERLAPPING_LOCI, overlapping)
            self._account.warn(f"{overlapping:,} loci of {path} overlap earlier ones, and are left out.")
        intervals = self._first(intervals)
        records = rules.covered_bases(self._genotypes.covered(), intervals)
        if not records.any():
            raise InputError(
                f"no locus holds a record of the VCF (contigs: {some_of(self._contigs)}); "
                "check the contig names and the genome build",
                path,
            )
        is_sparse = np.mean(records[records > 0]) < RECORDS_THAT_IMPLY_A_GAP
        spelling = {contig_key(contig): contig for contig in self._contigs}
        kept = [
            Interval(spelling[contig_key(contig)], start, end, "" if name == "." else name)
            for (contig, start, end, name), count in zip(intervals, records, strict=True)
            if count or (is_sparse and contig_key(contig) in spelling)
        ]
        if uncovered := len(intervals) - len(kept):
            self._account.count(LeftOut.UNCOVERED_LOCI, uncovered)
            self._account.warn(f"{uncovered:,} loci of {path} hold no record of the VCF, and are left out.")
        return self._given(kept)

    def by_papers_rule(self) -> ChosenWindows:
        options = self._options
        assert self._map is not None
        length = options.locus_length or rules.PAPER_LENGTH
        rate = rules.PAPER_RATE if options.max_rate is None else options.max_rate
        spacing = rules.PAPER_SPACING if options.spacing is None else options.spacing
        cold = [
            each for contig in self._contigs for each in rules.cold_stretches(self._map, contig, length, rate)
        ]
        records = rules.covered_bases(self._genotypes.covered(), cold)
        if not (pool := [self._window(each) for each, count in zip(cold, records, strict=True) if count]):
            raise InputError(
                f"the VCF covers no stretch of {length:,} bases that stays within {rate:g} cM/Mb; "
                "raise --max-rate, or leave out --locus-rule"
            )
        windows = rules.spaced(pool, spacing)
        return ChosenWindows(rules.coldest(windows, options.max_loci or len(windows)), pool, spacing)

    def _window(self, interval: Interval) -> Window:
        contig, start, end, name = interval
        return Window(contig, start, end, self._rate(contig, start, end), name)

    def _given(self, intervals: list[Interval]) -> ChosenWindows:
        pool = list(map(self._window, intervals))
        windows = pool if self._options.max_rate is None else self._cold(pool)
        self._account.count(LeftOut.WARM_LOCI, len(pool) - len(windows))
        return ChosenWindows(windows, pool)

    def _first(self, intervals: list[Interval]) -> list[Interval]:
        kept = intervals[: self._options.max_loci or MOST_GIVEN_LOCI]
        self._account.count(LeftOut.PAST_MAX_LOCI, len(intervals) - len(kept))
        if len(kept) < len(intervals) and self._options.max_loci is None:
            self._account.warn(
                f"Only the first {len(kept):,} of {len(intervals):,} loci are used; see --max-loci."
            )
        return kept
