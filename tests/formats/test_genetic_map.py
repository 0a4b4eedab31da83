import math

import pytest

from coalkit import InputError
from coalkit.formats.tables.genetic_map import read_genetic_map
from tests.data.files import write

MARKERS = [(1, 0.0), (1_000_001, 0.5), (2_000_001, 3.5)]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\n", "chrX\t{0}\t9\t{1}\n"),
        ("pos chr cM\n", "{0} X {1}\n"),
        ("position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n", "{0} 9 {1}\n"),
        ("pposition rrate gposition\n", "{0} 9 {1}\n"),
        ("chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n", "23 {0} 9 {1}\n"),
        ("", "X . {1} {0}\n"),
        ("A map\n\nPOS,CHR,CM\r\n", "{0},x,{1}\r\n"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_layouts(tmp_path, header, row, order):
    text = header + "".join(row.format(*marker) for marker in MARKERS[::order])
    genetic_map = read_genetic_map(write(tmp_path / "map", text))
    assert genetic_map.rate("chrX", 0, 1_000_000) == 0.5
    assert genetic_map.rate("X", 500_000, 1_500_000) == 1.75
    assert genetic_map.rate("X", 1_500_000, 2_000_002) == math.inf


def test_joined_maps_may_repeat_the_header(tmp_path):
    text = "pos chr cM\n1 1 0\n101 1 0,0001\npos chr cM\n1 2 0\n101 2 0.0002\n"
    genetic_map = read_genetic_map(write(tmp_path / "map", text))
    assert [genetic_map.rate(contig, 0, 100) for contig in "123"] == [1, 2, math.inf]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "known layout"),
        ("1 1 0\n5 1 2\n", "known layout"),
        ("pos chr cM\n1 1 2\n5 1 1\n", "line 3: the genetic position falls"),
        ("pos chr cM\n1 1 2\n5 1 nan\n", "line 3: expected a position"),
        ("1 rs1 0 100\n1 rs2 0 200\n", "no genetic distances"),
    ],
)
def test_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_genetic_map(write(tmp_path / "map", text))
