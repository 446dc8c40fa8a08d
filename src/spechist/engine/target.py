"""The processor that kernels are compiled for, and arrays laid out for its vectors."""

import math
import os
from ctypes import addressof, c_char

import llvmlite.binding as llvm
import numpy as np

ENTRY = "spechist_entry"
CPU = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get(
    "NUMBA_CPU_FEATURES", "" if CPU == "generic" else llvm.get_host_cpu_features().flatten()
)
#: How many float32 values one vector register holds.
LANES = 16 if "+avx512f" in FEATURES else 8 if "+avx" in FEATURES else 4


def address(array: np.ndarray) -> int:
    """Where a C-contiguous array starts. The buffer tells it four times as fast as NumPy."""
    if not array.size:
        return 0
    if array.flags.writeable:
        return addressof(c_char.from_buffer(array))
    return array.ctypes.data


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line."""
    size = math.prod(shape)
    spare = np.empty(size + 16, np.float32)
    start = -address(spare) % 64 // 4
    return spare[start : start + size].reshape(shape)


def as_stack(planes: np.ndarray) -> np.ndarray:
    """Contiguous float32, with one axis for all that come before the last two."""
    return np.ascontiguousarray(planes, np.float32).reshape(-1, *planes.shape[-2:])


def padded_width(width: int) -> int:
    return -(-width // LANES) * LANES


def padded(lines: np.ndarray) -> np.ndarray:
    """Contiguous float32, with zeros up to whole vectors along the last axis."""
    if not lines.shape[-1] % LANES:
        return np.ascontiguousarray(lines, np.float32)
    whole = np.zeros((*lines.shape[:-1], padded_width(lines.shape[-1])), np.float32)
    whole[..., : lines.shape[-1]] = lines
    return whole
