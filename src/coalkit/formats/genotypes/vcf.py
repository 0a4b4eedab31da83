"""Streams VCF and BCF files through cyvcf2, in blocks of neighbouring records."""

import functools
import itertools
import math
import re
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Booleans, Integers
from coalkit.errors import InputError
from coalkit.formats.genotypes.vcf_text import Part, check_end, read_header, read_pieces, split_into_parts
from coalkit.formats.text import FilePath, leading_bytes, open_bytes, regular_file

ABSENT = -2
"""In `Records.genotypes`, pads a call of lower ploidy. A missing allele is -1."""

_ABSENT_CODE = 255
_CONTIG_NAME = re.compile(rb"[^\s,<>\"]+|<[^\s,<>\"]+>")
_CONTIG_LINE = re.compile(r"^##contig=<(?=(?:.*,)?ID=([^,>]+))(?:(?:.*?,)?length=(\d+))?", re.MULTILINE)
_BYTES_PER_RECORD = 300
_PHASE_SET_LINES = [f'##FORMAT=<ID={key},Number=.,Type=String,Description="Phase">' for key in ("PS", "PSL")]
_MAY_HAVE_PHASE_SET_LISTS = re.compile(r"##FORMAT=<ID=PSL,|##fileformat=VCFv4\.[4-9]")


@dataclass(frozen=True, eq=False)
class Site:
    """What a record says apart from its place and calls. Most records share theirs with many others."""

    alleles: tuple[str, ...]
    """REF, then each ALT, in upper case."""
    passed: bool
    ancestral: int
    """The number of the allele in INFO/AA; -1 if it is none of them."""
    has_calls: bool = True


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
        for row in (row for row, site in enumerate(self.sites) if "*" in site.alleles):
            # A copy that a deletion spans has no base here.
            alleles[:, row][alleles[:, row] == self.sites[row].alleles.index("*")] = -1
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
        # Workers may run in another folder, and htslib would take a name such as `data:1.vcf` for a URL.
        self.path, self._file = path, regular_file(path).absolute()
        check_end(path)
        self._is_bcf = leading_bytes(path).startswith(b"BCF")
        lines = [] if self._is_bcf else read_header(path)
        self._header = [line for line in lines if not line.startswith(b"##contig")]
        reader = self._open(self._file if self._is_bcf else [], None)
        self.samples: list[str] = reader.samples
        header = reader.raw_header if self._is_bcf else b"\n".join(lines).decode(errors="replace")
        self._has_phase_set_lists = bool(_MAY_HAVE_PHASE_SET_LISTS.search(header))
        self.contig_lengths = {
            name: int(size) if size else None for name, size in _CONTIG_LINE.findall(header)
        }
        if not self.samples:
            raise InputError("the VCF has no samples; give one with genotypes", path)
        self._check_width()

    def parts(self) -> list[Part]:
        return [Part()] if self._is_bcf else split_into_parts(self._file)

    def batches(self, samples: Sequence[str], part: Part, size: int) -> Iterator[tuple[list[str], Records]]:
        """Runs of about `size` records in any order, without phase sets, and each record's contig."""
        order, variants = self._variants(samples, part)
        kept: list[Any] = []
        for variant in itertools.chain(variants, [None]):
            if kept and (variant is None or (len(kept) >= size and variant.start != kept[-1].start)):
                yield [each.CHROM for each in kept], self._records(kept, order, for_haplotypes=False)
                kept = []
            kept.append(variant)

    def blocks(self, samples: Sequence[str], plan: Plan, max_gap: float = math.inf) -> Iterator[Block]:
        """Read the whole file. A block also ends where records are more than `max_gap` bases apart."""
        order, variants = self._variants(samples, Part())
        contig, first, last, count, end, keep = "", 0, 0, 0, 0.0, False
        finished: dict[str, int] = {}
        kept: list[Any] = []
        for variant in variants:
            position, name = variant.start, variant.CHROM
            if not last <= position < end or name != contig or position - last > max_gap:
                if count:
                    at_gap = name != contig or position - last > max_gap
                    yield Block(
                        contig, first, last, count, at_gap, self._records(kept, order) if kept else None
                    )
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
            yield Block(contig, first, last, count, True, self._records(kept, order) if kept else None)

    def _check_width(self) -> None:
        """htslib ignores spare columns, so a name lost from the header would shift the samples after it."""
        if self._is_bcf:
            return
        line, first = next(self._numbered_records(), (None, b""))
        if (spare := first.count(b"\t") - self._header[-1].count(b"\t")) > 0:
            raise InputError(
                f"the first record has {len(self.samples) + spare:,} columns of genotypes, but the #CHROM "
                f"line names {len(self.samples):,} samples; name every column",
                self.path,
                line,
            )

    def _numbered_records(self) -> Iterator[tuple[int, bytes]]:
        with open_bytes(self._file) as stream:
            lines = enumerate((line.removeprefix(b"\xef\xbb\xbf").strip() for line in stream), 1)
            yield from ((number, line) for number, line in lines if line and not line.startswith(b"#"))

    def _open(self, source: Path | list[bytes], samples: list[str] | None) -> Any:
        """A reader of a BCF file, or of these lines under this file's header."""
        try:
            import cyvcf2
        except ImportError:
            raise InputError(
                "reading VCF needs cyvcf2, which has no Windows build; use WSL", self.path
            ) from None

        # htslib would print its own account of every fault, and of harmless gaps in the header.
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        # A reader keeps the piece open after its name has gone.
        with tempfile.NamedTemporaryFile(prefix="coalkit-") as piece, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if isinstance(source, list):
                declared = [b"##contig=<ID=%s>" % name for name in dict.fromkeys(map(_contig_of, source))]
                piece.write(b"\n".join([*self._header[:-1], *declared, *self._header[-1:], *source, b""]))
                piece.flush()
            try:
                name = piece.name if isinstance(source, list) else str(source)
                reader = cyvcf2.VCF(name, samples=samples, lazy=True)
                # Records may use PS or PSL without declaring it. The file's own declaration prevails.
                for line in _PHASE_SET_LINES:
                    reader.add_to_header(line)
                # This fails on a name that is not UTF-8.
                reader.samples  # noqa: B018
                return reader
            # cyvcf2 raises plain Exception.
            except Exception:
                raise InputError(
                    "the VCF header cannot be read; it must be UTF-8 and start with ##fileformat=VCF, "
                    "and its #CHROM line must have tabs between columns and no sample twice",
                    self.path,
                ) from None

    def _variants(self, samples: Sequence[str], part: Part) -> tuple[Integers, Iterator[Any]]:
        """The column of each sample, and the part's records."""
        # htslib takes the samples to decode as one list, with commas between and `^` for "all but".
        can_list = all(name.isascii() and "," not in name and name[0] not in "^-" for name in samples)
        listed = list(samples) if can_list and len(samples) < len(self.samples) else None
        wanted = set(listed or self.samples)
        column = {name: place for place, name in enumerate(name for name in self.samples if name in wanted)}
        sources = [self._file] if self._is_bcf else read_pieces(self._file, part, self._header)
        variants = itertools.chain.from_iterable(self._parse(source, listed) for source in sources)
        return np.array([column[name] for name in samples]), variants

    def _parse(self, source: Path | list[bytes], samples: list[str] | None) -> Iterator[Any]:
        lines = source if isinstance(source, list) else []
        if odd := {name for name in set(map(_contig_of, lines)) if not _is_contig_name(name)}:
            raise self._unreadable(next(line for line in lines if _contig_of(line) in odd), 0)
        reader, count = self._open(source, samples), 0
        try:
            for variant in reader:
                yield variant
                count += 1
        except Exception:
            raise self._unreadable(lines[count] if count < len(lines) else None, count) from None

    def _unreadable(self, text: bytes | None, count: int) -> InputError:
        line = None
        if text is not None:
            # Only the start of a line is sure to be as the file has it.
            start, records = text.split(b"\t", 5)[:5], enumerate(self._numbered_records())
            found = (
                (place, number) for place, (number, each) in records if each.split(b"\t", 5)[:5] == start
            )
            count, line = next(found, (count, None))
        return InputError(
            f"record {count + 1:,} cannot be read; the file may be cut off or damaged, or the row may "
            "lack columns, or have spaces in place of tabs",
            self.path,
            line,
        )

    def _records(self, variants: list[Any], order: Integers, for_haplotypes: bool = True) -> Records:
        calls, sites, phase_sets = [], [], []
        try:
            for variant in variants:
                # This comes first, since it makes htslib unpack what `FORMAT` reads unchecked. No PS is a
                # float, so asking for one does nothing more.
                sets = variant.format(b"PS", None if for_haplotypes else "Float")
                if for_haplotypes:
                    phase_sets.append(
                        variant.format(b"PSL") if sets is None and self._has_phase_set_lists else sets
                    )
                # The specification puts GT first. Elsewhere every sample may omit it, and then htslib exits
                # the process. Taking it as integers is several times faster than `genotype.array()`.
                keys = variant.FORMAT
                if keys[0] == "GT" and (codes := variant.format(b"GT", "Integer")) is not None:
                    calls.append(codes)
                    ancestral = variant.INFO.get(b"AA") if for_haplotypes else None
                    sites.append(_site(variant.FILTER, ancestral, variant.REF, *variant.ALT))
                elif "GT" in keys:
                    raise ValueError(keys)
                else:
                    calls.append(np.zeros((order.max() + 1, 1), dtype=np.int32))
                    sites.append(_WITHOUT_CALLS)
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


def _is_contig_name(name: bytes) -> bool:
    return bool(_CONTIG_NAME.fullmatch(name)) and name.decode(errors="ignore").encode() == name


def _contig_of(line: bytes) -> bytes:
    return line[: line.find(b"\t")]


_WITHOUT_CALLS = Site((), passed=True, ancestral=-1, has_calls=False)


@functools.lru_cache(maxsize=4096)
def _site(failed_filters: str | None, annotation: Any, *written: str) -> Site:
    """INFO/AA reads like `A`, `a` or `A|||`."""
    alleles = tuple(allele.upper() for allele in written)
    ancestral = annotation.partition("|")[0].upper() if isinstance(annotation, str) else ""
    # A SNP that shares its record with an indel is padded with the rest of REF, and its ancestral base is
    # not.
    padded = ancestral + alleles[0][1:] if len(ancestral) == 1 and _has_padded_snp(alleles) else ancestral
    return Site(alleles, failed_filters is None, alleles.index(padded) if padded in alleles else -1)


def _has_padded_snp(alleles: tuple[str, ...]) -> bool:
    return any(allele[1:] == alleles[0][1:] for allele in alleles[1:])


def _phase_sets(by_record: list[Any], order: Integers) -> Integers | None:
    """From each record's FORMAT/PS as cyvcf2 gives it, or None."""
    if all(values is None for values in by_record):
        return None
    numbers = np.full((len(by_record), len(order)), -1, dtype=np.int32)
    for row, values in zip(numbers, by_record, strict=True):
        if values is not None and values.dtype.kind == "i":
            row[:] = np.maximum(values[order, 0], -1)
        elif values is not None:
            # Genome in a Bottle writes names where the specification asks for integers. PSL lists names.
            names = (
                str(each).rpartition(",")[2] for each in values.reshape(len(values), -1)[order, 0].tolist()
            )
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
    if len({each.shape for each in calls}) == 1:
        stacked = np.concatenate(calls, dtype=np.int32).reshape(len(calls), *calls[0].shape)
    else:
        shape = len(calls), max(map(len, calls)), max(each.shape[1] for each in calls)
        stacked = np.full(shape, _ABSENT_CODE, dtype=np.int32)
        for row, each in zip(stacked, calls, strict=True):
            row[: len(each), : each.shape[1]] = each
    # htslib pads with a negative number. Any allele past the 126th is also taken as absent.
    return np.minimum(stacked.view(np.uint32), _ABSENT_CODE).astype(np.uint8)
