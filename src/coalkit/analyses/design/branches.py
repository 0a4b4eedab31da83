"""Which inner branches of a whole tree will parsimony find hardest to resolve?"""

import math
from dataclasses import dataclass
from os import PathLike
from typing import Any

from coalkit.analyses.design.input_tree import InputTree, TreeSource, describe_node
from coalkit.analyses.design.quartet import QuartetDesign, check_question, solve_quartet
from coalkit.analyses.design.site_support import site_model
from coalkit.errors import InputError
from coalkit.models.tree import Tree
from coalkit.runtime.progress import status

MAX_TAXA = 20_000

Reach = tuple[float, str]
"""The distance to the nearest leaf in some direction, and that leaf's name."""


@dataclass(frozen=True, eq=False)
class RankedBranch:
    node: int
    """The node below the branch, in `BranchRanking.tree`."""
    taxa: tuple[str, ...]
    """A, B, C and D: the nearest leaf in each of the four subtrees around the branch."""
    quartet: QuartetDesign


@dataclass(frozen=True, eq=False)
class BranchRanking:
    tree: Tree
    branches: list[RankedBranch]
    """Weakest first."""

    def to_dict(self) -> dict[str, Any]:
        return {"branches": [{"taxa": list(one.taxa), **one.quartet.to_dict()} for one in self.branches]}


def design_branches(
    tree: TreeSource,
    *,
    model: str | None = None,
    matrix: str | PathLike[str] | None = None,
    sites: int | None = None,
    target: float | None = None,
    gamma: float | None = None,
    rate_categories: int = 4,
    scale: float = 1.0,
) -> BranchRanking:
    """Apply `design_quartet` around each inner branch of `tree`, taken as unrooted, and rank them.

    Each of the four subtrees around a branch stands in by its nearest leaf. Lengths are multiplied
    by `scale`: 100 turns substitutions per site into about PAM.
    """
    check_question(sites, target)
    if not 0 < scale < math.inf:
        raise InputError(f"the scale must be a positive number, not {scale}")
    chosen = site_model(model, matrix, gamma, rate_categories)
    given = InputTree(tree, MAX_TAXA)
    if len(given.leaf_of) < 4:
        raise InputError("a tree needs at least four taxa to have an inner branch", given.path)
    unrooted = _unrooted(given)
    unrooted = Tree(unrooted.parent, unrooted.length * scale, unrooted.label)

    branches: list[RankedBranch] = []
    for node, around in _surroundings(unrooted).items():
        status(f"Branch {len(branches) + 1} of {len(given.leaf_of) - 3}")
        lengths, taxa = zip(*around, strict=True)
        quartet = solve_quartet(chosen, lengths, float(unrooted.length[node]), sites, target)
        branches.append(RankedBranch(node, taxa, quartet))
    return BranchRanking(unrooted, sorted(branches, key=_strength))


def _unrooted(given: InputTree) -> Tree:
    """The tree with three branches at its top node, and two below every other inner node."""
    leaves = set(given.leaf_of.values())
    top = given.common_ancestor(given.leaf_of)
    if len(given.children[top]) == 2:
        # Children are numbered before parents, so the last fork before the top is next below it.
        top = max(node for node in range(top) if len(given.children[node]) > 1)
    tree = given.rooted_at(top, leaves)
    children = tree.children()
    for node, below in enumerate(children):
        if len(below) > 2 + (node == len(children) - 1):
            raise InputError(
                f"{describe_node(tree, children, node)} is a polytomy, so the quartets around it are not "
                "defined; resolve it, with zero lengths if need be",
                given.path,
            )
    return tree


def _surroundings(tree: Tree) -> dict[int, list[Reach]]:
    """For each inner branch, the nearest leaves in the two subtrees below it and the two above it."""
    children, length = tree.children(), tree.length.tolist()
    down: list[Reach] = []
    for node, below in enumerate(children):
        distance, name = min((down[child] for child in below), default=(0.0, tree.label[node]))
        down.append((distance + length[node], name))
    up: dict[int, list[Reach]] = {len(children) - 1: []}
    around = {}
    for node in reversed(range(len(children) - 1)):
        if children[node]:
            parent = int(tree.parent[node])
            above = [down[sibling] for sibling in children[parent] if sibling != node] + up[parent]
            around[node] = [down[child] for child in children[node]] + above
            distance, name = min(above)
            up[node] = [(distance + length[node], name)]
    return around


def _strength(branch: RankedBranch) -> tuple[float, float]:
    quartet = branch.quartet
    lead = quartet.support[0] - max(quartet.support[1:])
    # The lead in standard deviations per site orders branches whose chances round to the same value.
    signal = lead / math.sqrt(quartet.support[0] + max(quartet.support[1:])) if lead else 0.0
    if quartet.target is None and quartet.outcome is not None:
        return round(quartet.outcome.correct, 10), signal
    return -(quartet.sites or math.inf), signal
