"""Phrases that the notes of several commands share."""

from collections.abc import Sequence

from coalkit.models.clade_names import listed

MOST_SET_ASIDE = 8
"""To name in one sentence."""


def set_aside_sentence(set_aside: Sequence[str]) -> str:
    num_unnamed = len(set_aside) - MOST_SET_ASIDE
    named = [*set_aside[:MOST_SET_ASIDE], *[f"{num_unnamed:,} more"] * (num_unnamed > 0)]
    return f"The checks set aside {listed(named)}."
