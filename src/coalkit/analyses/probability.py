"""The probability of each gene tree, given a population tree or admixture graph."""

import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.engines import ENGINES, compute_probabilities
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.packing import pack_loci
from coalkit.data.trees.reading import Source, read_gene_trees
from coalkit.errors import InputError, some_of
from coalkit.evidence.gene_trees.prepare.dataset import check_size
from coalkit.formats.graphs.reading import NamedGraph, holds_plain_trees, measures_drift, read_graphs
from coalkit.formats.text import FilePath, once_each
from coalkit.formats.trees.tree_files import read_tree
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import PopulationTree, from_named, members
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import start_workers
from coalkit.runtime.storage import choose_seed

_log = logging.getLogger(__name__)

LONGEST_SCORED = 1e6


@dataclass(frozen=True)
class LocusProbability:
    log_probability: float
    standard_error: float
    """The Monte Carlo error; 0 when the value is exact."""
    engine: str


@dataclass(frozen=True)
class GeneTreeProbabilities:
    log_likelihood: float
    standard_error: float
    loci: tuple[LocusProbability, ...]
    seed: int


def gene_tree_probabilities(
    gene_trees: Source | Iterable[Source],
    *,
    tree: Tree | FilePath,
    populations: Mapping[str, str] | FilePath | None = None,
    rooted: bool | None = None,
    collapse_below: float | None = None,
    engine: str = "auto",
    max_error: float = 0.02,
    seed: int | None = None,
    threads: int | None = None,
) -> GeneTreeProbabilities:
    """The log probability of each gene tree's topology under the multispecies coalescent.

    `tree` is rooted, with lengths in coalescent units; its file may hold an admixture graph. A polytomy in a
    gene tree stands for the sum over its resolutions, and an unrooted gene tree for the sum over its
    rootings. `rooted` overrides the trees' own marks; an unmarked tree is scored as written. `engine` is
    "auto", "exact", "configurations", "compact" or "sampled". A sampled value is drawn until its standard
    error is at most `max_error`.
    """
    if not max_error > 0:
        raise InputError(f"the largest standard error must be above 0, not {max_error}")
    path = tree if isinstance(tree, str | os.PathLike) else None
    (graph, names), seed = _read_model(tree), choose_seed(seed)
    check_size(len(names), 0)
    read = read_gene_trees(
        gene_trees if isinstance(gene_trees, str | os.PathLike | Tree) else once_each(gene_trees),
        populations=populations,
        known_populations=names,
        rooted=rooted,
        default_rooted=True,
        collapse_below=collapse_below,
    )
    check_size(len(names), max(int(np.count_nonzero(each.taxon >= 0)) for each in read.trees))
    loci = pack_loci(read.trees, len(names))
    model = (
        _checked_edges(graph, loci, names, path) if graph.admixed else _checked_tree(graph, loci, names, path)
    )
    with start_workers(threads) as workers:
        found = compute_probabilities(loci, model, engine, max_error, seed, workers)
    if (short := np.count_nonzero(found.standard_error > max_error)) > 0:
        _log.warning(
            f"The standard error of {short} trees is still above {max_error:g} after millions of draws."
        )
    # A star's probability is 1, and any engine would say so.
    engines = [ENGINES[each] for each in found.engine] + [engine if engine in ENGINES else ENGINES[0]]
    log_probability = np.minimum(found.log_probability, 0.0)
    values = zip(
        loci.per_input(log_probability).tolist(),
        loci.per_input(found.standard_error).tolist(),
        loci.distinct,
        strict=True,
    )
    return GeneTreeProbabilities(
        log_likelihood=float(loci.count @ log_probability),
        standard_error=math.sqrt(((loci.count * found.standard_error) ** 2).sum()),
        loci=tuple(LocusProbability(value, error, engines[number]) for value, error, number in values),
        seed=seed,
    )


def _read_model(source: Tree | FilePath) -> NamedGraph:
    path = source if isinstance(source, str | os.PathLike) else None
    if path is not None and not holds_plain_trees(path):
        if len(graphs := read_graphs(path)) > 1:
            raise InputError(f"the file holds {len(graphs)} graphs; give one", path)
        if measures_drift(path):
            _log.warning(
                "The lengths of TreeMix and ADMIXTOOLS are not in coalescent units, but are taken so."
            )
        return graphs[0]
    named = source if isinstance(source, Tree) else read_tree(source)
    names = tuple(dict.fromkeys(named.leaf_names()))
    try:
        if named.rooted is False:
            raise InputError("the population tree is marked unrooted; root it, and drop the [&U] mark")
        model = from_named(named, {name: number for number, name in enumerate(names)})
    except InputError as error:
        raise InputError(str(error), path) from None
    if len(named.children()[-1]) > 2:
        _log.warning(
            "The population tree's root has more than two children. They are taken to split at once."
        )
    return model, names


def _checked(
    length: Floats, matters: Booleans, clades: Sequence[int], names: Sequence[str], path: FilePath | None
) -> Floats:
    """A length may be missing where no gene tree depends on it."""
    if len(lacking := np.flatnonzero(np.isnan(length) & matters)):
        clade = [names[population] for population in members(clades[lacking[0]])]
        raise InputError(f"the branch above {some_of(clade)} needs a length, in coalescent units", path)
    return np.append(np.minimum(np.nan_to_num(length[:-1]), LONGEST_SCORED), np.inf)


def _checked_tree(
    graph: PopulationGraph, loci: Loci, names: Sequence[str], path: FilePath | None
) -> PopulationTree:
    tree = graph.major_tree()
    return tree.with_lengths(_checked(tree.length, loci.depends_on(tree), tree.clades(), names, path))


def _checked_edges(graph: PopulationGraph, loci: Loci, names: Sequence[str], path: FilePath | None) -> Edges:
    edges, below = Edges.of(graph), graph.clades()
    if np.isnan(edges.proportion).any():
        raise InputError("each admixed node needs its proportion, as in #H1:0::0.3", path)
    matters = (edges.below @ loci.graphs.lineages.T).max(axis=1, initial=0) > 1
    return edges._replace(
        length=_checked(edges.length, matters, [below[node] for node in edges.node], names, path)
    )
