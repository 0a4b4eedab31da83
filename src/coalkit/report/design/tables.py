"""The table of each study design."""

import functools

from coalkit.analyses.design.accuracy import AncestorAccuracy
from coalkit.analyses.design.branches import BranchRanking
from coalkit.analyses.design.parsimony_outcome import ParsimonyOutcome
from coalkit.analyses.design.quartet import QuartetDesign
from coalkit.analyses.design.scorer import Accuracy
from coalkit.analyses.design.select import Selection
from coalkit.formats.tables.table import Table


@functools.singledispatch
def design_tables(result: object) -> dict[str, Table]:
    raise TypeError(f"{type(result).__name__} is not a result of coalkit's")


@design_tables.register
def _curves(quartet: QuartetDesign) -> dict[str, Table]:
    curves = quartet.curves().items()
    rows = ((varied, point.value, *point.outcome) for varied, points in curves for point in points)
    return {"curves.tsv": Table(["varied", "value", *ParsimonyOutcome._fields], rows)}


@design_tables.register
def _branches(ranking: BranchRanking) -> dict[str, Table]:
    header = ["rank", *"ABCD", *(f"length_{leaf}" for leaf in "ABCD"), "middle", "sites", "favoured"]
    rows = []
    for rank, branch in enumerate(ranking.branches, 1):
        quartet = branch.quartet
        design = (*quartet.leaves, quartet.middle, quartet.sites, " ".join(quartet.favoured))
        chances = quartet.outcome or [None] * len(ParsimonyOutcome._fields)
        rows.append((rank, *branch.taxa, *design, *chances))
    return {"branches.tsv": Table([*header, *ParsimonyOutcome._fields], rows)}


@design_tables.register
def _methods(result: AncestorAccuracy) -> dict[str, Table]:
    rows = ((method, *accuracy) for method, accuracy in result.methods.items())
    return {"accuracy.tsv": Table(["method", *Accuracy._fields], rows)}


@design_tables.register
def _sizes(selection: Selection) -> dict[str, Table]:
    rows = (
        (len(choice.taxa), *choice.measured, "yes" if choice.optimal else "no", ",".join(choice.taxa))
        for choice in selection.by_size
    )
    return {"accuracy.tsv": Table(["k", *Accuracy._fields, "optimal", "taxa"], rows)}
