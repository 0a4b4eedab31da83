"""Support for clades and intervals for lengths, from the variation among blocks.

Nothing is refitted. Each resample reweighs the blocks' log-likelihoods under the trees that the search
compared (RELL; Kishino, Miyata and Hasegawa 1990).
"""

import math

import numpy as np

from coalkit.arrays import Floats
from coalkit.evidence.interface import Lengths
from coalkit.inference.search.phases import SearchResult
from coalkit.inference.search.thresholds import TIE
from coalkit.models.constraints import LONGEST
from coalkit.significance import student_quantile

WEIGHTS_AT_ONCE = 5_000_000
SKEW_ERRORS = 4.0


def resampled_totals(by_block: Floats, replicates: int, seed: int) -> Floats:
    """The column sums of `by_block` in each resample of its rows."""
    generator, blocks = np.random.default_rng([seed, 2]), len(by_block)
    totals = []
    for done in range(0, replicates, at_once := max(WEIGHTS_AT_ONCE // blocks, 1)):
        picks = generator.integers(blocks, size=(min(at_once, replicates - done), blocks))
        totals.append(np.array([np.bincount(row, minlength=blocks) for row in picks]) @ by_block)
    return np.concatenate(totals)


def support(result: SearchResult, rooted: bool, replicates: int, seed: int) -> Floats:
    """By branch, with the root's last: the share of resamples that no tree without its clade wins."""
    tree, alternatives = result.best.model, result.alternatives
    clades = tree.clades()
    if not alternatives:
        return np.ones(len(clades))
    totals = resampled_totals(np.array([each.by_block for each in alternatives]).T, replicates, seed)
    kept = [set(each.model.clades()) for each in alternatives]
    if not rooted:
        kept = [each | {clades[-1] ^ clade for clade in each} for each in kept]
    lacks = np.array([[clade not in each for each in kept] for clade in clades])
    lacks[-1] = lacks[tree.left[-1]] | lacks[tree.right[-1]]
    beats, ties = (totals > TIE) @ lacks.T, (np.abs(totals) <= TIE).astype(int) @ lacks.T
    return (~beats / (1 + ties)).mean(axis=0)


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
