"""Where chains start: at a bootstrap tree, or at one of the user's."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from coalkit.analyses.demography.loci import LocusData
from coalkit.analyses.demography.model import Model, State, new_state
from coalkit.analyses.demography.priors import Density
from coalkit.analyses.demography.rooting import node_times, root_by_dates, waiting_times
from coalkit.arrays import Floats
from coalkit.errors import InputError, LimitError, with_near_matches
from coalkit.formats.text import FilePath
from coalkit.formats.trees.tree_files import read_trees
from coalkit.models.phylogram import Phylogram, from_tree, root_at_midpoint
from coalkit.models.tree import Tree
from coalkit.phylogeny.genealogy import from_children
from coalkit.phylogeny.sites import resample
from coalkit.phylogeny.tree_search import Substitution, build_tree, improve

# An undated start is squeezed until the size changes by at most e to this power over it, whatever the prior.
_MOST_FOLDS = 5.0
# If the dates suggest no rate, the start takes them to span this share of the tree's height.
_LEAST_SPAN = 0.05


def read_start_trees(path: FilePath, names: Sequence[str], count: int | None, limit: int) -> list[Tree]:
    """The first `count` trees, or all of them, with each leaf labelled by its sequence's number."""
    trees = list(itertools.islice(read_trees(path), count or limit + 1))
    if len(trees) > limit:
        raise LimitError(f"there are more than {limit:,} trees; take the first few with --chains", path)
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


def build_start(model: Model, task: tuple[Tree | None, Sequence[int]]) -> State:
    """`task` is a tree from `read_start_trees`, or None for bootstrap trees, and a seed."""
    given, seed = task
    rng, fits = np.random.default_rng(seed), []
    for locus in model.loci:
        if given is None:
            free = model.schedule.shuffles > 0
            fits.append(build_tree(resample(locus.sites, rng, keep=free), model.rate_table, rng))
        else:
            fits.append(_fit_given(given, locus, model.rate_table, rng))
    return start_at(model, fits, rng, rooted=given is not None and bool(given.rooted))


def _fit_given(
    given: Tree, locus: LocusData, rate_table: Floats, rng: np.random.Generator
) -> tuple[Phylogram, Substitution]:
    sites = locus.sites
    tree = from_tree(given, {str(tip): tip for tip in range(sites.num_sequences)}, rng)
    measured = bool(np.isfinite(tree.length).all() and tree.length.any())
    # The file's lengths may be in any unit, so they are scaled to the data and then fitted.
    scale = sites.num_variable() / sites.num_columns / tree.length.sum() if measured else 0.0
    return improve(
        tree._replace(length=np.nan_to_num(tree.length) * scale), sites, rate_table, rearrange=False
    )


def start_at(
    model: Model,
    fits: Sequence[tuple[Phylogram, Substitution]],
    rng: np.random.Generator,
    rooted: bool = False,
) -> State:
    """Date a tree for each locus. Unless it is `rooted`, the dates or the midpoint give its root."""
    parameters = np.ones(model.num_parameters)
    values, priors, layout = model.values(parameters), model.priors, model.layout
    values.locus_rates[:] = model.rates.loci or 1.0
    trees, suggested = [], []
    for locus, (tree, _), relative in zip(model.loci, fits, values.locus_rates, strict=True):
        if np.ptp(locus.ages):
            known = (
                None
                if model.rates.clock is None or model.rates.loci is None
                else model.rates.clock * relative
            )
            by_dates, rate = root_by_dates(tree, locus.ages, known)
            least = (
                _LEAST_SPAN
                * max(locus.sites.diversity() / 2, 1 / locus.sites.num_columns)
                / np.ptp(locus.ages)
            )
            suggested.append(max(rate, least) / relative)
            trees.append(tree if rooted else by_dates)
        else:
            trees.append(tree if rooted else root_at_midpoint(tree))
    clock = model.rates.clock or _within(
        priors.clock_rate, np.mean(suggested or [_middle(priors.clock_rate)])
    )
    values.clock_rate[:] = clock
    unit = clock if priors.growth_is_scaled else 1.0
    values.growth[:] = _within(priors.growth, 0.0) * unit
    genealogies = []
    for number, (locus, tree, (_, substitution)) in enumerate(zip(model.loci, trees, fits, strict=True)):
        rate = clock * values.locus_rates[number]
        in_time = tree._replace(length=tree.length / rate)
        time = node_times(in_time, locus.ages, 0.01 / locus.sites.num_columns / rate, rng)
        if not layout.dated[number]:
            time /= max(1.0, abs(values.growth[0]) * time[-1] / _MOST_FOLDS)
        genealogies.append(from_children(tree.children, time))
        values.shapes[number] = _within(priors.shape, substitution.shape)
        values.kappas[slice(*layout.subset_starts[number : number + 2])] = _within(
            priors.kappa, substitution.kappa
        )
    waited = [
        waiting_times(tree.time) / share for tree, share in zip(genealogies, layout.inheritance, strict=True)
    ]
    unit = clock if priors.size_is_theta else 1.0
    values.sizes[:] = _within(priors.size, np.concatenate(waited).mean() * unit) / unit
    values.precision[:] = _within(priors.precision, len(values.sizes) / 4)
    return new_state(model, genealogies, parameters)


def _within(prior: Density, value: float) -> float:
    """A little inside the bounds, so that no change of unit can round it outside."""
    inside = prior.low + 1e-9 * abs(prior.low), prior.high - 1e-9 * abs(prior.high)
    return prior.low if prior.low == prior.high else float(np.clip(value, *inside))


def _middle(prior: Density) -> float:
    if prior.precision:
        return float(np.exp(prior.centre))
    return (prior.power + 1) / prior.rate if prior.rate else float(np.sqrt(prior.low * prior.high))
