"""Runs chains in short segments, until they converge or time runs out.

Every decision but the time limit depends only on the draws, and every segment has its own seed. The result
is therefore the same on any number of workers, and after resuming from a checkpoint.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.demography.diagnostics import Summary, shortfalls, summarise
from coalkit.demography.genealogy import Genealogy
from coalkit.demography.sampler import COLUMNS, Model, advance, new_chain
from coalkit.runtime.parallel import Workers, stop_if_cancelled
from coalkit.runtime.progress import status
from coalkit.runtime.storage import Checkpoint

FIRST_CHECK = 100
# Past these totals over all chains, every second record is dropped.
MOST_DRAWS = 2_000_000
MOST_TREES = 1000
MOST_TREE_TIPS = 500_000
_LEAST_BURN_IN = 0.1
_SECONDS_PER_CALL = 0.05
_SECONDS_PER_ROUND = 4.0
_LEAST_SECONDS_BETWEEN_SAVES = 2.0


class Records(NamedTuple):
    """What one chain has recorded, at the multiples of the run's two strides."""

    trace: Floats
    parents: Integers
    """Trees x nodes."""
    times: Floats


class Strides(NamedTuple):
    draws: int
    trees: int


@dataclass(frozen=True, eq=False)
class Run:
    seed: int
    states: list[Genealogy]
    records: list[Records]
    iterations: int = 0
    """Made so far by each chain."""
    next_check: int = FIRST_CHECK

    @classmethod
    def from_starts(cls, seed: int, starts: list[Genealogy]) -> "Run":
        nodes = len(starts[0].time)
        empty = Records(np.empty((0, len(COLUMNS))), np.empty((0, nodes), np.int32), np.empty((0, nodes)))
        return cls(seed, starts, [empty] * len(starts))

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Run":
        states = [Genealogy(*state) for state in saved["states"]]
        records = [Records(*kept) for kept in saved["records"]]
        return cls(saved["seed"], states, records, saved["iterations"], saved["next_check"])

    def strides(self, iterations: int) -> Strides:
        """The powers of two at which a run of this length keeps its records."""
        chains, tips = len(self.states), len(self.states[0].time) // 2 + 1
        allowed = MOST_DRAWS // chains, max(min(MOST_TREES, MOST_TREE_TIPS // tips) // chains, 2)
        return Strides(*(1 << (iterations // (most + 1)).bit_length() for most in allowed))

    def burn_in(self) -> int:
        """The number of each chain's recorded draws that are left out: a tenth, or up to half if need be.

        It is at least twice what the chains took, on average, to climb to their later log-likelihood.
        """
        count = len(self.records[0].trace)
        levels = [kept.trace[:, COLUMNS.index("log_likelihood")] for kept in self.records]
        climb = np.mean([np.argmax(level >= level[count // 2 :].mean()) for level in levels])
        return min(math.ceil(max(_LEAST_BURN_IN * count, 2 * climb)), count // 2)

    def draws(self, column: str) -> Floats:
        """Chains x draws, after the burn-in."""
        start = self.burn_in()
        return np.array([kept.trace[start:, COLUMNS.index(column)] for kept in self.records])


@dataclass(frozen=True)
class Goal:
    parameters: tuple[str, ...]
    ess: int
    same_target: bool
    deadline: float
    """By `time.monotonic`."""


@dataclass(frozen=True)
class Verdict:
    parameters: dict[str, Summary]
    log_likelihood: Summary
    shortfalls: list[str]


class _Segment(NamedTuple):
    state: Genealogy
    first: int
    last: int
    strides: Strides
    seed: Sequence[int]


def run_chains(
    model: Model, run: Run, goal: Goal, workers: Workers, checkpoint: Checkpoint
) -> tuple[Run, Verdict]:
    seconds = max(_SECONDS_PER_ROUND / len(run.states), 0.25)
    next_save, progress = 0.0, ""
    try:
        while True:
            if run.iterations < run.next_check:
                status(f"Sampling: {run.iterations:,} iterations of each chain{progress}")
                slowest = max(_seconds_per_iteration(model, state) for state in run.states)
                last = min(run.iterations + max(int(seconds / slowest), 10), run.next_check)
                run = _extend(model, run, last, workers)
            now = time.monotonic()
            if run.iterations == run.next_check or now > goal.deadline:
                verdict = _judge(run, goal)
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


def _seconds_per_iteration(model: Model, state: Genealogy) -> float:
    """A rough figure from the sizes alone: a measured one would make the result depend on the machine."""
    tips, patterns = model.sites.masks.shape
    substitutions = (state.time.sum() + state.time[-1]) * model.sites.num_columns
    steps = tips * (patterns * model.rate_table.shape[1] + 10 * model.schedule.rounds + 50)
    # Moving one node's time looks at every other's.
    comparisons = model.schedule.rounds * tips**2
    return 15e-9 * steps + 200e-9 * substitutions + 1.5e-9 * comparisons


def _judge(run: Run, goal: Goal) -> Verdict:
    parameters = {name: summarise(run.draws(name), same_target=goal.same_target) for name in goal.parameters}
    log_likelihood = summarise(run.draws("log_likelihood"), same_target=goal.same_target)
    return Verdict(parameters, log_likelihood, shortfalls(parameters, log_likelihood, goal.ess))


def _lengthening(verdict: Verdict, goal: Goal) -> float:
    """Aim a little past the ESS, but trust a low one less: the chains may still be settling."""
    ess = float(np.min([summary.ess for summary in verdict.parameters.values()]))
    if not ess < goal.ess:
        return 1.4
    return min(1.1 * goal.ess / ess, 2.0 if ess < 100 else 8.0)


def _extend(model: Model, run: Run, last: int, workers: Workers) -> Run:
    before, strides = run.strides(run.iterations), run.strides(last)
    segments = [
        _Segment(state, run.iterations, last, strides, (run.seed, chain, 1 + run.iterations))
        for chain, state in enumerate(run.states)
    ]
    draw_step, tree_step = strides.draws // before.draws, strides.trees // before.trees
    states, records = [], []
    for old, (state, new) in zip(run.records, workers.map(_run_segment, model, segments), strict=True):
        parts = zip(old, new, (draw_step, tree_step, tree_step), strict=True)
        records.append(
            Records._make(np.concatenate([kept[step - 1 :: step], more]) for kept, more, step in parts)
        )
        states.append(state)
    return replace(run, states=states, records=records, iterations=last)


def _run_segment(model: Model, segment: _Segment) -> tuple[Genealogy, Records]:
    chain, rng = new_chain(model, segment.state), np.random.default_rng(segment.seed)
    first, last, strides = segment.first, segment.last, segment.strides
    trace = np.empty((last - first, len(COLUMNS)))
    trees = (last // strides.trees - first // strides.trees, len(chain.tree.time))
    parents, times = np.empty(trees, np.int32), np.empty(trees)
    done = first
    while done < last:
        stop_if_cancelled()
        per_call = min(int(_SECONDS_PER_CALL / _seconds_per_iteration(model, chain.tree)), done) + 1
        until = min(done + per_call, last, (done // strides.trees + 1) * strides.trees)
        advance(chain, done == first, trace[done - first : until - first], rng)
        done = until
        if done % strides.trees == 0:
            row = done // strides.trees - first // strides.trees - 1
            parents[row], times[row] = chain.tree.parent, chain.tree.time
    return chain.tree, Records(trace[-(first + 1) % strides.draws :: strides.draws], parents, times)
