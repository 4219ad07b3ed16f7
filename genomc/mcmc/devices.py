"""Running a target on a device with digits that do not depend on the number of threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from genomc.mcmc.hmc import Target

Item = TypeVar("Item")
Result = TypeVar("Result")


class Backend(NamedTuple):
    """Where tensors live, and the type of their floats."""

    device: str = "cpu"
    dtype: torch.dtype = torch.float32

    def floats(self, values: object) -> Tensor:
        return torch.as_tensor(
            np.array(values, dtype=np.float64, order="C"), dtype=self.dtype, device=self.device
        )

    def both_ways(self, matrix: NDArray[Any]) -> tuple[Tensor, Tensor]:
        """A matrix, and its transpose for the way back."""
        return self.floats(matrix), self.floats(matrix.T)

    def indices(self, values: object) -> Tensor:
        return torch.as_tensor(np.array(values, dtype=np.int64), device=self.device)


@contextmanager
def repeatable() -> Iterator[None]:
    """Keep each torch operation on one thread, since its rounding depends on how it is split."""
    # Once glibc has freed a block this large, it stops handing smaller ones back to the system after every
    # operation. The page faults on getting them again can cost more than the arithmetic.
    torch.empty(30_000_000, dtype=torch.uint8)
    threads = torch.get_num_threads()
    _pin()
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def _pin() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # denormals are a hundred times slower, and all but zero


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, initializer=_pin)


def spread(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Whole items on threads, which gives the digits that one thread would."""
    if threads < 2 or len(items) < 2:
        return [work(item) for item in items]
    others = _pool(threads - 1).map(lambda start: [work(i) for i in items[start::threads]], range(1, threads))
    shares = [[work(item) for item in items[::threads]], *others]
    return [shares[index % threads][index // threads] for index in range(len(items))]


def in_batches(target: Target, width: int, threads: int) -> Target:
    """Evaluate `width` chains at a time."""

    def batched(position: Tensor) -> tuple[Tensor, Tensor]:
        if len(position) <= width:
            return target(position)
        values, gradients = zip(*spread(target, position.split(width), threads), strict=True)
        return torch.cat(values), torch.cat(gradients)

    return batched


def graphed(target: Target) -> Target:
    """Record a CUDA target once for each number of chains, and replay it in one launch."""
    graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, tuple[Tensor, Tensor]]] = {}

    def replay(position: Tensor) -> tuple[Tensor, Tensor]:
        if len(position) not in graphs:
            held, side = position.clone(), torch.cuda.Stream()
            # Capture needs earlier runs on a side stream, which fill caches and libraries' workspaces.
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(3):
                    target(held)
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                graphs[len(position)] = graph, held, target(held)
        graph, held, (value, gradient) = graphs[len(position)]
        held.copy_(position)
        graph.replay()
        return value.clone(), gradient.clone()

    return replay
