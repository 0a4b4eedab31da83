"""A compiler for kernels in which only a literal index, as in `row[-1]`, may count from the end.

Numba otherwise tests every index for a minus sign, which keeps it from vectorising a tight loop.
"""

from typing import Any

from numba.core import ir, types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import get_definition, guard
from numba.core.typed_passes import NopythonRewrites


@register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(FunctionPass):
    _name = "coalkit_unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            is_indexing = isinstance(node, ir.SetItem) or getattr(node, "op", None) == "getitem"
            if is_indexing and isinstance(signature.args[0], types.Array):
                array, index, *value = signature.args
                # Numba refuses to overwrite an entry.
                del state.calltypes[node]
                state.calltypes[node] = signature.replace(
                    args=(array, _unsigned(state, node.index, index), *value)
                )
        return True


def _unsigned(state: Any, variable: Any, kind: Any) -> Any:
    if isinstance(kind, types.Integer):
        return kind if isinstance(state.typemap[variable.name], types.Literal) else types.uintp
    definition = guard(get_definition, state.func_ir, variable)
    if getattr(definition, "op", None) == "build_tuple":
        return types.Tuple([_unsigned(state, *each) for each in zip(definition.items, kind, strict=True)])
    return kind


class UnsignedCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_UnsignedIndices, NopythonRewrites)
        pipeline.finalize()
        return [pipeline]
