"""Which priors a model has: the user's, and otherwise defaults that suit the scale of the data."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from coalkit.analyses.demography.chain import Priors
from coalkit.analyses.demography.histories import SizeHistory
from coalkit.analyses.demography.loci import LocusData
from coalkit.analyses.demography.priors import DEFAULTS, Density, Prior, parse_prior
from coalkit.errors import InputError

_NEEDS = {
    "growth": "--model exponential",
    "growth_rate": "--model exponential, with dates or a clock rate",
    "precision": "--model skygrid",
    "shape": "--rate-categories above 1",
    "size": "dates or a clock rate",
    "clock_rate": "a clock rate that is not fixed",
}
# With a clock, either of each pair may have the prior.
_IN_TIME = {"theta": "size", "growth": "growth_rate"}


def choose_priors(
    texts: Mapping[str, str | None],
    loci: Sequence[LocusData],
    history: SizeHistory,
    categories: int,
    clock: str,
) -> dict[str, Prior]:
    """The priors of the parameters that the model has. `clock` is `none`, `fixed` or `free`."""
    given = {name: text for name, text in texts.items() if text is not None}
    diversity = float(np.mean([locus.sites.diversity() for locus in loci]))
    defaults = {"theta": DEFAULTS["theta"], **history.default_priors(diversity), "kappa": DEFAULTS["kappa"]}
    if categories > 1:
        defaults["shape"] = DEFAULTS["shape"]
    if clock == "free":
        defaults["clock_rate"] = given.get("clock_rate") or _default_clock_prior(loci)
    priors = {}
    for name, default in defaults.items():
        if clock != "none" and _IN_TIME.get(name) in given:
            if name in given:
                raise InputError(f"give --{name}-prior or {option_of(_IN_TIME[name])}, not both")
            name = _IN_TIME[name]
        priors[name] = parse_prior(name, given.get(name, default))
    if unused := [name for name in given if name not in priors]:
        raise InputError(f"{option_of(unused[0])} needs {_NEEDS[unused[0]]}")
    return priors


def option_of(parameter: str) -> str:
    return f"--{parameter.replace('_', '-')}-prior"


def _default_clock_prior(loci: Sequence[LocusData]) -> str:
    """From rates so slow that the dates would change nothing, to those that would leave no likeness."""
    span = max(float(locus.age_ranges.max()) for locus in loci)
    sites = sum(locus.sites.num_columns for locus in loci)
    low, high = math.floor(math.log10(0.001 / (span * sites))), math.ceil(math.log10(10 / span))
    return f"loguniform:1e{max(low, -20)},1e{min(high, 6)}"


def for_kernels(priors: Mapping[str, Prior]) -> Priors:
    def density(*names: str, absent: float = 1.0) -> Density:
        return next((priors[name].density for name in names if name in priors), Density(absent, absent))

    return Priors(
        size=density("theta", "size"),
        growth=density("growth", "growth_rate", absent=0.0),
        precision=density("precision"),
        clock_rate=density("clock_rate"),
        kappa=density("kappa"),
        shape=density("shape"),
        size_is_theta="theta" in priors,
        growth_is_scaled="growth" in priors,
    )
