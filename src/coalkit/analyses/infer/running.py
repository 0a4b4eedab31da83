"""Reads the input of `infer`, and carries out its plan."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from coalkit.analyses.infer.assessment.gene_flow import describe_screen, left_by_flow
from coalkit.analyses.infer.describing import describe
from coalkit.analyses.infer.facts import GenotypeFacts
from coalkit.analyses.infer.finding import find_model
from coalkit.analyses.infer.maximum_likelihood import assess
from coalkit.analyses.infer.notes import carried_claim
from coalkit.analyses.infer.observations import Observations, observe_frequencies, observe_loci
from coalkit.analyses.infer.pairwise.method import estimate_pairwise, pairwise_dataset
from coalkit.analyses.infer.plan import check_wishes
from coalkit.analyses.infer.result import Inference, Plan
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.graphs.growth import EdgeLimit
from coalkit.analyses.infer.settings import Settings
from coalkit.analyses.populations.unlabelled import refuse_without_panel
from coalkit.data.genotypes.genotypes import Genotypes
from coalkit.data.genotypes.links import placed_genotypes
from coalkit.data.genotypes.parts import BY_FREQUENCY, Part
from coalkit.data.genotypes.reading import read_genotypes
from coalkit.data.haplotypes.reading import comment_on_loci
from coalkit.data.inputs import Paths
from coalkit.data.loading import inspect_sources
from coalkit.data.loci import LoadedLoci
from coalkit.data.options import InputOptions
from coalkit.data.trees.likelihood_trees import likelihood_gene_trees, protein_gene_trees
from coalkit.data.trees.links import placed_gene_trees
from coalkit.data.trees.loading import load_gene_trees
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.evidence.gene_trees.prepare.dataset import prepare_dataset
from coalkit.formats.alignments.alignment import ProteinError
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import Workers
from coalkit.statistics.stability import CARRIED

_log = logging.getLogger(__name__)


def read_input(
    inputs: Paths | Sequence[Tree] | LoadedLoci, options: InputOptions, settings: Settings, workers: Workers
) -> Genotypes | LoadedLoci:
    """Genotypes or gene trees, without the populations that they do not place."""
    if isinstance(inputs, LoadedLoci):
        if inputs.genotypes is None:
            check_wishes(inputs.kind, settings, options)
            return placed_gene_trees(inputs)
        check_wishes(inputs.kind, settings, inputs.genotypes.options)
        return placed_genotypes(inputs.genotypes)
    sources, kind = inspect_sources(inputs, options)
    phase = check_wishes(kind, settings, options)
    if kind.holds_trees:
        return placed_gene_trees(load_gene_trees(sources, kind, options))
    files = [each for each in sources if not isinstance(each, Tree)]
    try:
        genotypes = read_genotypes(files, kind, options, workers, phase, keeps_possible=True)
        if settings.tree is None and settings.start is None:
            refuse_without_panel(genotypes)
        return placed_genotypes(genotypes)
    except ProteinError:
        if settings.evidence not in ("auto", "gene-trees"):
            raise
    _log.info("Using maximum-likelihood gene trees, because the sequences are proteins.")
    return placed_gene_trees(protein_gene_trees(files, options, workers))


def run_plan(plan: Plan, data: GenotypeFacts | LoadedLoci, run: Run) -> tuple[Inference, Observations]:
    limit = EdgeLimit(plan.most_edges, plan.edges_are_fixed)
    if isinstance(data, LoadedLoci):
        _note_plan(plan, run)
        return _from_loci(data, None, plan, run)
    name = {"gene trees": "maximum-likelihood gene trees", "frequencies": "allele frequencies"}
    if run.settings.evidence == "auto":
        _log.info(f"Using {name.get(plan.evidence, plan.evidence)}, because {plan.evidence_reason}.")
    _note_plan(plan, run)
    if plan.evidence == "gene trees":
        return _from_loci(likelihood_gene_trees(data.genotypes, run.workers), None, plan, run)
    if plan.evidence == "haplotypes":
        comment_on_loci(run.populations, data.haplotypes.haplotypes or [], data.haplotypes.account)
        return _from_loci(data.haplotypes, data, plan, run)
    return _from_frequencies(data, plan, limit)


def _from_frequencies(facts: GenotypeFacts, plan: Plan, limit: EdgeLimit) -> tuple[Inference, Observations]:
    """Where one part of the SNPs carries a claim, it is set aside and all is fitted again."""
    while True:
        observed = observe_frequencies(facts.frequencies, facts.review, facts.run)
        result = assess(
            facts.fit_frequencies(limit), observed, plan, facts.run.for_blocks(observed.num_blocks)
        )
        # Rare alleles are the dearest to lose, and the other parts hold many of them.
        carried = [each for each in result.stability if each.chance > CARRIED]
        if not carried:
            return result, observed
        worst = min(carried, key=lambda each: (each.part in BY_FREQUENCY, each.part == Part.RARE))
        facts = facts.without(Part(worst.part), carried_claim(worst, result))


def _note_plan(plan: Plan, run: Run) -> None:
    """Say if the default could not look for gene flow where it might have shown."""
    is_wanted = (
        run.settings.edges == "auto" and not run.settings.for_trees_only() and len(run.populations) > 3
    )
    if is_wanted and plan.edges_are_fixed and plan.evidence != "haplotypes":
        _log.info(
            f"Gene flow was not looked for, because {plan.model_reason}. Choose populations with --only, "
            "or fit N edges with --admixture N."
        )


def _from_loci(
    loaded: LoadedLoci, facts: GenotypeFacts | None, plan: Plan, run: Run
) -> tuple[Inference, Observations]:
    """`facts` are of the genotypes, if the loci are their haplotypes."""
    run = run.for_blocks(loaded.num_independent)
    settings = run.settings
    review, flow = (None, None) if facts is None else (facts.review, facts.flow_in_frequencies)
    if plan.search == "pairwise":
        dataset = pairwise_dataset(loaded, settings, run.seed)
        observed = observe_loci(loaded, dataset, review, [])
        estimate, distances = estimate_pairwise(dataset, observed.account, run)
        left = left_by_flow(estimate.parameters.model, None, flow, run, observed.account)
        result = describe(estimate, left, observed, plan, run)
        return replace(result, distances=distances, gene_flow=describe_screen(flow, run)), observed
    dataset = prepare_dataset(loaded, run.seed, settings.max_haplotypes, settings.max_polytomy)
    constraints = settings.constraints(run.outgroup)
    evidence = GeneTreeEvidence(dataset, constraints, run.seed, settings.keep_outliers, settings.correct_bias)
    observed = observe_loci(loaded, dataset, review, evidence.outliers)
    outcome = find_model(evidence, EdgeLimit(plan.most_edges, plan.edges_are_fixed), run)
    return assess(outcome, observed, plan, run, flow), observed
