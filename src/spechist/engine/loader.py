"""Runs the functions in `kernels` as machine code that is compiled once per machine.

Importing Numba and opening its cache takes longer than classifying hundreds of images. So the
object code that Numba produces is stored here, and later runs load it with llvmlite alone.

A kernel takes C-contiguous arrays, integers, floats and named tuples of those. It writes its
results into its arguments, allocates nothing, raises nothing, and runs without the GIL.
"""

import contextlib
import ctypes
import hashlib
import logging
import math
import os
import struct
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Hashable
from functools import cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from ..images.threads import fork_safe_lock
from .target import CPU, ENTRY, FEATURES, address, aligned

KEPT_SECONDS = 7 * 24 * 3600
#: A thread's buffer of more floats than this is given back by the next call that needs fewer.
KEPT_FLOATS = 1 << 21
LOG = logging.getLogger("spechist")

type Entry = Callable[[bytes], None]
_loaded: dict[Hashable, Entry] = {}
_loading, _buffers = fork_safe_lock(), threading.local()


class Constant:
    """An argument that many calls share, and that is unpacked only once."""

    def __init__(self, value: Any) -> None:
        self.value, self._words = value, list[int]()
        self.layout = _flatten(value, self._words)

    def words(self) -> list[int]:
        return self._words


class Scratch(Constant):
    """A tuple of float32 arrays for a kernel to work in, which hold nothing from call to call.

    They lie in a buffer that each thread keeps, since fresh memory faults on every page.
    """

    def __init__(self, *shapes: tuple[int, ...]) -> None:
        super().__init__(tuple(np.empty([0] * len(shape), np.float32) for shape in shapes))
        sizes = (-(-math.prod(shape) // 16) * 16 for shape in shapes)  # whole cache lines
        *starts, self._size = accumulate(sizes, initial=0)
        self._arrays = list(zip(starts, shapes, strict=True))

    def words(self) -> list[int]:
        kept = getattr(_buffers, "size", -1)
        if not self._size <= kept <= max(self._size, KEPT_FLOATS):
            _buffers.array = aligned((self._size,))
            _buffers.size, _buffers.start = self._size, address(_buffers.array)
        return [word for at, shape in self._arrays for word in (_buffers.start + 4 * at, *shape)]


class Kernel:
    """A function of `kernels`, named as ``"module.function"``.

    Arguments given here lead those of every call. A call takes at most one `Scratch`.
    """

    def __init__(self, name: str, *leading: Any) -> None:
        self._name, self.leading = name, Constant(leading)
        self._entries: dict[Hashable, Entry] = {}

    def __call__(self, *arguments: Any) -> None:
        words = self.leading.words().copy()
        layout = _flatten(arguments, words)
        if (entry := self._entries.get(layout)) is None:
            key = self._name, self.leading.layout, layout
            entry = self._entries[layout] = _entry(key, self.leading.value + arguments)
        entry(struct.pack(f"{len(words)}q", *words))


def cache_folder() -> Path:
    """Where compiled kernels are kept."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("SPECHIST_CACHE") or Path(home, "spechist"))


def _entry(key: tuple[Any, ...], arguments: tuple[Any, ...]) -> Entry:
    if key not in _loaded:
        with _loading:
            if key not in _loaded:
                _loaded[key] = _link(_object_code(key, arguments))
    return _loaded[key]


def _flatten(value: Any, words: list[int]) -> Hashable:
    """Append a value to a kernel's 64-bit words, and return what its type depends on."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("kernels take C-contiguous arrays")
        words += (address(value), *value.shape)
        return value.dtype, value.ndim
    if isinstance(value, tuple):
        return tuple([_flatten(item, words) for item in value])
    if isinstance(value, Constant):
        words += value.words()
        return value.layout
    if isinstance(value, float | np.floating):
        words += struct.unpack("q", struct.pack("d", value))
        return "float"
    words.append(int(value))
    return "int"


@cache
def _build() -> str:
    """A digest of all that the machine code depends on, but for a kernel's name and types."""
    numba: Any = find_spec("numba")  # importing it, or its metadata, would take too long
    sources = [*Path(__file__).parent.rglob("*.py"), Path(numba.origin).with_name("_version.py")]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    tools = sys.version, np.__version__, llvmlite.__version__, llvm.get_process_triple()
    return _digest(tools, CPU, FEATURES, settings, *map(Path.read_bytes, sorted(sources)))


def _digest(*parts: object) -> str:
    own = (part if isinstance(part, bytes) else repr(part).encode() for part in parts)
    return hashlib.sha256(b"".join(own)).hexdigest()


def _object_code(key: tuple[Any, ...], arguments: tuple[Any, ...]) -> bytes:
    """The stored code if it is whole, current and private, or else freshly compiled code."""
    path = cache_folder() / f"{key[0]}-{_build()[:12]}{_digest(key)[:12]}.o"
    with contextlib.suppress(OSError):
        stored = _read_private(path)
        if _digest(path.name, stored[64:]).encode() == stored[:64]:
            return stored[64:]
    LOG.info("compiling %s for this processor (first run only)", key[0])
    from .kernels.entry import compile_entry

    code: bytes = _machine().emit_object(compile_entry(key[0], _plain(arguments)))
    with contextlib.suppress(OSError):  # without a cache, every process compiles for itself
        _store(path, _digest(path.name, code).encode() + code)
    return code


def _plain(value: Any) -> Any:
    """With what each `Constant` stands for in its place."""
    if isinstance(value, Constant):
        return _plain(value.value)
    if not isinstance(value, tuple):
        return value
    return getattr(value, "_make", tuple)(map(_plain, value))


def _read_private(path: Path) -> bytes:
    """Nothing, if another user could have written the file or put it there."""
    if not hasattr(os, "geteuid"):
        return path.read_bytes()
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        own, folder = os.fstat(file.fileno()), path.parent.stat()
        owned = {own.st_uid, folder.st_uid} <= {0, os.geteuid()}
        if owned and not (own.st_mode & 0o022 or folder.st_mode & 0o002):
            return file.read()
    LOG.warning("%s is not used, as other users can write to it or to its folder", path)
    return b""


def _store(path: Path, data: bytes) -> None:
    """Other builds' code goes only once it is old, since two installations may share a cache."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(data)
    Path(draft.name).replace(path)
    for other in path.parent.glob(f"*.*-{'[0-9a-f]' * 24}.o"):
        if _build()[:12] not in other.name and time.time() - other.stat().st_mtime > KEPT_SECONDS:
            other.unlink()


def _machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(CPU, FEATURES, opt=2, reloc=reloc, jit=True)


def _link(code: bytes) -> Entry:
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    entry = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(linker.get_function_address(ENTRY))
    linker.detach()  # the code stays loaded for the life of the process
    return entry
