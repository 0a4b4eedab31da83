"""Which moves count as gains, and where to look after one."""

from statistics import NormalDist

from coalkit.analyses.infer.search.thresholds import FALSE_GAINS
from coalkit.evidence.comparison import CLEAR_ERRORS, Difference
from coalkit.models.population_tree import PopulationTree


def gains(move: Difference, level: float, tree: PopulationTree) -> bool:
    """Whether the move exceeds `level`, allowing for how many comparisons a tree of this size makes."""
    errors = -NormalDist().inv_cdf(FALSE_GAINS / tree.num_populations)
    return move.exceeds(level + max(errors - CLEAR_ERRORS, 0) * move.error)


def near_changes(tree: PopulationTree, before: PopulationTree) -> set[int]:
    """The branches of the new clades, and those within two branches of them."""
    old = set(before.clades())
    near = {branch for branch, clade in enumerate(tree.clades()) if clade not in old}
    for _ in range(2):
        nodes = near | {int(tree.parent[branch]) for branch in near}
        near = nodes | {branch for branch, parent in enumerate(tree.parent.tolist()) if parent in nodes}
    return near
