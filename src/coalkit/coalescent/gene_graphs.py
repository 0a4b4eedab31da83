"""Gene trees in the form that every engine reads: clades, and a signed list of roots.

An unrooted tree stands for the sum over its rootings, which share their clades: each side of each
edge is one. A root inside a polytomy covers all the edges there, so an edge between two polytomies
is covered twice and is listed with a negative sign.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.coalescent.arithmetic import common_ancestor
from coalkit.errors import LimitError
from coalkit.jit import lean_kernel
from coalkit.trees.gene_tree import GeneTree
from coalkit.trees.population_tree import PopulationTree

LEAF, PAIR, POOL = 0, 1, 2
_KIND, _FIRST, _SECOND, _MERGERS = range(4)
_Record = tuple[int, int, int, int]
MOST_INPUTS = 60


class GeneGraphs(NamedTuple):
    """Distinct gene trees, end to end. Clade and pool numbers count from their locus's start."""

    clade_start: Integers
    kind: Integers
    """Clades come after their parts. A LEAF is of population `first`. A PAIR joins the clades `first`
    and `second`. A POOL joins the leaves of pool `first` and those of its inputs in the bit mask `second`."""
    first: Integers
    second: Integers
    mergers: Integers
    """A clade's leaves, less one."""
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
    """Leaves by locus and population."""


@dataclass(frozen=True, eq=False)
class Loci:
    graphs: GeneGraphs
    count: Floats
    """How many input trees each distinct one stands for."""
    distinct: Integers
    """Each input tree's number in `graphs`; -1 for a star, whose probability is always 1."""
    unrooted: Booleans
    """By distinct tree: whether nothing is known of its root."""

    def __len__(self) -> int:
        return len(self.count)

    def per_input(self, values: Floats) -> Floats:
        """Spread values of the distinct trees over the input trees, with zero for a star."""
        return np.concatenate((values, np.zeros((1, *values.shape[1:]))))[self.distinct]

    def thinned(self, step: int) -> "Loci":
        """Of the input trees that are not stars, one in every `step`."""
        inputs = self.distinct[self.distinct >= 0]
        kept, distinct, copies = np.unique(inputs[::step], return_inverse=True, return_counts=True)
        graphs = self.graphs
        clade_start, clades = gather_runs(graphs.clade_start, kept)
        pool_start, pools = gather_runs(graphs.pool_start, kept)
        member_start, members = gather_runs(graphs.member_start, pools)
        root_start, roots = gather_runs(graphs.root_start, kept)
        thinned = GeneGraphs(
            clade_start=clade_start,
            kind=graphs.kind[clades],
            first=graphs.first[clades],
            second=graphs.second[clades],
            mergers=graphs.mergers[clades],
            pool_start=pool_start,
            member_start=member_start,
            num_inputs=graphs.num_inputs[pools],
            counted_twice=graphs.counted_twice[pools],
            member=graphs.member[members],
            root_start=root_start,
            root=graphs.root[roots],
            root_count=graphs.root_count[roots],
            lineages=graphs.lineages[kept],
        )
        return Loci(thinned, copies * self.count.sum() / len(inputs), distinct, self.unrooted[kept])

    def depends_on(self, tree: PopulationTree) -> Booleans:
        """By branch: whether its length can change the probability of any of these trees."""
        within = tree.sum_below(self.graphs.lineages)
        # Three lineages and one from outside form each unrooted tree equally often, wherever they merge.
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


class _Graph:
    """One tree's clades. Those of the same shape, like the cherries of one population, are kept once."""

    def __init__(self, tree: GeneTree) -> None:
        self.clades: list[_Record] = []
        self.pools: list[tuple[list[int], list[int]]] = []
        self.counted_twice: list[int] = []
        self.roots: dict[int, int] = {}
        self._shapes: list[int] = []
        self._by_shape: dict[int, int] = {}
        self.unrooted = True
        self._add_tree(tree.parent.tolist(), tree.taxon.tolist(), tree.may_root.tolist())

    def identity(self) -> tuple[tuple[int, int], ...]:
        """The same however the tree was written."""
        return tuple(sorted((self._shapes[root], count) for root, count in self.roots.items()))

    def _add_tree(self, parent: list[int], taxon: list[int], may_root: list[bool]) -> None:
        children: list[list[int]] = [[] for _ in parent]
        for node in range(len(parent) - 1):
            children[parent[node]].append(node)
        order = list(range(len(parent)))
        if len(children[-1]) == 2:
            # A top node with two children is only a point on an edge, if the root may lie elsewhere too.
            for child, other in (children[-1], children[-1][::-1]):
                if may_root[child]:
                    children[child].append(other)
                    order = [node for node in order[:-1] if node != child] + [child]
                    break
        top = order[-1]
        if all(taxon[child] >= 0 for child in children[top]):
            return
        self.unrooted = all(may_root[node] for node in order if children[node])
        down = [0] * len(parent)
        pool_of: dict[int, int] = {}
        for node in order:
            below = children[node]
            if not below:
                down[node] = self._clade(hash((taxon[node], 0.5)), (LEAF, taxon[node], 0, 0))
            elif len(below) == 2:
                down[node] = self._pair(down[below[0]], down[below[1]])
            elif len(below) > 3 or node != top:
                pool_of[node] = self._new_pool([down[child] for child in below])
                down[node] = self._clade(*self._whole_pool(pool_of[node])[1:])
        if len(children[top]) == 2:
            self.roots[down[top]] = 1
            return
        waiting: list[tuple[int, int | None]] = [(top, None)]
        for node, up in waiting:
            if node in pool_of:
                self._root_in_pool(node, up, pool_of, children, may_root, down, waiting)
                continue
            around = [down[child] for child in children[node]] + ([] if up is None else [up])
            for position, child in enumerate(children[node]):
                rest = self._pair(around[position - 1], around[position - 2])
                if not (may_root[child] and child in pool_of):
                    self._add_root(self._pair(down[child], rest), 1)
                if may_root[child]:
                    waiting.append((child, rest))

    def _root_in_pool(
        self,
        node: int,
        up: int | None,
        pool_of: dict[int, int],
        children: list[list[int]],
        may_root: list[bool],
        down: list[int],
        waiting: list[tuple[int, int | None]],
    ) -> None:
        pool = pool_of[node]
        inputs = self.pools[pool][0]
        if up is not None:
            inputs.append(up)
        shapes, shape, whole = self._whole_pool(pool)
        self._add_root(self._clade(shape, whole, shared=False), 1)
        for position, child in enumerate(child for child in children[node] if children[child]):
            if may_root[child]:
                rest = self._pool_without(position, shapes, whole)
                waiting.append((child, rest))
                if child in pool_of:
                    self._add_root(self._pair(down[child], rest), -1)
                    self.counted_twice[pool] |= 1 << position
                    self.counted_twice[pool_of[child]] |= 1 << len(self.pools[pool_of[child]][0])

    def _add_root(self, clade: int, sign: int) -> None:
        self.roots[clade] = self.roots.get(clade, 0) + sign

    def _clade(self, shape: int, record: _Record, shared: bool = True) -> int:
        number = self._by_shape.setdefault(shape, len(self.clades)) if shared else len(self.clades)
        if number == len(self.clades):
            self.clades.append(record)
            self._shapes.append(shape)
        return number

    def _pair(self, first: int, second: int) -> int:
        one, other = self._shapes[first], self._shapes[second]
        mergers = self.clades[first][_MERGERS] + self.clades[second][_MERGERS] + 1
        return self._clade(
            hash((one, other) if one < other else (other, one)), (PAIR, first, second, mergers)
        )

    def _new_pool(self, members: list[int]) -> int:
        inputs = [clade for clade in members if self.clades[clade][_KIND] != LEAF]
        if len(inputs) > MOST_INPUTS:
            raise LimitError(
                f"a gene tree has a polytomy that joins {len(inputs)} clades, and the limit is "
                f"{MOST_INPUTS}; resolve it, or drop some of its leaves"
            )
        self.pools.append((inputs, [clade for clade in members if self.clades[clade][_KIND] == LEAF]))
        self.counted_twice.append(0)
        return len(self.pools) - 1

    def _whole_pool(self, pool: int) -> tuple[tuple[int, ...], int, _Record]:
        """Its members' shapes in order, its own shape, and its record."""
        inputs, leaves = self.pools[pool]
        shapes = tuple(sorted(map(self._shapes.__getitem__, inputs + leaves)))
        mergers = sum([self.clades[clade][_MERGERS] for clade in inputs]) + len(shapes) - 1
        return shapes, hash(shapes), (POOL, pool, (1 << len(inputs)) - 1, mergers)

    def _pool_without(self, position: int, shapes: tuple[int, ...], whole: _Record) -> int:
        _, pool, mask, mergers = whole
        left_out = self.pools[pool][0][position]
        place = shapes.index(self._shapes[left_out])
        record = (POOL, pool, mask ^ (1 << position), mergers - self.clades[left_out][_MERGERS] - 1)
        return self._clade(hash(shapes[:place] + shapes[place + 1 :]), record)


def pack_loci(trees: Iterable[GeneTree], num_populations: int) -> Loci:
    """Pack trees whose `taxon` is a population, keeping one of each set of identical trees."""
    numbers: dict[tuple[tuple[int, int], ...], int] = {(): -1}
    distinct, unrooted, clades, members = [], [], [], []
    lineages: list[Integers] = []
    roots: list[tuple[int, int]] = []
    clade_start, pool_start, member_start, root_start = [0], [0], [0], [0]
    num_inputs: list[int] = []
    counted_twice: list[int] = []
    for tree in trees:
        if len(tree.parent) < 4:
            distinct.append(-1)
            continue
        graph = _Graph(tree)
        distinct.append(numbers.setdefault(graph.identity(), len(lineages)))
        if distinct[-1] < len(lineages):
            continue
        lineages.append(np.bincount(tree.taxon + 1, minlength=num_populations + 1)[1:])
        unrooted.append(graph.unrooted)
        clades.append(np.array(graph.clades, dtype=np.int64))
        for inputs, leaves in graph.pools:
            members += inputs + leaves
            member_start.append(len(members))
            num_inputs.append(len(inputs))
        counted_twice += graph.counted_twice
        roots += graph.roots.items()
        clade_start.append(clade_start[-1] + len(graph.clades))
        pool_start.append(len(num_inputs))
        root_start.append(len(roots))

    def integers(values: object) -> Integers:
        return np.array(values, dtype=np.int64, order="C")

    kind, first, second, mergers = map(
        integers, np.concatenate([np.empty((0, 4), dtype=np.int64), *clades]).T
    )
    root, root_count = map(integers, integers(roots).reshape(-1, 2).T)
    graphs = GeneGraphs(
        clade_start=integers(clade_start),
        kind=kind,
        first=first,
        second=second,
        mergers=mergers,
        pool_start=integers(pool_start),
        member_start=integers(member_start),
        num_inputs=integers(num_inputs),
        counted_twice=integers(counted_twice),
        member=integers(members),
        root_start=integers(root_start),
        root=root,
        root_count=root_count,
        lineages=integers(lineages).reshape(-1, num_populations),
    )
    count = np.bincount(integers(distinct) + 1, minlength=len(lineages) + 1)[1:]
    return Loci(graphs, count.astype(float), integers(distinct), np.array(unrooted, dtype=bool))


def open_branches(loci: Loci, tree: PopulationTree) -> Integers:
    """The branches that can hold two lineages of some locus, ending with the root."""
    most = tree.sum_below(loci.graphs.lineages).max(axis=0, initial=0)
    return np.append(np.flatnonzero(most[:-1] >= 2), tree.root)


@lean_kernel
def list_parts(graphs: GeneGraphs, locus: int, clade: int, parts: Integers) -> int:
    """Write the clades that `clade` joins to `parts`, and return how many there are."""
    here = graphs.clade_start[locus] + clade
    if graphs.kind[here] == LEAF:
        return 0
    if graphs.kind[here] == PAIR:
        parts[0], parts[1] = graphs.first[here], graphs.second[here]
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
