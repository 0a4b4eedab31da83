"""What `infer` tells the user beside its result."""

import logging
from collections import Counter

from coalkit.data.counts import Count
from coalkit.data.loading import LoadedLoci
from coalkit.evidence.gene_trees.dataset import Dataset
from coalkit.inference.assessment.misfit import CHECKED_POPULATIONS
from coalkit.inference.estimate import Estimate
from coalkit.inference.result import Inference
from coalkit.inference.settings import Settings
from coalkit.models.branch import WEAK_SUPPORT

_log = logging.getLogger(__name__)


def idle_options(settings: Settings, loaded: LoadedLoci) -> list[str]:
    """A warning for each option that was given and can have no effect on this run."""
    pairwise, alone = settings.method == "pairwise", len(loaded.names) == 1
    checked = f"it takes {CHECKED_POPULATIONS[0]} to {CHECKED_POPULATIONS[-1]} populations"
    cases = (
        ("best_trees", "--best-trees", pairwise, "the pairwise method compares no trees"),
        ("keep_outliers", "--keep-outliers", pairwise, "the pairwise method keeps every locus"),
        ("check_fit", "--check-fit", pairwise and settings.check_fit, "the check needs --method ml"),
        ("check_fit", "--check-fit", alone and settings.check_fit, "there is only one locus"),
        (
            "check_fit",
            "--check-fit",
            settings.check_fit and len(loaded.populations) not in CHECKED_POPULATIONS,
            checked,
        ),
        ("bootstrap", "--bootstrap", alone and settings.bootstrap, "one locus cannot be resampled"),
        (
            "correct_bias",
            "--no-correct-bias",
            loaded.haplotypes is None,
            "only lengths from haplotypes are corrected",
        ),
    )
    idle = {flag: why for name, flag, applies, why in cases if applies and name in settings.given()}
    return [f"{flag} has no effect: {why}." for flag, why in idle.items()]


def note_simplifications(dataset: Dataset) -> None:
    summary = dataset.summary
    if Count.SUBSAMPLE_SIZE in summary:
        _log.info(
            f"Each locus gives {dataset.trees_per_locus} gene trees, each from up to "
            f"{summary[Count.SUBSAMPLE_SIZE]} haplotypes of a population, drawn at random (--max-haplotypes)."
        )
    if Count.DISSOLVED in summary:
        _log.info(
            f"Dissolved {summary[Count.DISSOLVED]:,} of {dataset.resolved_edges:,} gene tree clades, the "
            f"smallest in large polytomies (--max-polytomy)."
        )


def note_unknown_lengths(estimate: Estimate) -> None:
    reasons = Counter(estimate.unknown.values())
    if reasons:
        listed = "; ".join(f"{count} where {reason}" for reason, count in reasons.items())
        _log.info(f"Lengths that the data cannot tell are left out: {listed}.")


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
    if result.misfit is not None and result.misfit.pairs:
        worst = result.misfit.pairs[0]
        how = "closer" if worst.z > 0 else "further apart"
        warnings.append(
            f"The tree does not explain all of the data: {' and '.join(worst.populations)} are {how} than it "
            f"predicts (z = {worst.z:.1f}). Gene flow or errors in the gene trees can do that."
        )
    return warnings
