"""The text, files and page that present a posterior of size and growth."""

import math
import re

from coalkit.analyses.demography.mcmc.diagnostics import PosteriorSummary
from coalkit.analyses.demography.result import Cell, Demography
from coalkit.errors import some_of
from coalkit.formats.tables.table import Table, aligned_lines
from coalkit.formats.trees.posterior import format_sampled_trees, format_trace_log, one_word
from coalkit.report.folder import Files

HEADER = ("parameter", "mean", "median", "hpd_low", "hpd_high", "mcse", "ess", "rhat")
HISTORY_HEADER = ("age", "from_age", "to_age", "median", "hpd_low", "hpd_high", "ess", "rhat")
DIVERGENCE_HEADER = ("locus", "name", "date", "divergence", "residual", "suggested_date")
_MOST_LOCI_DESCRIBED = 10
_HISTORIES = {
    "constant": "constant size",
    "exponential": "exponential growth",
    "skygrid": "skygrid of {cells} cells",
}


def summary_text(result: Demography) -> str:
    """What the command prints: comment lines, then an aligned table; and the same for a skygrid's cells."""
    lines = [
        *(f"# {line}" for line in _description(result)),
        *aligned_lines([HEADER, *_rounded_rows(result)]),
    ]
    if result.size_history:
        lines += [
            "",
            f"# {_history_title(result)}",
            *aligned_lines([HISTORY_HEADER, *_rounded_cells(result)]),
        ]
    return "\n".join(lines)


def demography_tables(result: Demography) -> dict[str, Table]:
    rows = ((name, *_values(summary)) for name, summary in _summaries(result).items())
    tables = {"summary.tsv": Table(HEADER, rows)}
    if result.root_to_tip:
        tables["root_to_tip.tsv"] = Table(DIVERGENCE_HEADER, _divergence_rows(result))
    if result.size_history:
        tables["size_history.tsv"] = Table(HISTORY_HEADER, map(_cell_values, result.size_history))
    return tables


def result_files(result: Demography) -> Files:
    # Matplotlib and Jinja are slow to import, and a run that writes no files needs neither.
    from coalkit.drawing.style import inline_svg, to_pdf
    from coalkit.report.demography.figures import draw_root_to_tip, draw_size_through_time, draw_traces
    from coalkit.report.page import render_page

    size = draw_size_through_time(result)
    divergence = draw_root_to_tip(result) if result.root_to_tip else None
    columns = {name: result.draws(name).ravel() for name in ("log_likelihood", *result.columns())}
    comment = f"coalkit demography: {result.chains} chains end to end, each without its burn-in"
    page = render_page(
        "demography.html",
        result=result,
        description=_description(result),
        rows=_rounded_rows(result),
        history_title=_history_title(result),
        cells=_rounded_cells(result),
        size=inline_svg(size),
        divergence=divergence and inline_svg(divergence),
        traces=inline_svg(draw_traces(result)),
    )
    files: Files = {
        **demography_tables(result),
        "trace.log": format_trace_log(columns, comment),
        "size.pdf": to_pdf(size),
        "report.html": page,
    }
    if divergence:
        files["root_to_tip.pdf"] = to_pdf(divergence)
    for number, locus in enumerate(result.loci):
        # The number keeps apart names that differ only in case, or in marks that a file's name cannot hold.
        label = f".{number + 1}.{re.sub(r'[^A-Za-z0-9_.-]', '_', locus.name)[:60]}"
        name = f"trees{label}.nexus" if len(result.loci) > 1 else "trees.nexus"
        files[name] = format_sampled_trees(result.names_at(number), result.trees(number))
    return files


def _description(result: Demography) -> list[str]:
    data, several = result.alignment, len(result.loci) > 1
    history = _HISTORIES[result.model].format(cells=len(result.size_history or ()))
    rates = f" with {result.rate_categories} gamma rates" if result.rate_categories > 1 else ""
    method = "Exact method" if result.method == "exact" else "Bootstrap method (BIASED)"
    length = f"{result.chains} chains of {result.iterations:,} iterations"
    verdict = "converged" if result.converged else "NOT CONVERGED"
    if result.failed_checks:
        link = "though" if result.converged else "and"
        verdict = f"UNSOUND (failed checks: {', '.join(result.failed_checks)}), {link} {verdict}"
    lines = [
        (f"{len(result.loci):,} loci, " if several else "")
        + f"{data.sequences:,} sequences, {data.sites:,} sites ({data.variable_sites:,} variable); "
        f"{history}; HKY{rates}",
        "Priors: " + "; ".join(f"{name} {text}" for name, text in result.priors.items()),
        f"{method}: {length}, {verdict}; seed {result.seed}",
    ]
    if result.skipped_checks:
        lines.append(f"Checks skipped: {', '.join(result.skipped_checks)}")
    if several:
        shown = [
            f"{one_word(locus.name)} {locus.inheritance:g}" for locus in result.loci[:_MOST_LOCI_DESCRIBED]
        ]
        lines.append(f"Inheritance: {'; '.join(shown)}" + ("; ..." if len(shown) < len(result.loci) else ""))
    if dates := result.dates:
        partial = (
            f" ({dates.partial:,} are partial, and sampled within their ranges)" if dates.partial else ""
        )
        lines.append(
            f"Sample {'ages' if dates.are_ages else 'dates'} run from "
            f"{dates.earliest:.7g} to {dates.latest:.7g}{partial}; "
            "ages below are before the latest sample"
        )
    if result.misdated:
        names = some_of([one_word(tip.name) for tip in result.misdated])
        lines.append(f"Dates that do not fit their sequences, and are not trusted: {names}")
    return lines + _units(result)


def _divergence_rows(result: Demography) -> list[tuple[object, ...]]:
    suggested = {tip.name: tip.suggested for tip in result.misdated}
    return [
        (line.locus, name, date, divergence, divergence - line.at(date), suggested.get(name))
        for line in result.root_to_tip
        for name, date, divergence in zip(line.names, line.dates, line.divergences, strict=True)
    ]


def _units(result: Demography) -> list[str]:
    lines = [
        "theta = N mu, for N gene copies; "
        + ("growth = g / mu; " if "growth" in result.parameters else "")
        + "root_height is in substitutions per site"
    ]
    if units := result.real_units:
        generation = f", {units.generation_time:g} years to a generation" if units.generation_time else ""
        lines.append(
            f"mu = {units.mutation_rate:g} per site and {units.time_unit}{generation}; "
            f"the rows after {one_word([*result.parameters][-1])} are in gene copies and {units.time_unit}s"
        )
    if "clock_rate" in result.parameters:
        unit = result.scale.age_unit.removesuffix("s")
        lines.append(
            f"clock_rate is per site and {unit}; root_age is in {unit}s; size is N"
            + (" x years to a generation" if unit == "year" else "")
            + (f"; growth_rate is per {unit}" if "growth_rate" in result.parameters else "")
        )
    return lines


def _history_title(result: Demography) -> str:
    return f"Size ({result.scale.size_unit}) by age ({result.scale.age_unit})"


def _cell_values(cell: Cell) -> tuple[float | None, ...]:
    return cell.age, cell.from_age, cell.to_age, cell.median, *cell.hpd, cell.ess, cell.rhat


def _rounded_cells(result: Demography) -> list[tuple[str, ...]]:
    rows = []
    for cell in result.size_history or ():
        estimates = ["NA" if value is None else _significant(value, 4) for value in _cell_values(cell)[:-2]]
        rows.append((*estimates, *_mixing(cell)))
    return rows


def _mixing(found: PosteriorSummary | Cell) -> list[str]:
    return ["NA"] * 2 if math.isnan(found.ess) else [f"{found.ess:.0f}", f"{found.rhat:.3f}"]


def _summaries(result: Demography) -> dict[str, PosteriorSummary]:
    return result.parameters | (result.real_units.parameters if result.real_units else {})


def _values(summary: PosteriorSummary) -> tuple[float, ...]:
    return summary.mean, summary.median, *summary.hpd, summary.mcse, summary.ess, summary.rhat


def _rounded_rows(result: Demography) -> list[tuple[str, ...]]:
    rows = []
    for name, summary in _summaries(result).items():
        # Four digits of a date would be its year alone.
        estimates = [_significant(value, 6 if name == "root_date" else 4) for value in _values(summary)[:4]]
        error = "NA" if math.isnan(summary.ess) else _significant(summary.mcse, 2)
        rows.append((one_word(name), *estimates, error, *_mixing(summary)))
    return rows


def _significant(value: float, digits: int) -> str:
    """Without an exponent up to a billion, because sizes and ages are read as plain numbers."""
    return f"{float(f'{value:.{digits}g}'):.9g}"
