"""Gene tree topologies as `Evidence`."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coalkit.arrays import Floats
from coalkit.coalescent.engines import compute_probabilities
from coalkit.errors import InputError
from coalkit.evidence.comparison import Alternative, Interchange
from coalkit.evidence.gene_trees.diagnostics.latent_trees import as_latent_trees
from coalkit.evidence.gene_trees.diagnostics.pair_excess import pair_excess
from coalkit.evidence.gene_trees.errors.guide import with_quartet_lengths
from coalkit.evidence.gene_trees.fit import identifiability
from coalkit.evidence.gene_trees.fit.covariance import length_covariance
from coalkit.evidence.gene_trees.fit.fitting import FittedLengths, Fitter
from coalkit.evidence.gene_trees.fit.interchanges import NearbyTrees
from coalkit.evidence.gene_trees.fit.length_correction import correct_lengths
from coalkit.evidence.gene_trees.graphs import GeneTreeGraphs
from coalkit.evidence.gene_trees.prepare.dataset import Dataset
from coalkit.evidence.gene_trees.prepare.outliers import find_outliers
from coalkit.evidence.gene_trees.prepare.replicates import num_replicate_trees, simulate_like
from coalkit.evidence.gene_trees.summaries.distances import distance_tree
from coalkit.evidence.interface import Evidence, Fit, FitOptions, Lengths, LocusTerms, PairExcess, Unknown
from coalkit.models.constraints import LONGEST, Constraints
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed
from coalkit.runtime.storage import digest

PILOT_LOCI = 100
SMALLEST_THINNING = 3
SHORTEST_START = 0.05
OUTLIER_ERROR = 0.05
MOST_CHECKED_TREES = 2000


class GeneTreeEvidence(Evidence):
    depends_on_root = True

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
        self._dataset, self._correct_bias = dataset, correct_bias
        self._outliers: Dataset | None = None
        self.outliers: list[int] = []
        """The loci that are left out of every fit."""
        guide = (
            None
            if keep_outliers
            else distance_tree(dataset.gene_trees, dataset.num_populations, constraints.outgroup)
        )
        if guide is not None and (found := find_outliers(dataset, guide)).any():
            self.outliers = np.flatnonzero(found).tolist()
            self._dataset, self._outliers = dataset.only(~found), dataset.only(found)
        self._fitter = Fitter(self._dataset.loci, constraints, seed)
        self._replicate: Dataset | None = None
        self.precisions = self._fitter.budget.precisions
        self.lineages_per_population = float(self._fitter.most_lineages.clip(1).mean())
        self.identifies_root = identifiability.identifies_root(self._dataset.loci)

    @functools.cached_property
    def pilot(self) -> Evidence | None:
        distinct = len(self._dataset.loci)
        step = distinct // max(PILOT_LOCI, math.isqrt(10 * distinct))
        if step < SMALLEST_THINNING:
            return None
        return GeneTreeEvidence(self._dataset.thinned(step), self.constraints, self.seed, True, False)

    @property
    def fitted_loci(self) -> Dataset:
        return self._dataset

    def on_graphs(self, best: PopulationTree) -> GeneTreeGraphs:
        return GeneTreeGraphs(self._dataset, self._outliers, best, self.seed)

    def among(self, populations: Sequence[int]) -> Evidence | None:
        dataset, constraints = self._dataset.among(populations), replace(self.constraints, outgroup=0)
        return GeneTreeEvidence(dataset, constraints, self.seed, True, False) if len(dataset.loci) else None

    def fingerprint(self) -> str:
        return digest(*self._fitter.loci.graphs, self._fitter.loci.count, self._dataset.block)

    def start_tree(self) -> PopulationTree:
        gene_trees = self._dataset.gene_trees
        tree = distance_tree(gene_trees, self._dataset.num_populations, self.constraints.outgroup)
        if self._dataset.informative_sites is not None:
            # Mutations reveal mostly the quartets that agree, which overstates the lengths several times.
            return tree
        tree = with_quartet_lengths(tree, gene_trees, 1.0, self.seed)
        return tree.with_lengths(tree.length.clip(SHORTEST_START))

    def fit(self, model: PopulationTree, options: FitOptions, workers: Workers) -> Fit:
        return self._as_fit(self._fitter.fit(model, options, workers, keep_full=True))

    def fit_all(self, models: Sequence[PopulationTree], options: FitOptions, workers: Workers) -> list[Fit]:
        if len(models) == 1:
            return [self._as_fit(self._fitter.fit(models[0], options, workers))]
        return list(
            map(
                self._as_fit,
                workers.map(_fit_task, self._fitter, [(each, options, len(models)) for each in models]),
            )
        )

    def _as_fit(self, fitted: FittedLengths) -> Fit:
        count, likelihood = self._fitter.loci.count, fitted.likelihood
        by_block = self._dataset.per_block(likelihood.log_probability)
        return Fit(fitted.tree, likelihood.total(count), likelihood.standard_error(count), by_block, fitted)

    def score_interchanges(self, fit: Fit, branches: Sequence[int], workers: Workers) -> list[Interchange]:
        if not branches:
            return []
        return [each for pair in workers.map_here(self._near(fit).interchanges, branches) for each in pair]

    def score_regrafts(
        self, fit: Fit, trees: Sequence[PopulationTree], workers: Workers
    ) -> list[Alternative]:
        return list(workers.map_here(self._near(fit).regraft, trees))

    def _near(self, fit: Fit) -> NearbyTrees:
        return NearbyTrees(self._fitter, fit.details, self._dataset.per_block)

    def root_chances(self, fit: Fit, replicates: int) -> Floats:
        raise TypeError("the search places the root of gene trees")

    def unknown_lengths(self, model: PopulationTree) -> dict[int, Unknown]:
        return identifiability.unknown_lengths(self._fitter.loci, model, self.constraints)

    def estimate_lengths(self, fit: Fit, workers: Workers) -> Lengths:
        fitter, tree, unknown = self._fitter, fit.model, self.unknown_lengths(fit.model)
        floors = {}
        if self.constraints.longest == LONGEST:
            floors = identifiability.endless_branches(
                fit.details.draws.histories, fitter.loci.count, tree.length
            )
        floors = {branch: floor for branch, floor in floors.items() if branch not in unknown}
        unknown |= dict.fromkeys(floors, Unknown.UNBOUNDED)
        ignored = [branch for branch, reason in unknown.items() if reason is not Unknown.ONLY_THE_SUM]
        covariances = length_covariance(fitter, self._dataset, fit.details, ignored)
        variance = np.maximum(*(each.diagonal() for each in covariances)).clip(0)
        if not self._correct_bias or self._dataset.informative_sites is None:
            return Lengths(tree.length, np.sqrt(variance), unknown, floors)
        factor, added_variance, self._replicate = correct_lengths(
            fitter, self._dataset, tree, list(unknown), workers
        )
        corrected = fitter.coordinates(tree.with_lengths(tree.length * factor))
        error = np.sqrt(variance * factor**2 + added_variance)
        return Lengths(corrected.lengths(corrected.start), error, unknown, floors, tree.length)

    def by_locus(self, fit: Fit) -> LocusTerms:
        likelihood = fit.details.likelihood
        return self._dataset.locus_terms(likelihood.log_probability, likelihood.variance)

    def score_outliers(self, model: PopulationTree, workers: Workers) -> LocusTerms:
        if self._outliers is None:
            return LocusTerms(*np.zeros((2, self._dataset.num_loci)))
        scored = compute_probabilities(self._outliers.loci, model, "auto", OUTLIER_ERROR, self.seed, workers)
        return self._outliers.locus_terms(scored.log_probability, scored.standard_error**2)

    def pair_excess(self, fit: Fit) -> PairExcess:
        status("Checking the fit by simulation")
        # The check takes out differences in length, so the loci simulated to correct those serve it too.
        num_trees = min(num_replicate_trees(self._dataset), MOST_CHECKED_TREES)
        seed = derive_seed(self.seed, b"fit")
        dataset = self._dataset
        if dataset.has_errors:
            dataset = as_latent_trees(dataset, fit.details.ancestries, seed)
        replicate = self._replicate or simulate_like(dataset, fit.model, num_trees, seed)
        return pair_excess(dataset, replicate, MOST_CHECKED_TREES)


def _fit_task(fitter: Fitter, task: tuple[PopulationTree, FitOptions, int]) -> FittedLengths:
    model, options, num_fits = task
    return replace(fitter.fit(model, options, Workers(), num_fits=num_fits), draws=None)
