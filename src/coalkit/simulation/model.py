"""Turns a population tree into an msprime model, and draws genealogies from it.

Time is in coalescent units (2N generations), so a pair of lineages coalesces at rate 1. Rates are
given on ms's scale of 4N generations, and so are halved here.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from coalkit.arrays import Floats
from coalkit.errors import InputError, LimitError
from coalkit.models.tree import Tree

if TYPE_CHECKING:
    import msprime
    import tskit

MAX_HAPLOTYPES = 100_000
MAX_POPULATIONS = 1_000
MAX_LEAVES = 50_000_000
MAX_RATE = 10_000


@dataclass(frozen=True)
class Model:
    """`haplotypes` are sampled from each leaf of `tree`, leaf after leaf in the order of the nodes."""

    tree: Tree
    haplotypes: int
    migration: float = 0
    growth: float = 0
    recombination: float = 0

    def __post_init__(self) -> None:
        _check_tree(self.tree)
        for name in ("migration", "growth", "recombination"):
            check_rate(name, getattr(self, name))
        total = self.haplotypes * len(self.tree.leaf_names())
        if total < 2:
            raise InputError("a genealogy needs at least two haplotypes in all; raise --haplotypes")
        if total > MAX_HAPLOTYPES:
            raise LimitError(f"{total:,} haplotypes were asked for, and the limit is {MAX_HAPLOTYPES:,}")

    def genealogies(self, num_loci: int, random: np.random.Generator) -> Iterator["tskit.TreeSequence"]:
        """Independent loci, each spanning [0, 1)."""
        import msprime

        if num_loci < 1:
            raise InputError(f"the number of loci must be at least 1, not {num_loci}")
        if (leaves := num_loci * self.haplotypes * len(self.tree.leaf_names())) > MAX_LEAVES:
            raise LimitError(f"loci times haplotypes is {leaves:,}, and the limit is {MAX_LEAVES:,}")
        time, home = _node_times(self.tree), _homes(self.tree)
        samples = [
            msprime.SampleSet(self.haplotypes, population=home[leaf], time=time[leaf])
            for leaf in np.flatnonzero(self.tree.is_leaf())
        ]
        replicates = msprime.sim_ancestry(
            samples,
            demography=self._demography(time, home),
            ploidy=1,
            sequence_length=1,
            discrete_genome=False,
            recombination_rate=self.recombination / 2,
            num_replicates=num_loci,
            random_seed=int(random.integers(1, 2**32)),
            record_provenance=False,
        )
        try:
            yield from replicates
        except msprime._msprime.LibraryError as error:
            if self.growth == 0:
                raise
            raise InputError(
                "at this rate of growth the ancestral populations are too small to simulate; "
                "lower --growth or shorten the tree"
            ) from error

    def _demography(self, time: Floats, home: list[int]) -> "msprime.Demography":
        import msprime

        parent = self.tree.parent.tolist()
        demography = msprime.Demography.isolated_model(
            [1] * len(parent), growth_rate=[self.growth / 2] * len(parent)
        )
        branches = [node for node in range(len(parent) - 1) if home[node] == node]
        for node in branches:
            demography.add_mass_migration(
                time[parent[node]], source=node, dest=home[parent[node]], proportion=1
            )
        if self.migration > 0:
            rate = self.migration / 2 / max(len(self.tree.leaf_names()) - 1, 1)
            for position, one in enumerate(branches):
                for other in branches[:position]:
                    begin, end = max(time[one], time[other]), min(time[parent[one]], time[parent[other]])
                    if begin < end:
                        demography.add_symmetric_migration_rate_change(begin, [one, other], rate)
                        demography.add_symmetric_migration_rate_change(end, [one, other], 0)
        demography.sort_events()
        return demography


def check_rate(name: str, rate: float) -> None:
    if not rate >= 0:
        raise InputError(f"{name} must be zero or more, not {rate}")
    if rate > MAX_RATE:
        raise LimitError(f"{name} is {rate:g}, and the limit is {MAX_RATE:,}")


def _check_tree(tree: Tree) -> None:
    names = tree.leaf_names()
    if tree.rooted is False:
        raise InputError("the population tree is marked unrooted, [&U]; simulation needs a rooted tree")
    if len(names) > MAX_POPULATIONS:
        raise LimitError(f"the tree has {len(names):,} populations, and the limit is {MAX_POPULATIONS:,}")
    if "" in names:
        raise InputError("a leaf of the population tree has no name; name every population")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"the population tree repeats {', '.join(map(repr, repeated))}; name each leaf once")
    is_leaf = tree.is_leaf()
    for node, length in enumerate(tree.length[:-1].tolist()):
        if not 0 <= length < math.inf:
            branch = f"the branch to {tree.label[node]!r}" if is_leaf[node] else "an inner branch"
            fault = "no length" if math.isnan(length) else f"length {length:g}"
            raise InputError(f"{branch} has {fault}; give every branch zero or more coalescent units")


def _node_times(tree: Tree) -> Floats:
    """Time back from the leaf farthest from the root. Nearer leaves are sampled earlier."""
    depth = np.zeros(len(tree.parent))
    for node in range(len(depth) - 2, -1, -1):
        depth[node] = depth[tree.parent[node]] + tree.length[node]
    return depth.max() - depth


def _homes(tree: Tree) -> list[int]:
    """The branch that each node's lineages enter: its own, or the next above that lasts any time."""
    time = _node_times(tree)
    home = list(range(len(time)))
    for node in range(len(time) - 2, -1, -1):
        if time[node] == time[tree.parent[node]]:
            home[node] = home[tree.parent[node]]
    return home
