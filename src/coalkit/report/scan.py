"""The tables, messages and page of `scan`."""

import logging

from coalkit.analyses.scan.result import Region, Scan
from coalkit.formats.tables.bed import Interval, format_bed
from coalkit.formats.tables.table import Table
from coalkit.report.checks import check_tables
from coalkit.report.folder import Files

MOST_NAMED = 10
"""Of the regions, in the terminal."""

_log = logging.getLogger(__name__)


def describe_regions(result: Scan) -> None:
    _log.info(result.answer)
    for each in sorted(result.regions, key=lambda region: region.p_value)[:MOST_NAMED]:
        _log.info(
            f"{each.contig}:{each.start + 1}-{each.end}: {_finding(each)}. It has {each.value:.2f} against "
            f"{each.background:.2f} overall (p = {each.p_value:.2g})."
        )
    if len(result.regions) > MOST_NAMED:
        _log.info("--json and -o give them all.")


def _finding(region: Region) -> str:
    what = "share more than usual, by fdM" if region.statistic == "fdm" else "differ more than usual, by Fst"
    others = f" (other pairs that do: {len(region.also):,})" if region.also else ""
    return f"{' and '.join(region.populations)} {what}{others}"


def windows_table(result: Scan) -> Table:
    fields = ["contig", "start", "end", "snps", "sites", *(["fd", "fdm"] if result.test else [])]
    header = [*fields, *(f"diversity_{name}" for name in result.populations)]
    header += [f"{what}_{one}_{other}" for what in ("dxy", "fst") for one, other in result.pairs]
    rows = (
        [*(getattr(each, name) for name in fields), *each.diversity, *each.dxy, *each.fst]
        for each in result.windows
    )
    return Table(header, rows)


def scan_files(result: Scan) -> Files:
    # Matplotlib is slow to import, and only -o needs it.
    from coalkit.report.checked_page import page_files
    from coalkit.report.scan_figures import scan_figures

    intervals = (
        Interval(each.contig, each.start, each.end, ":".join((each.statistic, *each.populations)))
        for each in result.regions
    )
    page = page_files("scan.html", result, scan_figures(result), finding=_finding)
    return {**scan_tables(result), "regions.bed": format_bed(intervals), **page}


def scan_tables(result: Scan) -> dict[str, Table]:
    fields = ["contig", "start", "end", "statistic", "value", "background", "p_value"]
    rows = (
        [*(getattr(each, name) for name in fields), *each.populations, ";".join(map(",".join, each.also))]
        for each in result.regions
    )
    return {
        "windows.tsv": windows_table(result),
        "regions.tsv": Table([*fields, "pop1", "pop2", "also"], rows),
        **check_tables(result.samples, result.set_aside),
    }
