"""One iteration of the chain: which moves it makes, and in what order."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from numpy.random import Generator

from coalkit.arrays import Floats
from coalkit.demography.conditional import (
    Timing,
    log_scaling_ratio,
    move_along_ridge,
    move_kappa,
    move_scale,
    move_size,
    move_times,
    new_timing,
    shuffle_branches,
)
from coalkit.demography.density import clock_at, log_density_change, move_node, scale_genealogy, set_clocks
from coalkit.demography.genealogy import (
    GROWTH,
    PARAMETERS,
    SHAPE,
    Genealogy,
    branch_length,
    list_downwards,
    root_edge_length,
)
from coalkit.demography.interchange import sweep_interchanges
from coalkit.demography.metropolis import accept, symmetric_step
from coalkit.demography.mutations import Mutations, Tracing, draw_mutations, new_mutations, new_tracing
from coalkit.demography.priors import Densities, log_prior_ratio
from coalkit.demography.pruning import Partials, log_likelihood_across, new_partials, prune, update_node
from coalkit.demography.regraft import Parsimony, new_parsimony, regraft
from coalkit.demography.sites import Sites
from coalkit.runtime.compilation.jit import kernel, lean_kernel

COLUMNS = (*PARAMETERS, "root_height", "tree_length", "log_likelihood")
# Between sequences more different than this, the fast sites hide many substitutions.
_HIDING_DIVERSITY = 0.05


class Schedule(NamedTuple):
    """How often an iteration makes each move. The five after `rounds` are made in every round."""

    kappa: int = 0
    rounds: int = 1
    shuffles: int = 0
    times: int = 0
    size: int = 0
    scale: int = 0
    ridge: int = 0
    shape: int = 0
    free_scale: int = 0
    root: int = 0
    interchanges: float = 0.0
    """The chance of a sweep."""
    regrafts: int = 0


def plan_moves(sites: Sites, categories: int, growing: bool, free_topology: bool) -> Schedule:
    """Rounds cost nothing per site, so long alignments afford more of them. Growth needs more to mix."""
    affordable = sites.masks.shape[1] * categories // 32
    # Moves of the topology get about a third of the time. With rate categories, the others cost more.
    searching = (1.0 if categories > 1 else 0.5) * free_topology
    hiding = bool(categories > 1 and sites.diversity() > _HIDING_DIVERSITY)
    return Schedule(
        kappa=1,
        rounds=min(max(affordable, 8), 12) if growing else min(max(affordable // 4, 2), 6),
        shuffles=int(free_topology),
        times=1,
        size=1,
        scale=1,
        ridge=2 * growing,
        shape=3 * (categories > 1) - hiding,
        free_scale=int(hiding),
        root=4,
        interchanges=searching,
        regrafts=math.ceil(searching * sites.num_sequences / 8),
    )


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that the chains of one run share."""

    sites: Sites
    rate_table: Floats
    priors: Densities
    growing: bool
    schedule: Schedule


class Chain(NamedTuple):
    tree: Genealogy
    priors: Densities
    growing: bool
    schedule: Schedule
    partials: Partials
    tracing: Tracing
    mutations: Mutations
    timing: Timing
    parsimony: Parsimony


def new_chain(model: Model, start: Genealogy) -> Chain:
    tree, sites = start.copy(), model.sites
    return Chain(
        tree=tree,
        priors=model.priors,
        growing=model.growing,
        schedule=model.schedule,
        partials=new_partials(sites, model.rate_table, tree.parameters),
        tracing=new_tracing(sites, model.rate_table.shape[1]),
        mutations=new_mutations(sites.num_sequences),
        timing=new_timing(sites.num_sequences),
        parsimony=new_parsimony(sites),
    )


@kernel
def advance(chain: Chain, fresh: bool, trace: Floats, rng: Generator) -> None:
    """Make one iteration for each row of `trace`, and record its `COLUMNS` there.

    `fresh` says that this is the chain's first call, so its vectors are still to be computed.
    """
    tree, partials, schedule, clocks = chain.tree, chain.partials, chain.schedule, chain.timing.clocks
    if fresh:
        prune(partials, tree)
    for row in range(len(trace)):
        list_downwards(tree, partials.order)
        draw_mutations(partials, tree, chain.tracing, chain.mutations, rng)
        set_clocks(tree, clocks)
        _move_given_mutations(chain, rng)
        # The moves from here on sum over histories, so the one that was drawn is forgotten.
        log_likelihood = _move_shape_and_scale(chain, rng)
        log_likelihood = _move_root(partials, tree, clocks, schedule.root, log_likelihood, rng)
        if rng.random() < schedule.interchanges:
            log_likelihood = sweep_interchanges(partials, tree, clocks, log_likelihood, rng)
        if schedule.regrafts:
            tries = schedule.regrafts
            log_likelihood = regraft(partials, tree, chain.parsimony, clocks, tries, log_likelihood, rng)
        for index in range(len(tree.parameters)):
            trace[row, index] = tree.parameters[index]
        length = 0.0
        for node in range(len(tree.parent)):
            length += branch_length(tree, node)
        trace[row, -3], trace[row, -2], trace[row, -1] = tree.time[-1], length, log_likelihood


@lean_kernel
def _move_given_mutations(chain: Chain, rng: Generator) -> None:
    tree, mutations, timing, priors = chain.tree, chain.mutations, chain.timing, chain.priors
    schedule = chain.schedule
    for _ in range(schedule.kappa):
        move_kappa(tree, mutations, chain.partials.frequencies, priors.kappa, rng)
    for _ in range(schedule.rounds):
        for _ in range(schedule.shuffles):
            shuffle_branches(tree, mutations, rng)
        for _ in range(schedule.times):
            move_times(tree, mutations, timing, rng)
        for _ in range(schedule.size):
            move_size(tree, timing, priors, chain.growing, rng)
        for _ in range(schedule.ridge):
            move_along_ridge(tree, mutations, timing, priors, rng)
        for _ in range(schedule.scale):
            move_scale(tree, mutations, timing, priors, chain.growing, rng)


@lean_kernel
def _move_shape_and_scale(chain: Chain, rng: Generator) -> float:
    """The moves that change every vector. Leaves those up to date, and returns the log-likelihood.

    Where many substitutions are hidden, a history ties the tree's scale down far more than the data do.
    """
    tree, partials, clocks = chain.tree, chain.partials, chain.timing.clocks
    log_likelihood, stale = prune(partials, tree), False
    for attempt in range(chain.schedule.shape + chain.schedule.free_scale):
        old, factor = tree.parameters[SHAPE], 1.0
        if attempt < chain.schedule.shape:
            step = math.exp(-3 * rng.random()) * symmetric_step(rng)
            new = old * math.exp(step)
            change = step + log_prior_ratio(chain.priors.shape, new, old)
        else:
            # The distinct columns stand in for the substitutions that can be seen.
            new, factor = old, math.exp(0.7 * symmetric_step(rng) / math.sqrt(len(partials.weights)))
            change = log_scaling_ratio(tree, chain.priors, chain.growing, factor, 1.0)
        if change == -math.inf:
            continue
        tree.parameters[SHAPE] = new
        scale_genealogy(tree, clocks, factor)
        proposed = prune(partials, tree)
        stale = not accept(change + proposed - log_likelihood, rng)
        if stale:
            tree.parameters[SHAPE] = old
            scale_genealogy(tree, clocks, 1 / factor)
        else:
            log_likelihood = proposed
    return prune(partials, tree) if stale else log_likelihood


@lean_kernel
def _move_root(
    partials: Partials, tree: Genealogy, clocks: Floats, tries: int, log_likelihood: float, rng: Generator
) -> float:
    """Move the root free of any history, whose hidden substitutions on so long an edge would hold it back.

    The step is in the square root of the edge's expected count, whose standard deviation is about a half.
    """
    root, left, right = len(tree.parent) - 1, tree.children[-1, 0], tree.children[-1, 1]
    sites = 1.0
    for weight in partials.weights:
        sites += weight
    for _ in range(tries):
        length = root_edge_length(tree)
        factor = 1 + 0.6 * symmetric_step(rng) / math.sqrt(sites * length)
        time = tree.time[root] + length * (factor**2 - 1) / 2
        if factor > 0 and time > max(tree.time[left], tree.time[right]):
            clock = clock_at(time, tree.parameters[GROWTH])
            proposed = log_likelihood_across(partials, left, right, length * factor**2)
            change = math.log(factor) + log_density_change(tree, clocks, root, time, clock)
            if accept(change + proposed - log_likelihood, rng):
                move_node(tree, clocks, root, time, clock)
                log_likelihood = proposed
    update_node(partials, tree, root)
    return log_likelihood
