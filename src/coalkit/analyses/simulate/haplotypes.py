"""Haplotypes drawn from a population tree or graph, with mutations at infinitely many sites."""

from typing import TYPE_CHECKING

import numpy as np

from coalkit.analyses.simulate.model import Simulator, check_rate
from coalkit.arrays import Floats, Integers
from coalkit.data.haplotypes.locus import Locus
from coalkit.data.sites import Alleles
from coalkit.errors import InputError, LimitError
from coalkit.models.graph_edges import NamedGraph
from coalkit.models.tree import Tree

if TYPE_CHECKING:
    import tskit

DEFAULT_LOCUS_LENGTH = 10_000
MAX_CALLS_PER_LOCUS = 10**9


def simulate_haplotypes(
    tree: Tree | NamedGraph,
    *,
    haplotypes: int,
    num_loci: int,
    theta: float,
    seed: int,
    recombination: float = 0,
    migration: float = 0,
    growth: float = 0,
    locus_length: int | None = DEFAULT_LOCUS_LENGTH,
    polarised: bool = True,
) -> list[Locus]:
    """Draw unlinked loci. Populations are numbered in the order of `tree.leaf_names()`.

    `tree` may also be a graph with its names, as `read_graphs` gives them; those then set the order.
    Lengths in `tree` are in coalescent units. The rates are ms's: `theta` is 4Nu and `recombination`
    4Nr, both per locus; `migration` is 4Nm, as in `-I`; `growth` is alpha, as in `-G`.
    Each locus is a contig of `locus_length` bases; with None, loci and sites get no coordinates.
    Allele 0 is always ancestral, and `polarised` says whether the loci admit to knowing it.
    """
    model = Simulator(tree, haplotypes, migration=migration, growth=growth, recombination=recombination)
    check_rate("theta", theta)
    populations = model.populations
    population = np.repeat(np.arange(len(populations)), haplotypes)
    names = tuple(f"{name}_{number + 1}" for name in populations for number in range(haplotypes))
    random = np.random.default_rng(seed)
    loci = []
    for number, genealogy in enumerate(model.genealogies(num_loci, random), start=1):
        places, alleles = mutate(genealogy, theta, random)
        name, known = f"locus{number}", np.full(len(places), polarised)
        if locus_length is None:
            loci.append(Locus(name, population, names, alleles, known))
        else:
            bases = _distinct_bases(places, locus_length)
            loci.append(Locus(name, population, names, alleles, known, name, 0, locus_length, bases))
    return loci


def mutate(
    genealogy: "tskit.TreeSequence", theta: float, random: np.random.Generator
) -> tuple[Floats, Alleles]:
    """Each mutation's place in [0, 1), in order, and its carriers.

    `msprime.sim_mutations` does the same, but setting it up costs several times a small locus's genealogy.
    """
    time, left, child = genealogy.nodes_time, genealogy.edges_left, genealogy.edges_child
    span = genealogy.edges_right - left
    expected = theta / 2 * span * (time[genealogy.edges_parent] - time[child])
    num_samples = genealogy.num_samples
    if expected.sum() * num_samples > MAX_CALLS_PER_LOCUS:
        raise LimitError(
            f"a locus would have about {expected.sum():.3g} sites; lower --theta or shorten the branches"
        )
    edges = np.repeat(np.arange(len(child)), random.poisson(expected))
    places = left[edges] + span[edges] * random.random(len(edges))
    order = np.argsort(places)
    places, nodes = places[order], child[edges[order]].tolist()
    alleles = np.zeros((len(places), num_samples), dtype=np.int8)
    local_tree = genealogy.first()
    ends = iter(genealogy.breakpoints(as_array=True)[1:].tolist())
    end = next(ends)
    carriers: dict[int, Integers] = {}
    for site, (place, node) in enumerate(zip(places.tolist(), nodes, strict=True)):
        while place >= end and end < 1:
            local_tree.next()
            end, carriers = next(ends), {}
        if node not in carriers:
            below = local_tree.preorder(node)
            carriers[node] = below[below < num_samples]
        alleles[site, carriers[node]] = 1
    return places, alleles


def _distinct_bases(places: Floats, locus_length: int) -> Integers:
    """Round places to bases, moving sites aside where two would share one."""
    if len(places) > locus_length:
        raise InputError(
            f"a locus has {len(places):,} mutations but only {locus_length:,} bases; "
            "raise --locus-length or lower --theta"
        )
    rank = np.arange(len(places))
    slack = np.maximum.accumulate((places * locus_length).astype(np.int64) - rank)
    return np.minimum(slack, locus_length - len(places)) + rank
