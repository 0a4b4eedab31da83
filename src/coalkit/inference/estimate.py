"""What a method finds, by branch number, before names are put on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from coalkit.arrays import Floats
from coalkit.inference.identifiability import ONLY_THE_SUM
from coalkit.inference.problem import SHORTEST
from coalkit.inference.result import Branch, Candidate, Misfit, RankedTree, RootBasis
from coalkit.trees.population_tree import PopulationTree, members, to_named
from coalkit.trees.tree import Tree


@dataclass(eq=False)
class Estimate:
    """The fields that `Inference` also has mean the same there."""

    tree: PopulationTree
    uncorrected: Floats
    root: RootBasis
    root_can_be_told: bool = True
    root_is_frail: bool = False
    """Whether it rests only on slight asymmetries among unrooted gene trees."""
    corrected: bool = False
    unknown: dict[int, str] = field(default_factory=dict)
    """Why the data cannot tell a branch's length."""
    support: Floats | None = None
    """By branch, with the root's last."""
    intervals: Floats | None = None
    """Low and high for each branch but the root; NaN where unknown."""
    log_likelihood: float | None = None
    standard_error: float | None = None
    locus_log_likelihoods: tuple[float, ...] = ()
    best_trees: tuple[RankedTree, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    misfit: Misfit | None = None
    outliers: tuple[str, ...] = ()
    distances: Floats | None = None
    summary: dict[str, int] = field(default_factory=dict)

    def length_through_root(self) -> float | None:
        at_root = [int(self.tree.left[-1]), int(self.tree.right[-1])]
        told = [self.unknown.get(branch, ONLY_THE_SUM) == ONLY_THE_SUM for branch in at_root]
        return float(self.tree.length[at_root].sum()) if all(told) else None

    def root_support(self) -> float | None:
        chosen = (
            self.root in ("estimated", "given") and self.root_can_be_told and self.tree.num_populations > 2
        )
        return float(self.support[-1]) if self.support is not None and chosen else None

    def branches(self, populations: Sequence[str]) -> tuple[Branch, ...]:
        tree, branches = self.tree, []
        for branch, clade in enumerate(tree.clades()[:-1]):
            dictated = self.root == "outgroup" and tree.parent[branch] == tree.root
            # Without a root, all the populations but one are no more a clade than one alone is.
            trivial = not self.root_can_be_told and clade.bit_count() == tree.num_populations - 1
            tested = branch >= tree.num_populations and not dictated and not trivial
            low, high = (math.nan, math.nan) if self.intervals is None else self.intervals[branch].tolist()
            note = self.unknown.get(branch)
            branches.append(
                Branch(
                    populations=tuple(populations[population] for population in members(clade)),
                    length=None if note else _length(tree.length[branch]),
                    interval=(None if math.isnan(low) else low, None if math.isnan(high) else high),
                    support=float(self.support[branch]) if self.support is not None and tested else None,
                    uncorrected_length=None if note else _length(self.uncorrected[branch]),
                    note=note,
                )
            )
        return tuple(branches)

    def named_tree(self, populations: Sequence[str]) -> Tree:
        branches = self.branches(populations)
        length = np.array(
            [math.nan if branch.length is None else branch.length for branch in branches] + [math.inf]
        )
        supports = [branch.support for branch in branches[len(populations) :]]
        labels = ["" if value is None else f"{value:.3g}" for value in supports]
        return to_named(self.tree.with_lengths(length), populations, [*labels, ""])

    def length_correction(self) -> float | None:
        known = [branch for branch in range(self.tree.root) if branch not in self.unknown]
        return (
            float(self.tree.length[known].sum() / self.uncorrected[known].sum())
            if self.corrected and known
            else None
        )


def _length(fitted: float) -> float:
    """The fit stops just short of zero, where logarithms would fail."""
    return 0.0 if fitted < 1.5 * SHORTEST else float(fitted)
