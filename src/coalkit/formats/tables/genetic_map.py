"""Genetic maps in the layouts of HapMap, PLINK, SHAPEIT, IMPUTE and Eagle."""

import functools
import itertools
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.errors import InputError
from coalkit.formats.tables.bed import contig_key, parse_coordinate
from coalkit.formats.tables.table import MAX_TITLE_ROWS, Row, read_rows, title_words
from coalkit.formats.text import FilePath

ANY_CONTIG = ""

_LAYOUTS = (
    "give PLINK's four columns (contig, marker, cM, position), or a header that names the columns, "
    "as in: pos chr cM"
)
_CONTIG_TITLE = re.compile(r"chr(?:om(?:osome)?)?|contig|scaffold")
_POSITION_TITLE = re.compile(r"(?:p|phys|physical)?pos(?:ition)?(?:bp)?|bp")
_DISTANCE_TITLE = re.compile(r"(?:genetic)?(?:map|distance|dist|position|pos)?cm|gposition|(?:genetic)?map")
HUMAN_X = "23"
"""How the maps of PLINK and Eagle name it."""


@dataclass(frozen=True, eq=False)
class GeneticMap:
    """For each contig's key, marker positions counted from 0 and their cumulative cM.

    A map without a column of contigs has the one key `ANY_CONTIG`.
    """

    markers: dict[str, tuple[Floats, Floats]]
    numbers_x: bool = False
    """Whether the map's contig 23 is taken for X."""

    def of_contig(self, contig: str) -> tuple[Floats, Floats] | None:
        key = contig_key(contig)
        key = HUMAN_X if key == "x" and self.numbers_x else key
        return self.markers.get(key) or self.markers.get(ANY_CONTIG)

    def rate(self, contig: str, start: int, end: int) -> float:
        """The mean cM/Mb from `start` to `end`; infinite unless the map spans them."""
        markers = self.of_contig(contig)
        if markers is None or start < markers[0][0] or end - 1 > markers[0][-1]:
            return math.inf
        first, last = np.interp((start, end), *markers).tolist()
        # Rounding keeps equal rates equal, whatever the cumulative distance.
        return round((last - first) / (end - start) * 1e6, 6)


class _Columns(NamedTuple):
    contig: int | None
    position: int
    distance: int


def read_genetic_map(path: FilePath, contigs: Iterable[str] = ()) -> GeneticMap:
    """Read cumulative distances. A column of rates is not needed, and is ignored.

    `contigs` are those that the genotypes are known to have, which may show that 23 is an autosome.
    """
    rows = read_rows(path)
    columns, first_rows = _find_columns(rows, path)
    markers: dict[str, array[float]] = defaultdict(lambda: array("d"))
    key_of = functools.cache(contig_key)
    for line, fields in itertools.chain(first_rows, rows):
        marker = _marker(fields, columns)
        if marker is None:
            # Maps of single chromosomes are often joined with their headers left in.
            if _titled_columns(fields) == columns:
                continue
            raise InputError(
                f"expected a position in bases in column {columns.position + 1} and cM in column "
                f"{columns.distance + 1}; mend or remove this row",
                path,
                line,
            )
        key = ANY_CONTIG if columns.contig is None else key_of(fields[columns.contig])
        markers[key].extend((*marker, line))
    result = {key: _in_order(values, path) for key, values in markers.items()}
    if not any(distance[-1] > distance[0] for _, distance in result.values()):
        raise InputError("the map has no genetic distances; give cumulative cM at two or more markers", path)
    named = set(map(contig_key, contigs))
    has_more_autosomes = HUMAN_X in named or not {"24", "25", "26", "27"}.isdisjoint([*result, *named])
    return GeneticMap(result, HUMAN_X in result and "x" not in result and not has_more_autosomes)


def _find_columns(rows: Iterator[Row], path: FilePath) -> tuple[_Columns, list[Row]]:
    """The layout, with the row that showed it if that row is a marker."""
    for row in itertools.islice(rows, MAX_TITLE_ROWS):
        if columns := _titled_columns(row.fields):
            return columns, []
        # A PLINK .bim file adds two alleles to the four columns of a .map file.
        plink = _Columns(contig=0, position=3, distance=2)
        if len(row.fields) in (4, 6) and _marker(row.fields, plink):
            return plink, [row]
    raise InputError(f"this is not a genetic map in a known layout; {_LAYOUTS}", path)


def _titled_columns(fields: list[str]) -> _Columns | None:
    words = title_words(fields)
    contig, position, distance = (
        next((column for column, word in enumerate(words) if title.fullmatch(word)), None)
        for title in (_CONTIG_TITLE, _POSITION_TITLE, _DISTANCE_TITLE)
    )
    return None if position is None or distance is None else _Columns(contig, position, distance)


def _marker(fields: list[str], columns: _Columns) -> tuple[int, float] | None:
    try:
        position = parse_coordinate(fields[columns.position])
        distance = float(fields[columns.distance].replace(",", "."))
    except (IndexError, ValueError):
        return None
    if position is None or not math.isfinite(distance) or (columns.contig or 0) >= len(fields):
        return None
    return position - 1, distance


def _in_order(values: "array[float]", path: FilePath) -> tuple[Floats, Floats]:
    table = np.frombuffer(values).reshape(-1, 3)
    position, distance, line = table[np.lexsort((table[:, 1], table[:, 0]))].T.copy()
    if len(falls := np.flatnonzero(np.diff(distance) < 0)):
        raise InputError(
            f"the genetic position falls from {distance[falls[0]]:g} to {distance[falls[0] + 1]:g} cM along "
            f"a contig; distances must be cumulative. If the columns are in another order, {_LAYOUTS}",
            path,
            int(line[falls[0] + 1]),
        )
    return position, distance
