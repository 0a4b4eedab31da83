"""The one policy for compiling kernels: no GIL, and a cache that cannot go stale.

There is no `fastmath`. With it, a kernel rounds differently when freshly compiled and when read from
the cache, so a seed would not give one answer on a first run, on a cluster and after a resume.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import types
from numba.core.compiler import Compiler

from coalkit.runtime.compilation.cache import KernelCache
from coalkit.runtime.compilation.indexing import UnsignedCompiler
from coalkit.runtime.compilation.interpreted import interpreted
from coalkit.runtime.compilation.linking import for_linking

Function = TypeVar("Function", bound=Callable[..., Any])

IS_COMPILED = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
"""False under NUMBA_DISABLE_JIT=1, when kernels run as Python so that they can be debugged."""


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, for use from Python and from other kernels."""
    compiled = _compile(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def lean_kernel(function: Function) -> Function:
    """Like `kernel`, for a function that only kernels call and that allocates nothing.

    It is cached as part of its callers, and has no wrapper for Python, from which a call would crash.
    It does no reference counting, which otherwise costs more than a small function's own work.
    """
    if not vars(function).get("is_vectorised"):
        vars(function)["pipeline_class"] = for_linking(vars(function).get("pipeline_class", Compiler))
    compiled = _compile(function, no_cpython_wrapper=True, _nrt=False)
    if not IS_COMPILED:
        return compiled
    find_template = compiled.get_call_template
    # Numba would otherwise compile the function afresh for each constant that it is called with.
    compiled.get_call_template = lambda given, named: find_template(tuple(map(types.unliteral, given)), named)
    return cast(Function, compiled)


def unsigned_indices(function: Function) -> Function:
    """Write this under either decorator, and only a literal index, as in `row[-1]`, may count from the end.

    A computed index that is negative then reads outside the array. So ask for it only in the loops of an
    engine that it is measured to make a tenth faster.
    """
    vars(function)["pipeline_class"] = UnsignedCompiler
    return function


def vectorised(function: Function) -> Function:
    """Write this under `lean_kernel`, and the function is optimised by itself before its callers take it in.

    A loop over sites that is first optimised within a large caller is left scalar, and is three times slower.
    """
    vars(function)["is_vectorised"] = True
    return function


def _compile(function: Function, **options: bool) -> Any:
    if not IS_COMPILED:
        return interpreted(function)
    return cast(Any, numba.njit)(
        function,
        nogil=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        pipeline_class=vars(function).get("pipeline_class"),
        **options,
    )
