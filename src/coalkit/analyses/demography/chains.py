"""Runs chains in short segments, until they converge or time runs out.

Every decision but the time limit depends only on the draws, and every segment has its own seed. The result
is therefore the same on any number of workers, and after resuming from a checkpoint.
"""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coalkit.analyses.demography.chain import TUNING_ITERATIONS
from coalkit.analyses.demography.diagnostics import Summary, shortfalls, summarise, summarise_known
from coalkit.analyses.demography.model import Model, State
from coalkit.analyses.demography.quantities import Quantities, Units, name_quantities
from coalkit.analyses.demography.sampler import LOG_LIKELIHOOD
from coalkit.analyses.demography.schedule import seconds_per_iteration
from coalkit.analyses.demography.segments import Records, Segment, Strides, run_segment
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
class Run:
    seed: int
    states: list[State]
    records: list[Records]
    iterations: int = 0
    """Made so far by each chain."""
    next_check: int = FIRST_CHECK

    @classmethod
    def from_starts(cls, model: Model, seed: int, starts: list[State]) -> "Run":
        nodes = len(starts[0].time)
        empty = Records(
            np.empty((0, model.num_columns)), np.empty((0, nodes), np.int32), np.empty((0, nodes))
        )
        return cls(seed, starts, [empty] * len(starts))

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Run":
        states = [State(*state) for state in saved["states"]]
        records = [Records(*kept) for kept in saved["records"]]
        return cls(saved["seed"], states, records, saved["iterations"], saved["next_check"])

    def strides(self, iterations: int) -> Strides:
        """The powers of two at which a run of this length keeps its records."""
        chains, tips = len(self.states), len(self.states[0].time) // 2 + 1
        draws = min(MOST_DRAWS, MOST_VALUES // self.records[0].trace.shape[1])
        allowed = max(draws // chains, FIRST_CHECK), max(min(MOST_TREES, MOST_TREE_TIPS // tips) // chains, 2)
        return Strides(*(1 << (iterations // (most + 1)).bit_length() for most in allowed))

    def burn_in(self, model: Model) -> int:
        """The number of each chain's recorded draws that are left out: a tenth, or up to half if need be.

        It covers the tuning, and twice what the average chain took to climb to its later log-likelihood.
        """
        count = len(self.records[0].trace)
        levels = [model.locus_column(kept.trace, LOG_LIKELIHOOD).sum(axis=1) for kept in self.records]
        climb = np.mean([np.argmax(level >= level[count // 2 :].mean()) for level in levels])
        tuning = TUNING_ITERATIONS / self.strides(self.iterations).draws
        return min(math.ceil(max(_LEAST_BURN_IN * count, 2 * climb, tuning)), count // 2)

    def kept(self, model: Model) -> Floats:
        """Chains x draws x columns, after the burn-in."""
        start = self.burn_in(model)
        return np.array([kept.trace[start:] for kept in self.records])


@dataclass(frozen=True)
class Goal:
    units: Units
    ess: int
    same_target: bool
    deadline: float
    """By `time.monotonic`."""


@dataclass(frozen=True)
class Verdict:
    draws: Quantities
    summaries: dict[str, Summary]
    """Of the parameters and the cells."""
    log_likelihood: Summary
    least_ess: float
    shortfalls: list[str]


def run_chains(
    model: Model, run: Run, goal: Goal, workers: Workers, checkpoint: Checkpoint
) -> tuple[Run, Verdict]:
    per_round = max(int(max(_SECONDS_PER_ROUND / len(run.states), 0.25) / seconds_per_iteration(model)), 10)
    next_save, progress = 0.0, ""
    try:
        while True:
            if run.iterations < run.next_check:
                status(f"Sampling: {run.iterations:,} iterations of each chain{progress}")
                run = _extend(model, run, min(run.iterations + per_round, run.next_check), workers)
            now = time.monotonic()
            if run.iterations == run.next_check or now > goal.deadline:
                verdict = _judge(model, run, goal)
                if not verdict.shortfalls or now > goal.deadline:
                    checkpoint.save(vars(run))
                    return run, verdict
                progress = f"; at the last check, {verdict.shortfalls[0]}"
                run = replace(run, next_check=math.ceil(run.iterations * _lengthening(verdict, goal)))
            if now >= next_save:
                started = time.monotonic()
                checkpoint.save(vars(run))
                next_save = started + max(_LEAST_SECONDS_BETWEEN_SAVES, 30 * (time.monotonic() - started))
    except KeyboardInterrupt:
        checkpoint.save(vars(run))
        raise


def _judge(model: Model, run: Run, goal: Goal) -> Verdict:
    found = name_quantities(model, goal.units, run.kept(model))
    summaries = {
        name: summarise_known(draws)
        if name in found.fixed and not np.ptp(draws)
        else summarise(draws, same_target=goal.same_target)
        for name, draws in (found.parameters | found.cells).items()
    }
    log_likelihood = summarise(found.others["log_likelihood"], same_target=goal.same_target)
    watched = {name: summary for name, summary in summaries.items() if name not in found.fixed}
    ess = float(np.min([summary.ess for summary in watched.values()]))
    return Verdict(found, summaries, log_likelihood, ess, shortfalls(watched, log_likelihood, goal.ess))


def _lengthening(verdict: Verdict, goal: Goal) -> float:
    """Aim a little past the ESS, but trust a low one less: the chains may still be settling."""
    ess = verdict.least_ess
    if not ess < goal.ess:
        return 1.4
    return min(1.1 * goal.ess / ess, 2.0 if ess < 100 else 8.0)


def _extend(model: Model, run: Run, last: int, workers: Workers) -> Run:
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
        records.append(
            Records._make(np.concatenate([kept[step - 1 :: step], more]) for kept, more, step in parts)
        )
        states.append(state)
    return replace(run, states=states, records=records, iterations=last)
