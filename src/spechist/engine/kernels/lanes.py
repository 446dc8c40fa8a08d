"""Vector instructions from Python.

A `vectorised` routine runs once, while Numba compiles its caller. Its arguments are stand-ins,
and each operation on them emits one instruction. Python's own loops, lists and recursion
therefore unroll at no cost, and `loop` and `when` are the control flow that remains at run time.
"""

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

from ..target import LANES

INT, FLOAT = ir.IntType(64), ir.FloatType()
VECTOR, _BITS = ir.VectorType(FLOAT, LANES), ir.IntType(LANES)


class _Builder(threading.local):
    """Stands for the builder of the routine that this thread is emitting."""

    current: ir.IRBuilder

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("current"), name)


builder = _Builder()


class Value:
    """An integer, or a vector: of float32, unless `counting` packs it."""

    def __init__(self, value: ir.Value) -> None:
        self.ir = value

    def _apply(self, whole: str, real: str, other: Value | float, swap: bool = False) -> Value:
        a, b = self.ir, _like(self, other)
        a, b = (b, a) if swap else (a, b)
        if a.type != VECTOR:
            return Value(getattr(builder, whole)(a, b))
        return Value(getattr(builder, real)(a, b, flags=["contract"]))

    def _compare(self, operator: str, other: Value | float) -> Value:
        compare = builder.fcmp_ordered if self.ir.type == VECTOR else builder.icmp_signed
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
        return Value(builder.fneg(self.ir))

    def across_lanes(self) -> Value:
        """The sum of the lanes, in every lane."""
        total = self
        for step in range(1, LANES.bit_length()):
            total += shuffle(total, total, [lane ^ (LANES >> step) for lane in range(LANES)])
        return total


class Pointer:
    """A C-contiguous array, indexed as if flat."""

    def __init__(self, data: ir.Value, shape: list[Value]) -> None:
        self.data, self.shape = data, shape

    def __add__(self, offset: Value | int) -> Pointer:
        return Pointer(builder.gep(self.data, [_whole(offset)]), self.shape)

    def __getitem__(self, index: Value | int) -> Value:
        """An integer, or a float in every lane."""
        item = builder.load((self + index).data)
        if item.type != FLOAT:
            return Value(builder.sext(item, INT))
        first = Value(builder.insert_element(VECTOR(ir.Undefined), item, INT(0)))
        return shuffle(first, first, [0] * LANES)

    def load(self, index: Value | int) -> Value:
        return Value(builder.load(self._vector(index), align=4))

    def store(self, index: Value | int, vector: Value) -> None:
        builder.store(vector.ir, self._vector(index), align=4)

    def add_sum(self, index: Value | int, vector: Value) -> None:
        """Add up a vector's lanes into one float64."""
        total = builder.extract_element(vector.across_lanes().ir, INT(0))
        (self + index).add(builder.fpext(total, ir.DoubleType()))

    def add(self, number: ir.Value) -> None:
        """Add to the first item."""
        builder.store(builder.fadd(builder.load(self.data), number), self.data)

    def _vector(self, index: Value | int) -> ir.Value:
        return builder.bitcast((self + index).data, VECTOR.as_pointer())


class Variable:
    """A value that a `loop` carries from one turn to the next."""

    def __init__(self, value: Value) -> None:
        self._slot = cgutils.alloca_once(builder.current, value.ir.type)
        self.value = value

    @property
    def value(self) -> Value:
        return Value(builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        builder.store(value.ir, self._slot)


def splat(number: float) -> Value:
    return Value(VECTOR([float(number)] * LANES))


def pickers(indices: Pointer) -> Iterator[Callable[[Pointer], Value]]:
    """Runs a block once, with the fastest way to take the items at `LANES` indices from a line."""
    words, lanes = ir.VectorType(ir.IntType(32), LANES), list(range(LANES))
    own = builder.load(builder.bitcast(indices.data, words.as_pointer()), align=4)

    def run_as(order: list[int]) -> ir.Value:
        starts = Value(builder.sub(own, words(order)))
        same = builder.bitcast(starts.equals(shuffle(starts, starts, [0] * LANES)).ir, _BITS)
        return builder.icmp_signed("==", same, _BITS(-1))

    def one_by_one(line: Pointer) -> Value:
        vector = VECTOR(ir.Undefined)
        for lane, place in enumerate(places):
            vector = builder.insert_element(vector, builder.load((line + place).data), INT(lane))
        return Value(vector)

    places, forwards, backwards = [indices[i] for i in lanes], run_as(lanes), run_as(lanes[::-1])
    with builder.if_then(forwards):
        yield lambda line: line.load(places[0])
    with builder.if_then(backwards):
        yield lambda line: shuffle(line.load(places[-1]), splat(0), lanes[::-1])
    with builder.if_then(builder.not_(builder.or_(forwards, backwards))):
        yield one_by_one


def opaque(constant: Value) -> Value:
    """The same value, which the optimiser can no longer simplify instructions by."""
    slot = cgutils.alloca_once_value(builder.current, constant.ir)
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r,~{memory}", [slot], True)
    return Value(builder.load(slot))


def shuffle(a: Value, b: Value, lanes: list[int]) -> Value:
    """Pick lanes out of two vectors laid end to end."""
    picks = ir.VectorType(ir.IntType(32), LANES)(lanes)
    return Value(builder.shuffle_vector(a.ir, b.ir, picks))


def where(condition: Value, a: Value, b: Value | float) -> Value:
    return Value(builder.select(condition.ir, a.ir, _like(a, b)))


def maximum(a: Value, b: Value | float) -> Value:
    return where(a > b, a, b)


def minimum(a: Value, b: Value | float) -> Value:
    return where(a < b, a, b)


def sqrt(vector: Value) -> Value:
    kind = ir.FunctionType(VECTOR, [VECTOR])
    root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
    return Value(builder.call(root, [vector.ir]))


def loop(start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
    """``range``, at run time."""
    bounds = _whole(start), _whole(stop), _whole(step)
    with cgutils.for_range_slice(builder.current, *bounds) as (index, _):
        yield Value(index)


def when(condition: Value) -> AbstractContextManager[Any]:
    """``if``, at run time."""
    return builder.if_then(condition.ir)


def vectorised(routine: Callable[..., None]) -> Any:
    """Let kernels call a routine on arrays, integers and named tuples of those."""

    def emit(context: Any, caller: ir.IRBuilder, signature: Any, packed: Any) -> Any:
        name = f"{routine.__module__}.{routine.__name__}.{signature}"
        if name not in caller.module.globals:
            kind = ir.FunctionType(ir.VoidType(), [packed[0].type])
            function = ir.Function(caller.module, kind, name)
            function.linkage = "internal"
            builder.current = ir.IRBuilder(function.append_basic_block())
            _align_stack()
            routine(*_stand_in(context, signature.args[0], function.args[0]))
            builder.ret_void()
        caller.call(caller.module.globals[name], packed)
        return context.get_dummy_value()

    def typer(_: Any, *kinds: Any) -> Any:
        plain = [types.unliteral(kind) for kind in kinds]
        return types.void(types.StarArgTuple.from_types(plain)), emit

    typer.__name__ = routine.__name__
    return intrinsic(typer)


def _align_stack() -> None:
    """Or spilled vectors straddle cache lines. LLVM aligns a frame only for a variable's sake."""
    slot = builder.alloca(VECTOR)
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)


def _stand_in(context: Any, kind: Any, value: ir.Value) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder.current, value)
        return Pointer(array.data, [Value(n) for n in cgutils.unpack_tuple(builder, array.shape)])
    if not isinstance(kind, types.BaseTuple):
        return Value(context.cast(builder.current, value, kind, types.int64))
    items = [_stand_in(context, k, builder.extract_value(value, i)) for i, k in enumerate(kind)]
    if isinstance(kind, types.BaseNamedTuple):
        return SimpleNamespace(**dict(zip(kind.fields, items, strict=True)))
    return items


def _whole(number: Value | int) -> ir.Value:
    return number.ir if isinstance(number, Value) else INT(number)


def _like(model: Value, other: Value | float) -> ir.Value:
    if isinstance(other, Value):
        return other.ir
    kind = model.ir.type
    if kind == VECTOR:
        return splat(other).ir
    return INT(other) if kind == INT else kind([other] * kind.count)
