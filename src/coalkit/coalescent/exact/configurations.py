"""The exact engine for many populations (Wu 2012, 2015), with its gradient.

It walks up the population tree with the chance of each ancestral configuration. Along a branch,
coalescence paths are counted apart for each number u of entering lineages, and weighed by h(u, v, t).
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import (
    from_log,
    from_plain,
    is_within,
    pairs,
    plus,
    times,
    to_log,
    to_plain,
)
from coalkit.coalescent.exact.configuration_space import Cost, Space, entering_range, lay_out, new_space
from coalkit.coalescent.gene_graphs import GeneGraphs, Loci, find_lowest
from coalkit.coalescent.transitions import Transitions, cell, tabulate_transitions
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.compilation.jit import kernel, lean_kernel, unsigned_indices
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.parallel import Workers, split_by_cost

# Path counts for more lineages than this can leave floating point's range.
MOST_PLAIN_LINEAGES = 60
STEPS_PER_CALL = 2e6


class _States(NamedTuple):
    """The configurations at the tops of all branches, end to end."""

    start: Integers
    number: Integers
    number_above: Integers
    """The same configuration in the parent branch's numbering."""
    lineages: Integers
    chance: Floats
    slope: Floats
    """The derivative of log `chance` in the branch's length."""
    adjoint: Floats
    """The derivative of the log probability in `chance`."""
    coalescence_start: Integers
    coalescence_node: Integers
    coalescence_ways: Floats


class _BranchScratch(NamedTuple):
    paths: Floats
    """Weights of coalescence paths along one branch, flattened from (configurations, entering lineages)."""
    active: Integers
    ready: Integers
    pool: Integers
    coalesced: Integers
    decay: Floats
    log_scale: Floats
    gradient: Floats


class _ConfigurationJob(NamedTuple):
    graphs: GeneGraphs
    tree: PopulationTree
    table: Transitions
    plain: Floats
    """h exp(L_v t), which a long branch does not drive to zero."""
    space: Space
    states: _States
    scratch: _BranchScratch
    with_gradient: bool


def configuration_probabilities(
    loci: Loci,
    chosen: Integers,
    tree: PopulationTree,
    cost: Cost,
    workers: Workers,
    with_gradient: bool = False,
) -> tuple[Floats, Floats]:
    """The log probability of each chosen locus, and if asked its derivatives in the lengths."""
    most = tree.sum_below(loci.graphs.lineages[chosen]).max(axis=0, initial=1)
    table = tabulate_transitions(tree.length, np.zeros_like(most), most)
    plain = np.empty_like(table.log_chance)
    _rescale(table, tree.length, plain)
    log_probability = np.empty(len(chosen))
    gradient = np.zeros((len(chosen), len(most) if with_gradient else 0))

    def run(part: slice) -> None:
        states, cells = int(cost.states[chosen[part]].max()) + 1, int(cost.cells[chosen[part]].max())
        coalescences = int(cost.steps[chosen[part]].max()) if with_gradient else 0
        storage = _allocate(states, coalescences, cells, int(most[-1]), len(most))
        job = _ConfigurationJob(
            loci.graphs, tree, table, plain, new_space(loci, tree), *storage, with_gradient
        )
        _run(job, chosen[part], log_probability[part], gradient[part])

    list(workers.map_here(run, split_by_cost(cost.steps[chosen], STEPS_PER_CALL)))
    return log_probability, gradient


def _allocate(
    states: int, coalescences: int, cells: int, lineages: int, branches: int
) -> tuple[_States, _BranchScratch]:
    def integers(size: int) -> Integers:
        return np.empty(size, dtype=np.int64)

    return (
        _States(
            start=integers(branches + 1),
            number=integers(states),
            number_above=integers(states),
            lineages=integers(states),
            chance=np.empty(states),
            slope=np.empty(states),
            adjoint=np.empty(states),
            coalescence_start=integers(states),
            coalescence_node=integers(coalescences),
            coalescence_ways=np.empty(coalescences),
        ),
        _BranchScratch(
            paths=np.empty(cells),
            active=integers(lineages),
            ready=integers(lineages),
            pool=integers(lineages),
            coalesced=integers(lineages),
            decay=np.empty(lineages + 2),
            log_scale=np.empty(branches),
            gradient=np.empty(branches),
        ),
    )


@kernel
@unsigned_indices
def _rescale(table: Transitions, length: Floats, plain: Floats) -> None:
    for branch in range(len(length) - 1):
        for entering in range(table.most[branch] + 1):
            for leaving in range(entering + 1):
                here = cell(table, branch, entering, leaving)
                plain[here] = math.exp(table.log_chance[here] + pairs(leaving) * length[branch])


@kernel
@unsigned_indices
def _run(job: _ConfigurationJob, chosen: Integers, log_probability: Floats, gradient: Floats) -> None:
    job = by_reference(job)
    graphs = job.graphs
    for position in range(len(chosen)):
        locus = chosen[position]
        find_lowest(graphs, locus, job.tree, job.space.lowest, job.space.parts)
        reference, total = -math.inf, 0.0
        for root in range(graphs.root_start[locus], graphs.root_start[locus + 1]):
            value = _rooting(job, locus, graphs.root[root])
            shrink = 1.0
            if value > reference:
                shrink, reference = math.exp(reference - value), value
            share = graphs.root_count[root] * math.exp(value - reference)
            total = total * shrink + share
            for branch in range(gradient.shape[1]):
                gradient[position, branch] *= shrink
                gradient[position, branch] += share * job.scratch.gradient[branch]
        log_probability[position] = reference + math.log(total)
        for branch in range(gradient.shape[1]):
            gradient[position, branch] /= total


@lean_kernel
@unsigned_indices
def _rooting(job: _ConfigurationJob, locus: int, root: int) -> float:
    """Above the branch where all its lineages meet, a gene tree sees just one endless population."""
    tree, space, states = job.tree, job.space, job.states
    num_nodes = lay_out(job.graphs, locus, root, tree, space)
    top, logarithmic = space.lowest[root], False
    for branch in range(top + 1):
        logarithmic |= space.most[branch] > MOST_PLAIN_LINEAGES
    states.start[0] = states.coalescence_start[0] = 0
    log_probability = 0.0
    for branch in range(top + 1):
        states.start[branch + 1] = states.start[branch]
        if is_within(tree, branch, top):
            _enter(job, branch, top, logarithmic)
            _cross(job, branch, top, num_nodes, logarithmic)
            log_probability += job.scratch.log_scale[branch]
            if branch < top:
                log_probability -= pairs(space.fewest[branch]) * tree.length[branch]
    if job.with_gradient:
        for branch in range(len(tree.parent) - 1, -1, -1):
            job.scratch.gradient[branch] = 0.0
            if branch <= top and states.start[branch + 1] > states.start[branch]:
                _reverse(job, branch, top, logarithmic)
    return log_probability


@lean_kernel
def _width(job: _ConfigurationJob, branch: int, top: int) -> int:
    return 1 if branch == top else entering_range(job.space, job.tree, branch)


@lean_kernel
@unsigned_indices
def _entry(job: _ConfigurationJob, branch: int, width: int, left: int, right: int) -> int:
    """Where in `paths` two child configurations land. Column 0 is for the most lineages."""
    states = job.states
    column = job.space.most[branch] - states.lineages[left] - states.lineages[right] if width > 1 else 0
    return (states.number_above[left] + states.number_above[right]) * width + column


@lean_kernel
@unsigned_indices
def _enter(job: _ConfigurationJob, branch: int, top: int, logarithmic: bool) -> None:
    states, paths, width = job.states, job.scratch.paths, _width(job, branch, top)
    zero = from_plain(0.0, logarithmic)
    for position in range(int(job.space.size[branch]) * width):
        paths[position] = zero
    left, right = job.tree.left[branch], job.tree.right[branch]
    if left < 0:
        paths[0] = from_plain(1.0, logarithmic)
        return
    for one in range(states.start[left], states.start[left + 1]):
        for other in range(states.start[right], states.start[right + 1]):
            here = _entry(job, branch, width, one, other)
            joint = times(states.chance[one], states.chance[other], logarithmic)
            paths[here] = plus(paths[here], joint, logarithmic)


@lean_kernel
@unsigned_indices
def _set_decay(job: _ConfigurationJob, branch: int, logarithmic: bool) -> None:
    """exp(-L_v t) relative to the fewest lineages, whose own factor is kept as a logarithm."""
    fewest, length = job.space.fewest[branch], job.tree.length[branch]
    job.scratch.decay[fewest] = from_plain(1.0, logarithmic)
    for leaving in range(fewest + 1, job.space.most[branch] + 1):
        job.scratch.decay[leaving] = from_log((pairs(fewest) - pairs(leaving)) * length, logarithmic)


@lean_kernel
@unsigned_indices
def _chance(job: _ConfigurationJob, branch: int, entering: int, leaving: int, logarithmic: bool) -> float:
    here = cell(job.table, branch, entering, leaving)
    if logarithmic:
        return job.table.log_chance[here] + pairs(job.space.fewest[branch]) * job.tree.length[branch]
    return job.plain[here] * job.scratch.decay[leaving]


@lean_kernel
@unsigned_indices
def _cross(job: _ConfigurationJob, branch: int, top: int, num_nodes: int, logarithmic: bool) -> None:
    """Visit the configurations like an odometer, so that each comes after all that lead to it."""
    space, states, paths = job.space, job.states, job.scratch.paths
    active, pool, coalesced = job.scratch.active, job.scratch.pool, job.scratch.coalesced
    width, most = _width(job, branch, top), space.most[branch]
    above = branch if branch == top else job.tree.parent[branch]
    stride, stride_above, ready = space.stride[branch], space.stride[above], job.scratch.ready
    degree, up, with_gradient = space.degree, space.up, job.with_gradient
    num_active = 0
    if most >= 2:
        for node in range(num_nodes):
            pool[node], coalesced[node] = space.leaves[branch, node], 0
            if space.stride[branch, node] > 0:
                active[num_active] = node
                num_active += 1
    if branch < top:
        _set_decay(job, branch, logarithmic)
    state, number, number_above, lineages = states.start[branch], 0, 0, most
    while True:
        if branch < top or with_gradient:
            states.number[state], states.number_above[state] = number, number_above
            states.lineages[state] = lineages
        if branch < top:
            _leave(job, branch, state, width, logarithmic)
        coalescence = states.coalescence_start[state] if with_gradient else 0
        # With no end to the branch, the next coalescence is simply one of the pairs.
        per_pair = 1.0 / pairs(lineages) if branch == top else 1.0
        # Gathering the nodes that can coalesce without a test for each spares the branch predictor.
        num_ready = 0
        for position in range(num_active):
            ready[num_ready] = position
            num_ready += pool[active[position]] >= 2
        for position in range(num_ready):
            node = active[ready[position]]
            ways = from_plain(pairs(pool[node]) * per_pair, logarithmic)
            source, target = number * width, (number + stride[node]) * width
            paths[target] = plus(paths[target], times(paths[source], ways, logarithmic), logarithmic)
            for column in range(1, width):
                onward = times(paths[source + column], ways, logarithmic)
                paths[target + column] = plus(paths[target + column], onward, logarithmic)
            if with_gradient:
                states.coalescence_node[coalescence], states.coalescence_ways[coalescence] = node, ways
                coalescence += 1
        state += 1
        if with_gradient:
            states.coalescence_start[state] = coalescence
        if num_ready == 0:
            break
        next_to_coalesce = ready[0]
        for position in range(next_to_coalesce + 1):
            node = active[position]
            change = 1 if position == next_to_coalesce else -coalesced[node]
            if change == 0:
                continue
            last = degree[node] - 1
            if node > 0:
                pool[up[node]] += int(coalesced[node] + change == last) - int(coalesced[node] == last)
            coalesced[node] += change
            pool[node] -= change
            lineages -= change
            number += change * stride[node]
            number_above += change * stride_above[node]
    states.start[branch + 1] = state
    if branch == top:
        job.scratch.log_scale[branch] = to_log(paths[number], logarithmic)
    else:
        _normalise(job, branch, logarithmic)


@lean_kernel
@unsigned_indices
def _leave(job: _ConfigurationJob, branch: int, state: int, width: int, logarithmic: bool) -> None:
    states, most = job.states, job.space.most[branch]
    leaving, source = states.lineages[state], states.number[state] * width
    chance = gain = from_plain(0.0, logarithmic)
    for column in range(width if width <= most - leaving else most - leaving + 1):
        paths, entering = job.scratch.paths[source + column], most - column
        through = times(paths, _chance(job, branch, entering, leaving, logarithmic), logarithmic)
        chance = plus(chance, through, logarithmic)
        if job.with_gradient and entering > leaving:
            through = times(paths, _chance(job, branch, entering, leaving + 1, logarithmic), logarithmic)
            gain = plus(gain, through, logarithmic)
    states.chance[state] = chance
    if job.with_gradient:
        states.slope[state] = -pairs(leaving)
        if chance > (-math.inf if logarithmic else 1e-290):
            states.slope[state] += math.exp(gain - chance) if logarithmic else gain / chance


@lean_kernel
@unsigned_indices
def _normalise(job: _ConfigurationJob, branch: int, logarithmic: bool) -> None:
    states = job.states
    largest = -math.inf
    for state in range(states.start[branch], states.start[branch + 1]):
        if states.chance[state] > largest:
            largest = states.chance[state]
    job.scratch.log_scale[branch] = to_log(largest, logarithmic)
    inverse = -largest if logarithmic else 1.0 / largest
    for state in range(states.start[branch], states.start[branch + 1]):
        states.chance[state] = times(states.chance[state], inverse, logarithmic)


@lean_kernel
@unsigned_indices
def _reverse(job: _ConfigurationJob, branch: int, top: int, logarithmic: bool) -> None:
    """Turn the adjoints at a branch's top into its derivative and its children's adjoints."""
    states, paths, width = job.states, job.scratch.paths, _width(job, branch, top)
    zero, most = from_plain(0.0, logarithmic), job.space.most[branch]
    inverse = from_log(-job.scratch.log_scale[branch], logarithmic)
    if branch < top:
        _set_decay(job, branch, logarithmic)
    for state in range(states.start[branch + 1] - 1, states.start[branch] - 1, -1):
        source, leaving = states.number[state] * width, states.lineages[state]
        if branch == top:
            paths[source] = inverse if leaving == 1 else zero
        else:
            posterior = to_plain(times(states.adjoint[state], states.chance[state], logarithmic), logarithmic)
            job.scratch.gradient[branch] += posterior * states.slope[state]
            adjoint = times(states.adjoint[state], inverse, logarithmic)
            for column in range(width):
                chance = zero
                if most - column >= leaving:
                    chance = _chance(job, branch, most - column, leaving, logarithmic)
                paths[source + column] = times(adjoint, chance, logarithmic)
        for coalescence in range(states.coalescence_start[state], states.coalescence_start[state + 1]):
            target = source + job.space.stride[branch, states.coalescence_node[coalescence]] * width
            for column in range(width):
                onward = times(paths[target + column], states.coalescence_ways[coalescence], logarithmic)
                paths[source + column] = plus(paths[source + column], onward, logarithmic)
    left, right = job.tree.left[branch], job.tree.right[branch]
    if left < 0:
        return
    for other in range(states.start[right], states.start[right + 1]):
        states.adjoint[other] = zero
    for one in range(states.start[left], states.start[left + 1]):
        total = zero
        for other in range(states.start[right], states.start[right + 1]):
            adjoint = paths[_entry(job, branch, width, one, other)]
            total = plus(total, times(adjoint, states.chance[other], logarithmic), logarithmic)
            from_one = times(adjoint, states.chance[one], logarithmic)
            states.adjoint[other] = plus(states.adjoint[other], from_one, logarithmic)
        states.adjoint[one] = total
