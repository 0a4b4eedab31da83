"""The best tree: from a search, or among those that the user gave."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.phases import fit_given
from coalkit.analyses.infer.search.resuming import search_from_starts
from coalkit.arrays import Floats
from coalkit.evidence.comparison import Alternative
from coalkit.evidence.interface import Evidence, Fit, FitOptions
from coalkit.models.graph_rooting import root_near
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import root_clade


class Root(NamedTuple):
    """Of a tree whose likelihood is the same for every root."""

    clade: int
    """The populations on one side of it."""
    chances: dict[int, float]
    """For each split, under either side's clade: the chance that the root is on it. Empty if the data cannot
    say."""

    def chance_outside(self, tree: PopulationTree) -> Floats:
        """For each node of a tree rooted here, the chance that its clade is one. The root's own is last."""
        own = np.array([self.chances.get(clade, 0.0) for clade in tree.clades()])
        inside = np.zeros(len(own))
        for node, children in tree.children().items():
            inside[node] = sum(inside[child] + own[child] for child in children)
        return np.append(1 - inside[:-1], own[tree.left[-1]]).clip(0, 1)


@dataclass(frozen=True, eq=False)
class BestTree:
    fit: Fit
    alternatives: list[Alternative]
    """Best first."""
    candidates: list[Fit]
    """The user's own, in the user's order."""
    root: Root | None = None
    """None if the likelihood itself placed the root."""


def find_best_tree(evidence: Evidence, run: Run) -> BestTree:
    """Graphs that the user gave do not bind it."""
    settings, held = run.settings, evidence.constraints.outgroup
    has_trees, given, fitted = not settings.models.num_edges, [], []
    if has_trees and settings.tree is not None:
        given = settings.models.trees(run.populations, run.outgroup, must_be_binary=True)
        fitted = [
            fit_given(evidence, root_near(tree, held), settings.bootstrap > 0, run.workers) for tree in given
        ]
        result = max(fitted, key=lambda each: each.best.log_likelihood)
    else:
        starts = settings.models.trees(run.populations, held, must_be_binary=False) if has_trees else []
        result = search_from_starts(evidence, starts or [evidence.start_tree()], run)
    best = BestTree(result.best, result.alternatives, [each.best for each in fitted])
    if (chances := evidence.root_chances(best.fit)) is None:
        return best
    root = _likeliest_root(best.fit.model, chances)
    clade = root_clade(given[fitted.index(result)]) if given else run.outgroup or root.clade

    def rooted(fit: Fit, side: int) -> Fit:
        return evidence.fit(root_near(fit.model, side), FitOptions(), run.workers)

    return replace(
        best,
        fit=rooted(best.fit, clade),
        candidates=[rooted(fit, root_clade(tree)) for fit, tree in zip(best.candidates, given, strict=True)],
        root=Root(clade, root.chances if evidence.identifies_root else {}),
    )


def _likeliest_root(tree: PopulationTree, chances: Floats) -> Root:
    clades, by_split = tree.clades(), dict[int, float]()
    for clade, chance in zip(clades, chances.tolist(), strict=False):
        by_split[clade] = by_split[clades[-1] ^ clade] = by_split.get(clade, 0.0) + chance
    return Root(clades[int(chances.argmax())], by_split)
