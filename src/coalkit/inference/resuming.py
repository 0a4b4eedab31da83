"""Runs one search from each start, keeping enough on disk to resume a killed run to the same answer."""

import dataclasses
import functools
import hashlib
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np

from coalkit.inference.problem import Problem
from coalkit.inference.search import State, search
from coalkit.inference.settling import Outcome
from coalkit.parallel import Workers
from coalkit.storage import Checkpoint
from coalkit.trees.population_tree import PopulationTree

SECONDS_BETWEEN_SAVES = 1.0

_log = logging.getLogger(__name__)


def search_from_starts(
    problem: Problem, starts: list[PopulationTree], workers: Workers, folder: Path | None
) -> Outcome:
    """The best outcome. A finished search resumes at its last step, which it repeats."""
    checkpoint = Checkpoint(folder, _fingerprint(problem, starts) if folder else {})
    states = [State(tree, problem.first_draws) for tree in starts]
    if (saved := checkpoint.load()) is not None:
        states = [_decode(state) for state in saved["states"]]
        _log.info(f"Resuming the search from step {sum(state.step for state in states) + 1}.")
    last_save = -np.inf

    def save(number: int, state: State) -> None:
        nonlocal last_save
        states[number] = state
        if time.monotonic() - last_save >= SECONDS_BETWEEN_SAVES:
            checkpoint.save({"states": [vars(state) for state in states]})
            last_save = time.monotonic()

    outcomes = (
        search(problem, states[number], workers, functools.partial(save, number))
        for number in range(len(states))
    )
    return max(outcomes, key=lambda outcome: outcome.best.total)


def _fingerprint(problem: Problem, starts: list[PopulationTree]) -> dict[str, Any]:
    def digest(*arrays: Any) -> str:
        return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()

    limits = {
        field.name: getattr(problem, field.name)
        for field in dataclasses.fields(problem)
        if field.name != "loci"
    }
    return {
        "input data": digest(*problem.loci.graphs, problem.loci.count),
        "start trees": digest(*(array for tree in starts for array in tree)),
        **limits,
    }


def _decode(saved: dict[str, Any]) -> State:
    trees = {
        name: tuple(PopulationTree(*tree) for tree in saved[name]) for name in ("left", "beaten", "close")
    }
    return State(**{**saved, **trees, "tree": PopulationTree(*saved["tree"])})
