"""Instructions that Numba does not offer."""

from typing import Any

import numba
from llvmlite.ir import FunctionType
from numba.extending import intrinsic

from coalkit.runtime.compilation.jit import IS_COMPILED


def _type_multiply_add(_context: Any, _x: Any, _y: Any, _z: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = values[0].type
        shape = FunctionType(kind, [kind] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [kind], shape), values)

    return numba.float64(numba.float64, numba.float64, numba.float64), build


multiply_add: Any = intrinsic(_type_multiply_add) if IS_COMPILED else lambda x, y, z: x * y + z
"""x y + z, in one instruction if there is one. Unlike fast math, it leaves the compiler no choice."""
