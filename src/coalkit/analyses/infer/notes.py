"""What `infer` tells the user beside its result."""

import math
from collections import defaultdict

from coalkit.analyses.infer.assessment.misfit import can_check
from coalkit.analyses.infer.result import GeneFlow, Inference, StabilityTest
from coalkit.analyses.infer.settings import Settings
from coalkit.data.options import InputOptions
from coalkit.models.branch import FAINT_SUPPORT, SURE_SUPPORT, WEAK_SUPPORT, Admixture, format_support
from coalkit.models.clade_names import CladeNames, listed

_SISTERS = "Flow between sisters is invisible here; coalkit date tests for it in genotypes."


def idle_options(settings: Settings, options: InputOptions, result: Inference) -> list[str]:
    """A warning for each option that was given and had no effect on this run."""
    pairwise, alone = settings.method == "pairwise", result.num_blocks == 1
    by_frequency, by_gene_trees = result.evidence == "frequencies", result.evidence == "gene trees"
    checks = settings.check_fit and (pairwise or alone or not can_check(len(result.populations)))
    for_gene_trees = "it is for gene trees and haplotypes"
    cases = {
        "--best-trees": (pairwise and settings.best_trees != Settings.best_trees, "it needs --method ml"),
        "--keep-outliers": (
            (pairwise or by_frequency) and settings.keep_outliers,
            "this method keeps every locus",
        ),
        "--check-fit": (checks, "it needs --method ml, several loci, and 4 to 200 populations"),
        "--bootstrap": (alone and settings.bootstrap not in (0, Settings.bootstrap), "there is one locus"),
        "--unadmixed": (settings.unadmixed and not settings.edges, "no edges are sought"),
        "--admixture auto": (
            settings.admixture == "auto" and by_gene_trees and settings.for_trees_only(),
            "other options need a plain tree",
        ),
        "--skip-checks": (settings.skip_checks and by_gene_trees, "it is for genotypes"),
        "--no-correct-bias": (
            not settings.correct_bias and result.evidence != "haplotypes",
            "it is for haplotypes",
        ),
        "--ancestral": (
            options.ancestral != "auto" and result.evidence != "haplotypes",
            "it is for haplotypes",
        ),
        "--ancestral-sample": (
            options.ancestral_sample and result.evidence != "haplotypes",
            "it is for haplotypes, and here only leaves that sample out",
        ),
        "--max-haplotypes": (settings.max_haplotypes and by_frequency, for_gene_trees),
        "--max-polytomy": (settings.max_polytomy and by_frequency, for_gene_trees),
    }
    return [f"{flag} has no effect: {why}." for flag, (is_idle, why) in cases.items() if is_idle]


def flow_sentences(result: Inference) -> list[str]:
    """Who is admixed, from whom and by how much; or what could have been missed."""
    if not result.admixture:
        return [
            f"No gene flow is clearly supported. {_reach(result.gene_flow, result.tip_nouns[1])} {_SISTERS}"
        ]
    described = [each for each in result.admixture if not each.is_faint]
    described.sort(key=lambda each: -(each.support or 0))
    sentences = [_edge_sentence(each, result) for each in described]
    if not described:
        is_needed = not result.plan.edges_are_fixed
        unplaced = "A tree does not fit, but the data do not tell where the gene flow was."
        sentences.append(unplaced if is_needed else "No gene flow is clearly supported.")
    if num_faint := len(result.admixture) - len(described):
        edges = "One edge of the graph has" if num_faint == 1 else f"{num_faint} edges of the graph have"
        sentences.append(f"{edges} almost no support (under {FAINT_SUPPORT}), and should not be interpreted.")
    return sentences


def _reach(flow: GeneFlow | None, tips: str) -> str:
    if flow is None or flow.detectable_share is None:
        return f"These data are too few to show even a large pulse between most pairs of {tips}."
    return (
        f"A pulse of about {100 * flow.detectable_share:.2g}% between a typical pair of {tips} would "
        "probably have shown, but a smaller one may not."
    )


def _edge_sentence(edge: Admixture, result: Inference) -> str:
    is_firm = edge.interval[0] != 0 if edge.support is None else edge.support >= WEAK_SUPPORT
    names, (low, high) = result.clade_names, edge.interval
    who = names.ancestor(edge.populations)
    sentence = who if len(edge.populations) == 1 else who.replace("the", "The", 1)
    sentence += f" {'is' if is_firm else 'may be'} admixed: "
    if edge.has_proportion:
        sentence += f"{edge.proportion:.0%}" + ("" if low is None else f" ({low:.0%} to {high:.0%})")
    else:
        sentence += "part"
    sentence += f" from beside {names.of(result.beside(edge, edge.minor_source))}"
    sentence += f", and the rest from beside {names.of(result.beside(edge, edge.major_source))}"
    if edge.support is not None and edge.direction_support is not None:
        sentence += f" (support {format_support(edge.support)}"
        sentence += f", and {format_support(edge.direction_support)} for these sources)"
    return sentence + (f"; {edge.note}." if edge.note else ".")


def _claim(test: StabilityTest, names: CladeNames) -> str:
    if test.claim == "edge":
        return f"the edge into {names.ancestor(test.populations)}"
    return "the root" if test.claim == "root" else f"the branch to {names.of(test.populations)}"


def carried_claim(test: StabilityTest, result: Inference) -> str:
    # The numerals of a first fit are in no figure.
    return f"A first fit had {_claim(test, CladeNames(result.tree, ()))}, which {test.rest} contradict"


def stability_sentences(result: Inference) -> list[str]:
    """What each edge and the root rest on."""
    by_claim = defaultdict(list)
    described = {each.populations for each in result.admixture if not each.is_faint}
    for test in result.stability:
        if test.claim != "edge" or test.populations in described:
            by_claim[_claim(test, result.clade_names)].append(test)
    sentences = []
    for claim, tests in by_claim.items():
        holding = [f"in {_rest(each)}" for each in tests if each.chance <= 1 - SURE_SUPPORT]
        clauses = [f"holds {listed(holding)}"] if holding else []
        for each in (each for each in tests if each.chance > 1 - SURE_SUPPORT):
            clauses.append(f"may rest on {each.part} alone, since {_rest(each)} do not bear it out")
        sentences.append(f"{claim[0].upper()}{claim[1:]} {'; it '.join(clauses)}.")
    return sentences


def _rest(test: StabilityTest) -> str:
    return test.rest if test.proportion is None else f"{test.rest} ({test.proportion:.0%})"


def _flow_warnings(flow: GeneFlow) -> list[str]:
    warnings = []
    if flow.is_at_limit:
        warnings.append(
            "The search stopped at its default limit on admixture edges, so there may be more. Fewer "
            "populations (--only) give a surer graph, and --admixture N fits N edges."
        )
    if flow.residuals and flow.residuals[0].z > (flow.residual_threshold or math.inf) and flow.close_graphs:
        a, b, c, d = flow.residuals[0].populations
        warnings.append(
            f"The graph does not explain all of the data: f4({a},{b};{c},{d}) is {flow.residuals[0].z:.1f} "
            "standard errors above its fitted value."
        )
    return warnings


def likely_causes(result: Inference) -> str:
    return "Gene flow" if result.evidence == "frequencies" else "Gene flow or errors in the gene trees"


def result_warnings(result: Inference, from_unrooted_trees: bool) -> list[str]:
    warnings, root_support = [], result.root_support
    if result.root == "unidentified":
        warnings.append(
            "The data cannot tell where the root is, so read the tree as unrooted, or give --outgroup."
        )
    elif result.root == "estimated" and root_support is not None and root_support < WEAK_SUPPORT:
        warnings.append(
            f"The root is uncertain (support {root_support:.2f}). If you know an outgroup, give --outgroup."
        )
    elif result.root == "estimated" and from_unrooted_trees:
        warnings.append(
            "The gene trees are unrooted, so errors in them can misplace the root, whatever its "
            "support. If you know an outgroup, give --outgroup."
        )
    if result.outliers:
        warnings.append(
            "Loci left out of the fit, because they break far more firm splits than the coalescent allows: "
            f"{len(result.outliers)}, such as {result.outliers[0]}. Check them for paralogues or "
            "mislabelled samples; --keep-outliers fits them too."
        )
    if result.gene_flow is not None:
        warnings += _flow_warnings(result.gene_flow)
    if result.misfit is not None and result.misfit.pairs and not result.admixture:
        worst = result.misfit.pairs[0]
        how = "closer" if worst.z > 0 else "further apart"
        warnings.append(
            f"The tree does not explain all of the data, and {result.misfit.worst_populations[0]} least of "
            "all: "
            f"{' and '.join(worst.populations)} are {how} than it predicts (z = {worst.z:.1f}). "
            f"{likely_causes(result)} can do that."
        )
    return warnings
