"""An alignment as weighted site patterns, and the checks that it can tell us about demography."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.errors import InputError
from coalkit.formats.alignment import Alignment
from coalkit.formats.text import FilePath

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
    masks: NDArray[np.uint8]
    """Sequences x patterns: one bit for each base that the letter allows."""
    weights: Floats
    """How many columns show each pattern; 0 for the patterns that pad the arrays."""

    @property
    def num_sequences(self) -> int:
        return len(self.masks)

    @property
    def num_columns(self) -> int:
        return int(self.weights.sum())

    def base_counts(self) -> Floats:
        """Bases x patterns: how many sequences certainly have the base."""
        return np.array([np.count_nonzero(self.masks == 1 << base, axis=0) for base in range(4)], dtype=float)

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


def find_patterns(alignment: Alignment) -> Sites:
    columns = np.ascontiguousarray(_MASK_OF_LETTER[alignment.letters].T)
    distinct, counts = np.unique(columns.view(f"V{columns.shape[1]}"), return_counts=True)
    return _padded(distinct.view(np.uint8).reshape(len(distinct), -1).T, counts)


def resample(sites: Sites, rng: np.random.Generator) -> Sites:
    """A bootstrap replicate: as many columns again, drawn with replacement."""
    shown = np.flatnonzero(sites.weights)
    counts = rng.multinomial(sites.num_columns, sites.weights[shown] / sites.num_columns)
    return _padded(sites.masks[:, shown[counts > 0]], counts[counts > 0])


def _padded(masks: NDArray[np.uint8], counts: Integers) -> Sites:
    padding = -len(counts) % _PADDING
    return Sites(
        np.ascontiguousarray(np.pad(masks, ((0, 0), (0, padding)), constant_values=ANY_BASE)),
        np.pad(counts.astype(float), (0, padding)),
    )


def check_haploid(sites: Sites, path: FilePath | None) -> None:
    """Refuse sequences whose variation lies mostly in two-base codes, as that of unphased diploids does."""
    shown = np.bitwise_or.reduce(np.where(np.bitwise_count(sites.masks) <= 2, sites.masks, 0))
    as_diploids = int(sites.weights[np.bitwise_count(shown) > 1].sum())
    if as_diploids > 2 * sites.num_variable():
        raise InputError(
            f"these look like unphased diploids: {as_diploids} sites vary if codes such as R and Y are "
            f"heterozygotes, but only {sites.num_variable()} if they are uncertain bases, so Theta would be "
            "far too low. Phase them into two sequences each or, if the codes do mean uncertainty, "
            "add --allow-ambiguity",
            path,
        )


def check_variable(sites: Sites, path: FilePath | None) -> None:
    if sites.num_sequences < 2:
        raise InputError("there is only one sequence; a genealogy needs at least two", path)
    if sites.num_variable() == 0:
        raise InputError(
            "no site varies, so the result would only repeat the prior; use longer or more sequences", path
        )
