import math

import numpy as np
import pytest

from coalkit.formats.tables.table import format_table, read_rows


@pytest.mark.parametrize(
    "text",
    [
        "a b\t1\nc\t2\n",
        '"a b" 1\n  c    2  \n',
        "a b,1\nc,2",
        'sep=;\n"a b";"1";;\n;;;\nc ; 2;;\n',
        "# note, with commas\n\na b\t1\t\n \t\nc 2\n",
        '"a b", "1"\n"",""\nc, 2\n',
    ],
)
def test_separators(tmp_path, text):
    (tmp_path / "table").write_text(text)
    assert [row.fields for row in read_rows(tmp_path / "table")] == [["a b", "1"], ["c", "2"]]


def test_lines_empty_cells_and_decimal_commas(tmp_path):
    (tmp_path / "table").write_text('# x\n;a;b\n\n"c;""d""";;0,5\n')
    assert list(read_rows(tmp_path / "table")) == [(2, ["", "a", "b"]), (4, ['c;"d"', "", "0,5"])]


def test_text_stays_text_in_tsv():
    rows = [["=1+1", -0.5], ["a\tb\nc", math.nan], ['"q', None], ["-2.5", np.int64(12345678901)]]
    assert format_table(["name", "value"], rows).splitlines() == [
        "name\tvalue",
        "'=1+1\t-0.5",
        "a b c\tNA",
        '"""q"\tNA',
        "-2.5\t12345678901",
    ]
