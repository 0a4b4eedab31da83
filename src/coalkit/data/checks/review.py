"""Runs the checks of the samples, decides what to do, and keeps the record."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from coalkit.account import Account
from coalkit.counts import Count, LeftOut
from coalkit.data.checks import kinship
from coalkit.data.checks.batches import find_biased_batches
from coalkit.data.checks.copies import find_first_crosses, find_single_copies
from coalkit.data.checks.survey import Survey
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.genotypes.treatment import Treatment
from coalkit.errors import some_of
from coalkit.formats.input_kind import InputKind
from coalkit.models.sample import Sample

CHECKS = ("batches", "relatives", "strays", "one-copy")
GAPPY = 0.3
MOSTLY_UNPHASED = 0.5


@dataclass(frozen=True, eq=False)
class Review:
    snps: SnpData
    """With the treatment in force."""
    samples: tuple[Sample, ...]
    account: Account
    """Of the reading and the checks."""
    has_biased_gaps: bool = False
    """Whether missing calls follow the allele in a way that cannot be undone."""


def review_samples(snps: SnpData, skipped: Collection[str] = ()) -> Review:
    if snps.genotypes.kind is InputKind.ALLELE_COUNTS:
        return Review(snps, (), snps.genotypes.account.copy())
    reviewer = _Reviewer(snps)
    if len(snps.samples) > kinship.MOST_SAMPLES and set(CHECKS[:3]) - set(skipped):
        skipped = {*skipped, *CHECKS[:3]}
        reviewer.account.warn(
            f"With over {kinship.MOST_SAMPLES:,} samples, relatives, mislabelled samples and merged "
            "batches are not looked for."
        )
    for check, run in zip(
        CHECKS,
        (reviewer.batches, reviewer.relatives, reviewer.mislabelled, reviewer.single_copies),
        strict=True,
    ):
        if check not in skipped:
            run()
    return reviewer.finish()


class _Reviewer:
    def __init__(self, snps: SnpData) -> None:
        self._snps, self._names, self.account = snps, snps.samples, snps.genotypes.account.copy()
        self._survey = survey = Survey(*snps.pilot, snps.population)
        self._treatment = Treatment(*np.zeros((2, len(self._names)), dtype=bool))
        self._has_biased_gaps, self._called = False, survey.called.mean(axis=0, dtype=float)
        with_two, heterozygous = survey.has_two.sum(axis=0), survey.heterozygosity.sum(axis=0, dtype=float)
        self._samples = [
            Sample(
                name,
                snps.populations[snps.population[place]],
                round(float(self._called[place]), 4),
                round(float(heterozygous[place] / with_two[place]), 4) if with_two[place] else None,
            )
            for place, name in enumerate(self._names)
        ]
        for place in np.flatnonzero(self._called < 1 - GAPPY).tolist():
            self._note(place, f"{1 - self._called[place]:.0%} of its calls are missing")
        tally = snps.genotypes.tally
        is_unphased = tally.unphased > MOSTLY_UNPHASED * tally.heterozygous
        if (~is_unphased & (tally.heterozygous > 0)).any():
            for place in np.flatnonzero(is_unphased).tolist():
                self._note(place, "it is unphased, though others are phased")

    @functools.cached_property
    def _crosses(self) -> list[int]:
        return find_first_crosses(self._survey)

    def _note(self, place: int, found: str, done: str | None = None) -> None:
        sample = self._samples[place]
        treated = tuple(dict.fromkeys((*sample.done, *filter(None, [done]))))
        self._samples[place] = replace(sample, found=(*sample.found, found), done=treated)

    def _say(self, check: str, what: str, places: Collection[int]) -> None:
        if len(places):
            names = some_of([self._names[place] for place in places])
            self.account.warn(f"{what}: {names}. --skip-checks {check} turns this off.")

    def _leave_out(self, place: int, found: str, reason: LeftOut) -> None:
        """Unless it is the last of its population."""
        is_left_out = self._treatment.is_left_out
        can_go = np.count_nonzero(~is_left_out[self._survey.members(self._snps.population[place])]) > 1
        self._note(place, found, "left out" if can_go else "kept, as the last of its population")
        is_left_out[place] = can_go
        self.account.count(reason, can_go)
        self.account.count(Count.SAMPLES_USED, -int(can_go))

    def batches(self) -> None:
        batches = list(find_biased_batches(self._survey))
        ploidy = self._survey.calls.copies.max(axis=0)
        merged = tuple((batch.samples, ploidy[batch.samples]) for batch in batches if batch.is_merged)
        filled = [place for samples, _ in merged for place in samples]
        for place in filled:
            self._note(
                place, "it is called only where its batch has an ALT allele", "its batch's gaps read as REF"
            )
        self.account.count(Count.FILLED_SAMPLES, len(filled))
        self._say(
            "batches",
            "Calls are missing just where a batch of samples has no ALT allele, as after merging files that "
            "were called apart. Calling them together is best. Those gaps are read as REF for",
            filled,
        )
        if merged:
            self._treatment = replace(self._treatment, merged_batches=merged)
            calls, block = self._snps.pilot
            self._survey = Survey(self._treatment.of_calls(calls, 0), block, self._snps.population)
            batches = list(find_biased_batches(self._survey))
        biased = [place for batch in batches for place in batch.samples]
        for place in biased:
            self._note(place, "its missing calls follow the allele", "no root or absolute lengths claimed")
        self.account.count(Count.BIASED_SAMPLES, len(biased))
        self._has_biased_gaps = bool(biased)
        self._say("batches", "Missing calls follow the allele, so lengths are only relative, in", biased)

    def relatives(self) -> None:
        """Within a population the better called stays. Across two, one label is wrong, so both go."""
        pairs = []
        for one, other, closeness in kinship.find_relatives(self._survey):
            is_crossed = self._snps.population[one] == self._snps.population[other] in self._crosses
            if is_crossed or self._treatment.is_left_out[[one, other]].any():
                continue
            what = "a duplicate" if closeness > kinship.DUPLICATE else "a close relative"
            pairs.append(f"{self._names[one]} and {self._names[other]}")
            worse = one if self._called[one] < self._called[other] else other
            for place, partner in ((one, other), (other, one)):
                found = f"it is {what} of {self._names[partner]}"
                if place == worse or self._snps.population[one] != self._snps.population[other]:
                    self._leave_out(place, found, LeftOut.RELATIVES)
                else:
                    self._note(place, found)
        if pairs:
            self.account.warn(
                f"These are duplicates or close relatives: {some_of(pairs)}. One of a pair is left out, or "
                "both if their populations differ, but never the last of a population. "
                "--skip-checks relatives turns this off."
            )

    def mislabelled(self) -> None:
        found = kinship.find_mislabelled(self._survey, ~self._treatment.is_left_out)
        for place, population in found.items():
            self._leave_out(place, f"it belongs to {self._snps.populations[population]}", LeftOut.MISLABELLED)
        self._say("strays", "Samples that plainly belong to another population are left out", found)

    def single_copies(self) -> None:
        single = find_single_copies(self._survey, ~self._treatment.is_left_out)
        crossed = np.flatnonzero(np.isin(self._snps.population, self._crosses) & ~self._treatment.is_left_out)
        mixed = dict.fromkeys(crossed.tolist(), "its population has far too many heterozygotes")
        self._say(
            "one-copy", "Samples with too many heterozygotes, as F1 hybrids have, count as one copy", mixed
        )
        for place, found in (single | mixed).items():
            self._treatment.is_one_copy[place] = True
            self._note(place, found, "counted as one copy")
        self.account.count(Count.ONE_COPY_SAMPLES, len(single | mixed))
        self._say(
            "one-copy",
            "Samples with too few heterozygotes (inbred, pseudo-haploid or of low depth) count as one copy",
            single,
        )

    def finish(self) -> Review:
        treated = self._snps.treated(self._treatment)
        return Review(treated, tuple(self._samples), self.account, self._has_biased_gaps)
