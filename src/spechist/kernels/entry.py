"""Compiles a kernel behind an entry point that takes its arguments as one array of words."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..native import ENTRY

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def helper(function: Callable[..., Any]) -> Any:
    """Let kernels call a function."""
    return numba.njit(_nrt=False, **_OPTIONS)(function)


def compile_entry(kernel: Callable[..., None], arguments: tuple[Any, ...]) -> llvm.ModuleRef:
    """An optimised module whose entry point calls the kernel on arguments like these."""
    kinds = _kind(arguments)
    compiled = helper(kernel)

    @intrinsic
    def unpack(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> Any:
            first = builder.inttoptr(values[0], ir.IntType(64).as_pointer())
            words = (builder.load(builder.gep(first, [ir.IntType(64)(i)])) for i in count())
            return _rebuild(context, builder, kinds, words)

        return kinds(address), emit

    entry = helper(lambda address: compiled(*unpack(address)))
    entry.compile((types.int64,))
    result = entry.overloads[(types.int64,)]
    module = llvm.parse_assembly(result.library.get_llvm_str())
    for function in module.functions:
        if function.name == result.fndesc.mangled_name:
            function.name = ENTRY
        elif not function.is_declaration:
            function.linkage = "internal"
        elif function.name.startswith(("numba_", "NRT_", "Py")):
            raise TypeError(f"{kernel.__name__} needs {function.name} from Numba's runtime")
    return module


def _kind(value: Any) -> types.Type:
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_kind(item) for item in value], type(value))
    return types.float64 if isinstance(value, float | np.floating) else types.int64


def _rebuild(context: Any, builder: ir.IRBuilder, kind: Any, words: Iterator[ir.Value]) -> Any:
    """The inverse of ``native._flatten``."""
    if isinstance(kind, types.BaseTuple):
        items = [_rebuild(context, builder, item, words) for item in kind]
        return context.make_tuple(builder, kind, items)
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    steps = [ir.IntType(64)(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for side in reversed(shape):
        steps.insert(0, builder.mul(steps[0], side))
    context.populate_array(
        array, data=data, shape=shape, strides=steps[1:], itemsize=steps[-1], meminfo=None
    )
    return array._getvalue()
