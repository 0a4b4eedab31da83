"""Binary trees with free branch lengths, from which chains start: rooting them, and dating them."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.trees.tree import Tree


class Phylogram(NamedTuple):
    """Numbered as a `Genealogy` is: the sequences first, and the root last."""

    children: Integers
    length: Floats
    """Of the branch above each node; NaN where it is unknown."""

    def upwards(self) -> list[int]:
        """The inner nodes, each before its parent."""
        children, order = self.children.tolist(), [len(self.length) - 1]
        for node in order:
            order.extend(child for child in children[node] if children[child][0] >= 0)
        return order[::-1]


def from_tree(tree: Tree, tip_of_name: dict[str, int], rng: np.random.Generator) -> Phylogram:
    """Drop nodes with one child, and resolve those with more than two at random, by branches of length 0."""
    children = [[-1, -1]] * len(tip_of_name)
    length = [0.0] * (2 * len(tip_of_name) - 1)
    renamed: list[int] = []
    for node, below in enumerate(tree.children()):
        parts = [renamed[child] for child in below] or [tip_of_name[tree.label[node]]]
        while len(parts) > 1:
            children.append([parts.pop(rng.integers(len(parts))) for _ in range(2)])
            parts.append(len(children) - 1)
        renamed.append(parts[0])
        length[parts[0]] += max(tree.length[node], 0.0)
    return Phylogram(np.array(children), np.array([*length[:-1], 0.0]))


def reroot(tree: Phylogram, branch: int, height: float) -> Phylogram:
    """Put the root `height` above the node `branch`."""
    children, length, root = tree.children.copy(), tree.length.copy(), len(tree.length) - 1
    parent = {child: node for node, pair in enumerate(children.tolist()) for child in pair}
    path = [branch]
    while parent[path[-1]] != root:
        path.append(parent[path[-1]])
    path.append(int(children[root].sum()) - path[-1])
    # Each node on the way takes its former parent as a child, and the two branches of the old root fuse.
    for below, node, above in zip(path, path[1:], path[2:], strict=False):
        children[node, children[node] == below] = above
        length[above] = tree.length[node]
    length[path[1]] = tree.length[branch] - height
    length[path[-1]] += tree.length[path[-1]]
    length[branch] = height
    children[root] = branch, path[1]
    return Phylogram(children, length)


def root_at_midpoint(tree: Phylogram) -> Phylogram:
    """Root halfway along the longest path between two tips."""
    children, length = tree.children.tolist(), tree.length.tolist()
    # The farthest tip below each node, as its distance and the child that leads to it.
    reach, towards = [0.0] * len(length), [-1] * len(length)
    longest, top = -1.0, -1
    for node in tree.upwards():
        shorter, (reach[node], towards[node]) = sorted((reach[c] + length[c], c) for c in children[node])
        if shorter[0] + reach[node] > longest:
            longest, top = shorter[0] + reach[node], node
    branch = towards[top]
    while reach[branch] > longest / 2:
        branch = towards[branch]
    return reroot(tree, branch, min(longest / 2 - reach[branch], length[branch]))


def node_times(tree: Phylogram, least_gap: float, rng: np.random.Generator) -> Floats:
    """Each node's mean distance to its tips, raised where it must be to lie above both its children."""
    children, length = tree.children.tolist(), tree.length.tolist()
    tips, total, time = [1] * len(length), [0.0] * len(length), [0.0] * len(length)
    for node in tree.upwards():
        tips[node] = sum(tips[child] for child in children[node])
        total[node] = sum(total[child] + tips[child] * length[child] for child in children[node])
        floor = max(time[child] for child in children[node])
        time[node] = max(total[node] / tips[node], floor) + least_gap * (1 + rng.random())
    return np.array(time)
