"""Moves between population trees. Each carries the lengths over as a start for refitting."""

from collections.abc import Iterator

import numpy as np

from coalkit.arrays import Integers
from coalkit.models.phylogram import Phylogram
from coalkit.models.phylogram import reroot as reroot_phylogram
from coalkit.models.population_graph import build_tree
from coalkit.models.population_tree import PopulationTree


def _swap_child(children: dict[int, tuple[int, ...]], node: int, old: int, new: int) -> None:
    first, second = children[node]
    children[node] = (new, second) if first == old else (first, new)


def interchange(tree: PopulationTree, moves: list[tuple[int, int]]) -> PopulationTree:
    """For each (branch, child), swap that child with the branch's sibling. Branches must not touch."""
    number: Integers = np.arange(len(tree.parent))
    for branch, child in moves:
        tree, renumbered = _interchange(tree, number[branch], number[child])
        number = renumbered[number]
    return tree


def _interchange(tree: PopulationTree, branch: int, child: int) -> tuple[PopulationTree, Integers]:
    """Also each node's new number. A subtree's inner nodes are numbered in one run, so only three runs move.

    A search lists thousands of these for a large tree, where `build_tree` would take most of its time.
    """
    above, sibling = tree.parent[branch], tree.sibling(branch)
    kept = tree.left[branch] + tree.right[branch] - child
    parent, left, right, depth = (each.copy() for each in (tree.parent, tree.left, tree.right, tree.depth))
    first_tip, run = {}, {}
    for node in (child, kept, sibling):
        first_tip[node], run[node] = _first_tip_and_run(tree, node)
    first_tip[branch] = min(first_tip[kept], first_tip[sibling])
    for node, pair in ((branch, (kept, sibling)), (above, (branch, child))):
        left[node], right[node] = sorted(pair, key=first_tip.__getitem__)
        parent[list(pair)] = node
        run[node] = np.concatenate((run[left[node]], run[right[node]], [node]))
    for node, change in ((child, -1), (sibling, 1)):
        depth[run[node]] += change
    order = np.arange(len(parent))
    order[above + 1 - len(run[above]) : above + 1] = run[above]
    number = np.full(len(order) + 1, -1)
    number[order] = np.arange(len(order))
    tips = tree.num_populations
    depth[:tips] = depth[parent[:tips]] + 1
    parent, left, right = (number[each[order]] for each in (parent, left, right))
    return tree._replace(
        parent=parent, left=left, right=right, depth=depth[order], length=tree.length[order]
    ), number


def _first_tip_and_run(tree: PopulationTree, top: int) -> tuple[int, Integers]:
    """The least population of a subtree, and its inner nodes."""
    tip = start = top
    while tree.left[tip] >= 0:
        tip = tree.left[tip]
    while inner := [each for each in (tree.left[start], tree.right[start]) if each >= tree.num_populations]:
        start = inner[0]
    return tip, np.arange(start, top + (tip != top))


def reroot(tree: PopulationTree, branch: int) -> PopulationTree:
    """Put the root halfway along `branch`."""
    if tree.parent[branch] == tree.root:
        return tree
    plain = Phylogram(np.column_stack((tree.left, tree.right)), tree.length)
    return from_phylogram(reroot_phylogram(plain, branch))


def from_phylogram(tree: Phylogram) -> PopulationTree:
    children = {node: (left, right) for node, (left, right) in enumerate(tree.children.tolist()) if left >= 0}
    return build_tree(children, tree.length, len(tree.length) - 1)


def splits(tree: PopulationTree) -> frozenset[int]:
    """Equal for two trees exactly when they differ only in their root."""
    clades = tree.clades()
    return frozenset(min(clade, clades[-1] ^ clade) for clade in clades)


def root_clade(tree: PopulationTree) -> int:
    """The clade at the root that holds the first population."""
    return tree.clades()[tree.left[-1]]


def adjacent_rootings(tree: PopulationTree) -> list[PopulationTree]:
    """The trees whose root is one node away."""
    children = tree.children()
    return [reroot(tree, below) for child in children.get(tree.root, ()) for below in children.get(child, ())]


def regraft(tree: PopulationTree, subtree: int, target: int) -> PopulationTree:
    """Cut `subtree` off and join it halfway along `target`, or above the root if that is the target."""
    children, length = tree.children(), tree.length.copy()
    joint, sibling, root = int(tree.parent[subtree]), tree.sibling(subtree), tree.root
    if joint == root:
        root = sibling
    else:
        _swap_child(children, int(tree.parent[joint]), joint, sibling)
        length[sibling] += length[joint]
    if target == tree.root:
        root, length[target] = joint, tree.length[joint]
    else:
        _swap_child(children, int(tree.parent[target]), target, joint)
        length[joint] = length[target] = length[target] / 2
    children[joint] = (subtree, target)
    return build_tree(children, length, root)


def regraft_moves(tree: PopulationTree, most_broken: int) -> Iterator[tuple[int, int, list[int]]]:
    """Yield (subtree, target, the branches whose clades that move breaks), for 2 to `most_broken` of them."""
    children = tree.children()
    for subtree in range(tree.root):
        sibling = tree.sibling(subtree)
        waiting = [(child, [sibling]) for child in children.get(sibling, ())]
        node, passed = int(tree.parent[subtree]), list[int]()
        while node != tree.root and len(passed) < most_broken:
            passed = [*passed, node]
            waiting.append((tree.sibling(node), passed))
            node = int(tree.parent[node])
            if len(passed) > 1:
                yield subtree, node, passed
        for target, broken in waiting:
            if len(broken) > 1:
                yield subtree, target, broken
            if len(broken) < most_broken:
                waiting.extend((child, [*broken, target]) for child in children.get(target, ()))


def root_on(tree: PopulationTree, outgroup: int) -> PopulationTree | None:
    """None if no branch separates the outgroup from the rest."""
    clades = tree.clades()
    for branch, clade in enumerate(clades[:-1]):
        if outgroup in (clade, clades[-1] ^ clade):
            return reroot(tree, branch)
    return None


def interchange_toward(tree: PopulationTree, target: PopulationTree) -> tuple[int, int] | None:
    """One that gives the tree another of the target's clades. If the target is a regraft, they lead to it."""
    clades, wanted = tree.clades(), set(target.clades())
    for branch in tree.inner_branches():
        for child in (tree.left[branch], tree.right[branch]) if clades[branch] not in wanted else ():
            if clades[tree.parent[branch]] ^ clades[child] in wanted:
                return branch, int(child)
    return None
