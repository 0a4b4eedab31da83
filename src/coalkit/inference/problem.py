"""What a search works on: the loci, and the limits on the tree."""

import dataclasses
import functools
import math
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.gene_graphs import Loci, open_branches
from coalkit.coalescent.sampled import expected_lineages
from coalkit.inference.optimiser import ClockHeights, Coordinates, FreeLengths
from coalkit.trees.population_tree import PopulationTree

SHORTEST = 1e-6
LONGEST = 50.0
FINAL_MERGERS = 4e6
MANY_LOCI = 5000
PILOT_LOCI = 100
LARGE_ROUND_MERGERS = 1e6


@dataclass(frozen=True, eq=False)
class Problem:
    loci: Loci
    seed: int
    shortest: float = SHORTEST
    longest: float = LONGEST
    clock: bool = False
    outgroup: int = 0
    """Its populations as bits; 0 for none."""

    @functools.cached_property
    def pilot(self) -> "Problem | None":
        """The same problem on a small share of the loci, if there are enough for that to save time."""
        step = len(self.loci) // max(PILOT_LOCI, math.isqrt(10 * len(self.loci)))
        return dataclasses.replace(self, loci=self.loci.thinned(step)) if step >= 3 else None

    @functools.cached_property
    def everyone(self) -> Integers:
        return np.arange(len(self.loci))

    @functools.cached_property
    def most_sampled(self) -> Integers:
        return self.loci.graphs.lineages.max(axis=0)

    @functools.cached_property
    def copies(self) -> Integers:
        """A tree that many loci share needs that many times the draws, to keep its noise in proportion."""
        return np.clip(np.ceil(self.loci.count), 1, 256).astype(np.int64)

    @functools.cached_property
    def mergers_per_draw(self) -> float:
        """The work of one draw for every locus."""
        return float(self.copies @ (self.loci.graphs.lineages.sum(axis=1) - 1))

    @functools.cached_property
    def first_draws(self) -> int:
        """Draws a locus at the start of a search. Few loci, or polytomies, need more each to steer by."""
        graphs = self.loci.graphs
        unresolved = graphs.pool_start[-1] > len(self.loci)
        # Beside the tables of large polytomies, this many draws cost little.
        beside_tables = 2.0**graphs.num_inputs @ np.diff(graphs.member_start) / len(self.loci) / 30
        wanted = max((6400 if unresolved else 3200) / self.copies.sum(), beside_tables)
        fewest = (32 if unresolved else 16) // (2 if len(self.loci) > MANY_LOCI else 1)
        return int(np.clip(wanted, fewest, 64))

    @functools.cached_property
    def final_draws(self) -> int:
        """For the reported fit: what a fixed amount of work allows, within bounds."""
        return int(np.clip(FINAL_MERGERS / self.mergers_per_draw, 2 * self.first_draws, 8 * self.first_draws))

    @property
    def most_draws(self) -> int:
        """For a rival that seems better but is not clearly so: all that the same work allows."""
        return int(np.clip(FINAL_MERGERS / self.mergers_per_draw, self.final_draws, 4 * self.final_draws))

    @property
    def size(self) -> float:
        """The work of a round of drawing, where 1 is too dear to spend on near ties."""
        return self.mergers_per_draw * self.first_draws / LARGE_ROUND_MERGERS

    @property
    def is_large(self) -> bool:
        return self.size > 1

    @property
    def steady_draws(self) -> int:
        """Enough for the comparisons that support values rest on."""
        return min(4 * self.first_draws, self.final_draws)

    def allows(self, tree: PopulationTree) -> bool:
        if not self.outgroup:
            return True
        clades = tree.clades()
        return self.outgroup in (clades[tree.left[-1]], clades[tree.right[-1]])

    def merger_time(self, tree: PopulationTree) -> Floats:
        """About how long each branch must be to hold one merger."""
        entering = np.maximum(expected_lineages(tree, self.most_sampled)[0], 2)
        return 2 / (entering * (entering - 1))

    def shortest_drawn(self, tree: PopulationTree) -> Floats:
        """Histories are drawn as if no branch were shorter than this.

        Unless a few draws have a merger on a very short branch, nothing shows whether it should be longer.
        Those draws count for little at the present lengths, so many short branches must share them.
        """
        merger_time = self.merger_time(tree)
        return min(0.05, 0.3 / max(int((tree.length < 0.03 * merger_time).sum()), 1)) * merger_time

    def coordinates(self, tree: PopulationTree) -> Coordinates:
        if self.clock:
            return ClockHeights(tree, self.shortest, self.longest)
        return self.free_lengths(tree, open_branches(self.loci, tree)[:-1])

    def free_lengths(self, tree: PopulationTree, branches: Integers) -> FreeLengths:
        offset = 2 * self.shortest_drawn(tree)
        return FreeLengths(tree.length, branches, offset, self.shortest, self.longest)
