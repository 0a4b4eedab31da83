"""From the dates of all the samples, as written, to spans of one time that runs forwards."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from coalkit.errors import InputError, some_of
from coalkit.formats.tables.date_headings import Direction
from coalkit.formats.tables.date_text import (
    PLAUSIBLE_YEARS,
    Day,
    Number,
    ends_of,
    parse_date,
    why_unreadable,
)
from coalkit.formats.text import FilePath

DATE_FORMATS = ("day-first", "month-first", "age", "time")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}(?: ?(?:cal ?)?bp)?", re.IGNORECASE)

Span = tuple[float, float]


@dataclass(frozen=True)
class Dates:
    spans: dict[str, Span]
    """The earliest and latest time of each sample, in a time that runs forwards. Most are single points."""
    are_ages: bool
    """Whether they were written as ages. The times are then minus those."""


class WrittenDate(NamedTuple):
    name: str
    text: str
    line: int | None = None


class Context(NamedTuple):
    """What is known of the dates beside their own text."""

    date_format: str | None
    direction: Direction | None = None
    years_in_unit: float = 1.0
    path: FilePath | None = None
    of_ancient: bool = False

    def refusal(self, entry: WrittenDate, problem: str, formats: str = "") -> InputError:
        # The command that takes ancient samples has no such option.
        option = f", or add --date-format {formats}" if formats and not self.of_ancient else ""
        return InputError(
            f"the date of {entry.name!r}, {entry.text!r}, {problem}{option}", self.path, entry.line
        )


def check_all_dated(names: Sequence[str], dated: set[str], remedy: str, path: FilePath | None) -> None:
    if missing := [name for name in names if name not in dated]:
        raise InputError(
            f"there is no date for {some_of(missing)}; {remedy}, or leave them out with --exclude", path
        )


def interpret(entries: list[WrittenDate], context: Context) -> Dates:
    ends = {entry: [entry._replace(text=text) for text in ends_of(entry.text)] for entry in entries}
    dates = {end: parse_date(end.text) for pair in ends.values() for end in pair}
    if unreadable := next((end for end, date in dates.items() if date is None), None):
        raise context.refusal(unreadable, why_unreadable(unreadable.text))
    days = {end: date for end, date in dates.items() if isinstance(date, Day)}
    numbers = {end: date for end, date in dates.items() if isinstance(date, Number)}
    are_ages = _count_backwards(numbers, days, context)
    _check_points([end for end in numbers if context.years_in_unit == 1], context)
    spans = _calendar_spans(days, context)
    for end, number in numbers.items():
        value = number.value * (1 if number.is_age else context.years_in_unit)
        value = -value if are_ages else -abs(value) if context.direction == "bc" else value
        spans[end] = value, value + bool(days and end.text.isdigit())
    single = _sharpened({entry: spans[entry] for entry in entries if entry in spans})
    by_name: dict[str, Span] = {}
    for entry, pair in ends.items():
        first, last = spans[pair[0]], spans[pair[-1]]
        if first[0] > last[1] and not are_ages:
            raise context.refusal(entry, "ends before it starts")
        span = single.get(entry, (min(first + last), max(first + last)))
        if by_name.setdefault(entry.name, span) != span:
            raise context.refusal(entry, "differs from the one on another row; keep one")
    return Dates(by_name, are_ages)


def _count_backwards(
    numbers: dict[WrittenDate, Number], days: dict[WrittenDate, Day], context: Context
) -> bool:
    """Whether the dates are ages. Refuses a mixture, and numbers whose direction nothing tells."""
    told_ages = context.date_format == "age" or (context.direction == "age" and context.date_format != "time")
    are_ages = told_ages or any(number.is_age for number in numbers.values())
    if are_ages and days:
        problem = "is a calendar date, but the dates are ages; write them all in one way"
        raise context.refusal(next(iter(days)), problem)
    # With ancient samples, only a year of the present or one before our era shows that dates are not ages.
    shows_years = any(number.looks_like_year or number.value < 0 for number in numbers.values())
    in_calendar = context.direction == "calendar" and (shows_years or not context.of_ancient)
    is_told = are_ages or context.direction == "bc" or context.date_format == "time"
    for entry, number in numbers.items():
        if are_ages and not told_ages and number.looks_like_year:
            raise context.refusal(entry, "may be a year, but others are ages; write them all as ages")
        if days and not number.looks_like_year:
            problem = "is not a year, but others are calendar dates; write it as 2019-03-15"
            raise context.refusal(entry, problem)
        if not (is_told or number.looks_like_year or (in_calendar and number.value < PLAUSIBLE_YEARS[0])):
            problem = "may count backwards or forwards; give ages in a column headed 'age'"
            raise context.refusal(entry, problem, "age or time")
    return are_ages


def _check_points(numbers: list[WrittenDate], context: Context) -> None:
    """Among whole numbers, 1.449 and 12.500 are as likely to be thousands."""
    pointed = [entry for entry in numbers if "." in entry.text]
    if 0 < len(pointed) < len(numbers) and all(_THOUSANDS.fullmatch(entry.text) for entry in pointed):
        problem = "has a point that may mark thousands or decimals; leave it out, or add a decimal place"
        raise context.refusal(pointed[0], problem)


def _calendar_spans(days: dict[WrittenDate, Day], context: Context) -> dict[WrittenDate, Span]:
    orders = {
        "day-first" if day.day > 12 else "month-first"
        for day in days.values()
        if day.may_be_swapped and max(day.day, day.month) > 12
    }
    orders = {context.date_format} if context.date_format in DATE_FORMATS[:2] else orders
    spans = {}
    for entry, day in days.items():
        if day.may_be_swapped and len(orders) != 1 and day.day != day.month:
            problem = "may have its day or its month first; write it as 2019-03-15"
            raise context.refusal(entry, problem, "day-first or month-first")
        try:
            spans[entry] = (day.swapped() if day.may_be_swapped and "month-first" in orders else day).span()
        except ValueError:
            raise context.refusal(entry, "is not in the calendar") from None
    return spans


def _sharpened(spans: dict[WrittenDate, Span]) -> dict[WrittenDate, Span]:
    """The most precise dates, be they days, months or years, count as exact, at their middles."""
    finest = max(min((end - start for start, end in spans.values()), default=0), 1 / 365)
    return {
        entry: ((start + end) / 2,) * 2 if end - start < 2 * finest else (start, end)
        for entry, (start, end) in spans.items()
    }
