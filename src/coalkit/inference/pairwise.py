"""The pairwise method (Wu 2016): fit each pair of populations alone, then join neighbours."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.random_numbers import derive_seed
from coalkit.errors import InputError, LimitError
from coalkit.haplotypes.loading import LoadedLoci
from coalkit.inference.estimate import Estimate
from coalkit.inference.pairwise_fit import PairFit, fit_pair
from coalkit.inference.pairwise_joining import Pairs, fit_branches, join, unknown_branches
from coalkit.inference.pairwise_loci import (
    BinaryForest,
    binary_forest,
    binary_pair_loci,
    count_lineages,
    pair_loci,
)
from coalkit.inference.replicates import simulate_like
from coalkit.inference.result import RootBasis
from coalkit.inference.sample import MOST_HAPLOTYPES, POLYTOMY_CLADES, Sample, take_sample
from coalkit.inference.settings import Settings
from coalkit.inference.uncertainty import intervals, resampled_totals
from coalkit.parallel import Workers, stop_if_cancelled
from coalkit.progress import status
from coalkit.trees.population_tree import PopulationTree

_log = logging.getLogger(__name__)

MOST_POPULATIONS = 200
FEWEST_HAPLOTYPES = 10
"""Of each population in a perfect phylogeny, however many populations there are."""
WHOLE_POLYTOMIES = 2**31
"""Polytomies are simplified pair by pair, where few of them need it."""
EXACT_STEPS = 3e9
"""Shared among the pairs: a few seconds, worth spending on exact tables even where sampling is cheaper."""
MOST_TASKS = 128
MOST_BLOCKS = 500
RESAMPLES_AT_ONCE = 250
STAND_IN_SPREAD = 1.0
FEWEST_REPLICATE_TREES = 300

EXACT_PAIRS = "pairs fitted exactly"
SAMPLED_PAIRS = "pairs fitted from sampled histories"
SAMPLING_ERROR = "largest Monte Carlo error of a distance, in percent of its standard error"
UNBOUNDED_PAIRS = "pairs whose distance has no upper limit"
MISSING_PAIRS = "pairs that no locus tells"
DISSOLVED_IN_PAIRS = "clades dissolved into large polytomies, over all pairs"


@dataclass(frozen=True, eq=False)
class _Job:
    trees: Sample | BinaryForest
    trees_per_locus: int
    block: Integers
    """By gene tree."""
    most_clades: int
    exact_steps: float
    seed: int


def estimate_pairwise(
    loaded: LoadedLoci, outgroup: int, settings: Settings, workers: Workers
) -> tuple[Sample, Estimate]:
    names = loaded.populations
    if len(names) > MOST_POPULATIONS:
        raise LimitError(
            f"there are {len(names):,} populations, and the pairwise method's limit is {MOST_POPULATIONS}; "
            "use --populations to group samples, --only, or --method ml"
        )
    most_haplotypes = settings.max_haplotypes or max(FEWEST_HAPLOTYPES, MOST_HAPLOTYPES // len(names))
    sample = take_sample(loaded, settings.seed, most_haplotypes, WHOLE_POLYTOMIES)
    _check_lineages(sample, names)
    pairs, summary = _fit_pairs(sample, settings, workers, "Fitted")
    _check_connected(pairs, names)
    _note_pairs(summary, len(names))
    tree = join(pairs, pairs.length, outgroup, prefer_middle=True)
    length, influence = fit_branches(pairs, tree)
    estimate = Estimate(tree.with_lengths(length), length, _root_basis(pairs, outgroup), summary=summary)
    estimate.root_can_be_told = not pairs.only_the_sum.all()
    estimate.unknown = unknown_branches(pairs, tree)
    distances = pairs.distances(np.where(pairs.unbounded, np.inf, pairs.length))
    estimate.distances = np.where(np.isinf(distances), np.nan, distances)
    error = _standard_error(influence)
    if sample.informative_sites is not None and settings.correct_bias:
        factor, its_error = _correction(sample, estimate, error, settings, workers)
        estimate.tree, estimate.corrected = tree.with_lengths(length * factor), True
        estimate.distances *= factor
        error = np.hypot(error * factor, length[:-1] * its_error)
    if settings.bootstrap and sample.num_blocks > 1:
        estimate.support = _support(pairs, tree, outgroup, settings)
        estimate.intervals = intervals(estimate.tree.length[:-1], error, len(influence.T))
        estimate.intervals[list(estimate.unknown)] = np.nan
    return sample, estimate


def _check_lineages(sample: Sample, names: Sequence[str]) -> None:
    lone = np.flatnonzero(count_lineages(sample).max(axis=0) < 2)
    if len(lone):
        raise InputError(
            "the pairwise method needs two lineages of each population in some locus, and there is only one "
            f"of {_some_of(names, lone)}. Use --method ml, group samples with --populations, or choose "
            "populations with --only"
        )


def _check_connected(pairs: Pairs, names: Sequence[str]) -> None:
    linked = np.isfinite(pairs.distances(pairs.length))
    reached = linked[linked.sum(axis=1).argmax()]
    for _ in names:
        reached = linked[reached].any(axis=0)
    if not reached.all():
        raise InputError(
            f"no locus tells how far {_some_of(names, np.flatnonzero(~reached))} lie from the other "
            "populations. A pair needs a resolved gene tree with two lineages of each; use --method ml, or "
            "choose populations with --only"
        )


def _some_of(names: Sequence[str], chosen: Integers) -> str:
    listed = ", ".join(repr(names[population]) for population in chosen[:10])
    return listed if len(chosen) <= 10 else f"{listed} and {len(chosen) - 10:,} more"


def _fit_pairs(
    sample: Sample, settings: Settings, workers: Workers, verb: str
) -> tuple[Pairs, dict[str, int]]:
    every = list(itertools.combinations(range(sample.num_populations), 2))
    # Beyond a few hundred blocks, merging neighbours changes the spread of resamples very little.
    block = sample.block * min(sample.num_blocks, MOST_BLOCKS) // sample.num_blocks
    job = _Job(
        binary_forest(sample) or sample,
        sample.trees_per_locus,
        np.repeat(block, sample.trees_per_locus),
        settings.max_polytomy or POLYTOMY_CLADES[0],
        EXACT_STEPS / len(every),
        settings.seed,
    )
    size = math.ceil(len(every) / MOST_TASKS)
    results: list[tuple[PairFit | None, int]] = []
    for part in workers.map(_fit_some, job, [every[at : at + size] for at in range(0, len(every), size)]):
        results += part
        status(f"{verb} {len(results):,} of {len(every):,} pairs of populations")
    fits = {pair: fit for pair, (fit, _) in zip(every, results, strict=True) if fit is not None}
    pairs = Pairs(
        sample.num_populations,
        np.array(list(fits), dtype=np.int64).reshape(-1, 2),
        np.array([fit.length for fit in fits.values()]).reshape(-1, 2),
        np.array([fit.information for fit in fits.values()]),
        np.array([fit.influence.T for fit in fits.values()]),
        np.array([fit.unbounded for fit in fits.values()], dtype=bool).reshape(-1, 2),
        np.array([fit.only_the_sum for fit in fits.values()]),
    )
    errors = [fit.sampling_error for fit in fits.values() if fit.sampling_error is not None]
    summary = {
        EXACT_PAIRS: len(fits) - len(errors),
        SAMPLED_PAIRS: len(errors),
        SAMPLING_ERROR: math.ceil(100 * max(errors, default=0)),
        UNBOUNDED_PAIRS: int(pairs.unbounded.any(axis=1).sum()),
        MISSING_PAIRS: len(every) - len(fits),
        DISSOLVED_IN_PAIRS: sum(dissolved for _, dissolved in results),
    }
    return pairs, {name: count for name, count in summary.items() if count}


def _fit_some(job: _Job, pairs: list[tuple[int, int]]) -> list[tuple[PairFit | None, int]]:
    """Each pair's fit, with its influence summed by block, and the number of clades that it dissolved."""
    results: list[tuple[PairFit | None, int]] = []
    for pair in pairs:
        stop_if_cancelled()
        seed = derive_seed(job.seed, *pair, b"pair")
        if isinstance(job.trees, BinaryForest):
            loci, dissolved = binary_pair_loci(job.trees, pair, job.trees_per_locus), 0
        else:
            loci, dissolved = pair_loci(job.trees, pair, job.most_clades, np.random.default_rng(seed))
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


def _note_pairs(summary: dict[str, int], num_populations: int) -> None:
    total = math.comb(num_populations, 2)
    if SAMPLED_PAIRS in summary:
        _log.info(
            f"{summary[SAMPLED_PAIRS]:,} of {total:,} pairs were fitted from sampled histories. The "
            f"Monte Carlo error of a distance is at most {summary.get(SAMPLING_ERROR, 0)}% of its "
            "standard error."
        )
    if DISSOLVED_IN_PAIRS in summary:
        _log.info(
            f"Dissolved {summary[DISSOLVED_IN_PAIRS]:,} gene tree clades over all pairs, the smallest in "
            "large polytomies (--max-polytomy)."
        )
    for key, state in (
        (UNBOUNDED_PAIRS, "are too far apart for these loci to measure"),
        (MISSING_PAIRS, "share no informative locus"),
    ):
        if key in summary and total > 1:
            _log.warning(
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


def _support(pairs: Pairs, tree: PopulationTree, outgroup: int, settings: Settings) -> Floats:
    """By branch, with the root's last: the share of resamples whose tree has the clade.

    A resample moves each pair's lengths by one Newton step, and the tree is then joined afresh. Its root
    gets no help from the prior, so that support comes from the data alone.
    """
    clades = tree.clades()
    found, generator = np.zeros(len(clades)), np.random.default_rng([settings.seed, 3])
    by_block = pairs.influence.reshape(pairs.length.size, -1).T
    for done in range(0, settings.bootstrap, RESAMPLES_AT_ONCE):
        status(f"Joined {done:,} of {settings.bootstrap:,} resamples")
        count = min(RESAMPLES_AT_ONCE, settings.bootstrap - done)
        for shift in resampled_totals(by_block, count, derive_seed(settings.seed, done)):
            length = pairs.length + shift.reshape(-1, 2) + _doubt(pairs, generator)
            kept = set(join(pairs, length, outgroup, prefer_middle=False).clades())
            if pairs.only_the_sum.all():
                kept |= {clades[-1] ^ clade for clade in kept}
            has = [clade in kept for clade in clades]
            has[-1] = has[tree.left[-1]] and has[tree.right[-1]]
            found += has
    return found / settings.bootstrap


def _doubt(pairs: Pairs, generator: np.random.Generator) -> Floats:
    """Noise for the stand-ins, on which all resamples would otherwise agree.

    A population's stand-ins move together, so its partners' bounded lengths can still place it.
    """
    shared = generator.normal(size=pairs.num_populations)[pairs.populations]
    own = generator.normal(size=pairs.length.shape) * pairs.unbounded[:, ::-1]
    return STAND_IN_SPREAD * (shared + own) * pairs.unbounded


def _correction(
    sample: Sample, estimate: Estimate, error: Floats, settings: Settings, workers: Workers
) -> tuple[float, float]:
    """The factor that undoes the bias of perfect phylogenies, and its standard error.

    It is measured by running the method on haplotypes simulated from the fitted tree.
    """
    tree = estimate.tree
    replicate = simulate_like(
        sample,
        tree,
        max(FEWEST_REPLICATE_TREES, sample.num_loci),
        derive_seed(settings.seed, b"bias"),
        most_clades=WHOLE_POLYTOMIES,
        major_allele=settings.major_allele,
    )
    pairs = _fit_pairs(replicate, settings, workers, "Correcting the lengths: simulated")[0]
    if not len(pairs.length):
        return 1.0, 0.0
    length, influence = fit_branches(pairs, tree)
    truth = tree.length[:-1]
    weight = truth / (error**2 + (0.05 * truth) ** 2)
    weight[[*estimate.unknown, *unknown_branches(pairs, tree)]] = 0
    if weight @ truth < 1:
        return 1.0, 0.0
    weight /= weight @ truth
    ratio = float(np.clip(weight @ length[:-1], 0.4, 2.5))
    return 1 / ratio, float(_standard_error(weight @ influence)) / ratio**2
