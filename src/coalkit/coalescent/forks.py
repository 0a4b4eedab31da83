"""Rewrites gene trees so that every polytomy is a choice among forks.

On a tree, all of a polytomy's leaves below a branch enter it, which lets a pool count them. Below an admixed
node they need not, so a polytomy becomes one clade for each set of its members.
"""

import functools
import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np

from coalkit.coalescent.gene_graphs import CHOICE, LEAF, PAIR, GeneGraphs, Loci
from coalkit.errors import LimitError

MOST_FORKS = 600_000
"""Of one polytomy. That is 12 members that all differ, or many more of a few kinds."""

Fork = tuple[int, int, float]
Members = tuple[tuple[int, int], ...]
"""Clades, each with its number of copies."""


class _Locus:
    def __init__(self) -> None:
        self.clades: list[int | list[Fork]] = []
        """A leaf's population, or a clade's forks."""
        self._joined: dict[Members, int] = {}

    def add(self, clade: int | list[Fork]) -> int:
        self.clades.append(clade)
        return len(self.clades) - 1

    def join(self, members: Members) -> int:
        """The clade that stands for every way to resolve these."""
        if len(members) == 1 and members[0][1] == 1:
            return members[0][0]
        if members not in self._joined:
            self._joined[members] = self.add(self.forks(members))
        return self._joined[members]

    def forks(self, members: Members) -> list[Fork]:
        clades, whole = zip(*members, strict=True)
        parts, splits = _splits(whole)
        joined = [self.join(tuple([(clades[place], some) for place, some in part])) for part in parts]
        return [(joined[one], joined[other], log_ways) for one, other, log_ways in splits]


@functools.lru_cache(maxsize=1024)
def _splits(whole: tuple[int, ...]) -> tuple[list[Members], list[Fork]]:
    """The parts of a polytomy with so many copies of each member, and its forks. Both refer to places."""
    if math.prod(math.comb(copies + 2, 2) for copies in whole) > MOST_FORKS:
        raise LimitError(
            "a gene tree has a polytomy that is too large for an admixture graph, where the limit is 12 "
            "different members; resolve it, or drop leaves"
        )
    # In this order, the rest of each part is as far from the end as the part is from the start.
    parts = list(itertools.product(*(range(copies + 1) for copies in whole)))[1:-1]
    forks = []
    for one, taken in enumerate(parts[: (len(parts) + 1) // 2]):
        other = len(parts) - 1 - one
        ways = math.prod(map(math.comb, whole, taken)) / (2 if one == other else 1)
        forks.append((one, other, math.log(ways)))
    return [tuple((place, some) for place, some in enumerate(part) if some) for part in parts], forks


def as_forks(loci: Loci) -> Loci:
    if not len(loci.graphs.num_inputs):
        return loci
    old = GeneGraphs._make(each.tolist() for each in loci.graphs)
    rewritten = [_rewrite(old, number) for number in range(len(loci))]
    clades = [clade for each, _ in rewritten for clade in each]
    forks = np.array([fork for clade in clades if isinstance(clade, list) for fork in clade]).reshape(-1, 3)
    sizes = np.array([len(clade) if isinstance(clade, list) else 0 for clade in clades], dtype=np.int64)
    populations = np.array([0 if isinstance(clade, list) else clade for clade in clades], dtype=np.int64)
    roots = np.array([root for _, each in rewritten for root in each], dtype=np.int64).reshape(-1, 2)
    graphs = loci.graphs._replace(
        clade_start=np.cumsum([0, *(len(each) for each, _ in rewritten)]),
        kind=np.where(sizes, CHOICE, LEAF),
        first=np.where(sizes, sizes.cumsum() - sizes, populations),
        second=sizes,
        pool_start=np.zeros(len(loci) + 1, dtype=np.int64),
        num_inputs=np.empty(0, dtype=np.int64),
        root_start=np.cumsum([0, *(len(each) for _, each in rewritten)]),
        root=roots[:, 0].copy(),
        root_count=roots[:, 1].copy(),
        fork_parts=forks[:, :2].astype(np.int64),
        fork_log_weight=forks[:, 2].copy(),
    )
    return replace(loci, graphs=graphs)


def _rewrite(old: GeneGraphs, number: int) -> tuple[list[int | list[Fork]], list[tuple[int, int]]]:
    """One gene tree's clades, and its roots with their counts."""
    locus, new, start = _Locus(), list[int](), old.clade_start[number]
    counts = Counter[int]()
    for place in range(old.root_start[number], old.root_start[number + 1]):
        counts[old.root[place]] += max(old.root_count[place], 0)
    for here in range(start, old.clade_start[number + 1]):
        kind, first, second = old.kind[here], old.first[here], old.second[here]
        if kind == LEAF:
            new.append(locus.add(first))
        elif kind == PAIR:
            new.append(locus.add([(new[first], new[second], 0.0)]))
        elif kind == CHOICE:
            forks = []
            for fork in range(first, first + second):
                one, other = old.fork_parts[fork]
                forks.append((new[one], new[other], old.fork_log_weight[fork]))
            new.append(locus.add(forks))
        else:
            pool = old.pool_start[number] + first
            listed = list(enumerate(old.member[old.member_start[pool] : old.member_start[pool + 1]]))
            members = Counter(
                new[each] for place, each in listed if place >= old.num_inputs[pool] or second >> place & 1
            )
            # An edge between two polytomies is a root of both, so each takes half of it.
            shared = old.counted_twice[pool] if here - start in counts else 0
            twice = Counter(new[each] for place, each in listed if shared >> place & 1)
            forks = []
            for one, other, log_ways in locus.forks(tuple(sorted(members.items()))):
                halved = (twice[one] + twice[other]) / (members[one] + members[other] or 1)
                forks.append((one, other, log_ways + math.log(1 - halved / 2)))
            new.append(locus.add(forks))
    return locus.clades, [(new[root], count) for root, count in counts.items() if count]
