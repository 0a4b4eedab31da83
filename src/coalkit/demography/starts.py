"""Where chains start: at a bootstrap tree, or at one of the user's."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from coalkit.arrays import Floats
from coalkit.demography.distances import sequence_distances
from coalkit.demography.genealogy import GROWTH, THETA, Genealogy, from_children
from coalkit.demography.sampler import Model
from coalkit.demography.sites import resample
from coalkit.demography.tree_search import improve
from coalkit.errors import InputError, LimitError, with_near_matches
from coalkit.formats.text import FilePath
from coalkit.formats.tree_files import read_trees
from coalkit.models.joining import join_neighbours
from coalkit.models.phylogram import Phylogram, from_tree, root_at_midpoint
from coalkit.models.tree import Tree

# A start is squeezed until the size changes by at most e to this power over it, whatever the prior's G.
_MOST_FOLDS = 5.0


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


def build_start(model: Model, task: tuple[Tree | None, Sequence[int]]) -> Genealogy:
    """`task` is a tree from `read_start_trees`, or None for a bootstrap tree, and a seed.

    The root is put at the midpoint, unless the given tree is marked as rooted.
    """
    given, seed = task
    sites, rng = model.sites, np.random.default_rng(seed)
    if given is None:
        replicate = resample(sites, rng)
        tree = join_neighbours(sequence_distances(replicate, rng))
        tree, parameters = improve(tree, replicate, model.rate_table, rearrange=True)
        tree = root_at_midpoint(tree)
    else:
        tree = from_tree(given, {str(tip): tip for tip in range(sites.num_sequences)}, rng)
        measured = bool(np.isfinite(tree.length).all() and tree.length.any())
        if measured and not given.rooted:
            tree = root_at_midpoint(tree)
        # The file's lengths may be in any unit, so they are scaled to the data and then fitted.
        scale = sites.num_variable() / sites.num_columns / tree.length.sum() if measured else 0.0
        tree = tree._replace(length=np.nan_to_num(tree.length) * scale)
        tree, parameters = improve(tree, sites, model.rate_table, rearrange=False)
        if not measured and not given.rooted:
            tree = root_at_midpoint(tree)
    time = node_times(tree, 0.01 / sites.num_columns, rng)
    lows, highs = [prior.low for prior in model.priors], [prior.high for prior in model.priors]
    ages = np.sort(time[sites.num_sequences :])[::-1]
    parameters[THETA] = np.mean(ages * np.arange(1, len(ages) + 1))
    parameters = np.clip(parameters, lows, highs)
    time /= max(1.0, abs(parameters[GROWTH]) * time[-1] / _MOST_FOLDS)
    return from_children(tree.children, time, parameters)


def node_times(tree: Phylogram, least_gap: float, rng: np.random.Generator) -> Floats:
    """Each node's mean distance to its tips, raised where it must be to lie above both its children."""
    children, length = tree.children.tolist(), tree.length.tolist()
    tips, total, time = [1] * len(length), [0.0] * len(length), [0.0] * len(length)
    for node in tree.upwards():
        tips[node] = sum(tips[child] for child in children[node])
        total[node] = sum(total[child] + tips[child] * length[child] for child in children[node])
        floor = max(time[child] for child in children[node])
        time[node] = max(total[node] / tips[node], floor) + least_gap * (1 + rng.random())
    return np.array(time)
