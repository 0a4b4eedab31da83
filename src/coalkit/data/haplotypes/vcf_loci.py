"""Finds the loci of VCF files in one pass."""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from coalkit.account import Account
from coalkit.counts import Count, LeftOut
from coalkit.data.contigs import LONGEST_LOCUS, NO_AUTOSOMES, SexAndOrganelles
from coalkit.data.haplotypes import windows as rules
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.haplotypes.quality import FEW_INFORMATIVE_SITES, PROBED_LOCI, LocusQuality, measure_quality
from coalkit.data.haplotypes.vcf_sites import NOTABLE_UNPHASED_SHARE, LocusMaker, unphased_share
from coalkit.data.haplotypes.windows import Window
from coalkit.data.options import InputOptions
from coalkit.data.samples import choose_samples
from coalkit.errors import InputError, LimitError, some_of
from coalkit.formats.genotypes.vcf import Block, Plan, Records, VcfFile, join_records
from coalkit.formats.tables.bed import MAX_POSITION, Interval, contig_key, read_bed
from coalkit.formats.tables.genetic_map import ANY_CONTIG, HUMAN_X, read_genetic_map
from coalkit.formats.text import FilePath
from coalkit.runtime.progress import status

DEFAULT_MAX_GIVEN_LOCI = 50_000
MAX_GIVEN_BYTES = 2**31
# Reached at 4Nr of 2 to 5 a locus, which simulations show to be harmless.
TOLERATED_CONFLICTS = 0.2
PROBED_RECORDS = 5_000
# Where other loci have this many records, one with none is more likely uncovered than invariant.
RECORDS_THAT_IMPLY_A_GAP = 10
RECORDS_BEFORE_PHASE_CHECK = 200_000


class Choice(NamedTuple):
    windows: list[Window]
    pool: list[Window]
    """What the windows were chosen from, before any limit on rate or spacing."""
    spacing: int | None = None


class VcfSource:
    def __init__(self, paths: Sequence[FilePath], options: InputOptions, account: Account) -> None:
        self._files = [VcfFile(path) for path in paths]
        self._options, self._account = options, account
        names = list(dict.fromkeys(name for file in self._files for name in file.samples))
        self.samples = choose_samples(names, options, account)
        self._columns = [*self.samples.population_of, *self.samples.ancestral]
        for file in self._files:
            if absent := sorted(set(self._columns).difference(file.samples)):
                raise InputError(
                    f"this file lacks {some_of(absent)}, which another has; every VCF must hold all the "
                    "chosen samples, so merge files of different samples first (bcftools merge)",
                    file.path,
                )
        declared = (contig for file in self._files for contig in file.contig_lengths)
        self._map = None if options.genetic_map is None else read_genetic_map(options.genetic_map, declared)
        self._maker = LocusMaker(self.samples, use_ancestral=options.ancestral == "auto")
        self._spans: dict[str, dict[int, tuple[int, int]]] = {}
        self._spellings: dict[str, str] = {}
        self._probed: dict[Interval, tuple[Locus, Account]] = {}

    def choose(self) -> Choice:
        """Read the files, once."""
        options = self._options
        if options.loci is not None:
            return self._given(self._bed_loci(options.loci))
        if options.locus_rule == "paper":
            return self._by_papers_rule()
        if options.locus_rule == "contigs" or self._has_only_short_contigs():
            return self._given(self._contigs())
        return self._windows()

    def loci(self, windows: list[Window]) -> list[Locus]:
        loci = []
        for window in windows:
            locus, account = self._probed.get(window.interval()) or self._make(window)
            self._account.counts.update(account.counts)
            loci.append(locus)
        if (share := unphased_share(self._account)) > NOTABLE_UNPHASED_SHARE:
            self._account.warn(
                f"{share:.0%} of heterozygous calls have no usable phase, and are read as missing. "
                "Phase them to use all sites."
            )
        return loci

    def _make(self, window: Window) -> tuple[Locus, Account]:
        account = Account()
        return self._maker.make(window.interval(), window.own_records(), account), account

    def _rate(self, contig: str, start: int, end: int) -> float:
        return 0.0 if self._map is None else self._map.rate(contig, start, end)

    def _blocks(self, plan: Plan, max_gap: float = math.inf) -> Iterator[Block]:
        skipped, known = 0, (contig for file in self._files for contig in file.contig_lengths)
        is_chosen = self._options.all_contigs or self._options.loci is not None
        is_left_out = cache((() if is_chosen else SexAndOrganelles(known)).__contains__)

        def autosomal(file: VcfFile) -> Iterator[Block]:
            nonlocal skipped
            for block in file.blocks(
                self._columns,
                lambda name, start: (math.inf, False) if is_left_out(name) else plan(name, start),
                max_gap,
            ):
                if is_left_out(block.contig):
                    skipped += block.num_records
                else:
                    yield block

        yield from self._checked(map(autosomal, self._files))
        if skipped and not self._spans:
            self._account.warn(NO_AUTOSOMES)
            yield from self._checked(file.blocks(self._columns, plan, max_gap) for file in self._files)
        elif not self._spans:
            raise InputError("the VCF has no records", self._files[0].path)
        else:
            self._account.count(Count.RECORDS_READ, skipped)
            self._account.count(LeftOut.SEX_OR_ORGANELLE, skipped)

    def _checked(self, by_file: Iterator[Iterator[Block]]) -> Iterator[Block]:
        total, phase_checked = 0, False
        early = Account()
        for number, blocks in enumerate(by_file):
            for block in blocks:
                key = contig_key(block.contig)
                spans = self._spans.setdefault(key, {})
                spans[number] = spans.get(number, (block.first,))[0], block.last
                if len(spans) > 1:
                    self._check_apart(block, number, spans)
                if (total + block.num_records) // 50_000 > total // 50_000:
                    status(f"Reading {block.contig}:{block.last + 1:,}")
                total += block.num_records
                # A long file should not be read to its end only to be refused as unphased.
                if total > RECORDS_BEFORE_PHASE_CHECK and not phase_checked and block.records is not None:
                    self._maker.make(Interval(*block[:3]), block.records, early)
                    if phase_checked := early.counts[Count.HETEROZYGOUS] >= 10_000:
                        unphased_share(early)
                yield block._replace(contig=self._spellings.setdefault(key, block.contig))
        self._account.count(Count.RECORDS_READ, total)
        if self._map is not None and ANY_CONTIG in self._map.markers and len(self._spans) > 1:
            raise InputError(
                "the map has no column of contigs, but the VCF has several contigs; join the maps of all "
                "chromosomes under the header: pos chr cM",
                self._options.genetic_map,
            )
        if self._map is not None and self._map.numbers_x and {HUMAN_X, "x"} <= self._spans.keys():
            raise InputError(
                "the map's contig 23 could be either 23 or X of the VCF; declare the contigs in the VCF's "
                "header, or call it X in the map if it is",
                self._options.genetic_map,
            )

    def _check_apart(self, block: Block, number: int, spans: dict[int, tuple[int, int]]) -> None:
        for other, (first, last) in spans.items():
            if other != number and first <= block.last and spans[number][0] <= last:
                raise InputError(
                    f"its records on contig {block.contig} overlap those of {self._files[other].path}; "
                    "give each stretch once, and give different loci different contig names",
                    self._files[number].path,
                )

    def _windows(self) -> Choice:
        options = self._options
        max_loci = options.max_loci or rules.DEFAULT_MAX_LOCI
        lengths = rules.LENGTHS if options.locus_length is None else (options.locus_length,)
        # Thinning halves what is held, and the warmest windows go later.
        capacity = max(3 * (options.max_loci or 0), 2 * rules.DEFAULT_MAX_LOCI)
        candidates = rules.Candidates(lengths[0], capacity, self._rate)
        for block in self._blocks(candidates.plan, max_gap=candidates.length):
            candidates.add(block)
        held = candidates.windows()
        length, choice = lengths[0], self._choose_at(held, lengths[0])
        quality = self._quality(choice.windows) if len(lengths) > 1 else None
        for shorter in lengths[1:]:
            if quality is None or quality.conflicting_share <= TOLERATED_CONFLICTS:
                break
            trial = self._choose_at(held, shorter)
            quality = self._quality(trial.windows)
            if quality.informative_per_locus >= FEW_INFORMATIVE_SITES:
                length, choice = shorter, trial
            else:
                break
        count = self._account.count
        count(Count.WINDOWS_PASSED_OVER, candidates.num_seen - len(held))
        count(Count.WINDOWS_CONSIDERED, len(choice.pool))
        count(LeftOut.UNMAPPED_WINDOWS, sum(each.rate == math.inf for each in choice.pool))
        count(Count.LOCUS_LENGTH, length)
        count(Count.SPACING, choice.spacing or 0)
        count(LeftOut.PAST_MAX_LOCI, max(len(choice.windows) - max_loci, 0))
        unmapped = sum(each.rate == math.inf for each in choice.pool) / len(choice.pool)
        if unmapped > 1 - rules.COLD_SHARE:
            self._account.warn(
                f"The genetic map does not reach {unmapped:.0%} of the windows, which are left out. "
                "Check that it has every contig, and the VCF's genome build."
            )
        return choice._replace(windows=rules.coldest(choice.windows, max_loci))

    def _choose_at(self, held: list[Window], length: int) -> Choice:
        options = self._options
        pool = rules.without_stubs(list(rules.cut(rules.covered_parts(held, length), length, self._rate)))
        cold = self._cold(pool, options.max_rate)
        if options.spacing is not None:
            return Choice(rules.spaced(cold, options.spacing), pool, options.spacing)
        spacing, windows = rules.widest_spacing(cold, length, options.max_loci or rules.ENOUGH_LOCI)
        return Choice(windows, pool, spacing)

    def _quality(self, windows: list[Window]) -> LocusQuality:
        probed = rules.evenly(windows, PROBED_LOCI)
        num_records = sum(len(each.own_records().sites) for each in probed)
        number = max(len(probed) * PROBED_RECORDS // max(num_records, 1), PROBED_LOCI // 8)
        made = {window.interval(): self._make(window) for window in rules.evenly(probed, number)}
        self._probed |= made
        return measure_quality([locus for locus, _ in made.values()])

    def _cold(self, pool: list[Window], max_rate: float | None) -> list[Window]:
        if windows := rules.cold(pool, max_rate):
            return windows
        lowest = min(window.rate for window in pool)
        if lowest < math.inf:
            raise InputError(
                f"no locus is as cold as --max-rate {max_rate:g}; the coldest has {lowest:g} cM/Mb"
            )
        raise InputError(
            f"the map reaches none of the VCF's loci, which lie on {self._contig_names()}; "
            "check its contigs and genome build",
            self._options.genetic_map,
        )

    def _contig_names(self) -> str:
        return some_of(list(self._spellings.values()))

    def _has_only_short_contigs(self) -> bool:
        options = self._options
        if options.locus_rule != "auto" or options.locus_length is not None or options.spacing is not None:
            return False
        contigs = set[str]()
        for file in self._files:
            declared = [(name, length) for name, length in file.contig_lengths.items() if length]
            # Without lengths in the header, the records tell; in a genome, the first few do.
            blocks = file.blocks(self._columns[:1], lambda _, start: (start + LONGEST_LOCUS, False))
            for contig, end in declared or ((block.contig, block.last + 1) for block in blocks):
                if end > LONGEST_LOCUS:
                    return False
                contigs.add(contig)
        return len(contigs) > 1

    def _contigs(self) -> list[Window]:
        """Each contig that has a record."""
        lengths = {name: length for file in self._files for name, length in file.contig_lengths.items()}
        limit = self._options.max_loci or DEFAULT_MAX_GIVEN_LOCI
        kept: set[str] = set()

        def plan(contig: str, _position: int) -> tuple[float, bool]:
            if len(kept) < limit:
                kept.add(contig)
            return math.inf, contig in kept

        found = self._gather(plan, lambda block: Interval(block.contig, 0, 0, block.contig))
        self._note_limit(len(self._spans), limit)
        ends = (max(lengths.get(each.contig) or 0, int(found[each].positions[-1]) + 1) for each in found)
        return [
            self._window(each._replace(end=end), found[each]) for each, end in zip(found, ends, strict=True)
        ]

    def _bed_loci(self, path: FilePath) -> list[Window]:
        listed = read_bed(path, self._account)
        intervals = rules.without_overlaps(listed)
        if overlapping := len(listed) - len(intervals):
            self._account.count(LeftOut.OVERLAPPING_LOCI, overlapping)
            self._account.warn(f"{overlapping:,} loci of {path} overlap earlier ones, and are left out.")
        limit = self._options.max_loci or DEFAULT_MAX_GIVEN_LOCI
        self._note_limit(len(intervals), limit)
        intervals = intervals[:limit]
        by_contig: dict[str, list[Interval]] = {}
        for interval in sorted(intervals, key=lambda each: each.start):
            by_contig.setdefault(contig_key(interval.contig), []).append(interval)
        found = self._in_intervals(lambda contig: by_contig.get(contig_key(contig), []))
        if not found:
            raise InputError(
                f"no locus holds a record of the VCF (contigs: {self._contig_names()}); "
                "check the contig names and the genome build",
                path,
            )
        is_sparse = np.mean([len(records.sites) for records in found.values()]) < RECORDS_THAT_IMPLY_A_GAP
        nothing = next(iter(found.values())).between(0, 0)
        windows = [
            self._window(each, found.get(each, nothing))
            for each in intervals
            if each in found or (is_sparse and contig_key(each.contig) in self._spans)
        ]
        if uncovered := len(intervals) - len(windows):
            self._account.count(LeftOut.UNCOVERED_LOCI, uncovered)
            self._account.warn(f"{uncovered:,} loci of {path} hold no record of the VCF, and are left out.")
        return windows

    def _by_papers_rule(self) -> Choice:
        options, genetic_map = self._options, self._map
        assert genetic_map is not None
        length = options.locus_length or rules.PAPER_LENGTH
        rate = rules.PAPER_RATE if options.max_rate is None else options.max_rate
        spacing = rules.PAPER_SPACING if options.spacing is None else options.spacing
        found = self._in_intervals(
            cache(lambda contig: rules.cold_stretches(genetic_map, contig, length, rate))
        )
        if not found:
            raise InputError(
                f"the VCF covers no stretch of {length:,} bases that stays within {rate:g} cM/Mb; "
                "raise --max-rate, or leave out --locus-rule"
            )
        pool = [self._window(interval, records) for interval, records in found.items()]
        windows = rules.spaced(pool, spacing)
        return Choice(rules.coldest(windows, options.max_loci or len(windows)), pool, spacing)

    def _given(self, windows: list[Window]) -> Choice:
        if self._options.max_rate is None:
            return Choice(windows, windows)
        cold = self._cold(windows, self._options.max_rate)
        self._account.count(LeftOut.WARM_LOCI, len(windows) - len(cold))
        return Choice(cold, windows)

    def _in_intervals(self, intervals_on: Callable[[str], list[Interval]]) -> dict[Interval, Records]:
        """The records of sorted intervals that do not overlap."""

        def next_interval(contig: str, position: int) -> Interval:
            intervals = intervals_on(contig)
            place = bisect.bisect_right(intervals, position, key=lambda each: each.end)
            return (
                intervals[place] if place < len(intervals) else Interval(contig, MAX_POSITION, MAX_POSITION)
            )

        def plan(contig: str, position: int) -> tuple[float, bool]:
            interval = next_interval(contig, position)
            return (interval.end, True) if interval.start <= position else (interval.start, False)

        return self._gather(plan, lambda block: next_interval(block.contig, block.first))

    def _gather(self, plan: Plan, locus_of: Callable[[Block], Interval]) -> dict[Interval, Records]:
        parts: dict[Interval, list[Records]] = {}
        num_bytes = 0

        def short_plan(contig: str, position: int) -> tuple[float, bool]:
            # Short blocks let progress be shown, and the limit be checked, within a huge locus.
            end, keep = plan(contig, position)
            return min(end, position + rules.LENGTHS[0]), keep

        for block in self._blocks(short_plan):
            if block.records is not None:
                parts.setdefault(locus_of(block), []).append(block.records)
                num_bytes += block.records.num_bytes()
                if num_bytes > MAX_GIVEN_BYTES:
                    raise LimitError(
                        f"the loci's genotypes exceed the limit of {MAX_GIVEN_BYTES >> 30} GB; use fewer or "
                        "shorter loci (--max-loci), or fewer samples (--individuals)"
                    )
        return {interval: join_records(parts.pop(interval)) for interval in list(parts)}

    def _window(self, interval: Interval, records: Records) -> Window:
        contig = self._spellings[contig_key(interval.contig)]
        name = "" if interval.name == "." else interval.name
        return Window(contig, *interval[1:3], self._rate(*interval[:3]), records, name)

    def _note_limit(self, available: int, limit: int) -> None:
        if available > limit:
            self._account.count(LeftOut.PAST_MAX_LOCI, available - limit)
            if self._options.max_loci is None:
                self._account.warn(
                    f"Only the first {limit:,} of {available:,} loci are used; see --max-loci."
                )
