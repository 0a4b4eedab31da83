"""Neighbour joining (Saitou and Nei 1987) on a matrix of distances between populations."""

import numpy as np

from coalkit.arrays import Floats
from coalkit.trees.population_tree import PopulationTree, build_tree
from coalkit.trees.rearrange import reroot


def neighbour_joining(distance: Floats) -> PopulationTree:
    """The tree, rooted on the last join. Negative lengths are set to zero."""
    nodes = list(range(len(distance)))
    children: dict[int, tuple[int, int]] = {}
    length: dict[int, float] = {}
    distance = distance.astype(float)
    while len(nodes) > 1:
        spread = distance.sum(axis=1) / max(len(nodes) - 2, 1)
        criterion = distance - spread[:, None] - spread[None, :]
        np.fill_diagonal(criterion, np.inf)
        first, second = sorted(divmod(int(criterion.argmin()), len(nodes)))
        gap = distance[first, second]
        near = float(np.clip((gap + spread[first] - spread[second]) / 2, 0, max(gap, 0)))
        length[nodes[first]], length[nodes[second]] = near, max(gap - near, 0.0)
        joined = -1 - len(children)
        children[joined] = (nodes[first], nodes.pop(second))
        nodes[first] = joined
        distance[first] = distance[:, first] = (distance[first] + distance[second] - gap) / 2
        distance[first, first] = 0
        distance = np.delete(np.delete(distance, second, axis=0), second, axis=1)
    return build_tree(children, length, nodes[0])


def path_lengths(tree: PopulationTree) -> Floats:
    """The distance along the tree from each node (rows) to each population (columns)."""
    below = tree.sum_below(np.eye(tree.num_populations, dtype=int)).T
    paths = np.zeros(below.shape)
    paths[tree.root] = tree.length[:-1] @ below[:-1]
    for node in reversed(range(tree.root)):
        paths[node] = paths[tree.parent[node]] + tree.length[node] * (1 - 2 * below[node])
    return paths


def root_at_middle(tree: PopulationTree) -> PopulationTree:
    """Root on the branch whose middle is most nearly equidistant from all populations."""
    if tree.num_populations < 3:
        return tree
    paths = path_lengths(tree)
    from_middle = (paths[:-1] + paths[tree.parent[:-1]]) / 2
    return reroot(tree, int(from_middle.var(axis=1).argmin()))
