"""What the options and the dates say of the clock rate and the units."""

import logging
import math
from dataclasses import dataclass

from coalkit.analyses.demography.inputs.sampling_times import SamplingTimes
from coalkit.errors import InputError

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scale:
    """The units of ages and sizes through time, and the factors that lead to them from the chain's own."""

    age_unit: str
    size_unit: str
    age_factor: float = 1.0
    size_factor: float = 1.0


@dataclass(frozen=True)
class Clock:
    timed: bool = False
    """Whether the chain counts time by a clock rate, and not in substitutions per site."""
    rate: float | None = None
    """If it is known. Unless the chain is `timed`, it converts the results afterwards."""
    time_unit: str = "generation"
    generation_time: float | None = None
    dates: SamplingTimes | None = None

    @property
    def fixed_rate(self) -> float | None:
        """Substitutions per site in the chain's unit of time; None if that is estimated."""
        return self.rate if self.timed else 1.0

    def scale(self) -> Scale:
        if not self.timed and self.rate is None:
            return Scale("substitutions per site", "theta")
        factor = 1 / self.rate if self.rate and not self.timed else 1.0
        in_copies = self.time_unit == "generation" or self.generation_time
        size_unit = "gene copies" if in_copies else "gene copies x years to a generation"
        return Scale(f"{self.time_unit}s", size_unit, factor, factor / (self.generation_time or 1))


def choose_clock(
    dates: SamplingTimes | None,
    clock_rate: float | None,
    has_prior: bool,
    mutation_rate: float | None,
    time_unit: str | None,
    generation_time: float | None,
) -> Clock:
    """With dates, a mutation rate is the clock's."""
    if time_unit not in (None, "generation", "year"):
        raise InputError(f"the time unit must be generation or year, not {time_unit!r}")
    numbers = {"clock rate": clock_rate, "mutation rate": mutation_rate, "generation time": generation_time}
    for what, value in numbers.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"the {what} must be a positive number, not {value}")
    if (clock_rate is not None) + (mutation_rate is not None) + has_prior > 1:
        raise InputError("give only one of --clock-rate, --clock-rate-prior and --mutation-rate")
    rate = clock_rate or mutation_rate
    timed = clock_rate is not None or has_prior
    if dates is not None:
        timed |= dates.span > 0 or (dates.source != "names" and rate is not None)
        if not timed and rate is None:
            _logger.warning(
                "all the dates are the same, so they hold no signal for a rate; give --clock-rate"
            )
        if dates.span > 0 and dates.source == "names" and mutation_rate and time_unit != "year":
            raise InputError(
                "the names end in dates, but --mutation-rate is per generation; "
                "give --clock-rate per year, or --no-dates"
            )
    unit = time_unit or ("year" if timed else "generation")
    if unit == "year" and not timed and rate is None:
        raise InputError("--time-unit year says what --mutation-rate is measured in; give that too")
    if generation_time is not None and unit != "year":
        raise InputError("--generation-time goes with a mutation rate per year; add --time-unit year")
    return Clock(timed, rate, unit, generation_time, dates)
