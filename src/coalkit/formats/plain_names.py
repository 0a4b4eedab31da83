"""Names for programs that take only letters, digits and underscores."""

import unicodedata
from collections.abc import Callable, Sequence


def plain_names(names: Sequence[str], is_allowed: Callable[[str], bool]) -> list[str]:
    """Allowed names stay. Each other becomes an identifier that differs from all the rest."""
    taken = set(filter(is_allowed, names))
    plain = []
    for name in names:
        if not is_allowed(name):
            letters = (
                each if f"_{each}".isidentifier() else " " for each in unicodedata.normalize("NFC", name)
            )
            stem = "_".join("".join(letters).split())
            name = stem = stem if stem.isidentifier() else f"pop_{stem}".rstrip("_")
            number = 1
            while name in taken:
                number += 1
                name = f"{stem}_{number}"
            taken.add(name)
        plain.append(name)
    return plain
