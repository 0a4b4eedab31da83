"""From an alignment to the posterior of population size and growth."""

import hashlib
import logging
import math
import time
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Literal

from coalkit.demography.chains import Goal, Run, Verdict, run_chains
from coalkit.demography.diagnostics import Summary
from coalkit.demography.genealogy import PARAMETERS
from coalkit.demography.priors import DEFAULTS, Densities, Density, Prior, default_growth_prior, parse_prior
from coalkit.demography.pruning import bytes_needed
from coalkit.demography.result import AlignmentFacts, Demography, RealUnits
from coalkit.demography.sampler import Model, plan_moves
from coalkit.demography.sites import BASES, Sites, check_haploid, check_variable, find_patterns
from coalkit.demography.starts import build_start, read_start_trees
from coalkit.demography.substitution import rate_table
from coalkit.errors import InputError, LimitError
from coalkit.formats.alignment import Alignment, read_alignment
from coalkit.formats.text import FilePath, checksum
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import Workers, available_cores, start_workers
from coalkit.runtime.progress import status
from coalkit.runtime.storage import Checkpoint, choose_seed

MAX_SEQUENCES = 5000
MAX_BYTES_PER_CHAIN = 2 * 2**30
MAX_CHAINS = 1000
MAX_RATE_CATEGORIES = 16
MAX_ESS = 250_000
DEFAULT_CHAINS = {"exact": 4, "bootstrap": 100}
# Fewer threads are used if their chains would together need more than this.
_MOST_BYTES_AT_ONCE = 8 * 2**30
# Sequences whose ancestor is older than this, in substitutions per site, are nearly as unlike as random ones.
_SATURATED_HEIGHT = 0.7
# Where the parameters that a model lacks are held.
_ABSENT = {"growth": Density(0.0, 0.0), "shape": Density(1.0, 1.0)}
_BIAS = (
    "the bootstrap method is biased: its fixed trees lack clades that few mutations support, which inflates "
    "Theta, above all under growth. Use --method exact for estimates"
)

_logger = logging.getLogger(__name__)


def estimate_demography(
    alignment: FilePath | Alignment,
    *,
    model: Literal["constant", "exponential"] = "constant",
    method: Literal["exact", "bootstrap"] = "exact",
    rate_categories: int = 1,
    theta_prior: str | None = None,
    growth_prior: str | None = None,
    kappa_prior: str | None = None,
    shape_prior: str | None = None,
    mutation_rate: float | None = None,
    time_unit: Literal["generation", "year"] = "generation",
    generation_time: float | None = None,
    trees: FilePath | None = None,
    allow_ambiguity: bool = False,
    chains: int | None = None,
    ess: int = 1000,
    time_limit: float = 1800.0,
    seed: int | None = None,
    checkpoint: FilePath | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
) -> Demography:
    """Sample the posterior of Theta = N mu and G = g / mu, under the coalescent and HKY with a strict clock.

    The sequences are haploid, sampled at one time from one population, at a locus that does not recombine.
    At time t before the present, in substitutions per site, a pair coalesces at rate exp(G t) / Theta.

    Args:
        alignment: A FASTA, PHYLIP or NEXUS file.
        method: `exact` samples the topology too. `bootstrap` holds one bootstrap tree fixed in each chain,
            and is biased.
        rate_categories: More than one lets rates vary among sites by a gamma distribution.
        theta_prior: Such as `loguniform:1e-5,10`; also `uniform`, `lognormal` or `exponential`.
            The other priors are written in the same way.
        mutation_rate: Per site and `time_unit`. With it, the result also has `real_units`.
        generation_time: In years; needed to turn a rate per year into a size.
        trees: A file of trees to use in place of bootstrap trees.
        allow_ambiguity: Read two-base codes as uncertainty even if they look like heterozygotes.
        chains: By default 4 for `exact`; for `bootstrap`, 100 or one for each of `trees`.
        ess: The effective sample size that every parameter must reach.
        time_limit: Seconds after which sampling stops, converged or not.
        checkpoint: A folder in which the run's state is kept, and from which the same call resumes.
    """
    deadline = time.monotonic() + time_limit
    _check_run(model, method, rate_categories, chains, ess, time_limit)
    _check_units(mutation_rate, time_unit, generation_time)
    path = None if isinstance(alignment, Alignment) else alignment
    data = alignment if isinstance(alignment, Alignment) else read_alignment(alignment)
    sites = _usable_sites(data, rate_categories, allow_ambiguity, path)
    growing, exact = model == "exponential", method == "exact"
    texts = {"theta": theta_prior, "growth": growth_prior, "kappa": kappa_prior, "shape": shape_prior}
    priors = _choose_priors(texts, sites, growing, rate_categories)
    prior_texts = {name: prior.text for name, prior in priors.items()}
    densities = Densities(*(priors[name].density if name in priors else _ABSENT[name] for name in PARAMETERS))
    schedule = plan_moves(sites, rate_categories, growing, exact)
    target = Model(sites, rate_table(rate_categories), densities, growing, schedule)
    given = _given_trees(trees, data.names, method, chains)
    fingerprint = {
        "command": "demography",
        "alignment": hashlib.sha256(repr(data.names).encode() + data.letters.tobytes()).hexdigest(),
        "trees": None if trees is None else checksum(trees),
        "priors": prior_texts,
        "chains": len(given),
        **{"model": model, "method": method, "rate categories": rate_categories, "ess": ess, "seed": seed},
    }
    store = Checkpoint(checkpoint, fingerprint)
    goal = Goal((*priors, "root_height"), ess, exact, deadline)
    affordable = _MOST_BYTES_AT_ONCE // bytes_needed(sites, rate_categories)
    threads = min(available_cores() if threads is None else threads, affordable)
    with start_workers(threads, scheduler, executor) as workers:
        run = _resume_or_start(target, given, seed, workers, store)
        run, verdict = run_chains(target, run, goal, workers, store)
    warnings = _warnings(run, verdict, priors.values(), exact, checkpoint is not None)
    for warning in warnings:
        _logger.warning(warning)
    frequencies = dict(sorted(zip(BASES, sites.frequencies().tolist(), strict=True)))
    return Demography(
        converged=not verdict.shortfalls,
        parameters=verdict.parameters,
        log_likelihood=verdict.log_likelihood,
        real_units=_real_units(verdict.parameters, mutation_rate, time_unit, generation_time),
        warnings=warnings,
        model=model,
        method=method,
        rate_categories=rate_categories,
        priors=prior_texts,
        alignment=AlignmentFacts(sites.num_sequences, sites.num_columns, sites.num_variable(), frequencies),
        names=data.names,
        _run=run,
    )


def _check_run(
    model: str, method: str, categories: int, chains: int | None, ess: int, seconds: float
) -> None:
    if model not in ("constant", "exponential"):
        raise InputError(f"the model must be constant or exponential, not {model!r}")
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


def _check_units(mutation_rate: float | None, time_unit: str, generation_time: float | None) -> None:
    if time_unit not in ("generation", "year"):
        raise InputError(f"the time unit must be generation or year, not {time_unit!r}")
    for what, value in (("mutation rate", mutation_rate), ("generation time", generation_time)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"the {what} must be a positive number, not {value}")
    if time_unit == "year" and mutation_rate is None:
        raise InputError("--time-unit year says what --mutation-rate is measured in; give that too")
    if generation_time is not None and time_unit != "year":
        raise InputError("--generation-time goes with a mutation rate per year; add --time-unit year")


def _usable_sites(data: Alignment, categories: int, allow_ambiguity: bool, path: FilePath | None) -> Sites:
    if len(data.names) > MAX_SEQUENCES:
        raise LimitError(
            f"{len(data.names):,} sequences are past the limit of {MAX_SEQUENCES:,}; take a random sample",
            path,
        )
    sites = find_patterns(data)
    if (needed := bytes_needed(sites, categories)) > MAX_BYTES_PER_CHAIN:
        raise LimitError(
            f"each chain would need {needed / 2**30:.1f} GiB, past the limit of {MAX_BYTES_PER_CHAIN >> 30}; "
            "use fewer sequences, sites or rate categories",
            path,
        )
    if not allow_ambiguity:
        check_haploid(sites, path)
    check_variable(sites, path)
    return sites


def _choose_priors(
    texts: dict[str, str | None], sites: Sites, growing: bool, categories: int
) -> dict[str, Prior]:
    """The priors of the parameters that the model has."""
    defaults = {**DEFAULTS, "growth": default_growth_prior(sites.diversity())}
    lacking = {"growth": "" if growing else "--model exponential"}
    lacking["shape"] = "" if categories > 1 else "--rate-categories above 1"
    priors = {}
    for name, text in texts.items():
        if not lacking.get(name):
            priors[name] = parse_prior(name, defaults[name] if text is None else text)
        elif text is not None:
            raise InputError(f"--{name}-prior needs {lacking[name]}")
    return priors


def _given_trees(
    path: FilePath | None, names: tuple[str, ...], method: str, chains: int | None
) -> list[Tree | None]:
    """Each chain's tree, or None if it is to build its own. Too few trees are used in turn, equally often."""
    if path is None:
        return [None] * (chains or DEFAULT_CHAINS[method])
    least = chains or DEFAULT_CHAINS["exact"]
    trees = read_start_trees(path, names, least if method == "exact" else chains, MAX_CHAINS)
    repeated: list[Tree | None] = [*trees] * math.ceil(least / len(trees))
    return repeated[:least] if method == "exact" else repeated


def _resume_or_start(
    model: Model, given: list[Tree | None], seed: int | None, workers: Workers, store: Checkpoint
) -> Run:
    if saved := store.load():
        _logger.info("Resuming from the checkpoint, after %d iterations of each chain.", saved["iterations"])
        return Run.from_saved(saved)
    seed = choose_seed(seed)
    starts = []
    status("Building the starting trees")
    for start in workers.map(
        build_start, model, [(tree, (seed, chain, 0)) for chain, tree in enumerate(given)]
    ):
        starts.append(start)
        status(f"Building the starting trees: {len(starts)} of {len(given)}")
    return Run.from_starts(seed, starts)


def _warnings(run: Run, verdict: Verdict, priors: Iterable[Prior], exact: bool, saved: bool) -> list[str]:
    warnings = [] if exact else [_BIAS]
    if verdict.shortfalls:
        remedy = "Run the same command with --force to go on from here" if saved else "Raise --time-limit"
        warnings.append(f"the time limit came before convergence: {'; '.join(verdict.shortfalls)}. {remedy}")
    if verdict.parameters["root_height"].hpd[0] > _SATURATED_HEIGHT:
        warnings.append(
            "some sequences look unrelated to the rest, which inflates Theta. Check that all are aligned, "
            "on the same strand, and from one population"
        )
    for prior in priors:
        for bound in prior.pressed_bounds(run.draws(prior.parameter)):
            warnings.append(
                f"the posterior of {prior.parameter} presses against its prior's bound of {bound:g}, so the "
                f"estimates depend on that bound. Check it, and try another --{prior.parameter}-prior"
            )
    return warnings


def _real_units(
    parameters: dict[str, Summary], rate: float | None, time_unit: str, generation_time: float | None
) -> RealUnits | None:
    if rate is None:
        return None
    size = "size_times_generation_time" if time_unit == "year" and generation_time is None else "size"
    scaled = {size: parameters["theta"].times(1 / (rate * (generation_time or 1)))}
    if "growth" in parameters:
        scaled["growth_rate"] = parameters["growth"].times(rate)
    scaled["root_age"] = parameters["root_height"].times(1 / rate)
    return RealUnits(rate, time_unit, generation_time, scaled)
