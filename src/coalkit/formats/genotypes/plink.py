"""PLINK 1 (.bed, .bim, .fam) and PLINK 2 (.pgen, .pvar, .psam) file sets, through pgenlib."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from coalkit.errors import InputError
from coalkit.formats.genotypes.calls import Calls, GenotypeFile, Tally, rows_at_once
from coalkit.formats.genotypes.chromosome_codes import Numbering, declared_autosomes
from coalkit.formats.genotypes.snp_table import SnpTable
from coalkit.formats.genotypes.variant_tables import read_plink_variants
from coalkit.formats.tables.file_sets import find_members, refuse_zeroed_calls
from coalkit.formats.tables.plink_samples import plink_populations, read_plink_samples
from coalkit.formats.text import FilePath, open_text, unzipped_file
from coalkit.statistics.resampling import evenly

SUFFIXES = (
    (".bed", ".bim", ".fam"),
    (".bed", ".pedsnp", ".pedind"),
    (".pgen", ".pvar", ".psam"),
    (".pgen", ".pvar.zst", ".psam"),
    (".pgen", ".bim", ".fam"),
)
MAGIC = b"\x6c\x1b"
CHECKED_VARIANTS = 2000


class PlinkFiles(GenotypeFile):
    def __init__(self, path: FilePath) -> None:
        self._calls, variants, samples = find_members(path, SUFFIXES, "PLINK")
        self._file = self._calls.absolute()
        listed = read_plink_samples(samples)
        self.samples, self.populations = [each.name for each in listed], plink_populations(listed)
        self._table = SnpTable(read_plink_variants(variants), variants)
        self.contigs = list(self._table.contig_ends)
        self.numbering = Numbering(self._table.contig_ends, declared_autosomes(_header_of(variants)))
        # Opening the file checks its kind and its size.
        with self._reader(None) as reader:
            refuse_zeroed_calls(unzipped_file(self._file), self._calls, -(-len(self.samples) // 4))
            is_bed = self._calls.name.lower().endswith((".bed", ".bed.gz"))
            if is_bed:
                self._check_padding()
            self._has_dosages = not is_bed and self._shows_dosages(reader)

    def _shows_dosages(self, reader: Any) -> bool:
        """pgenlib does not say whether a file has any, and reads them more slowly than calls."""
        rows = np.array(evenly(range(len(self._table)), CHECKED_VARIANTS // 10), dtype=np.uint32)
        dosages = np.empty((len(rows), len(self.samples)), dtype=np.float32)
        if self._table.allele_offsets is None:
            reader.read_dosages_list(rows, dosages)
        return self._table.allele_offsets is None and bool((dosages % 1).any())

    def _check_padding(self) -> None:
        """Four samples share a byte. The last one's spare bits are padding, unless the .fam lost a row."""
        if used := len(self.samples) % 4:
            shape = len(self._table), len(self.samples) // 4 + 1
            records = np.memmap(unzipped_file(self._file), np.uint8, "r", 3, shape)
            if len(np.unique(records[:CHECKED_VARIANTS, -1] >> 2 * used)) > 1:
                raise InputError(
                    f"it holds more samples than the {len(self.samples):,} of the .fam file; use the .fam "
                    "that it was written with, and leave samples out with --populations",
                    self._calls,
                )

    @contextmanager
    def _reader(self, columns: Any) -> Iterator[Any]:
        with _pgenlib(self._calls) as pgenlib:
            sizes = {"raw_sample_ct": len(self.samples), "variant_ct": len(self._table)}
            subset = {"sample_subset": columns, "allele_idx_offsets": self._table.allele_offsets}
            with pgenlib.PgenReader(os.fsencode(unzipped_file(self._file)), **sizes, **subset) as reader:
                yield reader

    def parts(self) -> list[range]:
        return self._table.parts(len(self.samples))

    def read(self, part: range, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        columns, order = np.unique(self.columns_of(samples), return_inverse=True)
        with self._reader(columns.astype(np.uint32)) as reader:
            for start in part[:: rows_at_once(len(samples))]:
                stop = min(start + rows_at_once(len(samples)), part.stop)
                alt = np.empty((stop - start, len(samples)), dtype=np.int8)
                reader.read_range(start, stop, alt)
                dosages = np.empty(alt.shape, dtype=np.float32) if self._has_dosages else None
                if dosages is not None:
                    reader.read_dosages_range(start, stop, dosages)
                yield self._table.calls(start, alt.view(np.uint8), tally, dosages).of_samples(order)


def _header_of(path: Path) -> str:
    with open_text(path) as stream:
        lines = (line.lstrip('" ') for line in stream if not line.isspace())
        return "".join(itertools.takewhile(lambda line: line.startswith("#"), lines))


@contextmanager
def _pgenlib(path: Path) -> Iterator[Any]:
    try:
        import pgenlib
    except ImportError:
        raise InputError(
            "reading PLINK files needs pgenlib, which has no Windows build; use WSL", path
        ) from None
    try:
        yield pgenlib
    except (RuntimeError, UnicodeDecodeError) as error:
        cause = " ".join(os.fsdecode(error.args[0]).split())
        raise InputError(
            f"PLINK's reader refuses this file ({cause}); it may be cut off, or its tables of samples and "
            "variants may have gained or lost rows. If not, write it again with plink2",
            path,
        ) from None
