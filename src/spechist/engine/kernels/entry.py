"""Compiles a kernel behind an entry point that takes its arguments as one array of words."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import count
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import config, types

from ..target import ENTRY

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


@contextmanager
def _plain_settings() -> Iterator[None]:
    """A user's aids for debugging Numba code would leave no machine code, or code that raises."""
    before = config.DISABLE_JIT, config.BOUNDSCHECK
    config.DISABLE_JIT, config.BOUNDSCHECK = False, None
    try:
        yield
    finally:
        config.DISABLE_JIT, config.BOUNDSCHECK = before


@_plain_settings()
def helper(function: Callable[..., Any]) -> Any:
    """Let kernels call a function."""
    return numba.njit(_nrt=False, **_OPTIONS)(function)


@_plain_settings()
def compile_entry(name: str, arguments: tuple[Any, ...]) -> llvm.ModuleRef:
    """An optimised module whose entry point calls the kernel on arguments like these."""
    home, attribute = name.split(".")
    kernel = getattr(import_module(f".{home}", __package__), attribute)
    kinds, dispatcher = tuple(map(_kind, arguments)), helper(kernel)
    dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds]
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    module.link_in(llvm.parse_assembly(str(_caller(compiled, kinds))))
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = "external" if function.name == ENTRY else "internal"
        elif function.name.startswith(("numba_", "NRT_", "Py")):
            raise TypeError(f"{name} needs {function.name} from Numba's runtime")
    return module


def _caller(compiled: Any, kinds: tuple[types.Type, ...]) -> ir.Module:
    context, word = compiled.target_context, ir.IntType(64)
    module = context.create_module(ENTRY)
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [word.as_pointer()]), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    words = (builder.load(builder.gep(entry.args[0], [word(index)])) for index in count())
    values = [_rebuild(context, builder, kind, words) for kind in kinds]
    callee = context.declare_function(module, compiled.fndesc)
    context.call_conv.call_function(builder, callee, types.none, kinds, values)
    builder.ret_void()
    return module


def _kind(value: Any) -> types.Type:
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_kind(item) for item in value], type(value))
    return types.float64 if isinstance(value, float | np.floating) else types.int64


def _rebuild(context: Any, builder: ir.IRBuilder, kind: Any, words: Iterator[ir.Value]) -> Any:
    """The inverse of ``loader._flatten``."""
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
