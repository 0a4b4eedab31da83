"""Short names for the large clades that a result speaks of. Its figures show them."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

from coalkit.models.tree import Tree

MOST_SPELT_OUT = 3
"""A clade of more tips gets a numeral."""
_NUMERALS = {100: "C", 90: "XC", 50: "L", 40: "XL", 10: "X", 9: "IX", 5: "V", 4: "IV", 1: "I"}

Clade = frozenset[str]


def listed(phrases: Sequence[str]) -> str:
    """As in "A, B and C"."""
    return " and ".join(filter(None, (", ".join(phrases[:-1]), phrases[-1])))


class CladeNames:
    def __init__(self, tree: Tree, mentioned: Iterable[Collection[str]]) -> None:
        """The clades are numbered from the top of the figure, and each before those within it."""
        below = tree.tips_below()
        self._row = {name: row for row, name in enumerate(below[-1])}
        self._tips = {Clade(tips): tips for tips in sorted(below, key=self.place)}
        wanted = {part for group in mentioned for part in self._parts(group) if len(part) > MOST_SPELT_OUT}
        self.numerals = {
            clade: _roman(number) for number, clade in enumerate(filter(wanted.__contains__, self._tips), 1)
        }

    def place(self, clade: Collection[str]) -> tuple[int, int]:
        return min(map(self._row.__getitem__, clade)), -len(clade)

    def span(self, clade: Collection[str], rename: Callable[[str], str] = str) -> str:
        """Two tips whose last common ancestor is the clade's."""
        first, *_, last = self._tips[Clade(clade)]
        return f"{rename(first)} and {rename(last)}"

    def _parts(self, group: Collection[str]) -> list[Clade]:
        """The fewest clades that make up the group."""
        parts, rest = [], set(group)
        for clade in self._tips:
            if clade <= rest:
                parts.append(clade)
                rest -= clade
        return parts

    def of(self, group: Collection[str], rename: Callable[[str], str] = str) -> str:
        """As in "A", "A and B", "clade II" or "clade II and C"."""
        if len(group) == len(self._row) > MOST_SPELT_OUT:
            return "all the tips"
        phrases = []
        for part in self._parts(group):
            if part in self.numerals:
                phrases.append(f"clade {self.numerals[part]}")
            elif len(part) > MOST_SPELT_OUT:
                phrases.append(f"the clade that spans {self.span(part, rename)}")
            else:
                phrases += map(rename, self._tips[part])
        return listed(phrases)

    def ancestor(self, group: Collection[str]) -> str:
        return self.of(group) if len(group) == 1 else f"the ancestor of {self.of(group)}"

    def definitions(self, text: str) -> list[str]:
        """A sentence for each numeral in the text, for a reader who has no figure."""
        used = set(re.findall(r"\b[Cc]lade ([IVXLC]+)\b", text))
        return [
            f"Clade {numeral} is the {len(clade):,} tips below the ancestor of {self.span(clade)}."
            for clade, numeral in self.numerals.items()
            if numeral in used
        ]


def _roman(number: int) -> str:
    text = ""
    for value, letters in _NUMERALS.items():
        times, number = divmod(number, value)
        text += letters * times
    return text
