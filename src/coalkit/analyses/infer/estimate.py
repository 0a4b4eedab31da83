"""What a method finds, by branch number, before names are put on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coalkit.analyses.infer.result import RootBasis
from coalkit.arrays import Floats
from coalkit.evidence.interface import Unknown
from coalkit.models.branch import Branch
from coalkit.models.constraints import SHORTEST
from coalkit.models.population_tree import PopulationTree, members, to_named
from coalkit.models.tree import Tree


@dataclass(eq=False)
class Estimate:
    tree: PopulationTree
    root: RootBasis
    root_is_identifiable: bool = True
    uncorrected: Floats | None = None
    """The maximum-likelihood lengths, if the tree's correct a bias of theirs."""
    unknown: dict[int, Unknown] = field(default_factory=dict)
    """Why the data cannot tell a branch's length."""
    support: Floats | None = None
    """By branch, with the root's last."""
    intervals: Floats | None = None
    """Low and high for each branch but the root; NaN where unknown."""
    findings: dict[str, Any] = field(default_factory=dict)
    """Further fields of `Inference`, by name."""
    summary: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    quartets: Floats | None = None
    """By branch: the shares of its three quartet topologies in the gene trees; NaN where it has none."""

    def length_through_root(self) -> float | None:
        at_root = [int(self.tree.left[-1]), int(self.tree.right[-1])]
        known = [self.unknown.get(branch, Unknown.ONLY_THE_SUM) == Unknown.ONLY_THE_SUM for branch in at_root]
        return float(self.tree.length[at_root].sum()) if all(known) else None

    def root_support(self) -> float | None:
        chosen = (
            self.root in ("estimated", "given")
            and self.root_is_identifiable
            and self.tree.num_populations > 2
        )
        return float(self.support[-1]) if self.support is not None and chosen else None

    def branches(self, populations: Sequence[str]) -> tuple[Branch, ...]:
        tree, branches = self.tree, []
        uncorrected = tree.length if self.uncorrected is None else self.uncorrected
        for branch, clade in enumerate(tree.clades()[:-1]):
            dictated = self.root == "outgroup" and tree.parent[branch] == tree.root
            # Without a root, all the populations but one are no more a clade than one alone is.
            trivial = not self.root_is_identifiable and clade.bit_count() == tree.num_populations - 1
            tested = branch >= tree.num_populations and not dictated and not trivial
            low, high = (math.nan, math.nan) if self.intervals is None else self.intervals[branch].tolist()
            note = self.unknown.get(branch)
            shares = [math.nan] if self.quartets is None else self.quartets[branch].round(4).tolist()
            branches.append(
                Branch(
                    populations=tuple(populations[population] for population in members(clade)),
                    length=None if note else _length(tree.length[branch]),
                    interval=(None if math.isnan(low) else low, None if math.isnan(high) else high),
                    support=float(self.support[branch]) if self.support is not None and tested else None,
                    uncorrected_length=None if note else _length(uncorrected[branch]),
                    note=note and str(note),
                    quartets=None if math.isnan(shares[0]) else tuple(shares),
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
            if self.uncorrected is not None and known
            else None
        )


def _length(fitted: float) -> float:
    return 0.0 if fitted < 1.5 * SHORTEST else float(fitted)
