"""A run's genotypes, cut into blocks, with a share of them at hand for a first look."""

import functools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coalkit.arrays import Integers
from coalkit.data.genotypes.blocks import Blocks
from coalkit.data.genotypes.counting import AlleleCounts, count_alleles
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.treatment import Treatment
from coalkit.errors import LimitError
from coalkit.formats.genotypes.calls import Calls, join_calls

MOST_POPULATIONS = 500
PILOT_SNPS = 60_000
PILOT_CALLS = 2**25


@dataclass(frozen=True, eq=False)
class SnpData:
    genotypes: Genotypes
    treatment: Treatment | None = None

    @property
    def blocks(self) -> Blocks:
        return self.genotypes.blocks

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

    @property
    def num_kept(self) -> int:
        """The samples that are not left out."""
        return len(self.samples) - (0 if self.treatment is None else int(self.treatment.is_left_out.sum()))

    def calls(self, ranges: Sequence[range], layers: Collection[str] = ()) -> Iterator[Calls]:
        for rows, calls in zip(ranges, self.genotypes.store.calls(ranges, layers), strict=True):
            yield calls if self.treatment is None else self.treatment.of_calls(calls, rows.start)

    def treated(self, treatment: Treatment) -> "SnpData":
        is_idle = not (treatment.changes_calls or treatment.is_left_out.any())
        return self if is_idle else replace(self, treatment=treatment)

    def counts(self, calls: Calls) -> AlleleCounts:
        return count_alleles(calls, self.population.searchsorted(np.arange(len(self.populations) + 1)))

    @functools.cached_property
    def pilot(self) -> tuple[Calls, Integers]:
        """The first SNPs of every block, or all of them if they are few; and each one's block."""
        rows = self.blocks.rows
        wanted = min(PILOT_SNPS, PILOT_CALLS // len(self.samples))
        ranges = (
            rows
            if len(self.genotypes.store) <= wanted
            else [each[: math.ceil(wanted / len(rows))] for each in rows]
        )
        return join_calls(list(self.calls(ranges))), np.repeat(np.arange(len(rows)), list(map(len, ranges)))
