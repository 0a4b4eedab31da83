"""How the tips of a figure are ordered, named and coloured, and how much else it shows."""

import re
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.colors import is_color_like, to_hex

from coalkit.drawing.style import INK
from coalkit.formats.tables.tips import Tip

LONGEST_DRAWN_NAME = 60


def drawn_name(name: str, longest: int = LONGEST_DRAWN_NAME) -> str:
    """Short enough for a figure, and without the control characters that SVG cannot hold."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(name) <= longest else printable[: longest - 1] + "…"


def as_colour(text: str) -> str:
    """Empty unless it is a colour's name, or six hexadecimal digits with or without their #."""
    text = re.sub(r"^(?=[0-9a-f]{6}$)", "#", text.lower().replace(" ", ""))
    return to_hex(text) if re.match(r"#|[a-z]{3}", text) and is_color_like(text) else ""


@dataclass(frozen=True)
class TipStyle:
    table: Mapping[str, Tip] = field(default_factory=dict)
    """In the order that is wanted."""
    italic: bool = False
    bare: bool = False
    """Whether to leave out the clades' numerals and the lengths' intervals."""

    def name(self, tip: str) -> str:
        given = self.table[tip].name if tip in self.table else ""
        return drawn_name((given or tip).replace("_", " ") if self.italic else given or tip)

    def text(self, tip: str) -> dict[str, Any]:
        """Matplotlib's properties for its name."""
        colour = self.table[tip].colour if tip in self.table else ""
        return {"color": colour or INK, "style": "italic" if self.italic else "normal", "parse_math": False}

    def places(self, clades: Sequence[Collection[str]]) -> list[float]:
        """Siblings that are sorted by these come as near to the table's order as the tree allows.

        Those with no tip in the table come last.
        """
        row = {tip: number for number, tip in enumerate(self.table)}
        return [statistics.fmean([row[tip] for tip in each if tip in row] or [len(row)]) for each in clades]


PLAIN = TipStyle()
