"""The choices that shape one run of `infer`, checked."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from coalkit.analyses.infer.user_trees import TreeSource
from coalkit.data.checks.review import CHECKS
from coalkit.errors import InputError
from coalkit.formats.graphs.reading import holds_graph, holds_plain_trees
from coalkit.formats.text import FilePath
from coalkit.models.constraints import LONGEST, SHORTEST, Constraints

MOST_REPLICATES = 100_000
MOST_EDGES = 30


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `infer` for their meaning."""

    evidence: Literal["auto", "haplotypes", "frequencies"] = "auto"
    admixture: int | Literal["auto"] | None = None
    unadmixed: Sequence[str] | str | None = None
    skip_checks: Sequence[str] | None = None
    method: Literal["ml", "pairwise"] = "ml"
    outgroup: Sequence[str] | str | None = None
    tree: TreeSource | None = None
    start: TreeSource | None = None
    clock: bool = False
    min_length: float | None = None
    max_length: float | None = None
    best_trees: int = 5
    bootstrap: int = 1000
    check_fit: bool | None = None
    correct_bias: bool = True
    keep_outliers: bool = False
    max_haplotypes: int | None = None
    max_polytomy: int | None = None

    def __post_init__(self) -> None:
        if self.evidence not in ("auto", "haplotypes", "frequencies"):
            raise InputError(f"the evidence must be auto, haplotypes or frequencies, not {self.evidence!r}")
        if self.method not in ("ml", "pairwise"):
            raise InputError(f"the method must be ml or pairwise, not {self.method!r}")
        if self.admixture not in (None, "auto", *range(MOST_EDGES + 1)):
            raise InputError(f"--admixture must be auto or from 0 to {MOST_EDGES}, not {self.admixture!r}")
        if unknown := sorted(set(self.skip_checks or ()) - {"all", *CHECKS}):
            raise InputError(f"--skip-checks takes all, or some of {', '.join(CHECKS)}; not {unknown[0]!r}")
        if self.tree is not None and self.start is not None:
            raise InputError(
                "--tree fixes the topology, so there is no search for --start to begin; drop one"
            )
        if self.admixture == 0 and self.graph_source is not None and holds_graph(self.graph_source):
            raise InputError(
                "--admixture 0 asks for a plain tree, but the graph that was given has edges; drop one"
            )
        limits = self.constraints(0)
        if not 0 <= (self.min_length or 0) <= limits.longest or not limits.longest >= limits.shortest:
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
            ("--bootstrap", self.bootstrap, 0, MOST_REPLICATES),
            ("--best-trees", self.best_trees, 1, 1000),
            ("--max-haplotypes", self.max_haplotypes, 1, 10_000),
            ("--max-polytomy", self.max_polytomy, 2, 14),
        ):
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high:,}, not {value}")

    @property
    def edges(self) -> int | Literal["auto"]:
        """The admixture edges to look for. A given tree gets them only if asked."""
        return self.admixture if self.admixture is not None else "auto" if self.tree is None else 0

    @property
    def skipped_checks(self) -> Sequence[str]:
        return CHECKS if "all" in (self.skip_checks or ()) else self.skip_checks or ()

    @functools.cached_property
    def graph_source(self) -> FilePath | None:
        """The file of `tree` or `start`, if it holds graphs."""
        source = self.tree if self.start is None else self.start
        return source if isinstance(source, str | os.PathLike) and not holds_plain_trees(source) else None

    def for_graphs(self) -> list[str]:
        """The options given that need graphs, which haplotypes do not fit."""
        given = {
            f"--admixture {self.admixture}": isinstance(self.admixture, int) and self.admixture > 0,
            f"the graph of {'--tree' if self.start is None else '--start'}": self.graph_source is not None,
        }
        return [flag for flag, is_given in given.items() if is_given]

    def for_trees_only(self) -> list[str]:
        """The options given that no graph can obey."""
        given = {
            "--method pairwise": self.method == "pairwise",
            "--clock": self.clock,
            "--min-length": self.min_length is not None,
            "--max-length": self.max_length is not None,
        }
        return [flag for flag, is_given in given.items() if is_given]

    def for_haplotypes(self) -> list[str]:
        """The options given that allele frequencies cannot obey."""
        given = dict.fromkeys(self.for_trees_only(), True) | {
            "--no-correct-bias": not self.correct_bias,
            "--keep-outliers": self.keep_outliers,
            "--max-haplotypes": self.max_haplotypes is not None,
            "--max-polytomy": self.max_polytomy is not None,
        }
        return [flag for flag, is_given in given.items() if is_given]

    def constraints(self, outgroup: int) -> Constraints:
        return Constraints(
            outgroup=outgroup,
            clock=self.clock,
            shortest=max(self.min_length or 0, SHORTEST),
            longest=LONGEST if self.max_length is None else min(self.max_length, LONGEST),
        )

    @property
    def checks_fit(self) -> bool:
        return self.bootstrap > 0 if self.check_fit is None else self.check_fit
