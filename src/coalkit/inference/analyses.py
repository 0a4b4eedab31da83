"""One run's analysis, for each kind of evidence."""

import logging
from dataclasses import dataclass
from typing import Any

from coalkit.counts import Count
from coalkit.data.genotypes.snp_data import SnpData
from coalkit.data.loading import LoadedLoci
from coalkit.evidence.frequencies.evidence import FrequencyEvidence
from coalkit.evidence.gene_trees.dataset import prepare_dataset
from coalkit.evidence.gene_trees.evidence import GeneTreeEvidence
from coalkit.inference.estimate import Estimate
from coalkit.inference.maximum_likelihood import estimate_by_likelihood
from coalkit.inference.notes import idle_options, note_simplifications
from coalkit.inference.pairwise.method import estimate_pairwise, pairwise_dataset
from coalkit.inference.run import Run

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
    settings = run.settings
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
        estimate, outliers = estimate_by_likelihood(evidence, loaded.names, run), evidence.outliers
    fields = {
        "evidence": "haplotypes" if loaded.haplotypes else "gene trees",
        "input_kind": loaded.kind.value,
        "num_loci": dataset.num_loci,
        "num_blocks": dataset.num_blocks,
        "locus_names": tuple(loaded.names),
        "bootstrap": settings.bootstrap,
        "outliers": tuple(loaded.names[locus] for locus in outliers),
    }
    summary = loaded.summary | dataset.summary | ({Count.OUTLIERS: len(outliers)} if outliers else {})
    unrooted = settings.method == "ml" and loaded.gene_trees is not None and bool(dataset.loci.unrooted.all())
    return Analysis(estimate, fields, summary, loaded.warnings, warnings, unrooted)


def from_frequencies(snps: SnpData, run: Run) -> Analysis:
    evidence, account = FrequencyEvidence(snps, run.outgroup, run.seed, run.workers), snps.genotypes.account
    _log.info(
        f"SNPs: {evidence.summary[Count.SNPS_USED]:,}, in {evidence.num_blocks:,} blocks. "
        f"Populations: {len(run.populations):,}. Samples: {len(snps.samples):,}."
    )
    warnings = idle_options(run.settings, evidence.num_blocks, len(run.populations), True)
    run = run.for_units(evidence.num_blocks)
    estimate = estimate_by_likelihood(evidence, evidence.block_names, run)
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
    return Analysis(estimate, fields, summary, account.warnings, warnings)
