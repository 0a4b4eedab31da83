"""Gene tree topologies as `Evidence`."""

import copy
import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.edges import Edges
from coalkit.coalescent.engines import compute_probabilities
from coalkit.errors import InputError
from coalkit.evidence.comparison import Alternative, Interchange
from coalkit.evidence.gene_trees.diagnostics.attraction import is_attraction
from coalkit.evidence.gene_trees.diagnostics.latent_trees import as_latent_trees
from coalkit.evidence.gene_trees.diagnostics.pair_excess import pair_excess
from coalkit.evidence.gene_trees.errors.guide import with_quartet_lengths
from coalkit.evidence.gene_trees.fit import identifiability
from coalkit.evidence.gene_trees.fit.fitting import Fitted, Fitter
from coalkit.evidence.gene_trees.fit.interchanges import NearbyTrees
from coalkit.evidence.gene_trees.fit.networks import NetworkFitter
from coalkit.evidence.gene_trees.fit.parameters import graph_parameters, tree_parameters
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.prepare.outliers import find_outliers
from coalkit.evidence.gene_trees.prepare.replicates import num_replicate_trees, simulate_like
from coalkit.evidence.gene_trees.summaries.distances import ENOUGH_TREES, distance_tree
from coalkit.evidence.interface import Evidence, Fit, FitOptions, LocusTerms, PairExcess, Parameters, Unknown
from coalkit.models.constraints import SHORT, Constraints
from coalkit.models.population_graph import PopulationGraph, Pulse, build_graph
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed
from coalkit.runtime.storage import digest

PILOT_LOCI = 100
"""At least so many reject a hopeless model. A pilot pays only if it has under a third of the loci."""
OUTLIER_ERROR = 0.05
"""The Monte Carlo error of an outlier's log probability, which no choice depends on."""


class GeneTreeEvidence(Evidence):
    def __init__(
        self, dataset: Dataset, constraints: Constraints, seed: int, keep_outliers: bool, correct_bias: bool
    ) -> None:
        if not len(dataset.loci):
            raise InputError(
                "no locus has a resolved gene tree, so the data say nothing about the population tree. A "
                "gene tree needs an inner edge: at least three leaves if it is rooted (see --rooted), or "
                "else four"
            )
        self.constraints, self.seed, self.num_blocks = constraints, seed, dataset.num_blocks
        self._correct_bias = correct_bias
        is_outlier = np.zeros(dataset.num_loci, dtype=bool)
        if not keep_outliers:
            guide = distance_tree(dataset.gene_trees, dataset.num_populations, constraints.outgroup)
            is_outlier = find_outliers(dataset, guide)
        self.outliers: list[int] = np.flatnonzero(is_outlier).tolist()
        """The loci that are left out of every fit."""
        self.dataset = dataset.only(~is_outlier) if self.outliers else dataset
        self._outliers = dataset.only(is_outlier) if self.outliers else None
        self._fitter = Fitter(self.dataset.loci, constraints, seed)
        self.precisions = self._fitter.budget.precisions
        self.lineages_per_population = float(self._fitter.most_lineages.clip(1).mean())
        self.identifies_root = identifiability.identifies_root(self.dataset.loci)

    @functools.cached_property
    def pilot(self) -> Evidence | None:
        distinct = len(self.dataset.loci)
        if (step := distinct // max(PILOT_LOCI, math.isqrt(10 * distinct))) < 3:
            return None
        return GeneTreeEvidence(self.dataset.thinned(step), self.constraints, self.seed, True, False)

    def for_graphs(self, best: PopulationTree, keeps_tree: bool) -> tuple["GeneTreeEvidence", int]:
        """The same evidence under the network coalescent, and the number of gene trees that lose leaves."""
        other, generator = copy.copy(self), np.random.default_rng([self.seed, 7])
        dataset = self.dataset.with_small_polytomies(generator)
        if num_thinned := sum(map(operator.is_not, dataset.gene_trees, self.dataset.gene_trees)):
            other.dataset = dataset
        other._outliers = self._outliers and self._outliers.with_small_polytomies(generator)
        other._fitter = NetworkFitter(other.dataset.loci, best, self.seed, keeps_tree)
        return other, num_thinned

    def among(self, populations: Sequence[int]) -> Evidence | None:
        dataset, constraints = self.dataset.among(populations), replace(self.constraints, outgroup=0)
        return GeneTreeEvidence(dataset, constraints, self.seed, True, False) if len(dataset.loci) else None

    def fingerprint(self) -> str:
        return digest(*self._fitter.loci.graphs, self._fitter.loci.count, self.dataset.block)

    def start_tree(self) -> PopulationTree:
        gene_trees = self.dataset.gene_trees
        tree = distance_tree(gene_trees, self.dataset.num_populations, self.constraints.outgroup)
        if self.dataset.informative_sites is not None:
            # Mutations reveal mostly the quartets that agree, which overstates the lengths several times.
            return tree
        tree = with_quartet_lengths(tree, gene_trees, 1.0, self.seed)
        return tree.with_lengths(tree.length.clip(SHORT))

    def fit(self, model: PopulationGraph, options: FitOptions, workers: Workers) -> Fit:
        fitted = self._fitter.fit(model, options, workers, keep_full=model.is_tree)
        return replace(self._as_fit(fitted), details=fitted)

    def fit_all(self, models: Sequence[PopulationGraph], options: FitOptions, workers: Workers) -> list[Fit]:
        if len(models) == 1:
            return [self._as_fit(self._fitter.fit(models[0], options, workers))]
        tasks = [(model, options, len(models)) for model in models]
        return list(map(self._as_fit, workers.map(_fit_task, self._fitter, tasks)))

    def _as_fit(self, fitted: Fitted) -> Fit:
        count, found = self._fitter.loci.count, fitted.likelihood
        model = fitted.model if fitted.model.is_tree else build_graph(*fitted.model[:5])
        by_block = self.dataset.per_block(found.log_probability)
        return Fit(model, found.total(count), found.standard_error(count), by_block)

    def score_interchanges(self, fit: Fit, branches: Sequence[int], workers: Workers) -> list[Interchange]:
        if not branches:
            return []
        return [each for pair in workers.map_here(self._near(fit).interchanges, branches) for each in pair]

    def is_attraction(self, pulse: Pulse, gains: Floats) -> bool:
        return is_attraction(self.dataset, pulse, gains)

    def score_regrafts(
        self, fit: Fit, trees: Sequence[PopulationTree], workers: Workers
    ) -> list[Alternative]:
        return list(workers.map_here(self._near(fit).regraft, trees))

    def _near(self, fit: Fit) -> NearbyTrees:
        return NearbyTrees(self._fitter, fit.details, self.dataset.per_block)

    def unknown_lengths(self, tree: PopulationTree) -> dict[int, Unknown]:
        return identifiability.unknown_lengths(self.dataset.loci, tree, self.constraints)

    def parameters(self, fit: Fit, workers: Workers) -> Parameters:
        unknown = self.unknown_lengths(fit.model.major_tree())
        if isinstance(self._fitter, NetworkFitter):
            return graph_parameters(self._fitter, self.dataset, fit.details, unknown)
        return tree_parameters(self._fitter, self.dataset, fit.details, unknown, self._correct_bias, workers)

    def by_locus(self, fit: Fit, workers: Workers) -> LocusTerms:
        found, count = fit.details.likelihood, self.dataset.loci.count
        if not isinstance(self._fitter, NetworkFitter) and count @ found.variance**2 > fit.error / 2:
            # In a tree of hundreds a few draws outweigh the rest, and each locus then comes out low by about
            # the square of its variance. At this error, the sum of those is half the total's error.
            error = (4 * count.sum()) ** (-1 / 6)
            scored = compute_probabilities(self.dataset.loci, fit.model, "sampled", error, self.seed, workers)
            return self.dataset.locus_terms(scored.log_probability, scored.standard_error**2)
        return self.dataset.locus_terms(found.log_probability, found.variance)

    def score_outliers(self, model: PopulationGraph, workers: Workers) -> LocusTerms:
        if self._outliers is None:
            return LocusTerms(*np.zeros((2, self.dataset.num_loci)))
        branches = model if model.is_tree else Edges.of(model)
        scored = compute_probabilities(
            self._outliers.loci, branches, "auto", OUTLIER_ERROR, self.seed, workers
        )
        return self._outliers.locus_terms(scored.log_probability, scored.standard_error**2)

    def pair_excess(self, fit: Fit) -> PairExcess:
        status("Checking the fit by simulation")
        num_trees = min(num_replicate_trees(self.dataset), 2 * ENOUGH_TREES)
        seed, dataset = derive_seed(self.seed, b"fit"), self.dataset
        if dataset.has_errors:
            dataset = as_latent_trees(dataset, fit.details.ancestries, seed)
        return pair_excess(dataset, simulate_like(dataset, fit.model, num_trees, seed))


def _fit_task(fitter: Fitter, task: tuple[PopulationGraph, FitOptions, int]) -> Fitted:
    model, options, num_fits = task
    return replace(fitter.fit(model, options, Workers(), num_fits=num_fits), draws=None)
