"""EIGENSOFT's sets of a .geno, a .snp and an .ind file. The genotypes may be plain, packed or transposed."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from coalkit.errors import InputError
from coalkit.formats.genotypes.calls import Calls, GenotypeFile, Tally, rows_at_once
from coalkit.formats.genotypes.chromosome_codes import Numbering
from coalkit.formats.genotypes.snp_table import SnpTable
from coalkit.formats.genotypes.variant_tables import read_eigenstrat_variants
from coalkit.formats.tables.eigenstrat_samples import names_hash, read_individuals
from coalkit.formats.tables.file_sets import find_members, refuse_zeroed_calls
from coalkit.formats.tables.table import read_lines
from coalkit.formats.text import FilePath, leading_bytes, unzipped_file

SUFFIXES = tuple(
    (calls, ".snp", ".ind")
    for calls in (
        ".geno",
        ".eigenstratgeno",
        ".packedancestrymapgeno",
        ".tgeno",
        ".ancestrymapgeno",
    )
)
HEADER_BYTES = 48
"""A packed file's records are never shorter, since its header is the first of them."""

_PACKED_HEADER = re.compile(rb"(T?)GENO +(\d+) +(\d+) +([0-9a-f]+) ")
# Four calls to a byte, the first in its highest bits. Each counts the reference allele, and 3 is missing.
_UNPACKED = (np.arange(256)[:, None] >> np.array([6, 4, 2, 0]) & 3).astype(np.uint8).view(np.uint32).ravel()
_ANCESTRYMAP_ROW = re.compile(r"\S+\s+\S+\s+[012]$")


class EigenstratFiles(GenotypeFile):
    def __init__(self, path: FilePath) -> None:
        self._calls, snps, individuals = find_members(path, SUFFIXES, "EIGENSTRAT")
        self._file = self._calls.absolute()
        self.samples, self.populations = read_individuals(individuals)
        self._table = SnpTable(read_eigenstrat_variants(snps), snps)
        self.contigs, self.numbering = list(self._table.contig_ends), Numbering(self._table.contig_ends)
        header = _PACKED_HEADER.match(leading_bytes(self._calls))
        self._is_packed, self._is_transposed = header is not None, bool(header and header[1])
        if header:
            self._check_packed(int(header[2]), int(header[3]))
            # Renaming samples is common and harmless, so this cannot be an error.
            if int(header[4], 16) not in (0, names_hash(self.samples)):
                logging.getLogger(__name__).warning(
                    f"The names in {individuals} are not those that {self._calls.name} was written with. "
                    "If its rows were sorted or moved, the samples get each other's genotypes."
                )

    def _layout(self) -> tuple[int, tuple[int, int]]:
        """A packed file's header in bytes, and its records by their bytes."""
        if self._is_transposed:
            width = -(-len(self._table) // 4)
            is_padded = unzipped_file(self._file).stat().st_size == HEADER_BYTES * (1 + len(self.samples))
            return HEADER_BYTES, (len(self.samples), max(width, HEADER_BYTES * is_padded))
        width = max(-(-len(self.samples) // 4), HEADER_BYTES)
        return width, (len(self._table), width)

    def _check_packed(self, samples: int, snps: int) -> None:
        if (samples, snps) != (len(self.samples), len(self._table)):
            raise InputError(
                f"it holds {samples:,} samples and {snps:,} SNPs, but the .ind and .snp files list "
                f"{len(self.samples):,} and {len(self._table):,}; use those that it was written with",
                self._calls,
            )
        file, (header, (rows, width)) = unzipped_file(self._file), self._layout()
        if file.stat().st_size != header + rows * width:
            raise InputError(
                "its size does not fit its header; it is cut off, or was copied as text. Copy it again",
                self._calls,
            )
        refuse_zeroed_calls(file, self._calls, HEADER_BYTES if self._is_transposed else width)

    def parts(self) -> list[range]:
        return self._table.parts(len(self.samples)) if self._is_packed else [range(len(self._table))]

    def read(self, part: range, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        columns, size = self.columns_of(samples), rows_at_once(len(self.samples))
        batches = self._packed(part, size) if self._is_packed else self._plain(size)
        for start, reference in zip(part[::size], batches, strict=True):
            # A missing call wraps round to a count far above 2.
            yield self._table.calls(start, 2 - reference.take(columns, axis=1), tally)

    def _packed(self, part: range, size: int) -> Iterator[NDArray[np.uint8]]:
        file, (header, shape) = unzipped_file(self._file), self._layout()
        for start in part[::size]:
            stop, records = min(start + size, part.stop), np.memmap(file, np.uint8, "r", header, shape)
            if self._is_transposed:
                calls = _UNPACKED.take(records[:, start // 4 : -(-stop // 4)]).view(np.uint8)
                yield calls[:, start % 4 :][:, : stop - start].T
            else:
                yield _UNPACKED.take(records[start:stop]).view(np.uint8)

    def _plain(self, size: int) -> Iterator[NDArray[np.uint8]]:
        rows = itertools.starmap(self._checked_row, read_lines(self._file))
        count = 0
        while batch := list(itertools.islice(rows, size)):
            count += len(batch)
            if count <= len(self._table):
                yield np.frombuffer(b"".join(batch), np.uint8).reshape(len(batch), -1) - ord("0")
        if count != len(self._table):
            problem = f"it has {count:,} rows, but the .snp file lists {len(self._table):,}"
            raise InputError(problem, self._calls)

    def _checked_row(self, line: int, text: str) -> bytes:
        row = text.lstrip().encode()
        if len(row) == len(self.samples) and not row.translate(None, b"0129"):
            return row
        problem = f"a row needs a 0, 1, 2 or 9 for each of the {len(self.samples):,} samples in the .ind file"
        if _ANCESTRYMAP_ROW.match(text.lstrip()) and row.translate(None, b"0129 \t"):
            problem = "this is the unpacked ANCESTRYMAP format; make it PACKEDANCESTRYMAP with convertf"
        raise InputError(problem, self._calls, line)
