"""Looks for signs that someone chose the SNPs. Then drift has no absolute scale, and divergence no clock."""

import math
from enum import StrEnum

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.data.genotypes.counting import WINDOW_BASES
from coalkit.data.genotypes.parts import BY_FREQUENCY
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.formats.genotypes.calls import NO_POSITION, Calls

FEW_SINGLETONS = 0.4
"""Of those that one population of constant size would have. Structure and growth both add to them."""
HARDLY_ANY_SINGLETONS = 0.1
CLEAR_DEVIATIONS = 3.0
NEIGHBOURS = 3
MOST_COMPARED_CALLS = 2**22
CHANCE_SHARE = 0.01
TIGHT_LINKAGE = 0.85
LINKED_PAIRS = 200
"""Among so many pairs in linkage, unpruned SNPs always have some in tight linkage."""

Singletons = tuple[Integers, Floats]
"""Each population's, and its share of those of one population with their mean diversity."""


class Ascertainment(StrEnum):
    FILTERED = "rare alleles are missing, as after a frequency filter or on an array"
    ONE_SIDED = "some populations have no rare alleles of their own, as when SNPs were found in others"
    PRUNED = "no neighbouring SNPs are tightly linked, as after pruning"
    GAPS = "missing calls follow the allele"
    LEANING = "some calls lean toward one allele, as those made from few reads do"


def find_ascertainment(snps: SnpData) -> Ascertainment | None:
    counts = count_singletons(snps)
    return Ascertainment.FILTERED if lacks_singletons(snps, counts) else find_choice_of_snps(snps, counts)


def lacks_singletons(snps: SnpData, counts: Singletons) -> bool:
    singletons, expected = counts
    return bool(
        BY_FREQUENCY & snps.treatment.parts or _is_short(singletons.sum(), expected.sum(), FEW_SINGLETONS)
    )


def find_choice_of_snps(snps: SnpData, counts: Singletons) -> Ascertainment | None:
    """Other than by their frequency among all the samples."""
    singletons, expected = counts
    # Such a population has none beside those of the others, which makes a stronger test of its share.
    plenty = singletons.sum() / max(expected.sum(), 1)
    if _is_short(singletons, expected * min(plenty, plenty**0.5), HARDLY_ANY_SINGLETONS).any():
        return Ascertainment.ONE_SIDED
    # Noisy calls are never tightly linked.
    is_pruned = not snps.treatment.models.is_special.any() and _is_pruned(snps.pilot[0])
    return Ascertainment.PRUNED if is_pruned else None


def count_singletons(snps: SnpData) -> Singletons:
    alt, copies = snps.counts(snps.pilot[0])
    total, called = alt.sum(axis=1), copies.sum(axis=1)
    singletons = alt[total == 1].sum(axis=0) + (copies - alt)[(called - total == 1) & (called > 2)].sum(
        axis=0
    )
    diversity = (2 * alt * (copies - alt).astype(float) / np.maximum(copies * (copies - 1.0), 1)).sum(axis=0)
    if (has_two := (copies > 1).any(axis=0)).any():
        diversity[~has_two] = diversity[has_two].min()
    else:
        # Watterson's estimate stands in where no population has two copies.
        diversity[:] = len(alt) / (1 / np.arange(1, max(called.max(), 2))).sum()
    # Among three copies or fewer, every SNP is a singleton.
    return singletons, diversity * copies.sum(axis=0) / called.sum() * (called.mean() > 3)


def _is_short(found: Integers, expected: Floats, share: float) -> np.ndarray:
    return (found < share * expected) & (found < expected - CLEAR_DEVIATIONS * np.sqrt(2 * expected))


def _is_pruned(calls: Calls) -> bool:
    """Neighbours are less alike than distant SNPs, or are linked but never tightly."""
    calls = calls.take(slice(MOST_COMPARED_CALLS // calls.alt.shape[1]))
    if (calls.position == NO_POSITION).any():
        return False
    alt, copies = calls.alt.astype(np.float32), calls.copies.astype(np.float32)
    scores = alt - copies * (alt.sum(axis=1) / np.maximum(copies.sum(axis=1), 1))[:, None]
    scores /= np.linalg.norm(scores, axis=1)[:, None] + 1e-9
    near, far = [], []
    for lag in range(1, NEIGHBOURS + 1):
        is_near = (calls.contig[lag:] == calls.contig[:-lag]) & (
            np.abs(calls.position[lag:] - calls.position[:-lag]) <= WINDOW_BASES
        )
        near.append(np.einsum("ij,ij->i", scores[lag:], scores[:-lag])[is_near] ** 2)
        far.append(np.einsum("ij,ij->i", scores, np.roll(scores, len(scores) // 2 + lag, axis=0)) ** 2)
    linkage, chance = np.concatenate(near), np.concatenate(far)
    level = np.quantile(chance, 1 - CHANCE_SHARE) - 1e-4
    above, expected = np.count_nonzero(linkage > level), len(linkage) * np.mean(chance > level)
    if above < min(expected / 2, expected - CLEAR_DEVIATIONS * math.sqrt(expected)):
        return True
    return bool(above - 2 * expected > LINKED_PAIRS and linkage.max() < TIGHT_LINKAGE)
