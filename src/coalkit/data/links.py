"""Which populations the loci relate to each other. A tree can say nothing of the rest."""

from collections.abc import Iterable, Sequence

import numpy as np

from coalkit.account import Account
from coalkit.arrays import Booleans, Integers
from coalkit.counts import LeftOut
from coalkit.errors import InputError, some_of

NAMED_SETS = 5


def linked_sets(loci: Iterable[Integers], num_populations: int) -> list[list[int]]:
    """The sets that chains of shared loci join. Each locus is given as the populations that it has."""
    label = np.arange(num_populations)
    for present in loci:
        if len(present):
            label[np.isin(label, label[present])] = label[present].min()
        if not label.any():
            break
    return [np.flatnonzero(label == each).tolist() for each in np.unique(label)]


def placed_populations(loci: Iterable[Integers], populations: Sequence[str]) -> Booleans:
    """Those that share a locus with another. Sets that share none with each other are refused."""
    sets = [each for each in linked_sets(loci, len(populations)) if len(each) > 1]
    if len(sets) > 1:
        named = "; ".join(some_of([populations[number] for number in each]) for each in sets[:NAMED_SETS])
        raise InputError(
            f"no locus links these {len(sets):,} sets of populations, so the data cannot join them in one "
            f"tree: {named}{'; ...' * (len(sets) > NAMED_SETS)}. Analyse each set by itself with --only, or "
            "add loci that they share"
        )
    # With no link at all, leaving everyone out would hide the real trouble, which is the lack of data.
    return np.isin(np.arange(len(populations)), sets[0]) if sets else np.ones(len(populations), dtype=bool)


def note_unplaced(populations: Sequence[str], placed: Booleans, account: Account) -> None:
    unplaced = [name for name, is_placed in zip(populations, placed, strict=True) if not is_placed]
    account.count(LeftOut.UNPLACED_POPULATIONS, len(unplaced))
    account.warn(
        "Populations that share no informative locus with another cannot be placed, and are left out: "
        f"{some_of(unplaced, 50)}."
    )
