"""Trees further away than one interchange: other rootings, and regrafts. Each needs a fit of its own."""

import math

import numpy as np

from coalkit.evidence.comparison import Alternative, Difference, Interchange
from coalkit.evidence.interface import Evidence, Fit, FitOptions, Precision
from coalkit.inference.search import thresholds
from coalkit.models.constraints import Constraints
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import adjacent_rootings, regraft, regraft_moves
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status


def try_trees(
    evidence: Evidence, best: Fit, trees: list[PopulationTree], step: int, workers: Workers
) -> list[Fit]:
    """Rough fits, which stop once a tree cannot come close."""
    floor = best.log_likelihood - thresholds.CLOSE - best.error
    options = FitOptions(precision=Precision.ROUGH, stream=step, give_up_below=floor)
    return evidence.fit_all(trees, options, workers)


def contenders(best: Fit, fits: list[Fit]) -> tuple[Alternative, ...]:
    """The close trees, and the best few others that the blocks disagree on enough to affect support."""
    ranked = sorted((fit.against(best) for fit in fits), key=lambda each: -each.gain)
    close = [each for each in ranked if each.may_exceed(-thresholds.CLOSE)]
    doubtful = [each for each in ranked if each not in close and _other_data_may_favour(each, 0)]
    return (*close, *doubtful[: thresholds.MOST_DOUBTFUL])


def _other_data_may_favour(difference: Difference, level: float) -> bool:
    return difference.may_exceed(level - thresholds.DOUBTFUL_SPREADS * difference.spread)


def _screen(
    evidence: Evidence, best: Fit, trees: list[PopulationTree], step: int, workers: Workers
) -> list[PopulationTree]:
    """Drop the trees that a small share of the data is enough to reject."""
    if (pilot := evidence.pilot) is None or not trees:
        return trees
    reference = pilot.fit(best.model, FitOptions(precision=Precision.ROUGH, stream=step), workers)
    fits = try_trees(pilot, reference, trees, step, workers)
    return [fit.model for fit in fits if _other_data_may_favour(fit.against(reference), -thresholds.CLOSE)]


def try_rootings(evidence: Evidence, start: Fit, step: int, workers: Workers) -> list[Fit]:
    """Walk the root outward for as long as it stays close to the best."""
    fits: list[Fit] = []
    seen, frontier, best = {start.model.topology}, [start], start
    while frontier and not evidence.constraints.outgroup:
        status(f"Searching: {len(seen)} rootings tried")
        trees = {tree.topology: tree for fit in frontier for tree in adjacent_rootings(fit.model)}
        fresh = _screen(evidence, best, [trees[key] for key in trees if key not in seen], step, workers)
        found = try_trees(evidence, best, fresh, step, workers)
        seen.update(trees)
        fits += found
        best = max([best, *found], key=lambda fit: fit.log_likelihood)
        frontier = [fit for fit in found if fit.against(best).may_exceed(-thresholds.CLOSE)]
    return fits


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
        if total_loss > thresholds.REGRAFT_LOSS or len(trees) == thresholds.MOST_REGRAFTS:
            break
        if constraints.allow(moved := regraft(tree, subtree, target)):
            trees[moved.topology] = moved
    return list(trees.values())
