"""Binary trees whose nodes keep their numbers when the root moves."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.models.tree import Tree


class Phylogram(NamedTuple):
    """The tips come first and the root last. The other nodes are in any order."""

    children: Integers
    """Nodes x 2; -1 for a tip."""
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


def reroot(tree: Phylogram, branch: int, share: float = 0.5) -> Phylogram:
    """Put the root on the branch above a node, with `share` of its length on that node's side."""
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
    length[path[1]] = tree.length[branch] * (1 - share)
    length[path[-1]] += tree.length[path[-1]]
    length[branch] *= share
    children[root] = branch, path[1]
    return Phylogram(children, length)


def root_at_midpoint(tree: Phylogram) -> Phylogram:
    """Root halfway along the longest path between two tips."""
    children, length = tree.children.tolist(), tree.length.tolist()
    # The farthest tip below each node, as its distance and the child that leads to it.
    reach, towards = [0.0] * len(length), [-1] * len(length)
    longest, top = -1.0, -1
    for node in tree.upwards():
        shorter, longer = sorted((reach[child] + length[child], child) for child in children[node])
        reach[node], towards[node] = longer
        if shorter[0] + reach[node] > longest:
            longest, top = shorter[0] + reach[node], node
    branch = towards[top]
    while reach[branch] > longest / 2:
        branch = towards[branch]
    height = longest / 2 - reach[branch]
    return reroot(tree, branch, height / length[branch] if height < length[branch] else 1.0)
