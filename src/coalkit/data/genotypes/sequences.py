"""Loci that are read whole, from alignments or ms output, as `Calls`. Each locus is a contig."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Integers
from coalkit.counts import Count, LeftOut
from coalkit.data.sites import (
    MISSING,
    Alleles,
    agreed_allele,
    code_ancestral,
    code_phase,
    count_copies,
    variation,
)
from coalkit.formats.alignments.alignment import Alignment
from coalkit.formats.genotypes.calls import (
    FEWEST_SEQUENCES,
    Calls,
    GenotypeFile,
    Tally,
    join_calls,
    rows_at_once,
)
from coalkit.formats.genotypes.packed_genotypes import pack_sites, pack_stretches
from coalkit.formats.genotypes.vcf import ABSENT

MOSTLY_PHASED = 0.05
"""Sequences are diploid if more than this share of the variable columns hold a code such as R or Y."""
MOST_VARIABLE = 0.5
"""Alignments in which more than this share of the columns vary are taken for tables of SNPs."""

_COPIES = np.full((2, 256), MISSING, dtype=np.int8)
"""The two bases that each letter stands for."""
_COPIES[:, list(b"ACGTRYSWKM")] = [list(map("ACGT".index, row)) for row in ("ACGTACCAGA", "ACGTGTGTTC")]


class SequenceLocus(NamedTuple):
    name: str
    samples: Sequence[str]
    length: int
    columns: Integers
    """The positions at which the sequences vary."""
    copies: Alleles
    """Alleles, shaped (2, columns, samples). A sequence's two copies differ only at a two-base code."""
    ancestral: Integers
    """Each column's ancestral allele, or `MISSING`."""
    letters: bytes = bytes(4)
    """The base that each allele stands for, if that is known."""
    alignment: Alignment | None = None

    @classmethod
    def of_alignment(cls, name: str, alignment: Alignment, outgroup: Sequence[str] = ()) -> "SequenceLocus":
        letters = alignment.letters
        may_vary = (letters != letters[:1]).any(axis=0) | (_COPIES[0] != _COPIES[1])[letters[0]]
        columns = np.flatnonzero(may_vary)
        copies = _COPIES[:, letters[:, columns].T]
        ancestral = agreed_allele(copies[:, :, np.isin(alignment.names, outgroup)])
        return cls(name, alignment.names, letters.shape[1], columns, copies, ancestral, b"ACGT", alignment)

    @classmethod
    def of_haplotypes(cls, name: str, samples: Sequence[str], alleles: Alleles) -> "SequenceLocus":
        """From simulated alleles, shaped (sites, samples), of which 0 is ancestral."""
        size = len(alleles)
        copies = np.broadcast_to(alleles, (2, *alleles.shape))
        return cls(name, samples, max(size, 1), np.arange(size), copies, np.zeros(size, dtype=int))


class Sequences(GenotypeFile):
    def __init__(self, loci: Sequence[SequenceLocus]) -> None:
        self._loci = loci
        self.samples = list(dict.fromkeys(name for locus in loci for name in locus.samples))
        self.contigs = [locus.name for locus in loci]
        copies = [locus.copies for locus in loci]
        variable = sum(np.count_nonzero(np.less(*variation(each)[:2])) for each in copies)
        ambiguous = sum(np.count_nonzero((each[0] != each[1]).any(axis=1)) for each in copies)
        self._are_diploid = ambiguous > MOSTLY_PHASED * variable
        num_columns = sum(locus.length for locus in loci if locus.alignment is not None)
        self.has_invariants = bool(variable < MOST_VARIABLE * num_columns)

    def read(self, part: None, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        lengths = np.array([locus.length for locus in self._loci])
        tally.covered += pack_stretches(np.array(self.contigs, dtype=object), 0 * lengths, lengths)
        tally.account.count(Count.COLUMNS_READ, lengths.sum())
        tally.contigs.update(self.contigs)
        waiting, size = [], 0
        for locus in self._loci:
            waiting.append(self._calls(locus, samples, tally))
            if self.has_invariants and locus.alignment is not None:
                tally.callable += _pack_columns(locus, self._callable_columns(locus.alignment, samples))
            size += len(waiting[-1].alt)
            if size >= rows_at_once(len(samples)) or locus is self._loci[-1]:
                calls = join_calls(waiting)
                tally.count_phase(calls, False)
                yield calls
                waiting, size = [], 0

    def _callable_columns(self, alignment: Alignment, samples: Sequence[str]) -> Integers:
        is_base = (_COPIES[0] != MISSING) & ((_COPIES[0] == _COPIES[1]) | self._are_diploid)
        chosen = set(samples)
        letters = alignment.letters[[name in chosen for name in alignment.names]]
        return np.flatnonzero(np.count_nonzero(is_base[letters], axis=0) >= FEWEST_SEQUENCES)

    def _calls(self, locus: SequenceLocus, samples: Sequence[str], tally: Tally) -> Calls:
        column = {name: place for place, name in enumerate(locus.samples)}
        # A sample that the locus lacks takes the spare last column.
        spare = np.full((2, len(locus.columns), 1), ABSENT, dtype=np.int8)
        copies = np.concatenate((locus.copies, spare), axis=2)[
            ..., [column.get(name, -1) for name in samples]
        ]
        is_ambiguous = copies[0] != copies[1]
        haplotypes = np.where(is_ambiguous, np.int8(MISSING), copies[:1])
        copies = copies if self._are_diploid else haplotypes
        low, high, is_multiallelic = variation(copies)
        snps = np.flatnonzero((low < high) & ~is_multiallelic)
        tally.account.count(Count.AMBIGUOUS_COLUMNS, np.count_nonzero(is_ambiguous.any(axis=1)))
        tally.account.count(LeftOut.MULTIALLELIC_COLUMNS, np.count_nonzero(is_multiallelic))
        tally.multiallelic += _pack_columns(locus, locus.columns[is_multiallelic])
        return Calls(
            np.full(len(snps), locus.name, dtype=object),
            locus.columns[snps],
            *count_copies(copies[:, snps], high[snps]),
            bases=np.frombuffer(locus.letters, np.uint8)[np.column_stack((low, high))[snps]],
            ancestral=code_ancestral(locus.ancestral[snps], low[snps], high[snps]),
            phase=code_phase(haplotypes[:, snps], high[snps]),
        )


def _pack_columns(locus: SequenceLocus, columns: Integers) -> Iterator[bytes]:
    return pack_sites(np.repeat(np.array([locus.name], dtype=object), len(columns)), columns)
