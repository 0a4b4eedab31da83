"""The population tree that best explains a set of loci."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Literal

from coalkit.errors import InputError
from coalkit.formats.text import FilePath
from coalkit.haplotypes.loading import LoadedLoci, load_loci
from coalkit.haplotypes.options import InputOptions
from coalkit.haplotypes.reading import Paths
from coalkit.inference.estimate import Estimate
from coalkit.inference.maximum_likelihood import estimate_by_likelihood
from coalkit.inference.pairwise import estimate_pairwise
from coalkit.inference.result import Inference
from coalkit.inference.sample import DISSOLVED, SUBSAMPLE_SIZE, Sample, take_sample
from coalkit.inference.settings import Settings
from coalkit.inference.user_trees import TreeSource, check_size, find_outgroup
from coalkit.parallel import start_workers
from coalkit.storage import Checkpoint, choose_seed
from coalkit.trees.tree import Tree

_log = logging.getLogger(__name__)

WEAK_SUPPORT = 0.9


def infer(
    inputs: Paths | Sequence[Tree] | LoadedLoci,
    *,
    populations: FilePath | None = None,
    options: InputOptions | None = None,
    method: Literal["ml", "pairwise"] = "ml",
    outgroup: Sequence[str] | str | None = None,
    tree: TreeSource | None = None,
    start: TreeSource | None = None,
    clock: bool = False,
    min_length: float | None = None,
    max_length: float | None = None,
    best_trees: int = 5,
    bootstrap: int = 1000,
    check_fit: bool | None = None,
    correct_bias: bool = True,
    keep_outliers: bool = False,
    max_haplotypes: int | None = None,
    max_polytomy: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    checkpoint: FilePath | None = None,
) -> Inference:
    """Find the rooted population tree, with lengths in coalescent units, from gene trees or haplotypes.

    `inputs` are files of one kind, gene trees, or the result of `load_loci`. `populations` maps samples to
    populations, and `options` holds everything else about reading them.

    `tree` fixes the topology; if it holds several, they are compared. `start` gives trees to search
    from. `outgroup` roots the population tree. `clock` makes all tips equally far from the root.
    `bootstrap` is the number of resamples behind support values, and 0 skips those and the intervals.
    `check_fit` simulates from the result to find populations that it explains badly; by default it is
    done unless `bootstrap` is 0. `correct_bias` applies to lengths from haplotypes.
    `keep_outliers` fits every locus, even one that breaks far more firm splits than the coalescent allows.
    `max_haplotypes` is the most of one population in one gene tree, and `max_polytomy` the most clades
    that one polytomy may join.

    The seed fixes the result, whatever the `threads`, Dask `scheduler` or `executor`. With a `checkpoint`
    folder, a killed search resumes when it is run again; `clear_checkpoint` removes what it keeps there.
    """
    if isinstance(inputs, LoadedLoci) and (populations is not None or options is not None):
        raise InputError("these loci have been read already, so give populations and options to load_loci")
    options = options or InputOptions()
    if populations is not None:
        options = dataclasses.replace(options, populations=populations)
    settings = Settings(
        method=method,
        outgroup=outgroup,
        tree=tree,
        start=start,
        clock=clock,
        min_length=min_length,
        max_length=max_length,
        best_trees=best_trees,
        bootstrap=bootstrap,
        check_fit=bootstrap > 0 if check_fit is None else check_fit,
        correct_bias=correct_bias,
        keep_outliers=keep_outliers,
        max_haplotypes=max_haplotypes,
        max_polytomy=max_polytomy,
        major_allele=inputs.major_allele if isinstance(inputs, LoadedLoci) else options.ancestral == "major",
        seed=choose_seed(Checkpoint.saved_seed(checkpoint) if seed is None else seed),
    )
    loaded = inputs if isinstance(inputs, LoadedLoci) else load_loci(inputs, options)
    names = loaded.populations
    if len(names) < 2:
        raise InputError(f"a population tree needs two populations or more, and the data have {len(names)}")
    check_size(len(names), max((int((each.taxon >= 0).sum()) for each in loaded.gene_trees or []), default=0))
    outgroup_bits = find_outgroup(outgroup, names)
    if len(loaded.names) == 1:
        # One locus cannot be resampled.
        settings = dataclasses.replace(settings, bootstrap=0, check_fit=False)
    with start_workers(threads, scheduler, executor) as workers:
        if method == "pairwise":
            sample, estimate = estimate_pairwise(loaded, outgroup_bits, settings, workers)
            _note_simplifications(sample)
        else:
            sample = take_sample(loaded, settings.seed, max_haplotypes, max_polytomy)
            _note_simplifications(sample)
            folder = None if checkpoint is None else Path(checkpoint)
            estimate = estimate_by_likelihood(
                sample, names, loaded.names, outgroup_bits, settings, workers, folder
            )
    _note_unknown_lengths(estimate)
    warnings = _warnings(estimate)
    for warning in warnings:
        _log.warning(warning)
    return Inference(
        tree=estimate.named_tree(names),
        method=method,
        log_likelihood=estimate.log_likelihood,
        standard_error=estimate.standard_error,
        num_loci=sample.num_loci,
        root=estimate.root,
        root_support=estimate.root_support(),
        branches=estimate.branches(names),
        populations=names,
        input_kind=loaded.kind.value,
        locus_names=tuple(loaded.names),
        seed=settings.seed,
        bootstrap=settings.bootstrap,
        num_blocks=sample.num_blocks,
        summary=loaded.summary | sample.summary | estimate.summary,
        warnings=(*loaded.warnings, *warnings),
        length_through_root=estimate.length_through_root(),
        fixed_topology=tree is not None,
        clock=clock,
        length_bounds=(min_length, max_length),
        outliers=estimate.outliers,
        length_correction=estimate.length_correction(),
        locus_log_likelihoods=estimate.locus_log_likelihoods,
        best_trees=estimate.best_trees,
        candidates=estimate.candidates,
        misfit=estimate.misfit,
        distances=estimate.distances,
    )


def clear_checkpoint(folder: FilePath) -> None:
    Checkpoint(folder, {}).clear()


def _note_simplifications(sample: Sample) -> None:
    summary = sample.summary
    if SUBSAMPLE_SIZE in summary:
        _log.info(
            f"Each locus gives {sample.trees_per_locus} gene trees, each from up to "
            f"{summary[SUBSAMPLE_SIZE]} haplotypes of a population, drawn at random (--max-haplotypes)."
        )
    if DISSOLVED in summary:
        _log.info(
            f"Dissolved {summary[DISSOLVED]:,} of {sample.resolved_edges:,} gene tree clades, the smallest "
            "in large polytomies (--max-polytomy)."
        )


def _note_unknown_lengths(estimate: Estimate) -> None:
    reasons = Counter(estimate.unknown.values())
    if reasons:
        listed = "; ".join(f"{count} where {reason}" for reason, count in reasons.items())
        _log.info(f"Lengths that the data cannot tell are left out: {listed}.")


def _warnings(estimate: Estimate) -> list[str]:
    warnings, root_support = [], estimate.root_support()
    if estimate.root == "unidentified":
        warnings.append(
            "The data cannot tell where the root is, so read the tree as unrooted, or give --outgroup."
        )
    elif estimate.root == "estimated" and root_support is not None and root_support < WEAK_SUPPORT:
        warnings.append(
            f"The root is uncertain (support {root_support:.2f}). If you know an outgroup, give --outgroup."
        )
    elif estimate.root == "estimated" and estimate.root_is_frail:
        warnings.append(
            "The gene trees are unrooted, so errors in them can misplace the root, whatever its "
            "support. If you know an outgroup, give --outgroup."
        )
    if estimate.outliers:
        warnings.append(
            "Loci left out of the fit, because they break far more firm splits than the coalescent allows: "
            f"{len(estimate.outliers)}, such as {estimate.outliers[0]}. Check them for paralogues or "
            "mislabelled samples; --keep-outliers fits them too."
        )
    if estimate.misfit is not None and estimate.misfit.pairs:
        worst = estimate.misfit.pairs[0]
        how = "closer" if worst.z > 0 else "further apart"
        warnings.append(
            f"The tree does not explain all of the data: {' and '.join(worst.populations)} are {how} than it "
            f"predicts (z = {worst.z:.1f}). Gene flow or errors in the gene trees can do that."
        )
    return warnings
