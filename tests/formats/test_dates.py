import pytest

from coalkit import InputError
from coalkit.formats.tables.date_text import Day, Number, parse_date
from coalkit.formats.tables.dates import dates_by_pattern, dates_in_names, read_dates

# 15 March 2019 is the year's 74th day, and a date stands for its middle.
IDES = 2019 + 73.5 / 365


def read(tmp_path, text, date_format=None, names=("a", "b")):
    (tmp_path / "dates").write_bytes(text.encode())
    return read_dates(tmp_path / "dates", names, date_format)


def starts(dates):
    return [start for start, _ in dates.spans.values()]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("2019-03-15|2019/3/15|2019.03.15|20190315|2019-Mar-15|2019-03-15T10:30:00Z", Day(2019, 3, 15)),
        ("15-Mar-2019|15 March 2019|15th March 2019|March 15, 2019|15MAR2019", Day(2019, 3, 15)),
        ("2019-03|2019-03-XX|2019-03-00|Mar-2019|03/2019|March 2019", Day(2019, 3, 0)),
        ("2019-XX-XX|2019-??-??", Day(2019, 0, 0)),
        ("15/03/2019|15.3.2019", Day(2019, 3, 15, may_be_swapped=True)),
        ("2019.25|2019,25|2.01925e3", Number(2019.25, is_age=False)),
        ("12500 BP|12 500 years ago|12.5 ka|12.5kya|12500 cal BP", Number(12500, is_age=True)),
        ("|soon|15/03/19|12,500|2019-Foo-01|inf|nan|1e999", None),
    ],
)
def test_the_forms_of_a_date(texts, expected):
    for text in texts.split("|"):
        assert parse_date(text) == expected, text


def test_leap_years_have_their_extra_day():
    assert Day(2020, 3, 0).span() == pytest.approx((2020 + 60 / 366, 2020 + 91 / 366), abs=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "a\t2019-03-15\nb\t2020.5\n",
        "\ufeffname,date\r\nb,2020.5\r\nother,soon\r\na,2019-03-15\r\n",
        "2\na 2019-03-15\nb 2020.5\n",
        "a 15 March 2019\nb 2020.5\n",
        "age\tstrain\tcollection_date\n61\ta\t15/03/2019\n7\tb\t2020.5\n",
    ],
    ids=["plain", "spreadsheet", "LSD", "spaces", "metadata"],
)
def test_the_forms_of_a_table(tmp_path, text):
    spans = read(tmp_path, text).spans
    assert [*spans["a"], *spans["b"]] == pytest.approx([IDES, IDES, 2020.5, 2020.5], abs=1e-9)


def test_a_date_vaguer_than_the_others_keeps_its_range(tmp_path):
    spans = read(tmp_path, "a\t2019-03-15\nb\t2018\nc\t2019-01\n", names="abc").spans
    assert spans["b"] == (2018, 2019)
    assert spans["c"] == pytest.approx((2019, 2019 + 31 / 365), abs=1e-9)
    assert read(tmp_path, "a\t2019\nb\t2018\n").spans == {"a": (2019, 2019), "b": (2018, 2018)}


@pytest.mark.parametrize(
    ("text", "date_format"),
    [("a\t0\nb\t3000 BP\n", None), ("name\tage\na\t0\nb\t3000\n", None), ("a\t0\nb\t3000\n", "age")],
)
def test_ages_count_backwards(tmp_path, text, date_format):
    dates = read(tmp_path, text, date_format)
    assert (starts(dates), dates.are_ages) == ([0, -3000], True)


def test_one_plain_date_or_the_option_settles_the_order_of_day_and_month(tmp_path):
    def first(text, date_format=None):
        return (starts(read(tmp_path, text, date_format))[0] - 2019) * 365

    assert first("a\t01/02/2019\nb\t15/03/2019\n") == pytest.approx(31.5)
    assert first("a\t01/02/2019\nb\t03/15/2019\n") == pytest.approx(1.5)
    assert first("a\t01/02/2019\nb\t03/04/2019\n", "month-first") == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t01/02/2019\nb\t03/04/2019\n", "day or its month first"),
        ("a\t13/02/2019\nb\t03/14/2019\n", "day or its month first"),
        ("a\t2019-02-30\nb\t2019\n", "not in the calendar"),
        ("a\t15/03/19\nb\t2019\n", "no year of four digits"),
        ("a\t2019\nb\tNA\n", "no date for 'b'"),
        ("a\t0\nb\t3000\n", "backwards or forwards"),
        ("a\t43539\nb\t43600\n", "backwards or forwards"),
        ("a\t2019\nb\t3000 BP\n", "others are ages"),
        ("a\t2019\na\t2018\nb\t2019\n", "differs from the one on another row"),
        ("a\t2019\t2020\nb\t2018\t2020\n", "several columns"),
        ("x\t2019\n", "no row names a sequence"),
        ("", "empty"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["A/Perth/16/2009", "A/Ohio/2/2012"], [2009, 2012]),
        (["x|2019-03-15", "y|2020.5"], [IDES, 2020.5]),
        (["x_15-Mar-2019", "y_2020.5"], [IDES, 2020.5]),
        (["sample_2001", "sample_2002"], None),
        (["NA19238", "NA12001"], None),
        (["BE119s87", "MON9s91"], None),
        (["x_2001", "y", "z"], None),
    ],
)
def test_only_plain_dates_are_taken_from_names(names, expected):
    found = dates_in_names(names)
    assert (found and starts(found)) == (expected and pytest.approx(expected, abs=1e-9))


def test_a_name_without_a_date_among_dated_ones_is_refused():
    with pytest.raises(InputError, match="no date for 'z'"):
        dates_in_names(["x_2001", "y_2003", "z"])


def test_a_pattern_finds_dates_anywhere_in_the_names():
    assert starts(dates_by_pattern(["s87_a", "s102_b"], r"s(\d+)")) == [87, 102]
    for pattern, message in (
        (r"(", "not a regular expression"),
        (r"(s)(\d+)", "one group"),
        ("_a", "s102_b"),
    ):
        with pytest.raises(InputError, match=message):
            dates_by_pattern(["s87_a", "s102_b"], pattern)
