"""The dated binary tree of one locus."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.runtime.compilation.jit import lean_kernel


class Genealogy(NamedTuple):
    """The n sequences are nodes 0 to n - 1, and the root is the last node, whatever moves are made."""

    parent: Integers
    children: Integers
    """Each node's two children, shaped (nodes, 2); -1 for a tip."""
    time: Floats
    """Each node's age: in the dates' unit or, without a clock, in substitutions per site."""


def from_children(children: Integers, time: Floats) -> Genealogy:
    parent = np.full(len(children), -1, dtype=np.int64)
    inner = np.arange(len(children) // 2 + 1, len(children))
    parent[children[inner]] = inner[:, None]
    return Genealogy(parent, children.astype(np.int64), time)


@lean_kernel
def count_tips(tree: Genealogy) -> int:
    return len(tree.parent) // 2 + 1


@lean_kernel
def branch_length(tree: Genealogy, node: int) -> float:
    above = tree.parent[node]
    return tree.time[above] - tree.time[node] if above >= 0 else 0.0


@lean_kernel
def root_edge_length(tree: Genealogy) -> float:
    """The root's two branches together: the likelihood sees only their sum."""
    return 2 * tree.time[-1] - tree.time[tree.children[-1, 0]] - tree.time[tree.children[-1, 1]]


@lean_kernel
def floor_of(tree: Genealogy, node: int) -> float:
    """The time of the node's older child."""
    return max(tree.time[tree.children[node, 0]], tree.time[tree.children[node, 1]])


@lean_kernel
def side_of(tree: Genealogy, node: int) -> int:
    return int(tree.children[tree.parent[node], 1] == node)


@lean_kernel
def sibling_of(tree: Genealogy, node: int) -> int:
    return tree.children[tree.parent[node], 1 - side_of(tree, node)]


@lean_kernel
def take_place(tree: Genealogy, node: int, former: int) -> None:
    """Hang `node` where `former` hangs."""
    above = tree.parent[former]
    tree.children[above, side_of(tree, former)] = node
    tree.parent[node] = above


@lean_kernel
def swap_subtrees(tree: Genealogy, first: int, second: int) -> None:
    above, side = tree.parent[second], side_of(tree, second)
    take_place(tree, second, first)
    tree.children[above, side] = first
    tree.parent[first] = above


@lean_kernel
def list_downwards(tree: Genealogy, order: Integers) -> None:
    """Fill `order` with the n - 1 inner nodes, each after its parent and near its relatives."""
    tips = count_tips(tree)
    # The nodes that wait their turn are kept at the far end of the same array.
    waiting = tips - 2
    order[waiting] = len(tree.parent) - 1
    for position in range(tips - 1):
        node = order[waiting]
        waiting += 1
        order[position] = node
        for side in range(2):
            if tree.children[node, side] >= tips:
                waiting -= 1
                order[waiting] = tree.children[node, side]
