"""Running calls on local processes or a Dask cluster, so that a dead worker costs at most its own call."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, as_completed, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any

from genomc.errors import InputError

Calls = Mapping[str, Callable[[], Any]]

_TRIES = 2  # a worker may die by chance once; a case that kills two is to blame
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(calls: Calls, workers: int) -> Iterator[tuple[str, "Future[Any]"]]:
    """Yield each call's finished future. Each process has a pool to itself, since one death breaks a pool."""
    waiting = deque((name, 1) for name in calls)
    running: dict[Future[Any], tuple[str, int, ProcessPoolExecutor]] = {}
    idle: list[ProcessPoolExecutor] = []
    context = multiprocessing.get_context("spawn")
    # Workers leave when this pipe closes, which a kill of this process does too.
    lifeline, held = context.Pipe(duplex=False)
    start = (lifeline, max(usable_cores() // max(min(workers, len(calls)), 1), 1))
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                pool = idle.pop() if idle else ProcessPoolExecutor(1, context, _start_worker, start)
                with suppress(BrokenProcessPool):  # it died while idle, and the call goes to the next
                    future = pool.submit(calls[waiting[0][0]])
                    running[future] = (*waiting.popleft(), pool)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name, tries, pool = running.pop(future)
                if not isinstance(future.exception(), BrokenProcessPool):
                    idle.append(pool)
                elif tries < _TRIES:
                    waiting.append((name, tries + 1))
                    continue
                yield name, future
    finally:
        for pool in idle:
            pool.shutdown()
        held.close()
        for _, _, pool in running.values():
            pool.shutdown()


def run_on_cluster(calls: Calls, scheduler: str) -> Iterator[tuple[str, "Future[Any]"]]:
    """Dask itself gives a lost worker's calls to the others."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler", "it needs Dask: pip install 'genomc[cluster]'.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        advice = "Start one with `dask scheduler`, and give the address that it prints."
        raise InputError("--scheduler", f"no Dask scheduler answers there. {advice}") from error
    with client:
        executor = client.get_executor(pure=False)
        names = {executor.submit(call): name for name, call in calls.items()}
        for future in as_completed(names):
            yield names[future], future


def _start_worker(lifeline: Any, threads: int) -> None:
    for name in _THREAD_LIMITS:
        os.environ.setdefault(name, str(threads))
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def leave_with_parent() -> None:
        multiprocessing.connection.wait([lifeline])
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
