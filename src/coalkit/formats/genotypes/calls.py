"""Genotypes of biallelic SNPs, as every reader of genotypes gives them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from coalkit.account import Account
from coalkit.arrays import Booleans, Integers

Copies = NDArray[np.unsignedinteger[Any]]
NO_POSITION = -1
CALLS_AT_ONCE = 2**20
BATCHES_IN_A_PART = 16


class Calls(NamedTuple):
    """SNPs by samples. Phase is not kept, and a missing call has no copies."""

    contig: NDArray[np.object_]
    """By SNP: its contig's name, or an empty one."""
    position: Integers
    """Counted from 0, or `NO_POSITION`."""
    alt: Copies
    """How many of the called copies carry the second allele."""
    copies: Copies

    def take(self, rows: Booleans | Integers | slice) -> "Calls":
        return Calls(self.contig[rows], self.position[rows], self.alt[rows], self.copies[rows])

    def of_samples(self, columns: Sequence[int] | Integers) -> "Calls":
        if len(columns) == self.alt.shape[1] and (np.diff(columns) == 1).all():
            return self
        return self._replace(alt=self.alt.take(columns, axis=1), copies=self.copies.take(columns, axis=1))

    def varies(self) -> Booleans:
        return self.alt.any(axis=1) & (self.alt != self.copies).any(axis=1)

    def may_vary(self) -> Booleans:
        """Also where every call is ALT but some are missing, since a merge may have hidden REF in those."""
        return self.alt.any(axis=1) & ((self.alt != self.copies) | (self.copies == 0)).any(axis=1)


def join_calls(parts: Sequence[Calls]) -> Calls:
    return parts[0] if len(parts) == 1 else Calls(*map(np.concatenate, zip(*parts, strict=True)))


def diploid_calls(contig: NDArray[np.object_], position: Integers, alt: NDArray[np.uint8]) -> Calls:
    """Any count above 2 is a missing call."""
    called = (alt <= 2).view(np.uint8)
    return Calls(contig, position, alt * called, called + called)


def rows_at_once(num_samples: int) -> int:
    return min(max(CALLS_AT_ONCE // num_samples, 256), 2**14)


class Tally:
    """What a reader counts beside the calls."""

    def __init__(self, num_samples: int) -> None:
        self.account = Account()
        self.heterozygous, self.unphased = np.zeros((2, num_samples), dtype=np.int64)
        """By sample: its heterozygous calls, and those of them whose phase is not given."""


class GenotypeFile(Protocol):
    """It must be cheap to pickle, since each of its parts may be read in another process."""

    samples: list[str]
    populations: dict[str, str] | None
    """Those that the file itself gives its samples."""
    contigs: list[str]
    """Those that are known before the calls are read."""

    def parts(self) -> Sequence[Any]:
        """Stretches that can be read apart, in order. They depend on the file alone."""

    def read(self, part: Any, samples: Sequence[str], tally: Tally) -> Iterator[Calls]: ...
