"""Drawn histories, filed by branch, so that work on a few branches costs the same in a tree of any size."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.histories import Counts, shares
from coalkit.coalescent.sampling.drawing import BRANCH, FIELDS, History
from coalkit.coalescent.sampling.engine import Draws
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel

NONE = -1


class Ancestries(NamedTuple):
    """Branches go by labels, which stay with them when an interchange numbers the tree afresh."""

    label: Integers
    """By branch of the tree at hand."""
    start: Integers
    """Where each locus's draws start."""
    first: Integers
    """By draw: how many coalescences precede its own in `history` and `next_on`."""
    history: History
    first_on: Counts
    """By label and draw: a coalescence on the branch, or NONE."""
    next_on: Counts
    """By coalescence: another on its branch. Children come before their parents."""
    entering: Counts
    leaving: Counts
    """By label and draw."""
    weight: Floats
    """By draw. A locus's sum is its likelihood on the tree at hand, over that on the tree drawn for."""
    share: Floats
    """By draw: its weight on the tree drawn for."""


def file_draws(draws: Draws, tree: PopulationTree) -> Ancestries:
    """Weighted for the tree's lengths. The draws must have kept their full histories."""
    start, sizes, lineages = draws.histories.start, np.diff(draws.histories.start), draws.lineages
    share = shares(draws.histories, tree.length)
    first = np.append(0, np.cumsum(np.repeat(lineages.sum(axis=1) - 1, sizes)))
    first_on, entering, leaving = np.empty((3, len(tree.parent), len(share)), dtype=np.int16)
    first_on[:], leaving[:] = NONE, 0
    next_on, label = np.empty(first[-1], dtype=np.int16), np.arange(len(tree.parent))
    filed = Ancestries(
        label, start, first, draws.full, first_on, next_on, entering, leaving, share.copy(), share
    )
    _file(filed, lineages, tree)
    return filed


@kernel
def _file(filed: Ancestries, lineages: Integers, tree: PopulationTree) -> None:
    entering, leaving = filed.entering, filed.leaving
    for draw in range(len(filed.share)):
        for place in range(filed.first[draw], filed.first[draw + 1]):
            branch = filed.history[FIELDS * place + BRANCH]
            filed.next_on[place] = filed.first_on[branch, draw]
            filed.first_on[branch, draw] = place - filed.first[draw]
            leaving[branch, draw] -= 1
    for branch in range(len(tree.parent)):
        left, right = tree.left[branch], tree.right[branch]
        if left < 0:
            for locus in range(len(lineages)):
                for draw in range(filed.start[locus], filed.start[locus + 1]):
                    entering[branch, draw] = lineages[locus, branch]
        else:
            for draw in range(len(filed.share)):
                entering[branch, draw] = leaving[left, draw] + leaving[right, draw]
        for draw in range(len(filed.share)):
            leaving[branch, draw] += entering[branch, draw]
