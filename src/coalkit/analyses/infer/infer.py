"""The population tree or admixture graph that best explains a set of loci."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Literal

from coalkit.analyses.infer.facts import GenotypeFacts
from coalkit.analyses.infer.notes import flow_sentences, idle_options, result_warnings, stability_sentences
from coalkit.analyses.infer.plan import make_plan
from coalkit.analyses.infer.result import Inference
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.running import read_input, run_plan
from coalkit.analyses.infer.settings import Settings
from coalkit.analyses.infer.user_models import ModelSource
from coalkit.analyses.wording import set_aside_sentence
from coalkit.data.inputs import Paths
from coalkit.data.loci import LoadedLoci
from coalkit.data.options import InputOptions, Panel
from coalkit.errors import InputError
from coalkit.formats.text import FilePath
from coalkit.models.tree import Tree
from coalkit.runtime.checkpoint import Checkpoint
from coalkit.runtime.parallel import start_workers
from coalkit.runtime.storage import choose_seed

_log = logging.getLogger(__name__)


def infer(
    inputs: Paths | Sequence[Tree] | LoadedLoci,
    *,
    populations: Panel | None = None,
    options: InputOptions | None = None,
    evidence: Literal["auto", "haplotypes", "frequencies", "gene-trees"] = "auto",
    admixture: int | Literal["auto"] | None = None,
    unadmixed: Sequence[str] | str | None = None,
    skip_checks: Sequence[str] | str | None = None,
    method: Literal["ml", "pairwise"] = "ml",
    outgroup: Sequence[str] | str | None = None,
    tree: ModelSource | None = None,
    start: ModelSource | None = None,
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
    """Find the rooted population tree, with lengths in coalescent units, from genotypes or gene trees.

    `inputs` are files of one kind or their folder, gene trees, or the result of `load_loci`. `populations` is
    a file or a dict that maps samples to populations, and `options` holds everything else about reading them.
    `evidence` says whether genotypes are taken as haplotypes or as allele frequencies, or alignments as
    "gene-trees" by maximum likelihood; "auto" chooses, and the result's `plan` says why.

    `admixture` is the number of admixture edges. With "auto", the default for genotypes unless `tree` is
    given, edges are added while held-out blocks support them. The `unadmixed` populations take none.
    `skip_checks` names the checks of the genotypes to turn off, or is "all".

    `tree` fixes the topology or graph; if it holds several, they are compared. `start` gives trees or graphs
    to search from. Both take a file, Newick such as a result's `newick` or `graph`, or what `read_trees` or
    `read_graphs` returns. `outgroup` roots the population tree. `clock` makes all tips equally far from the
    root.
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
    folder = None if checkpoint is None else Path(checkpoint)
    with start_workers(threads, scheduler, executor) as workers:
        data = read_input(inputs, options, settings, workers)
        run = Run.of(data.populations, settings, seed, folder, workers)
        facts = data if isinstance(data, LoadedLoci) else GenotypeFacts(data, run)
        result, observed = run_plan(make_plan(facts, run), facts, run)
    if reasons := Counter(each.note for each in result.branches if each.note):
        listed = "; ".join(f"{count} where {reason}" for reason, count in reasons.items())
        _log.info(f"Lengths that the data cannot tell are left out: {listed}.")
    if result.lengths_are_relative:
        observed.account.warn(
            f"Lengths are relative, not in coalescent units, and have no intervals: {observed.why_relative}."
        )
    sentences = (flow_sentences(result) if result.gene_flow is not None else []) + stability_sentences(result)
    for sentence in sentences + result.clade_names.definitions(" ".join(sentences)):
        _log.info(sentence)
    if result.set_aside:
        _log.info(set_aside_sentence(result.set_aside))
    options = options if isinstance(data, LoadedLoci) else data.options
    for warning in idle_options(settings, options, result) + result_warnings(result, observed.are_unrooted):
        observed.account.warn(warning)
    return dataclasses.replace(result, warnings=tuple(observed.account.warnings))
