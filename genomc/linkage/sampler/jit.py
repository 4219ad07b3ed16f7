"""Numba's options, in one place, and the bit operations on meiosis indicators."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from genomc.mcmc import kernels

Function = TypeVar("Function", bound=Callable[..., Any])
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bits = NDArray[np.int64]
"""One bit for each meiosis, 64 to a word."""

# Without reference counts a kernel cannot allocate, but threads that share arrays do not fight over them.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_KERNEL_SOURCES = f"_{zlib.crc32(b''.join(source for source in _SOURCES if b'@kernel' in source)):08x}"


def is_cached(function: Any) -> bool:
    """Whether calling an entry will be quick, or will first take a minute to compile."""
    return bool(function.signatures) or any(
        Path(function.stats.cache_path).glob(f"*.{function.__qualname__}-*.nbc")
    )


def entry(function: Function) -> Function:
    """Compile a function that Python calls.

    Numba's cache watches only the function's own file, so its name is made to change with every kernel's.
    """
    function.__qualname__ += _KERNEL_SOURCES
    return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Let compiled code call a function. Called from Python, it runs uncompiled."""
    return cast(Function, register_jitable(no_cpython_wrapper=True, forceinline=False, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A kernel that is pasted into its callers. A real call copies every array header of its tuples."""
    return cast(Function, register_jitable(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


accepts = kernel(kernels.accepts)


@intrinsic
def _count_bits(context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


popcount = cast(Callable[[int], int], _count_bits)


@kernel
def get_bit(bits: Bits, row: int, meiosis: int) -> int:
    return (bits[row, np.uint64(meiosis >> 6)] >> (meiosis & 63)) & 1


@kernel
def set_bit(bits: Bits, row: int, meiosis: int, value: int) -> None:
    bits[row, meiosis >> 6] ^= (get_bit(bits, row, meiosis) ^ value) << (meiosis & 63)


@kernel
def recombinants(bits: Bits, a: int, b: int, masks: Bits, mask: int) -> int:
    """How many of the meioses in one row of `masks` differ between two markers."""
    count = 0
    for word in range(bits.shape[1]):
        count += popcount((bits[a, word] ^ bits[b, word]) & masks[mask, word])
    return count


@kernel
def below(limit: int, rng: np.random.Generator) -> int:
    return int(rng.random() * limit)


def pack(flags: NDArray[Any]) -> Bits:
    """Pack the last axis into words."""
    spare = -flags.shape[-1] % 64 if flags.shape[-1] else 64
    padded = np.pad(flags.astype(bool), [(0, 0)] * (flags.ndim - 1) + [(0, spare)])
    return np.ascontiguousarray(np.packbits(padded, axis=-1, bitorder="little")).view(np.int64)


def unpack(bits: Bits, count: int) -> NDArray[np.uint8]:
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=count, bitorder="little")
