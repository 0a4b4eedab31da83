"""Which priors a model has: the user's, and otherwise defaults that suit the scale of the data."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from coalkit.analyses.demography.inputs.clock import Clock
from coalkit.analyses.demography.inputs.loci import LocusData
from coalkit.analyses.demography.model.priors import Prior, parse_prior
from coalkit.errors import InputError

DEFAULTS = {"theta": "loguniform:1e-8,100", "kappa": "lognormal:1,1.25", "shape": "exponential:0.5"}
# The default bound on growth lets the size change by e to this power over a typical pair's ancestry.
DEFAULT_FOLDS = 50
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
    history: str,
    cells: int,
    categories: int,
    clock: Clock,
) -> dict[str, Prior]:
    """The priors of the parameters that the model has."""
    given = {name: text for name, text in texts.items() if text is not None}
    defaults = {"theta": DEFAULTS["theta"]}
    if history == "exponential":
        defaults["growth"] = default_growth_prior(float(np.mean([each.sites.diversity() for each in loci])))
    if history == "skygrid":
        # The first cell may hold no coalescence, and then nothing but its neighbour bounds it from above.
        defaults["theta"] = "loguniform:1e-8,1e6"
        # Whatever the number of cells, the steps then typically add up to 2, or a sevenfold change.
        defaults["precision"] = f"lognormal:{math.log((cells - 1) / 4):.2f},2"
    defaults["kappa"] = DEFAULTS["kappa"]
    if categories > 1:
        defaults["shape"] = DEFAULTS["shape"]
    if clock.fixed_rate is None:
        defaults["clock_rate"] = given.get("clock_rate") or _default_clock_prior(loci)
    priors = {}
    for name, default in defaults.items():
        if clock.timed and _IN_TIME.get(name) in given:
            if name in given:
                raise InputError(f"give --{name}-prior or {option_of(_IN_TIME[name])}, not both")
            name = _IN_TIME[name]
        priors[name] = parse_prior(name, given.get(name, default))
    if unused := [name for name in given if name not in priors]:
        raise InputError(f"{option_of(unused[0])} needs {_NEEDS[unused[0]]}")
    return priors


def option_of(parameter: str) -> str:
    return f"--{parameter.replace('_', '-')}-prior"


def default_growth_prior(diversity: float) -> str:
    """Growth is a rate on the data's own time scale, so no fixed bounds suit both viruses and humans.

    `diversity` is the mean difference per site between two sequences: twice a typical pair's age.
    """
    bound = float(f"{DEFAULT_FOLDS / (diversity / 2):.0e}")
    return f"uniform:{-bound},{bound}"


def _default_clock_prior(loci: Sequence[LocusData]) -> str:
    """From rates so slow that the dates would change nothing, to those that would leave no likeness."""
    span = max(float(locus.age_ranges.max()) for locus in loci)
    sites = sum(locus.sites.num_columns for locus in loci)
    low, high = math.floor(math.log10(0.001 / (span * sites))), math.ceil(math.log10(10 / span))
    return f"loguniform:1e{max(low, -20)},1e{min(high, 6)}"
