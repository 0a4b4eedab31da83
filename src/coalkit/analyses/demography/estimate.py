"""From alignments to the posterior of population size through time."""

import hashlib
import logging
import math
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Literal

import numpy as np

from coalkit.analyses.demography import findings
from coalkit.analyses.demography.chains import Goal, Run, run_chains
from coalkit.analyses.demography.checks.survey import CHECKS, Survey, checks_to_make
from coalkit.analyses.demography.checks.variation import check_haploid, check_variable
from coalkit.analyses.demography.clock_options import Clock, ClockOptions, choose_rates
from coalkit.analyses.demography.grid import GridOptions, pilot_ages, widening_knots
from coalkit.analyses.demography.histories import MODELS, Constant, Exponential, SizeHistory, Skygrid
from coalkit.analyses.demography.loci import (
    LocusData,
    Source,
    by_codon_position,
    common_path,
    link,
    load_alignments,
    names_in,
    prepare,
)
from coalkit.analyses.demography.model import Model, Rates
from coalkit.analyses.demography.prior_choice import choose_priors, for_kernels
from coalkit.analyses.demography.priors import Prior
from coalkit.analyses.demography.quantities import Units
from coalkit.analyses.demography.result import Demography
from coalkit.analyses.demography.sampling_times import DateSource, find_ages
from coalkit.analyses.demography.schedule import plan_moves
from coalkit.analyses.demography.starts import build_start, read_start_trees, start_at
from coalkit.errors import InputError, LimitError
from coalkit.formats.text import FilePath, checksum
from coalkit.models.tree import Tree
from coalkit.phylogeny.pruning import bytes_needed
from coalkit.phylogeny.substitution import rate_table
from coalkit.runtime.checkpoint import Checkpoint
from coalkit.runtime.parallel import Workers, available_cores, start_workers
from coalkit.runtime.progress import status
from coalkit.runtime.storage import choose_seed, digest

MAX_BYTES_PER_CHAIN = 2 * 2**30
MAX_CHAINS = 1000
MAX_RATE_CATEGORIES = 16
MAX_ESS = 250_000
DEFAULT_CHAINS = {"exact": 4, "bootstrap": 100}
CHECKPOINT_VERSION = 2
# Fewer threads are used if their chains would together need more than this.
_MOST_BYTES_AT_ONCE = 8 * 2**30

_logger = logging.getLogger(__name__)


def estimate_demography(
    alignment: Source | Sequence[Source],
    *,
    model: Literal["constant", "exponential", "skygrid"] = "constant",
    method: Literal["exact", "bootstrap"] = "exact",
    rate_categories: int = 1,
    dates: DateSource = None,
    date_pattern: str | None = None,
    date_format: Literal["day-first", "month-first", "age", "time"] | None = None,
    no_dates: bool = False,
    clock_rate: float | None = None,
    grid_cells: int | None = None,
    grid_cutoff: float | None = None,
    grid_points: Sequence[float] | None = None,
    partitions: FilePath | None = None,
    codon_positions: bool = False,
    linked: bool = False,
    inheritance: Sequence[float | str] | None = None,
    locus_rates: Sequence[float | str] | None = None,
    reference_locus: str | None = None,
    theta_prior: str | None = None,
    growth_prior: str | None = None,
    size_prior: str | None = None,
    growth_rate_prior: str | None = None,
    precision_prior: str | None = None,
    clock_rate_prior: str | None = None,
    kappa_prior: str | None = None,
    shape_prior: str | None = None,
    mutation_rate: float | None = None,
    time_unit: Literal["generation", "year"] | None = None,
    generation_time: float | None = None,
    trees: FilePath | None = None,
    exclude: Sequence[str] = (),
    constant_sites: int | Sequence[int] | None = None,
    allow_ambiguity: bool = False,
    skip_checks: Collection[str] = (),
    chains: int | None = None,
    ess: int = 1000,
    time_limit: float = 1800.0,
    seed: int | None = None,
    checkpoint: FilePath | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
) -> Demography:
    """Sample the posterior of a population's size through time, under the coalescent and a strict clock.

    The sequences are haploid and from one population, at loci that do not recombine. Theta is N mu and G is
    g / mu: at an age t, in substitutions per site, a pair coalesces at rate exp(G t) / Theta.

    Args:
        alignment: A FASTA, PHYLIP, NEXUS or ipyrad file, or a list of them. Each may hold several loci.
        method: `exact` samples the topology too. `bootstrap` holds one bootstrap tree fixed in each chain,
            and is biased.
        rate_categories: More than one lets rates vary among sites by a gamma distribution.
        dates: A table of names and dates, or a mapping from names to decimal years. By default, names that
            plainly end in dates give them, unless `no_dates`.
        date_pattern: A regular expression whose group finds the date in each name.
        date_format: Settles dates such as 01/02/2003, and whether numbers count backwards or forwards.
        clock_rate: Substitutions per site and year, if known. Otherwise dates serve to estimate it.
        grid_cutoff: The age at which a skygrid's last cell starts. The others are then even, as in BEAST.
        grid_points: Every age at which a skygrid's size changes.
        partitions: A RAxML or NEXUS file that divides a concatenated alignment.
        codon_positions: Give every third site of each locus its own rate and kappa.
        linked: All the loci have one genealogy, as the genes of a mitochondrion do.
        inheritance: For each locus, its share of an autosome's gene copies, or `autosomal`, `x`, `y` or `mt`.
        locus_rates: The loci's relative rates, or `equal`. By default they are estimated.
        reference_locus: The locus that Theta and the rate refer to, in place of the loci's mean.
        theta_prior: Such as `loguniform:1e-5,10`; also `uniform`, `lognormal`, `exponential` or `gamma`.
            The other priors are written in the same way.
        mutation_rate: Per site and `time_unit`. For an undated sample, it adds `real_units` to the result.
        time_unit: By default a year if there are dates or a clock rate, and otherwise a generation.
        generation_time: In years; needed to turn a rate per year into a size.
        trees: A file of trees to use in place of bootstrap trees.
        exclude: Sequences to leave out.
        constant_sites: For an alignment of SNPs, the number of sites left out; or those of A, C, G and T.
        allow_ambiguity: Read two-base codes as uncertainty even if they look like heterozygotes.
        skip_checks: Any of `snps`, `recombination`, `outgroup`, `clock`, `linkage` and `signal`; or `all`.
        chains: By default 4 for `exact`; for `bootstrap`, 100 or one for each of `trees`.
        ess: The effective sample size that every parameter must reach.
        time_limit: Seconds after which sampling stops, converged or not.
        checkpoint: A folder in which the run's state is kept, and from which the same call resumes.
    """
    deadline, exact = time.monotonic() + time_limit, method == "exact"
    _check_run(model, method, rate_categories, chains, ess, time_limit)
    checks, grid = checks_to_make(skip_checks), GridOptions(grid_cells, grid_cutoff, grid_points)
    clock_options = ClockOptions(
        clock_rate, clock_rate_prior is not None, mutation_rate, time_unit, generation_time
    )
    seed = choose_seed(Checkpoint.saved_seed(checkpoint) if seed is None else seed)

    named = load_alignments(alignment, partitions, exclude)
    named = [by_codon_position(locus) for locus in named] if codon_positions else named
    named = [link(named)] if linked and len(named) > 1 else named
    times, ages = find_ages(names_in(named), dates, date_pattern, date_format, not no_dates)
    loci, clock = prepare(named, ages, inheritance, constant_sites), clock_options.settle(times)
    path = common_path(named)
    affordable = _affordable_threads(loci, rate_categories, path)
    if not allow_ambiguity:
        check_haploid([locus.sites for locus in loci], path)
    check_variable([locus.sites for locus in loci], path)
    given = _given_trees(trees, loci, method, chains)

    texts = {
        "theta": theta_prior,
        "growth": growth_prior,
        "size": size_prior,
        "growth_rate": growth_rate_prior,
    }
    texts |= {
        "precision": precision_prior,
        "clock_rate": clock_rate_prior,
        "kappa": kappa_prior,
        "shape": shape_prior,
    }
    history, placed = _choose_history(model, grid, clock)
    priors = choose_priors(texts, loci, history, rate_categories, clock.kind)
    rates = choose_rates(loci, clock, locus_rates, reference_locus)
    build = partial(_build_model, loci, rates, priors, rate_categories)
    prior_texts = {name: prior.text for name, prior in priors.items()}
    fingerprint = {
        "command": "demography",
        "checkpoint version": CHECKPOINT_VERSION,
        **_data_fingerprint(loci),
        "trees": None if trees is None else checksum(trees),
        "priors": prior_texts,
        "rates": vars(rates),
        "grid": vars(grid) | {"knots": history.knots.tolist()},
        "chains": len(given),
        **{"model": model, "method": method, "rate categories": rate_categories, "ess": ess, "seed": seed},
    }
    store = Checkpoint(checkpoint, fingerprint)
    saved = store.load()

    with start_workers(
        min(available_cores() if threads is None else threads, affordable), scheduler, executor
    ) as workers:
        survey = Survey(named, loci, rate_categories, workers)
        failed = survey.enforce(checks - ({"snps"} if constant_sites is not None else set()))
        if not placed:
            status("Placing the grid")
            constant = build(Constant(), True)
            middle, root = pilot_ages(constant, start_at(constant, survey.fits, np.random.default_rng(0)))
            history = Skygrid(widening_knots(grid.count(), middle, root))
        target = build(history, exact)
        goal = Goal(Units(clock.kind != "none", times, generation_time), ess, exact, deadline)
        run, verdict = run_chains(
            target, _resume(saved) if saved else _start(target, given, seed, workers), goal, workers, store
        )

    judged = clock.kind == "free" and times is not None and times.span > 0 and "signal" in checks
    signal = findings.has_temporal_signal(verdict.draws.parameters["clock_rate"]) if judged else None
    # A narrow posterior may be the doing of the user's prior, and then says nothing of the dates.
    signal = None if signal and clock_rate_prior is not None else signal
    warnings = [*([] if exact else [findings.BIAS]), *failed.values()]
    warnings += findings.posterior_warnings(verdict, priors, signal, checkpoint is not None)
    for warning in warnings:
        _logger.warning(warning)
    parameters = {name: verdict.summaries[name] for name in verdict.draws.parameters}
    return Demography(
        converged=not verdict.shortfalls,
        parameters=parameters,
        log_likelihood=verdict.log_likelihood,
        real_units=findings.real_units(parameters, clock),
        size_history=findings.size_history(target, verdict, clock.scale()),
        scale=clock.scale(),
        dates=times,
        temporal_signal=signal,
        failed_checks=[*failed, *(["signal"] if signal is False else [])],
        skipped_checks=[check for check in CHECKS if check not in checks],
        warnings=warnings,
        model=model,
        method=method,
        rate_categories=rate_categories,
        priors=prior_texts,
        alignment=findings.alignment_facts(loci),
        loci=findings.locus_facts(target),
        names=tuple(names_in(named)),
        _model=target,
        _run=run,
        _draws=verdict.draws,
    )


def _check_run(
    model: str, method: str, categories: int, chains: int | None, ess: int, seconds: float
) -> None:
    if model not in MODELS:
        raise InputError(f"the model must be constant, exponential or skygrid, not {model!r}")
    if method not in DEFAULT_CHAINS:
        raise InputError(f"the method must be exact or bootstrap, not {method!r}")
    for what, value, least, most in (
        ("the number of rate categories", categories, 1, MAX_RATE_CATEGORIES),
        ("the number of chains", 2 if chains is None else chains, 2, MAX_CHAINS),
        ("the ESS", ess, 1, MAX_ESS),
    ):
        if not least <= value <= most:
            error = LimitError if value > most else InputError
            raise error(f"{what} must be between {least} and {most:,}, not {value}")
    if not seconds > 0:
        raise InputError(f"the time limit must be positive, not {seconds}")


def _affordable_threads(loci: Sequence[LocusData], categories: int, path: FilePath | None) -> int:
    tips, patterns = np.max([locus.sites.masks.shape for locus in loci], axis=0).tolist()
    if (needed := bytes_needed(tips, patterns, categories)) > MAX_BYTES_PER_CHAIN:
        raise LimitError(
            f"each chain would need {needed / 2**30:.1f} GiB, past the limit of {MAX_BYTES_PER_CHAIN >> 30}; "
            "use fewer sequences, sites or rate categories",
            path,
        )
    return _MOST_BYTES_AT_ONCE // needed


def _choose_history(name: str, grid: GridOptions, clock: Clock) -> tuple[SizeHistory, bool]:
    """The history, and whether it is final: a skygrid's knots may have yet to be placed."""
    if name != Skygrid.name:
        if grid.given:
            raise InputError("the grid's options need --model skygrid")
        return Constant() if name == Constant.name else Exponential(), True
    knots = grid.knots()
    return Skygrid(
        np.arange(float(grid.count())) if knots is None else knots / clock.scale().age_factor
    ), knots is not None


def _build_model(
    loci: list[LocusData],
    rates: Rates,
    priors: dict[str, Prior],
    categories: int,
    history: SizeHistory,
    exact: bool,
) -> Model:
    schedule = plan_moves(loci, history, rates, categories, exact)
    return Model(loci, history, rates, rate_table(categories), for_kernels(priors), schedule)


def _data_fingerprint(loci: Sequence[LocusData]) -> dict[str, object]:
    patterns = digest(*(array for locus in loci for array in vars(locus.sites).values()))
    return {
        "alignment": hashlib.sha256(repr([patterns, *(locus.names for locus in loci)]).encode()).hexdigest(),
        "dates": digest(*(locus.age_ranges for locus in loci)),
        "inheritance": [locus.inheritance for locus in loci],
    }


def _given_trees(
    path: FilePath | None, loci: Sequence[LocusData], method: str, chains: int | None
) -> list[Tree | None]:
    """Each chain's tree, or None if it is to build its own. Too few trees are used in turn, equally often."""
    if path is None:
        return [None] * (chains or DEFAULT_CHAINS[method])
    if len(loci) > 1:
        raise InputError(f"--trees is for one locus, and there are {len(loci):,}")
    least = chains or DEFAULT_CHAINS["exact"]
    trees = read_start_trees(path, loci[0].names, least if method == "exact" else chains, MAX_CHAINS)
    repeated: list[Tree | None] = [*trees] * math.ceil(least / len(trees))
    return repeated[:least] if method == "exact" else repeated


def _resume(saved: dict[str, Any]) -> Run:
    _logger.info("Resuming from the checkpoint, after %d iterations of each chain.", saved["iterations"])
    return Run.from_saved(saved)


def _start(model: Model, given: list[Tree | None], seed: int, workers: Workers) -> Run:
    starts = []
    status("Building the starting trees")
    for start in workers.map(
        build_start, model, [(tree, (seed, chain, 0)) for chain, tree in enumerate(given)]
    ):
        starts.append(start)
        status(f"Building the starting trees: {len(starts)} of {len(given)}")
    return Run.from_starts(model, seed, starts)
