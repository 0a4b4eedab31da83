"""Study-design results in words and tables, for the terminal and for pages."""

from collections.abc import Sequence
from typing import NamedTuple

from coalkit.analyses.design.accuracy import AncestorAccuracy
from coalkit.analyses.design.branches import BranchRanking
from coalkit.analyses.design.parsimony_outcome import MAX_SITES
from coalkit.analyses.design.quartet import TREES, QuartetDesign
from coalkit.analyses.design.scorer import Accuracy
from coalkit.analyses.design.select import Selection
from coalkit.formats.tables.table import aligned_lines


class DesignSummary(NamedTuple):
    sentences: list[str]
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def as_text(self) -> str:
        lines = map(str.rstrip, aligned_lines([self.header, *self.rows], len(self.header)))
        return "\n".join([*self.sentences, "", *lines])


def quartet_summary(quartet: QuartetDesign) -> DesignSummary:
    sentences = []
    if quartet.outcome is not None and quartet.target is None:
        sentences.append(
            f"With {quartet.sites:,} sites, parsimony finds the true tree {TREES[0]} "
            f"with chance {quartet.outcome.correct:.6f}."
        )
    elif quartet.outcome is not None:
        sentences.append(
            f"Parsimony needs {quartet.sites:,} sites to find the true tree {TREES[0]} "
            f"with chance {quartet.target}."
        )
    elif quartet.consistent:
        sentences.append(f"Parsimony needs over {MAX_SITES:,} sites to reach a chance of {quartet.target}.")
    if TREES[0] not in quartet.favoured:
        sentences.append(
            f"More data will not help: parsimony tends to the wrong tree {' or '.join(quartet.favoured)} "
            "(the Felsenstein zone)."
        )
    elif not quartet.consistent:
        sentences.append(f"More data will not help: sites support {' and '.join(quartet.favoured)} equally.")
    rows = [
        [f"support for {tree}", f"{share:.8f}"] for tree, share in zip(TREES, quartet.support, strict=True)
    ]
    if quartet.outcome is not None:
        rows += [[name, f"{chance:.6f}"] for name, chance in quartet.outcome._asdict().items()]
    return DesignSummary(sentences, ["quantity", "chance"], rows)


def branches_summary(ranking: BranchRanking) -> DesignSummary:
    rows = []
    for rank, branch in enumerate(ranking.branches, 1):
        quartet, (a, b, c, d) = branch.quartet, branch.taxa
        if quartet.target is None and quartet.outcome is not None:
            answer = f"{quartet.outcome.correct:.6f}"
        elif quartet.sites:
            answer = f"{quartet.sites:,}"
        else:
            answer = f">{MAX_SITES:,}" if quartet.consistent else "never"
        favoured = "true tree" if quartet.consistent else " or ".join(quartet.favoured)
        rows.append([str(rank), f"{quartet.middle:.4g}", answer, favoured, f"{a},{b} | {c},{d}"])
    any_quartet = ranking.branches[0].quartet
    hopeless = sum(not branch.quartet.consistent for branch in ranking.branches)
    sentences = [f"Inner branches, weakest first. Lengths are read as {any_quartet.model.unit}."]
    if hopeless:
        sentences.append(f"More data will not help parsimony with {hopeless} of the {len(rows)}.")
    asked = "correct" if any_quartet.target is None else f"sites for {any_quartet.target}"
    return DesignSummary(sentences, ["rank", "length", asked, "favoured", "A,B | C,D"], rows)


def accuracy_summary(result: AncestorAccuracy) -> DesignSummary:
    taxa = len(result.tree.leaf_names())
    sentence = (
        f"The chance of recovering the ancestor's state at a site ({result.states} states, {taxa:,} taxa):"
    )
    rows = [[method, f"{value.accuracy:.6f}", _error(value)] for method, value in result.methods.items()]
    return DesignSummary([sentence], ["method", "accuracy", "error"], rows)


def selection_summary(selection: Selection) -> DesignSummary:
    chosen, everything = selection.chosen, selection.all_taxa
    candidates = len(selection.tree.leaf_names())
    sentences = [
        f"These {len(chosen.taxa)} of {candidates:,} genomes give a {selection.method} accuracy of "
        f"{chosen.measured.accuracy:.6f} ({selection.states} states; {_error(chosen.measured)}).",
        "The set is proved optimal." if chosen.optimal else "The set is not proved optimal.",
        f"All {candidates:,} give {everything.accuracy:.6f} ({_error(everything)}).",
    ]
    if (fewer := selection.fewer) is not None:
        sentences.append(
            f"Fewer genomes do better: {len(fewer.taxa)} can give {fewer.measured.accuracy:.6f} "
            f"({', '.join(fewer.taxa)})."
        )
    rows = [[name, "included" if name in selection.included else "chosen"] for name in chosen.taxa]
    return DesignSummary(sentences, ["genome", "status"], rows)


def _error(value: Accuracy) -> str:
    if value.error_kind == "exact":
        return "exact"
    return f"{'within' if value.error_kind == 'bound' else 'standard error'} {value.error:.1e}"
