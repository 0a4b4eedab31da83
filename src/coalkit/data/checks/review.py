"""Runs the checks of sites and samples, and decides what to do."""

import functools
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.checks import kinship, sites
from coalkit.data.checks.batches import find_biased_batches
from coalkit.data.checks.copies import (
    find_first_crosses,
    find_shallow,
    find_single_copies,
    has_leaning_calls,
    is_gappy,
    lost_alleles,
)
from coalkit.data.checks.reads import models_from_reads
from coalkit.data.checks.record import Record
from coalkit.data.checks.strays import MISLABELLED, find_strays
from coalkit.data.checks.structure.components import first_components
from coalkit.data.checks.structure.labels import Structure, find_structure, has_own_drift
from coalkit.data.checks.survey import Survey
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.parts import Part
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.genotypes.spectrum import Ascertainment
from coalkit.errors import InputError, some_of
from coalkit.formats.genotypes.calls import DepthSource
from coalkit.formats.input_kind import InputKind
from coalkit.formats.names import as_names
from coalkit.models.sample import Sample

CHECKS = (
    "reads",
    "batches",
    "paralogues",
    "damage",
    "regions",
    "groups",
    "relatives",
    "strays",
    "one-copy",
    "stability",
)
"""In the order that they are made. The last is of claims, and so is each analysis's own."""

_OF_PAIRS = {"batches", "groups", "relatives"}
_OF_GENOTYPES = {"paralogues", "groups", "relatives", "one-copy"}
"""They count heterozygotes, which pools and dosages do not show."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Review:
    snps: SnpData
    """With the treatment in force."""
    samples: tuple[Sample, ...]
    account: Account
    """Of the reading and the checks."""
    bias: Ascertainment | None = None
    """A flaw of the calls that cannot be undone."""
    set_aside: tuple[str, ...] = ()
    """Each sample, region or class of SNPs that is not used, in a few words."""

    def without(self, part: Part, why: str) -> "Review":
        account = self.account.copy()
        account.warn(f"{why}, so {part} are set aside. --skip-checks stability turns this off.")
        snps = self.snps.treated(parts=self.snps.treatment.parts | {part})
        return replace(self, snps=snps, account=account, set_aside=(*self.set_aside, str(part)))


def skipped_checks(names: Sequence[str] | str | None) -> frozenset[str]:
    given = {name.lower() for name in as_names(names)}
    if unknown := sorted(given - {"all", *CHECKS}):
        raise InputError(f"--skip-checks takes all, or some of {', '.join(CHECKS)}; not {unknown[0]!r}")
    return frozenset(CHECKS if "all" in given else given)


def review_genotypes(
    genotypes: Genotypes, skipped: Collection[str] = (), places_samples: bool = True
) -> Review:
    """With `places_samples`, each sample gets its first principal components."""
    source = genotypes.tally.depth_source
    are_pools = source is DepthSource.POOLS
    if genotypes.kind.holds_counts and not are_pools:
        return Review(SnpData.untreated(genotypes), (), genotypes.account.copy())
    wanted = (
        set(CHECKS) - set(skipped) - (_OF_GENOTYPES if are_pools or source is DepthSource.DOSAGES else set())
    )
    # Pools and likelihoods have no calls of their own to fall back on.
    reviewer = _Reviewer(genotypes, "reads" in wanted or are_pools or genotypes.kind is InputKind.BEAGLE)
    if genotypes.store.num_samples > kinship.MOST_SAMPLES and wanted & _OF_PAIRS:
        wanted -= _OF_PAIRS
        reviewer.record.account.warn(
            f"With over {kinship.MOST_SAMPLES:,} samples, groups, relatives and merged batches are not "
            "looked for."
        )
    for check, run in (
        ("batches", reviewer.batches),
        ("paralogues", reviewer.paralogues),
        ("damage", reviewer.damage),
        ("regions", reviewer.regions),
        ("groups", reviewer.groups),
        ("relatives", reviewer.relatives),
        ("strays", reviewer.strays),
        ("one-copy", reviewer.single_copies),
    ):
        if check in wanted:
            run()
    return reviewer.finish(places_samples and genotypes.store.num_samples <= kinship.MOST_SAMPLES)


class _Reviewer:
    def __init__(self, genotypes: Genotypes, uses_reads: bool) -> None:
        self._snps = SnpData.untreated(genotypes)
        self._is_one_copy = np.zeros(genotypes.store.num_samples, dtype=bool)
        self._structure = Structure.none(self._snps.population)
        self._bias: Ascertainment | None = None
        source = genotypes.tally.depth_source if uses_reads else None
        self._treat(models=models_from_reads(genotypes.pilot[0], source))
        self.record = Record(self._snps, self._survey)
        self._note_reads(source)

    def _treat(self, **changes: Any) -> None:
        """Later checks see the data as this leaves them."""
        self._snps = self._snps.treated(**changes)
        self._survey = Survey.of(self._snps)

    def _note_reads(self, source: DepthSource | None) -> None:
        models = self._snps.treatment.models
        if not (places := np.flatnonzero(models.ploidy).tolist()):
            return
        for place in places:
            self.record.note(place, "calls would mislead", f"its {source} are used")
        self.record.account.count(Count.SAMPLES_BY_READS, len(places))
        who = "all samples" if models.ploidy.all() else self.record.names(places)
        error = f" About {100 * models.read_error:.2g}% of the reads are wrong, which is allowed for."
        _log.info(f"Using the {source} of {who}, whose calls are unsure.{error if models.read_error else ''}")

    @functools.cached_property
    def _crosses(self) -> list[int]:
        return find_first_crosses(self._survey)

    def batches(self) -> None:
        record, batches = self.record, list(find_biased_batches(self._survey))
        ploidy = self._survey.calls.copies.max(axis=0)
        merged = tuple((batch.samples, ploidy[batch.samples]) for batch in batches if batch.is_merged)
        filled = [place for samples, _ in merged for place in samples]
        for place in filled:
            record.note(
                place, "it is called only where its batch has an ALT allele", "its batch's gaps read as REF"
            )
        record.account.count(Count.FILLED_SAMPLES, len(filled))
        record.warn_of(
            "batches",
            "Calls are missing just where a batch of samples has no ALT allele, as after merging files that "
            "were called apart. Calling them together is best. Those gaps are read as REF for",
            filled,
        )
        if merged:
            self._treat(merged_batches=merged)
            batches = list(find_biased_batches(self._survey))
        biased = [place for batch in batches for place in batch.samples]
        for place in biased:
            record.note(place, "its missing calls follow the allele", "no root or absolute lengths claimed")
        record.account.count(Count.BIASED_SAMPLES, len(biased))
        self._bias = Ascertainment.GAPS if biased else None
        record.warn_of("batches", "Missing calls follow the allele, so lengths are only relative, in", biased)

    def paralogues(self) -> None:
        if sites.has_paralogues(self._survey, self._snps.treatment):
            before = len(self._snps.pilot[1])
            self._treat(has_paralogues=True)
            self.record.set_aside.append("collapsed paralogues")
            self.record.warn(
                "paralogues",
                f"About {1 - len(self._snps.pilot[1]) / before:.1%} of the SNPs have far too many "
                "heterozygotes in every population, as collapsed paralogues do, and are set aside",
            )

    def damage(self) -> None:
        if damaged := sites.find_damaged(self._survey).tolist():
            for place in damaged:
                self.record.note(
                    place, "too many of its rare alleles are transitions", "transitions set aside"
                )
            # Were they dropped for these samples alone, the transitions would lack those samples' own SNPs,
            # and that makes false edges in large data sets.
            self._treat(parts=frozenset([Part.TRANSITIONS]))
            self.record.set_aside.append(str(Part.TRANSITIONS))
            what = "Only transversions are used, because of excess transitions, as from damaged DNA, in"
            self.record.warn_of("damage", what, damaged)

    def regions(self) -> None:
        # Short loci are in no order, so a run of them is no region.
        if self._snps.genotypes.blocks.are_loci or not len(odd := sites.find_odd_blocks(self._survey)):
            return
        blocks, runs = self._snps.genotypes.blocks, sites.runs_of(odd)
        self._treat(
            regions=tuple(range(blocks.rows[run[0]].start, blocks.rows[run[-1]].stop) for run in runs)
        )
        names = [blocks.name(run[0], run[-1]) for run in runs]
        self.record.set_aside += [f"the region {name}" for name in names]
        self.record.account.count(LeftOut.ODD_REGIONS, sum(map(len, self._snps.treatment.regions)))
        self.record.warn(
            "regions",
            "Regions that divide the populations quite unlike the rest of the genome, as an inversion or a "
            f"selected gene does, are set aside: {some_of(names)}",
        )

    def groups(self) -> None:
        self._structure = find_structure(self._survey)

    @property
    def _by_deme(self) -> Survey:
        return self._survey.regrouped(self._structure.deme)

    def relatives(self) -> None:
        """Within a population the better called stays. Across two, one label is wrong, so both go."""
        record, population, pairs = self.record, self._snps.population, []
        for one, other, closeness in kinship.find_relatives(self._by_deme):
            if (
                population[one] == population[other] in self._crosses
                or record.is_left_out[[one, other]].any()
            ):
                continue
            what = "a duplicate" if closeness > kinship.DUPLICATE else "a close relative"
            pairs.append(f"{record.samples[one].name} and {record.samples[other].name}")
            worse = one if record.samples[one].called < record.samples[other].called else other
            for place, partner in ((one, other), (other, one)):
                found = f"it is {what} of {record.samples[partner].name}"
                if place == worse or population[one] != population[other]:
                    record.leave_out(place, found, LeftOut.RELATIVES)
                else:
                    record.note(place, found)
        if pairs:
            record.warn(
                "relatives",
                f"These are duplicates or close relatives: {some_of(pairs)}. One of a pair is left out, or "
                "both if their populations differ, but never the last of a population",
            )

    def strays(self) -> None:
        record = self.record
        found = {
            place: stray
            for place, stray in find_strays(self._survey, ~record.is_left_out).items()
            if not has_own_drift(self._survey, self._structure, place, stray.source)
        }
        mislabelled = [place for place, stray in found.items() if stray.share > MISLABELLED]
        for place, stray in found.items():
            source = self._snps.populations[stray.source]
            if place in mislabelled:
                record.leave_out(place, f"it belongs to {source}", LeftOut.MISLABELLED)
            else:
                record.leave_out(
                    place, f"it is about {stray.share:.0%} from beside {source}", LeftOut.HYBRIDS
                )
        record.warn_of(
            "strays", "Samples that plainly belong to another population are left out", mislabelled
        )
        what = (
            "Hybrid or contaminated samples, with ancestry that the rest of their population lack, are "
            "left out"
        )
        record.warn_of("strays", what, [place for place in found if place not in mislabelled])

    def single_copies(self) -> None:
        record, is_kept = self.record, ~self.record.is_left_out
        single = find_single_copies(self._by_deme, is_kept)
        crossed = np.flatnonzero(np.isin(self._snps.population, self._crosses) & is_kept)
        mixed = dict.fromkeys(crossed.tolist(), "its population has far too many heterozygotes")
        for place, found in (single | mixed).items():
            self._is_one_copy[place] = True
            record.note(place, found, "counted as one copy")
        record.account.count(Count.ONE_COPY_SAMPLES, len(single | mixed))
        what = "Samples with too many heterozygotes, as F1 hybrids have, count as one copy"
        record.warn_of("one-copy", what, mixed)
        what = (
            "Samples with too few heterozygotes count as one copy. They may be inbred, pseudo-haploid, of "
            "low depth, or of a population with hidden structure"
        )
        record.warn_of("one-copy", what, single)
        is_suspect = find_shallow(self._survey)
        is_suspect[list(single)] = True
        self._find_leaning(np.flatnonzero(is_suspect & is_kept & (self._snps.treatment.models.ploidy == 0)))

    def _find_leaning(self, suspects: Integers) -> None:
        """Calls that favour REF look like ancestry from the reference, and only their reads could fully undo
        that."""
        population = self._structure.deme[suspects]
        groups = [suspects[population == each] for each in np.unique(population)]
        groups_leaning = [each for each in groups if has_leaning_calls(self._survey, each, len(groups))]
        if not groups_leaning:
            return
        self._bias, leaning = Ascertainment.LEANING, np.concatenate(groups_leaning)
        stretch = self._snps.treatment.models.stretch.copy()
        for samples in groups_leaning:
            stretch[samples] = lost_alleles(self._survey, samples, leaning)
        self._is_one_copy[leaning] = True
        # One caller has one prior, so the others that it called from few reads lean too, if less plainly.
        models = self._snps.treatment.models._replace(stretch=stretch)
        may_lean = is_gappy(self._survey) & (models.ploidy == 0)
        may_lean[leaning] = True
        self._snps = self._snps.treated(models=models, may_lean=may_lean)
        what = (
            "Lengths are relative, and slight gene flow may be missed. A VCF with AD or PL would mend that, "
            "since heterozygotes were called as one allele more often than the other in"
        )
        self.record.warn_of("one-copy", what, leaning.tolist())

    def finish(self, places_samples: bool) -> Review:
        snps, record = self._snps, self.record
        if record.is_left_out.any() or self._is_one_copy.any():
            models = snps.treatment.models._replace(is_one_copy=self._is_one_copy)
            snps = snps.treated(is_left_out=record.is_left_out, models=models)
        record.name_groups(self._structure)
        record.give_warnings()
        if places_samples and len(record.samples) > 2:
            record.place(first_components(self._survey, snps.treatment.models.is_special))
        return Review(snps, tuple(record.samples), record.account, self._bias, tuple(record.set_aside))
