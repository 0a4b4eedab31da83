"""coalkit's own file of genotypes, which is read tens of times faster than a VCF.

It is a ZIP archive. `header.json` has the format's version, the samples, and the number of SNPs in each
batch. Batch N is the members `N.places` and `N.calls`, each compressed by zlib. The first is one line of
JSON, with runs of contigs, and then each step in position as a little-endian 64-bit integer. The second is
two bytes, which give the number of bit planes of `alt` and of `copies`, and then those planes, the lowest
first.
"""

import itertools
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Integers
from coalkit.errors import InputError
from coalkit.formats.genotypes.calls import BATCHES_IN_A_PART, Calls, Copies, Tally
from coalkit.formats.text import FilePath, regular_file

FORMAT = "coalkit genotypes"
FORMAT_VERSION = 1
HEADER = "header.json"
MOST_CALLS_IN_A_BATCH = 2**30
MOST_PLANES = 16
LONGEST_CONTIG_NAME = 1024
"""On average, in bytes. It only bounds what a damaged batch can unpack to."""

# What zipfile, zlib, json and NumPy raise on bytes that were changed.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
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
    places: bytes
    calls: bytes


def pack(calls: Calls) -> Batch:
    starts = np.flatnonzero(np.append(True, calls.contig[1:] != calls.contig[:-1]))
    runs = json.dumps([calls.contig[starts].tolist(), np.diff(starts, append=len(calls.contig)).tolist()])
    steps = np.diff(calls.position, prepend=0).astype("<i8")
    depths = [int(each.max()).bit_length() for each in (calls.alt, calls.copies)]
    planes = [
        np.packbits(each.ravel() & 1 << bit).tobytes()
        for each, depth in zip((calls.alt, calls.copies), depths, strict=True)
        for bit in range(depth)
    ]
    places = zlib.compress(runs.encode() + b"\n" + steps.tobytes(), 1)
    return Batch(len(steps), places, zlib.compress(b"".join([bytes(depths), *planes]), 1))


def unpack_places(places: bytes, num_snps: int) -> tuple[NDArray[np.object_], Integers]:
    runs, _, steps = _inflate(places, (num_snps + 64) * LONGEST_CONTIG_NAME).partition(b"\n")
    names, sizes = json.loads(runs)
    _require(len(steps) == 8 * num_snps == 8 * sum(sizes) and len(names) == len(sizes))
    _require(all(isinstance(name, str) for name in names) and min(sizes) > 0)
    return np.repeat(np.array(names, dtype=object), sizes), np.frombuffer(steps, "<i8").cumsum()


def unpack(batch: Batch, num_samples: int) -> Calls:
    shape, width = (batch.num_snps, num_samples), -(-batch.num_snps * num_samples // 8)
    data = _inflate(batch.calls, 2 + 2 * MOST_PLANES * width)
    _require(0 < max(data[:2]) <= MOST_PLANES)
    planes = np.frombuffer(data, np.uint8, offset=2).reshape(data[0] + data[1], width)
    kind = np.uint8 if max(data[:2]) <= 8 else np.uint16

    def joined(planes: NDArray[np.uint8]) -> Copies:
        total = np.zeros(shape, dtype=kind)
        for plane in planes[::-1]:
            total += total
            total |= np.unpackbits(plane, count=total.size).reshape(shape)
        return total

    return Calls(
        *unpack_places(batch.places, batch.num_snps), joined(planes[: data[0]]), joined(planes[data[0] :])
    )


def write_packed(file: IO[bytes], batches: Iterator[Batch], header: dict[str, Any]) -> None:
    """`header` is read last, so that it may be filled as the batches are made."""
    sizes = []
    with zipfile.ZipFile(file, "w") as archive:
        # A first member of a fixed name marks the kind of file.
        archive.writestr(zipfile.ZipInfo(FORMAT), b"")
        for number, batch in enumerate(batches):
            archive.writestr(zipfile.ZipInfo(f"{number}.places"), batch.places)
            archive.writestr(zipfile.ZipInfo(f"{number}.calls"), batch.calls)
            sizes.append(batch.num_snps)
        content = json.dumps({"format_version": FORMAT_VERSION, **header, "batches": sizes})
        archive.writestr(zipfile.ZipInfo(HEADER), content)


class PackedFile:
    def __init__(self, path: FilePath) -> None:
        self._path, self._file = path, regular_file(path).absolute()
        with self._open() as archive:
            header = json.loads(_member(archive, HEADER))
            if header["format_version"] != FORMAT_VERSION:
                raise InputError("a newer coalkit wrote this file; upgrade, or give the original input", path)
            self.samples: list[str] = header["samples"]
            self.populations: dict[str, str] | None = header["populations"]
            self.contigs: list[str] = header["contigs"]
            self.are_haplotypes: bool = header["are_haplotypes"]
            self.counts: dict[str, int] = header["counts"]
            self._sizes: list[int] = header["batches"]
            self._check_header()

    def _check_header(self) -> None:
        names = [*self.samples, *self.contigs, *itertools.chain(*(self.populations or {}).items())]
        _require(all(isinstance(each, list) for each in (self.samples, self.contigs, self._sizes)))
        _require(all(isinstance(name, str) for name in names))
        _require(0 < len(set(self.samples)) == len(self.samples))
        _require(all(isinstance(count, int) for count in [*self._sizes, *self.counts.values()]))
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
        column = {name: number for number, name in enumerate(self.samples)}
        columns = [column[name] for name in samples]
        with self._open() as archive:
            for number in part:
                members = (_member(archive, f"{number}.{kind}") for kind in ("places", "calls"))
                calls = unpack(Batch(self._sizes[number], *members), len(self.samples))
                _require(bool((calls.alt <= calls.copies).all()))
                yield calls.of_samples(columns)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Members are stored as they are, so none can be larger than the file."""
    _require(archive.getinfo(name).compress_type == zipfile.ZIP_STORED)
    return archive.read(name)


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("this is not what pack and write_packed make")


def _inflate(data: bytes, most: int) -> bytes:
    inflater = zlib.decompressobj()
    result = inflater.decompress(data, most + 1)
    _require(inflater.eof)
    return result
