"""Threads, or spawned processes, that score candidates side by side."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeVar

from metaopt.core.errors import InputError, SearchFailed

if TYPE_CHECKING:
    from metaopt.core.problem import Problem

T = TypeVar("T")
_resident: Any = None  # a worker process's copy of the problem


def count_jobs(jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, and -2 all but one."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0):
        raise InputError(f"jobs must be at least 1, or -1 for every core, not {jobs!r}.")
    if jobs and jobs > 0:
        return int(jobs)
    from joblib import cpu_count  # unlike os.cpu_count, it knows a container's quota

    return max(cpu_count() + 1 + (jobs or -1), 1)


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
        try:
            # One call in flight for each process: a queue of them would outlive Ctrl-C.
            return self.map(partial(_call_in, self._processes, method), arguments)
        except BrokenExecutor as error:
            self.close()
            raise SearchFailed(
                "A worker process died: it ran out of memory, or the fitness crashed it. "
                "Try fewer jobs; with one, any other error shows."
            ) from error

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
        from multiprocessing import Pipe

        import cloudpickle
        from joblib.externals.loky import ProcessPoolExecutor

        self.close()
        try:
            pickled = cloudpickle.dumps(problem)
        except Exception as error:
            raise InputError(
                f"The problem cannot be sent to worker processes: {error}. "
                "Use one job, or processes=False."
            ) from error
        # Nothing is ever sent down this pipe: it closes when this process ends, however it does.
        self._lifeline = Pipe(duplex=False)
        self._processes = ProcessPoolExecutor(
            self.jobs,
            initializer=_move_in,
            initargs=(pickled, self._lifeline[0]),
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
        )
        self._resident = problem


def _call_in(processes: Executor, method: str, arguments: tuple) -> Any:
    with _ctrl_c_held():  # submitting starts the processes, which inherit this
        future = processes.submit(_call_resident, method, arguments)
    return future.result()


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Ctrl-C reaches the workers too, and one that is still starting would show a traceback."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # whose own start would lift the hold
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _move_in(problem: bytes, lifeline: Any) -> None:
    def leave_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    global _resident
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=leave_with_parent, daemon=True).start()
    _resident = pickle.loads(problem)


def _call_resident(method: str, arguments: tuple) -> Any:
    return getattr(_resident, method)(*arguments)
