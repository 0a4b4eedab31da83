"""The TSV tables of a dated history."""

from collections.abc import Iterator
from typing import Any

from coalkit.analyses.date.result import Dating
from coalkit.formats.tables.table import Table
from coalkit.report.checks import check_tables
from coalkit.report.dating.words import migrant_copies

Row = dict[str, Any]


def dating_tables(result: Dating) -> dict[str, Table]:
    """Those that have rows, by file name. A relative size or rate says so in its heading."""
    relative = "" if result.scale.has_generations else "relative_"
    made = {
        "splits.tsv": _splits(result),
        "sizes.tsv": _sizes(result, f"{relative}size"),
        "epochs.tsv": _epochs(result, f"{relative}size"),
        "admixture.tsv": _admixture(result),
        "migration.tsv": _migration(result, f"{relative}rate"),
        "fit.tsv": _fit(result),
    }
    tables = {
        name: Table(list(rows[0]), ([_joined(value) for value in row.values()] for row in rows))
        for name, found in made.items()
        if (rows := list(found))
    }
    return tables | check_tables(result.samples, result.set_aside)


def _joined(value: Any) -> Any:
    return ",".join(value) or None if isinstance(value, tuple) else value


def _ends(interval: tuple[float, float] | None, prefix: str = "") -> Row:
    low, high = interval or (None, None)
    return {f"{prefix}low": low, f"{prefix}high": high}


def _splits(result: Dating) -> Iterator[Row]:
    for each in result.splits:
        yield {
            "populations": each.populations,
            "age": each.age,
            **_ends(each.interval),
            "unit": result.time_unit,
            "support": each.support,
        }


def _sizes(result: Dating, heading: str) -> Iterator[Row]:
    for each in result.sizes:
        yield {"populations": each.populations, heading: each.size, **_ends(each.interval)}


def _epochs(result: Dating, heading: str) -> Iterator[Row]:
    for number, deme in enumerate(result.demes):
        branch = {"deme": number, "parent": deme.parent, "populations": deme.populations}
        for each in deme.epochs:
            yield branch | {"start": each.start, "end": each.end, heading: each.size, **_ends(each.interval)}


def _admixture(result: Dating) -> Iterator[Row]:
    for each in result.admixture:
        yield {
            "populations": each.populations,
            "source": each.source,
            "proportion": each.proportion,
            **_ends(each.proportion_interval, "proportion_"),
            "age": each.age,
            **_ends(each.interval),
            "source_age": each.source_age,
            "support": each.support,
        }


def _migration(result: Dating, heading: str) -> Iterator[Row]:
    for each in result.migration:
        yield {
            "source": each.source,
            "destination": each.destination,
            heading: each.rate,
            **_ends(each.interval),
            "migrant_copies": migrant_copies(result, each),
            "support": each.support,
            "start": each.start,
            "end": each.end,
        }


def _fit(result: Dating) -> Iterator[Row]:
    if result.fit is None:
        return
    for each in result.fit.pairs:
        p_value = None if result.fit.p_value is None else each.p_value
        yield {"population_1": each.populations[0], "population_2": each.populations[1], "p_value": p_value}
