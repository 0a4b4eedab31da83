"""The pairwise method (Wu 2016): fit each pair of populations alone, then join neighbours."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.account import Account
from coalkit.analyses.infer.assessment.misfit import MOST_PAIRED_POPULATIONS
from coalkit.analyses.infer.assessment.support import Shares
from coalkit.analyses.infer.describing import Estimate
from coalkit.analyses.infer.drawn import RootBasis
from coalkit.analyses.infer.pairwise.fit import PairFit, fit_pair
from coalkit.analyses.infer.pairwise.joining import Pairs, fit_branches, join, unknown_branches
from coalkit.analyses.infer.pairwise.loci import pair_loci
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.settings import Settings
from coalkit.arrays import Floats, Integers
from coalkit.coalescent.packing import GeneForest
from coalkit.counts import Count
from coalkit.data.genotypes.blocks import MOST_BLOCKS
from coalkit.data.loci import LoadedLoci
from coalkit.errors import InputError, LimitError, some_of
from coalkit.evidence.gene_trees.prepare.dataset import (
    MOST_HAPLOTYPES,
    MOST_LEAVES,
    MOST_POLYTOMY_CLADES,
    Dataset,
    count_lineages,
    prepare_dataset,
)
from coalkit.evidence.gene_trees.prepare.replicates import FEWEST_TREES, simulate_like
from coalkit.evidence.interface import Parameters
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import stop_if_cancelled
from coalkit.runtime.progress import status
from coalkit.runtime.random_numbers import derive_seed
from coalkit.statistics.resampling import WEIGHTS_AT_ONCE, resampled_totals

_log = logging.getLogger(__name__)

FEWEST_HAPLOTYPES = 10
"""Of each population in a perfect phylogeny, however many populations there are."""
EXACT_STEPS = 3e9
"""Shared among the pairs: a few seconds, worth spending on exact tables even where sampling is cheaper."""


@dataclass(frozen=True, eq=False)
class _PairsJob:
    trees: GeneForest
    trees_per_locus: int
    block: Integers
    """Each gene tree's."""
    most_clades: int
    exact_steps: float
    seed: int


def pairwise_dataset(loaded: LoadedLoci, settings: Settings, seed: int) -> Dataset:
    names = loaded.populations
    if len(names) > MOST_PAIRED_POPULATIONS:
        raise LimitError(
            f"there are {len(names):,} populations, and the pairwise method's limit is "
            f"{MOST_PAIRED_POPULATIONS}; use --populations to group samples, --only, or --method ml"
        )
    default = None if loaded.haplotypes is None else max(FEWEST_HAPLOTYPES, MOST_HAPLOTYPES // len(names))
    # Polytomies are simplified pair by pair, where few of them need it.
    return prepare_dataset(loaded, seed, settings.max_haplotypes or default, MOST_LEAVES, as_given=True)


def estimate_pairwise(dataset: Dataset, account: Account, run: Run) -> tuple[Estimate, Floats]:
    """Also the distances, shaped (populations, populations), and NaN where they are unknown."""
    _check_lineages(dataset, run.populations)
    pairs, summary = _fit_pairs(dataset, run, "Fitted")
    _check_connected(pairs, run.populations)
    account.counts.update(summary)
    _note_pairs(account, len(run.populations))
    tree = join(pairs, pairs.length, run.outgroup, prefer_middle=True)
    length, influence = fit_branches(pairs, tree)
    tree, unknown = tree.with_lengths(length), unknown_branches(pairs, tree)
    parameters = Parameters(tree, length, np.append(_standard_error(influence), 0), unknown)
    distances = pairs.distances(np.where(pairs.unbounded, np.inf, pairs.length))
    if dataset.informative_sites is not None and run.settings.correct_bias:
        factor, its_error = _correction(dataset, parameters, run)
        error = np.hypot(parameters.standard_error * factor, np.append(length[:-1], 0) * its_error)
        parameters = Parameters(
            tree.with_lengths(length * factor), length * factor, error, unknown, {}, length
        )
        distances *= factor
    shares = Shares(_resampled(pairs, tree, run)) if run.settings.bootstrap else None
    estimate = Estimate(parameters, _root_basis(pairs, run.outgroup), not pairs.only_the_sum.all(), shares)
    return estimate, np.where(np.isinf(distances), np.nan, distances)


def _check_lineages(dataset: Dataset, names: Sequence[str]) -> None:
    lineages = count_lineages((tree.taxon for tree in dataset.gene_trees), len(names))
    lone = np.flatnonzero(lineages.max(axis=0) < 2)
    if len(lone):
        raise InputError(
            "the pairwise method needs two lineages of each population in some locus, and there is only one "
            f"of {some_of([names[each] for each in lone.tolist()], 10)}. Use --method ml, group samples with "
            f"--populations, or choose populations with --only"
        )


def _check_connected(pairs: Pairs, names: Sequence[str]) -> None:
    linked = np.isfinite(pairs.distances(pairs.length))
    reached = linked[linked.sum(axis=1).argmax()]
    for _ in names:
        reached = linked[reached].any(axis=0)
    if not reached.all():
        raise InputError(
            f"no locus tells how far {some_of(list(itertools.compress(names, ~reached)), 10)} lie from the "
            f"other populations. A pair needs a resolved gene tree with two lineages of each; use --method "
            f"ml, or choose populations with --only"
        )


def _fit_pairs(dataset: Dataset, run: Run, verb: str) -> tuple[Pairs, dict[str, int]]:
    every = list(itertools.combinations(range(dataset.num_populations), 2))
    # Beyond a few hundred blocks, merging neighbours changes the spread of resamples very little.
    block = dataset.tree_block * min(dataset.num_blocks, MOST_BLOCKS) // dataset.num_blocks
    job = _PairsJob(
        GeneForest.of(dataset.gene_trees),
        dataset.trees_per_locus,
        block,
        run.settings.max_polytomy or MOST_POLYTOMY_CLADES,
        EXACT_STEPS / len(every),
        run.seed,
    )
    size = math.ceil(dataset.num_populations / 2)
    results: list[tuple[PairFit | None, int]] = []
    for part in run.workers.map(_fit_some, job, [every[at : at + size] for at in range(0, len(every), size)]):
        results += part
        status(f"{verb} {len(results):,} of {len(every):,} pairs of populations")
    fits = {pair: fit for pair, (fit, _) in zip(every, results, strict=True) if fit is not None}
    pairs = Pairs(
        dataset.num_populations,
        np.array(list(fits), dtype=np.int64).reshape(-1, 2),
        np.array([fit.length for fit in fits.values()]).reshape(-1, 2),
        np.array([fit.information for fit in fits.values()]),
        np.array([fit.influence.T for fit in fits.values()]),
        np.array([fit.unbounded for fit in fits.values()], dtype=bool).reshape(-1, 2),
        np.array([fit.only_the_sum for fit in fits.values()]),
    )
    errors = [fit.sampling_error for fit in fits.values() if fit.sampling_error is not None]
    summary = {
        Count.EXACT_PAIRS: len(fits) - len(errors),
        Count.SAMPLED_PAIRS: len(errors),
        Count.PAIR_ERROR: math.ceil(100 * max(errors, default=0)),
        Count.UNBOUNDED_PAIRS: int(pairs.unbounded.any(axis=1).sum()),
        Count.MISSING_PAIRS: len(every) - len(fits),
        Count.DISSOLVED_IN_PAIRS: sum(dissolved for _, dissolved in results),
    }
    return pairs, {str(name): count for name, count in summary.items() if count}


def _fit_some(job: _PairsJob, pairs: list[tuple[int, int]]) -> list[tuple[PairFit | None, int]]:
    """Each pair's fit, with its influence summed by block, and the number of clades that it dissolved."""
    results: list[tuple[PairFit | None, int]] = []
    for pair in pairs:
        stop_if_cancelled()
        seed = derive_seed(job.seed, *pair, b"pair")
        loci, dissolved = pair_loci(job.trees, pair, job.trees_per_locus, job.most_clades, seed)
        fit = fit_pair(loci, job.exact_steps, seed)
        if fit is not None:
            # At a bound the scores do not sum to zero. Only the loci that hold the pair share the excess.
            used = loci.distinct >= 0
            centred = (fit.influence - np.outer(used, fit.influence[used].mean(axis=0))) / job.trees_per_locus
            by_block = np.zeros((job.block.max() + 1, 2))
            np.add.at(by_block, job.block, centred)
            fit = dataclasses.replace(fit, influence=by_block)
        results.append((fit, dissolved))
    return results


def _note_pairs(account: Account, num_populations: int) -> None:
    summary, total = account.counts, math.comb(num_populations, 2)
    if Count.SAMPLED_PAIRS in summary:
        _log.info(
            f"{summary[Count.SAMPLED_PAIRS]:,} of {total:,} pairs were fitted from sampled histories. The "
            f"Monte Carlo error of a distance is at most {summary.get(Count.PAIR_ERROR, 0)}% of its "
            "standard error."
        )
    if Count.DISSOLVED_IN_PAIRS in summary:
        _log.info(
            f"Dissolved {summary[Count.DISSOLVED_IN_PAIRS]:,} gene tree clades over all pairs, the smallest "
            f"in large polytomies (--max-polytomy)."
        )
    for key, state in (
        (Count.UNBOUNDED_PAIRS, "are too far apart for these loci to measure"),
        (Count.MISSING_PAIRS, "share no informative locus"),
    ):
        if key in summary and total > 1:
            account.warn(
                f"{summary[key]:,} of {total:,} pairs of populations {state}, so the tree is less sure where "
                "they join. --method ml does not need every distance."
            )


def _root_basis(pairs: Pairs, outgroup: int) -> RootBasis:
    if outgroup:
        return "outgroup"
    return "unidentified" if pairs.only_the_sum.all() and pairs.num_populations > 2 else "estimated"


def _standard_error(influence: Floats) -> Floats:
    """From each block's influence, along the last axis."""
    blocks = influence.shape[-1]
    return np.sqrt((influence**2).sum(axis=-1) * blocks / max(blocks - 1, 1))


def _resampled(pairs: Pairs, tree: PopulationTree, run: Run) -> Floats:
    """For each node, with the root's split last: the share of resamples whose tree has the clade.

    A resample moves each pair's lengths by one Newton step, and the tree is then joined afresh. Its root
    gets no help from the prior, so that support comes from the data alone.
    """
    clades, outgroup, replicates, seed = tree.clades(), run.outgroup, run.settings.bootstrap, run.seed
    found, generator = np.zeros(len(clades)), np.random.default_rng([seed, 3])
    by_block = pairs.influence.reshape(pairs.length.size, -1).T
    at_once = max(WEIGHTS_AT_ONCE // by_block.shape[1], 1)
    for done in range(0, replicates, at_once):
        status(f"Joining resamples: {done:,} of {replicates:,} done")
        count = min(at_once, replicates - done)
        for shift in resampled_totals(by_block, count, derive_seed(seed, done)):
            length = pairs.length + shift.reshape(-1, 2) + _doubt(pairs, generator)
            kept = set(join(pairs, length, outgroup, prefer_middle=False).clades())
            if pairs.only_the_sum.all():
                kept |= {clades[-1] ^ clade for clade in kept}
            has = [clade in kept for clade in clades]
            has[-1] = has[tree.left[-1]] and has[tree.right[-1]]
            found += has
    return found / replicates


def _doubt(pairs: Pairs, generator: np.random.Generator) -> Floats:
    """A unit of noise for unbounded lengths, on whose placeholders all resamples would otherwise agree.

    A population's placeholders move together, so its partners' bounded lengths can still place it.
    """
    shared = generator.normal(size=pairs.num_populations)[pairs.populations]
    own = generator.normal(size=pairs.length.shape) * pairs.unbounded[:, ::-1]
    return (shared + own) * pairs.unbounded


def _correction(dataset: Dataset, parameters: Parameters, run: Run) -> tuple[float, float]:
    """The factor that undoes the bias of perfect phylogenies, and its standard error.

    It is measured by running the method on haplotypes simulated from the fitted tree.
    """
    tree, error = parameters.model, parameters.standard_error[:-1]
    replicate = simulate_like(
        dataset, tree, max(FEWEST_TREES, dataset.num_loci), derive_seed(run.seed, b"bias")
    )
    pairs = _fit_pairs(replicate, run, "Correcting the lengths: simulated")[0]
    if not len(pairs.length):
        return 1.0, 0.0
    length, influence = fit_branches(pairs, tree)
    truth = tree.length[:-1]
    weight = truth / (error**2 + (0.05 * truth) ** 2)
    weight[[*parameters.unknown, *unknown_branches(pairs, tree)]] = 0
    if weight @ truth < 1:
        return 1.0, 0.0
    weight /= weight @ truth
    ratio = float(np.clip(weight @ length[:-1], 0.4, 2.5))
    return 1 / ratio, float(_standard_error(weight @ influence)) / ratio**2
