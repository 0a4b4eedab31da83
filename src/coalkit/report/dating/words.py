"""Names for the parts of a dated history, and its numbers rounded as their intervals warrant."""

import math

from coalkit.analyses.date.result import Dating
from coalkit.formats.rounding import format_number, format_percent
from coalkit.models.dated_history import DatedPulse, Interval, Migration, Populations


def sides_of_splits(result: Dating) -> dict[Populations, list[Populations]]:
    """The two clades of each."""
    sides: dict[Populations, list[Populations]] = {}
    for deme in result.demes:
        if deme.populations and deme.parent is not None:
            sides.setdefault(result.demes[deme.parent].populations, []).append(deme.populations)
    return sides


def rounded(value: float, interval: Interval) -> tuple[str, str]:
    """The value and its interval, with more digits if that is narrow. One of no width was fixed."""
    low, high = interval
    if math.isclose(low, high, rel_tol=1e-6):
        return format_number(value, 6), "fixed"
    digits = 2 + sum(high - low < share * value for share in (0.3, 0.03, 0.003))
    return format_number(value, digits), f"{format_number(low, digits)} to {format_number(high, digits)}"


def rounded_proportion(pulse: DatedPulse) -> tuple[str, str]:
    low, high = map(format_percent, pulse.proportion_interval)
    return f"{format_percent(pulse.proportion)}%", f"{low}% to {high}%"


def format_p(p_value: float) -> str:
    return "p < 1e-10" if p_value < 1e-10 else f"p = {p_value:.2g}"


def migrant_copies(result: Dating, flow: Migration) -> float | None:
    """2Nm, the gene copies that arrive in a generation. It is the same in any unit of time."""
    size = next(each.size for each in result.sizes if each.populations == flow.destination)
    return None if size is None else 2 * size * flow.rate
