"""Gene trees in the form that every engine reads: clades, and a signed list of roots.

An unrooted tree stands for the sum over its rootings, which share their clades: each side of each
edge is one. A root inside a polytomy covers all the edges there, so an edge between two polytomies
is covered twice and is listed with a negative sign.

A tree that may have errors stands for a weighted sum over many binary trees, which share their clades too:
a clade is then a choice among several forks, each of which splits it in two.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.arithmetic import common_ancestor
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import lean_kernel

LEAF, PAIR, POOL, CHOICE = 0, 1, 2, 3


class GeneGraphs(NamedTuple):
    """Distinct gene trees, end to end. Clade and pool numbers count from their locus's start."""

    clade_start: Integers
    kind: Integers
    """Clades come after their parts. A LEAF is of population `first`. A PAIR joins the clades `first`
    and `second`. A POOL joins the leaves of pool `first` and those of its inputs in the bit mask `second`.
    A CHOICE is any one of the `second` forks that start at `first`."""
    first: Integers
    second: Integers
    pool_start: Integers
    member_start: Integers
    """Where each pool's members start: `num_inputs` clades that are not leaves, then the leaves."""
    num_inputs: Integers
    counted_twice: Integers
    """A mask of each pool's inputs whose edge is also covered from its other end."""
    member: Integers
    root_start: Integers
    root: Integers
    root_count: Integers
    """How often, and with what sign, each root clade counts."""
    lineages: Integers
    """Numbers of leaves, shaped (loci, populations)."""
    fork_parts: Integers = np.empty((0, 2), dtype=np.int64)
    """The two clades that each fork joins. Forks are numbered through all loci."""
    fork_log_weight: Floats = np.empty(0)


@dataclass(frozen=True, eq=False)
class Loci:
    graphs: GeneGraphs
    count: Floats
    """How many input trees each distinct one stands for."""
    distinct: Integers
    """Each input tree's number in `graphs`; -1 for a star, whose probability is always 1."""
    unrooted: Booleans
    """Whether nothing is known of the root, shaped (distinct trees,)."""

    def __len__(self) -> int:
        return len(self.count)

    @property
    def has_choices(self) -> bool:
        """Only the sampled engine reads those."""
        return len(self.graphs.fork_parts) > 0

    def per_input(self, values: Floats) -> Floats:
        """Spread values of the distinct trees over the input trees, with zero for a star."""
        return np.concatenate((values, np.zeros((1, *values.shape[1:]))))[self.distinct]

    def subset(self, kept: Integers) -> "Loci":
        """These distinct trees alone, as if each had been one input tree."""
        graphs = self.graphs
        clade_start, clades = gather_runs(graphs.clade_start, kept)
        pool_start, pools = gather_runs(graphs.pool_start, kept)
        member_start, members = gather_runs(graphs.member_start, pools)
        root_start, roots = gather_runs(graphs.root_start, kept)
        subset = GeneGraphs(
            clade_start=clade_start,
            kind=graphs.kind[clades],
            first=graphs.first[clades],
            second=graphs.second[clades],
            pool_start=pool_start,
            member_start=member_start,
            num_inputs=graphs.num_inputs[pools],
            counted_twice=graphs.counted_twice[pools],
            member=graphs.member[members],
            root_start=root_start,
            root=graphs.root[roots],
            root_count=graphs.root_count[roots],
            lineages=graphs.lineages[kept],
            fork_parts=graphs.fork_parts,
            fork_log_weight=graphs.fork_log_weight,
        )
        return Loci(subset, self.count[kept], np.arange(len(kept)), self.unrooted[kept])

    def depends_on(self, tree: PopulationTree) -> Booleans:
        """Whether each length can change the probability of any of these trees, shaped (branches,)."""
        within = tree.sum_below(self.graphs.lineages)
        # Three lineages and one from outside form each unrooted tree equally often, wherever they coalesce.
        enough_outside = within[:, -1:] - within >= np.where(self.unrooted[:, None] & (within < 4), 2, 1)
        return ((within >= 2) & enough_outside).sum(axis=0) > 0

    @functools.cached_property
    def most_clades(self) -> int:
        """Room enough for the clades, or the nodes, of any one tree."""
        nodes = 2 * self.graphs.lineages.sum(axis=1)
        return int(np.maximum(np.diff(self.graphs.clade_start), nodes).max(initial=1))

    @functools.cached_property
    def most_inputs(self) -> Integers:
        """For each distinct tree, the most inputs of any of its polytomies."""
        graphs = self.graphs
        most = np.zeros(len(self), dtype=np.int64)
        np.maximum.at(most, np.repeat(np.arange(len(self)), np.diff(graphs.pool_start)), graphs.num_inputs)
        return most


def gather_runs(start: Integers, kept: Integers) -> tuple[Integers, Integers]:
    """Where the kept runs start once they lie end to end, and the old position of each of their items."""
    sizes = start[kept + 1] - start[kept]
    new_start = np.concatenate(([0], np.cumsum(sizes)))
    return new_start, np.arange(new_start[-1]) + np.repeat(start[kept] - new_start[:-1], sizes)


def open_branches(loci: Loci, tree: PopulationTree) -> Integers:
    """The branches that can hold two lineages of some locus, ending with the root."""
    most = tree.sum_below(loci.graphs.lineages).max(axis=0, initial=0)
    return np.append(np.flatnonzero(most[:-1] >= 2), tree.root)


@lean_kernel
def list_parts(graphs: GeneGraphs, locus: int, clade: int, parts: Integers) -> int:
    """Write the clades that `clade` joins to `parts`, and return how many there are.

    Any one fork of a choice covers its leaves, so the first stands for them all.
    """
    here = graphs.clade_start[locus] + clade
    if graphs.kind[here] == LEAF:
        return 0
    if graphs.kind[here] == PAIR:
        parts[0], parts[1] = graphs.first[here], graphs.second[here]
        return 2
    if graphs.kind[here] == CHOICE:
        parts[0], parts[1] = (
            graphs.fork_parts[graphs.first[here], 0],
            graphs.fork_parts[graphs.first[here], 1],
        )
        return 2
    pool, mask, count = graphs.pool_start[locus] + graphs.first[here], graphs.second[here], 0
    for position in range(graphs.member_start[pool + 1] - graphs.member_start[pool]):
        if position >= graphs.num_inputs[pool] or (mask >> position) & 1:
            parts[count] = graphs.member[graphs.member_start[pool] + position]
            count += 1
    return count


@lean_kernel
def find_lowest(
    graphs: GeneGraphs, locus: int, tree: PopulationTree, lowest: Integers, parts: Integers
) -> None:
    """Write the lowest branch that holds all of each clade's leaves. `parts` is scratch space."""
    start = graphs.clade_start[locus]
    for clade in range(graphs.clade_start[locus + 1] - start):
        branch = graphs.first[start + clade] if graphs.kind[start + clade] == LEAF else -1
        for position in range(list_parts(graphs, locus, clade, parts)):
            branch = common_ancestor(tree, branch, lowest[parts[position]])
        lowest[clade] = branch
