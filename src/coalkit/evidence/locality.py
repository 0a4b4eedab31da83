"""Compares two large trees on the populations near where they differ, at a cost that their size does not set.

That is still a likelihood ratio, for the part of the data that bears most on the difference. It also has far
less Monte Carlo error than the difference between two fits of all the data.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from coalkit.evidence.comparison import Alternative
from coalkit.evidence.interface import Fit, FitOptions, SearchEvidence
from coalkit.models.population_tree import PopulationTree, from_named, members, to_named
from coalkit.models.rearrange import root_clade
from coalkit.runtime.parallel import Workers

NEARBY_POPULATIONS, NEARBY_LINEAGES = 12, 24
"""At least so many of each. A root needs twice the lineages, since it is told by slight asymmetries that are
spread over much of the tree."""
SMALLEST_SAVING = 2.5
"""A local comparison takes two fits, so it pays only in a tree with this many times its populations."""


@runtime_checkable
class Divisible(Protocol):
    """Evidence that can compare trees on a part of the data, or a part of the tree."""

    lineages_per_population: float

    def score_regrafts(
        self, fit: Fit, trees: Sequence[PopulationTree], workers: Workers
    ) -> list[Alternative]:
        """Trees with the fit's root and one subtree moved. Only the nearest lengths are refitted."""

    def among(self, populations: Sequence[int]) -> SearchEvidence | None:
        """With those populations numbered in order, and the same blocks. None if nothing is left."""


def nearby_populations(tree: PopulationTree, other: PopulationTree, lineages: float) -> list[int] | None:
    """The nearest few from each subtree around the difference. None if a local comparison would not pay."""
    clades, others = tree.clades(), other.clades()
    needed = NEARBY_LINEAGES * (1 if root_clade(tree) == root_clade(other) else 2)
    wanted = max(NEARBY_POPULATIONS, round(needed / lineages))
    if tree.num_populations < SMALLEST_SAVING * wanted:
        return None
    kept, neighbours = set(others), {node: list(pair) for node, pair in tree.children().items()}
    for node, parent in enumerate(tree.parent[:-1].tolist()):
        neighbours.setdefault(node, []).append(parent)
    changed = {
        end
        for node, clade in enumerate(clades)
        if clade not in kept
        for end in (node, int(tree.parent[node]))
    }
    seen, sides = set(changed), []
    for start in sorted({each for node in changed for each in neighbours[node]} - changed):
        reached = [start]
        for node in reached:
            seen.add(node)
            reached += [each for each in neighbours[node] if each not in seen]
        sides.append([node for node in reached if node < tree.num_populations])
    in_turn = [each for turn in itertools.zip_longest(*sides) for each in turn if each is not None]
    return sorted(in_turn[: max(wanted, 2 * len(sides))]) or None


def compare_locally(
    evidence: Divisible,
    tree: PopulationTree,
    other: PopulationTree,
    populations: Sequence[int],
    options: FitOptions,
    workers: Workers,
) -> Alternative | None:
    """`other` keeps its lengths, apart from those of its new clades."""
    if (local := evidence.among(populations)) is None:
        return None
    before = local.fit(restricted(tree, populations), options, workers)
    after = local.fit(restricted(other, populations), options, workers)
    old, length = set(tree.clades()), other.length.copy()
    fitted = {
        sum(1 << populations[each] for each in members(clade)): value
        for clade, value in zip(after.model.clades(), after.model.length, strict=True)
    }
    everyone = sum(1 << each for each in populations)
    for branch, clade in enumerate(other.clades()):
        if clade not in old and np.isfinite(value := fitted.get(clade & everyone, np.inf)):
            length[branch] = value
    return replace(after.against(before), model=other.with_lengths(length))


def restricted(tree: PopulationTree, populations: Sequence[int]) -> PopulationTree:
    """The tree of those populations, numbered in order."""
    named = to_named(tree, [str(each) for each in range(tree.num_populations)])
    return from_named(named, {str(each): number for number, each in enumerate(populations)})
