"""What the trees near the best one say of its clades and its root.

A resample reweighs the blocks' log-likelihoods under the trees that the search compared (RELL; Kishino,
Miyata and Hasegawa 1990), and so sees blocks that disagree. The likelihood sees near ties, which every
resample may rank alike.
"""

import functools
import math
from dataclasses import replace

import numpy as np

from coalkit.analyses.infer.assessment.support import Shares, likelihood_share
from coalkit.analyses.infer.drawn import RootBasis
from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.outcome import Outcome
from coalkit.analyses.infer.search.thresholds import TIE
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.evidence.comparison import Alternative
from coalkit.models.branch import SURE_SUPPORT
from coalkit.models.graph_rooting import root_near
from coalkit.models.population_tree import PopulationTree
from coalkit.models.rearrange import splits
from coalkit.statistics.resampling import resampled_totals


class Neighbours:
    def __init__(self, outcome: Outcome, run: Run, root_is_fragile: bool) -> None:
        """The root is fragile if only slight asymmetries tell it, as among unrooted gene trees."""
        self._outcome, self._best, self._run = outcome, outcome.tree, run
        self._lacking = functools.cache(self._find_lacking)
        self.fit, self.candidates = self._best.fit, self._best.candidates
        is_fixed = bool(run.outgroup) or run.settings.tree is not None
        if (root := self._best.root) is not None:
            self.has_root = bool(root.chances) and (is_fixed or root.chances[root.clade] >= SURE_SUPPORT)
        else:
            is_told = outcome.evidence.identifies_root and not self._root_is_tied()
            self.has_root = is_told and (is_fixed or self._root_outweighs_misfit(root_is_fragile))
        self.basis: RootBasis = "estimated" if self.has_root or len(run.populations) == 2 else "unidentified"
        if is_fixed:
            self.basis = "outgroup" if run.outgroup else "given"

    def _root_is_tied(self) -> bool:
        """Whether every block is as likely under another rooting, as when all have the same unrooted tree."""
        shape, others = splits(self.fit.model), self._best.alternatives
        return any(np.abs(each.by_block).sum() < TIE and splits(each.model) == shape for each in others)

    def _root_outweighs_misfit(self, is_fragile: bool) -> bool:
        """Whatever the tree fails to explain could as well have moved its root, so that must lead by more."""
        misfit = self._outcome.misfit
        if misfit is None or not (misfit.pairs or is_fragile):
            return True
        worst = np.nanmax(misfit.z**2, initial=0)
        lead = self._leads(True)[-1] - (worst if misfit.pairs else worst / 2)
        return bool(likelihood_share(lead) >= SURE_SUPPORT)

    def _find_lacking(self, rooted: bool) -> Booleans:
        """Whether a tree lacks a clade, shaped (nodes, alternatives). The last row is the root's split."""
        tree = self.fit.model
        keys = _clade_keys([tree, *(each.model for each in self._best.alternatives)], rooted)
        known, place = np.unique(keys[0], return_inverse=True)
        found = np.searchsorted(known, keys[1:]).clip(max=len(known) - 1)
        other, node = np.nonzero(known[found] == keys[1:])
        lacks = np.ones((len(known), len(found)), dtype=bool)
        lacks[found[other, node], other] = False
        lacks = lacks[place]
        lacks[-1] = lacks[tree.left[-1]] | lacks[tree.right[-1]]
        return lacks

    def _leads(self, rooted: bool) -> Floats:
        """How far the two best trees without each clade lie behind, given the Monte Carlo error.

        A branch has two interchanges. Further trees without the clade mostly repeat one of them.
        """
        behind = [-each.gain / math.sqrt(1 + math.pi * each.error**2 / 8) for each in self._best.alternatives]
        by_alternative = np.where(self._lacking(rooted), behind, np.inf)
        return np.sort(np.pad(by_alternative, ((0, 0), (0, 2)), constant_values=np.inf))[:, :2]

    def shares(self) -> Shares:
        root, others, tree = self._best.root, self._best.alternatives, self.fit.model
        rooted = self.has_root and root is None
        by_block = np.reshape([each.by_block for each in others], (len(others), len(self.fit.by_block))).T
        totals = resampled_totals(by_block, self._run.settings.bootstrap, self._run.seed)
        lacks = self._lacking(rooted).T.astype(np.float32)
        is_beaten = (totals > TIE) @ lacks > 0
        ties = (np.abs(totals) <= TIE) @ lacks
        leads = self._leads(rooted)
        outside = root.chance_outside(tree) if root and self.has_root and not self._run.outgroup else None
        wins = (~is_beaten / (1.0 + ties)).mean(axis=0, dtype=float)
        return Shares(wins, likelihood_share(leads), leads[:, 0], outside)

    def runners_up(self, count: int) -> list[Alternative]:
        """A search stops at gains that its draws cannot tell from none, so those are ties."""
        others = self._best.alternatives
        if not self.has_root:
            first = {splits(each.model): each for each in reversed(others)}
            first.pop(splits(self.fit.model), None)
            others = sorted(first.values(), key=lambda each: -each.gain)
        side = 0 if self._best.root is None else self._best.root.clade
        most = 0.0 if self._run.settings.tree is None else math.inf
        return [
            replace(each, model=root_near(each.model, side), gain=min(each.gain, most))
            for each in others[:count]
        ]


def _clade_keys(trees: list[PopulationTree], rooted: bool) -> Integers:
    """The sum of a random number for each population below, shaped (trees, nodes). Equal clades have one."""
    left, right, rows = [each.left for each in trees], [each.right for each in trees], np.arange(len(trees))
    keys, tips = np.zeros((len(left[0]), len(trees)), dtype=np.int64), trees[0].num_populations
    keys[:tips] = np.random.default_rng(0).integers(2**62 // tips, size=(tips, 1))
    for node, children in enumerate(np.array([left, right]).T[tips:], tips):
        keys[node] = keys[children[:, 0], rows] + keys[children[:, 1], rows]
    return (keys if rooted else np.minimum(keys, keys[-1] - keys)).T
