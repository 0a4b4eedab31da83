"""How often is an ancestor's state recovered from its descendants?"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coalkit.analyses.design.clade import METHODS, Clade, check_model, find_clade
from coalkit.analyses.design.fitch import Fitch
from coalkit.analyses.design.input_tree import InputTree, TreeSource
from coalkit.analyses.design.likelihood import AncestralLikelihood
from coalkit.analyses.design.scorer import Accuracy
from coalkit.errors import InputError
from coalkit.models.tree import Tree
from coalkit.runtime.parallel import Workers, start_workers
from coalkit.runtime.progress import status
from coalkit.runtime.storage import choose_seed

MAX_TAXA = 100_000
DRAWS = (1000, 10**9)


@dataclass(frozen=True, eq=False)
class AncestorAccuracy:
    methods: dict[str, Accuracy]
    states: int
    tree: Tree
    """The taxa that were used, rooted at the ancestor."""
    seed: int

    def to_dict(self) -> dict[str, Any]:
        return {
            **{method: accuracy._asdict() for method, accuracy in self.methods.items()},
            "states": self.states,
            "num_taxa": len(self.tree.leaf_names()),
            "seed": self.seed,
        }


def design_accuracy(
    tree: TreeSource,
    *,
    states: int = 4,
    keep: Collection[str] | None = None,
    ancestor: Collection[str] | None = None,
    outgroups: bool = False,
    methods: Sequence[str] = METHODS,
    draws: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> AncestorAccuracy:
    """The chance, per site, that each of `methods` names the true state of an ancestor.

    Lengths are in substitutions per site, and all changes among the `states` are equally likely.
    The ancestor is the root, or the common ancestor of the taxa in `ancestor`. It stays the same
    node when only the taxa in `keep` are used. `outgroups` also uses taxa that do not descend from
    it. `draws` is the number of simulated sites, where a value has to be sampled.
    """
    check_model(states, methods)
    given = InputTree(tree, MAX_TAXA)
    clade = find_clade(given, methods, ancestor=ancestor, outgroups=outgroups, keep=keep)
    seed = choose_seed(seed)
    everything = [np.ones(len(clade.names), dtype=bool)]
    measured = {}
    with start_workers(threads) as workers:
        for method in methods:
            status(f"Measuring {method}")
            (measured[method],) = make_scorer(clade, method, states, seed, draws, workers).measure(everything)
    return AncestorAccuracy(measured, states, clade.tree, seed)


def make_scorer(
    clade: Clade, method: str, states: int, seed: int, draws: int | None, workers: Workers
) -> Fitch | AncestralLikelihood:
    if draws is not None and not DRAWS[0] <= draws <= DRAWS[1]:
        raise InputError(f"use {DRAWS[0]:,} to {DRAWS[1]:,} draws, not {draws:,}")
    if method.startswith("fitch"):
        return Fitch(clade.shape, states, ambiguous=method == "fitch_ambiguous")
    return AncestralLikelihood(clade.shape, states, method == "joint_ml", seed, draws, workers)
