"""Streams VCF and BCF files through cyvcf2, in blocks of neighbouring records."""

import functools
import itertools
import math
import os
import re
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Booleans, Integers
from coalkit.errors import InputError
from coalkit.formats.text import GZIP_MAGIC, FilePath, leading_bytes, open_bytes, open_text, regular_file

LARGEST_EDITED_BYTES = 2**24

ABSENT = -2
"""In `Records.genotypes`, pads a call of lower ploidy. A missing allele is -1."""

_ABSENT_CODE = 255
_CONTIG_NAME = re.compile(r"[^\s,<>\"]+")
_CONTIG_LINE = re.compile(r"^##contig=<ID=([^,>]+)(?:.*?,length=(\d+))?", re.MULTILINE)
# The empty block that closes a bgzipped file, from the SAM specification.
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BYTES_PER_RECORD = 300
_PHASE_SET_LINE = '##FORMAT=<ID=PS,Number=1,Type=String,Description="Phase set">'


@dataclass(frozen=True, eq=False)
class Site:
    """What a record says apart from its place and calls. Most records share theirs with many others."""

    alleles: tuple[str, ...]
    """REF, then each ALT, in upper case."""
    passed: bool
    ancestral: int
    """The number of the allele in INFO/AA; -1 if it is none of them."""


@dataclass(frozen=True, eq=False)
class Records:
    """Neighbouring records of a contig, for the chosen samples."""

    positions: Integers
    """Counted from 0."""
    sites: list[Site]
    calls: NDArray[np.uint8]
    """Records x samples x ploidy, coded as in BCF: twice (allele + 1), plus 1 if it follows a `|`."""
    phase_sets: Integers | None
    """Records x samples: FORMAT/PS, negative where there is none; None if no record has it."""

    def between(self, start: int, end: int) -> "Records":
        part = slice(*self.positions.searchsorted((start, end)).tolist())
        phase_sets = None if self.phase_sets is None else self.phase_sets[part]
        return Records(self.positions[part], self.sites[part], self.calls[part], phase_sets)

    def genotypes(self) -> tuple[NDArray[np.int8], Booleans]:
        """Allele numbers as copies x records x samples, and for each call whether it is phased."""
        # One plane for each copy, since NumPy is slow along an axis as short as the ploidy.
        codes = np.ascontiguousarray(self.calls.transpose(2, 0, 1))
        alleles = (codes >> 1).view(np.int8) - 1
        alleles[codes == _ABSENT_CODE] = ABSENT
        return alleles, np.logical_and.reduce(codes[1:] & 1)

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
        self._check_end()
        reader, self.samples, header = self._open(None)
        reader.close()
        self.contig_lengths = {
            name: int(length) if length else None for name, length in _CONTIG_LINE.findall(header)
        }
        if not self.samples:
            raise InputError("the VCF has no samples; give one with phased genotypes", path)
        self._check_width()

    def blocks(self, samples: Sequence[str], plan: Plan, max_gap: float = math.inf) -> Iterator[Block]:
        """Read the whole file. A block also ends where records are more than `max_gap` bases apart.

        An index is never used: cyvcf2's queries take a damaged part of the file for an empty region.
        """
        # htslib takes the samples to decode as one list, with commas between and `^` for "all but".
        can_list = all(name.isascii() and "," not in name and name[0] not in "^-" for name in samples)
        listed = list(samples) if can_list else None
        reader, decoded, _ = self._open(listed)
        column = {name: position for position, name in enumerate(decoded)}
        order = np.array([column[name] for name in samples])
        contig, first, last, count, end, keep = "", 0, 0, 0, 0.0, False
        finished: dict[str, int] = {}
        kept: list[Any] = []
        for variant in self._variants(reader, listed):
            position, name = variant.start, variant.CHROM
            if not last <= position < end or name != contig or position - last > max_gap:
                if count:
                    at_gap = name != contig or position - last > max_gap
                    yield Block(contig, first, last, count, at_gap, self._records(kept, order))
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
                kept.append(variant)
        if count:
            yield Block(contig, first, last, count, True, self._records(kept, order))

    def _check_end(self) -> None:
        """A writer that dies leaves whole blocks of whole records, which htslib reads without an error."""
        with regular_file(self.path).open("rb") as stream:
            start = stream.read(len(_BGZF_END))
            stream.seek(-len(start), os.SEEK_END)
            if start[:4] + start[12:14] == _BGZF_END[:4] + b"BC" and stream.read() != _BGZF_END:
                raise InputError(
                    "the file is cut off: bgzip's end marker is missing; copy it again", self.path
                )

    def _check_width(self) -> None:
        """htslib ignores spare columns, so a name lost from the header would shift the samples after it."""
        if self._is_bcf():
            return
        with open_bytes(self.path) as lines:
            rows = (line.strip() for line in lines if b"\t" in line.strip() and not line.startswith(b"##"))
            header, first = next(rows, b""), next(rows, b"")
        if (spare := first.count(b"\t") - header.count(b"\t")) > 0:
            raise InputError(
                f"the first record has {len(self.samples) + spare:,} columns of genotypes, but the #CHROM "
                f"line names {len(self.samples):,} samples; name every column",
                self.path,
                self._line_of(0),
            )

    def _is_bcf(self) -> bool:
        return leading_bytes(self.path).startswith(b"BCF")

    def _open(self, samples: list[str] | None) -> tuple[Any, list[str], str]:
        """A reader, its samples in the file's order, and the header."""
        try:
            import cyvcf2
        except ImportError:
            raise InputError(
                "reading VCF needs cyvcf2, which has no Windows build; use WSL", self.path
            ) from None

        # htslib would print its own account of every fault, and of harmless gaps in the header.
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        with _as_htslib_needs(self.path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                # htslib would take a relative name such as `data:1.vcf` for a URL.
                reader = cyvcf2.VCF(str(file.absolute()), samples=samples, lazy=True)
                # Records may use PS without declaring it. The file's own declaration prevails.
                reader.add_to_header(_PHASE_SET_LINE)
                return reader, reader.samples, reader.raw_header
            # cyvcf2 raises plain Exception.
            except Exception:
                raise InputError(
                    "the VCF header cannot be read; it must be UTF-8 and start with ##fileformat=VCF, "
                    "and its #CHROM line must have tabs between columns and no sample twice",
                    self.path,
                ) from None

    def _variants(self, reader: Any, samples: list[str] | None) -> Iterator[Any]:
        count, declared = 0, set(self.contig_lengths)
        try:
            for variant in reader:
                if variant.CHROM not in declared:
                    break
                yield variant
                count += 1
            else:
                return
            # cyvcf2 hands over the first record of an undeclared contig even if it could not be
            # parsed, and then crashes on it. So declare every contig, and resume.
            reader = self._open(samples)[0]
            for contig in self._contigs_in_records() - declared:
                reader.add_to_header(f"##contig=<ID={contig}>")
            declared = set(reader.seqnames)
            for variant in itertools.islice(reader, count, None):
                if variant.CHROM not in declared:
                    raise ValueError(variant.CHROM)
                yield variant
                count += 1
        except InputError:
            raise
        except Exception:
            raise InputError(
                f"record {count + 1:,} cannot be read; the file may be cut off or damaged, or the row may "
                "be blank, lack columns, or have spaces in place of tabs",
                self.path,
                self._line_of(count),
            ) from None

    def _contigs_in_records(self) -> set[str]:
        with open_text(self.path) as lines:
            names = {line[: line.find("\t")] for line in lines if line[0] != "#"}
        return set(filter(_CONTIG_NAME.fullmatch, names))

    def _records(self, variants: list[Any], order: Integers) -> Records | None:
        if not variants:
            return None
        calls, sites, phase_sets = [], [], []
        try:
            for variant in variants:
                # This comes first, since it makes htslib unpack what `FORMAT` reads unchecked.
                phase_sets.append(variant.format(b"PS"))
                # The specification puts GT first. Elsewhere every sample may omit it, and then htslib exits
                # the process. Taking it as integers is several times faster than `genotype.array()`.
                if variant.FORMAT[0] != "GT" or (codes := variant.format(b"GT", "Integer")) is None:
                    raise ValueError(variant.FORMAT)
                calls.append(codes)
                sites.append(_site(variant.FILTER, variant.INFO.get(b"AA"), variant.REF, *variant.ALT))
        except Exception as error:
            fault = (
                "has an allele or phase set that is not plain text; mend or remove it"
                if isinstance(error, UnicodeDecodeError)
                else "has no genotypes that can be read; FORMAT must start with GT, and the header must give "
                "GT and PS their usual types. The file may also be cut off"
            )
            raise InputError(
                f"the record at {variant.CHROM}:{variant.start + 1} {fault}", self.path
            ) from None
        return Records(
            np.array([variant.start for variant in variants]),
            sites,
            _stack(calls).take(order, axis=1),
            _phase_sets(phase_sets, order),
        )

    def _line_of(self, record: int) -> int | None:
        if self._is_bcf():
            return None
        with open_text(self.path) as stream:
            numbers = (number for number, line in enumerate(stream, 1) if line.strip() and line[0] != "#")
            return next(itertools.islice(numbers, record, None), None)


@contextmanager
def _as_htslib_needs(path: FilePath) -> Iterator[Path]:
    """A VCF small enough for an editor may have gained blank lines, trailing spaces or a byte-order mark."""
    file = regular_file(path)
    with file.open("rb") as stream:
        is_text = not stream.read(3).startswith((GZIP_MAGIC, b"BCF"))
    if not is_text or file.stat().st_size > LARGEST_EDITED_BYTES:
        yield file
        return
    # A reader keeps the copy open after its name has gone.
    with open_text(path) as lines, tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy:
        copy.writelines(line + "\n" for line in map(str.strip, lines) if line)
        copy.flush()
        yield Path(copy.name)


@functools.lru_cache(maxsize=4096)
def _site(failed_filters: str | None, annotation: Any, *written: str) -> Site:
    """INFO/AA reads like `A`, `a` or `A|||`."""
    alleles = tuple(allele.upper() for allele in written)
    ancestral = annotation.partition("|")[0].upper() if isinstance(annotation, str) else None
    return Site(alleles, failed_filters is None, alleles.index(ancestral) if ancestral in alleles else -1)


def _phase_sets(by_record: list[Any], order: Integers) -> Integers | None:
    """From each record's FORMAT/PS as cyvcf2 gives it, or None."""
    if all(values is None for values in by_record):
        return None
    numbers = np.full((len(by_record), len(order)), -1, dtype=np.int32)
    for row, values in zip(numbers, by_record, strict=True):
        if values is not None and values.dtype.kind == "i":
            row[:] = np.maximum(values[order, 0], -1)
        elif values is not None:
            # Genome in a Bottle writes names where the specification asks for integers.
            names = map(str, values.reshape(len(values), -1)[order, 0].tolist())
            row[:] = [-1 if name in (".", "") else zlib.crc32(name.encode()) >> 1 for name in names]
    return numbers


def join_records(parts: Sequence[Records]) -> Records:
    """Join runs of records that do not overlap, such as those of a locus that spans two files."""
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=lambda part: part.positions[0])
    phase_sets = None
    if any(part.phase_sets is not None for part in parts):
        phase_sets = np.concatenate(
            [
                np.full(part.calls.shape[:2], -1, dtype=np.int32)
                if part.phase_sets is None
                else part.phase_sets
                for part in parts
            ]
        )
    return Records(
        np.concatenate([part.positions for part in parts]),
        [site for part in parts for site in part.sites],
        _stack([calls for part in parts for calls in part.calls]),
        phase_sets,
    )


def _stack(calls: Sequence[Integers]) -> NDArray[np.uint8]:
    """Each record has as many columns as its highest ploidy needs, so pad them to one width."""
    if len({each.size for each in calls}) == 1:
        stacked = np.concatenate(calls, dtype=np.int32).reshape(len(calls), *calls[0].shape)
    else:
        shape = len(calls), len(calls[0]), max(each.shape[1] for each in calls)
        stacked = np.full(shape, _ABSENT_CODE, dtype=np.int32)
        for row, each in zip(stacked, calls, strict=True):
            row[:, : each.shape[1]] = each
    # htslib pads with a negative number. Any allele past the 126th is also taken as absent.
    return np.minimum(stacked.view(np.uint32), _ABSENT_CODE).astype(np.uint8)
