"""Where chains start: at a bootstrap tree, or at one of the user's."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from coalkit.analyses.demography.mcmc.chain import ChainState
from coalkit.analyses.demography.mcmc.tuning import TUNED
from coalkit.analyses.demography.model.priors import Density, for_kernels
from coalkit.analyses.demography.model.specification import DemographicModel
from coalkit.arrays import Floats
from coalkit.errors import InputError, LimitError, with_near_matches
from coalkit.formats.text import FilePath
from coalkit.formats.trees.tree_files import read_trees
from coalkit.models.phylogram import from_tree, root_at_midpoint
from coalkit.models.tree import Tree
from coalkit.phylogeny.dating import node_times, root_by_dates, waiting_times
from coalkit.phylogeny.genealogy import Genealogy, from_children
from coalkit.phylogeny.sites import resample
from coalkit.phylogeny.tree_search import FittedTree, build_tree, improve
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status

MAX_CHAINS = 1000
_FREE_CHAINS, _FIXED_CHAINS = 4, 100
# An undated start is squeezed until the size changes by at most e to this power over it, whatever the prior.
_MOST_FOLDS = 5.0
# If the dates suggest no rate, the start takes them to span this share of the tree's height.
_LEAST_SPAN = 0.05


def given_trees(path: FilePath | None, model: DemographicModel, chains: int | None) -> list[Tree | None]:
    """Each chain's tree, or None if it is to build its own. Too few trees are used in turn, equally often."""
    if path is None:
        return [None] * (chains or (_FREE_CHAINS if model.free_topology else _FIXED_CHAINS))
    if len(model.loci) > 1:
        raise InputError(f"--trees is for one locus, and there are {len(model.loci):,}")
    least = chains or _FREE_CHAINS
    trees = _read_numbered(path, model.loci[0].names, least if model.free_topology else chains)
    repeated: list[Tree | None] = [*trees] * math.ceil(least / len(trees))
    return repeated[:least] if model.free_topology else repeated


def _read_numbered(path: FilePath, names: Sequence[str], count: int | None) -> list[Tree]:
    """The first `count` trees, or all of them, with each leaf labelled by its sequence's number."""
    trees = list(itertools.islice(read_trees(path), count or MAX_CHAINS + 1))
    if len(trees) > MAX_CHAINS:
        raise LimitError(f"there are more than {MAX_CHAINS:,} trees; take the first few with --chains", path)
    # Programs write the spaces in a name as underscores, and the other way round.
    number_of = {name.replace(" ", "_"): str(number) for number, name in enumerate(names)}
    number_of |= {name: str(number) for number, name in enumerate(names)}
    numbered = []
    for position, tree in enumerate(trees, start=1):
        leaves = tree.leaf_names()
        found = {name: number_of.get(name, number_of.get(name.replace(" ", "_"), "")) for name in leaves}
        if unknown := [name for name in found if not found[name]]:
            problem = f"has leaves that are not in the alignment: {with_near_matches(unknown, names)}"
            raise InputError(f"tree {position} {problem}", path)
        times = Counter(found[name] for name in leaves)
        if wrong := [repr(name) for number, name in enumerate(names) if times[str(number)] != 1]:
            raise InputError(f"tree {position} must hold each sequence once: check {', '.join(wrong)}", path)
        labels = tuple(found.get(label, "") for label in tree.label)
        numbered.append(Tree(tree.parent, tree.length, labels, tree.rooted))
    return numbered


def build_starts(
    model: DemographicModel, given: list[Tree | None], seed: int, workers: Workers
) -> list[ChainState]:
    starts = []
    status("Building the starting trees")
    tasks = [(tree, (seed, chain, 0)) for chain, tree in enumerate(given)]
    for start in workers.map(_build_start, model, tasks):
        starts.append(start)
        status(f"Building the starting trees: {len(starts)} of {len(given)}")
    return starts


def _build_start(model: DemographicModel, task: tuple[Tree | None, Sequence[int]]) -> ChainState:
    given, seed = task
    rng, table = np.random.default_rng(seed), model.layout.rate_table
    if given is None:
        replicates = (resample(locus.sites, rng, keep=model.free_topology) for locus in model.loci)
        return start_at(model, [build_tree(sites, table, rng) for sites in replicates], rng)
    sites = model.loci[0].sites
    tree = from_tree(given, {str(tip): tip for tip in range(sites.num_sequences)}, rng)
    measured = bool(np.isfinite(tree.length).all() and tree.length.any())
    # The file's lengths may be in any unit, so they are scaled to the data and then fitted.
    scale = sites.num_variable() / sites.num_columns / tree.length.sum() if measured else 0.0
    fit = improve(tree._replace(length=np.nan_to_num(tree.length) * scale), sites, table, rearrange=False)
    return start_at(model, [fit], rng, rooted=bool(given.rooted))


def start_at(
    model: DemographicModel, fits: Sequence[FittedTree], rng: np.random.Generator, rooted: bool = False
) -> ChainState:
    """Date a tree for each locus. Unless it is `rooted`, the dates or the midpoint give its root."""
    parameters = np.ones(model.num_parameters)
    values, priors = model.values(parameters), for_kernels(model.priors)
    values.locus_rates[:] = model.locus_rates or 1.0
    clock = model.clock.fixed_rate
    trees, suggested = [], []
    for locus, (tree, _), relative in zip(model.loci, fits, values.locus_rates, strict=True):
        if span := np.ptp(locus.ages):
            known = clock * relative if clock and model.locus_rates else None
            by_dates, rate = root_by_dates(tree, locus.ages, known)
            height = max(locus.sites.diversity() / 2, 1 / locus.sites.num_columns)
            suggested.append(max(rate, _LEAST_SPAN * height / span) / relative)
            trees.append(tree if rooted else by_dates)
        else:
            trees.append(tree if rooted else root_at_midpoint(tree))
    clock = clock or _within(priors.clock_rate, np.mean(suggested or [_middle(priors.clock_rate)]))
    values.clock_rate[:] = clock
    values.growth[:] = _within(priors.growth, 0.0) * (clock if priors.growth_is_scaled else 1.0)
    genealogies, waited = [], []
    for number, (locus, tree, (_, substitution)) in enumerate(zip(model.loci, trees, fits, strict=True)):
        rate = clock * values.locus_rates[number]
        in_time = tree._replace(length=tree.length / rate)
        time = node_times(in_time, locus.ages, 0.01 / locus.sites.num_columns / rate, rng)
        if not model.layout.dated[number]:
            time /= max(1.0, abs(values.growth[0]) * time[-1] / _MOST_FOLDS)
        genealogies.append(from_children(tree.children, time))
        waited.append(waiting_times(time) / locus.inheritance)
        subsets = slice(*model.layout.subset_starts[number : number + 2])
        values.kappas[subsets] = _within(priors.kappa, substitution.kappa)
        values.shapes[number] = _within(priors.shape, substitution.shape)
    unit = clock if priors.size_is_theta else 1.0
    values.sizes[:] = _within(priors.size, np.concatenate(waited).mean() * unit) / unit
    values.precision[:] = _within(priors.precision, len(values.sizes) / 4)
    return new_state(genealogies, parameters)


def new_state(trees: Sequence[Genealogy], parameters: Floats) -> ChainState:
    widths = np.array([[1 / math.sqrt(len(tree.time) // 2 + 1)] * TUNED for tree in trees])
    parent, children, time = map(np.concatenate, zip(*trees, strict=True))
    return ChainState(parent, children, time, parameters, widths)


def _within(prior: Density, value: float) -> float:
    """A little inside the bounds, so that no change of unit can round it outside."""
    inside = prior.low + 1e-9 * abs(prior.low), prior.high - 1e-9 * abs(prior.high)
    return prior.low if prior.low == prior.high else float(np.clip(value, *inside))


def _middle(prior: Density) -> float:
    if prior.precision:
        return float(np.exp(prior.centre))
    return (prior.power + 1) / prior.rate if prior.rate else float(np.sqrt(prior.low * prior.high))
