"""Support for clades and intervals for lengths, from the variation among blocks.

Support is the lesser of two measures, since each fails where the other holds. One reweighs the blocks'
log-likelihoods under the trees that the search compared (RELL; Kishino, Miyata and Hasegawa 1990), and so
sees blocks that disagree. The other is the tree's likelihood against the best trees without the clade, and
so sees near ties, which every resample may rank alike.
"""

import math

import numpy as np

from coalkit.analyses.infer.search.phases import SearchResult
from coalkit.analyses.infer.search.thresholds import TIE
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.evidence.interface import Lengths
from coalkit.models.constraints import LONGEST
from coalkit.models.population_tree import PopulationTree
from coalkit.statistics.significance import student_quantile

WEIGHTS_AT_ONCE = 5_000_000
SKEW_ERRORS = 4.0
RIVALS = 2
"""A branch has two interchanges. Further trees without the clade mostly repeat one of them."""
HALF_CHI_SQUARED = 1.92
MOST_IF_OPEN = 0.94


def resampled_totals(by_block: Floats, replicates: int, seed: int) -> Floats:
    """The column sums of `by_block` in each resample of its rows."""
    generator, blocks = np.random.default_rng([seed, 2]), len(by_block)
    totals = []
    for done in range(0, replicates, at_once := max(WEIGHTS_AT_ONCE // blocks, 1)):
        picks = generator.integers(blocks, size=(min(at_once, replicates - done), blocks))
        totals.append(np.array([np.bincount(row, minlength=blocks) for row in picks]) @ by_block)
    return np.concatenate(totals)


def _clade_keys(trees: list[PopulationTree], rooted: bool) -> Integers:
    """By tree and branch: the sum of a random number for each population below. Equal clades have one key."""
    left, right, rows = [each.left for each in trees], [each.right for each in trees], np.arange(len(trees))
    keys, tips = np.zeros((len(left[0]), len(trees)), dtype=np.int64), trees[0].num_populations
    keys[:tips] = np.random.default_rng(0).integers(2**62 // tips, size=(tips, 1))
    for node, children in enumerate(np.array([left, right]).T[tips:], tips):
        keys[node] = keys[children[:, 0], rows] + keys[children[:, 1], rows]
    return (keys if rooted else np.minimum(keys, keys[-1] - keys)).T


def _lacking(result: SearchResult, rooted: bool) -> Booleans:
    """By branch, with the root's last, and by alternative: whether it lacks the clade."""
    tree = result.best.model
    keys = _clade_keys([tree, *(each.model for each in result.alternatives)], rooted)
    known, place = np.unique(keys[0], return_inverse=True)
    found = np.searchsorted(known, keys[1:]).clip(max=len(known) - 1)
    other, node = np.nonzero(known[found] == keys[1:])
    lacks = np.ones((len(known), len(found)), dtype=bool)
    lacks[found[other, node], other] = False
    lacks = lacks[place]
    lacks[-1] = lacks[tree.left[-1]] | lacks[tree.right[-1]]
    return lacks


def leads(result: SearchResult, rooted: bool) -> Floats:
    """By branch: how far the two best trees without its clade lie behind, given the Monte Carlo error."""
    behind = [-each.gain / math.sqrt(1 + math.pi * each.error**2 / 8) for each in result.alternatives]
    by_alternative = np.where(_lacking(result, rooted), behind, np.inf)
    return np.sort(np.pad(by_alternative, ((0, 0), (0, RIVALS)), constant_values=np.inf))[:, :RIVALS]


def likelihood_weight(lead: Floats) -> Floats:
    return np.round(np.exp(-np.logaddexp(0, np.logaddexp.reduce(-lead, axis=-1))), 3)


def support(result: SearchResult, rooted: bool, replicates: int, seed: int) -> Floats:
    """By branch, with the root's last."""
    if not result.alternatives:
        return np.ones(len(result.best.model.parent))
    totals = resampled_totals(np.array([each.by_block for each in result.alternatives]).T, replicates, seed)
    lacks = _lacking(result, rooted).T.astype(np.float32)
    beats, ties = (totals > TIE) @ lacks > 0, (np.abs(totals) <= TIE) @ lacks
    return np.minimum(
        (~beats / (1.0 + ties)).mean(axis=0, dtype=float), likelihood_weight(leads(result, rooted))
    )


def reconcile(support: Floats, ends: Floats, tree: PopulationTree, lead: Floats, rooted: bool) -> None:
    """Make support and intervals agree on whether a branch may have no length.

    A standard error is a poor guide near zero, so where it reaches that far the likelihood ratio sets the low
    end. A branch whose interval still starts at zero cannot be sure.
    """
    behind, length = lead[:-1, 0], tree.length
    with np.errstate(divide="ignore", invalid="ignore"):
        low = length[:-1] * (1 - np.sqrt(HALF_CHI_SQUARED / behind))
    is_raised = (ends[:, 0] == 0) & np.isfinite(behind) & (low > 0)
    ends[is_raised, 0] = np.minimum(low, length[:-1] / 2)[is_raised]
    # Without a root, the two branches beside it are one, and either may be empty.
    is_open = np.append(ends[:, 0] == 0, False) & (rooted | (tree.parent != tree.root))
    support[is_open] = np.minimum(support[is_open], MOST_IF_OPEN)


def intervals(length: Floats, error: Floats, num_blocks: int) -> Floats:
    """95% intervals that lean upward, as a length's likelihood does, and stop at zero."""
    quantile = student_quantile(0.975, num_blocks - 1)
    offset = SKEW_ERRORS * error + math.ulp(0)
    reach = np.exp(quantile * error / (length + offset))
    return np.maximum(
        np.column_stack(((length + offset) / reach, (length + offset) * reach)) - offset[:, None], 0
    )


def length_intervals(
    lengths: Lengths, num_blocks: int, shortest: float | None = None, longest: float = LONGEST
) -> Floats:
    """Low and high for each branch but the root; NaN where unknown."""
    ends = np.clip(intervals(lengths.length[:-1], lengths.standard_error[:-1], num_blocks), shortest, longest)
    ends[list(lengths.unknown)] = ends[ends == LONGEST] = np.nan
    ends[list(lengths.floors), 0] = list(lengths.floors.values())
    return ends
