"""The tables and the page of `fstats`."""

from coalkit.analyses.fstats.choosing import NUM_POPULATIONS
from coalkit.analyses.fstats.result import FStatistic, FStatistics
from coalkit.formats.tables.table import Table, format_table
from coalkit.report.checks import check_tables
from coalkit.report.folder import Files

_NUMBERS = ("value", "standard_error", "z", "num_snps")


def fstats_files(result: FStatistics) -> Files:
    """A table for each kind of statistic that was computed, the figures, and the page."""
    # Matplotlib is slow to import, and only -o needs it.
    from coalkit.report.checked_page import page_files
    from coalkit.report.f_statistics_figures import fstats_figures

    return {**fstats_tables(result), **page_files("f_statistics.html", result, fstats_figures(result))}


def fstats_tables(result: FStatistics) -> dict[str, Table]:
    tables = {
        f"{name}.tsv": Table(
            _header(NUM_POPULATIONS[name]),
            ([*each.populations, each.value, each.standard_error, each.z, each.num_snps] for each in found),
        )
        for name, found in _computed(result).items()
    }
    if result.stability:
        header = ["pop1", "pop2", "pop3", "pop4", "part", "rest", "value", "chance"]
        rows = (
            [*each.populations, each.part, each.rest, each.value, each.chance] for each in result.stability
        )
        tables["stability.tsv"] = Table(header, rows)
    if result.f_branch:
        flows = ([",".join(each.populations), each.donor, each.value, each.z] for each in result.f_branch)
        tables["f_branch.tsv"] = Table(["branch", "donor", "value", "z"], flows)
    return tables | check_tables(result.samples, result.set_aside)


def fstats_table(result: FStatistics, with_scaled: bool) -> str:
    """All kinds in one table, rounded for reading."""
    computed = {name: own for name, own in _computed(result).items() if with_scaled or name != "f3_scaled"}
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
