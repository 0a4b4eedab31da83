"""Classes of SNPs that artefacts follow, and history does not."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.data.genotypes.frequencies import Frequencies
from coalkit.formats.genotypes.calls import Calls

RARE_POPULATIONS = 1.5
"""An allele is rare if it is no commoner overall than one that is fixed in so many populations. False SNPs
that a batch or two share are rarer than that."""
SMALLEST_SHARE = 0.05
"""A part is tested only if both it and the rest hold this share of the SNPs."""


class Part(StrEnum):
    TRANSITIONS = "transitions"
    RARE = "rare alleles"
    SHALLOW = "poorly covered SNPs"
    HETEROZYGOUS = "alleles with no homozygote"
    """Reads that are mapped to the wrong place make heterozygotes alone."""

    @property
    def rest(self) -> str:
        return _RESTS[self]


_RESTS = {
    Part.TRANSITIONS: "transversions",
    Part.HETEROZYGOUS: "alleles with a homozygote",
    Part.SHALLOW: "well covered SNPs",
    Part.RARE: "common alleles",
}
BY_FREQUENCY = frozenset([Part.HETEROZYGOUS, Part.RARE])
"""Without either, the spectrum has no singletons, and divergence no clock."""


class Parting(NamedTuple):
    """Where one data set's parts end."""

    rarest_common: float
    least_coverage: float
    """In called copies of all the populations."""

    @classmethod
    def of(cls, pilot: Frequencies) -> "Parting":
        rarest = min(RARE_POPULATIONS / pilot.copies.shape[1], 0.25)
        return cls(rarest, float(np.median(pilot.copies.sum(axis=1))) if len(pilot.copies) else 0.0)

    def members(self, calls: Calls, found: Frequencies) -> dict[Part, Booleans]:
        coverage: Floats = found.copies.sum(axis=1)
        mean = found.frequency.sum(axis=1) / np.maximum(np.count_nonzero(found.copies, axis=1), 1)
        return {
            Part.TRANSITIONS: calls.is_transition(),
            Part.RARE: np.minimum(mean, 1 - mean) < self.rarest_common,
            Part.SHALLOW: coverage < self.least_coverage,
            Part.HETEROZYGOUS: _lacks_a_homozygote(calls),
        }


def _lacks_a_homozygote(calls: Calls) -> Booleans:
    """Pools and counts have no genotypes, so none of their SNPs does."""
    is_called = calls.copies > 0
    has_first = (is_called & (calls.alt == 0)).any(axis=1)
    has_second = (is_called & (calls.alt == calls.copies)).any(axis=1)
    return ~(has_first & has_second) & (calls.copies.max(axis=1) == 2)


def is_worth_testing(members: Booleans) -> bool:
    return bool(SMALLEST_SHARE < members.mean() < 1 - SMALLEST_SHARE)
