"""One date as people write it: a number, an age before present, or a whole or partial calendar date."""

import calendar
import datetime
import re
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december"
_UNKNOWN = r"xx|\?\?|00?"
_PART = rf"\d{{1,2}}|{_UNKNOWN}"
_TIME_OF_DAY = r"(?:[t ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|[-+]\d\d:?\d\d)?)?"
_NAME = r"[a-z]{3,9}"
_CALENDAR = [
    re.compile(form + _TIME_OF_DAY, re.ASCII)
    for form in (
        rf"(?P<year>\d{{4}})[-/._ ](?P<month>{_PART}|{_NAME})[-/._ ](?P<day>{_PART})",
        rf"(?P<year>\d{{4}})[-/](?P<month>{_PART}|{_NAME})",
        r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[012])(?P<day>[0-3]\d)",
        rf"(?:(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?)?(?P<month>{_NAME})[-/., ]*(?P<year>\d{{4}})",
        rf"(?P<month>{_NAME})\.?[-/ ](?P<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?P<year>\d{{4}})",
        r"(?P<month>\d\d?)[-/](?P<year>\d{4})",
        r"(?P<first>\d\d?)[-/. ](?P<second>\d\d?)[-/. ](?P<year>\d{4})",
    )
]
_NUMBER = re.compile(
    r"(?P<number>[-+]?(?:\d{1,3}(?:[, ']\d{3})+\.\d+|\d{1,3}(?:[ ']\d{3})+(?:,\d+)?|\d+[.,]?\d*|\.\d+)"
    r"(?:e[-+]?\d\d?)?)"
    r" ?(?P<ago>(?:(?:years?|yrs?|y) ?)?(?:cal\.? ?)?(?:bp|ago)|(?P<thousands>k(?:a|ya?|yr)(?: ?bp)?))?",
    re.ASCII,
)
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}(?!\d)")
_TWO_DIGIT_YEAR = re.compile(rf"(?:\d\d?[-/. ])?(?:\d\d?|{_NAME})[-/. ]\d\d")


class Number(NamedTuple):
    value: float
    is_age: bool
    """Whether it is marked as before the present."""


class Day(NamedTuple):
    year: int
    month: int
    """0 if unknown, like the day."""
    day: int
    may_be_swapped: bool = False
    """Whether the day and month were two numbers before the year. The first is then in `day`."""

    def swapped(self) -> "Day":
        return Day(self.year, self.day, self.month)

    def span(self) -> tuple[float, float]:
        """Its start and end in decimal years. Raises ValueError if there is no such date."""
        first = datetime.date(self.year, self.month or 1, self.day or 1).timetuple().tm_yday - 1
        year = 365 + calendar.isleap(self.year)
        days = 1 if self.day else calendar.monthrange(self.year, self.month)[1] if self.month else year
        return self.year + first / year, self.year + (first + days) / year


def parse_date(text: str) -> Number | Day | None:
    plain = _plain(text)
    for form in _CALENDAR:
        if found := form.fullmatch(plain):
            parts = found.groupdict()
            if "first" in parts:
                return Day(int(found["year"]), int(found["second"]), int(found["first"]), True)
            month, day = (_part(parts.get(name)) for name in ("month", "day"))
            return (
                None if month is None or day is None else Day(int(found["year"]), month, day if month else 0)
            )
    if (found := _NUMBER.fullmatch(plain)) and not _THOUSANDS_OR_DECIMAL.fullmatch(found["number"]):
        digits = re.sub("[ ']", "", found["number"]).replace(",", "" if "." in found["number"] else ".")
        return Number(float(digits) * (1000 if found["thousands"] else 1), bool(found["ago"]))
    return None


def why_unreadable(text: str) -> str:
    if _THOUSANDS_OR_DECIMAL.match(_plain(text)):
        return "has a comma that may mark thousands or decimals; write it without one"
    if _TWO_DIGIT_YEAR.fullmatch(_plain(text)):
        return "has no year of four digits; write it as 2019-03-15"
    return "is not a date; write it as 2019-03-15, 2019-03, 2019.2 or 1200 BP"


def _plain(text: str) -> str:
    return " ".join(text.lower().replace("\u2212", "-").replace("\u2013", "-").split())


def _part(text: str | None) -> int | None:
    if text is None or re.fullmatch(_UNKNOWN, text):
        return 0
    if text.isdigit():
        return int(text)
    return next((number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(text)), None)
