"""Roots a result whose likelihood is the same for every root."""

from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.interface import Evidence, Fit, FitOptions, Precision
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import root_on
from coalkit.runtime.parallel import Workers

SURE_OF_ROOT = 0.95
ROOT_DRAWS = 2000


class Root(NamedTuple):
    clade: int
    """The populations on one side of it."""
    chances: dict[int, float]
    """By split, under either side's clade: the chance that the root is on it. Empty if the data cannot
    say."""

    @property
    def is_sure(self) -> bool:
        return self.chances.get(self.clade, 0.0) >= SURE_OF_ROOT

    def chance_outside(self, tree: PopulationTree) -> Floats:
        """By branch of a tree rooted here: the chance that its clade is one. The root's own comes last."""
        own = np.array([self.chances.get(clade, 0.0) for clade in tree.clades()])
        inside = np.zeros(len(own))
        for node, children in tree.children().items():
            inside[node] = sum(inside[child] + own[child] for child in children)
        return np.append(1 - inside[:-1], own[tree.left[-1]]).clip(0, 1)


def find_root(evidence: Evidence, best: Fit) -> Root:
    clades, chances = best.model.clades(), evidence.root_chances(best, ROOT_DRAWS)
    by_split = dict[int, float]()
    for clade, chance in zip(clades, chances.tolist(), strict=False):
        by_split[clade] = by_split[clades[-1] ^ clade] = by_split.get(clade, 0.0) + chance
    return Root(clades[int(chances.argmax())], by_split if evidence.identifies_root else {})


def rooted(tree: PopulationTree, clade: int) -> PopulationTree:
    """Beside `clade`, or else on the split that comes nearest to it."""
    clades = tree.clades()
    nearest = min(
        clades[:-1], key=lambda each: min((each ^ side).bit_count() for side in (clade, clades[-1] ^ clade))
    )
    return root_on(tree, nearest) or tree


def refitted(evidence: Evidence, fit: Fit, clade: int, workers: Workers) -> Fit:
    return evidence.fit(rooted(fit.model, clade), FitOptions(precision=Precision.FINE, stream=0), workers)
