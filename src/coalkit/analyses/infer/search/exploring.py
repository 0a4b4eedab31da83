"""Trees further away than one interchange: other rootings, and regrafts. Each needs a fit of its own."""

import math
from dataclasses import replace

import numpy as np

from coalkit.analyses.infer.search import thresholds
from coalkit.evidence.comparison import CLOSE, DOUBTFUL_SPREADS, NOISY, Alternative, Difference, Interchange
from coalkit.evidence.interface import Fit, FitOptions, Precision, SearchEvidence
from coalkit.evidence.locality import Divisible, compare_locally, nearby_populations
from coalkit.models.constraints import Constraints
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import adjacent_rootings, regraft, regraft_moves, root_clade
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status


def compare(
    evidence: SearchEvidence, best: Fit, trees: list[PopulationTree], options: FitOptions, workers: Workers
) -> list[Alternative]:
    """Each tree against the best, in the cheapest way that serves. It is a regraft, or has another root."""

    def locally(tree: PopulationTree) -> Alternative | None:
        assert isinstance(evidence, Divisible)
        if (nearby := nearby_populations(best.model, tree, evidence.lineages_per_population)) is None:
            return None
        to_the_end = replace(options, give_up_below=-math.inf)
        return compare_locally(evidence, best.model, tree, nearby, to_the_end, workers)

    found: list[Alternative] = []
    # A clock ties each length to all the others, and an exact fit is worth exact rivals.
    if isinstance(evidence, Divisible) and best.error and not evidence.constraints.clock:
        regrafts = [tree for tree in trees if root_clade(tree) == root_clade(best.model)]
        found += evidence.score_regrafts(best, regrafts, workers) if regrafts else []
        if options.precision > Precision.ROUGH:
            found = [each for each in found if each.error <= NOISY]
        found += filter(None, workers.map_here(locally, _without(trees, found)))
    found += [each.against(best) for each in evidence.fit_all(_without(trees, found), options, workers)]
    by_topology = {each.model.topology: each for each in found}
    return [by_topology[tree.topology] for tree in trees]


def _without(trees: list[PopulationTree], compared: list[Alternative]) -> list[PopulationTree]:
    done = {each.model.topology for each in compared}
    return [tree for tree in trees if tree.topology not in done]


def try_trees(
    evidence: SearchEvidence, best: Fit, trees: list[PopulationTree], step: int, workers: Workers
) -> list[Alternative]:
    """Rough fits, which stop once a tree cannot come close."""
    floor = best.log_likelihood - CLOSE - best.error
    options = FitOptions(precision=Precision.ROUGH, stream=step, give_up_below=floor)
    return compare(evidence, best, trees, options, workers)


def contenders(tried: list[Alternative]) -> tuple[Alternative, ...]:
    """The close trees, and the best two others that the blocks disagree on enough to affect support."""
    ranked = sorted(tried, key=lambda each: -each.gain)
    close = [each for each in ranked if each.may_exceed(-CLOSE)]
    doubtful = [each for each in ranked if each not in close and _other_data_may_favour(each, 0)]
    return (*close, *doubtful[:2])


def _other_data_may_favour(difference: Difference, level: float) -> bool:
    return difference.may_exceed(level - DOUBTFUL_SPREADS * difference.spread)


def _screen(
    evidence: SearchEvidence, best: Fit, trees: list[PopulationTree], step: int, workers: Workers
) -> list[PopulationTree]:
    """Drop the trees that a small share of the data is enough to reject."""
    if (pilot := evidence.pilot) is None or not trees:
        return trees
    reference = pilot.fit(best.model, FitOptions(precision=Precision.ROUGH, stream=step), workers)
    tried = try_trees(pilot, reference, trees, step, workers)
    return [each.model for each in tried if _other_data_may_favour(each, -CLOSE)]


def try_rootings(evidence: SearchEvidence, start: Fit, step: int, workers: Workers) -> list[Alternative]:
    """Walk the root outward for as long as it stays close to the best."""
    tried: list[Alternative] = []
    seen, frontier = {start.model.topology}, [start.model]
    while frontier and not evidence.constraints.outgroup:
        status(f"Searching: {len(seen)} rootings tried")
        trees = {tree.topology: tree for each in frontier for tree in adjacent_rootings(each)}
        fresh = _screen(evidence, start, [trees[key] for key in trees if key not in seen], step, workers)
        found = try_trees(evidence, start, fresh, step, workers)
        seen.update(trees)
        tried += found
        best = max([0.0, *(each.gain for each in tried)])
        # CLOSE is margin enough. With the error too, a walk on noisy gene trees covers most of the tree.
        frontier = [each.model for each in found if each.gain > best - CLOSE]
    return tried


def weakest_regrafts(
    constraints: Constraints, tree: PopulationTree, interchanges: list[Interchange]
) -> list[PopulationTree]:
    """Those that break only weak clades, the weakest first."""
    loss = np.full(len(tree.parent), math.inf)
    for each in interchanges:
        loss[each.branch] = min(loss[each.branch], max(-each.gain, thresholds.NEGLIGIBLE))
    moves = regraft_moves(tree, thresholds.MOST_BROKEN_CLADES)
    trees: dict[bytes, PopulationTree] = {}
    for total_loss, subtree, target in sorted((loss[broken].sum(), *move) for *move, broken in moves):
        if total_loss > 2 * CLOSE or len(trees) == thresholds.MOST_REFITTED:
            break
        if constraints.allow(moved := regraft(tree, subtree, target)):
            trees[moved.topology] = moved
    return list(trees.values())
