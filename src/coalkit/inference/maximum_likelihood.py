"""The maximum-likelihood method, from a sample of gene trees to what is reported about its tree."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coalkit.coalescent.engines import compute_probabilities
from coalkit.coalescent.random_numbers import derive_seed
from coalkit.errors import InputError
from coalkit.formats.newick import format_newick
from coalkit.inference.bias import Simulator, correct_lengths
from coalkit.inference.comparison import compare_candidates
from coalkit.inference.estimate import Estimate
from coalkit.inference.identifiability import (
    ONLY_THE_SUM,
    UNBOUNDED,
    root_can_be_told,
    root_is_tied,
    structural_reasons,
    unbounded_branches,
)
from coalkit.inference.misfit import FEWEST_POPULATIONS, MOST_POPULATIONS, MOST_TREES, measure_misfit
from coalkit.inference.outliers import find_wild_loci
from coalkit.inference.problem import LONGEST, Problem
from coalkit.inference.replicates import num_replicate_trees, simulate_like
from coalkit.inference.result import RankedTree, RootBasis
from coalkit.inference.resuming import search_from_starts
from coalkit.inference.rivals import Rival
from coalkit.inference.sample import Sample
from coalkit.inference.search import best_start, fit_fixed
from coalkit.inference.settings import Settings
from coalkit.inference.settling import Outcome
from coalkit.inference.start import distance_tree
from coalkit.inference.uncertainty import intervals, length_covariance, support
from coalkit.inference.user_trees import read_topologies
from coalkit.parallel import Workers
from coalkit.progress import status
from coalkit.trees.population_tree import PopulationTree, to_named
from coalkit.trees.rearrange import splits

WILD_LOCI = "wild loci left out of the fit"
WILD_LOCUS_ERROR = 0.05


def estimate_by_likelihood(
    sample: Sample,
    populations: Sequence[str],
    locus_names: Sequence[str],
    outgroup: int,
    settings: Settings,
    workers: Workers,
    checkpoint: Path | None,
) -> Estimate:
    if not len(sample.loci):
        raise InputError(
            "no locus has a resolved gene tree, so the data say nothing about the population tree. A gene "
            "tree needs an inner edge: at least three leaves if it is rooted (see --rooted), or else four"
        )
    start = distance_tree(sample.gene_trees, len(populations), outgroup)
    whole, wild = sample, np.zeros(sample.num_loci, dtype=bool)
    if not settings.keep_outliers and (wild := find_wild_loci(sample, start)).any():
        sample = whole.only(~wild)
    problem = Problem(
        sample.loci, settings.seed, settings.shortest, settings.longest, settings.clock, outgroup
    )
    candidates: list[Outcome] = []
    if settings.tree is not None:
        trees = read_topologies(settings.tree, populations, outgroup, must_be_binary=True)
        candidates = [fit_fixed(problem, tree, settings.bootstrap > 0, workers) for tree in trees]
        outcome = max(candidates, key=lambda each: each.best.total)
    elif settings.start is not None:
        starts = read_topologies(settings.start, populations, outgroup, must_be_binary=False)
        outcome = search_from_starts(problem, starts, workers, checkpoint)
    else:
        starts = [start]
        if problem.most_sampled.max() > 1:
            starts.append(distance_tree(sample.gene_trees, len(populations), outgroup, recent=True))
        outcome = search_from_starts(problem, [best_start(problem, starts, workers)], workers, checkpoint)

    def newick(tree: PopulationTree) -> str:
        unknown = np.isin(np.arange(len(tree.length)), list(structural_reasons(problem, tree)))
        return format_newick(to_named(tree.with_lengths(np.where(unknown, np.nan, tree.length)), populations))

    replicates: list[Sample] = []

    def simulate(tree: PopulationTree, num_trees: int, seed: int) -> Sample:
        replicates.append(
            simulate_like(sample, tree, num_trees, seed, sample.most_clades, settings.major_allele)
        )
        return replicates[-1]

    best = outcome.best
    estimate = _lengths_and_support(problem, sample, outcome, settings, simulate, workers)
    by_locus, error = sample.per_locus(best.likelihood.log_probability), best.error
    if wild.any():
        aside = whole.only(wild)
        scored = compute_probabilities(
            aside.loci, best.tree, "auto", WILD_LOCUS_ERROR, settings.seed, workers
        )
        by_locus += aside.per_locus(scored.log_probability)
        error = math.hypot(error, *aside.loci.count * scored.standard_error)
        estimate.outliers = tuple(locus_names[locus] for locus in np.flatnonzero(wild).tolist())
        estimate.summary[WILD_LOCI] = len(estimate.outliers)
    total = float(by_locus.sum())
    estimate.log_likelihood, estimate.standard_error = total, error
    estimate.locus_log_likelihoods = tuple(by_locus.tolist())
    rivals = outcome.rivals
    if not estimate.root_can_be_told:
        rivals = _one_rooting_each(best.tree, rivals)
    estimate.best_trees = (
        RankedTree(newick(best.tree), total, 0.0, 0.0),
        *(
            RankedTree(newick(rival.tree), total + rival.gain, rival.gain, rival.error)
            for rival in rivals[: settings.best_trees - 1]
        ),
    )
    if len(candidates) > 1:
        fits = [each.best for each in candidates]
        newicks = [newick(fit.tree) for fit in fits]
        estimate.candidates = compare_candidates(
            sample, fits, newicks, locus_names, settings.bootstrap, settings.seed
        )
    if settings.check_fit and FEWEST_POPULATIONS <= len(populations) <= MOST_POPULATIONS:
        status("Checking the fit by simulation")
        # The check takes out differences in length, so the loci simulated to correct those serve it too.
        if not replicates:
            simulate(
                best.tree, min(num_replicate_trees(sample), MOST_TREES), derive_seed(settings.seed, b"fit")
            )
        estimate.misfit = measure_misfit(sample, replicates[-1], best.tree, populations)
    return estimate


def _one_rooting_each(best: PopulationTree, rivals: list[Rival]) -> list[Rival]:
    first = {splits(rival.tree): rival for rival in reversed(rivals)}
    return [
        rival for rival in rivals if first[splits(rival.tree)] is rival and splits(rival.tree) != splits(best)
    ]


def _lengths_and_support(
    problem: Problem,
    sample: Sample,
    outcome: Outcome,
    settings: Settings,
    simulate: Simulator,
    workers: Workers,
) -> Estimate:
    tree = outcome.best.tree
    told = root_can_be_told(problem) and not root_is_tied(problem, outcome)
    estimate = Estimate(
        tree, tree.length, _root_basis(problem, told or tree.num_populations == 2, settings), told
    )
    estimate.root_is_frail = sample.informative_sites is None and bool(problem.loci.unrooted.all())
    floors = unbounded_branches(problem, outcome, workers)
    reasons = structural_reasons(problem, tree)
    floors = {branch: floor for branch, floor in floors.items() if branch not in reasons}
    estimate.unknown = reasons | dict.fromkeys(floors, UNBOUNDED)
    unknown = np.array(list(estimate.unknown), dtype=np.int64)
    factor, added_variance = np.ones(len(tree.length)), np.zeros(len(tree.length))
    if sample.informative_sites is not None and settings.correct_bias:
        factor, added_variance = correct_lengths(problem, sample, tree, unknown, simulate, workers)
        corrected = problem.coordinates(tree.with_lengths(tree.length * factor))
        estimate.tree, estimate.corrected = tree.with_lengths(corrected.lengths(corrected.start)), True
    if settings.bootstrap:
        estimate.support = support(sample, outcome, told, settings.bootstrap, settings.seed)
        ignored = np.array(
            [branch for branch, why in estimate.unknown.items() if why != ONLY_THE_SUM], dtype=np.int64
        )
        by_model, by_blocks = length_covariance(problem, sample, outcome.best, ignored)
        error = np.sqrt(np.maximum(by_model.diagonal(), by_blocks.diagonal()) * factor**2 + added_variance)
        estimate.intervals = intervals(estimate.tree.length[:-1], error[:-1], sample.num_blocks)
        estimate.intervals = np.clip(estimate.intervals, settings.min_length, settings.longest)
        estimate.intervals[unknown] = estimate.intervals[estimate.intervals == LONGEST] = np.nan
        estimate.intervals[list(floors), 0] = list(floors.values())
    return estimate


def _root_basis(problem: Problem, told: bool, settings: Settings) -> RootBasis:
    if problem.outgroup:
        return "outgroup"
    if settings.tree is not None:
        return "given"
    return "estimated" if told else "unidentified"
