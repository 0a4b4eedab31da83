"""The answer in plain sentences, with which the report opens."""

from coalkit.analyses.infer.notes import flow_sentences, stability_sentences
from coalkit.analyses.infer.result import Inference
from coalkit.analyses.wording import set_aside_sentence
from coalkit.models.branch import WEAK_SUPPORT, Branch, format_support
from coalkit.models.clade_names import MOST_SPELT_OUT
from coalkit.models.sample import lumped_labels
from coalkit.report.checks import left_out_rows
from coalkit.report.inference.text import count_of


def summary_points(result: Inference) -> list[tuple[str, str]]:
    """Each is a heading and its sentences."""
    points = [("Labels", sentence) for sentence in lumped_labels(result.samples)]
    points += [("The major tree" if result.admixture else "The tree", _tree(result))]
    if result.gene_flow is not None:
        points += [("Gene flow", sentence) for sentence in flow_sentences(result)]
    points += [("Stability", sentence) for sentence in stability_sentences(result)]
    points.append(("Uncertain", _uncertain(result)))
    if result.set_aside:
        points.append(("Set aside", set_aside_sentence(result.set_aside)))
    return [*points, ("Left out", _left_out(result))]


def _tree(result: Inference) -> str:
    if len(result.populations) == 2:
        return f"{' and '.join(result.populations)} split from one ancestor."
    smaller = result.clade_names.of(result.first_to_part())
    first = f"The first split parts {smaller} from the other {result.tip_nouns[1]}"
    sentence = {
        "unidentified": "The data do not place the root, so the tree is to be read as unrooted.",
        "outgroup": f"It is rooted on the outgroup, {smaller}.",
        "given": f"{first}, as given.",
        "estimated": f"{first}{_support(result.root_support)}.",
    }[result.root]
    major = sorted(result.major_clades(), key=lambda each: result.clade_names.place(each.populations))
    if not major:
        return sentence
    opening = "Its major clades are" if len(major) > 1 else "Its one major clade is"
    return f"{sentence} {opening} {'; '.join(_major_clade(each, result) for each in major)}."


def _major_clade(branch: Branch, result: Inference) -> str:
    name, count = result.clade_names.of(branch.populations), len(branch.populations)
    if count > MOST_SPELT_OUT:
        name += (
            f", with {count:,} {result.tip_nouns[1]} such as {result.clade_names.span(branch.populations)}"
        )
    return name + _support(branch.support)


def _support(support: float | None) -> str:
    return "" if support is None else f" (support {format_support(support)})"


def _uncertain(result: Inference) -> str:
    tested = [each.support for each in result.branches if each.support is not None]
    num_weak, weakest = sum(each < WEAK_SUPPORT for each in tested), result.weakest_clades()
    if not result.bootstrap:
        sentences = ["No support values or intervals were computed."]
    elif num_weak:
        named = "; ".join(
            result.clade_names.of(each.populations) + _support(each.support) for each in weakest
        )
        sentences = [
            f"Support is under {WEAK_SUPPORT} for {num_weak:,} of {count_of(len(tested), 'clade', 'clades')}"
            + (f". The weakest are: {named}." if num_weak > len(weakest) else f": {named}.")
        ]
    else:
        sentences = [
            f"Every clade has support of {WEAK_SUPPORT} or more." if tested else "No clade was tested."
        ]
    if result.gene_flow is not None and (others := result.gene_flow.num_close_graphs - 1) > 0:
        sentences.append(f"{count_of(others, 'other graph fits', 'other graphs fit')} about as well.")
    if result.lengths_are_relative:
        sentences.append("Lengths are only relative.")
    return " ".join(sentences)


def _left_out(result: Inference) -> str:
    rows = left_out_rows(result.summary) + [("loci", "outliers", len(result.outliers))] * bool(
        result.outliers
    )
    listed = "; ".join(f"{what}: {count:,} ({why})" for what, why, count in rows)
    return f"{listed[:1].upper()}{listed[1:]}." if rows else "Nothing."
