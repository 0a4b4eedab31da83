"""The tables of what the checks of genotypes found and did."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from coalkit.counts import LeftOut
from coalkit.formats.tables.table import Table
from coalkit.models.sample import Sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_tables(samples: Sequence[Sample], set_aside: Sequence[str]) -> dict[str, Table]:
    """Those that have rows, by file name."""
    tables = {}
    if samples:
        header = ["sample", "population", "called", "heterozygosity", "found", "done", "group", "pc1", "pc2"]
        tables["samples.tsv"] = Table(header, map(_row, samples))
    if set_aside:
        tables["set_aside.tsv"] = Table(["set_aside"], zip(set_aside))
    return tables


def check_figures(samples: Sequence[Sample]) -> dict[str, "Figure"]:
    """The principal components that samples.html shows, if the samples have them."""
    if not samples or not samples[0].coordinates:
        return {}
    # Matplotlib is slow to import.
    from coalkit.drawing.samples import components_figure

    coordinates, labels = [each.coordinates for each in samples], [each.population for each in samples]
    return {"samples": components_figure(coordinates, labels, [bool(each.done) for each in samples])}


def left_out_rows(summary: Mapping[str, int]) -> list[tuple[str, str, int]]:
    """What, why and how many."""
    reasons = {str(each): each for each in LeftOut}
    return [(reasons[key].what, reasons[key].why, count) for key, count in summary.items() if key in reasons]


def counted_rows(summary: Mapping[str, int]) -> list[tuple[str, int]]:
    """The other counts."""
    return [(key, count) for key, count in summary.items() if key not in set(LeftOut)]


def _row(sample: Sample) -> tuple[str | float | None, ...]:
    found, done = "; ".join(sample.found), "; ".join(sample.done)
    places = sample.coordinates or (None, None)
    return (
        sample.name,
        sample.population,
        sample.called,
        sample.heterozygosity,
        found,
        done,
        sample.group,
        *places,
    )
