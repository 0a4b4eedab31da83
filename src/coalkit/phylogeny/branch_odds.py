"""How firmly the sequences held each branch of a gene tree, judged from its support or else its length."""

import math
from collections import defaultdict

import numpy as np

from coalkit.arrays import Booleans, Floats, Integers
from coalkit.formats.trees.leaves import Origin
from coalkit.formats.trees.supports import ZERO_LENGTH
from coalkit.models.gene_tree import FIRM
from coalkit.models.gene_tree_edits import through_top

PER_SUBSTITUTION = 1.5
"""The log odds that one substitution gives a branch, since some substitutions are repeats."""
FEWEST_EMPTY = 0.002
"""Fewer branches of no length than this share may be the rounding of a true genealogy's lengths."""


def branch_log_odds(
    parents: list[Integers], lengths: list[Floats], supports: list[Floats], origins: list[Origin]
) -> list[Floats] | None:
    """By tree and node, as `GeneTree.log_odds`. None if nothing shows that the trees have errors."""
    if np.isnan(np.concatenate(supports)).all() and not (np.concatenate(lengths) <= ZERO_LENGTH).any():
        return None
    inner = [np.bincount(parent[:-1], minlength=len(parent)) > 0 for parent in parents]
    for is_inner in inner:
        is_inner[-1] = False
    for_each = zip(parents, lengths, _as_chances(supports, origins), strict=True)
    whole = [
        (through_top(parent, length), through_top(parent, chance, np.fmax.reduce))
        for parent, length, chance in for_each
    ]
    length, chance = (np.concatenate(each) for each in zip(*whole, strict=True))
    is_branch = np.concatenate(inner)
    limits = [min(ZERO_LENGTH, 0.01 * np.nanmax(each, initial=0)) or -1.0 for each in lengths]
    is_empty = np.abs(length) <= np.repeat(limits, [len(each) for each in lengths])
    substitution = _one_substitution(length[is_branch], is_empty[is_branch])
    if substitution is None and not (chance[is_branch] < 1).any():
        return None
    log_odds = log_odds_of(chance)
    if substitution is not None:
        log_odds = np.where(np.isnan(chance), PER_SUBSTITUTION * length / substitution, log_odds)
        log_odds[is_empty] = 0
    log_odds = np.where(is_branch, np.nan_to_num(log_odds, nan=FIRM).clip(0, FIRM), 0.0)
    return np.split(log_odds, np.cumsum([len(each) for each in parents])[:-1])


def log_odds_of(support: Floats) -> Floats:
    """A resample of the sites misses all of m substitutions with chance exp(-m), so a support tells m."""
    return -PER_SUBSTITUTION * np.log((1 - support).clip(1e-9))


def support_from(log_odds: Floats) -> Floats:
    """The inverse of `log_odds_of`. A firm branch has full support."""
    return np.where(log_odds < FIRM, -np.expm1(-log_odds / PER_SUBSTITUTION), 1.0)


def _as_chances(supports: list[Floats], origins: list[Origin]) -> list[Floats]:
    """From 0 to 1, by each file's own scale; NaN in a file whose labels are not supports."""
    by_file = defaultdict(list)
    for values, origin in zip(supports, origins, strict=True):
        by_file[origin.path].append(values[~np.isnan(values)])
    scale = {path: _scale(labels) for path, labels in by_file.items()}
    return [values / scale[origin.path] for values, origin in zip(supports, origins, strict=True)]


def _scale(labels: list[Floats]) -> float:
    values = np.concatenate(labels)
    numbers_nodes = all(len(each) > 2 and (np.diff(np.sort(each)) == 1).all() for each in labels)
    if numbers_nodes or not 0 < values.max(initial=0) <= 100 or values.min() < 0:
        return math.nan
    return 100.0 if values.max() > 1 else 1.0


def _one_substitution(length: Floats, is_empty: Booleans) -> float | None:
    """The length that one substitution gives a branch, which the trees do not state.

    True lengths are about evenly spread near zero, so as many branches have one substitution as have none.
    """
    empty, others = int(is_empty.sum()), np.sort(length[~is_empty & (length > 0)])
    if empty <= FEWEST_EMPTY * len(length) or not len(others):
        return None
    return float(others[min(empty, len(others)) // 2])
