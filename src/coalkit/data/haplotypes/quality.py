"""Measures how well loci suit the method, and warns when they do not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalkit.account import Account
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.haplotypes.phylogeny import perfect_phylogeny
from coalkit.statistics.resampling import evenly

# Conflicts grow with the sample, so they are always counted in a sample of the same size.
PROBED_HAPLOTYPES = 24
PROBED_LOCI = 64
FEW_LOCI = 30
FEW_INFORMATIVE_SITES = 3
# Reached at 4Nr of 10 or so a locus.
MANY_CONFLICTS = 0.35


class LocusQuality(NamedTuple):
    informative_per_locus: float
    conflicting_share: float


def measure_quality(loci: Sequence[Locus]) -> LocusQuality:
    """Build the trees of evenly spread haplotypes at evenly spread loci."""
    trees = [
        perfect_phylogeny(locus, np.array(evenly(range(len(locus.population)), PROBED_HAPLOTYPES), dtype=int))
        for locus in evenly(loci, PROBED_LOCI)
    ]
    informative = sum(tree.informative_sites for tree in trees)
    return LocusQuality(
        informative / len(trees), sum(tree.conflicting_sites for tree in trees) / max(informative, 1)
    )


def warn_of_few_loci(num_loci: int, account: Account) -> None:
    if num_loci < FEW_LOCI:
        counted = "is only 1 locus" if num_loci == 1 else f"are only {num_loci} loci"
        account.warn(
            f"There {counted}. A population tree needs dozens, and hundreds if its branches are short."
        )


def warn_of_poor_loci(loci: Sequence[Locus], account: Account) -> None:
    warn_of_few_loci(len(loci), account)
    quality = measure_quality(loci)
    if quality.informative_per_locus < FEW_INFORMATIVE_SITES:
        account.warn(
            f"Too few mutations: a locus has about {quality.informative_per_locus:.1f} informative sites, so "
            "gene trees are barely resolved, and the root and lengths are uncertain. Try longer loci."
        )
    if quality.conflicting_share > MANY_CONFLICTS:
        account.warn(
            f"Too much recombination: about {quality.conflicting_share:.0%} of informative sites conflict "
            f"with their locus's tree (phasing errors and repeated mutations do this too), so lengths may be "
            "biased. Use shorter loci, or colder ones from a genetic map."
        )
