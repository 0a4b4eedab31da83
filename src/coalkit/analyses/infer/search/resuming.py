"""Runs one search from each start, keeping enough on disk to resume a killed run to the same answer."""

import dataclasses
import functools
import logging
import math
import time
from pathlib import Path
from typing import Any

from coalkit.analyses.infer.search.phases import Phase, SearchResult, State, search
from coalkit.evidence.comparison import Alternative
from coalkit.evidence.interface import Evidence
from coalkit.models.population_tree import PopulationTree
from coalkit.runtime.parallel import Workers
from coalkit.runtime.storage import Checkpoint, digest

SECONDS_BETWEEN_SAVES = 1.0

_log = logging.getLogger(__name__)


def search_from_starts(
    evidence: Evidence, starts: list[PopulationTree], workers: Workers, folder: Path | None
) -> SearchResult:
    """The best result. A finished search resumes at its last step, which it repeats."""
    checkpoint = Checkpoint(folder, _fingerprint(evidence, starts) if folder else {})
    states = [State(tree) for tree in starts]
    if (saved := checkpoint.load()) is not None:
        states = [_decode(**state) for state in saved["states"]]
        _log.info(f"Resuming the search from step {sum(state.step for state in states) + 1}.")
    last_save = -math.inf

    def save(number: int, state: State) -> None:
        nonlocal last_save
        states[number] = state
        if time.monotonic() - last_save >= SECONDS_BETWEEN_SAVES:
            checkpoint.save({"states": [dataclasses.asdict(state) for state in states]})
            last_save = time.monotonic()

    results = (
        search(evidence, states[number], workers, functools.partial(save, number))
        for number in range(len(states))
    )
    return max(results, key=lambda result: result.best.log_likelihood)


def _fingerprint(evidence: Evidence, starts: list[PopulationTree]) -> dict[str, Any]:
    return {
        "input data": evidence.fingerprint(),
        "start trees": digest(*(array for tree in starts for array in tree)),
        "seed": evidence.seed,
        **vars(evidence.constraints),
    }


def _decode(tree: Any, phase: str, step: int, visited: Any, last_gain: float, compared: Any) -> State:
    visited = tuple((PopulationTree(*left), Phase(when)) for left, when in visited)
    compared = tuple(Alternative(**each | {"model": PopulationTree(*each["model"])}) for each in compared)
    return State(PopulationTree(*tree), Phase(phase), step, visited, last_gain, compared)
