"""Reduces calls of any alleles, from any format, to biallelic sites."""

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Booleans, Integers
from coalkit.formats.genotypes.calls import FIRST_ALLELE, MOST_PHASED_COPIES, UNPLACED_COPY, Copies
from coalkit.formats.genotypes.vcf import ABSENT

Alleles = NDArray[np.int8]
MISSING = -1


def variation(copies: Alleles) -> tuple[Integers, Integers, Booleans]:
    """For each site, the lowest and highest allele called (-1 if none), and whether any other is.

    The alleles are shaped (ploidy, sites, samples), and are negative where missing.
    """
    calls = np.hstack(list(copies))
    high = calls.max(axis=1, initial=MISSING)
    # As unsigned bytes, the missing calls sort last.
    low = calls.view(np.uint8).min(axis=1, initial=255).view(np.int8)
    low = np.maximum(low, MISSING)
    is_multiallelic = np.zeros(len(calls), dtype=bool)
    if len(wide := np.flatnonzero(high - low.astype(int) > 1)):
        between = (calls[wide] > low[wide, None]) & (calls[wide] < high[wide, None])
        is_multiallelic[wide] = between.any(axis=1)
    return low, high, is_multiallelic


def agreed_allele(copies: Alleles) -> Integers:
    """The allele that all called copies of a site share, or -1, from the shape (ploidy, sites, samples)."""
    low, high, _ = variation(copies)
    return np.where(low == high, low, MISSING)


def count_copies(copies: Alleles, second: Integers) -> tuple[Copies, Copies]:
    """`Calls.alt` and `Calls.copies`, from alleles shaped (ploidy, SNPs, samples) and each SNP's second."""
    alt, called = np.zeros((2, *copies.shape[1:]), dtype=np.uint8)
    for plane in copies:
        alt += plane == second[:, None]
        called += plane >= 0
    return alt, called


def code_phase(copies: Alleles, second: Integers, is_phased: Booleans | bool = True) -> Copies:
    """`Calls.phase`, from the same. A call whose copies are all alike needs no phase."""
    copies = copies[:MOST_PHASED_COPIES]
    is_placed = is_phased | ((copies[1:] == copies[0]) | (copies[1:] == ABSENT)).all(axis=0)
    phase = np.zeros(copies.shape[1:], dtype=np.min_scalar_type(4 ** len(copies) - 1))
    for plane in copies[::-1]:
        is_known = is_placed & (plane >= 0)
        phase *= 4
        phase += (plane != ABSENT).view(np.uint8) * UNPLACED_COPY
        phase += is_known.view(np.uint8) * (FIRST_ALLELE - UNPLACED_COPY)
        phase += is_known & (plane == second[:, None])
    return phase


def code_ancestral(ancestral: Integers, first: Integers, second: Integers) -> Copies:
    """`Calls.ancestral`, from the numbers of the alleles."""
    return ((ancestral == first) + 2 * (ancestral == second)).astype(np.uint8)
