"""The tables of `fstats`."""

from coalkit.analyses.fstats.choosing import NUM_POPULATIONS
from coalkit.analyses.fstats.result import FStatistic, FStatistics
from coalkit.formats.tables.table import format_table

_NUMBERS = ("value", "standard_error", "z", "num_snps")


def fstats_files(result: FStatistics) -> dict[str, str]:
    """A table for each kind of statistic that was computed."""
    return {
        f"{name}.tsv": format_table(
            _header(NUM_POPULATIONS[name]),
            ([*each.populations, each.value, each.standard_error, each.z, each.num_snps] for each in found),
        )
        for name, found in _computed(result).items()
    }


def fstats_table(result: FStatistics) -> str:
    """All kinds in one table, rounded for reading."""
    computed = _computed(result)
    width = max(NUM_POPULATIONS[name] for name in computed)
    rows = (
        [
            name,
            *(*each.populations, *[None] * width)[:width],
            _rounded(each.value, ".5g"),
            _rounded(each.standard_error, ".3g"),
            _rounded(each.z, ".2f"),
            each.num_snps,
        ]
        for name, found in computed.items()
        for each in found
    )
    return format_table(["statistic", *_header(width)], rows)


def _computed(result: FStatistics) -> dict[str, tuple[FStatistic, ...]]:
    return {name: getattr(result, name) for name in NUM_POPULATIONS if getattr(result, name)}


def _header(width: int) -> list[str]:
    return [*(f"pop{number + 1}" for number in range(width)), *_NUMBERS]


def _rounded(value: float | None, form: str) -> float | None:
    return None if value is None else float(format(value, form))
