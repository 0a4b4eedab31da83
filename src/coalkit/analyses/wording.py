"""Phrases that the notes of several commands share."""

from collections.abc import Sequence

from coalkit.models.clade_names import listed

MOST_SET_ASIDE = 8
"""To name in one sentence."""


def first_few(phrases: Sequence[str], most: int = 5) -> str:
    """As in "A, B and 3 more"."""
    unnamed = len(phrases) - most
    return listed([*phrases[:most], *[f"{unnamed:,} more"] * (unnamed > 0)])


def set_aside_sentence(set_aside: Sequence[str]) -> str:
    return f"The checks set aside {first_few(set_aside, MOST_SET_ASIDE)}."
