"""The TSV tables of a population tree."""

import itertools
from dataclasses import astuple, fields
from typing import Any

from coalkit.analyses.infer.result import Inference, Misfit
from coalkit.formats.tables.table import Table
from coalkit.models.branch import SupportParts, support_of
from coalkit.report.checks import check_tables
from coalkit.report.inference.text import describe_change


def inference_tables(result: Inference) -> dict[str, Table]:
    """Those that apply to the run, by file name."""
    tables = {"branches.tsv": _branches(result), "loci.tsv": _loci(result)}
    if claims := _support(result):
        header = ["claim", "populations", "support", *(field.name for field in fields(SupportParts))]
        tables["support.tsv"] = Table(header, claims)
    if result.best_trees:
        tables["best_trees.tsv"] = _best_trees(result)
    if result.candidates:
        tables["candidates.tsv"] = _candidates(result)
    if result.misfit is not None:
        tables["misfit.tsv"] = _misfit(result, result.misfit)
    if result.admixture:
        tables["admixture.tsv"] = _admixture(result)
    if (flow := result.gene_flow) is not None and flow.close_graphs:
        header = ["log_likelihood", "difference", "weight", "graph", "distance"]
        tables["graphs.tsv"] = _from_fields(header, list(map(vars, flow.close_graphs)))
    if flow is not None and flow.residuals:
        quartets = ((*each.populations, each.z) for each in flow.residuals)
        tables["residuals.tsv"] = Table([*(f"population_{place}" for place in "1234"), "z"], quartets)
    if result.stability:
        tables["stability.tsv"] = _stability(result)
    if result.distances is not None:
        rows = [(name, *row) for name, row in zip(result.populations, result.distances, strict=True)]
        tables["distances.tsv"] = Table(["population", *result.populations], rows)
    return tables | check_tables(result.samples, result.set_aside)


def _branches(result: Inference) -> Table:
    header = ["populations", "length", "low", "high", "support", "uncorrected_length", "note"]
    rows = [
        [",".join(row.populations), row.length, *row.interval, row.support, row.uncorrected_length, row.note]
        for row in result.branches
    ]
    if any(row.quartets for row in result.branches):
        header += ["q1", "q2", "q3"]
        for row, branch in zip(rows, result.branches, strict=True):
            row += branch.quartets or (None,) * 3
    if any(row.substitutions is not None for row in result.branches):
        header += ["substitutions", "substitutions_low", "substitutions_high"]
        for row, branch in zip(rows, result.branches, strict=True):
            row += (branch.substitutions, *branch.substitutions_interval)
    if numerals := result.clade_names.numerals:
        header.append("clade")
        for row, branch in zip(rows, result.branches, strict=True):
            row.append(numerals.get(frozenset(branch.populations)))
    return Table(header, rows)


def _support(result: Inference) -> list[tuple[str | float | None, ...]]:
    claims = [("clade", each.populations, each.support_parts) for each in result.branches]
    claims.append(("root", result.branches[-1].populations, result.root_support_parts))
    for each in result.admixture:
        claims.append(("admixed", each.populations, each.support_parts))
        claims.append(("sources", each.populations, each.direction_support_parts))
    return [(what, ",".join(who), support_of(parts), *astuple(parts)) for what, who, parts in claims if parts]


def _admixture(result: Inference) -> Table:
    groups = ["populations", "major_source", "minor_source"]
    rows = [
        vars(each)
        | {name: ",".join(getattr(each, name)) for name in groups}
        | dict(zip(("low", "high"), each.interval, strict=True))
        for each in result.admixture
    ]
    return _from_fields([*groups, "proportion", "low", "high", "support", "direction_support", "note"], rows)


def _stability(result: Inference) -> Table:
    rows = [vars(each) | {"populations": ",".join(each.populations)} for each in result.stability]
    return _from_fields(["claim", "populations", "part", "rest", "chance", "proportion"], rows)


def _loci(result: Inference) -> Table:
    columns: dict[str, tuple[str | float | None, ...]] = {"locus": result.locus_names}
    if result.locus_log_likelihoods:
        columns["log_likelihood"] = result.locus_log_likelihoods
    favoured: dict[str, int] = {}
    for number, candidate in enumerate(result.candidates, 1):
        columns[f"candidate_{number}"] = candidate.locus_log_likelihoods
        favoured |= dict.fromkeys(candidate.favoured_by, number)
    if result.candidates:
        columns["favours"] = tuple(map(favoured.get, result.locus_names))
    return Table(list(columns), zip(*columns.values(), strict=True))


def _from_fields(header: list[str], rows: list[dict[str, Any]]) -> Table:
    return Table(header, ([row[column] for column in header] for row in rows))


def _best_trees(result: Inference) -> Table:
    rows = [
        vars(each)
        | {
            "rank": rank,
            "change": describe_change(each.tree, result.tree, result.clade_names) if rank > 1 else None,
        }
        for rank, each in enumerate(result.best_trees, 1)
    ]
    header = ["rank", "log_likelihood", "difference", "standard_error", "change", "tree"]
    return _from_fields([*header, "difference_without_outliers"], rows)


def _candidates(result: Inference) -> Table:
    rows = [
        vars(each) | {"candidate": number, "loci_in_favour": len(each.favoured_by)}
        for number, each in enumerate(result.candidates, 1)
    ]
    header = ["candidate", "log_likelihood", "standard_error", "difference", "p_value", "loci_in_favour"]
    return _from_fields([*header, "tree", "difference_without_outliers"], rows)


def _misfit(result: Inference, misfit: Misfit) -> Table:
    rows = [
        (one, other, misfit.z[row, column], "yes" if abs(misfit.z[row, column]) > misfit.threshold else "no")
        for (row, one), (column, other) in itertools.combinations(enumerate(result.populations), 2)
    ]
    return Table(["population_1", "population_2", "z", "past_threshold"], rows)
