"""A dated history as rounded tables, for the terminal and the page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from coalkit.analyses.date.result import AGE_TITLES, Dating
from coalkit.formats.rounding import format_number
from coalkit.formats.tables.table import aligned_lines
from coalkit.models.branch import format_support
from coalkit.models.dated_history import Populations
from coalkit.report.dating.summary import summary_points
from coalkit.report.dating.words import migrant_copies, rounded, rounded_proportion, sides_of_splits

MOST_PRINTED_ROWS = 30
_INTERVAL = "95% interval"

Namer = Callable[[Populations], str]


class RoundedTable(NamedTuple):
    title: str
    note: str
    names: tuple[str, ...]
    numbers: tuple[str, ...]
    """The headings of the columns of names, and of those of numbers that follow."""
    rows: Sequence[tuple[str, ...]]


def summary_text(result: Dating) -> str:
    """What the command prints: sentences, tables, and the dated Newick as the last line."""
    parts = list(summary_points(result).values())
    for table in rounded_tables(result):
        rows = [table.names + table.numbers, *table.rows[:MOST_PRINTED_ROWS]]
        rest = len(table.rows) - MOST_PRINTED_ROWS
        ending = [f"... and {rest:,} more, which --json and -o give."] * (rest > 0)
        parts.append([f"{table.title}. {table.note}", *aligned_lines(rows, len(table.names)), *ending])
    if definitions := result.clade_names.definitions(str(parts)):
        parts.append(definitions)
    return "\n\n".join("\n".join(lines) for lines in [*parts, [result.newick]])


def rounded_tables(result: Dating) -> list[RoundedTable]:
    """Those that have rows."""
    tables = (make(result, result.clade_names.of) for make in (_splits, _sizes, _pulses, _migration))
    return [table for table in tables if table.rows]


def _splits(result: Dating, names: Namer) -> RoundedTable:
    sides = sides_of_splits(result)
    has_support = any(each.support is not None for each in result.splits)
    rows = [
        (
            *map(names, sides[each.populations]),
            *rounded(each.age, each.interval),
            *["" if each.support is None else format_support(each.support)] * has_support,
        )
        for each in result.splits
    ]
    numbers = ("age", _INTERVAL, *["support"] * has_support)
    return RoundedTable("Splits", f"{AGE_TITLES[result.time_unit]}.", ("between", "and"), numbers, rows)


def _sizes(result: Dating, names: Namer) -> RoundedTable:
    rows = [
        (
            names(each.populations),
            *(rounded(each.size, each.interval) if each.size and each.interval else ("unknown", "")),
        )
        for each in result.sizes
    ]
    if result.scale.has_generations:
        title, note = "Sizes", "Diploids, as the harmonic mean along each branch."
    else:
        title, note = (
            "Relative sizes",
            "Each branch's diploids, times a generation's length in the unit of the ages.",
        )
    return RoundedTable(title, note, ("branch to",), ("size", _INTERVAL), rows)


def _pulses(result: Dating, names: Namer) -> RoundedTable:
    has_support = any(each.support is not None for each in result.admixture)
    rows = [
        (
            names(each.source),
            names(each.populations),
            *rounded_proportion(each),
            *rounded(each.age, each.interval),
            *["" if each.support is None else format_support(each.support)] * has_support,
        )
        for each in result.admixture
    ]
    numbers = ("share", _INTERVAL, "age", _INTERVAL, *["support"] * has_support)
    return RoundedTable("Pulses", f"{AGE_TITLES[result.time_unit]}.", ("from beside", "into"), numbers, rows)


def _migration(result: Dating, names: Namer) -> RoundedTable:
    rows = [
        (
            names(each.source),
            names(each.destination),
            *rounded(each.rate, each.interval),
            "unknown" if (copies := migrant_copies(result, each)) is None else format_number(copies),
            format_support(each.support),
            f"{format_number(each.start)} to {format_number(each.end)}",
        )
        for each in result.migration
    ]
    period = "generation" if result.scale.has_generations else "unit of the ages"
    rate = "rate" if result.scale.has_generations else "relative rate"
    note = f"A rate is the share of the destination that arrives in each {period}."
    return RoundedTable(
        "Migration", note, ("from", "into"), (rate, _INTERVAL, "2Nm", "support", "ages"), rows
    )
