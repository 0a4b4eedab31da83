"""coalkit's own file of genotypes, which is read tens of times faster than a VCF.

It is a ZIP archive. `header.json` has the format's version, the samples, and the number of SNPs in each
batch. Batch N is the members `N.places` and `N.calls`, and one for each layer of `Calls` that it has, such as
`N.phase`. Each is compressed by zlib. The first is one line of JSON, with runs of contigs, and then each step
in position as a little-endian 64-bit integer. The others hold arrays: a byte for each, which gives its number
of bit planes, and then those planes, the lowest first. `N.calls` holds `alt` and `copies`, and a layer one
array. The members `N.covered` are laid out like places, with the start and the end of each stretch in turn.
So are `N.callable` and `N.multiallelic`, which a file may lack.

Version 1 has no layers, no covered stretches and no lengths of contigs.
"""

import itertools
import json
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from coalkit.arrays import Integers
from coalkit.errors import InputError
from coalkit.formats.genotypes.calls import (
    BATCHES_IN_A_PART,
    FEWEST_SEQUENCES,
    LAYERS,
    UNPLACED_COPY,
    Calls,
    Copies,
    DepthSource,
    GenotypeFile,
    Tally,
    contig_runs,
    layer_shape,
)
from coalkit.formats.text import DeflateError, FilePath, regular_file

FORMAT = "coalkit genotypes"
FORMAT_VERSION = 2
HEADER = "header.json"
STRETCHES = ("covered", "callable", "multiallelic")
"""The lists of a `Tally` that are saved."""
MOST_CALLS_IN_A_BATCH = 2**30
MOST_PLANES = 32
MOST_EDGES_OF_STRETCHES = 2**16
LONGEST_CONTIG_NAME = 1024
"""On average, in bytes. It only bounds what a damaged batch can unpack to."""

# What zipfile, zlib, json and NumPy raise on bytes that were changed.
_DAMAGE = (
    zipfile.BadZipFile,
    DeflateError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    EOFError,
    OSError,
)


class Batch(NamedTuple):
    num_snps: int
    members: dict[str, bytes]


def pack(calls: Calls) -> Batch:
    members = {
        "places": _pack_places(calls.contig, calls.position),
        "calls": _pack_planes(calls.alt, calls.copies),
    }
    members |= {name: _pack_planes(layer) for name in LAYERS if (layer := getattr(calls, name)) is not None}
    return Batch(len(calls.alt), members)


def unpack(batch: Batch, num_samples: int) -> Calls:
    size, members = batch
    alt, copies = _unpack_planes(members["calls"], (size, num_samples), 2)
    layers = {
        name: _unpack_planes(members[name], (size, *layer_shape(name, num_samples)), 1)[0]
        for name in LAYERS
        if name in members
    }
    contig, position = unpack_places(members["places"], size)
    _require(len(position) == size)
    return Calls(contig, position, alt, copies, **layers)


def pack_stretches(contig: NDArray[np.object_], start: Integers, end: Integers) -> Iterator[bytes]:
    """Stretches are as in BED. Neighbours that touch are joined."""
    if not len(contig):
        return
    is_first = np.append(True, (contig[1:] != contig[:-1]) | (start[1:] != end[:-1]))
    contig = np.repeat(contig[is_first], 2)
    edges = np.column_stack((start[is_first], end[np.roll(is_first, -1)])).ravel()
    for first in range(0, len(edges), MOST_EDGES_OF_STRETCHES):
        part = slice(first, first + MOST_EDGES_OF_STRETCHES)
        yield _pack_places(contig[part], edges[part])


def pack_sites(contig: NDArray[np.object_], position: Integers) -> Iterator[bytes]:
    return pack_stretches(contig, position, position + 1)


def unpack_stretches(packed: bytes) -> Iterator[tuple[str, Integers]]:
    """Runs of one contig, each with its starts and ends, shaped (stretches, 2)."""
    contig, edges = unpack_places(packed, MOST_EDGES_OF_STRETCHES)
    return ((name, edges[rows].reshape(-1, 2)) for name, rows in contig_runs(contig))


def _pack_places(contig: NDArray[np.object_], position: Integers) -> bytes:
    starts = np.flatnonzero(np.append(True, contig[1:] != contig[:-1]))
    runs = json.dumps([contig[starts].tolist(), np.diff(starts, append=len(contig)).tolist()])
    steps = np.diff(position, prepend=0).astype("<i8")
    return isal_zlib.compress(runs.encode() + b"\n" + steps.tobytes(), 1)


def unpack_places(places: bytes, most: int) -> tuple[NDArray[np.object_], Integers]:
    """The contigs and positions, of which there are no more than `most`."""
    runs, _, steps = _inflate(places, (most + 64) * LONGEST_CONTIG_NAME).partition(b"\n")
    names, sizes = json.loads(runs)
    _require(len(steps) == 8 * sum(sizes) <= 8 * most and len(names) == len(sizes))
    _require(all(isinstance(name, str) for name in names) and min(sizes) > 0)
    return np.repeat(np.array(names, dtype=object), sizes), np.frombuffer(steps, "<i8").cumsum()


def _pack_planes(*arrays: Copies) -> bytes:
    depths = [int(each.max()).bit_length() for each in arrays]
    narrow = (each.astype(np.min_scalar_type(2 ** max(depths) - 1), copy=False) for each in arrays)
    planes = [
        np.packbits(each.ravel() & 1 << bit).tobytes()
        for each, depth in zip(narrow, depths, strict=True)
        for bit in range(depth)
    ]
    return isal_zlib.compress(b"".join([bytes(depths), *planes]), 1)


def _unpack_planes(packed: bytes, shape: tuple[int, ...], num_arrays: int) -> list[Copies]:
    size = math.prod(shape)
    width = -(-size // 8)
    data = _inflate(packed, num_arrays * (1 + MOST_PLANES * width))
    depths = list(data[:num_arrays])
    _require(max(depths) <= MOST_PLANES)
    planes = np.frombuffer(data, np.uint8, offset=num_arrays).reshape(sum(depths), width)
    arrays = []
    for own in np.split(planes, np.cumsum(depths)[:-1]):
        total = np.zeros(size, dtype=np.min_scalar_type(2 ** max(depths) - 1))
        for plane in own[::-1]:
            total += total
            total |= np.unpackbits(plane, count=size)
        arrays.append(total.reshape(shape))
    return arrays


def write_packed(file: IO[bytes], batches: Iterable[Batch], tally: Tally, header: dict[str, Any]) -> None:
    sizes = []
    with zipfile.ZipFile(file, "w") as archive:
        # A first member of a fixed name marks the kind of file.
        archive.writestr(zipfile.ZipInfo(FORMAT), b"")
        for number, batch in enumerate(batches):
            for name, content in batch.members.items():
                archive.writestr(zipfile.ZipInfo(f"{number}.{name}"), content)
            sizes.append(batch.num_snps)
        for kind in STRETCHES:
            for number, content in enumerate(getattr(tally, kind)):
                archive.writestr(zipfile.ZipInfo(f"{number}.{kind}"), content)
        fields = {"format_version": FORMAT_VERSION, **header, "batches": sizes}
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(fields))


class PackedFile(GenotypeFile):
    def __init__(self, path: FilePath) -> None:
        self._path, self._file = path, regular_file(path).absolute()
        with self._open() as archive:
            header = json.loads(_member(archive, HEADER))
            if header["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise InputError("a newer coalkit wrote this file; upgrade, or give the original input", path)
            self.samples: list[str] = header["samples"]
            self.populations: dict[str, str] | None = header["populations"]
            self.contigs: list[str] = header["contigs"]
            self.coded_contigs: list[str] = header.get("coded_contigs", [])
            self.contig_lengths: dict[str, int] = header.get("contig_lengths", {})
            self.are_haplotypes: bool = header["are_haplotypes"]
            self.counts: dict[str, int] = header["counts"]
            self._sizes: list[int] = header["batches"]
            source = header.get("depth_source")
            self._depth_source = None if source is None else DepthSource(source)
            self.has_phase = "0.phase" in archive.namelist()
            self.has_invariants = header.get("has_invariants") is True
            self._check_header()

    def _check_header(self) -> None:
        names = [
            *self.samples,
            *self.contigs,
            *self.coded_contigs,
            *itertools.chain(*(self.populations or {}).items()),
        ]
        _require(all(isinstance(each, list) for each in (self.samples, self.contigs, self._sizes)))
        _require(all(isinstance(name, str) for name in names))
        _require(0 < len(set(self.samples)) == len(self.samples))
        numbers = [*self._sizes, *self.counts.values(), *self.contig_lengths.values()]
        _require(all(isinstance(count, int) for count in numbers))
        _require(all(0 < size * len(self.samples) <= MOST_CALLS_IN_A_BATCH for size in self._sizes))

    @contextmanager
    def _open(self) -> Iterator[zipfile.ZipFile]:
        try:
            with self._file.open("rb") as file, zipfile.ZipFile(file) as archive:
                yield archive
        except InputError:
            raise
        except _DAMAGE:
            raise InputError(
                "the saved genotypes are cut off or damaged; save them again", self._path
            ) from None

    def parts(self) -> list[range]:
        # Opening the archive reads its whole directory, so there are few parts.
        size = max(BATCHES_IN_A_PART, len(self._sizes) // 64)
        return [range(len(self._sizes))[start : start + size] for start in range(0, len(self._sizes), size)]

    def read(self, part: range, samples: Sequence[str], tally: Tally) -> Iterator[Calls]:
        columns = self.columns_of(samples)
        tally.depth_source = self._depth_source
        with self._open() as archive:
            names = dict.fromkeys(archive.namelist())
            for name in () if part.start else names:
                if (kind := name.partition(".")[2]) in STRETCHES:
                    packed = _member(archive, name)
                    _require(all(len(edges) for _, edges in unpack_stretches(packed)))
                    getattr(tally, kind).append(packed)
            for number in part:
                kinds = [kind for kind in ("places", "calls", *LAYERS) if f"{number}.{kind}" in names]
                members = {kind: _member(archive, f"{number}.{kind}") for kind in kinds}
                calls = unpack(Batch(self._sizes[number], members), len(self.samples)).of_samples(columns)
                _require(bool((calls.alt <= calls.copies).all()) and calls.copies.itemsize <= 2)
                _require(self.has_phase == (calls.phase is not None))
                if calls.phase is not None:
                    tally.count_phase(calls, calls.phase & 3 != UNPLACED_COPY)
                if self.has_invariants:
                    self._count_called(calls, tally)
                yield calls

    def _count_called(self, calls: Calls, tally: Tally) -> None:
        fewest = FEWEST_SEQUENCES if self.are_haplotypes else 1
        tally.saved_snps += len(calls.copies)
        tally.saved_snps_called += int(np.count_nonzero(np.count_nonzero(calls.copies, axis=1) >= fewest))


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Members are stored as they are, so none can be larger than the file."""
    _require(archive.getinfo(name).compress_type == zipfile.ZIP_STORED)
    return archive.read(name)


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("this is not what pack and write_packed make")


def _inflate(data: bytes, most: int) -> bytes:
    inflater = isal_zlib.decompressobj()
    result = inflater.decompress(data, most + 1)
    _require(inflater.eof)
    return result
