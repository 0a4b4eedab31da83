"""What the options and the dates say of rates and units."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

from coalkit.analyses.demography.loci import LocusData, per_locus
from coalkit.analyses.demography.model import Rates
from coalkit.analyses.demography.result import Scale
from coalkit.analyses.demography.sampling_times import SamplingTimes
from coalkit.errors import InputError, with_near_matches

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clock:
    kind: str
    """`free` or `fixed`; or `none`, when the chain counts time in substitutions per site."""
    rate: float | None
    """If it is known. Without a clock, it converts the results afterwards."""
    time_unit: str
    generation_time: float | None

    def scale(self) -> Scale:
        if self.kind == "none" and self.rate is None:
            return Scale("substitutions per site", "theta")
        factor = 1 / self.rate if self.kind == "none" and self.rate else 1.0
        in_copies = self.time_unit == "generation" or self.generation_time
        size_unit = "gene copies" if in_copies else "gene copies x years to a generation"
        return Scale(f"{self.time_unit}s", size_unit, factor, factor / (self.generation_time or 1))


@dataclass(frozen=True)
class ClockOptions:
    clock_rate: float | None
    has_prior: bool
    mutation_rate: float | None
    time_unit: str | None
    generation_time: float | None

    def __post_init__(self) -> None:
        if self.time_unit not in (None, "generation", "year"):
            raise InputError(f"the time unit must be generation or year, not {self.time_unit!r}")
        for what in ("clock_rate", "mutation_rate", "generation_time"):
            if (value := getattr(self, what)) is not None and not 0 < value < math.inf:
                raise InputError(f"the {what.replace('_', ' ')} must be a positive number, not {value}")
        if (self.clock_rate is not None) + (self.mutation_rate is not None) + self.has_prior > 1:
            raise InputError("give only one of --clock-rate, --clock-rate-prior and --mutation-rate")

    def settle(self, dates: SamplingTimes | None) -> Clock:
        """With dates, a mutation rate is the clock's."""
        dated, rate = dates is not None and dates.span > 0, self.clock_rate or self.mutation_rate
        if dates and not dated and rate is None and not self.has_prior:
            _logger.warning(
                "all the dates are the same, so they hold no signal for a rate; give --clock-rate"
            )
        if dated and dates and dates.source == "names" and self.mutation_rate and self.time_unit != "year":
            raise InputError(
                "the names end in dates, but --mutation-rate is per generation; "
                "give --clock-rate per year, or --no-dates"
            )
        timed = (
            dated
            or self.clock_rate is not None
            or self.has_prior
            or (dates is not None and dates.source != "names" and rate is not None)
        )
        unit = self.time_unit or ("year" if timed else "generation")
        if unit == "year" and not timed and rate is None:
            raise InputError("--time-unit year says what --mutation-rate is measured in; give that too")
        if self.generation_time is not None and unit != "year":
            raise InputError("--generation-time goes with a mutation rate per year; add --time-unit year")
        return Clock(
            "none" if not timed else "free" if rate is None else "fixed", rate, unit, self.generation_time
        )


def choose_rates(
    loci: Sequence[LocusData], clock: Clock, locus_rates: Sequence[float | str] | None, reference: str | None
) -> Rates:
    names = [locus.name for locus in loci]
    if reference is not None and reference not in names:
        raise InputError(f"--reference-locus names no locus: {with_near_matches([reference], names)}")
    place = None if reference is None else names.index(reference)
    known = {"none": 1.0, "fixed": clock.rate, "free": None}[clock.kind]
    if locus_rates is None and len(loci) > 1:
        return Rates(known, None, place)
    given = per_locus(locus_rates or [1.0], len(loci), "--locus-rates", {"equal": 1.0})
    unit = sum(given) / len(given) if place is None else given[place]
    return Rates(known, [rate / unit for rate in given], place)
