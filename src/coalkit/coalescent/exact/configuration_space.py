"""The ancestral configurations of one rooted gene tree on each branch, and their numbering.

A configuration says how many coalescences each gene node has had. A node's lineages wait in its pool,
and a node with d children is complete after d - 1 coalescences, when its one lineage moves to its
parent's pool. Configurations are numbered in mixed radix so that each coalescence at a node adds that
node's stride, which also lets two populations' configurations be joined by adding their numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import is_within
from coalkit.coalescent.gene_graphs import LEAF, GeneGraphs, Loci, find_lowest, list_parts
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel
from coalkit.runtime.compilation.references import by_reference

STRIDE_CAP = 2.0**61
EXTRAPOLATION_MARGIN = 10.0


class Space(NamedTuple):
    """Gene nodes are numbered parents first."""

    lowest: Integers
    """The lowest branch that holds each clade, shaped (clades,)."""
    parts: Integers
    clade: Integers
    up: Integers
    degree: Integers
    leaves: Integers
    """How many of a node's children are leaves from within a branch, shaped (branches, nodes)."""
    stride: Integers
    """What a coalescence at a node adds to a configuration's number, shaped (branches, nodes). It is 0 where
    the node cannot have had one by the top of the branch."""
    size: Floats
    """One more than the highest configuration number, shaped (branches,)."""
    most: Integers
    """The lineages sampled within each branch, shaped (branches,)."""
    fewest: Integers
    """The fewest lineages that can leave each branch, shaped (branches,)."""
    arrived: Integers
    span: Floats


def new_space(loci: Loci, tree: PopulationTree) -> Space:
    nodes, branches = int(loci.graphs.lineages.sum(axis=1).max(initial=1)), len(tree.parent)

    def integers(*shape: int) -> Integers:
        return np.empty(shape, dtype=np.int64)

    return Space(
        lowest=integers(loci.most_clades),
        parts=integers(nodes + 1),
        clade=integers(nodes),
        up=integers(nodes),
        degree=integers(nodes),
        leaves=integers(branches, nodes),
        stride=integers(branches, nodes),
        size=np.empty(branches),
        most=integers(branches),
        fewest=integers(branches),
        arrived=integers(nodes),
        span=np.empty(nodes),
    )


@lean_kernel
def lay_out(graphs: GeneGraphs, locus: int, root: int, tree: PopulationTree, space: Space) -> int:
    """Fill `space` for one rooting, given `space.lowest`. Return the number of gene nodes."""
    start, num_nodes, node = graphs.clade_start[locus], 1, 0
    num_populations = graphs.lineages.shape[1]
    space.clade[0], space.up[0] = root, -1
    while node < num_nodes:
        space.degree[node] = list_parts(graphs, locus, space.clade[node], space.parts)
        for population in range(num_populations):
            space.leaves[population, node] = 0
        for position in range(space.degree[node]):
            part = space.parts[position]
            if graphs.kind[start + part] == LEAF:
                space.leaves[graphs.first[start + part], node] += 1
            else:
                space.clade[num_nodes], space.up[num_nodes] = part, node
                num_nodes += 1
        node += 1
    for branch in range(len(tree.parent)):
        if branch < num_populations:
            space.most[branch] = graphs.lineages[locus, branch]
        else:
            left, right = tree.left[branch], tree.right[branch]
            space.most[branch] = space.most[left] + space.most[right]
            for node in range(num_nodes):
                space.leaves[branch, node] = space.leaves[left, node] + space.leaves[right, node]
        _number_branch(space, branch, num_nodes)
    return num_nodes


@lean_kernel
def _number_branch(space: Space, branch: int, num_nodes: int) -> None:
    arrived, span = space.arrived, space.span
    space.fewest[branch], space.size[branch] = space.most[branch], 1.0
    if space.most[branch] < 2:
        for node in range(num_nodes):
            space.stride[branch, node] = 0
        return
    for node in range(num_nodes):
        arrived[node], span[node] = space.leaves[branch, node], 1.0
    for node in range(num_nodes - 1, -1, -1):
        if arrived[node] < space.degree[node]:
            span[node] = arrived[node]
        else:
            span[node] = span[node] * (space.degree[node] - 1) + 1.0
            if node > 0:
                arrived[space.up[node]] += 1
                span[space.up[node]] *= span[node]
    for node in range(num_nodes):
        stride = 0.0
        if arrived[node] >= 2:
            space.fewest[branch] -= arrived[node] - 1
            up = space.up[node]
            # Once a node has its stride, its span is reused for the stride of its next child.
            if up >= 0 and arrived[up] == space.degree[up]:
                stride = span[up]
                span[up] *= span[node]
            else:
                stride = space.size[branch]
                space.size[branch] *= span[node]
            span[node] = stride * (space.degree[node] - 1)
        space.stride[branch, node] = int(stride if stride < STRIDE_CAP else STRIDE_CAP)


@lean_kernel
def entering_range(space: Space, tree: PopulationTree, branch: int) -> int:
    """How many different numbers of lineages can enter a branch."""
    left, right = tree.left[branch], tree.right[branch]
    return 1 if left < 0 else space.most[branch] - space.fewest[left] - space.fewest[right] + 1


class Cost(NamedTuple):
    """Predicted work, shaped (loci,). Where counting was given up, `steps` is extrapolated."""

    steps: Floats
    states: Floats
    """Configurations on all branches, for the largest rooting."""
    cells: Floats
    """The largest table of any one branch."""


def predict_cost(loci: Loci, tree: PopulationTree, give_up_above: float = math.inf) -> Cost:
    cost = Cost(np.zeros(len(loci)), np.zeros(len(loci)), np.zeros(len(loci)))
    _count(loci.graphs, tree, new_space(loci, tree), give_up_above, cost)
    return cost


@kernel
def _count(graphs: GeneGraphs, tree: PopulationTree, space: Space, give_up_above: float, cost: Cost) -> None:
    graphs, tree, space = by_reference(graphs), by_reference(tree), by_reference(space)
    for locus in range(len(cost.steps)):
        find_lowest(graphs, locus, tree, space.lowest, space.parts)
        for root in range(graphs.root_start[locus], graphs.root_start[locus + 1]):
            num_nodes = lay_out(graphs, locus, graphs.root[root], tree, space)
            top, states = space.lowest[graphs.root[root]], 0.0
            for branch in range(top + 1):
                if is_within(tree, branch, top):
                    width = 1 if branch == top else entering_range(space, tree, branch)
                    active = space.most[branch] - space.fewest[branch]
                    states += space.size[branch]
                    cost.steps[locus] += num_nodes + space.size[branch] * (4 + active + 2 * width)
                    if space.size[branch] * width > cost.cells[locus]:
                        cost.cells[locus] = space.size[branch] * width
            if states > cost.states[locus]:
                cost.states[locus] = states
            first, stop = graphs.root_start[locus], graphs.root_start[locus + 1]
            extrapolated = cost.steps[locus] * (stop - first) / (root + 1 - first)
            if cost.steps[locus] > give_up_above or extrapolated > EXTRAPOLATION_MARGIN * give_up_above:
                cost.steps[locus] = extrapolated
                break
