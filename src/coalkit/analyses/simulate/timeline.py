"""When each branch of a population tree or graph lasts, and where its lineages go next."""

import math
from dataclasses import dataclass

import numpy as np

from coalkit.errors import InputError
from coalkit.models.graph_edges import NamedGraph
from coalkit.models.tree import Tree

_INSTANT = 1e-8
"""The least length below an admixed node, so that lineages arrive there before they choose a parent."""
_NO_DRIFT = 1e-12


@dataclass(frozen=True)
class Timeline:
    """Branch b is above node b, and a graph's minor edges come after the root's branch.

    Time runs back from the leaf farthest from the root. Nearer leaves are sampled earlier.
    """

    parent: list[int]
    """The node at the upper end; -1 for the root's branch."""
    lower: list[float]
    upper: list[float]
    size: list[float]
    """Above 1 where a branch must last longer than its length, to reach an admixed node."""
    minor: dict[int, tuple[int, float]]
    """Each admixed node's minor edge, and the share of its ancestry that comes by it."""
    leaves: list[int]

    @classmethod
    def of(cls, model: Tree | NamedGraph) -> "Timeline":
        nodes = model if isinstance(model, Tree) else model[0]
        parent, length = nodes.parent.tolist(), [*nodes.length[:-1].tolist(), 0.0]
        child, root, minor = list(range(len(parent))), len(parent) - 1, {}
        if isinstance(model, Tree):
            if model.rooted is False:
                raise InputError(
                    "the population tree is marked unrooted, [&U]; simulation needs a rooted tree"
                )
            names = {leaf: model.label[leaf] for leaf in np.flatnonzero(model.is_leaf()).tolist()}
        else:
            graph, names = model[0], dict(enumerate(model[1]))
            for node in graph.admixed:
                minor[node] = len(parent), float(graph.proportion[node])
                parent.append(int(graph.second[node]))
                length.append(float(graph.second_length[node]))
                child.append(node)
        _check_lengths(length, child, names, minor)
        length = [max(each, _INSTANT * (above in minor)) for each, above in zip(length, parent, strict=True)]
        depth, reach = [0.0] * (root + 1), [0.0] * len(parent)
        for node in reversed(range(root)):
            for branch in (node, *minor.get(node, ())[:1]):
                reach[branch] = depth[parent[branch]] + length[branch]
                depth[node] = max(depth[node], reach[branch])
        size = [
            (depth[node] - depth[above]) / max(each, _NO_DRIFT) if reached < depth[node] else 1.0
            for node, above, each, reached in zip(child, parent, length, reach, strict=True)
        ]
        time = [*(max(depth) - np.array(depth)).tolist(), math.inf]
        lower, upper = [time[node] for node in child], [time[node] for node in parent]
        return cls(parent, lower, upper, size, minor, list(names))

    def lasting(self) -> list[int]:
        """The branches, but for the root's, that last any time."""
        return [branch for branch, upper in enumerate(self.upper) if self.lower[branch] < upper < math.inf]

    def home(self, branch: int) -> int:
        """Where a branch's lineages stay: in itself, or in the next above that lasts any time."""
        while self.lower[branch] == self.upper[branch]:
            branch = self.parent[branch]
        return branch

    def exits(self, branch: int) -> list[tuple[int, float]]:
        """Where the lineages go at a branch's upper end. Each share is of those that are left."""
        node = self.parent[branch]
        ways = [self.minor[node]] if node in self.minor else []
        return [(self.home(way), share) for way, share in [*ways, (node, 1.0)]]


def _check_lengths(
    lengths: list[float], child: list[int], names: dict[int, str], minor: dict[int, tuple[int, float]]
) -> None:
    for node, length in zip(child, lengths, strict=True):
        if not 0 <= length < math.inf:
            inner = "a branch into an admixed node" if node in minor else "an inner branch"
            branch = f"the branch to {names[node]!r}" if node in names else inner
            fault = "no length" if math.isnan(length) else f"length {length:g}"
            raise InputError(f"{branch} has {fault}; give every branch zero or more coalescent units")
    if any(math.isnan(proportion) for _, proportion in minor.values()):
        raise InputError("an admixed node has no proportion; give it after the length, as in #H1:0::0.3")
