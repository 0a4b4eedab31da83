"""Which k genomes reconstruct an ancestor best?"""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from coalkit.analyses.design.accuracy import MAX_TAXA, make_scorer
from coalkit.analyses.design.clade import Shape, check_model, find_clade
from coalkit.analyses.design.input_tree import InputTree, TreeSource
from coalkit.analyses.design.scorer import SAME_ACCURACY, Accuracy
from coalkit.analyses.design.search import Finalists, backward, best, forward
from coalkit.errors import InputError, LimitError
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import start_workers
from coalkit.runtime.progress import status
from coalkit.runtime.storage import choose_seed

SEARCHES = ("best", "forward", "backward")
MAX_CANDIDATES = 1000
MAX_CANDIDATES_FITCH_DNA = 10_000
MAX_PICKS = 500
MAX_TOTAL_DEPTH = 50_000

_CONVINCING_ERRORS = 2


@dataclass(frozen=True)
class ChosenTaxa:
    taxa: list[str]
    measured: Accuracy
    optimal: bool
    """Whether it is proved that no other set of this size does better."""

    def to_dict(self) -> dict[str, Any]:
        return {"k": len(self.taxa), "taxa": self.taxa, **self.measured._asdict(), "optimal": self.optimal}


@dataclass(frozen=True, eq=False)
class Selection:
    by_size: list[ChosenTaxa]
    """The choice at each size up to k, which is last."""
    all_taxa: Accuracy
    included: list[str]
    method: str
    search: str
    states: int
    tree: Tree
    """The candidates, rooted at the ancestor."""
    seed: int

    @property
    def chosen(self) -> ChosenTaxa:
        return self.by_size[-1]

    @property
    def fewer(self) -> ChosenTaxa | None:
        """The best smaller set, if it beats the chosen one by more than their errors."""
        chosen = self.chosen.measured
        better = [
            choice
            for choice in self.by_size
            if choice.measured.accuracy - chosen.accuracy
            > SAME_ACCURACY + _CONVINCING_ERRORS * (choice.measured.error + chosen.error)
        ]
        return max(better, key=lambda choice: choice.measured.accuracy, default=None)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.chosen.to_dict(),
            "method": self.method,
            "search": self.search,
            "states": self.states,
            "included": self.included,
            "num_candidates": len(self.tree.leaf_names()),
            "all_taxa": self.all_taxa._asdict(),
            "fewer": None if self.fewer is None else self.fewer.to_dict(),
            "by_size": [choice.to_dict() for choice in self.by_size],
            "seed": self.seed,
        }


def design_select(
    tree: TreeSource,
    *,
    k: int,
    states: int = 4,
    method: str = "fitch_ambiguous",
    search: str = "best",
    ancestor: Collection[str] | None = None,
    outgroups: bool = False,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    draws: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Selection:
    """Exactly `k` taxa, with all of `include` and none of `exclude`, for the highest accuracy of `method`.

    The search "best" is never worse than "forward" or "backward" greedy search with the same seed.
    The other options are those of `design_accuracy`.
    """
    check_model(states, [method])
    if search not in SEARCHES:
        raise InputError(f"there is no search {search!r}; choose from {', '.join(SEARCHES)}")
    given = InputTree(tree, MAX_TAXA)
    clade = find_clade(
        given, [method], ancestor=ancestor, outgroups=outgroups, include=include, exclude=exclude
    )
    if both := sorted(set(include) & set(exclude)):
        raise InputError(f"both included and excluded: {', '.join(both)}; put each taxon in one list")
    forced = clade.mask(include)
    _check_size(k, len(forced), int(forced.sum()), method, states)
    if not method.startswith("fitch"):
        _check_depth(clade.shape, k if search == "forward" else len(forced))
    picks = k - int(forced.sum())
    seed = choose_seed(seed)

    with start_workers(threads) as workers:
        scorer = make_scorer(clade, method, states, seed, draws, workers)
        if search == "best":
            by_count = best(scorer, forced, picks)
        else:
            path = (forward if search == "forward" else backward)(scorer, forced, picks)
            by_count = [Finalists([kept], bool(kept.all() or (kept == forced).all())) for kept in path]
        if not forced.any():
            del by_count[0]
        status("Measuring the chosen sets")
        all_taxa, *measured = scorer.measure(
            [np.ones_like(forced), *(kept for sets, _ in by_count for kept in sets)]
        )

    in_turn = iter(measured)
    by_size = []
    for sets, proved in by_count:
        scored = zip(sets, itertools.islice(in_turn, len(sets)), strict=True)
        kept, accuracy = max(scored, key=lambda pair: pair[1].accuracy)
        by_size.append(ChosenTaxa(clade.taxa(kept), accuracy, proved))
    return Selection(by_size, all_taxa, clade.taxa(forced), method, search, states, clade.tree, seed)


def _check_size(k: int, candidates: int, included: int, method: str, states: int) -> None:
    if not 1 <= k <= candidates:
        raise InputError(f"k must be from 1 to {candidates}, the number of candidate taxa, not {k}")
    if k < included:
        raise InputError(
            f"k is {k}, but it counts the {included} included taxa too; raise k or include fewer"
        )
    limit = MAX_CANDIDATES_FITCH_DNA if method.startswith("fitch") and states <= 4 else MAX_CANDIDATES
    if candidates > limit:
        raise LimitError(
            f"{candidates:,} candidates are past the limit of {limit:,} for {method} with {states} states; "
            "exclude some, or name a more recent ancestor"
        )
    if k - included > MAX_PICKS:
        raise LimitError(f"choosing {k - included:,} genomes is past the limit of {MAX_PICKS}; lower k")


def _check_depth(shape: Shape, most_kept: int) -> None:
    """Each step of a search by likelihood recomputes the forks between every candidate and the ancestor."""
    depth = np.zeros(len(shape.parent), dtype=np.int64)
    for node, left, right in reversed(shape.joins()):
        depth[left] = depth[right] = depth[node] + 1
    if (total := np.minimum(depth[: shape.num_leaves], most_kept).sum()) > MAX_TOTAL_DEPTH:
        raise LimitError(
            f"the paths from the ancestor to the candidates pass {total:,} forks in all, past the limit of "
            f"{MAX_TOTAL_DEPTH:,} for likelihood; exclude some, use --search forward with k up to "
            f"{MAX_TOTAL_DEPTH // shape.num_leaves}, or use a Fitch method"
        )
