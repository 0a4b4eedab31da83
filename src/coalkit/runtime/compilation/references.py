"""Lets kernels hand a NamedTuple of arrays to each other as one pointer.

Numba passes every field of every array separately, which comes to hundreds of arguments for the
engines' structures. Drawing a history takes over twice as long that way.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from coalkit.runtime.compilation.jit import IS_COMPILED


class _Reference(types.Type):
    def __init__(self, structure: Any) -> None:
        self.structure = structure
        super().__init__(f"reference({structure})")

    @property
    def mangling_args(self) -> Any:
        return "reference", [self.structure]

    def field(self, name: str) -> tuple[int, Any]:
        position = self.structure.fields.index(name)
        kind = self.structure[position]
        return position, _Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.structure).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:  # type: ignore[override]
        return kind.field(name)[1] if name in kind.structure.fields else None


@lower_getattr_generic(_Reference)
def _load_field(context: Any, builder: Any, kind: _Reference, pointer: Any, name: str) -> Any:
    position, field = kind.field(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, position)
    if isinstance(field, _Reference):
        return address
    return impl_ret_borrowed(context, builder, field, builder.load(address))


def _refer(_typing_context: Any, structure: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _Reference(structure)(structure), generate


by_reference: Any = intrinsic(_refer) if IS_COMPILED else lambda structure: structure
"""Call this on an argument of an outermost kernel. The result is valid until that kernel returns."""
