"""Tables as people save them, and TSV as we write it."""

import csv
import io
import itertools
import math
import numbers
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from coalkit.errors import InputError, LimitError
from coalkit.formats.names import as_seen
from coalkit.formats.text import FilePath, open_text

SAMPLED_LINES = 200
MAX_TITLE_ROWS = 10
FEWEST_ROWS_TO_COMPARE = 4
LONGEST_LINE = 50_000_000

# Blank lines, comments, a spreadsheet's empty rows, and its hint about the separator.
_NO_CONTENT = re.compile(r"""\s*+(?:"?#|sep=.\s*$|(?:[\s,;]|"")*+$)""")
_QUOTED = re.compile(r'"[^"]*"')
_FORMULA_STARTS = ("=", "+", "-", "@")
_FORMULA_GUARD = re.compile(r"^'(?=[-=+@])")


class Row(NamedTuple):
    line: int
    fields: list[str]

    def field(self, column: int) -> str:
        """Empty past the row's end."""
        return self.fields[column] if column < len(self.fields) else ""


def read_lines(path: FilePath, *, header_comment: bool = False) -> Iterator[tuple[int, str]]:
    """Yield the lines that are neither blank nor comments, with their numbers.

    With `header_comment`, the last comment above them comes first, starting with one `#` and no space.
    """
    comment = None
    with open_text(path) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise LimitError(f"the line reaches the limit of {LONGEST_LINE:,} characters", path, number)
            line = as_seen(line)
            if not _NO_CONTENT.match(line):
                if comment:
                    yield comment
                header_comment, comment = False, None
                yield number, line.rstrip()
            elif header_comment and line.startswith(("#", '"#')):
                comment = number, "#" + line.replace('"', "").lstrip("# ").rstrip()


def lines_below_header(path: FilePath, num_titles: int) -> Iterator[tuple[int, str]]:
    """The last title is the header. It comes again wherever files were joined."""
    lines = read_lines(path)
    *_, (_, header) = itertools.islice(lines, num_titles)
    return (each for each in lines if each[1] != header)


def read_rows(path: FilePath, *, header_comment: bool = False) -> Iterator[Row]:
    """Yield the rows of a table that is separated by tabs, semicolons, commas or spaces.

    The separator is the one that most lines hold. A line without it is split at spaces.
    Fields lose their quotes and surrounding spaces, and empty fields at the end of a row are dropped.
    So is the apostrophe with which `format_table` keeps a spreadsheet from running a name.
    """
    lines = read_lines(path, header_comment=header_comment)
    sample = list(itertools.islice(lines, SAMPLED_LINES))
    separator = _separator([_QUOTED.sub("", line) for _, line in sample if line[0] != "#"])
    for number, line in itertools.chain(sample, lines):
        try:
            fields = _split(line, separator)
        except csv.Error as error:
            raise InputError(f"this row cannot be read ({error}); check its quotes", path, number) from None
        if "'" in line:
            fields = [_FORMULA_GUARD.sub("", field) for field in fields]
        if fields:
            yield Row(number, fields)


def _separator(lines: list[str]) -> str:
    holding = {separator: sum(separator in line for line in lines) for separator in "\t;,"}
    commonest = max(holding, key=holding.__getitem__)
    # A comma in a title is no sign of commas in the rows below it.
    in_rows = any(commonest in line for line in lines[-2:])
    return commonest if in_rows and 2 * holding[commonest] >= len(lines) else " "


def _split(line: str, separator: str) -> list[str]:
    if separator == " " or separator not in line:
        if '"' not in line:
            return line.split()
        line, separator = line.strip().replace("\t", " "), " "
    if '"' in line:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        fields = line.split(separator)
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def first_row(rows: Sequence[Row], is_wanted: Callable[[Row], object]) -> int | None:
    """The place of the first such row, if no more than a title stands above it."""
    return next((place for place, row in enumerate(rows[:MAX_TITLE_ROWS]) if is_wanted(row)), None)


def title_words(header: Iterable[str]) -> list[str]:
    """Column titles as they are compared: without case, spaces or punctuation."""
    return [re.sub(r"[\W_]", "", field.casefold()) for field in header]


def parse_number(field: str) -> float | None:
    """A finite number, with a decimal point or comma; None for any other text."""
    try:
        value = float(field.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def refuse_split_populations(path: FilePath, doubtful: Mapping[int, str], remedy: str) -> None:
    """Between spaces, `Homo sapiens` and `Homo erectus` would read as one population and a further column.

    `doubtful` has the population of each line on which an unexpected field follows it.
    """
    for line, text in read_lines(path) if doubtful else ():
        if line in doubtful and not re.search(r"[\t;,]", text):
            problem = f"the population could be {doubtful[line]!r} or a longer name with a space"
            raise InputError(f"{problem}; separate the columns with tabs, or {remedy}", path, line)


def refuse_cut_row(path: FilePath, rows: Sequence[Row]) -> None:
    """A table of samples that ends without a line break may have been cut within its last row.

    That shows if the row lacks a field, or if it alone has a last field that is the start of the one above.
    """
    if len(rows) < FEWEST_ROWS_TO_COMPARE:
        return
    last, above = rows[-1].fields, [row.fields for row in rows[1:-1]]
    labels = Counter(fields[-1] for fields in above)
    is_stump = last[-1] not in labels and above[-1][-1].startswith(last[-1]) and labels[above[-1][-1]] > 1
    if is_stump or len(last) < min(map(len, above)):
        with open_text(path) as stream:
            is_ended = next(itertools.islice(stream, rows[-1].line - 1, None)).endswith("\n")
        if not is_ended:
            raise InputError(
                f"the file ends in {last[-1][:60]!r}, and seems to be cut off within this row; copy it "
                "again, or if the row is whole, put a line break after it",
                path,
                rows[-1].line,
            )


class Table:
    """One of a result's tables. As a string it is TSV."""

    def __init__(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.header, self.rows = list(header), list(rows)

    def __str__(self) -> str:
        return format_table(self.header, self.rows)


def format_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """TSV, in which None and NaN are `NA`, and text cannot break a row or run as a spreadsheet's formula."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([_cell(value) for value in row] for row in itertools.chain([header], rows))
    return text.getvalue()


def aligned_lines(rows: Sequence[Sequence[str]], num_text_columns: int = 1) -> list[str]:
    """For a terminal. The first columns hold text, and the rest hold numbers, which are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if column < num_text_columns else str.rjust for column in range(len(widths))]
    return ["  ".join(map(operator.call, pads, row, widths)) for row in rows]


def _cell(value: Any) -> str:
    # Most cells are plain numbers and words, which the tests below are slow to recognise.
    if type(value) is int or (type(value) is str and value.isalnum()):
        return str(value)
    if type(value) is float and not math.isnan(value):
        return f"{value:.10g}"
    if value is None or (isinstance(value, numbers.Real) and math.isnan(value)):
        return "NA"
    if isinstance(value, numbers.Real):
        return str(value) if isinstance(value, numbers.Integral) else f"{float(value):.10g}"
    text = re.sub(r"[\t\n\r]", " ", str(value))
    if text.lstrip().startswith(_FORMULA_STARTS) and not re.fullmatch(r"[-+]?[\d.]*(?:e[-+]?\d+)?", text):
        return "'" + text
    return text
