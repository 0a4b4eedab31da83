"""Finds pruning and thinning that have spared the rare alleles, by the neighbours that they cannot spare.

Two mutations on one branch give two SNPs with the same calls, and so does chance where an allele is rare.
Linkage can only make that commoner among neighbours, and pruning at any threshold leaves none.
"""

import numpy as np
from scipy.special import pdtr

from coalkit.arrays import Integers
from coalkit.data.genotypes.spectrum import MOST_COMPARED_CALLS, NEIGHBOURS
from coalkit.data.genotypes.store import Store
from coalkit.formats.genotypes.calls import NO_POSITION, Calls

BY_CHANCE = 1e-4
"""A sign that SNPs were chosen leads to a refusal, so it must be this unlikely otherwise."""
MOST_NEAR_TWINS = 20
"""Pairs that differ by one copy, for each pair of twins. Chance and wrong calls both give far fewer."""
SHORTEST_READ = 30
"""Callable sites come in runs of at least so many."""


def lacks_twin_snps(calls: Calls) -> bool:
    calls = calls.take(slice(MOST_COMPARED_CALLS // calls.alt.shape[1]))
    if (calls.position == NO_POSITION).any():
        return False
    twins, near_twins, by_chance = 0, 0, 0.0
    for lag in range(1, NEIGHBOURS + 1):
        near = _differences(calls, lag)[calls.contig == np.roll(calls.contig, lag)]
        far = _differences(calls, len(calls.alt) // 2 + lag)
        twins += int(np.count_nonzero(near == 0))
        near_twins += int(np.count_nonzero(near == 1))
        by_chance += len(near) * float(np.mean(far == 0))
    # Half, because the neighbours may be a little rarer or commoner than the rest.
    fewest = max(by_chance / 2, near_twins / MOST_NEAR_TWINS)
    return bool(pdtr(twins, fewest) < BY_CHANCE)


def lacks_close_snps(store: Store, sites: float) -> bool:
    """Whether too few SNPs have a neighbour within one read, for their density among so many callable sites.

    That is so with one SNP a locus, and after thinning by distance.
    """
    close = 0
    for contig, position in store.places():
        if (position == NO_POSITION).any():
            return False
        steps = np.abs(np.diff(position))[contig[1:] == contig[:-1]]
        close += int(np.count_nonzero(steps <= SHORTEST_READ))
    # In the shortest runs, half of that distance lies past the end. Uneven density only adds neighbours.
    fewest = -len(store) * np.expm1(-len(store) / sites * SHORTEST_READ / 2)
    # Half again, because callers filter out clusters of SNPs.
    return bool(pdtr(close, fewest / 2) < BY_CHANCE)


def _differences(calls: Calls, lag: int) -> Integers:
    """The copies by which each SNP differs from an earlier one; -1 unless both vary where both are called."""
    copies = np.minimum(calls.copies, np.roll(calls.copies, lag, axis=0))
    alt = np.array([calls.alt, np.roll(calls.alt, lag, axis=0)], dtype=np.int32) * (copies > 0)
    both_vary = (alt.any(axis=2) & (alt < copies).any(axis=2)).all(axis=0)
    return np.where(both_vary, np.abs(alt[0] - alt[1]).sum(axis=1), -1)
