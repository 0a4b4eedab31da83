"""Runs one search from each start, keeping enough on disk to resume a killed run to the same answer."""

import functools
import logging
import math
import time

from coalkit.analyses.infer.run import Run
from coalkit.analyses.infer.search.phases import SearchResult, SearchState, search
from coalkit.evidence.comparison import Alternative
from coalkit.evidence.interface import SearchEvidence
from coalkit.models.population_graph import PopulationGraph
from coalkit.models.population_tree import PopulationTree

SECONDS_BETWEEN_SAVES = 1.0
"""A small search would otherwise spend its time saving."""

_log = logging.getLogger(__name__)


def search_from_starts(evidence: SearchEvidence, starts: list[PopulationTree], run: Run) -> SearchResult:
    """The best result. A finished search resumes at its last step, which it repeats."""
    checkpoint = run.checkpoint("trees", evidence, starts, vars(evidence.constraints))
    if states := checkpoint.load((SearchState, Alternative, PopulationGraph)):
        _log.info(f"Resuming the search from step {sum(state.step for state in states) + 1}.")
    states = states or [SearchState(tree) for tree in starts]
    last_save = -math.inf

    def save(number: int, state: SearchState) -> None:
        nonlocal last_save
        states[number] = state
        if time.monotonic() - last_save >= SECONDS_BETWEEN_SAVES:
            checkpoint.save(states)
            last_save = time.monotonic()

    results = (
        search(evidence, states[number], run.workers, functools.partial(save, number))
        for number in range(len(states))
    )
    return max(results, key=lambda result: result.best.log_likelihood)
