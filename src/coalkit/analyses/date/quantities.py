"""What is reported of a history, as one vector of logs and logits, and draws of it from the posterior."""

import math

import numpy as np

from coalkit.analyses.date.fitting import Fit
from coalkit.analyses.date.model import Model
from coalkit.arrays import Floats
from coalkit.evidence.spectra.layout import Span
from coalkit.statistics.significance import errors_at_95

SMALL_STEP = 1e-6


def quantities(model: Model, free: Floats) -> Floats:
    """The layout's values, and then each deme's harmonic mean size.

    The times of inner nodes are logs, those of tips are 0, and the totals of bands have become rates.
    """
    layout, values = model.layout, model.values(free)[0]
    found, tips = values.copy(), layout.graph.num_populations
    found[:tips] = 0
    found[tips : model.num_nodes] = np.log(values[tips : model.num_nodes])
    for band in layout.bands:
        lower, upper = values[list(layout.overlap(band, values))]
        found[layout.totals(band)] -= math.log(max(upper - lower, SMALL_STEP * upper))
    return np.append(found, [_log_mean_size(span, values) for span in layout.spans])


def in_users_time(model: Model, found: Floats) -> Floats:
    """From rows of quantities in the engine's time."""
    layout, power = model.layout, np.zeros(found.shape[1])
    power[: layout.spans[-1].sizes.stop] = power[layout.size :] = 1
    power[layout.rate + 1 : layout.size] = -1
    return found - np.outer(model.log_rate(found), power)


def _log_mean_size(span: Span, values: Floats) -> float:
    """The root's deme has no end to average to, so it gives the mean time that two lineages take to
    coalesce."""
    sizes, widths = np.exp(values[span.sizes.start : span.sizes.stop]), span.edges[1:] - span.edges[:-1]
    if math.isfinite(widths[-1]):
        return -math.log(widths @ (1 / sizes))
    apart = np.exp(-np.append(0, (widths / sizes).cumsum()))
    return math.log(-np.diff(apart) @ sizes)


def draw_quantities(fit: Fit, count: int, generator: np.random.Generator) -> Floats:
    """Shaped (draws, quantities).

    The spread at each roughness is the sandwich over blocks, plus what the prior leaves open.
    """
    at_fit, steps = quantities(fit.model, fit.free), SMALL_STEP * np.eye(len(fit.free))[fit.active]
    slopes = np.array([quantities(fit.model, fit.free + step) - at_fit for step in steps]) / SMALL_STEP
    by_block, draws = fit.score.by_block, []
    # A calibration ties the rate to the times, so they move together.
    times = [*range(fit.model.num_nodes), fit.model.layout.rate]
    # The blocks' own variance is uncertain if they are few.
    noise = math.sqrt(fit.widening) / fit.dispersion * errors_at_95(len(by_block)) / errors_at_95(10**6)
    for normal, own in zip(fit.normals, generator.multinomial(count, fit.weights), strict=True):
        of_data = noise * by_block.T @ generator.standard_normal((len(by_block), own))
        of_prior = np.linalg.cholesky(normal.prior) @ generator.standard_normal((len(slopes), own))
        change = normal.shift[:, None] + normal.solve(of_data + of_prior)
        draws.append(at_fit + change.T @ slopes)
        draws[-1][:, times] -= normal.solve(_pull_of_bends(fit, change)).T @ slopes[:, times]
    return generator.permutation(np.vstack(draws))


def _pull_of_bends(fit: Fit, changes: Floats) -> Floats:
    """Drift goes with one over a size, so a fall in its log does more than a rise undoes.

    The times must make up for that, which gives a split's age its long tail toward the present.
    """
    is_size = (fit.active >= fit.model.num_nodes) & (fit.active < fit.model.layout.spans[-1].sizes.stop)
    bends = np.where(is_size[:, None], -np.expm1(-changes) - changes, 0)
    return fit.score.information @ bends / fit.dispersion
