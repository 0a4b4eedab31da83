"""What is reported of a fit to gene trees: its lengths and proportions, and their errors."""

from collections.abc import Collection

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.edges import Edges
from coalkit.evidence.gene_trees.fit.covariance import length_covariance
from coalkit.evidence.gene_trees.fit.fitting import Fitted, Fitter
from coalkit.evidence.gene_trees.fit.identifiability import endless_branches
from coalkit.evidence.gene_trees.fit.length_correction import correct_lengths
from coalkit.evidence.gene_trees.fit.networks import NetworkFitter
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.interface import Parameters, Unknown
from coalkit.models.constraints import LONGEST
from coalkit.models.graph_rooting import major_paths
from coalkit.models.population_graph import build_graph
from coalkit.runtime.parallel import Workers


def tree_parameters(
    fitter: Fitter,
    dataset: Dataset,
    fitted: Fitted,
    unknown: dict[int, Unknown],
    corrects_bias: bool,
    workers: Workers,
) -> Parameters:
    assert fitted.draws is not None
    tree, floors = fitted.model, {}
    if fitter.constraints.longest == LONGEST:
        floors = endless_branches(fitted.draws.histories, fitter.loci.count, tree.length)
    floors = {branch: floor for branch, floor in floors.items() if branch not in unknown}
    unknown = unknown | dict.fromkeys(floors, Unknown.UNBOUNDED)
    ignored = [branch for branch, reason in unknown.items() if reason is not Unknown.ONLY_THE_SUM]
    variance = _variance(fitter, dataset, fitted, ignored, np.eye(len(tree.length)))
    if not corrects_bias or dataset.informative_sites is None:
        return Parameters(tree, tree.length, np.sqrt(variance), unknown, floors)
    factor, added_variance = correct_lengths(fitter, dataset, tree, list(unknown), workers)
    within_bounds = fitter.coordinates(tree.with_lengths(tree.length * factor))
    length = within_bounds.lengths(within_bounds.start)
    error = np.sqrt(variance * factor**2 + added_variance)
    return Parameters(tree.with_lengths(length), length, error, unknown, floors, tree.length)


def graph_parameters(
    fitter: NetworkFitter, dataset: Dataset, fitted: Fitted, unknown: dict[int, Unknown]
) -> Parameters:
    assert fitted.draws is not None
    edges, graph = Edges.of(fitted.model), build_graph(*fitted.model[:5])
    size, is_open = len(edges.length), fitter.is_open(edges)
    major = np.delete(np.arange(size), edges.minor - (edges.proportion > 0.5))
    # Each row is a sum of parameters that is reported: a branch of the major tree, or a proportion.
    paths = np.zeros((2 * graph.num_populations - 1, size + len(edges.minor)))
    paths[:, major] = major_paths(graph) * is_open[major]
    proportions = np.eye(paths.shape[1])[size:] * (1 - edges.proportion[:, None]) ** 2
    histories = fitted.draws.histories
    sound = fitter.with_noise(fitter.own_likelihood(fitted.model, histories, Workers()))[1]
    endless = endless_branches(edges.with_shares(histories), fitter.loci.count, edges.length, sound)
    floors = {
        branch: floor
        for edge, floor in endless.items()
        for branch in np.flatnonzero(paths[:, edge]).tolist()
        if branch not in unknown
    }
    error = np.sqrt(_variance(fitter, dataset, fitted, list(endless), np.vstack((paths, proportions))))
    length = np.append(np.where(is_open, edges.length.round(5), np.nan)[:-1], np.inf)
    return Parameters(
        build_graph(*edges._replace(length=length).onto(fitted.model)[:5]),
        graph.major_tree().length,
        error[: len(paths)],
        unknown | dict.fromkeys(floors, Unknown.UNBOUNDED),
        floors,
        proportion_error=error[len(paths) :],
    )


def _variance(
    fitter: Fitter, dataset: Dataset, fitted: Fitted, ignored: Collection[int], sums: Floats
) -> Floats:
    """Of the sums of parameters in each row: the larger of the model's and the sandwich's."""
    covariances = length_covariance(fitter, dataset, fitted, list(ignored))
    return np.maximum(*((sums @ each * sums).sum(axis=1) for each in covariances)).clip(0)
