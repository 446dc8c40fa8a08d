"""Runs the functions in `kernels` as machine code that is compiled once per machine.

Importing Numba and opening its cache takes longer than classifying hundreds of images. So the
object code that Numba produces is stored here, and later runs load it with llvmlite alone.

A kernel takes C-contiguous arrays, integers, floats and named tuples of those. It writes its
results into its arguments, allocates nothing, raises nothing, and runs without the GIL.
"""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import logging
import os
import struct
from collections.abc import Callable, Hashable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from ..images.threads import fork_safe_lock

ENTRY = "spechist_entry"
LOG = logging.getLogger("spechist")
_CPU = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
_FEATURES = os.environ.get(
    "NUMBA_CPU_FEATURES", "" if _CPU == "generic" else llvm.get_host_cpu_features().flatten()
)
#: How many float32 values one vector register holds.
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4

_loaded: dict[Hashable, Callable[[bytes], None]] = {}
_loading = fork_safe_lock()


class Kernel:
    """A function of `spechist.engine.kernels`, named as ``"module.function"``.

    Arguments given here lead those of every call, and are unpacked only once.
    """

    def __init__(self, name: str, *leading: Any) -> None:
        self._name, self.leading = name, leading
        self._words: list[int] = []
        self._layout = _flatten(leading, self._words)

    def __call__(self, *arguments: Any) -> None:
        words = self._words.copy()
        key = self._name, self._layout, _flatten(arguments, words)
        if key not in _loaded:
            with _loading:
                if key not in _loaded:
                    _loaded[key] = _link(_object_code(key, self.leading + arguments))
        _loaded[key](struct.pack(f"{len(words)}q", *words))


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line."""
    size = 1
    for side in shape:
        size *= side
    spare = np.empty(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def cache_folder() -> Path:
    """Where compiled kernels are kept."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("SPECHIST_CACHE") or Path(home, "spechist"))


def _flatten(value: Any, words: list[int]) -> Hashable:
    """Append a value to a kernel's 64-bit words, and return what its type depends on."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("kernels take C-contiguous arrays")
        words += (value.ctypes.data, *value.shape)
        return value.dtype, value.ndim
    if isinstance(value, tuple):
        return tuple([_flatten(item, words) for item in value])
    if isinstance(value, float | np.floating):
        words += struct.unpack("q", struct.pack("d", value))
        return "float"
    words.append(int(value))
    return "int"


@cache
def _source_digest() -> str:
    """Kernels also compile in the constants and the tuples' fields of the engine."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _object_code(key: tuple[Any, ...], arguments: tuple[Any, ...]) -> bytes:
    """The stored code if it is whole and current, or else freshly compiled code."""
    identity = key, _source_digest(), llvmlite.__version__, llvm.get_process_triple()
    digest = hashlib.sha256(repr((identity, _CPU, _FEATURES)).encode()).hexdigest()
    path = cache_folder() / f"{key[0]}-{digest[:24]}.o"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    LOG.info("compiling %s for this processor (first run only)", key[0])
    module, function = key[0].split(".")
    kernel = getattr(import_module(f".kernels.{module}", __package__), function)
    compiled = import_module(".kernels.entry", __package__).compile_entry(kernel, arguments)
    code: bytes = _machine().emit_object(compiled)
    with contextlib.suppress(OSError):  # without a cache, every process compiles for itself
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
    return code


def _machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(_CPU, _FEATURES, opt=2, reloc=reloc, jit=True)


def _link(code: bytes) -> Callable[[bytes], None]:
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    entry = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(linker.get_function_address(ENTRY))
    linker.detach()  # the code stays loaded for the life of the process
    return entry
