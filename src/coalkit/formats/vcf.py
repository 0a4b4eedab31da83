"""Streams VCF and BCF files through cyvcf2, in blocks of neighbouring records."""

import itertools
import math
import re
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Integers
from coalkit.errors import InputError
from coalkit.formats.input_kind import leading_bytes
from coalkit.formats.text import FilePath, open_text, stdin_as_file

ABSENT = -2
"""In `Records.calls`, pads a call of lower ploidy. A missing allele is -1."""

_CONTIG_LINE = re.compile(r"^##contig=<ID=([^,>]+)(?:.*?,length=(\d+))?", re.MULTILINE)
_BYTES_PER_RECORD = 300


@dataclass(frozen=True, eq=False)
class Records:
    """Neighbouring records of a contig, for the chosen samples."""

    positions: Integers
    """Counted from 0."""
    sites: list[tuple[str, list[str], str | None, Any]]
    """REF, ALT, FILTER (None if passed) and INFO/AA (None if absent)."""
    calls: NDArray[np.int8]
    """Records x samples x (ploidy + 1): allele numbers, then 1 if the call is phased."""
    phase_sets: Integers | None
    """Records x samples: FORMAT/PS, negative where there is none; None if the header lacks it."""

    def between(self, start: int, end: int) -> "Records":
        part = slice(*np.searchsorted(self.positions, (start, end)))
        phase_sets = None if self.phase_sets is None else self.phase_sets[part]
        return Records(self.positions[part], self.sites[part], self.calls[part], phase_sets)

    def num_bytes(self) -> int:
        phase_bytes = 0 if self.phase_sets is None else self.phase_sets.nbytes
        return self.calls.nbytes + phase_bytes + _BYTES_PER_RECORD * len(self.sites)


class Block(NamedTuple):
    contig: str
    first: int
    last: int
    """The positions of the first and the last record, counted from 0."""
    num_records: int
    at_gap: bool
    """Whether the data stop after this block, at a gap or at the end of the contig."""
    records: Records | None


Plan = Callable[[str, int], tuple[float, bool]]
"""Given a block's first record, says before which position it ends, and whether to keep its records."""


class VcfFile:
    def __init__(self, path: FilePath) -> None:
        self.path = path
        reader = self._open(None)
        self.samples: list[str] = list(reader.samples)
        header = reader.raw_header
        reader.close()
        self.contig_lengths = {
            name: int(length) if length else None for name, length in _CONTIG_LINE.findall(header)
        }
        self._has_phase_sets = "##FORMAT=<ID=PS," in header
        if not self.samples:
            raise InputError("the VCF has no samples; give one with phased genotypes", path)

    def blocks(self, samples: Sequence[str], plan: Plan, max_gap: float = math.inf) -> Iterator[Block]:
        """Read the whole file. A block also ends where records are more than `max_gap` bases apart."""
        reader = self._open(list(samples))
        column = {name: position for position, name in enumerate(reader.samples)}
        order = np.array([column[name] for name in samples])
        contig, first, last, count, end, keep = "", 0, 0, 0, 0.0, False
        finished: dict[str, int] = {}
        kept: list[tuple[Any, ...]] = []
        for variant in self._variants(reader):
            position, name = variant.start, variant.CHROM
            if not last <= position < end or name != contig or position - last > max_gap:
                if count:
                    at_gap = name != contig or position - last > max_gap
                    yield Block(contig, first, last, count, at_gap, _records(kept, order))
                    finished[contig] = last
                if position < finished.get(name, -1):
                    raise InputError(
                        f"{name}:{position + 1} comes after {name}:{finished[name] + 1}; "
                        "sort the file, for example with bcftools sort",
                        self.path,
                    )
                contig, first, count, kept = name, position, 0, []
                end, keep = plan(contig, position)
            last = position
            count += 1
            if keep:
                site = variant.REF, variant.ALT, variant.FILTER, variant.INFO.get("AA")
                phase_sets = _phase_sets(variant, len(order)) if self._has_phase_sets else None
                kept.append((position, site, self._calls(variant), phase_sets))
        if count:
            yield Block(contig, first, last, count, True, _records(kept, order))

    def _open(self, samples: list[str] | None) -> Any:
        try:
            import cyvcf2
        except ImportError:
            raise InputError(
                "reading VCF needs cyvcf2, which has no Windows build; use WSL", self.path
            ) from None

        # htslib would print its own account of every fault, and of harmless gaps in the header.
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        with stdin_as_file(self.path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                # htslib would take a relative name such as `data:1.vcf` for a URL.
                return cyvcf2.VCF(str(file.absolute()), samples=samples, lazy=True)
            # cyvcf2 raises plain Exception.
            except Exception:
                raise InputError(
                    "the VCF header cannot be read; the file must start with ##fileformat=VCF, with no "
                    "byte-order mark, and its #CHROM line must have tabs between columns and no sample twice",
                    self.path,
                ) from None

    def _variants(self, reader: Any) -> Iterator[Any]:
        count = 0
        try:
            for count, variant in enumerate(reader, 1):  # noqa: B007
                yield variant
        except Exception:
            raise InputError(
                f"record {count + 1:,} cannot be read; the file may be cut off, or the row may lack columns "
                "or the tabs between them",
                self.path,
                self._line_of(count),
            ) from None
        finally:
            reader.close()

    def _calls(self, variant: Any) -> Integers:
        try:
            return variant.genotype.array()
        except Exception:
            raise InputError(
                f"the record at {variant.CHROM}:{variant.POS} has no genotypes (GT); the file may be cut off",
                self.path,
            ) from None

    def _line_of(self, record: int) -> int | None:
        if leading_bytes(self.path).startswith(b"BCF"):
            return None
        with open_text(self.path) as stream:
            return sum(1 for _ in itertools.takewhile(lambda line: line[0] in "#\n", stream)) + record + 1


def _phase_sets(variant: Any, num_samples: int) -> Integers:
    values = variant.format("PS") if "PS" in variant.FORMAT else None
    if values is None:
        return np.full(num_samples, -1, dtype=np.int32)
    if values.dtype.kind in "SU":
        # Genome in a Bottle writes names where the specification asks for integers.
        return np.array(
            [-1 if name == "." else zlib.crc32(name.encode()) >> 1 for name in values.astype(str)]
        )
    return np.maximum(values[:, 0], -1).astype(np.int32)


def _records(kept: list[tuple[Any, ...]], order: Integers) -> Records | None:
    if not kept:
        return None
    positions, sites, calls, phase_sets = zip(*kept, strict=True)
    return Records(
        np.array(positions),
        list(sites),
        _stack(calls).take(order, axis=1),
        None if phase_sets[0] is None else np.array(phase_sets).take(order, axis=1),
    )


def join_records(parts: Sequence[Records]) -> Records:
    """Join runs of records that do not overlap, such as those of a locus that spans two files."""
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=lambda part: part.positions[0])
    return Records(
        np.concatenate([part.positions for part in parts]),
        [site for part in parts for site in part.sites],
        _stack([calls for part in parts for calls in part.calls]),
        np.concatenate(
            [
                np.full(part.calls.shape[:2], -1) if part.phase_sets is None else part.phase_sets
                for part in parts
            ]
        ),
    )


def _stack(calls: Sequence[Integers]) -> NDArray[np.int8]:
    """Each record has as many columns as its highest ploidy needs, so pad them to one width."""
    try:
        stacked = np.array(calls)
    except ValueError:
        stacked = np.full((len(calls), len(calls[0]), max(each.shape[1] for each in calls)), ABSENT)
        for row, each in zip(stacked, calls, strict=True):
            row[:, : each.shape[1] - 1], row[:, -1] = each[:, :-1], each[:, -1]
    if stacked.max() > np.iinfo(np.int8).max:
        stacked = np.minimum(stacked, np.iinfo(np.int8).max)
    return stacked.astype(np.int8)
