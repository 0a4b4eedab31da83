"""Degnan and Salter (2005), plainly: list the rooted binary trees, then list each one's histories.

A binary tree here is a leaf's node number, or a frozenset of two trees.
"""

import functools
import itertools
import math
from collections import Counter, defaultdict

import mpmath


def pairs(lineages):
    return lineages * (lineages - 1) // 2


@functools.cache
def sequence_chance(entering, leaving, length):
    """h(u, v, t) by the textbook's alternating series, with digits enough to survive it."""
    if length == math.inf:
        ways = math.prod(pairs(count) for count in range(2, entering + 1))
        return mpmath.mpf(leaving == min(entering, 1)) / ways
    if length == 0 or leaving == 0:
        return mpmath.mpf(entering == leaving)
    counts = range(leaving, entering + 1)
    with mpmath.workdps(40 + len(counts) * (1 + max(0, math.ceil(-math.log10(length))))):
        return sum(
            mpmath.exp(-pairs(count) * mpmath.mpf(length))
            / math.prod(pairs(other) - pairs(count) for other in counts if other != count)
            for count in counts
        )


def joinings(parts):
    """Every rooted binary tree with these parts as its leaves."""
    if len(parts) == 1:
        yield parts[0]
    for size in range(1, len(parts)):
        for apart in itertools.combinations(parts[1:], size):
            rest = [part for part in parts if part not in apart]
            yield from map(frozenset, itertools.product(joinings(rest), joinings(apart)))


def binary_trees(gene):
    """The set of rooted binary trees that a GeneTree stands for."""
    around = defaultdict(list)
    for node, parent in enumerate(gene.parent[:-1].tolist()):
        around[node].append(parent)
        around[parent].append(node)

    def resolve(node, came_from):
        if gene.taxon[node] >= 0:
            return [node]
        sides = [resolve(other, node) for other in around[node] if other != came_from]
        return [tree for parts in itertools.product(*sides) for tree in joinings(parts)]

    return {tree for node, allowed in enumerate(gene.may_root) if allowed for tree in resolve(node, None)}


def histories(binary, taxon, tree):
    """Yield each history's branches, the root's last, and the share of orderings that are valid."""
    if not isinstance(binary, frozenset):
        yield (), 1.0
        return
    one, other = binary
    for (first, first_share), (second, second_share) in itertools.product(
        histories(one, taxon, tree), histories(other, taxon, tree)
    ):
        above_first = _upward(tree, first[-1] if first else int(taxon[one]))
        above_second = _upward(tree, second[-1] if second else int(taxon[other]))
        for branch in above_first & above_second:
            branches = (*first, *second, branch)
            yield branches, first_share * second_share / branches.count(branch)


def _upward(tree, branch):
    return set() if branch < 0 else {branch} | _upward(tree, int(tree.parent[branch]))


def coefficients(gene, tree):
    """C(c), by the sorted branches of the coalescences."""
    table = Counter()
    for binary in binary_trees(gene):
        for branches, share in histories(binary, gene.taxon, tree):
            table[tuple(sorted(branches))] += share
    return table


def lineage_counts(branches, gene, tree):
    """(entering, leaving) for each branch."""
    counts = []
    for branch, (left, right) in enumerate(zip(tree.left, tree.right, strict=True)):
        entering = gene.taxon.tolist().count(branch) if left < 0 else counts[left][1] + counts[right][1]
        counts.append((entering, entering - branches.count(branch)))
    return counts


def log_probability(gene, tree):
    total = 0
    for branches, term in coefficients(gene, tree).items():
        for (entering, leaving), length in zip(
            lineage_counts(branches, gene, tree), tree.length, strict=True
        ):
            term *= math.factorial(entering - leaving) * sequence_chance(entering, leaving, float(length))
        total += term
    return float(mpmath.log(total))
