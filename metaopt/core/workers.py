"""Threads, or spawned processes, that score candidates side by side."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Self, TypeVar

from metaopt.core.errors import InputError

if TYPE_CHECKING:
    from metaopt.core.problem import Problem

T = TypeVar("T")
_resident: Any = None  # a worker process's copy of the problem


def count_jobs(jobs: int | None) -> int:
    """None and -1 mean every core that this process may use."""
    if jobs is None or jobs == -1:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if jobs < 1:
        raise InputError(f"jobs must be at least 1, or -1 for every core, not {jobs}.")
    return jobs


class Workers:
    """Runs calls on `jobs` threads or processes, and returns their results in order."""

    def __init__(self, jobs: int | None = 1) -> None:
        self.jobs = count_jobs(jobs)
        self._threads: Executor | None = None
        self._processes: Any = None
        self._resident: Problem | None = None

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`function` of each item, in threads."""
        items = list(items)
        if self.jobs == 1 or len(items) < 2:
            return [function(item) for item in items]
        self._threads = self._threads or ThreadPoolExecutor(self.jobs, "metaopt")
        return list(self._threads.map(function, items))

    def call(self, problem: "Problem", method: str, arguments: Sequence[tuple]) -> list[Any]:
        """A method of the problem for each tuple of arguments, in processes if it needs them."""
        if self.jobs == 1 or not problem.processes:
            bound = getattr(problem, method)
            return self.map(lambda each: bound(*each), arguments)
        if problem is not self._resident:
            self._start_processes(problem)
        # One call in flight for each process: a queue of them would outlive Ctrl-C.
        submit = self._processes.submit
        return self.map(lambda each: submit(_call_resident, method, each).result(), arguments)

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
        if self._processes:
            self._processes.shutdown(kill_workers=True)
        self._threads = self._processes = self._resident = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start_processes(self, problem: "Problem") -> None:
        # Loky spawns without running the user's script again, and can send its lambdas.
        from joblib.externals.loky import ProcessPoolExecutor

        self.close()
        self._processes = ProcessPoolExecutor(
            self.jobs,
            initializer=_move_in,
            initargs=(problem,),
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
        )
        self._resident = problem


def _move_in(problem: "Problem") -> None:
    import multiprocessing
    import signal
    import threading
    import time

    def leave_with(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    global _resident
    _resident = problem
    # The parent decides what Ctrl-C means, and a killed parent leaves no worker behind.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    parent_id = parent.pid if parent and parent.pid else os.getppid()
    threading.Thread(target=leave_with, args=(parent_id,), daemon=True).start()


def _call_resident(method: str, arguments: tuple) -> Any:
    return getattr(_resident, method)(*arguments)
