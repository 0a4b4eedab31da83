import pytest

from coalkit import InputError
from coalkit.formats.tables.bed import Interval, contig_key, format_bed, read_bed
from tests.data.files import write

EXPECTED = [Interval("chr1", 0, 1_000_000, "a"), Interval("2", 5, 9)]


@pytest.mark.parametrize(
    "text",
    [
        format_bed(EXPECTED).replace("\t.", ""),
        'browser position chr1:1-100\ntrack name="my loci"\nchr1 0 1e+06 a 0 +\n\n2 5 9\n',
        '\ufeffMy loci\r\nchrom,start,end,name\r\nchr1,0,"1,000,000",a\r\n2,5.0,9,\r\n',
        "chr1 0 1.00E+06 a\n2 5 9\n",
        "#chrom;start;end\nchr1;0;1000000;a\n2;5;9\n",
    ],
)
def test_forms(tmp_path, text):
    assert read_bed(write(tmp_path / "a.bed", text)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no loci"),
        ("1 5 5\n", "line 1: the interval from 5 to 5 is empty"),
        ("1 -5 5\n1 7 9\n", "line 1: this is not a row"),
        ("1 1.000 2.000\n", "line 1: this is not a row"),
        ("1 0 5\n1 7\n", "line 2: this is not a row"),
        ("1 0 1e99\n", "not a row"),
        ("chr1:5-10\n", "not a row"),
    ],
)
def test_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_bed(write(tmp_path / "a.bed", text))


def test_commas_in_a_colour_separate_nothing(tmp_path):
    text = "c1 0 100 a 0 + 0 100 255,0,0\nc1 600 700 b 0 + 600 700 0,0,255\n"
    assert read_bed(write(tmp_path / "a.bed", text)) == [("c1", 0, 100, "a"), ("c1", 600, 700, "b")]


def test_contig_spellings():
    assert contig_key("Chr1") == contig_key("1") != contig_key("11")
    assert contig_key("chrM") == contig_key("MT")
