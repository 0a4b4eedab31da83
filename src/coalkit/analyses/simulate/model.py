"""Turns a population tree or graph into an msprime model, and draws genealogies from it.

Time is in coalescent units (2N generations), so a pair of lineages coalesces at rate 1. Rates are
given on ms's scale of 4N generations, and so are halved here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from coalkit.analyses.simulate.timeline import Timeline
from coalkit.errors import InputError, LimitError
from coalkit.models.graph_edges import NamedGraph, repeats
from coalkit.models.tree import Tree

if TYPE_CHECKING:
    import msprime
    import tskit

MAX_HAPLOTYPES = 100_000
MAX_POPULATIONS = 1_000
MAX_LEAVES = 50_000_000
MAX_RATE = 10_000


@dataclass(frozen=True)
class Simulator:
    """`haplotypes` are sampled from each leaf of `tree`, leaf after leaf in the order of the nodes."""

    tree: Tree | NamedGraph
    haplotypes: int
    migration: float = 0
    growth: float = 0
    recombination: float = 0

    @property
    def populations(self) -> list[str]:
        return population_names(self.tree)

    def __post_init__(self) -> None:
        _check_names(self.populations)
        for name in ("migration", "growth", "recombination"):
            check_rate(name, getattr(self, name))
        total = self.haplotypes * len(self.populations)
        if total < 2:
            raise InputError("a genealogy needs at least two haplotypes in all; raise --haplotypes")
        if total > MAX_HAPLOTYPES:
            raise LimitError(f"{total:,} haplotypes were asked for, and the limit is {MAX_HAPLOTYPES:,}")

    def genealogies(self, num_loci: int, random: np.random.Generator) -> Iterator["tskit.TreeSequence"]:
        """Independent loci, each spanning [0, 1)."""
        import msprime

        if num_loci < 1:
            raise InputError(f"the number of loci must be at least 1, not {num_loci}")
        if (leaves := num_loci * self.haplotypes * len(self.populations)) > MAX_LEAVES:
            raise LimitError(f"loci times haplotypes is {leaves:,}, and the limit is {MAX_LEAVES:,}")
        timeline = Timeline.of(self.tree)
        samples = [
            msprime.SampleSet(self.haplotypes, population=timeline.home(leaf), time=timeline.lower[leaf])
            for leaf in timeline.leaves
        ]
        replicates = msprime.sim_ancestry(
            samples,
            demography=self._demography(timeline),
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

    def _demography(self, timeline: Timeline) -> "msprime.Demography":
        import msprime

        demography = msprime.Demography.isolated_model(
            timeline.size, growth_rate=[self.growth / 2] * len(timeline.size)
        )
        lower, upper, branches = timeline.lower, timeline.upper, timeline.lasting()
        for branch in branches:
            for destination, proportion in timeline.exits(branch):
                demography.add_mass_migration(
                    upper[branch], source=branch, dest=destination, proportion=proportion
                )
        if self.migration > 0:
            rate = self.migration / 2 / max(len(self.populations) - 1, 1)
            for position, one in enumerate(branches):
                for other in branches[:position]:
                    begin, end = max(lower[one], lower[other]), min(upper[one], upper[other])
                    if begin < end:
                        demography.add_symmetric_migration_rate_change(begin, [one, other], rate)
                        demography.add_symmetric_migration_rate_change(end, [one, other], 0)
        demography.sort_events()
        return demography


def population_names(tree: Tree | NamedGraph) -> list[str]:
    return tree.leaf_names() if isinstance(tree, Tree) else list(tree[1])


def check_rate(name: str, rate: float) -> None:
    if not rate >= 0:
        raise InputError(f"{name} must be zero or more, not {rate}")
    if rate > MAX_RATE:
        raise LimitError(f"{name} is {rate:g}, and the limit is {MAX_RATE:,}")


def _check_names(names: list[str]) -> None:
    if len(names) > MAX_POPULATIONS:
        raise LimitError(f"the tree has {len(names):,} populations, and the limit is {MAX_POPULATIONS:,}")
    if "" in names:
        raise InputError("a leaf of the population tree has no name; name every population")
    if repeated := sorted(repeats(names)):
        raise InputError(f"the population tree repeats {', '.join(map(repr, repeated))}; name each leaf once")
