"""The population tree that best explains a set of loci."""

import dataclasses
import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Literal

from coalkit.data.counts import Count
from coalkit.data.haplotypes.reading import Paths
from coalkit.data.loading import LoadedLoci, load_loci
from coalkit.data.options import InputOptions
from coalkit.errors import InputError
from coalkit.evidence.gene_trees.dataset import prepare_dataset
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.formats.text import FilePath
from coalkit.inference.maximum_likelihood import estimate_by_likelihood
from coalkit.inference.notes import idle_options, note_simplifications, note_unknown_lengths, result_warnings
from coalkit.inference.pairwise.method import estimate_pairwise, pairwise_dataset
from coalkit.inference.result import Inference
from coalkit.inference.settings import Settings
from coalkit.inference.user_trees import TreeSource, find_outgroup
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import start_workers
from coalkit.runtime.storage import Checkpoint, choose_seed

_log = logging.getLogger(__name__)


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
    best_trees: int = Settings.best_trees,
    bootstrap: int = Settings.bootstrap,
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
    folder, a killed search resumes when it is run again. The file stays there until you delete it.
    """
    arguments = locals()
    settings = Settings(**{each.name: arguments[each.name] for each in dataclasses.fields(Settings)})
    if isinstance(inputs, LoadedLoci) and (populations is not None or options is not None):
        raise InputError("these loci have been read already, so give populations and options to load_loci")
    options = options or InputOptions()
    if populations is not None:
        options = dataclasses.replace(options, populations=populations)
    seed = choose_seed(Checkpoint.saved_seed(checkpoint) if seed is None else seed)
    loaded = inputs if isinstance(inputs, LoadedLoci) else load_loci(inputs, options)
    names = loaded.populations
    if len(names) < 2:
        raise InputError(f"a population tree needs two populations or more, and the data have {len(names)}")
    outgroup_bits, outliers = find_outgroup(outgroup, names), list[int]()
    warnings = idle_options(settings, loaded)
    if len(loaded.names) == 1:
        # One locus cannot be resampled.
        settings = dataclasses.replace(settings, bootstrap=0, check_fit=False)
    with start_workers(threads, scheduler, executor) as workers:
        if method == "pairwise":
            dataset = pairwise_dataset(loaded, settings, seed)
            note_simplifications(dataset)
            estimate = estimate_pairwise(dataset, names, outgroup_bits, settings, seed, workers)
        else:
            dataset = prepare_dataset(loaded, seed, max_haplotypes, max_polytomy)
            note_simplifications(dataset)
            constraints = settings.constraints(outgroup_bits)
            evidence = GeneTreeEvidence(dataset, constraints, seed, keep_outliers, correct_bias)
            folder, outliers = None if checkpoint is None else Path(checkpoint), evidence.outliers
            estimate = estimate_by_likelihood(evidence, names, loaded.names, settings, workers, folder)
    note_unknown_lengths(estimate)
    summary = loaded.summary | dataset.summary | estimate.summary
    if outliers:
        summary[Count.OUTLIERS] = len(outliers)
    result = Inference(
        tree=estimate.named_tree(names),
        method=method,
        num_loci=dataset.num_loci,
        root=estimate.root,
        root_support=estimate.root_support(),
        branches=estimate.branches(names),
        populations=names,
        input_kind=loaded.kind.value,
        locus_names=tuple(loaded.names),
        seed=seed,
        bootstrap=settings.bootstrap,
        num_blocks=dataset.num_blocks,
        summary={str(what): count for what, count in summary.items()},
        length_through_root=estimate.length_through_root(),
        fixed_topology=tree is not None,
        clock=clock,
        length_bounds=(min_length, max_length),
        outliers=tuple(loaded.names[locus] for locus in outliers),
        length_correction=estimate.length_correction(),
        **estimate.findings,
    )
    unrooted = method == "ml" and loaded.gene_trees is not None and bool(dataset.loci.unrooted.all())
    warnings += result_warnings(result, from_unrooted_trees=unrooted)
    for warning in warnings:
        _log.warning(warning)
    return dataclasses.replace(result, warnings=(*loaded.warnings, *warnings))
