"""ipyrad's and pyRAD's `.loci` and `.alleles`: rows of a name and a sequence, and `//` after each locus."""

import re
from collections.abc import Iterable, Iterator

from coalkit.errors import InputError
from coalkit.formats.alignments.alignment import Alignment, Passage, checked_alignment

# In pyRAD's files, a name starts with >.
_ROW = re.compile(r"\S+[ \t]+[ACGTURYSWKMBDHVN?-]{4,}\s*$", re.IGNORECASE)
_END_OF_LOCUS = re.compile(r"\n[ \t]*//([^\n]*)")
# A locus has a row for each sample, so its end may be far off. No other format starts with this many.
_ROWS_THAT_DECIDE = 20
_OTHER_FORMAT = re.compile(r"\s*(?:#NEXUS|\d+\s+\d+(?:\s|$)|>)", re.IGNORECASE)


def is_ipyrad(first_lines: Iterable[str]) -> bool:
    """Whether a file that starts with these lines is ipyrad's. Fifty are enough, even if cut short."""
    rows = 0
    for line in filter(None, map(str.strip, first_lines)):
        if _ROW.match(line):
            rows += 1
        elif line.startswith("//"):
            return rows > 0
        elif _OTHER_FORMAT.match(line) or (rows and line[0] != "#"):
            return False
        if rows == _ROWS_THAT_DECIDE:
            return True
    return False


def parse_ipyrad(passage: Passage) -> Iterator[tuple[str, Alignment]]:
    """Each locus, with the label that stands between bars on its last line, or else with its number."""
    text, start, line = passage.text, 0, passage.first_line
    for number, end in enumerate(_END_OF_LOCUS.finditer(text)):
        locus = Passage(text[start : end.start()], passage.path, line)
        label = end[1].partition("|")[2].strip("| \t")
        yield label or str(number), _parse_locus(locus, after_title=number == 0)
        start, line = end.end(), line + locus.text.count("\n") + 1
    if any(row.strip()[:1] not in ("", "#") for row in text[start:].split("\n")):
        raise InputError(
            "the last locus does not end in a line with //; the file may be cut off", passage.path, line + 1
        )


def _parse_locus(locus: Passage, after_title: bool) -> Alignment:
    words = locus.text.split()
    if after_title or not words or "#" in locus.text or len(words) != 2 * locus.text.count("\n"):
        words = _words_by_line(locus, after_title)
    names = [name.removeprefix(">") for name in words[::2]] if words[0][0] == ">" else words[::2]
    return checked_alignment(names, words[1::2], locus)


def _words_by_line(locus: Passage, after_title: bool) -> list[str]:
    words: list[str] = []
    for number, line in enumerate(map(str.strip, locus.text.split("\n")), locus.first_line):
        if not line or line[0] == "#" or (after_title and not words and not _is_row(line)):
            continue
        if len(line.split()) != 2:
            raise InputError("a row must hold a name and a sequence, with no other space", locus.path, number)
        words += line.split()
    if not words:
        raise InputError(
            "this locus has no sequences; remove its line with //", locus.path, locus.first_line + 1
        )
    return words


def _is_row(line: str) -> bool:
    """A first row with a stray letter must be refused, not passed over as a title."""
    return len(line.split()) == 2 and bool(_ROW.match(line) or re.search("[ACGTN-]{12}", line, re.IGNORECASE))
