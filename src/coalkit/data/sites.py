"""Reduces calls of any alleles, from any format, to biallelic sites."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.account import Account
from coalkit.arrays import Booleans, Integers
from coalkit.counts import LeftOut

Alleles = NDArray[np.int8]
MISSING = -1


class Variation(NamedTuple):
    """For each site, the lowest and highest allele called (-1 if none), and whether any other is."""

    low: Integers
    high: Integers
    is_multiallelic: Booleans


def variation(calls: Alleles) -> Variation:
    """`calls` are sites x haplotypes, and negative where missing."""
    high = calls.max(axis=1, initial=MISSING)
    # As unsigned bytes, the missing calls sort last.
    low = calls.view(np.uint8).min(axis=1, initial=255).view(np.int8)
    low = np.maximum(low, MISSING)
    is_multiallelic = np.zeros(len(calls), dtype=bool)
    if len(wide := np.flatnonzero(high - low.astype(int) > 1)):
        between = (calls[wide] > low[wide, None]) & (calls[wide] < high[wide, None])
        is_multiallelic[wide] = between.any(axis=1)
    return Variation(low, high, is_multiallelic)


def agreed_allele(calls: Alleles) -> Integers:
    """The allele that all called haplotypes share at each site, or -1."""
    seen = variation(calls)
    return np.where(seen.low == seen.high, seen.low, MISSING)


def recode(calls: Alleles, low: Integers, high: Integers, ancestral: Integers) -> tuple[Alleles, Booleans]:
    """Code two alleles as 0 and 1, with 0 for the `ancestral` one where that is either of them."""
    derived = np.where(ancestral == high, low, high)
    alleles = (calls == derived[:, None]).view(np.int8)
    if calls.min(initial=0) < 0:
        alleles[calls < 0] = MISSING
    return alleles, (ancestral == low) | (ancestral == high)


def well_called(calls: Alleles, account: Account) -> Booleans:
    """The haplotypes that are called at no fewer than half of the sites at which any is."""
    called = calls >= 0
    keep = 2 * called.sum(axis=0) >= called.any(axis=1).sum()
    account.count(LeftOut.GAPPY_HAPLOTYPES, len(keep) - keep.sum())
    return keep
