"""One run's analysis, for each kind of evidence."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coalkit.analyses.infer.choosing import Chosen
from coalkit.analyses.infer.estimate import Estimate
from coalkit.analyses.infer.graphs.estimating import estimate_from_frequencies, estimate_from_gene_trees
from coalkit.analyses.infer.graphs.finding import AUTOMATIC_POPULATIONS, FEWEST_BLOCKS
from coalkit.analyses.infer.maximum_likelihood import estimate_by_likelihood
from coalkit.analyses.infer.notes import idle_options, note_simplifications
from coalkit.analyses.infer.pairwise.method import estimate_pairwise, pairwise_dataset
from coalkit.analyses.infer.run import Run
from coalkit.counts import Count
from coalkit.data.checks.review import Review
from coalkit.data.loading import LoadedLoci
from coalkit.evidence.frequencies.evidence import FrequencyEvidence
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.evidence.gene_trees.prepare.dataset import prepare_dataset
from coalkit.evidence.gene_trees.summaries.quartets import quartet_frequencies

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Analysis:
    estimate: Estimate
    fields: dict[str, Any]
    """Of `Inference`: those that describe the data."""
    summary: dict[str, int]
    given_warnings: list[str]
    """Those that the user has seen already."""
    warnings: list[str]
    from_unrooted_trees: bool = False


def from_loci(loaded: LoadedLoci, run: Run) -> Analysis:
    warnings = idle_options(run.settings, len(loaded.names), len(run.populations), bool(loaded.haplotypes))
    run, outliers = run.for_units(len(loaded.names)), list[int]()
    settings, unrooted = run.settings, False
    if settings.method == "pairwise":
        dataset = pairwise_dataset(loaded, settings, run.seed)
        note_simplifications(dataset)
        estimate = estimate_pairwise(dataset, run.populations, run.outgroup, settings, run.seed, run.workers)
    else:
        dataset = prepare_dataset(loaded, run.seed, settings.max_haplotypes, settings.max_polytomy)
        note_simplifications(dataset)
        constraints = settings.constraints(run.outgroup)
        evidence = GeneTreeEvidence(
            dataset, constraints, run.seed, settings.keep_outliers, settings.correct_bias
        )
        unrooted = loaded.gene_trees is not None and bool(dataset.loci.unrooted.all())
        takes_graphs = loaded.gene_trees is not None and not settings.for_trees_only()
        estimator = estimate_from_gene_trees if takes_graphs else estimate_by_likelihood
        estimate, outliers = estimator(evidence, loaded.names, run, unrooted), evidence.outliers
    if loaded.gene_trees is not None and settings.method == "ml" and settings.bootstrap:
        estimate.quartets = quartet_frequencies(loaded.gene_trees, estimate.tree).frequency
        if dataset.has_errors:
            _reach_down_to_quartets(estimate)
    fields = {
        "evidence": "haplotypes" if loaded.haplotypes else "gene trees",
        "input_kind": loaded.kind.value,
        "num_loci": dataset.num_loci,
        "num_blocks": dataset.num_blocks,
        "locus_names": tuple(loaded.names),
        "bootstrap": settings.bootstrap,
        "outliers": tuple(loaded.names[locus] for locus in outliers),
    }
    if settings.method == "ml" and dataset.has_errors:
        estimate.summary[Count.TREES_WITH_ERRORS] = sum(
            each.log_odds is not None for each in dataset.gene_trees
        )
    summary = loaded.summary | dataset.summary | ({Count.OUTLIERS: len(outliers)} if outliers else {})
    return Analysis(estimate, fields, summary, loaded.warnings, warnings, unrooted)


def _reach_down_to_quartets(estimate: Estimate) -> None:
    """Errors shorten a branch, and discounting weak branches lengthens it, so its interval spans both."""
    tree, ends = estimate.tree, estimate.intervals
    if ends is None or estimate.quartets is None:
        return
    as_given = -np.log((1.5 * (1 - estimate.quartets[:-1, 0])).clip(1e-9))
    is_shorter = (as_given > 0) & (as_given < ends[:, 0]) & (tree.parent[:-1] != tree.root)
    ends[is_shorter, 0] = as_given[is_shorter]


def analyse(chosen: Chosen, run: Run) -> Analysis:
    """Gene flow is sought in allele frequencies, so where it is found they take the place of haplotypes."""
    if chosen.review is None:
        assert chosen.loci is not None
        return from_loci(chosen.loci, run)
    if chosen.loci is None:
        return _with_review(from_frequencies(chosen.review, run), chosen.review)
    flow = None
    if (
        run.settings.edges
        and len(run.populations) in AUTOMATIC_POPULATIONS
        and len(chosen.loci.names) >= FEWEST_BLOCKS
    ):
        flow = from_frequencies(chosen.review, replace(run, checkpoint=None), is_quiet=True)
        if flow.estimate.findings.get("admixture") and not chosen.must_use_loci:
            _log.info("Using allele frequencies after all, because they show gene flow.")
            return _with_review(flow, chosen.review)
    analysis = from_loci(chosen.loci, run)
    if flow is not None:
        _allow_for_flow(analysis, flow.estimate)
    return _with_review(analysis, chosen.review)


def _with_review(analysis: Analysis, review: Review) -> Analysis:
    return replace(
        analysis,
        fields=analysis.fields | {"samples": review.samples},
        summary=analysis.summary | review.account.counts,
        given_warnings=analysis.given_warnings + review.account.warnings,
    )


def _allow_for_flow(analysis: Analysis, flow: Estimate) -> None:
    """Where frequencies show admixture, a clade has no more support than it has in their major tree."""
    estimate = analysis.estimate
    if not (admixture := flow.findings.get("admixture")):
        estimate.findings["gene_flow"] = flow.findings.get("gene_flow")
        return
    admixed = "; ".join(", ".join(each.populations) for each in admixture)
    analysis.warnings.append(
        f"Allele frequencies show gene flow (into {admixed}), which this tree ignores, so clades that it "
        "could have made have no support. --evidence frequencies gives the graph."
    )
    if estimate.support is not None and flow.support is not None:
        clades = flow.tree.clades()
        most = dict(zip([*clades, *(clades[-1] ^ each for each in clades)], [*flow.support] * 2, strict=True))
        estimate.support = np.minimum(
            estimate.support, [most.get(clade, 0.0) for clade in estimate.tree.clades()]
        )
        estimate.support[-1] = 0.0


def from_frequencies(review: Review, run: Run, is_quiet: bool = False) -> Analysis:
    snps, account = review.snps, review.snps.genotypes.account
    evidence = FrequencyEvidence(snps, run.outgroup, run.seed, run.workers, review.has_biased_gaps)
    used = len(snps.samples) - (0 if snps.treatment is None else int(snps.treatment.is_left_out.sum()))
    if not is_quiet:
        _log.info(
            f"SNPs: {evidence.summary[Count.SNPS_USED]:,}, in {evidence.num_blocks:,} blocks. "
            f"Populations: {len(run.populations):,}. Samples: {used:,}."
        )
    warnings = idle_options(run.settings, evidence.num_blocks, len(run.populations), True)
    run = run.for_units(evidence.num_blocks)
    estimate = estimate_from_frequencies(evidence, run)
    if estimate.findings["lengths_are_relative"]:
        why = evidence.ascertainment or "no population has two copies of a SNP"
        warnings.append(f"Lengths are relative, not in coalescent units, and have no intervals: {why}.")
    fields = {
        "evidence": "frequencies",
        "input_kind": snps.genotypes.kind.value,
        "num_loci": snps.blocks.num_contigs if snps.blocks.are_loci else evidence.num_blocks,
        "num_blocks": evidence.num_blocks,
        "locus_names": tuple(evidence.block_names),
        "bootstrap": run.settings.bootstrap,
    }
    summary = dict(account.counts) | {what: count for what, count in evidence.summary.items() if count}
    summary |= {Count.SAMPLES_USED: used} if Count.SAMPLES_USED in summary else {}
    return Analysis(estimate, fields, summary, account.warnings, warnings)
