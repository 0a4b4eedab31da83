"""A run's genotypes, cut into blocks, with a share of them at hand for a first look."""

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.data.genotypes.blocks import Blocks
from coalkit.data.genotypes.counting import AlleleCounts, count_alleles, count_repeats
from coalkit.data.genotypes.frequencies import Frequencies, reestimate
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.parts import Part, Parting
from coalkit.data.genotypes.treatment import Treatment
from coalkit.errors import LimitError
from coalkit.formats.genotypes.calls import Calls

MOST_POPULATIONS = 500
MOST_NOISY = 0.5
"""Of a population's samples. With this share, the others no longer show which of its SNPs repeat."""


class Snps(NamedTuple):
    """Some SNPs, as the frequencies of the populations."""

    found: Frequencies
    repeats: Floats
    """As `count_repeats` gives them."""
    parts: dict[Part, Booleans]
    """The members of each."""

    def take(self, rows: Booleans) -> "Snps":
        parts = {part: members[rows] for part, members in self.parts.items()}
        return self if rows.all() else Snps(self.found.take(rows), self.repeats[rows], parts)


@dataclass(frozen=True, eq=False)
class SnpData:
    genotypes: Genotypes
    treatment: Treatment

    @classmethod
    def untreated(cls, genotypes: Genotypes) -> "SnpData":
        return cls(genotypes, Treatment.none(genotypes.store.num_samples))

    @functools.cached_property
    def blocks(self) -> Blocks:
        """Without those that are set aside."""
        blocks = self.genotypes.blocks
        is_kept = [not any(rows.start in region for region in self.treatment.regions) for rows in blocks.rows]
        return blocks._replace(
            rows=list(compress(blocks.rows, is_kept)), ends=list(compress(blocks.ends, is_kept))
        )

    def check_size(self) -> None:
        if len(self.populations) > MOST_POPULATIONS:
            raise LimitError(
                f"there are {len(self.populations):,} populations, and the limit for allele frequencies is "
                f"{MOST_POPULATIONS}; use --populations to group samples, or --only"
            )

    @property
    def populations(self) -> tuple[str, ...]:
        return self.genotypes.samples.populations

    @functools.cached_property
    def samples(self) -> list[str]:
        return list(self.genotypes.samples.population_of)

    @functools.cached_property
    def population(self) -> Integers:
        """Each sample's population, in rising order."""
        return np.array(list(self.genotypes.samples.population_of.values()))

    @functools.cached_property
    def starts(self) -> Integers:
        """Each population's first column, and then the number of columns."""
        return self.population.searchsorted(np.arange(len(self.populations) + 1))

    @property
    def num_kept(self) -> int:
        """The samples that are not left out."""
        return int(np.count_nonzero(~self.treatment.is_left_out))

    def calls(self, ranges: Sequence[range], layers: Collection[str] = ()) -> Iterator[Calls]:
        layers = {"bases", *layers, *["depths"] * self.treatment.uses_reads}
        for rows, calls in zip(ranges, self.genotypes.store.calls(ranges, layers), strict=True):
            yield self.treatment.of_calls(calls, np.arange(rows.start, rows.stop))

    def treated(self, **changes: Any) -> "SnpData":
        """With these fields of its `Treatment` changed."""
        return SnpData(self.genotypes, replace(self.treatment, **changes))

    def counts(self, calls: Calls) -> AlleleCounts:
        """Of whole copies, which wastes some of what reads and inbred samples hold."""
        return count_alleles(self.treatment.as_copies(calls), self.starts)

    def frequencies(self, calls: Calls, finds_repeats: bool = False) -> Snps:
        """Without the SNPs that are set aside, or that cannot vary."""
        snps, is_kept = self.all_frequencies(calls, finds_repeats)
        return snps.take(is_kept)

    def all_frequencies(self, calls: Calls, finds_repeats: bool = False) -> tuple[Snps, Booleans]:
        """Of every SNP, and whether `frequencies` keeps it."""
        found = self._estimate(calls)
        repeats = self._repeats(calls) if finds_repeats else np.ones(len(calls.alt))
        snps = Snps(found, repeats, self._parting.members(calls, found))
        is_kept = np.count_nonzero(found.copies, axis=1) > 0 if self.treatment.uses_reads else found.varies()
        for part in self.treatment.parts:
            is_kept &= ~snps.parts[part]
        return snps, is_kept

    def parts_of(self, calls: Calls) -> dict[Part, Booleans]:
        """The members of each."""
        return self._parting.members(calls, self._estimate(calls))

    def _estimate(self, calls: Calls) -> Frequencies:
        found = Frequencies.of_counts(*count_alleles(calls, self.starts))
        if self.treatment.models.is_special.any():
            reestimate(found, calls, self.starts, self.treatment.models)
        return found

    def _repeats(self, calls: Calls) -> Floats:
        """By the plain samples alone, or else a SNP that a noisy one carries would seldom seem to repeat."""
        is_noisy = self.treatment.models.is_special
        if not is_noisy.any():
            return count_repeats(calls)
        if (np.add.reduceat(is_noisy, self.starts[:-1]) >= MOST_NOISY * np.diff(self.starts)).any():
            return np.ones(len(calls.alt))
        return count_repeats(calls._replace(alt=calls.alt * ~is_noisy, copies=calls.copies * ~is_noisy))

    @functools.cached_property
    def _parting(self) -> Parting:
        calls = self.pilot[0]
        calls = calls.take(slice(None, None, len(calls.alt) // 2000 + 1))
        return Parting.of(self._estimate(calls))

    @functools.cached_property
    def pilot(self) -> tuple[Calls, Integers]:
        """That of the genotypes, without the SNPs that are left with no calls; and each SNP's block there."""
        calls, rows = self.genotypes.pilot
        calls = self.treatment.of_calls(
            calls if self.treatment.uses_reads else calls._replace(depths=None), rows
        )
        block = np.searchsorted([each.stop for each in self.genotypes.blocks.rows], rows, side="right")
        if not self.treatment.drops_sites:
            return calls, block
        is_kept = calls.copies.max(axis=1) > 0
        return calls.take(is_kept), block[is_kept]
