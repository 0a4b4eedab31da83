"""Runs chains in short segments, until they converge or time runs out.

Every decision but the time limit depends only on the draws, and every segment has its own seed. The result
is therefore the same on any number of workers, and after resuming from a checkpoint.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from coalkit.analyses.demography.mcmc.chain import ChainState
from coalkit.analyses.demography.mcmc.diagnostics import PosteriorSummary, shortfalls, summarise
from coalkit.analyses.demography.mcmc.schedule import seconds_per_iteration
from coalkit.analyses.demography.mcmc.segments import ChainRecord, Segment, Strides, run_segment
from coalkit.analyses.demography.mcmc.tuning import TUNING_ITERATIONS
from coalkit.analyses.demography.model.quantities import Quantities, name_quantities
from coalkit.analyses.demography.model.specification import LOG_LIKELIHOOD, DemographicModel
from coalkit.arrays import Floats
from coalkit.runtime.checkpoint import Checkpoint
from coalkit.runtime.parallel import Workers
from coalkit.runtime.progress import status

FIRST_CHECK = 100
# Past these totals over all chains, every second record is dropped.
MOST_DRAWS = 2_000_000
MOST_VALUES = 30_000_000
MOST_TREES = 1000
MOST_TREE_TIPS = 500_000
_LEAST_BURN_IN = 0.1
_SECONDS_PER_ROUND = 4.0
_LEAST_SECONDS_BETWEEN_SAVES = 2.0


@dataclass(frozen=True, eq=False)
class McmcRun:
    seed: int
    states: list[ChainState]
    records: list[ChainRecord]
    iterations: int = 0
    """Made so far by each chain."""
    next_check: int = FIRST_CHECK

    @classmethod
    def from_starts(cls, model: DemographicModel, seed: int, starts: list[ChainState]) -> "McmcRun":
        nodes = len(starts[0].time)
        trace = np.empty((0, model.num_columns))
        empty = ChainRecord(trace, np.empty((0, nodes), np.int32), np.empty((0, nodes)))
        return cls(seed, starts, [empty] * len(starts))

    def strides(self, iterations: int) -> Strides:
        """The powers of two at which a run of this length keeps its records."""
        chains, tips = len(self.states), len(self.states[0].time) // 2 + 1
        draws = min(MOST_DRAWS, MOST_VALUES // self.records[0].trace.shape[1])
        allowed = max(draws // chains, FIRST_CHECK), max(min(MOST_TREES, MOST_TREE_TIPS // tips) // chains, 2)
        return Strides(*(1 << (iterations // (most + 1)).bit_length() for most in allowed))

    def burn_in(self, model: DemographicModel) -> int:
        """The number of each chain's recorded draws that are left out: a tenth, or up to half if need be.

        It covers the tuning, and twice what the average chain took to climb to its later log-likelihood.
        """
        count = len(self.records[0].trace)
        levels = [model.locus_column(kept.trace, LOG_LIKELIHOOD).sum(axis=1) for kept in self.records]
        climb = np.mean([np.argmax(level >= level[count // 2 :].mean()) for level in levels])
        tuning = TUNING_ITERATIONS / self.strides(self.iterations).draws
        return min(math.ceil(max(_LEAST_BURN_IN * count, 2 * climb, tuning)), count // 2)

    def kept(self, model: DemographicModel) -> Floats:
        """The trace after the burn-in, shaped (chains, draws, columns)."""
        start = self.burn_in(model)
        return np.array([kept.trace[start:] for kept in self.records])


@dataclass(frozen=True)
class Verdict:
    draws: Quantities
    summaries: dict[str, PosteriorSummary]
    """The posterior of each parameter, and of each cell of a skygrid."""
    log_likelihood: PosteriorSummary
    least_ess: float
    shortfalls: list[str]


def run_chains(
    model: DemographicModel, run: McmcRun, ess: int, deadline: float, workers: Workers, checkpoint: Checkpoint
) -> tuple[McmcRun, Verdict]:
    """`deadline` is a reading of `time.monotonic`."""
    per_round = max(int(max(_SECONDS_PER_ROUND / len(run.states), 0.25) / seconds_per_iteration(model)), 10)
    next_save, progress = 0.0, ""
    try:
        while True:
            if run.iterations < run.next_check:
                status(f"Sampling: {run.iterations:,} iterations of each chain{progress}")
                run = _extend(model, run, min(run.iterations + per_round, run.next_check), workers)
            now = time.monotonic()
            if run.iterations == run.next_check or now > deadline:
                verdict = _judge(model, run, ess)
                if not verdict.shortfalls or now > deadline:
                    checkpoint.save(run)
                    return run, verdict
                progress = f"; at the last check, {verdict.shortfalls[0]}"
                longer = run.iterations * _lengthening(verdict.least_ess, ess)
                run = replace(run, next_check=math.ceil(longer))
            if now >= next_save:
                started = time.monotonic()
                checkpoint.save(run)
                next_save = started + max(_LEAST_SECONDS_BETWEEN_SAVES, 30 * (time.monotonic() - started))
    except KeyboardInterrupt:
        checkpoint.save(run)
        raise


def _judge(model: DemographicModel, run: McmcRun, ess: int) -> Verdict:
    found = name_quantities(model, run.kept(model))
    summaries = {
        name: summarise(draws, same_target=model.free_topology, fixed=name in found.fixed)
        for name, draws in (found.parameters | found.cells).items()
    }
    log_likelihood = summarise(found.others["log_likelihood"], same_target=model.free_topology)
    watched = {name: summary for name, summary in summaries.items() if name not in found.fixed}
    least_ess = float(np.min([summary.ess for summary in watched.values()]))
    return Verdict(found, summaries, log_likelihood, least_ess, shortfalls(watched, log_likelihood, ess))


def _lengthening(reached: float, wanted: int) -> float:
    """Aim a little past the ESS, but trust a low one less: the chains may still be settling."""
    if not reached < wanted:
        return 1.4
    return min(1.1 * wanted / reached, 2.0 if reached < 100 else 8.0)


def _extend(model: DemographicModel, run: McmcRun, last: int, workers: Workers) -> McmcRun:
    before, strides = run.strides(run.iterations), run.strides(last)
    threads = math.ceil(workers.threads / len(run.states))
    segments = [
        Segment(state, run.iterations, last, strides, (run.seed, chain, 1 + run.iterations), threads)
        for chain, state in enumerate(run.states)
    ]
    draw_step, tree_step = strides.draws // before.draws, strides.trees // before.trees
    states, records = [], []
    for old, (state, new) in zip(run.records, workers.map(run_segment, model, segments), strict=True):
        parts = zip(old, new, (draw_step, tree_step, tree_step), strict=True)
        thinned = (np.concatenate([kept[step - 1 :: step], more]) for kept, more, step in parts)
        records.append(ChainRecord._make(thinned))
        states.append(state)
    return replace(run, states=states, records=records, iterations=last)
