"""Chooses a locus's tilts from pilot draws, so that the weights of its draws are nearly constant.

z is for each coalescence on a branch. On a graph, those no longer fix the lineages that enter a branch, so
each of them gets a second tilt, y.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.sampling.tilted_tables import Tables
from coalkit.coalescent.transitions import Transitions, cell, tabulate_transitions
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import lean_kernel

GUIDE_LENGTHS = (1e-30, 50.0)
DAMPING = 0.6
"""More coalescences lower the best z, so whole steps overshoot where polytomies leave the counts open."""


class Guide(NamedTuple):
    tree: PopulationTree
    table: Transitions
    """It only guides the tilts, so a count beyond its reach is clipped."""
    survival: Floats
    """exp(-t/2), shaped (branches,)."""
    log_factorial: Floats


class Pilot(NamedTuple):
    entering: Integers
    leaving: Integers
    """Lineages that enter and leave, each shaped (pilot draws, branches)."""
    is_forced: Booleans
    """Whether some lineage enters the branch in every history."""
    log_tilt: Floats
    log_entry: Floats
    """The log z and log y that the draws ask for."""


def new_guide(tree: PopulationTree, most_lineages: Integers, most_coalescences: int) -> Guide:
    length = np.append(tree.length[:-1].clip(*GUIDE_LENGTHS), np.inf)
    table = tabulate_transitions(length, np.ones_like(most_lineages), most_lineages)
    log_factorial = np.cumsum(np.log(np.maximum(np.arange(most_coalescences + 4), 1)))
    return Guide(tree, table, np.exp(-tree.length / 2), log_factorial)


def new_pilot(draws: int, branches: int) -> Pilot:
    entering, leaving = np.empty((2, draws, branches), dtype=np.int64)
    return Pilot(entering, leaving, np.empty(branches, dtype=bool), np.zeros(branches), np.zeros(branches))


@lean_kernel
def guess_counts(guide: Guide, at_tips: Integers, log_share: Floats, pilot: Pilot) -> None:
    """As the first pilot draw: about how many lineages enter and leave, whatever the gene tree."""
    leaving, is_forced = pilot.leaving[0], pilot.is_forced
    for branch in range(len(leaving)):
        left, right = guide.tree.left[branch], guide.tree.right[branch]
        if left < 0:
            count, is_forced[branch] = at_tips[branch], at_tips[branch] > 0
        elif right < 0:
            count, is_forced[branch] = int(0.5 + leaving[left] * math.exp(log_share[branch])), False
        else:
            count, is_forced[branch] = leaving[left] + leaving[right], is_forced[left] or is_forced[right]
        pilot.entering[0, branch] = count
        leaving[branch] = int(0.5 + count / (count - (count - 1) * guide.survival[branch])) if count else 0


@lean_kernel
def find_tilts(guide: Guide, pilot: Pilot, num_draws: int, tables: Tables) -> None:
    if len(tables.log_entry):
        _find_on_graph(guide, pilot, num_draws)
    else:
        _find_on_tree(guide, pilot, num_draws)


@lean_kernel
def move_tilts(pilot: Pilot, share: float, tables: Tables) -> None:
    """By this share of the way to the pilot's. A share of 1 leaves no trace of the locus before."""
    for branch in range(len(tables.log_tilt)):
        tables.log_tilt[branch] = share * pilot.log_tilt[branch] + (1 - share) * tables.log_tilt[branch]
    for branch in range(len(tables.log_entry)):
        tables.log_entry[branch] = share * pilot.log_entry[branch] + (1 - share) * tables.log_entry[branch]


@lean_kernel
def variance_of_change(pilot: Pilot, tables: Tables) -> float:
    """Of what the pilot's tilts would add to its draws' log weights."""
    num_draws = len(pilot.entering)
    first = total = squares = 0.0
    for index in range(num_draws):
        change = 0.0
        for branch in range(len(tables.log_tilt)):
            coalescences = pilot.entering[index, branch] - pilot.leaving[index, branch]
            change += coalescences * (pilot.log_tilt[branch] - tables.log_tilt[branch])
        for branch in range(len(tables.log_entry)):
            change += pilot.entering[index, branch] * (pilot.log_entry[branch] - tables.log_entry[branch])
        first = change if index == 0 else first
        total, squares = total + change - first, squares + (change - first) ** 2
    return (squares - total * total / num_draws) / (num_draws - 1)


@lean_kernel
def _log_weight(guide: Guide, branch: int, entering: int, leaving: int) -> float:
    here = cell(guide.table, branch, entering, leaving)
    return guide.table.log_chance[here] + guide.log_factorial[entering - leaving]


@lean_kernel
def _clip(value: int, low: int, high: int) -> int:
    return low if value < low else high if value > high else value


@lean_kernel
def _find_on_tree(guide: Guide, pilot: Pilot, num_draws: int) -> None:
    """z_b / z_parent is what a history gains by having a coalescence on b rather than on b's parent."""
    tree, most, log_tilt = guide.tree, guide.table.most, pilot.log_tilt
    root = len(tree.parent) - 1
    for branch in range(root - 1, -1, -1):
        parent = tree.parent[branch]
        total = weights = 0.0
        one_lineage = tree.left[branch] < 0 and pilot.entering[0, branch] < 2
        for index in range(0 if one_lineage else num_draws):
            drawn_entering, drawn_leaving = pilot.entering[index, branch], pilot.leaving[index, branch]
            # A draw with no coalescence here speaks through its nearest neighbour that has one.
            weight = 1.0 if drawn_leaving < drawn_entering else 0.1
            entering = _clip(drawn_entering, 2, most[branch])
            leaving = _clip(drawn_leaving, 1, entering - 1)
            above = _clip(pilot.entering[index, parent] - drawn_leaving + leaving, 1, most[parent] - 1)
            beyond = 1 if parent == root else _clip(pilot.leaving[index, parent], 1, above)
            gain = _log_weight(guide, branch, entering, leaving) - _log_weight(
                guide, branch, entering, leaving + 1
            )
            gain += _log_weight(guide, parent, above, beyond) - _log_weight(guide, parent, above + 1, beyond)
            total, weights = total + weight * gain, weights + weight
        log_tilt[branch] = 0.0 if one_lineage else log_tilt[parent] + total / weights


@lean_kernel
def _find_on_graph(guide: Guide, pilot: Pilot, num_draws: int) -> None:
    """One more lineage gains a branch y if it leaves too, and y z if it coalesces there."""
    root = len(pilot.log_entry) - 1
    for branch in range(root + 1):
        passing = merging = 0.0
        for index in range(num_draws):
            entering = _clip(pilot.entering[index, branch], 1, guide.table.most[branch] - 1)
            leaving = _clip(pilot.leaving[index, branch], 1, entering)
            here = _log_weight(guide, branch, entering, leaving)
            if leaving > 1:
                passing += here - _log_weight(guide, branch, entering - 1, leaving - 1)
            elif pilot.is_forced[branch] and branch != root:
                # On a branch that may be empty, the first lineage to pass costs nothing.
                passing += _log_weight(guide, branch, entering + 1, 2) - here
            more = _log_weight(guide, branch, entering + 1, leaving) - here
            if entering > leaving:
                more = (more + here - _log_weight(guide, branch, entering - 1, leaving)) / 2
            merging += more
        pilot.log_entry[branch], pilot.log_tilt[branch] = passing / num_draws, (merging - passing) / num_draws
