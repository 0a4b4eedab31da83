"""Puts names, intervals and support on what any method has estimated."""

import math
from dataclasses import dataclass, replace

import numpy as np

from coalkit.analyses.infer.assessment.support import Shares, length_intervals, support_parts
from coalkit.analyses.infer.drawn import RootBasis
from coalkit.analyses.infer.observations import Observations
from coalkit.analyses.infer.result import Inference, Plan
from coalkit.analyses.infer.run import Run
from coalkit.arrays import Floats
from coalkit.evidence.gene_trees.summaries.quartets import quartet_frequencies
from coalkit.evidence.interface import Parameters, Unknown
from coalkit.models.branch import Branch, SupportParts, support_of
from coalkit.models.constraints import SHORTEST
from coalkit.models.gene_tree import GeneTree
from coalkit.models.population_tree import PopulationTree, to_named
from coalkit.statistics.significance import errors_at_95


@dataclass(frozen=True, eq=False)
class Estimate:
    parameters: Parameters
    root: RootBasis
    has_root: bool
    """Whether the data tell the root. If not, support is for splits."""
    shares: Shares | None
    """None if the clades were not tested."""
    stability: Floats | None = None
    """That part of each node's support."""


def describe(
    estimate: Estimate, left_by_flow: Floats | None, observed: Observations, plan: Plan, run: Run
) -> Inference:
    parameters, settings = estimate.parameters, run.settings
    tree = parameters.model.major_tree().with_lengths(parameters.length)
    quartets = np.full((len(tree.parent), 3), np.nan)
    if observed.gene_trees is not None and settings.method == "ml" and settings.bootstrap:
        quartets = quartet_frequencies(observed.gene_trees, tree).frequency
    ends, drop = _intervals(estimate, tree, quartets, observed, run)
    parts = _tested(estimate, tree, drop, left_by_flow)
    branches = _branches(parameters, tree, ends, parts, quartets, run)
    if observed.gene_trees is not None:
        branches = _with_substitutions(branches, tree, observed.gene_trees, run)
    length = np.array([math.nan if each.length is None else each.length for each in branches] + [math.inf])
    labels = [
        "" if each.support is None else f"{each.support:.3g}" for each in branches[tree.num_populations :]
    ]
    at_root = list(tree.children()[tree.root])
    is_sum_known = all(
        parameters.unknown.get(each, Unknown.ONLY_THE_SUM) == Unknown.ONLY_THE_SUM for each in at_root
    )
    return Inference(
        tree=to_named(tree.with_lengths(length), run.populations, [*labels, ""]),
        evidence=plan.evidence,
        method=settings.method,
        plan=plan,
        num_loci=observed.num_loci,
        root=estimate.root,
        root_support=support_of(parts[-1]),
        root_support_parts=parts[-1],
        branches=branches,
        populations=run.populations,
        input_kind=observed.kind.value,
        locus_names=observed.names,
        seed=run.seed,
        bootstrap=settings.bootstrap,
        num_blocks=observed.num_blocks,
        summary={str(what): count for what, count in observed.account.counts.items()},
        samples=observed.samples,
        set_aside=observed.set_aside,
        length_through_root=float(tree.length[at_root].sum()) if is_sum_known else None,
        lengths_are_relative=parameters.are_relative,
        fixed_topology=settings.tree is not None,
        clock=settings.clock,
        length_bounds=(settings.min_length, settings.max_length),
        outliers=observed.outliers,
        gene_trees=observed.built_trees,
        length_correction=_length_correction(parameters),
    )


def _intervals(
    estimate: Estimate, tree: PopulationTree, quartets: Floats, observed: Observations, run: Run
) -> tuple[Floats, Floats]:
    """As `length_intervals` gives them."""
    if not run.settings.bootstrap or estimate.parameters.are_relative:
        return np.full((len(tree.parent), 2), np.nan), np.full(len(tree.parent), np.nan)
    constraints, lead = run.settings.constraints(0), estimate.shares and estimate.shares.lead
    ends, drop = length_intervals(estimate.parameters, lead, observed.num_blocks, constraints)
    at_root = tree.parent == tree.root
    if observed.have_errors:
        # Errors shorten a branch, and discounting weak branches lengthens it, so its interval spans both.
        as_written = -np.log((1.5 * (1 - quartets[:, 0])).clip(1e-9))
        is_shorter = (as_written > constraints.shortest) & (as_written < ends[:, 0]) & ~at_root
        ends[is_shorter, 0] = as_written[is_shorter]
    if estimate.root == "unidentified":
        # An interval takes the root as given, and this one is not claimed.
        ends[at_root] = drop[at_root] = np.nan
    return ends, drop


def _tested(
    estimate: Estimate, tree: PopulationTree, drop: Floats, left_by_flow: Floats | None
) -> list[SupportParts | None]:
    """For each node, with the root's split last. None where there is no claim that could be wrong."""
    if estimate.shares is None:
        return [None] * len(tree.parent)
    size = np.array([clade.bit_count() for clade in tree.clades()])
    is_tested = size > 1
    if estimate.root == "outgroup":
        is_tested &= tree.parent != tree.root
    if not estimate.has_root:
        # Without a root, all the populations but one are no more a clade than one alone is.
        is_tested &= size < tree.num_populations - 1
    is_tested[-1] = estimate.has_root and estimate.root != "outgroup" and tree.num_populations > 2
    parts = support_parts(estimate.shares, drop, left_by_flow, estimate.stability)
    return [each if tested else None for each, tested in zip(parts, is_tested, strict=True)]


def _branches(
    parameters: Parameters,
    tree: PopulationTree,
    ends: Floats,
    parts: list[SupportParts | None],
    quartets: Floats,
    run: Run,
) -> tuple[Branch, ...]:
    def reported(length: float) -> float:
        return 0.0 if length < 1.5 * SHORTEST else float(length)

    uncorrected = tree.length if parameters.uncorrected is None else parameters.uncorrected
    branches = []
    for branch, clade in enumerate(tree.clades()[:-1]):
        low, high = (None if math.isnan(end) else end for end in ends[branch].tolist())
        note, own = parameters.unknown.get(branch), parts[branch]
        branches.append(
            Branch(
                populations=run.names(clade),
                length=None if note else reported(tree.length[branch]),
                interval=(low, high),
                support=support_of(own),
                uncorrected_length=None if note else reported(uncorrected[branch]),
                note=note and str(note),
                quartets=None if np.isnan(quartets[branch, 0]) else tuple(quartets[branch].round(4).tolist()),
                support_parts=own,
            )
        )
    return tuple(branches)


def _with_substitutions(
    branches: tuple[Branch, ...], tree: PopulationTree, gene_trees: list[GeneTree], run: Run
) -> tuple[Branch, ...]:
    """The same branches if the gene trees have no lengths."""
    # SciPy's sparse matrices are slow to import.
    from coalkit.evidence.gene_trees.lengths.fitting import fit_substitutions

    if (fit := fit_substitutions(gene_trees, tree, run.workers)) is None:
        return branches
    reaches = errors_at_95(fit.num_loci) * fit.length * fit.log_errors[0]
    described = []
    for branch, length, reach in zip(branches, fit.length.tolist(), reaches.tolist(), strict=True):
        interval = (max(length - reach, 0.0), length + reach) if run.settings.bootstrap else (None, None)
        described.append(replace(branch, substitutions=length, substitutions_interval=interval))
    return tuple(described)


def _length_correction(parameters: Parameters) -> float | None:
    known = [branch for branch in range(len(parameters.length) - 1) if branch not in parameters.unknown]
    if parameters.uncorrected is None or not known:
        return None
    return float(parameters.length[known].sum() / parameters.uncorrected[known].sum())
