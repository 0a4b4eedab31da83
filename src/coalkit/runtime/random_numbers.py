"""A small generator for kernels (SplitMix64). Each locus gets its own stream, so threads change nothing."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from coalkit.runtime.compilation.jit import lean_kernel

Stream = NDArray[np.uint64]

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


def derive_seed(*keys: int | str | bytes) -> int:
    """A seed for one part of a run, from the run's seed and whatever names that part."""
    return int.from_bytes(hashlib.blake2b(repr(keys).encode(), digest_size=7).digest())


def new_stream() -> Stream:
    return np.zeros(1, dtype=np.uint64)


@lean_kernel
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return bits ^ (bits >> np.uint64(31))


@lean_kernel
def hashed(number: int) -> int:
    """Hashes may be summed. That takes two rounds: after one, 20 would give just twice what 10 does."""
    return int(np.int64(_scramble(_scramble(np.uint64(number)) + _STEP)))


@lean_kernel
def _next_bits(stream: Stream) -> np.uint64:
    stream[0] += _STEP
    return _scramble(stream[0])


@lean_kernel
def restart(stream: Stream, seed: int, locus: int) -> None:
    stream[0] = np.uint64(seed)
    stream[0] = _next_bits(stream) ^ np.uint64(locus)
    stream[0] = _next_bits(stream)


@lean_kernel
def uniform(stream: Stream) -> float:
    """From [0, 1)."""
    return float(np.int64(_next_bits(stream) >> np.uint64(11))) * 2.0**-53


@lean_kernel
def below(stream: Stream, count: int) -> int:
    return int(uniform(stream) * count)
