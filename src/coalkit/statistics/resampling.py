"""The bootstrap, and evenly spaced subsamples."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from coalkit.arrays import Floats

WEIGHTS_AT_ONCE = 5_000_000
"""This bounds the memory of a bootstrap."""

Item = TypeVar("Item")


def resampled_totals(by_block: Floats, replicates: int, seed: int) -> Floats:
    """Sums over each resample of the blocks: from the shape (blocks, values) to (replicates, values)."""
    generator, blocks = np.random.default_rng([seed, 2]), len(by_block)
    totals = []
    for done in range(0, replicates, at_once := max(WEIGHTS_AT_ONCE // blocks, 1)):
        picks = generator.integers(blocks, size=(min(at_once, replicates - done), blocks))
        totals.append(np.array([np.bincount(row, minlength=blocks) for row in picks]) @ by_block)
    return np.concatenate(totals)


def evenly(items: Sequence[Item], number: int) -> list[Item]:
    """At most `number` items, from all along the sequence."""
    number = min(number, len(items))
    return [items[(2 * step + 1) * len(items) // (2 * number)] for step in range(number)]
