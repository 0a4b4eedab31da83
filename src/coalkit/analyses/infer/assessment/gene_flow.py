"""How the search for gene flow went, and what gene flow that was not fitted does to support."""

import math
from statistics import NormalDist

import numpy as np

from coalkit.account import Account
from coalkit.analyses.infer.assessment.ensemble import Ensemble, major_splits
from coalkit.analyses.infer.result import GeneFlow, Misfit, RankedGraph, Residual
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.outcome import Outcome
from coalkit.analyses.infer.search.thresholds import NEGLIGIBLE
from coalkit.arrays import Floats
from coalkit.errors import some_of
from coalkit.evidence.interface import Fit
from coalkit.formats.graphs.reading import format_graph
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.significance import TAIL, student_quantile

MOST_LISTED = 200
"""Of the close graphs, which may be thousands. A twentieth as many residuals are listed."""
LONGEST_MADE_BY_FLOW = 0.7
"""At least a third of the loci contradict a clade that admixture has made, and so its branch is short."""


def describe_search(outcome: Outcome, fit: Fit, graphs: list[RankedGraph], run: Run) -> GeneFlow | None:
    """`fit` is the answer, and `graphs` are those that are close to it."""
    if (growth := outcome.growth) is None:
        return None
    size, residuals, threshold = len(run.populations), [], None
    if run.settings.checks_fit and size > 3:
        for (a, b, c, d), z in outcome.evidence.residuals(fit)[: MOST_LISTED // 20]:
            quartet = (a, b, c, d) if z > 0 else (a, b, d, c)
            residuals.append(Residual(tuple(run.populations[each] for each in quartet), abs(z)))
        level = 1 - TAIL / (3 * math.comb(size, 4))
        threshold = max(student_quantile(level, outcome.evidence.num_blocks - 1), NormalDist().inv_cdf(level))
    restarts = growth.restarts if growth.edges else []
    return GeneFlow(
        held_out=tuple(growth.held_out),
        is_at_limit=outcome.is_at_limit,
        searches=len(restarts),
        searches_at_best=sum(
            each.log_likelihood > growth.pool[0].log_likelihood - NEGLIGIBLE for each in restarts
        ),
        resamples=len(growth.resampled),
        num_close_graphs=len(graphs),
        close_graphs=tuple(graphs[:MOST_LISTED]),
        residuals=tuple(residuals),
        residual_threshold=threshold,
        detectable_share=outcome.detectable_share,
    )


def warn_of_attraction(outcome: Outcome, run: Run, account: Account) -> None:
    for populations in dict.fromkeys(outcome.growth.attracted if outcome.growth else ()):
        account.warn(
            f"An admixture edge into {some_of(list(run.names(populations)), 4)} would fit better, but was "
            "left out as long-branch attraction: the loci that favour it are those in which that lineage is "
            "furthest from all the others. To look for weaker gene flow, drop that lineage or name it in "
            "--unadmixed."
        )


def close_graphs(
    ensemble: Ensemble, reported: PopulationGraph, log_likelihood: float, scale: float, run: Run
) -> list[RankedGraph]:
    """The first as it is reported, and the others moved with it, which costs no fit."""
    values, answer, listed = ensemble.log_likelihoods.tolist(), ensemble.close[0], []
    for number in ensemble.close:
        graph = ensemble.graphs[number]
        graph = graph._replace(length=graph.length * scale, second_length=graph.second_length * scale)
        listed.append(
            RankedGraph(
                graph=format_graph(reported if number == answer else graph, run.populations),
                log_likelihood=log_likelihood + values[number] - values[answer],
                difference=values[number] - values[0],
                weight=float(ensemble.weights[number]),
                distance=float(ensemble.distances[number]),
            )
        )
    return listed


def left_by_flow(
    tree: PopulationTree, misfit: Misfit | None, in_frequencies: Outcome | None, run: Run, account: Account
) -> Floats | None:
    """For each node of a tree that was fitted without gene flow: the chance that none made its clade.

    `in_frequencies` is the search for gene flow that stands beside a tree from haplotypes.
    """
    if in_frequencies is None and misfit is not None and run.settings.edges:
        return _left_by_misfit(tree, misfit, run, account)
    if in_frequencies is not None and in_frequencies.has_graph:
        return _left_by_graph(tree, Ensemble(in_frequencies, run), run, account)
    return None


def describe_screen(in_frequencies: Outcome | None, run: Run) -> GeneFlow | None:
    """Of that search, if it found no edge."""
    if in_frequencies is None or in_frequencies.has_graph:
        return None
    return describe_search(in_frequencies, in_frequencies.tree.fit, [], run)


def _left_by_graph(tree: PopulationTree, ensemble: Ensemble, run: Run, account: Account) -> Floats:
    """The support of each split in the graph's major tree."""
    admixed = "; ".join(", ".join(run.names(each.populations)) for each in ensemble.fit.model.pulses())
    account.warn(
        f"Allele frequencies show gene flow (into {admixed}), which this tree ignores, so clades that it "
        "could have made have no support. --evidence frequencies gives the graph."
    )
    if not ensemble.resampled:
        return np.zeros(len(tree.parent))
    shares = ensemble.shares_of(major_splits, tree.clades()[:-1])
    assert shares.likelihood is not None
    # A graph of frequencies says nothing of the root, which its gene flow may have moved.
    return np.append(np.minimum(shares.resamples, shares.likelihood), 0.0)


def _left_by_misfit(tree: PopulationTree, misfit: Misfit, run: Run, account: Account) -> Floats | None:
    """Gene flow may have drawn each population involved to its neighbours.

    The check of fit has noise of its own, so support fades from its threshold to twice that.
    """
    involved, left = dict[str, None](), np.ones(len(tree.parent))
    for pair in misfit.pairs:
        for name in pair.populations if pair.z > 0 else ():
            clade = tree.parent[run.populations.index(name)]
            if tree.length[clade] < LONGEST_MADE_BY_FLOW:
                involved[name] = None
                left[clade] = min(left[clade], max(2 - pair.z / misfit.threshold, 0))
    if not involved:
        return None
    account.warn(
        f"Gene flow may involve {some_of(list(involved), 8)}, and was not fitted. So the clades that "
        "they form with their nearest relatives get less support, or none."
    )
    return left
