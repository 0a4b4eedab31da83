"""Prunes the leaves on grossly long branches, which misaligned or contaminant sequences give."""

from dataclasses import replace

import numpy as np

from coalkit.arrays import Floats
from coalkit.counts import LeftOut
from coalkit.data.loci import LoadedLoci
from coalkit.errors import some_of
from coalkit.models.gene_tree import GeneTree
from coalkit.models.gene_tree_edits import restrict, through_top

GROSS = 10
"""Times the usual length. Rates and ancestral polymorphism together seldom give half of that."""
SHORTEST_GROSS = 0.05
"""In substitutions a site. Among close relatives a few chance changes are ten times the usual."""
LARGEST_SHARE = 0.25
"""Of a tree's leaves. With more beyond a long branch, it is not clear which side is at fault."""
MOST_NAMED = 50
"""Nothing else lists the pruned leaves."""


def without_long_branches(loaded: LoadedLoci) -> LoadedLoci:
    """A branch is judged by its species' usual length and its locus's rate, so an outgroup stays.

    Only trees that were estimated are judged, since the lengths of others may be in any unit.
    """
    trees, size = list(loaded.gene_trees or []), len(loaded.populations)
    stems = {number: _stems(tree) for number, tree in enumerate(trees) if tree.log_odds is not None}
    stems = {number: stem for number, stem in stems.items() if np.count_nonzero(stem > 0) > 3}
    if not stems:
        return loaded
    every_stem = np.concatenate(list(stems.values()))
    every_taxon = np.concatenate([trees[number].taxon for number in stems])
    taxon, stem = every_taxon[every_stem > 0], every_stem[every_stem > 0]
    usual = np.full(size, np.median(stem))
    for each in np.unique(taxon):
        usual[each] = max(usual[each], np.median(stem[taxon == each]))
    pruned = []
    for number, stem in stems.items():
        tree = trees[number]
        relative = stem / usual[tree.taxon]
        rate = max(float(np.median(relative[stem > 0])), 1)
        is_gross = (relative > GROSS * rate) & (stem > SHORTEST_GROSS)
        if is_gross.any():
            trees[number] = restrict(tree, ~is_gross)
            pruned += [
                f"{loaded.populations[each]} in {loaded.names[number]}" for each in tree.taxon[is_gross]
            ]
    if pruned:
        loaded.account.count(LeftOut.LONG_BRANCHES, len(pruned))
        loaded.account.warn(
            f"Leaves pruned from gene trees, because their branches are over {GROSS} times as long as is "
            f"usual for them: {some_of(pruned, MOST_NAMED)}. Check those sequences for misalignment or "
            "contamination."
        )
    return replace(loaded, gene_trees=trees)


def _stems(tree: GeneTree) -> Floats:
    """For each leaf, the longest branch that sets it and few others apart from the rest. 0 for other
    nodes."""
    if tree.length is None or len(tree.parent) < 2:
        return np.zeros(len(tree.parent))
    parent, is_leaf = tree.parent.tolist(), tree.taxon >= 0
    length = through_top(tree.parent, np.nan_to_num(tree.length))
    below = is_leaf.astype(int).tolist()
    for node, above in enumerate(parent[:-1]):
        below[above] += below[node]
    few = max(LARGEST_SHARE * below[-1], 1)
    # The branches with few leaves beyond them, towards the top, form one path, from which the others hang.
    stem, on_path = [0.0] * len(parent), {len(parent) - 1}
    for node in reversed(range(len(parent) - 1)):
        if below[node] <= few:
            stem[node] = max(length[node], stem[parent[node]])
        elif below[-1] - below[node] <= few:
            on_path.add(node)
    beyond = [0.0] * len(parent)
    for node in sorted(on_path)[:-1]:
        beyond[parent[node]] = max(length[node], beyond[node])
    for node in reversed(range(len(parent) - 1)):
        if node not in on_path:
            beyond[node] = beyond[parent[node]]
    return np.maximum(stem, beyond) * is_leaf
