"""Numba's options, in one place, and the small operations that kernels share."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

from genomc.mcmc import kernels

Function = TypeVar("Function", bound=Callable[..., Any])
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bits = NDArray[np.int64]
"""One bit for each meiosis, 64 to a word."""

# Without reference counts a kernel cannot allocate, but threads that share arrays do not fight over them.
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_KERNEL_SOURCES = f"_{zlib.crc32(b''.join(_SOURCES)):08x}"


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
    """A kernel of the innermost loops, whose machine code is put in place of each call."""
    return cast(Function, register_jitable(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


accepts = kernel(kernels.accepts)


@intrinsic
def _count_bits(context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


popcount = cast(Callable[[int], int], _count_bits)


def multiply_add(values: Floats, to: int, a: int, b: int, c: int, d: int) -> None:
    """`values` has two columns. Compiled, they share each instruction, so the second comes free."""
    values[to] = values[a] * values[b] + values[c] * values[d]


@intrinsic
def _vector_multiply_add(context: Any, values: Any, to: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(values)(context, builder, args[0]).data
        rows = builder.bitcast(data, ir.VectorType(ir.DoubleType(), 2).as_pointer())
        result, *operands = (builder.gep(rows, [index]) for index in args[1:])
        a, b, c, d = (builder.load(operand, align=8) for operand in operands)
        builder.store(builder.fadd(builder.fmul(a, b), builder.fmul(c, d)), result, align=8)

    return types.void(values, *[types.int64] * 5), build


_multiply_add = cast(Callable[..., None], _vector_multiply_add)


@overload(multiply_add, jit_options=_OPTIONS | {"forceinline": True}, strict=False)
def _compile_multiply_add(values: Any, to: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return lambda values, to, a, b, c, d: _multiply_add(values, to, a, b, c, d)


@kernel
def lowest_bit(word: int) -> int:
    return popcount((word & -word) - 1)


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


@kernel
def pick(weights: Floats, rng: np.random.Generator) -> int:
    total = 0.0
    for weight in weights:
        total += weight
    u, choice = rng.random() * total, 0
    for index in range(weights.size):
        if weights[index] > 0 and u >= 0:
            choice, u = index, u - weights[index]
    return choice


@kernel
def chance_of(cumulative: Floats, index: int) -> float:
    return cumulative[index] - (cumulative[index - 1] if index else 0.0)


@kernel
def draw_beta(a: float, b: float, rng: np.random.Generator) -> float:
    x = rng.standard_gamma(a)
    return x / (x + rng.standard_gamma(b))


@kernel
def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@kernel
def log_beta_density(x: float, a: float, b: float) -> float:
    return (a - 1) * math.log(x) + (b - 1) * math.log1p(-x) - log_beta(a, b)


def pack(flags: NDArray[Any]) -> Bits:
    """Pack the last axis into words."""
    spare = -flags.shape[-1] % 64 if flags.shape[-1] else 64
    padded = np.pad(flags.astype(bool), [(0, 0)] * (flags.ndim - 1) + [(0, spare)])
    return np.ascontiguousarray(np.packbits(padded, axis=-1, bitorder="little")).view(np.int64)


def unpack(bits: Bits, count: int) -> NDArray[np.uint8]:
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=count, bitorder="little")
