"""The choices that shape one run of `infer`, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from coalkit.errors import InputError
from coalkit.inference.problem import LONGEST, SHORTEST
from coalkit.inference.user_trees import TreeSource

MOST_REPLICATES = 100_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `infer` for their meaning."""

    method: Literal["ml", "pairwise"]
    outgroup: Sequence[str] | str | None
    tree: TreeSource | None
    start: TreeSource | None
    clock: bool
    min_length: float | None
    max_length: float | None
    best_trees: int
    bootstrap: int
    check_fit: bool
    correct_bias: bool
    keep_outliers: bool
    max_haplotypes: int | None
    max_polytomy: int | None
    major_allele: bool
    seed: int

    def __post_init__(self) -> None:
        if self.method not in ("ml", "pairwise"):
            raise InputError(f"the method must be ml or pairwise, not {self.method!r}")
        if self.tree is not None and self.start is not None:
            raise InputError(
                "--tree fixes the topology, so there is no search for --start to begin; drop one"
            )
        if not 0 <= self.bootstrap <= MOST_REPLICATES:
            raise InputError(f"--bootstrap must be from 0 to {MOST_REPLICATES:,}, not {self.bootstrap}")
        if not 0 <= (self.min_length or 0) <= self.longest or not self.longest >= self.shortest:
            raise InputError(
                "the bounds on lengths must have 0 <= --min-length <= --max-length, which is above 0"
            )
        bounded = self.min_length is not None or self.max_length is not None
        if self.clock and bounded:
            raise InputError(
                "a clock ties the lengths together, so they cannot be bounded too; drop one option"
            )
        if self.method == "pairwise" and (
            self.clock or bounded or self.tree is not None or self.start is not None
        ):
            raise InputError("--tree, --start, --clock and bounds on lengths need --method ml")
        for name, value, low, high in (
            ("--best-trees", self.best_trees, 1, 1000),
            ("--max-haplotypes", self.max_haplotypes, 1, 10_000),
            ("--max-polytomy", self.max_polytomy, 2, 14),
        ):
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high:,}, not {value}")

    @property
    def shortest(self) -> float:
        return max(self.min_length or 0, SHORTEST)

    @property
    def longest(self) -> float:
        return LONGEST if self.max_length is None else min(self.max_length, LONGEST)
