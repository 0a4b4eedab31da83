"""Summaries of the draws, and whether they can be trusted."""

import math
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Floats

MAX_RHAT = 1.01
# The log-likelihood is watched for chains that sit on different islands of trees. It is no estimate,
# and mixes more slowly than the parameters, so it has the older and looser of the usual limits.
MAX_LOG_LIKELIHOOD_RHAT = 1.05


@dataclass(frozen=True)
class PosteriorSummary:
    """One quantity's posterior. The last three fields are NaN if a chain never moved."""

    mean: float
    median: float
    hpd: tuple[float, float]
    """The shortest interval that holds 95% of the draws."""
    mcse: float
    """The Monte Carlo standard error of the mean."""
    ess: float
    """The bulk effective sample size."""
    rhat: float

    def times(self, factor: float) -> "PosteriorSummary":
        """The same in another unit."""
        low, high = self.hpd
        scaled = (self.mean * factor, self.median * factor, (low * factor, high * factor), self.mcse * factor)
        return PosteriorSummary(*scaled, self.ess, self.rhat)


def summarise(draws: Floats, *, same_target: bool = True, fixed: bool = False) -> PosteriorSummary:
    """Summarise draws shaped (chains, draws). `fixed` says that they may be held at one value.

    Chains on different fixed trees have different targets. Each is then measured from its own mean, so
    that R-hat asks only whether it has settled, and the error of the mean includes their disagreement.
    """
    from arviz_stats.base import array_stats

    if fixed and not np.ptp(draws):
        value = float(draws.flat[0])
        return PosteriorSummary(value, value, (value, value), 0.0, math.nan, math.nan)
    low, high = array_stats.hdi(draws.ravel(), 0.95).tolist()
    location = float(draws.mean()), float(np.median(draws)), (low, high)
    # ArviZ gives a constant trace its full length as ESS.
    if not (np.ptp(draws, axis=1) > 0).all():
        return PosteriorSummary(*location, math.nan, math.nan, math.nan)
    means, between = draws.mean(axis=1, keepdims=True), 0.0
    if not same_target:
        between = float(means.std(ddof=1)) / math.sqrt(len(means))
        draws = draws - means
    # ArviZ also takes a range under 1e-15 for a constant, whatever the unit.
    spread = float(draws.std())
    standard = (draws - draws.mean()) / spread
    error = max(float(array_stats.mcse(standard)) * spread, between)
    if not same_target:
        from scipy.stats import rankdata

        # Ranks put the chains on one scale even if a heavy tail sways their means and spreads.
        standard = rankdata(standard, axis=1)
    return PosteriorSummary(
        *location, error, float(array_stats.ess(standard)), float(array_stats.rhat(standard))
    )


def shortfalls(
    parameters: dict[str, PosteriorSummary], log_likelihood: PosteriorSummary, ess: int
) -> list[str]:
    """The reasons for which the run has not converged, if any."""
    reasons = []
    for name, summary in {**parameters, "log_likelihood": log_likelihood}.items():
        limit = MAX_RHAT if name in parameters else MAX_LOG_LIKELIHOOD_RHAT
        if math.isnan(summary.rhat + summary.ess):
            reasons.append(f"{name} is stuck")
        elif name in parameters and summary.ess < ess:
            reasons.append(f"the ESS of {name} is {summary.ess:.0f}, short of {ess}")
        elif summary.rhat > limit:
            reasons.append(f"the R-hat of {name} is {summary.rhat:.3f}, above {limit}")
    return reasons
