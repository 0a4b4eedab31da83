"""Writes a population tree as a demes model.

A length in coalescent units is generations / 2N, so the tree fixes only that ratio for each branch.
All populations live at present, which under one N needs a clock. So each split is dated by its longest
path to a tip at the given N, and a branch that this stretches gets a size larger in proportion.
"""

import math

import demes
import numpy as np

from coalkit.arrays import Floats
from coalkit.errors import InputError
from coalkit.formats.plain_names import plain_names
from coalkit.models.tree import Tree

NO_DRIFT = 1e-9
"""The length given to a tip of length zero, which demes cannot hold."""
FEWEST_GENERATIONS = 1.0
LARGEST_SIZE = 1e15


def check_population_size(size: float) -> None:
    if not 0 < size <= LARGEST_SIZE:
        raise InputError(f"the population size must be above 0 and at most {LARGEST_SIZE:g}, not {size:g}")


def format_demes(tree: Tree, population_size: float, placeholder: Floats) -> str:
    """YAML in which each known branch has its length in coalescent units, for diploids.

    A branch of unknown length has `population_size`, and is at least as long as its node's `placeholder`.
    An inner branch of length zero is left out, so that its children split off with its sibling.
    """
    check_population_size(population_size)
    is_leaf, unknown, root = tree.is_leaf(), np.isnan(tree.length), len(tree.parent) - 1
    length = np.where(unknown, placeholder, tree.length).tolist()
    ancestor = tree.parent.tolist()
    kept = [node for node in range(root) if is_leaf[node] or length[node] > 0]
    present = {*kept, root}
    for node in reversed(range(root)):
        if ancestor[node] not in present:
            ancestor[node] = ancestor[ancestor[node]]
    end = [0.0] * len(ancestor)
    for node in kept:
        generations = max(2 * population_size * length[node], FEWEST_GENERATIONS)
        end[ancestor[node]] = max(end[ancestor[node]], _rounded(end[node] + generations))

    names = _deme_names(tree, [root, *reversed(kept)])
    builder = demes.Builder(
        description=f"A population tree from coalkit, scaled by a diploid size of {population_size:g}. "
        "The data tell only each deme's duration over twice its size.",
        time_units="generations",
    )
    builder.add_deme(names[root], epochs=[{"start_size": population_size, "end_time": end[root]}])
    # Ancestors must come first. The populations keep the tree's order.
    for node in sorted(kept, key=lambda node: node if is_leaf[node] else -node):
        notes = (
            [f"Population {tree.label[node]}."] if is_leaf[node] and names[node] != tree.label[node] else []
        )
        size = _rounded((end[ancestor[node]] - end[node]) / (2 * max(length[node], NO_DRIFT)), 9)
        if unknown[node]:
            size = population_size
            notes.append("The data cannot tell this branch's length, so its duration is a placeholder.")
        elif length[node] == 0:
            notes.append("No drift was found on this branch, so its size is as good as infinite.")
        builder.add_deme(
            names[node],
            description=" ".join(notes) or None,
            ancestors=[names[ancestor[node]]],
            epochs=[{"start_size": size, "end_time": end[node]}],
        )
    return demes.dumps(builder.resolve())


def _deme_names(tree: Tree, nodes: list[int]) -> dict[int, str]:
    is_leaf = tree.is_leaf()
    leaves, inner = ([node for node in nodes if is_leaf[node] == kind] for kind in (True, False))
    leaves.sort()
    # The space makes an ancestor's name give way to a population's.
    wanted = [*(tree.label[leaf] for leaf in leaves), *(f"ancestor {rank}" for rank in range(len(inner)))]
    return dict(zip([*leaves, *inner], plain_names(wanted, str.isidentifier), strict=True))


def _rounded(value: float, digits: int = 14) -> float:
    """Drop the last bits' noise, so that under a clock the sizes read as the one that was given."""
    return round(value, digits - 1 - math.floor(math.log10(value)))
