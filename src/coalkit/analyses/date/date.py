"""The dated history that best explains the joint spectra of all pairs of populations, or the gene trees."""

import dataclasses
import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Literal

import numpy as np

from coalkit.analyses.date.adequacy import pair_tests
from coalkit.analyses.date.ancient import Dates, tip_ages
from coalkit.analyses.date.bands import BandTest
from coalkit.analyses.date.describing import Describer, describe_fit
from coalkit.analyses.date.intervals import estimates, step_error
from coalkit.analyses.date.migration import find_migration
from coalkit.analyses.date.model import Clock, Model
from coalkit.analyses.date.notes import result_warnings
from coalkit.analyses.date.of_gene_trees import date_gene_trees
from coalkit.analyses.date.of_genotypes import source_of_genotypes
from coalkit.analyses.date.of_spectra import source_of_spectra
from coalkit.analyses.date.result import Dating
from coalkit.analyses.date.scale import Calibrations, Scaling
from coalkit.analyses.date.shape import choose_shape
from coalkit.analyses.date.sources import Request, Source
from coalkit.analyses.fstats.reading import options_with
from coalkit.analyses.infer.settings import Settings
from coalkit.analyses.infer.user_models import ModelSource
from coalkit.analyses.populations.unlabelled import refuse_without_panel
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.links import placed_genotypes
from coalkit.data.genotypes.reading import read_genotypes
from coalkit.data.inputs import Paths, inspect_inputs
from coalkit.data.loci import LoadedLoci
from coalkit.data.options import InputOptions, Panel
from coalkit.data.spectra import PairSpectra
from coalkit.data.trees.likelihood_trees import likelihood_gene_trees
from coalkit.data.trees.links import placed_gene_trees
from coalkit.data.trees.loading import load_gene_trees
from coalkit.data.trees.species import TOO_DIVERGENT, are_divergent, are_of_species
from coalkit.errors import InputError, LimitError, some_of
from coalkit.evidence.spectra.engine import Engine
from coalkit.evidence.spectra.layout import Layout
from coalkit.evidence.spectra.likelihood import MOST_STATES, Likelihood
from coalkit.evidence.spectra.timeline import Timeline
from coalkit.formats.input_kind import InputKind
from coalkit.formats.spectra.reading import read_spectrum
from coalkit.formats.text import FilePath
from coalkit.models.population_tree import members
from coalkit.runtime.checkpoint import Checkpoint
from coalkit.runtime.parallel import start_workers
from coalkit.runtime.storage import choose_seed, digest

SUBSAMPLES = (10, 8, 6, 4, 3, 2)
"""The copies of each population, of which the most that the graph can afford are used."""
FEWEST_SNPS = 50

_log = logging.getLogger(__name__)


def date(
    inputs: Paths,
    *,
    populations: Panel | None = None,
    options: InputOptions | None = None,
    tree: ModelSource | None = None,
    outgroup: Sequence[str] | str | None = None,
    admixture: int | Literal["auto"] | None = None,
    migration: Literal["auto", "none"] = "auto",
    mutation_rate: float | None = None,
    generation_time: float | None = None,
    sequence_length: float | None = None,
    calibrate: Calibrations | None = None,
    dates: Dates | None = None,
    skip_checks: Sequence[str] | str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    checkpoint: FilePath | None = None,
) -> Dating:
    """Date the splits and pulses of a history, and find its sizes and migration.

    `inputs` are genotypes, alignments or joint spectra. The history has the shape of `tree`, or else of the
    tree or graph that `infer` finds in the allele frequencies with this `outgroup` and `admixture`. With
    `migration="none"`, no continuous migration is fitted or allowed for.

    `mutation_rate` is for each site and generation. It needs the number of callable sites: `sequence_length`,
    the BED file `options.callable`, or the input's own invariant sites. Ages are then in generations, or in
    years with a `generation_time`. Instead, `calibrate` gives the ages of some splits, as in `"A,B=5e4"` or
    `{("A", "B"): (4e4, 6e4)}`. With neither, ages are relative to the root's. `dates` gives the ages of
    ancient samples or populations, in years.

    Gene trees with lengths are dated by those, with rates that vary among lineages. So are alignments that
    are divergent or have one sequence a species. They need no number of sites.

    The other arguments are as for `infer`.
    """
    if migration not in ("auto", "none"):
        raise InputError(f"--migration must be auto or none, not {migration!r}")
    options = options_with(options, populations)
    if sequence_length is not None and options.callable is not None:
        raise InputError("--sequence-length and --callable each give the number of sites; drop one of them")
    if tree is not None and admixture is not None:
        raise InputError("--tree gives the whole model, so --admixture does not apply; drop one of them")
    scaling = Scaling(
        mutation_rate=mutation_rate,
        generation_time=generation_time,
        sequence_length=sequence_length,
        calibrate=calibrate,
    )
    settings = Settings(
        evidence="frequencies",
        admixture=admixture,
        skip_checks=skip_checks,
        outgroup=outgroup,
        tree=tree,
        check_fit=False,
    )
    seed = choose_seed(Checkpoint.saved_seed(checkpoint) if seed is None else seed)
    folder = None if checkpoint is None else Path(checkpoint)
    with start_workers(threads, scheduler, executor) as workers:
        request = Request(options, settings, sequence_length, seed, folder, workers)
        source = _read(inputs, request, has_dates=dates is not None)
        if isinstance(source, LoadedLoci):
            return date_gene_trees(placed_gene_trees(source), request, scaling)
        return _date(source, scaling, dates, migration == "auto")


def _read(inputs: Paths, request: Request, has_dates: bool) -> Source | LoadedLoci:
    files, kind = inspect_inputs(inputs, request.options)
    needs_spectra = has_dates or request.sequence_length is not None or request.options.callable is not None
    if kind.holds_trees:
        if needs_spectra:
            raise InputError(f"--dates, --sequence-length and --callable do not apply to {kind.value}")
        return load_gene_trees(files, kind, request.options)
    if kind is InputKind.SPECTRUM:
        return source_of_spectra(list(map(read_spectrum, files)), request)
    genotypes = read_genotypes(files, kind, request.options, request.workers, keeps_possible=True)
    if not needs_spectra and (reason := _why_gene_trees(genotypes)):
        _log.info(f"Using maximum-likelihood gene trees, because {reason}.")
        return likelihood_gene_trees(genotypes, request.workers)
    if genotypes.alignments:
        _log.info("Using the spectra of the alignments' SNPs.")
    if request.settings.tree is None:
        refuse_without_panel(genotypes)
    return source_of_genotypes(placed_genotypes(genotypes), request)


def _why_gene_trees(genotypes: Genotypes) -> str | None:
    """Short of this, spectra date as well as gene trees do, and also tell migration and changes of size."""
    if are_divergent(genotypes):
        return TOO_DIVERGENT
    has_one_each = len(genotypes.samples.population_of) == len(genotypes.populations)
    return "each species has one sequence" if has_one_each and are_of_species(genotypes) else None


def _date(source: Source, scaling: Scaling, dates: Dates | None, tests_migration: bool) -> Dating:
    run, layout, ages = source.run, Layout.of(source.graph), tip_ages(dates, source)
    spectra = _affordable_spectra(source, layout)
    likelihood = Likelihood.of(spectra, layout)
    clock, scale, time_unit = scaling.resolve(source, spectra.sites, likelihood.unit, ages)
    _log.info(
        f"Dating. Pairs of populations: {len(likelihood.observed):,}. Copies of each: up to "
        f"{likelihood.copies}."
    )
    model = Model(layout, clock, likelihood.unit, scale.diversity)
    scaling.check_order(model, source.populations)
    fit, shape_support = choose_shape(model, spectra, likelihood, source)
    tests: list[BandTest] = []
    if tests_migration:
        fingerprint = {
            "input data": digest(spectra.counts),
            "history without migration": digest(fit.free),
            "seed": run.seed,
        }
        fit, tests = find_migration(
            fit, likelihood, run.seed, run.workers, Checkpoint(run.folder, fingerprint, "migration")
        )
    generation = (scale.generation_time or 1.0) if scale.has_generations else 1.0
    describer = Describer(fit, estimates(fit, tests, run.seed), source, generation)
    result = Dating(
        time_unit=time_unit,
        tree=describer.tree(),
        splits=describer.splits(),
        sizes=tuple(describer.sizes(spectra.copies)),
        admixture=tuple(describer.pulses()),
        migration=tuple(describer.migration(tests)),
        open_migration=tuple(describer.open_migration(tests)),
        demes=tuple(describer.demes()),
        fit=describe_fit(pair_tests(fit, likelihood), fit, spectra),
        scale=scale,
        model_source="inferred" if run.settings.tree is None else "given",
        migration_was_tested=tests_migration,
        step_error=step_error(fit, likelihood),
        populations=source.populations,
        copies=spectra.copies,
        least_minor_copies=spectra.least_minor_copies,
        num_snps=spectra.num_snps,
        num_blocks=len(spectra.exposure),
        input_kind=source.kind.value,
        seed=run.seed,
        summary=dict(source.account.counts),
        samples=source.samples,
        set_aside=source.set_aside,
    )
    for warning in result_warnings(result, shape_support, source.is_thinned):
        source.account.warn(warning)
    return dataclasses.replace(result, warnings=tuple(source.account.warnings))


def _affordable_spectra(source: Source, layout: Layout) -> PairSpectra:
    size = len(source.populations)
    values = Model(layout, Clock(np.zeros(size)), 1.0, None).values(np.zeros(layout.size))[0]
    pairs = [(first, second) for second in range(size) for first in range(second)]
    costs = (Engine(Timeline(layout, values, 2 * each)).cost(pairs) for each in SUBSAMPLES)
    copies = next((each for each, cost in zip(SUBSAMPLES, costs, strict=True) if cost <= MOST_STATES), None)
    if copies is None:
        raise LimitError("the graph has too many pulses to date; fit fewer with --admixture, or use --only")
    spectra = source.spectra(copies)
    _check_enough(spectra, source)
    return spectra


def _check_enough(spectra: PairSpectra, source: Source) -> None:
    if spectra.num_snps < FEWEST_SNPS or len(spectra.exposure) < 2:
        raise InputError(
            f"dates need at least {FEWEST_SNPS} SNPs in several loci, and there are {spectra.num_snps} in "
            f"{len(spectra.exposure)}"
        )
    if 2 * spectra.least_minor_copies > 2 + np.median(spectra.copies):
        raise InputError(
            f"alleles with fewer than {spectra.least_minor_copies} copies cannot be trusted here, which "
            "leaves too little of the spectra of such small samples; dates need more samples, or the rare "
            "alleles"
        )
    tree = source.graph.major_tree()
    clades = tree.clades()
    for left, right in tree.children().values():
        if not spectra.kept[np.ix_(members(clades[left]), members(clades[right]))].any():
            sides = (some_of(source.run.names(clades[each])) for each in (left, right))
            raise InputError(
                f"no pair's spectrum spans the split of {' from '.join(sides)}, so it has no date"
            )
