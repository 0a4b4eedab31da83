"""Intervals that allow for the noise of the blocks, for any roughness of sizes, and for doubtful
migration."""

import numpy as np

from coalkit.analyses.date.bands import DRAWS, BandTest, beside
from coalkit.analyses.date.fitting import Fit
from coalkit.analyses.date.quantities import draw_quantities, in_users_time, quantities
from coalkit.arrays import Floats
from coalkit.evidence.spectra.likelihood import Likelihood
from coalkit.evidence.spectra.timeline import STEPS
from coalkit.statistics.significance import TAIL


def estimates(fit: Fit, tests: list[BandTest], seed: int) -> Floats:
    """Each quantity at the fit and in the user's time, with its interval's two ends, shaped (quantities,
    3)."""
    generator, layout = np.random.default_rng([seed, 24]), fit.model.layout
    draws = draw_quantities(fit, DRAWS, generator)
    middle, of_fit = np.median(draws, axis=0), draws.copy()
    # The bands that are in the history come first, so that the others can still widen what they share.
    for test in sorted(tests, key=lambda each: each.band not in layout.bands):
        own, has_it = beside(layout, test.band), generator.random(DRAWS) < test.support
        if test.band in layout.bands:
            draws[:, layout.totals(test.band)] = test.with_it[:, -2:]
            draws[:, own] = np.where(has_it[:, None], test.with_it[:, :-2], test.without)
        else:
            draws[np.flatnonzero(has_it)[:, None], own] = (
                test.with_it[has_it, :-2] + middle[own] - np.median(test.without, axis=0)
            )
    # Doubt about a calibrated split is doubt about the rate, and so about every other age.
    draws[:, layout.rate] += fit.model.rate_change(draws - of_fit)
    low, high = np.quantile(in_users_time(fit.model, draws), [TAIL, 1 - TAIL], axis=0)
    at_fit = in_users_time(fit.model, quantities(fit.model, fit.free)[None])[0]
    return np.column_stack((at_fit, np.minimum(low, at_fit), np.maximum(high, at_fit)))


def step_error(fit: Fit, likelihood: Likelihood) -> float:
    """The greatest share by which a split's age would move, were migration computed in twice as many
    steps."""
    layout = fit.model.layout
    if not layout.bands:
        return 0.0
    finer, free = Fit.at(fit.model, likelihood, fit.free, fit, 2 * STEPS), fit.free.copy()
    free[fit.active] += finer.normal(fit.roughness).shift - fit.normal(fit.roughness).shift
    moved = quantities(fit.model, free) - quantities(fit.model, fit.free)
    return float(np.expm1(np.abs(moved[[span.bottom for span in layout.spans[: layout.num_major]]]).max()))
