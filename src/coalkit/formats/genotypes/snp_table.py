"""Where each variant of a PLINK or EIGENSTRAT set lies, and whether it is a SNP that can be used."""

import functools
import itertools
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from coalkit.counts import Count, LeftOut
from coalkit.errors import LimitError
from coalkit.formats.genotypes.calls import (
    BATCHES_IN_A_PART,
    NO_POSITION,
    Calls,
    DepthSource,
    Tally,
    base_codes,
    rows_at_once,
)
from coalkit.formats.genotypes.depths import with_dosages
from coalkit.formats.genotypes.variant_tables import Variants
from coalkit.formats.text import FilePath

MOST_VARIANTS = 200_000_000
UNPLACED = "0"

# As pandas writes a column of chromosomes.
_AS_FLOAT = re.compile(r"^(\d+)\.0$")
# Arrays write an indel's alleles as I and D. A 0 or an X only stands for an allele that was never seen.
_NO_BASE = frozenset("ID-*")
_USABLE, _NOT_SNP, _MULTIALLELIC, _FILTERED = range(4)
_REASONS = {_NOT_SNP: LeftOut.NOT_SNPS, _MULTIALLELIC: LeftOut.MULTIALLELIC, _FILTERED: LeftOut.FILTERED}


class SnpTable:
    def __init__(self, blocks: Iterable[Variants], path: FilePath) -> None:
        runs: list[tuple[str, int]] = []
        positions, verdicts, bases, extra_alleles, size = [], [], [], [], 0
        for block in blocks:
            if (size := size + len(block.position)) > MOST_VARIANTS:
                problem = f"the set is past the limit of {MOST_VARIANTS:,} variants"
                raise LimitError(f"{problem}; give a set for each chromosome", path)
            runs += ((name, len(list(run))) for name, run in itertools.groupby(block.contig))
            positions.append(block.position.clip(0) + NO_POSITION)
            verdicts.append(_verdicts(block))
            pairs = zip(
                block.reference or [""] * len(block.position),
                block.alternative or itertools.repeat(""),
                strict=False,
            )
            bases.append(base_codes(pairs))
            extra_alleles.append(_extra_alleles(block))
        self._run_contigs = np.array([_AS_FLOAT.sub(r"\1", name) for name, _ in runs], dtype=object)
        self._ends = np.cumsum([size for _, size in runs])
        self._position, self._verdict = np.concatenate(positions), np.concatenate(verdicts)
        self._bases = np.concatenate(bases)
        self._mark_split_sites()
        self.contig_ends: dict[str, int] = {}
        lasts = np.maximum.reduceat(self._position, np.append(0, self._ends[:-1])).tolist()
        for name, last in zip(self._run_contigs, lasts, strict=True):
            self.contig_ends[name] = max(self.contig_ends.get(name, 0), last)
        self.allele_offsets = None
        """If any variant has over two alleles: the number of alleles before each variant, and in all."""
        if any(each.any() for each in extra_alleles):
            self.allele_offsets = np.append(0, (np.concatenate(extra_alleles) + 2).cumsum()).astype(np.uintp)

    def _mark_split_sites(self) -> None:
        """A site with three or four bases may be written as rows that each look biallelic."""
        repeats = np.flatnonzero((self._position[1:] == self._position[:-1]) & (self._position[1:] >= 0))
        before, after = (
            self._run_contigs[self._ends.searchsorted(repeats + step, "right")] for step in (0, 1)
        )
        repeats = repeats[(before == after) & (before != UNPLACED)]
        for run in np.split(repeats, np.flatnonzero(np.diff(repeats) > 1) + 1) if len(repeats) else []:
            rows = np.append(run, run[-1] + 1)
            snps = rows[self._verdict[rows] == _USABLE]
            # More SNPs than a site has spare bases show that the positions are made up.
            if len(snps) in (2, 3):
                self._verdict[snps] = _MULTIALLELIC

    def __len__(self) -> int:
        return len(self._position)

    def parts(self, num_samples: int) -> list[range]:
        size = BATCHES_IN_A_PART * rows_at_once(num_samples)
        return [range(start, min(start + size, len(self))) for start in range(0, len(self), size)]

    def calls(
        self, start: int, alt: NDArray[np.uint8], tally: Tally, dosages: np.ndarray | None = None
    ) -> Calls:
        """The usable SNPs of the rows from `start` on, from ALT counts shaped (variants, samples).

        Any count above 2 is a missing call.
        """
        rows = np.arange(start, start + len(alt))
        contig = self._run_contigs[self._ends.searchsorted(rows, side="right")]
        called = (alt <= 2).view(np.uint8)
        calls = Calls(contig, self._position[rows], alt * called, called + called, self._bases[rows])
        if dosages is not None:
            calls, tally.depth_source = with_dosages(calls, dosages), DepthSource.DOSAGES
        verdict = self._verdict[rows]
        tally.account.count(Count.RECORDS_READ, len(verdict))
        for code, reason in _REASONS.items():
            tally.account.count(reason, np.count_nonzero(verdict == code))
        return calls.take(verdict == _USABLE) if verdict.any() else calls


def _verdicts(block: Variants) -> NDArray[np.uint8]:
    verdict = np.zeros(len(block.position), dtype=np.uint8)
    if block.reference is not None and block.alternative is not None:
        verdict[:] = list(map(_verdict, block.reference, block.alternative))
    if block.filter is not None:
        verdict[[text not in ("PASS", ".") for text in block.filter]] = _FILTERED
    verdict[block.position < 0] = _FILTERED
    return verdict


@functools.lru_cache(maxsize=1024)
def _verdict(reference: str, alternative: str) -> int:
    if "," in alternative:
        return _MULTIALLELIC
    is_snp = len(reference) == len(alternative) == 1 and _NO_BASE.isdisjoint(reference + alternative)
    return _USABLE if is_snp else _NOT_SNP


def _extra_alleles(block: Variants) -> NDArray[np.int32]:
    if block.alternative is None or "," not in "".join(block.alternative):
        return np.broadcast_to(np.int32(0), len(block.position))
    return np.array([text.count(",") for text in block.alternative], dtype=np.int32)
