"""The best taxa for two-state marginal likelihood, by a dynamic programme over the tree.

A subset of a clade can be dropped if another of its size is at least as informative for every
purpose: E max(certainty, c) is no smaller for any c. This is Blackwell's order of experiments.
"""

import itertools
from typing import NamedTuple

import numpy as np

from coalkit.analyses.design.certainty import LEAF, NO_TAXA, Atoms, join_atoms
from coalkit.analyses.design.clade import Shape
from coalkit.arrays import Booleans
from coalkit.runtime.compilation.jit import kernel
from coalkit.runtime.progress import status

# Work is counted in atoms, and a candidate costs as much again as this many.
_MAX_WORK = 6e7
_CANDIDATE_WORK = 250
_ROUNDING = 1e-14


class _Candidate(NamedTuple):
    atoms: Atoms
    """The distribution of certainty at the top of the node's branch, in decreasing order."""
    leaves: tuple[int, ...]


def best_sets(shape: Shape, forced: Booleans, picks: int) -> list[Booleans]:
    """Optimal sets with 0, 1, ... taxa besides the forced ones: up to `picks`, or as far as is affordable."""
    length = shape.length.tolist()
    by_count: list[list[list[_Candidate]]] = []
    for leaf, is_forced in enumerate(forced):
        present = [_Candidate(LEAF.after_branch(length[leaf]), (leaf,))]
        by_count.append([present] if is_forced else [[_Candidate(NO_TAXA, ())], present])
    by_count.extend([] for _ in shape.joins())
    found: list[Booleans] = []
    work = 0
    for count in range(picks + 1):
        status(f"Proving the best {count + forced.sum()} genomes")
        for node, left, right in shape.joins():
            pairs = [
                pair
                for share, firsts in enumerate(by_count[left][: count + 1])
                if count - share < len(by_count[right])
                for pair in itertools.product(firsts, by_count[right][count - share])
            ]
            work += sum(2 * len(a.atoms.weight) * len(b.atoms.weight) + _CANDIDATE_WORK for a, b in pairs)
            if work > _MAX_WORK:
                return found
            if pairs:
                by_count[node].append(_undominated(pairs, length[node], only_best=shape.parent[node] < 0))
        found.append(np.isin(np.arange(len(forced)), by_count[-1][count][0].leaves))
    return found


def _undominated(
    pairs: list[tuple[_Candidate, _Candidate]], length: float, only_best: bool
) -> list[_Candidate]:
    # A candidate can be dominated only by one with at least its accuracy, so those come first.
    pairs.sort(key=lambda pair: -join_atoms(pair[0].atoms, pair[1].atoms).accuracy())
    kept: list[_Candidate] = []
    for first, second in pairs[:1] if only_best else pairs:
        atoms = join_atoms(first.atoms, second.atoms)
        if atoms is not NO_TAXA:
            order = np.argsort(-atoms.certainty)
            atoms = Atoms(atoms.certainty[order], atoms.weight[order]).after_branch(length)
        if not any(_dominates(other.atoms, atoms) for other in kept):
            kept.append(_Candidate(atoms, first.leaves + second.leaves))
    return kept


@kernel
def _dominates(first: Atoms, second: Atoms) -> bool:
    """Sweep c from 1 to 0. The lead of `first` in E max(certainty, c) is linear between atoms."""
    one = other = 0
    lead, slope, level = 0.0, 0.0, 1.0
    while one < len(first.weight) or other < len(second.weight):
        if other == len(second.weight) or (
            one < len(first.weight) and first.certainty[one] >= second.certainty[other]
        ):
            certainty, weight = first.certainty[one], first.weight[one]
            one += 1
        else:
            certainty, weight = second.certainty[other], -second.weight[other]
            other += 1
        lead += slope * (level - certainty)
        if lead < -_ROUNDING:
            return False
        slope, level = slope + weight, certainty
    return True
