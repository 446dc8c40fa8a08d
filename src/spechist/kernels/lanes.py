"""Vector instructions from Python.

A `vectorised` routine runs once, while Numba compiles its caller. Its arguments are stand-ins,
and each operation on them emits one instruction. Python's own loops, lists and recursion
therefore unroll at no cost, and `loop` and `when` are the control flow that remains at run time.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partialmethod
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..native import LANES

INT, FLOAT = ir.IntType(64), ir.FloatType()
VECTOR = ir.VectorType(FLOAT, LANES)
_emitting = threading.local()


class Value:
    """An integer, or a vector of float32."""

    def __init__(self, value: ir.Value) -> None:
        self.ir = value

    def _apply(self, whole: str, real: str, other: Value | float, swap: bool = False) -> Value:
        a, b = self.ir, _like(self, other)
        a, b = (b, a) if swap else (a, b)
        if a.type == INT:
            return Value(getattr(_emitting.builder, whole)(a, b))
        return Value(getattr(_emitting.builder, real)(a, b, flags=["contract"]))

    def _compare(self, operator: str, other: Value | float) -> Value:
        builder = _emitting.builder
        compare = builder.icmp_signed if self.ir.type == INT else builder.fcmp_ordered
        return Value(compare(operator, self.ir, _like(self, other)))

    __add__ = __radd__ = partialmethod(_apply, "add", "fadd")
    __mul__ = __rmul__ = partialmethod(_apply, "mul", "fmul")
    __sub__ = partialmethod(_apply, "sub", "fsub")
    __rsub__ = partialmethod(_apply, "sub", "fsub", swap=True)
    __truediv__ = __floordiv__ = partialmethod(_apply, "sdiv", "fdiv")
    __rtruediv__ = partialmethod(_apply, "sdiv", "fdiv", swap=True)
    __gt__ = partialmethod(_compare, ">")
    __lt__ = partialmethod(_compare, "<")
    equals = partialmethod(_compare, "==")

    def __neg__(self) -> Value:
        return Value(_emitting.builder.fneg(self.ir))

    def across_lanes(self) -> Value:
        """The sum of the lanes, in every lane."""
        total = self
        for step in range(1, LANES.bit_length()):
            total += shuffle(total, total, [lane ^ (LANES >> step) for lane in range(LANES)])
        return total


class Memory:
    """A C-contiguous array, indexed as if flat."""

    def __init__(self, data: ir.Value, shape: list[Value]) -> None:
        self.data, self.shape = data, shape

    def __add__(self, offset: Value | int) -> Memory:
        return Memory(_emitting.builder.gep(self.data, [_whole(offset)]), self.shape)

    def __getitem__(self, index: Value | int) -> Value:
        """An integer, or a float in every lane."""
        builder = _emitting.builder
        item = builder.load((self + index).data)
        if item.type != FLOAT:
            return Value(builder.sext(item, INT))
        first = Value(builder.insert_element(VECTOR(ir.Undefined), item, INT(0)))
        return shuffle(first, first, [0] * LANES)

    def load(self, index: Value | int) -> Value:
        return Value(_emitting.builder.load(self._vector(index), align=4))

    def store(self, index: Value | int, vector: Value) -> None:
        _emitting.builder.store(vector.ir, self._vector(index), align=4)

    def gather(self, indices: list[Value]) -> Value:
        builder, vector = _emitting.builder, VECTOR(ir.Undefined)
        for lane, index in enumerate(indices):
            vector = builder.insert_element(vector, builder.load((self + index).data), INT(lane))
        return Value(vector)

    def add_sum(self, index: Value | int, vector: Value) -> None:
        """Add up a vector's lanes into one float64."""
        builder, place = _emitting.builder, (self + index).data
        total = builder.extract_element(vector.across_lanes().ir, INT(0))
        total = builder.fpext(total, ir.DoubleType())
        builder.store(builder.fadd(builder.load(place), total), place)

    def _vector(self, index: Value | int) -> ir.Value:
        return _emitting.builder.bitcast((self + index).data, VECTOR.as_pointer())


class Variable:
    """A value that a `loop` carries from one turn to the next."""

    def __init__(self, value: Value) -> None:
        self._slot = cgutils.alloca_once(_emitting.builder, value.ir.type)
        self.value = value

    @property
    def value(self) -> Value:
        return Value(_emitting.builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        _emitting.builder.store(value.ir, self._slot)


def splat(number: float) -> Value:
    return Value(VECTOR([float(number)] * LANES))


def shuffle(a: Value, b: Value, lanes: list[int]) -> Value:
    """Pick lanes out of two vectors laid end to end."""
    picks = ir.VectorType(ir.IntType(32), LANES)(lanes)
    return Value(_emitting.builder.shuffle_vector(a.ir, b.ir, picks))


def where(condition: Value, a: Value, b: Value | float) -> Value:
    return Value(_emitting.builder.select(condition.ir, a.ir, _like(a, b)))


def maximum(a: Value, b: Value | float) -> Value:
    return where(a > b, a, b)


def minimum(a: Value, b: Value | float) -> Value:
    return where(a < b, a, b)


def sqrt(vector: Value) -> Value:
    builder, kind = _emitting.builder, ir.FunctionType(VECTOR, [VECTOR])
    root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
    return Value(builder.call(root, [vector.ir]))


def loop(start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
    """``range``, at run time."""
    bounds = _whole(start), _whole(stop), _whole(step)
    with cgutils.for_range_slice(_emitting.builder, *bounds) as (index, _):
        yield Value(index)


def when(condition: Value) -> AbstractContextManager[Any]:
    """``if``, at run time."""
    return _emitting.builder.if_then(condition.ir)


def vectorised(routine: Callable[..., None]) -> Any:
    """Let kernels call a routine on arrays, integers and named tuples of those."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> Any:
        name = f"{routine.__module__}.{routine.__name__}.{signature}"
        if name not in builder.module.globals:
            kind = ir.FunctionType(ir.VoidType(), [packed[0].type])
            function = ir.Function(builder.module, kind, name)
            function.linkage = "internal"
            _emitting.builder = ir.IRBuilder(function.append_basic_block())
            routine(*_stand_in(context, signature.args[0], function.args[0]))
            _emitting.builder.ret_void()
        builder.call(builder.module.globals[name], packed)
        return context.get_dummy_value()

    def typer(_: Any, *kinds: Any) -> Any:
        plain = [types.unliteral(kind) for kind in kinds]
        return types.void(types.StarArgTuple.from_types(plain)), emit

    typer.__name__ = routine.__name__
    return intrinsic(typer)


def _stand_in(context: Any, kind: Any, value: ir.Value) -> Any:
    builder = _emitting.builder
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        return Memory(array.data, [Value(n) for n in cgutils.unpack_tuple(builder, array.shape)])
    if not isinstance(kind, types.BaseTuple):
        return Value(context.cast(builder, value, kind, types.int64))
    items = [_stand_in(context, k, builder.extract_value(value, i)) for i, k in enumerate(kind)]
    if isinstance(kind, types.BaseNamedTuple):
        return SimpleNamespace(**dict(zip(kind.fields, items, strict=True)))
    return items


def _whole(number: Value | int) -> ir.Value:
    return number.ir if isinstance(number, Value) else INT(number)


def _like(model: Value, other: Value | float) -> ir.Value:
    if isinstance(other, Value):
        return other.ir
    return INT(other) if model.ir.type == INT else splat(other).ir
