"""EIGENSOFT's sets of a .geno, a .snp and an .ind file. The genotypes may be plain, packed or transposed."""

import itertools
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from coalkit.errors import InputError
from coalkit.formats.bed import parse_coordinate
from coalkit.formats.calls import NO_POSITION, Calls, Tally, diploid_calls, rows_at_once
from coalkit.formats.file_sets import SnpTable, find_members
from coalkit.formats.table import read_rows
from coalkit.formats.text import FilePath, open_bytes

SUFFIXES = tuple(
    (calls, ".snp", ".ind") for calls in (".geno", ".eigenstratgeno", ".packedancestrymapgeno", ".geno.gz")
)
HEADER_BYTES = 48
"""A packed file's records are never shorter, since its header is the first of them."""

_PACKED_HEADER = re.compile(rb"(T?)GENO +(\d+) +(\d+) ")
# Four calls to a byte, the first in its highest bits. Each counts the reference allele, and 3 is missing.
_UNPACKED = (np.arange(256)[:, None] >> np.array([6, 4, 2, 0]) & 3).astype(np.uint8).view(np.uint32).ravel()


class EigenstratFiles:
    def __init__(self, path: FilePath) -> None:
        self._calls, snps, individuals = find_members(path, SUFFIXES, "EIGENSTRAT")
        rows = list(read_rows(individuals))
        if not rows or (short := [row for row in rows if len(row.fields) < 3]):
            line = short[0].line if rows else None
            raise InputError("each row needs a sample, its sex and its population", individuals, line)
        self.samples = [row.fields[0] for row in rows]
        if (commonest := Counter(self.samples).most_common(1)[0])[1] > 1:
            raise InputError(f"sample {commonest[0]!r} is listed twice; give each its own name", individuals)
        labels = {row.fields[0]: " ".join(row.fields[2:]) for row in rows}
        self.populations = None if set(labels.values()) <= {"Case", "Control", "???"} else labels
        self._table = _read_snps(snps)
        self.contigs = self._table.contigs
        with self._calls.open("rb") as file:
            header = _PACKED_HEADER.match(file.read(HEADER_BYTES))
        self._is_packed, self._is_transposed = header is not None, bool(header and header[1])
        if header:
            self._check_packed(int(header[2]), int(header[3]))

    def _layout(self) -> tuple[int, tuple[int, int]]:
        """A packed file's header in bytes, and its records by their bytes."""
        if self._is_transposed:
            return HEADER_BYTES, (len(self.samples), -(-len(self._table) // 4))
        width = max(-(-len(self.samples) // 4), HEADER_BYTES)
        return width, (len(self._table), width)

    def _check_packed(self, samples: int, snps: int) -> None:
        if (samples, snps) != (len(self.samples), len(self._table)):
            raise InputError(
                f"it holds {samples:,} samples and {snps:,} SNPs, but the .ind and .snp files list "
                f"{len(self.samples):,} and {len(self._table):,}; use those that it was written with",
                self._calls,
            )
        header, (rows, width) = self._layout()
        if self._calls.stat().st_size < header + rows * width:
            raise InputError("the file is cut off; copy it again", self._calls)

    def parts(self) -> list[range]:
        return self._table.parts(len(self.samples)) if self._is_packed else [range(len(self._table))]

    def read(self, part: range, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        column = {name: number for number, name in enumerate(self.samples)}
        columns, size = [column[name] for name in samples], rows_at_once(len(self.samples))
        batches = self._packed(part, size) if self._is_packed else self._plain(size)
        for start, reference in zip(part[::size], batches, strict=True):
            places = self._table.places(start, start + len(reference))
            # A missing call wraps round to a count far above 2.
            calls = diploid_calls(*places, 2 - reference.take(columns, axis=1))
            yield self._table.snps_of(calls, start, tally, np.False_)

    def _packed(self, part: range, size: int) -> Iterator[NDArray[np.uint8]]:
        header, shape = self._layout()
        for start in part[::size]:
            stop, records = min(start + size, part.stop), np.memmap(self._calls, np.uint8, "r", header, shape)
            if self._is_transposed:
                calls = _UNPACKED[records[:, start // 4 : -(-stop // 4)]].view(np.uint8)
                yield calls[:, start % 4 :][:, : stop - start].T
            else:
                yield _UNPACKED[records[start:stop]].view(np.uint8)

    def _plain(self, size: int) -> Iterator[NDArray[np.uint8]]:
        width, done = len(self.samples), 0
        with open_bytes(self._calls) as stream:
            stripped = (line.removeprefix(b"\xef\xbb\xbf").strip() for line in stream)
            lines = ((number, line) for number, line in enumerate(stripped, 1) if line)
            while batch := list(itertools.islice(lines, size)):
                for number, line in batch:
                    if len(line) != width or line.translate(None, b"0129"):
                        problem = (
                            f"a row needs a 0, 1, 2 or 9 for each of the {width:,} samples in the .ind file"
                        )
                        raise InputError(problem, self._calls, number)
                done += len(batch)
                if done > len(self._table) or (len(batch) < size and done < len(self._table)):
                    break
                yield np.frombuffer(b"".join(line for _, line in batch), np.uint8).reshape(-1, width) - ord(
                    "0"
                )
            if (done := done + sum(1 for _ in lines)) != len(self._table):
                raise InputError(
                    f"it has {done:,} rows, but the .snp file lists {len(self._table):,}", self._calls
                )


def _read_snps(path: FilePath) -> SnpTable:
    contigs: dict[str, str] = {}
    contig, position = [], array("q")
    for line, fields in read_rows(path):
        if (
            len(fields) < 4
            or (place := int(fields[3]) if fields[3].isdecimal() else parse_coordinate(fields[3])) is None
            or place >= 2**53
        ):
            raise InputError(
                "each row needs a SNP, its chromosome, and its genetic and physical positions", path, line
            )
        contig.append(contigs.setdefault(fields[1], fields[1]))
        position.append(place + NO_POSITION)
    if not contig:
        raise InputError("the file lists no SNPs", path)
    return SnpTable(contig, np.array(position), np.ones(len(contig), dtype=bool))
