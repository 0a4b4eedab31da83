"""From the chains' last verdict to the result: its tables, and what a reader must be warned of."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from coalkit.analyses.demography.chains import Verdict
from coalkit.analyses.demography.clock_options import Clock
from coalkit.analyses.demography.diagnostics import Summary
from coalkit.analyses.demography.loci import LocusData
from coalkit.analyses.demography.model import Model
from coalkit.analyses.demography.prior_choice import option_of
from coalkit.analyses.demography.priors import Prior
from coalkit.analyses.demography.result import AlignmentFacts, Cell, LocusFacts, RealUnits, Scale
from coalkit.arrays import Floats
from coalkit.phylogeny.sites import BASES

BIAS = (
    "the bootstrap method is biased: its fixed trees lack clades that few mutations support, which inflates "
    "Theta, above all under growth. Use --method exact for estimates"
)
# Sequences whose ancestor is older than this, in substitutions per site, are nearly as unlike as random ones.
_SATURATED_HEIGHT = 0.7
# Dates that cannot rule out a rate this many times below its upper end leave every age to the prior.
_WIDEST_RATE_INTERVAL = 30


def has_temporal_signal(rates: Floats) -> bool:
    low, high = np.quantile(rates, [0.025, 0.975])
    return bool(high < _WIDEST_RATE_INTERVAL * low)


def posterior_warnings(
    verdict: Verdict, priors: Mapping[str, Prior], signal: bool | None, saved: bool
) -> list[str]:
    warnings = []
    if verdict.shortfalls:
        remedy = "Run the same command with --force to go on from here" if saved else "Raise --time-limit"
        more = f"; and {len(verdict.shortfalls) - 5} more" if len(verdict.shortfalls) > 5 else ""
        warnings.append(
            f"the time limit came before convergence: {'; '.join(verdict.shortfalls[:5])}{more}. {remedy}"
        )
    if signal is False:
        low, high = np.quantile(verdict.draws.parameters["clock_rate"], [0.025, 0.975])
        warnings.append(
            f"the dates hold too little signal for a rate: it may be anywhere from {low:.1g} to {high:.1g}, "
            "so sizes and ages in the dates' unit only repeat its prior. Give --clock-rate or "
            "--clock-rate-prior, and check that the dates are right and do not count backwards"
        )
    if verdict.summaries["root_height"].hpd[0] > _SATURATED_HEIGHT:
        warnings.append(
            "some sequences look unrelated to the rest, which inflates Theta. Check that all are aligned, "
            "on the same strand, and from one population"
        )
    for name, draws in verdict.draws.parameters.items():
        prior = priors.get(name.partition(".")[0])
        if prior and not (name == "clock_rate" and signal is False):
            warnings += [
                f"the posterior of {name} presses against its prior's bound of {bound:g}, so the "
                f"estimates depend on that bound. Check it, and try another {option_of(prior.parameter)}"
                for bound in prior.pressed_bounds(draws)
            ]
    return warnings


def real_units(parameters: Mapping[str, Summary], clock: Clock) -> RealUnits | None:
    if clock.kind != "none" or clock.rate is None:
        return None
    size = "size_times_generation_time" if clock.time_unit == "year" and not clock.generation_time else "size"
    scaled = {size: parameters["theta"].times(clock.scale().size_factor)}
    if "growth" in parameters:
        scaled["growth_rate"] = parameters["growth"].times(clock.rate)
    scaled["root_age"] = parameters["root_height"].times(1 / clock.rate)
    return RealUnits(clock.rate, clock.time_unit, clock.generation_time, scaled)


def size_history(model: Model, verdict: Verdict, scale: Scale) -> list[Cell] | None:
    ages, cells = (model.history.knots * scale.age_factor).tolist(), []
    for name, start, end in zip(verdict.draws.cells, ages, [*ages[1:], None], strict=False):
        summary = verdict.summaries[name]
        median, low, high = (math.exp(value) * scale.size_factor for value in (summary.median, *summary.hpd))
        cells.append(
            Cell((start + (end or start)) / 2, start, end, median, (low, high), summary.ess, summary.rhat)
        )
    return cells or None


def locus_facts(model: Model) -> list[LocusFacts]:
    return [
        LocusFacts(
            locus.name,
            len(locus.names),
            locus.sites.num_columns,
            locus.sites.num_variable(),
            locus.inheritance,
            None if model.rates.loci is None else model.rates.loci[number],
            locus.subset_names,
        )
        for number, locus in enumerate(model.loci)
    ]


def alignment_facts(loci: Sequence[LocusData]) -> AlignmentFacts:
    sites = [locus.sites for locus in loci]
    shares = np.average(
        [each.frequencies() for each in sites], axis=0, weights=[each.num_columns for each in sites]
    )
    return AlignmentFacts(
        len({name for locus in loci for name in locus.names}),
        sum(each.num_columns for each in sites),
        sum(each.num_variable() for each in sites),
        dict(sorted(zip(BASES, shares.tolist(), strict=True))),
    )
