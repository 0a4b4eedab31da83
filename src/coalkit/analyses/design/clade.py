"""An ancestor and the taxa that may tell its state, as a binary tree of integer arrays."""

import logging
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.analyses.design.input_tree import InputTree, describe_node
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.errors import InputError
from coalkit.models.tree import Tree

METHODS = ("fitch_unambiguous", "fitch_ambiguous", "marginal_ml", "joint_ml")
MAX_STATES = 20

_log = logging.getLogger(__name__)


class Shape(NamedTuple):
    """Leaves come first, then inner nodes with children before parents.

    The ancestor is at the upper end of the last node's branch, which has length 0 unless all the
    taxa descend from one of its children.
    """

    left: Integers
    right: Integers
    parent: Integers
    length: Floats

    @property
    def num_leaves(self) -> int:
        return (len(self.length) + 1) // 2

    def joins(self) -> list[tuple[int, int, int]]:
        """Each inner node with its two children."""
        nodes = zip(range(len(self.length)), self.left.tolist(), self.right.tolist(), strict=True)
        return list(nodes)[self.num_leaves :]


@dataclass(frozen=True, eq=False)
class Clade:
    tree: Tree
    """Rooted at the ancestor."""
    names: tuple[str, ...]
    """The leaves of `shape`, which are in sorted order."""
    shape: Shape

    def mask(self, names: Collection[str]) -> Booleans:
        wanted = set(names)
        return np.array([name in wanted for name in self.names])

    def taxa(self, mask: Booleans) -> list[str]:
        return [self.names[leaf] for leaf in np.flatnonzero(mask)]


def check_model(states: int, methods: Collection[str]) -> None:
    if states not in range(2, MAX_STATES + 1):
        raise InputError(f"use 2 to {MAX_STATES} states (4 for DNA, 20 for proteins), not {states}")
    for method in methods:
        if method not in METHODS:
            raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")


def find_clade(
    given: InputTree,
    methods: Collection[str],
    *,
    ancestor: Collection[str] | None,
    outgroups: bool,
    keep: Collection[str] | None = None,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
) -> Clade:
    """The tree from the ancestor to its descendants, and to the other taxa too if `outgroups`."""
    binary_only = [method for method in methods if method != "marginal_ml"]
    if outgroups and binary_only:
        raise InputError("only marginal_ml can use outgroups; add --method marginal_ml")
    top = given.root if ancestor is None else given.common_ancestor(ancestor)
    if given.tree.rooted is False and not (outgroups and ancestor):
        _log.warning(
            "The tree is marked as unrooted. Its root is taken as written; check that this is right."
        )
    usable = {given.root if outgroups else top}
    for node in reversed(range(given.root + 1)):
        if node in usable:
            usable.update(given.children[node])
    leaves = usable & set(given.leaf_of.values()) if keep is None else given.leaves(keep)
    if outside := (leaves | given.leaves(include)) - usable:
        listed = ", ".join(sorted(given.tree.label[leaf] for leaf in outside))
        raise InputError(
            f"not descended from the ancestor: {listed}; "
            "leave them out, or add --outgroups with --method marginal_ml"
        )
    if keep is None and len(leaves) < len(given.leaf_of):
        _log.info(
            "Using the ancestor's %d descendants. With --outgroups, marginal_ml can use %d more taxa.",
            len(leaves),
            len(given.leaf_of) - len(leaves),
        )
    leaves -= given.leaves(exclude)
    if not leaves:
        raise InputError("no taxa are left to reconstruct the ancestor from; keep at least one")

    tree = given.rooted_at(top, leaves)
    children = tree.children()
    polytomies = [node for node, below in enumerate(children) if len(below) > 2]
    if polytomies and binary_only:
        at_root = polytomies == [len(children) - 1] and top == given.root
        raise InputError(
            f"{describe_node(tree, children, polytomies[0])} is a polytomy, where Fitch and joint_ml are not "
            f"defined; {'root the tree if it is unrooted' if at_root else 'resolve it'}, "
            "or use --method marginal_ml",
            given.path,
        )
    names = tuple(sorted(tree.leaf_names()))
    return Clade(tree, names, _shape(tree, names))


def _shape(tree: Tree, names: tuple[str, ...]) -> Shape:
    """Polytomies are resolved with zero lengths, which marginal likelihood cannot notice.

    They are resolved evenly, since a search's work grows with the depth of the leaves.
    """
    left, right, parent = (np.full(2 * len(names) - 1, -1) for _ in range(3))
    length = np.zeros(len(parent))
    leaf_of = {name: leaf for leaf, name in enumerate(names)}
    renumbered: list[int] = []
    unused = len(names)
    for node, below in enumerate(tree.children()):
        parts = deque([renumbered[child] for child in below] or [leaf_of[tree.label[node]]])
        while len(parts) > 1:
            left[unused], right[unused] = parts.popleft(), parts.popleft()
            parent[left[unused]] = parent[right[unused]] = unused
            parts.append(unused)
            unused += 1
        length[parts[0]] += tree.length[node]
        renumbered.append(parts[0])
    return Shape(left, right, parent, length)
