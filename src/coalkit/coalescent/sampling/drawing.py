"""Draws a history from the tilted tables: a root, resolved polytomies, and each coalescence's branch.

As in those tables, k is a number of coalescences on the branch at hand.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import pairs
from coalkit.coalescent.gene_graphs import LEAF, POOL, Loci
from coalkit.coalescent.pools import (
    LocusTables,
    find_join,
    most_waiting,
    pool_input,
    shares_from_left,
    waiting_row,
)
from coalkit.coalescent.sampling.tilted_tables import (
    Tables,
    find_fork,
    find_step,
    fork_rows,
    is_on_graph,
    log_complete,
    log_joined,
    num_forks,
    row_size,
)
from coalkit.runtime.compilation.jit import lean_kernel, unsigned_indices
from coalkit.runtime.random_numbers import Stream, below, new_stream, uniform

History = NDArray[np.int16]
"""Three numbers for each coalescence, parents first: its BRANCH, and its two children. A child is a
coalescence's number, or -1 less the population of a leaf. A position in this array is called a slot."""
BRANCH = 0
FIELDS = 3


class Walker(NamedTuple):
    stream: Stream
    root_weight: Floats
    """Running sums of the weights of the locus's roots."""
    odds: Floats
    """Running sums for the choice at hand."""
    clades: Integers
    """A stack of (clade, branch, coalescences on it, slot) still to be drawn."""
    segments: Integers
    """A stack of (inputs, branch, waiting lineages) still to be walked within one pool."""
    lineages: Integers
    """A stack of the slots of those waiting lineages."""
    heights: Integers
    """Holds the height of `clades` and the number of coalescences drawn."""
    entered: Integers
    """On a graph: the lineages that have entered each edge."""


def new_walker(loci: Loci, branches: int) -> Walker:
    size = loci.most_clades
    return Walker(
        stream=new_stream(),
        root_weight=np.empty(size),
        odds=np.empty(size + 64),
        clades=np.empty((size, 4), dtype=np.int64),
        segments=np.empty((branches + 1, 3), dtype=np.int64),
        lineages=np.empty(size, dtype=np.int64),
        heights=np.empty(2, dtype=np.int64),
        entered=np.empty(branches, dtype=np.int64),
    )


@lean_kernel
@unsigned_indices
def weigh_roots(locus: LocusTables, walker: Walker) -> float:
    """Ready `walker` for newly filled tables, and return the log of the weight of all histories."""
    graphs, tables = locus.graphs, locus.tables
    first, count = graphs.root_start[locus.number], _num_roots(locus)
    largest = -math.inf
    for position in range(count):
        log_weight = tables.log_total[tables.clade_row[graphs.root[first + position], 0]]
        walker.root_weight[position] = log_weight
        largest = log_weight if log_weight > largest else largest
    positive = total = 0.0
    for position in range(count):
        weight = graphs.root_count[first + position] * math.exp(walker.root_weight[position] - largest)
        total += weight
        positive += weight if weight > 0.0 else 0.0
        walker.root_weight[position] = positive
    return largest + math.log(total)


@lean_kernel
@unsigned_indices
def _num_roots(locus: LocusTables) -> int:
    return locus.graphs.root_start[locus.number + 1] - locus.graphs.root_start[locus.number]


@lean_kernel
@unsigned_indices
def _choose(running: Floats, count: int, stream: Stream) -> int:
    if count == 1:
        return 0
    point, choice = uniform(stream) * running[count - 1], 0
    for position in range(count - 1):
        choice += running[position] <= point
    return choice


@lean_kernel
@unsigned_indices
def _choose_coalescences(tables: Tables, row: int, stream: Stream) -> int:
    start, last = tables.start[row], row_size(tables, row) - 1
    if last == 0:
        return 0
    point = uniform(stream)
    for k in range(last):
        point -= tables.coefficient[start + k]
        if point < 0.0:
            return k
    return last


@lean_kernel
@unsigned_indices
def draw_history(locus: LocusTables, walker: Walker, history: History) -> None:
    graphs, tree, tables = locus.graphs, locus.tree, locus.tables
    for branch in range(len(tables.log_share)):
        walker.entered[branch] = 0
    accepted = False
    while not accepted:
        choice = _choose(walker.root_weight, _num_roots(locus), walker.stream)
        root = graphs.root[graphs.root_start[locus.number] + choice]
        walker.heights[0] = walker.heights[1] = 0
        k = _choose_coalescences(tables, tables.clade_row[root, 0], walker.stream)
        # The root has no parent, so it is written to a slot that its own branch then overwrites.
        _place(locus, walker, history, root, len(tree.parent) - 1, k, BRANCH)
        accepted = True
        while accepted and walker.heights[0] > 0:
            walker.heights[0] -= 1
            task = walker.clades[walker.heights[0]]
            clade, branch, k, slot = task[0], task[1], task[2], task[3]
            if graphs.kind[locus.clade_start + clade] != POOL:
                _draw_pair(locus, walker, history, clade, branch, k, slot)
            else:
                accepted = _draw_pool(locus, walker, history, clade, branch, k, slot)


@lean_kernel
@unsigned_indices
def _place(
    locus: LocusTables, walker: Walker, history: History, clade: int, branch: int, k: int, slot: int
) -> None:
    if locus.graphs.kind[locus.clade_start + clade] == LEAF:
        history[slot] = -1 - locus.graphs.first[locus.clade_start + clade]
        if is_on_graph(locus):
            _descend_graph(locus, walker, clade, branch)
    else:
        task = walker.clades[walker.heights[0]]
        task[0], task[1], task[2], task[3] = clade, branch, k, slot
        walker.heights[0] += 1


@lean_kernel
@unsigned_indices
def _add_coalescence(walker: Walker, history: History, branch: int, slot: int) -> int:
    """Return the slot of its first child."""
    coalescence = walker.heights[1]
    walker.heights[1] += 1
    history[slot] = coalescence
    history[FIELDS * coalescence + BRANCH] = branch
    return FIELDS * coalescence + 1


@lean_kernel
@unsigned_indices
def _split_odds(
    tables: Tables, one: int, other: int, total: int, as_rate: bool, odds: Floats
) -> tuple[int, int]:
    """Running odds of row `one`'s share of `total` coalescences. Return the least share, and how many."""
    least, most = total - row_size(tables, other) + 1, row_size(tables, one) - 1
    least, most = least if least > 0 else 0, most if most < total else total
    running = 0.0
    for share in range(least, most + 1):
        weight = tables.coefficient[tables.start[one] + share]
        running += (
            weight * tables.coefficient[tables.start[other] + total - share] * (share if as_rate else 1)
        )
        odds[share - least] = running
    return least, most - least + 1


@lean_kernel
@unsigned_indices
def _draw_pair(
    locus: LocusTables, walker: Walker, history: History, clade: int, branch: int, k: int, slot: int
) -> None:
    tree, tables = locus.tree, locus.tables
    depth = tree.depth[branch]
    if k == 0 and is_on_graph(locus):
        branch, k = _descend_graph(locus, walker, clade, branch)
    elif k == 0:
        while k == 0:
            depth += 1
            k = _choose_coalescences(tables, tables.clade_row[clade, depth], walker.stream)
        branch = locus.layout.lowest[clade]
        while tree.depth[branch] > depth:
            branch = tree.parent[branch]
    fork = 0 if num_forks(locus, clade) == 1 else _choose_fork(locus, walker, clade, branch, k)
    first, second, _ = find_fork(locus, clade, fork)
    share = 0
    if k > 1:
        depth = tree.depth[branch]
        left, right = tables.clade_row[first, depth], tables.clade_row[second, depth]
        least, count = _split_odds(tables, left, right, k - 1, False, walker.odds)
        share = least + _choose(walker.odds, count, walker.stream)
    children = _add_coalescence(walker, history, branch, slot)
    _place(locus, walker, history, first, branch, share, children)
    _place(locus, walker, history, second, branch, k - 1 - share, children + 1)


@lean_kernel
@unsigned_indices
def _descend_graph(locus: LocusTables, walker: Walker, clade: int, branch: int) -> tuple[int, int]:
    """Follow a lineage down from the foot of an edge, to a tip or to the edge where it formed, with its k."""
    tree, tables, k = locus.tree, locus.tables, 0
    while k == 0:
        walker.entered[branch] += 1
        left, right = tree.left[branch], tree.right[branch]
        if left < 0:
            break
        one, other = log_complete(locus, clade, left), log_complete(locus, clade, right)
        goes_left = other == -math.inf or (
            one > -math.inf and uniform(walker.stream) * (1.0 + math.exp(min(other - one, 700.0))) < 1.0
        )
        branch = left if goes_left else right
        k = _choose_coalescences(tables, tables.clade_row[clade, tree.depth[branch]], walker.stream)
    return branch, k


@lean_kernel
@unsigned_indices
def _choose_fork(locus: LocusTables, walker: Walker, clade: int, branch: int, k: int) -> int:
    tables, depth = locus.tables, locus.tree.depth[branch]
    row = tables.clade_row[clade, depth]
    point = uniform(walker.stream) * k * tables.coefficient[tables.start[row] + k]
    chosen = 0
    for fork in range(num_forks(locus, clade)):
        left, right, log_weight = fork_rows(locus, clade, fork, depth)
        count = _split_odds(tables, left, right, k - 1, False, walker.odds)[1]
        if count > 0 and walker.odds[count - 1] > 0.0:
            chosen = fork
            point -= walker.odds[count - 1] * math.exp(
                log_weight + tables.log_tilt[branch] - tables.log_total[row]
            )
            if point < 0.0:
                break
    return chosen


@lean_kernel
@unsigned_indices
def _draw_pool(
    locus: LocusTables, walker: Walker, history: History, clade: int, branch: int, k: int, slot: int
) -> bool:
    """Walk a polytomy back in time. Return False to reject a root that two polytomies both cover.

    The lineages in a pool are exchangeable, so each step undoes itself on one chosen at random.
    """
    graphs, tree, tables, stream = locus.graphs, locus.tree, locus.tables, walker.stream
    pool, mask = graphs.first[locus.clade_start + clade], graphs.second[locus.clade_start + clade]
    is_root, lineages = walker.heights[1] == 0, walker.lineages
    lineages[0], height, waiting, num_segments = slot, 1, 1, 0
    while True:
        while k > 0:
            position, share = _choose_step(locus, walker, pool, mask, branch, waiting, k)
            chosen = height - 1 - below(stream, waiting)
            slot = lineages[chosen]
            if position < 0:
                lineages[chosen] = _add_coalescence(walker, history, branch, slot)
                lineages[height] = lineages[chosen] + 1
                height, waiting = height + 1, waiting + 1
            else:
                twice = (graphs.counted_twice[locus.pool_start + pool] >> position) & 1
                if is_root and slot < FIELDS and twice and uniform(stream) < 0.5:
                    return False
                _place(locus, walker, history, pool_input(locus, pool, position), branch, share, slot)
                lineages[chosen] = lineages[height - 1]
                height, waiting, mask = height - 1, waiting - 1, mask ^ (1 << position)
            k -= share
        if tree.left[branch] < 0:
            for _ in range(waiting):
                height -= 1
                history[lineages[height]] = -1 - branch
        elif waiting > 0:
            num_segments = _split_pool(locus, walker, pool, mask, branch, waiting, height, num_segments)
        if num_segments == 0:
            return True
        num_segments -= 1
        segment = walker.segments[num_segments]
        mask, branch, waiting = segment[0], segment[1], segment[2]
        k = _choose_coalescences(tables, waiting_row(locus, pool, mask, branch, waiting), stream)


@lean_kernel
@unsigned_indices
def _choose_step(
    locus: LocusTables, walker: Walker, pool: int, mask: int, branch: int, waiting: int, k: int
) -> tuple[int, int]:
    """The pool's last step on a branch, as `find_step` numbers it, and the coalescences that go with it."""
    if mask == 0:
        return -1, 1
    tables = locus.tables
    most = most_waiting(locus, pool, mask, branch)
    row = waiting_row(locus, pool, mask, branch, waiting)
    point = uniform(walker.stream) * k * tables.coefficient[tables.start[row] + k]
    chosen = -1
    for position in range(-1, locus.graphs.num_inputs[locus.pool_start + pool]):
        step = find_step(locus, pool, mask, branch, waiting, most, position)
        if step.before < 0:
            continue
        weight = 0.0
        if position >= 0:
            count = _split_odds(tables, step.arrival, step.before, k, True, walker.odds)[1]
            weight = walker.odds[count - 1] if count > 0 else 0.0
        elif k <= row_size(tables, step.before):
            weight = pairs(waiting + 1) * tables.coefficient[tables.start[step.before] + k - 1]
        if weight > 0.0:
            chosen = position
            point -= weight * math.exp(step.log_weight - tables.log_total[row])
            if point < 0.0:
                break
    if chosen < 0:
        return -1, 1
    step = find_step(locus, pool, mask, branch, waiting, most, chosen)
    least, count = _split_odds(tables, step.arrival, step.before, k, True, walker.odds)
    return chosen, least + _choose(walker.odds, count, walker.stream)


@lean_kernel
@unsigned_indices
def _split_pool(
    locus: LocusTables,
    walker: Walker,
    pool: int,
    mask: int,
    branch: int,
    waiting: int,
    height: int,
    num_segments: int,
) -> int:
    """Send a random share of the waiting lineages down each side, and return the segments' new number."""
    join = find_join(locus, pool, mask, branch)
    least, stop = shares_from_left(join, waiting)
    from_left = least
    if join.left_most > 0 and join.right_most > 0:
        row = waiting_row(locus, pool, mask, branch, waiting)
        log_before = locus.tables.log_total[row] + math.log(locus.tables.coefficient[locus.tables.start[row]])
        point = uniform(walker.stream)
        for from_left in range(least, stop):
            point -= math.exp(
                log_joined(locus, pool, branch, join, from_left, waiting - from_left) - log_before
            )
            if point < 0.0:
                break
        lineages = walker.lineages[height - waiting : height]
        for position in range(from_left):
            other = position + below(walker.stream, waiting - position)
            lineages[position], lineages[other] = lineages[other], lineages[position]
    for side in range(2):
        count = waiting - from_left if side else from_left
        if count > 0:
            segment = walker.segments[num_segments]
            segment[0] = join.right_mask if side else join.left_mask
            segment[1] = locus.tree.right[branch] if side else locus.tree.left[branch]
            segment[2] = count
            num_segments += 1
    return num_segments
