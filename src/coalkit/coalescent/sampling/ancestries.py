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
    """The label of each branch of the tree at hand."""
    start: Integers
    """Where each locus's draws start."""
    first: Integers
    """Where each draw's coalescences start in `history` and `next_on`, shaped (draws + 1,)."""
    history: History
    first_on: Counts
    """A coalescence on the branch, or NONE, shaped (labels, draws)."""
    next_on: Counts
    """For each coalescence, another on its branch. Children come before their parents."""
    entering: Counts
    leaving: Counts
    """Lineages that enter and leave, each shaped (labels, draws)."""
    weight: Floats
    """Of each draw. A locus's sum is its likelihood on the tree at hand, over that on the one drawn for."""
    share: Floats
    """Each draw's weight on the tree drawn for."""


def file_draws(draws: Draws, tree: PopulationTree) -> Ancestries:
    """Weighted for the tree's lengths. The draws must have kept their full histories."""
    histories, sizes = draws.histories, np.diff(draws.histories.start)
    share = shares(histories, tree.length)
    first = np.append(0, np.cumsum(np.repeat(draws.lineages.sum(axis=1) - 1, sizes)))
    # A branch that has no column passes on the one lineage that it may hold.
    entering = np.repeat(tree.sum_below(draws.lineages).T.astype(np.int16), sizes, axis=1)
    leaving = entering.copy()
    entering[histories.branches] = histories.entering.T
    leaving[histories.branches] = histories.leaving.T
    first_on = np.full_like(entering, NONE)
    next_on = np.empty(first[-1], dtype=np.int16)
    label = np.arange(len(tree.parent))
    filed = Ancestries(
        label, histories.start, first, draws.full, first_on, next_on, entering, leaving, share.copy(), share
    )
    _link(filed)
    return filed


@kernel
def _link(filed: Ancestries) -> None:
    for draw in range(len(filed.share)):
        for place in range(filed.first[draw], filed.first[draw + 1]):
            branch = filed.history[FIELDS * place + BRANCH]
            filed.next_on[place] = filed.first_on[branch, draw]
            filed.first_on[branch, draw] = place - filed.first[draw]
