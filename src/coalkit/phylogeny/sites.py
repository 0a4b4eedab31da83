"""An alignment as weighted site patterns."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.formats.alignments.alignment import Alignment

Masks = NDArray[np.uint8]
"""Sets of bases, with one bit for each."""

# In this order, `base ^ 1` is the base that a transition leads to, and `base >> 1` is 0 for purines.
BASES = "AGCT"
ANY_BASE = 15
_CODES = {
    **{base: base for base in BASES},
    **{"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"},
    **{"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG"},
}
_MASK_OF_LETTER = np.full(256, ANY_BASE, dtype=np.uint8)
for _code, _bases in _CODES.items():
    _MASK_OF_LETTER[ord(_code)] = sum(1 << BASES.index(base) for base in _bases)
# Loops over patterns then end on a whole vector register.
_PADDING = 8


@dataclass(frozen=True, eq=False)
class Sites:
    masks: Masks
    """The bases that each letter allows, shaped (sequences, patterns)."""
    weights: Floats
    """How many columns show each pattern; 0 for the patterns that pad the arrays."""
    bounds: Integers
    """Where the patterns of each subset start, and where the last end."""

    def subsets(self) -> list["Sites"]:
        return [
            Sites(self.masks[:, start:end], self.weights[start:end], np.array([0, end - start]))
            for start, end in itertools.pairwise(self.bounds)
        ]

    @property
    def num_sequences(self) -> int:
        return len(self.masks)

    @property
    def num_columns(self) -> int:
        return int(self.weights.sum())

    def base_counts(self) -> Floats:
        """How many sequences certainly have each base, shaped (4, patterns)."""
        return np.array([np.count_nonzero(self.masks == 1 << base, axis=0) for base in range(4)], dtype=float)

    def informative(self, most: int) -> Masks:
        """The columns in which two bases each occur twice, thinned evenly to at most `most`."""
        patterns = np.flatnonzero((self.base_counts() >= 2).sum(axis=0) >= 2)
        columns = np.repeat(patterns, self.weights[patterns].astype(int))
        return self.masks[:, columns[:: len(columns) // most + 1]]

    def frequencies(self) -> Floats:
        """A base that never occurs is counted once, so that the model can still reach it."""
        counts = np.maximum(self.base_counts() @ self.weights, 1)
        return counts / counts.sum()

    def num_variable(self) -> int:
        """The columns that no single base explains."""
        return int(self.weights[np.bitwise_and.reduce(self.masks) == 0].sum())

    def diversity(self) -> float:
        """The share of sites at which two sequences differ, on average; never less than one difference."""
        counts = self.base_counts()
        known = counts.sum(axis=0)
        differing = (known**2 - (counts**2).sum(axis=0)) @ self.weights
        return max(differing, 2.0) / max(known * (known - 1) @ self.weights, 2.0)


def masks_of(alignment: Alignment) -> Masks:
    """The bases that each letter allows, shaped (sequences, sites)."""
    return _MASK_OF_LETTER[alignment.letters]


def find_patterns(alignment: Alignment, subsets: Sequence[Integers] = ()) -> Sites:
    """`subsets` lists the columns of each set of sites that is to have its own rate."""
    columns, parts = masks_of(alignment).T, []
    for part in [columns[subset] for subset in subsets] or [columns]:
        rows = np.ascontiguousarray(part).view(f"V{columns.shape[1]}")
        distinct, counts = np.unique(rows, return_counts=True)
        parts.append((distinct.view(np.uint8).reshape(len(distinct), -1).T, counts))
    return _joined(parts)


def with_constant_sites(sites: Sites, counts: Floats) -> Sites:
    """Add columns in which every sequence has A, G, C or T. The subsets share them by their sizes."""
    constant = np.tile(np.array([1, 2, 4, 8], np.uint8), (sites.num_sequences, 1))
    shares = np.cumsum([0] + [subset.num_columns for subset in sites.subsets()]) / sites.num_columns
    added = np.diff(np.round(np.outer(shares, counts)), axis=0)
    return _joined(
        [
            (np.hstack([subset.masks, constant]), np.append(subset.weights, more))
            for subset, more in zip(sites.subsets(), added, strict=True)
        ]
    )


def resample(sites: Sites, rng: np.random.Generator, keep: bool = False) -> Sites:
    """A bootstrap replicate, in one subset. With `keep`, four copies of it are added to the real columns.

    Conflicts between sites then still go either way, but no clade is lost for want of its only site.
    """
    counts = rng.multinomial(sites.num_columns, sites.weights / sites.num_columns) * (sites.weights > 0)
    return _joined([(sites.masks, sites.weights + 4 * counts if keep else counts)])


def _joined(parts: list[tuple[Masks, NDArray[Any]]]) -> Sites:
    masks, weights = [], []
    for patterns, counts in parts:
        padding = -int(np.count_nonzero(counts)) % _PADDING
        masks.append(np.pad(patterns[:, counts > 0], ((0, 0), (0, padding)), constant_values=ANY_BASE))
        weights.append(np.pad(counts[counts > 0].astype(float), (0, padding)))
    bounds = np.cumsum([0, *map(len, weights)])
    return Sites(np.ascontiguousarray(np.hstack(masks)), np.concatenate(weights), bounds)
