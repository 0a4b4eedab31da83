"""Leaves out the populations that are never called at a SNP together with another."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coalkit.arrays import Booleans, Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.store import Store
from coalkit.data.links import note_unplaced, placed_populations
from coalkit.formats.genotypes.packed_genotypes import pack, unpack


def placed_genotypes(genotypes: Genotypes) -> Genotypes:
    """In all but broken data the first SNP or two link everyone, and no more is looked at."""
    samples = genotypes.samples
    population = np.array(list(samples.population_of.values()))
    placed = placed_populations(_called_populations(genotypes.store, population), samples.populations)
    if placed.all():
        return genotypes
    account = genotypes.account.copy()
    note_unplaced(samples.populations, placed, account)
    kept, number = placed[population], placed.cumsum() - 1
    store = _of_samples(genotypes.store, kept)
    account.count(Count.SAMPLES_USED, -np.count_nonzero(~kept))
    account.count(LeftOut.INVARIANT, len(genotypes.store) - len(store))
    names = itertools.compress(samples.population_of, kept)
    tally = copy.copy(genotypes.tally)
    tally.account, tally.heterozygous, tally.unphased = (
        account,
        tally.heterozygous[kept],
        tally.unphased[kept],
    )
    return replace(
        genotypes,
        samples=samples._replace(
            populations=tuple(itertools.compress(samples.populations, placed)),
            population_of=dict(zip(names, number[population[kept]].tolist(), strict=True)),
        ),
        store=store,
        tally=tally,
    )


def _called_populations(store: Store, population: Integers) -> Iterator[Integers]:
    """Once for each pattern of calls."""
    starts, seen = np.flatnonzero(np.diff(population, prepend=-1)), set[bytes]()
    for batch in store.batches(()):
        calls = unpack(batch, store.num_samples)
        for called in np.maximum.reduceat(calls.copies, starts, axis=1) > 0:
            if (pattern := np.packbits(called).tobytes()) not in seen:
                seen.add(pattern)
                yield population[starts[called]]


def _of_samples(store: Store, kept: Booleans) -> Store:
    result = Store(int(kept.sum()))
    for batch in store.batches():
        calls = unpack(batch, store.num_samples).of_samples(np.flatnonzero(kept))
        if (varies := calls.varies()).any():
            result.append(result.put(pack(calls.take(varies))))
    return result
