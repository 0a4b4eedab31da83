"""Runs kernels as plain Python under NUMBA_DISABLE_JIT=1, with the arithmetic of compiled code."""

import functools
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np

# Python's own raise an error where the processor gives an infinity or NaN, which kernels rely on.
_IEEE_MATH = types.SimpleNamespace(
    **vars(math) | {name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sqrt")}
)


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    if "math" in function.__globals__:
        function.__globals__["math"] = _IEEE_MATH

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*arguments)

    return run
