"""From calls to each population's allele counts, and to how many neighbours repeat each SNP."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.formats.genotypes.calls import NO_POSITION, Calls, Copies
from coalkit.runtime.compilation.jit import kernel, lean_kernel, unsigned_indices

WINDOW_BASES = 50_000
WINDOW_SNPS = 400
UNKNOWN = -1
WITNESSES = 3


class AlleleCounts(NamedTuple):
    """Shaped (SNPs, populations)."""

    alt: Integers
    copies: Integers


def count_alleles(calls: Calls, starts: Integers) -> AlleleCounts:
    """`starts` gives each population's first column, and then the number of columns."""
    alt, copies = np.empty((2, len(calls.alt), len(starts) - 1), dtype=np.int32)
    _sum_columns(calls.alt, starts, alt)
    _sum_columns(calls.copies, starts, copies)
    return AlleleCounts(alt, copies)


def count_repeats(calls: Calls) -> Floats:
    """For each SNP, how many nearby have its genotypes, and so lie on one branch of a gene tree."""
    repeats = np.ones(len(calls.alt))
    if (calls.position != NO_POSITION).all():
        new_contig = np.append(False, calls.contig[1:] != calls.contig[:-1])
        place = calls.position + new_contig.cumsum() * 2**40
        alt, copies = (each.sum(axis=1, dtype=np.int64) for each in (calls.alt, calls.copies))
        is_whole = copies == calls.copies.max(axis=0, initial=0).sum()
        rarer = np.where(is_whole, np.minimum(alt, copies - alt), UNKNOWN)
        witness = np.empty(WITNESSES, dtype=np.int64)
        _count_repeats(calls.alt, calls.copies, place, 2 * alt <= copies, rarer, witness, repeats)
    return repeats


@kernel
@unsigned_indices
def _sum_columns(values: Copies, starts: Integers, sums: Integers) -> None:
    for row in range(len(values)):
        for population in range(len(starts) - 1):
            total = 0
            for column in range(starts[population], starts[population + 1]):
                total += int(values[row, column])
            sums[row, population] = total


@kernel
@unsigned_indices
def _count_repeats(
    alt: Copies,
    copies: Copies,
    place: Integers,
    is_minor: np.ndarray,
    rarer: Integers,
    witness: Integers,
    repeats: Floats,
) -> None:
    """Two SNPs repeat each other if they agree, or are mirror images, wherever both are called.

    Two without gaps must have as many copies of the `rarer` allele. A few samples that carry the first one's
    minor allele reject nearly all others at a glance.
    """
    for one in range(len(alt)):
        found = 0
        for sample in range(alt.shape[1]):
            if alt[one, sample] != (0 if is_minor[one] else copies[one, sample]):
                witness[found], found = sample, found + 1
                if found == len(witness):
                    break
        for other in range(one + 1, min(one + WINDOW_SNPS, len(alt))):
            if abs(place[other] - place[one]) > WINDOW_BASES:
                break
            if rarer[one] != rarer[other] and min(rarer[one], rarer[other]) != UNKNOWN:
                continue
            for mirrored in range(2):
                if _agree(alt, copies, one, other, mirrored, witness, found):
                    repeats[one] += 1
                    repeats[other] += 1
                    break


@lean_kernel
@unsigned_indices
def _agree(
    alt: Copies, copies: Copies, one: int, other: int, mirrored: int, witness: Integers, found: int
) -> bool:
    shared = False
    for step in range(found + alt.shape[1]):
        sample = witness[step] if step < found else step - found
        if step == found and not shared:
            return False
        if copies[one, sample] and copies[one, sample] == copies[other, sample]:
            if alt[one, sample] != (
                copies[other, sample] - alt[other, sample] if mirrored else alt[other, sample]
            ):
                return False
            shared = True
    return True
