"""Pass a NamedTuple of arrays to kernels as one pointer.

Numba passes a tuple by value. For the sampler's, that is some 800 words a call, slow to run and to compile.
Its own `structref` needs reference counts, which kernels go without.
"""

import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

Fields = TypeVar("Fields")


class _Reference(types.Type):
    def __init__(self, pointee: Any) -> None:
        self.pointee = pointee
        super().__init__(f"{pointee.instance_class.__name__}{zlib.crc32(pointee.name.encode()):08x}")


@register_model(_Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.pointee).get_value_type().as_pointer())


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:  # type: ignore[override]
        field = reference.pointee[reference.pointee.fields.index(name)]
        return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(_Reference)
def _get_field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    index = reference.pointee.fields.index(name)
    field = cgutils.gep_inbounds(builder, pointer, 0, index)
    return field if isinstance(reference.pointee[index], types.BaseNamedTuple) else _load(builder, field)


def _load(builder: Any, pointer: Any) -> Any:
    """Word by word, each marked as never changing, so that loops need not read it again."""
    kind = pointer.type.pointee
    if not isinstance(kind, ir.Aggregate):
        word = builder.load(pointer)
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word
    value = kind(ir.Undefined)
    for index in range(len(kind.elements)):
        part = _load(builder, cgutils.gep_inbounds(builder, pointer, 0, index))
        value = builder.insert_value(value, part, index)
    return value


@intrinsic
def _by_reference(typing_context: Any, fields: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        copy = cgutils.alloca_once_value(builder, args[0])
        # An empty instruction hides where the pointer came from, so no load can move above the copying.
        return builder.asm(ir.FunctionType(copy.type, [copy.type]), "", "=r,0,~{memory}", [copy], True)

    return _Reference(fields)(fields), build


by_reference = cast(Callable[[Fields], Fields], _by_reference)
"""For an entry to call. The result has the tuple's attributes, and lasts until the entry returns."""
