"""What the searches for genomes need to know about a method of reconstruction."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from coalkit.arrays import Booleans, Floats, Integers

SAME_ACCURACY = 1e-12


class Accuracy(NamedTuple):
    accuracy: float
    """The chance, per site, of naming the ancestor's true state."""
    error: float = 0.0
    error_kind: str = "exact"
    """"exact", "bound" (the true value is within `error`) or "standard_error"."""


class Scorer(Protocol):
    """Sets of taxa are masks over a clade's leaves."""

    def measure(self, sets: Sequence[Booleans]) -> list[Accuracy]:
        """The accuracy of each set, as it is reported."""

    def flips(self, kept: Booleans, leaves: Integers) -> Floats:
        """The accuracy after each of `leaves` alone joins `kept` or leaves it, less any common constant."""
