"""Genotypes of biallelic SNPs, as every reader of genotypes gives them."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.account import Account
from coalkit.arrays import Booleans, Integers

Copies = NDArray[np.unsignedinteger[Any]]
NO_POSITION = -1
CALLS_AT_ONCE = 2**20
BATCHES_IN_A_PART = 16
FEWEST_SEQUENCES = 2
"""With fewer bases than this, a column of an alignment could show no variation, and so is not callable."""
FEWEST_READS_FOR_BALANCE = 8
"""With fewer, only balanced reads are called heterozygous, even in a pool."""


ABSENT_COPY, UNPLACED_COPY, FIRST_ALLELE, SECOND_ALLELE = range(4)
"""What `Calls.phase` says of one copy. It is unplaced if it is missing, or in an unphased heterozygote."""
MOST_PHASED_COPIES = 16


class DepthSource(StrEnum):
    """What `Calls.depths` were made from."""

    ALLELE_DEPTHS = "allele depths"
    LIKELIHOODS = "genotype likelihoods"
    DOSAGES = "dosages"
    POOLS = "reads of pools"


class Calls(NamedTuple):
    """The calls at some SNPs. After the first four, each field is a layer that only some inputs have.

    In a layer, 0 means that nothing is known.
    """

    contig: NDArray[np.object_]
    """Each SNP's contig, or an empty name."""
    position: Integers
    """Each SNP's position, counted from 0, or `NO_POSITION`."""
    alt: Copies
    """The called copies that carry the second allele, shaped (SNPs, samples)."""
    copies: Copies
    """The called copies, shaped (SNPs, samples). A missing call has none."""
    bases: Copies | None = None
    """The two alleles as letters in ASCII, shaped (SNPs, 2)."""
    ancestral: Copies | None = None
    """Each SNP's ancestral allele: 1 for the first, and 2 for the second."""
    phase: Copies | None = None
    """What lies on each haplotype, shaped (SNPs, samples), with two bits for each copy from the lowest up."""
    phase_sets: Copies | None = None
    """Labels of the stretches within which phase holds, shaped (SNPs, samples)."""
    depths: Copies | None = None
    """The reads that show each allele, shaped (SNPs, samples, 2), where they leave the call in doubt."""

    def take(self, rows: Booleans | Integers | slice) -> "Calls":
        return Calls._make(None if field is None else field[rows] for field in self)

    def of_samples(self, columns: Sequence[int] | Integers) -> "Calls":
        if len(columns) == self.alt.shape[1] and (np.diff(columns) == 1).all():
            return self
        present = [name for name in _BY_SAMPLE if getattr(self, name) is not None]
        return self._replace(**{name: getattr(self, name).take(columns, axis=1) for name in present})

    def is_heterozygous(self) -> Booleans:
        return (self.alt > 0) & (self.alt < self.copies)

    def varies(self) -> Booleans:
        return self.alt.any(axis=1) & (self.alt != self.copies).any(axis=1)

    def may_vary(self) -> Booleans:
        """Also where every call is ALT but some are missing, since a merge may have hidden REF in those. And
        where reads show the allele that the calls lack, or most calls have too few reads to show it."""
        has_second, has_first = (
            self.alt.any(axis=1),
            ((self.alt != self.copies) | (self.copies == 0)).any(axis=1),
        )
        may_vary = has_first & has_second
        if self.depths is not None:
            depths = self.depths[rows := np.flatnonzero(~may_vary)]
            shown = depths.any(axis=1) | np.column_stack((has_first, has_second))[rows]
            may_vary[rows] = shown.all(axis=1) | (depths.any(axis=2).mean(axis=1) > 0.5)
        return may_vary

    def is_transition(self) -> Booleans:
        """False where the bases are unknown."""
        if self.bases is None:
            return np.zeros(len(self.alt), dtype=bool)
        return np.isin(self.bases[:, 0] + self.bases[:, 1], (sum(b"AG"), sum(b"CT")))


_BY_SAMPLE = ("alt", "copies", "phase", "phase_sets", "depths")
LAYERS = tuple(Calls._field_defaults)


def layer_shape(name: str, num_samples: int) -> tuple[int, ...]:
    """Of one SNP's entry."""
    return (num_samples,) * (name in _BY_SAMPLE) + (2,) * (name in ("bases", "depths"))


def join_calls(parts: Sequence[Calls]) -> Calls:
    """A layer that only some parts have is 0 in the others."""

    def joined(fields: Sequence[Any]) -> Any:
        if (model := next((field for field in fields if field is not None), None)) is None:
            return None
        return np.concatenate(
            [
                np.zeros((len(part.alt), *model.shape[1:]), model.dtype) if field is None else field
                for field, part in zip(fields, parts, strict=True)
            ]
        )

    return parts[0] if len(parts) == 1 else Calls._make(map(joined, zip(*parts, strict=True)))


def base_codes(pairs: Iterable[tuple[str, str]]) -> Copies:
    """`Calls.bases`, from each SNP's two alleles as text."""
    return np.frombuffer(b"".join(map(_base_code, pairs)), np.uint8).reshape(-1, 2)


@functools.lru_cache(maxsize=1024)
def _base_code(pair: tuple[str, str]) -> bytes:
    """Alleles that are padded to share a record with an indel give the bases at which they differ."""
    letters = next(
        (one + other for one, other in zip(*map(str.upper, pair), strict=False) if one != other), ""
    )
    return letters.encode() if letters and set(letters) <= set("ACGT") else bytes(2)


def contig_runs(contig: np.ndarray) -> Iterator[tuple[Any, slice]]:
    """Each run of one name, or of one number, with its rows."""
    changes = np.flatnonzero(contig[1:] != contig[:-1]) + 1
    cuts = [0, *changes.tolist(), len(contig)] if len(contig) else []
    return ((contig[start], slice(start, stop)) for start, stop in itertools.pairwise(cuts))


def rows_at_once(num_samples: int) -> int:
    return min(max(CALLS_AT_ONCE // num_samples, 256), 2**14)


class Tally:
    """What a reader counts beside the calls."""

    def __init__(self, num_samples: int) -> None:
        self.account = Account()
        self.heterozygous, self.unphased = np.zeros((2, num_samples), dtype=np.int64)
        """Each sample's heterozygous calls, and those of them whose phase is not given."""
        self.covered: list[bytes] = []
        """The stretches of the genome that have records, whether or not those vary, from `pack_stretches`."""
        self.callable: list[bytes] = []
        """Likewise, those that passed the filters and have a call, if the input lists invariant sites."""
        self.multiallelic: list[bytes] = []
        """Likewise, the SNPs that were dropped for having more than two bases."""
        self.saved_snps = self.saved_snps_called = 0
        """The SNPs of saved genotypes, and those of them that are callable in the chosen samples."""
        self.contigs: set[str] = set()
        """Those that have records."""
        self.meets_regions = False
        """Whether any record is on a contig that --regions or --mask names."""
        self.depth_source: DepthSource | None = None
        self.imbalance = np.zeros((2, num_samples))
        """Over each sample's deep heterozygotes: the sum of the squared difference between the two alleles'
        shares, less what sampling the reads adds; and their number."""

    def count_imbalance(self, calls: Calls, reads: Integers) -> None:
        rows, columns = np.nonzero((calls.alt == 1) & (calls.copies == 2))
        first, second = reads[rows, columns].T.astype(float)
        total = first + second
        is_deep = (total >= FEWEST_READS_FOR_BALANCE) & (np.minimum(first, second) >= 0)
        excess = ((first - second) ** 2 - total)[is_deep] / (total * (total - 1))[is_deep]
        self.imbalance += [np.bincount(columns[is_deep], each, calls.alt.shape[1]) for each in (excess, None)]

    def count_phase(self, calls: Calls, is_phased: Booleans | bool) -> None:
        is_heterozygous = calls.is_heterozygous()
        self.heterozygous += is_heterozygous.sum(axis=0, dtype=np.int32)
        self.unphased += (is_heterozygous & np.logical_not(is_phased)).sum(axis=0, dtype=np.int32)

    def add(self, other: "Tally") -> None:
        self.account.counts.update(other.account.counts)
        self.heterozygous += other.heterozygous
        self.unphased += other.unphased
        self.covered += other.covered
        self.callable += other.callable
        self.multiallelic += other.multiallelic
        self.saved_snps += other.saved_snps
        self.saved_snps_called += other.saved_snps_called
        self.contigs |= other.contigs
        self.depth_source = self.depth_source or other.depth_source
        self.meets_regions |= other.meets_regions
        self.imbalance += other.imbalance


class GenotypeFile(ABC):
    """It must be cheap to pickle, since each of its parts may be read in another process."""

    samples: list[str]
    populations: dict[str, str] | None = None
    """Those that the file itself gives its samples."""
    contigs: Sequence[str] = ()
    """Those that are known before the calls are read."""

    def parts(self) -> Sequence[Any]:
        """Stretches that can be read apart, in order. They depend on the file alone."""
        return [None]

    @abstractmethod
    def read(self, part: Any, samples: Sequence[str], tally: Tally) -> Iterator[Calls]: ...

    def columns_of(self, samples: Sequence[str]) -> list[int]:
        column = {name: number for number, name in enumerate(self.samples)}
        return [column[name] for name in samples]
