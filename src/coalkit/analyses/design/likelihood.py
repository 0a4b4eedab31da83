"""The accuracy of marginal and joint likelihood: exact for few taxa, and otherwise bounded or sampled."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from coalkit.analyses.design.certainty import BoundedMarginal
from coalkit.analyses.design.clade import Shape
from coalkit.analyses.design.pruning import Patterns, flip_gains, score_patterns, simulate_patterns
from coalkit.analyses.design.scorer import Accuracy, Scorer
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.runtime.parallel import Workers

# The most patterns that are listed: to report an accuracy, and at each step of a search.
_MAX_PATTERNS_TO_MEASURE = 200_000
_MAX_PATTERNS_TO_SEARCH = 12_000
# Numbers of simulated sites follow from a budget of state updates, within limits.
_MEASURE_WORK, _MEASURE_DRAWS = 4e8, (4000, 1_000_000)
_SEARCH_WORK, _SEARCH_DRAWS = 6e8, (100_000, 1_000_000)
_STEP_WORK = 6e7
_DOUBTFUL_MISS, _SMALLEST_SHARE = 0.1, 0.03
_BATCH_STATES, _BATCH_DRAWS = 10**7, 2500
_SEARCH_STREAM, _MEASURE_STREAM, _THINNING_STREAM = range(3)


class AncestralLikelihood:
    def __init__(
        self, shape: Shape, states: int, joint: bool, seed: int, draws: int | None, workers: Workers
    ) -> None:
        self.shape = shape
        self.states = states
        self.is_bounded = states == 2 and not joint
        self._joint = joint
        self._approximate: Scorer = (
            BoundedMarginal(shape)
            if self.is_bounded
            else _Sampled(shape, states, joint, seed, draws, workers)
        )

    def measure(self, sets: Sequence[Booleans]) -> list[Accuracy]:
        listed = [int(kept.sum()) <= _most_taxa(self.states, _MAX_PATTERNS_TO_MEASURE) for kept in sets]
        others = iter(self._approximate.measure(list(itertools.compress(sets, np.logical_not(listed)))))
        return [
            Accuracy(self.exact(kept)) if few else next(others)
            for kept, few in zip(sets, listed, strict=True)
        ]

    def flips(self, kept: Booleans, leaves: Integers) -> Floats:
        largest = int(kept.sum()) + (-1 if kept[leaves].all() else 1)
        if largest > _most_taxa(self.states, _MAX_PATTERNS_TO_SEARCH):
            return self._approximate.flips(kept, leaves)
        return np.array([self.exact(kept ^ (np.arange(len(kept)) == leaf)) for leaf in leaves])

    def exact(self, kept: Booleans) -> float:
        patterns, copies = _distinct_patterns(int(kept.sum()), self.states)
        rows = np.where(kept, np.cumsum(kept) - 1, -1)
        credit, chance = score_patterns(self.shape, self.states, self._joint, patterns, rows)
        return min(float(np.sum(credit * chance * copies)), 1.0)

    def exact_work(self, taxa: int) -> float:
        """About how many state updates `exact` takes; infinite if it would list too many patterns."""
        if taxa > _most_taxa(self.states, _MAX_PATTERNS_TO_MEASURE):
            return math.inf
        return _num_patterns(taxa, self.states) * (taxa * self.states + self.shape.num_leaves / 8)


class _Sampled:
    """Every set is scored on the same simulated sites, so that most noise cancels between sets.

    Searching and measuring use separate sites: a search favours sets that are lucky on its own.
    """

    def __init__(
        self, shape: Shape, states: int, joint: bool, seed: int, draws: int | None, workers: Workers
    ) -> None:
        self._shape, self._states, self._joint = shape, states, joint
        self._seed, self._workers = seed, workers
        site_work = len(shape.length) * states
        self._measure_draws = draws or int(np.clip(_MEASURE_WORK / site_work, *_MEASURE_DRAWS))

    def measure(self, sets: Sequence[Booleans]) -> list[Accuracy]:
        def moments(batch: tuple[int, int]) -> Floats:
            patterns = self._simulate(_MEASURE_STREAM, batch)
            misses = (self._misses(patterns, _own_rows(kept)) for kept in sets)
            return np.array([(miss.sum(), miss @ miss) for miss in misses])

        if not sets:
            return []
        draws = self._measure_draws
        mean, square = np.transpose(sum(self._workers.map_here(moments, self._batches(draws)))) / draws
        # Near an accuracy of 1 the sample may hold no miss at all, so the error allows for one more.
        errors = np.hypot(np.sqrt(np.maximum(square - mean**2, 0) / (draws - 1)), 1 / draws)
        return [
            Accuracy(float(1 - miss), float(error), "standard_error")
            for miss, error in zip(mean, errors, strict=True)
        ]

    def flips(self, kept: Booleans, leaves: Integers) -> Floats:
        # Each step gets the same work, so the late, close choices among few taxa get the most sites.
        site_work = self._states * (1 + self._joint) * _joins_to_flip(self._shape, kept, leaves)
        batches = self._search_sites[: math.ceil(_STEP_WORK / site_work / _BATCH_DRAWS)]
        model, rows = (self._shape, self._states, self._joint), _own_rows(kept)
        gains = self._workers.map_here(lambda sites: flip_gains(*model, *sites, rows, leaves), batches)
        return np.sum(list(gains), axis=0) / sum(weights.sum() for _, weights in batches)

    @functools.cached_property
    def _search_sites(self) -> list[tuple[Patterns, Floats]]:
        """Batches of sites with weights. Most sites leave no doubt, so few of those are kept."""

        def thinned(batch: tuple[int, int]) -> tuple[Patterns, Floats]:
            patterns = self._simulate(_SEARCH_STREAM, batch)
            miss = self._misses(patterns, np.arange(len(patterns)))
            share = np.sqrt(np.clip(miss / _DOUBTFUL_MISS, _SMALLEST_SHARE**2, 1))
            kept = np.random.default_rng([self._seed, _THINNING_STREAM, batch[0]]).random(batch[1]) < share
            return patterns[:, kept], 1 / share[kept]

        draws = int(np.clip(_SEARCH_WORK / (len(self._shape.length) * self._states), *_SEARCH_DRAWS))
        parts = zip(*self._workers.map_here(thinned, self._batches(draws)), strict=True)
        patterns, weights = (np.concatenate(part, axis=-1) for part in parts)
        spans = [slice(begin, begin + _BATCH_DRAWS) for begin in range(0, len(weights), _BATCH_DRAWS)]
        return [(np.ascontiguousarray(patterns[:, span]), weights[span]) for span in spans]

    def _batches(self, draws: int) -> list[tuple[int, int]]:
        """The first site and the size of each batch. They do not depend on the number of threads."""
        size = min(_BATCH_DRAWS, -(-draws // 8), _BATCH_STATES // len(self._shape.length))
        return [(begin, min(size, draws - begin)) for begin in range(0, draws, size)]

    def _simulate(self, stream: int, batch: tuple[int, int]) -> Patterns:
        generator = np.random.default_rng([self._seed, stream, batch[0]])
        return simulate_patterns(self._shape, self._states, batch[1], generator)

    def _misses(self, patterns: Patterns, rows: Integers) -> Floats:
        return 1 - score_patterns(self._shape, self._states, self._joint, patterns, rows)[0]


def _joins_to_flip(shape: Shape, kept: Booleans, leaves: Integers) -> int:
    """The joins that prune one site, and then recompute the path above each of `leaves`."""
    joins, has_taxa = shape.joins(), kept.tolist()
    for _, left, right in joins:
        has_taxa.append(has_taxa[left] or has_taxa[right])
    on_path = [0] * len(has_taxa)
    for node, left, right in reversed(joins):
        on_path[left], on_path[right] = on_path[node] + has_taxa[right], on_path[node] + has_taxa[left]
    return int(kept.sum()) + sum(on_path[leaf] + 1 for leaf in leaves)


def _own_rows(kept: Booleans) -> Integers:
    return np.where(kept, np.arange(len(kept)), -1)


@functools.cache
def _num_patterns(taxa: int, states: int, used: int = 0) -> int:
    """The number of patterns that differ by more than the names of their states."""
    if taxa == 0:
        return 1
    fresh = _num_patterns(taxa - 1, states, used + 1) if used < states else 0
    return used * _num_patterns(taxa - 1, states, used) + fresh


@functools.cache
def _most_taxa(states: int, max_patterns: int) -> int:
    return next(taxa for taxa in itertools.count() if _num_patterns(taxa + 1, states) > max_patterns)


@functools.lru_cache(maxsize=32)
def _distinct_patterns(taxa: int, states: int) -> tuple[Patterns, Floats]:
    """The patterns whose states first appear in the order 0, 1, 2, ..., and how many each stands for."""
    patterns = np.zeros((1, 1), dtype=np.uint8)
    for _ in range(taxa - 1):
        column, state = np.nonzero(np.arange(states) <= patterns.max(axis=0)[:, None] + 1)
        patterns = np.vstack([patterns[:, column], state.astype(np.uint8)])
    renamings = np.cumprod(np.arange(states, 0, -1.0))
    return np.ascontiguousarray(patterns), renamings[patterns.max(axis=0)]
