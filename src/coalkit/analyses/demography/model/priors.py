"""Prior distributions, as users write them and as kernels read them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.errors import InputError
from coalkit.phylogeny.substitution import SHAPE_RANGE
from coalkit.runtime.compilation.jit import lean_kernel

FORMS = {
    "uniform": "LOW,HIGH",
    "loguniform": "LOW,HIGH",
    "lognormal": "MEAN_OF_LOG,SD_OF_LOG",
    "exponential": "MEAN",
    "gamma": "SHAPE,SCALE",
}
# What the sampler can represent. A prior without bounds of its own is cut off here.
RANGES = {
    "theta": (1e-12, 1e6),
    "size": (1e-12, 1e15),
    "growth": (-1e12, 1e12),
    "growth_rate": (-1e12, 1e12),
    "precision": (1e-2, 1e8),
    "clock_rate": (1e-20, 1e6),
    "kappa": (1e-3, 1e4),
    "shape": SHAPE_RANGE,
}
SPREAD_SHAPE, SPREAD_SCALE = 1.0, 0.1


class Density(NamedTuple):
    """Proportional to x^power exp(-rate x - precision (log x - centre)^2 / 2) on [low, high]."""

    low: float
    high: float
    power: float = 0.0
    rate: float = 0.0
    centre: float = 0.0
    precision: float = 0.0


class Priors(NamedTuple):
    size: Density
    """The prior of the size at the present."""
    growth: Density
    precision: Density
    clock_rate: Density
    kappa: Density
    shape: Density
    size_is_theta: bool
    """Whether the first prior is of the size times the clock rate."""
    growth_is_scaled: bool
    """Whether the second is of the growth rate over the clock rate."""


@lean_kernel
def log_density(density: Density, value: float) -> float:
    """Up to a constant."""
    if not density.low <= value <= density.high:
        return -math.inf
    if density.power == 0 and density.precision == 0:
        return -density.rate * value
    logarithm = math.log(value)
    normal = density.precision * (logarithm - density.centre) ** 2 / 2
    return density.power * logarithm - density.rate * value - normal


@lean_kernel
def log_density_of_log(density: Density, value: float) -> float:
    """For a value that moves by steps in its logarithm."""
    return log_density(density, value) + math.log(value)


@lean_kernel
def log_sums(rates: Floats) -> tuple[float, float]:
    """The sums of the rates' logarithms, and of the squares of those."""
    total = squares = 0.0
    for rate in rates:
        total += math.log(rate)
        squares += math.log(rate) ** 2
    return total, squares


@lean_kernel
def log_rates_density(count: int, sums: tuple[float, float]) -> float:
    """The prior of the log ratios of relative rates, from their `log_sums`.

    The logarithms are normal about any mean, and their variance is inverse gamma. With that integrated out,
    rates that look alike are drawn together, and one that is ten times the others is still let be.
    """
    scatter = sums[1] - sums[0] ** 2 / count
    return -(SPREAD_SHAPE + (count - 1) / 2) * math.log(SPREAD_SCALE + scatter / 2)


@dataclass(frozen=True)
class Prior:
    parameter: str
    text: str
    """In the form that `parse_prior` reads."""
    density: Density

    def pressed_bounds(self, draws: Floats) -> list[float]:
        """The bounds that cut the posterior off: over 1% of it lies within a tenth of its width of them."""
        bounds = [self.density.low, self.density.high]
        scale = np.asarray if self.parameter.startswith("growth") else np.log
        values = scale(draws)
        reach = np.ptp(np.quantile(values, [0.025, 0.975])) / 10
        return [bound for bound in bounds if np.mean(abs(values - scale(bound)) <= reach) > 0.01]


def parse_prior(parameter: str, text: str) -> Prior:
    """Read, for instance, `loguniform:1e-5,10`."""
    name, _, listed = text.lower().partition(":")
    kind = name.strip().replace("-", "")
    try:
        numbers = [float(number) for number in listed.split(",")]
    except ValueError:
        numbers = []
    if kind not in FORMS or len(numbers) != len(FORMS[kind].split(",")) or not np.isfinite(numbers).all():
        forms = ", ".join(f"{kind}:{form}" for kind, form in FORMS.items())
        raise InputError(f"the prior of {parameter}, {text!r}, cannot be read; write one of {forms}")
    low, high = RANGES[parameter]
    positive = low if low > 0 else 1e-12
    if kind.endswith("uniform"):
        if numbers[0] >= numbers[1] or (kind == "loguniform" and numbers[0] <= 0):
            floor = "0 < " if kind == "loguniform" else ""
            raise InputError(f"the prior of {parameter}, {text!r}, needs {floor}LOW < HIGH")
        # A bound of zero on a positive parameter means "as low as can be".
        bottom = low if numbers[0] == 0 and low > 0 else numbers[0]
        if not low <= bottom < numbers[1] <= high:
            raise InputError(f"the prior of {parameter}, {text!r}, must lie between {low:g} and {high:g}")
        density = Density(bottom, numbers[1], power=-1.0 if kind == "loguniform" else 0.0)
    elif not 1e-30 < numbers[-1] < 1e30:
        raise InputError(f"the prior of {parameter}, {text!r}, needs a positive {FORMS[kind].split(',')[-1]}")
    elif kind == "gamma":
        if numbers[0] <= 0:
            raise InputError(f"the prior of {parameter}, {text!r}, needs a positive SHAPE")
        density = Density(positive, high, power=numbers[0] - 1, rate=1 / numbers[1])
    elif kind == "exponential":
        density = Density(max(low, 0.0), high, rate=1 / numbers[0])
    else:
        density = Density(positive, high, power=-1.0, centre=numbers[0], precision=numbers[1] ** -2)
    return Prior(parameter, f"{kind}:{','.join(f'{number:.12g}' for number in numbers)}", density)


def for_kernels(priors: Mapping[str, Prior]) -> Priors:
    """A parameter that has no prior is held at one value."""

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
