"""The text, files and page that present a posterior of size and growth."""

import math

from coalkit.demography.diagnostics import Summary
from coalkit.demography.result import Demography
from coalkit.formats.posterior import format_sampled_trees, format_trace_log
from coalkit.formats.table import format_table

HEADER = ("parameter", "mean", "median", "hpd_low", "hpd_high", "mcse", "ess", "rhat")


def summary_text(result: Demography) -> str:
    """What the command prints: comment lines, then an aligned table."""
    rows = [HEADER, *_rounded_rows(result)]
    widths = [max(len(row[column]) for row in rows) for column in range(len(HEADER))]
    table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n".join([*(f"# {line}" for line in _description(result)), *table])


def result_files(result: Demography) -> dict[str, str | bytes]:
    # Matplotlib and Jinja are slow to import, and a run that writes no files needs neither.
    from coalkit.drawing.style import inline_svg, to_pdf
    from coalkit.report.demography.figures import draw_size_through_time, draw_traces
    from coalkit.report.page import render_page

    size = draw_size_through_time(result)
    columns = {
        name: result.draws(name).ravel() for name in ("log_likelihood", *result.parameters, "tree_length")
    }
    comment = f"coalkit demography: {result.chains} chains end to end, each without its burn-in"
    page = render_page(
        "demography.html",
        result=result,
        description=_description(result),
        rows=_rounded_rows(result),
        size=inline_svg(size),
        traces=inline_svg(draw_traces(result)),
    )
    rows = [(name, *_values(summary)) for name, summary in _summaries(result).items()]
    return {
        "summary.tsv": format_table(HEADER, rows),
        "trace.log": format_trace_log(columns, comment),
        "trees.nexus": format_sampled_trees(result.names, result.trees()),
        "size.pdf": to_pdf(size),
        "report.html": page,
    }


def _description(result: Demography) -> list[str]:
    data, units = result.alignment, result.real_units
    history = "constant size" if result.model == "constant" else "exponential growth"
    rates = f" with {result.rate_categories} gamma rates" if result.rate_categories > 1 else ""
    method = "Exact method" if result.method == "exact" else "Bootstrap method (BIASED)"
    length = f"{result.chains} chains of {result.iterations:,} iterations"
    verdict = "converged" if result.converged else "NOT CONVERGED"
    lines = [
        f"{data.sequences:,} sequences, {data.sites:,} sites ({data.variable_sites:,} variable); "
        f"{history}; HKY{rates}",
        "Priors: " + "; ".join(f"{name} {text}" for name, text in result.priors.items()),
        f"{method}: {length}, {verdict}; seed {result.seed}",
        "theta = N mu, for N gene copies; "
        + ("growth = g / mu; " if "growth" in result.parameters else "")
        + "root_height is in substitutions per site",
    ]
    if units:
        generation = f", {units.generation_time:g} years to a generation" if units.generation_time else ""
        lines.append(
            f"mu = {units.mutation_rate:g} per site and {units.time_unit}{generation}; "
            f"the rows after root_height are in gene copies and {units.time_unit}s"
        )
    return lines


def _summaries(result: Demography) -> dict[str, Summary]:
    return result.parameters | (result.real_units.parameters if result.real_units else {})


def _values(summary: Summary) -> tuple[float, ...]:
    return summary.mean, summary.median, *summary.hpd, summary.mcse, summary.ess, summary.rhat


def _rounded_rows(result: Demography) -> list[tuple[str, ...]]:
    rows = []
    for name, summary in _summaries(result).items():
        *estimates, error, ess, rhat = _values(summary)
        checks = ["NA"] * 3 if math.isnan(ess) else [_significant(error, 2), f"{ess:.0f}", f"{rhat:.3f}"]
        rows.append((name, *(_significant(value, 4) for value in estimates), *checks))
    return rows


def _significant(value: float, digits: int) -> str:
    """Without an exponent up to a billion, because sizes and ages are read as plain numbers."""
    return f"{float(f'{value:.{digits}g}'):.9g}"
