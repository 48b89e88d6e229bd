"""Hands whole runs, or slow candidates, to Dask. Only the coordinator writes the store."""

import contextlib
import logging
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import cloudpickle

from metaopt.core import InputError, Problem, SearchFailed, Workers, import_extra
from metaopt.detectors import Detector
from metaopt.methods import RunRecord
from metaopt.study import evaluation
from metaopt.study.plan import Job, Refit
from metaopt.study.running import remote
from metaopt.study.running.executors import Local, Placement, Report, relayed, watching
from metaopt.study.running.remote import Address, Relay
from metaopt.study.storage.journal import StoredJournal
from metaopt.study.storage.store import StoreError

log = logging.getLogger("metaopt")

# How often the coordinator looks for a run's new evaluations.
_POLL_SECONDS = 1.0


class Cluster(Local):
    """Runs on the workers of a scheduler, given by its address or as a `Client`."""

    def __init__(self, scheduler: Any, jobs: int | None) -> None:
        super().__init__(jobs)
        self._dask = import_extra("distributed", "distributed")
        self._owned = isinstance(scheduler, str)
        self._futures: weakref.WeakSet[Any] = weakref.WeakSet()
        try:
            self.client = (
                self._dask.Client(scheduler, timeout=10, set_as_default=False)
                if self._owned
                else scheduler
            )
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
        if not self.client.nthreads():
            log.info("Waiting for a Dask worker to join.")
            self.client.wait_for_workers(1)
        self.slots = sum(self.client.nthreads().values())

    def place(self, jobs: Sequence[Job], searches: int, in_study: int) -> Placement:
        split, problem = jobs[0].setup.on_split(jobs[0].split)
        parts = cloudpickle.dumps(remote.parts(jobs, split, problem))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task, and not scattered, the data outlive the worker that holds them.
            inputs = self.client.submit(_build, parts, pure=False)
        if problem.processes and searches < self.slots:  # single candidates go to the workers
            return Placement(split, problem, inputs=inputs)
        return Placement(split, problem, self.slots, threads=1, inputs=inputs)

    def search(self, at: Placement, job: Job, journal: StoredJournal, report: Report) -> RunRecord:
        if at.threads is None:
            workers = _RemoteWorkers(self, at)
            return evaluation.search(job, at.split, at.problem, workers, journal, watching(report))
        listener = partial(relayed, at, job, journal, report)
        return self._relaying(at, journal, listener, remote.search, Address.of(job), 1)

    def tune(
        self,
        at: Placement,
        job: Job,
        refit: Refit,
        record: RunRecord,
        journal: StoredJournal,
        report: Report,
    ) -> RunRecord:
        call = remote.tune, Address.of(job), refit.place, record
        return self._relaying(at, journal, lambda chunks, _: journal.continue_with(chunks), *call)

    def test(
        self, at: Placement, job: Job, refit: Refit, record: RunRecord
    ) -> tuple[dict[str, Any], Detector | None]:
        if job.saves:  # the detector's file belongs on this machine
            return super().test(at, job, refit, record)
        call = remote.test, Address.of(job), refit.place, record, 1
        return self.gather(self.submit(at, *call)), None

    def submit(self, at: Placement, function: Any, *arguments: Any) -> Any:
        """`function(inputs, *arguments)` on a worker, pickled to hide it from Dask."""
        call = cloudpickle.dumps((function, arguments))
        with self._connected():
            future = self.client.submit(_unpack, at.inputs, call, pure=False)
        self._futures.add(future)
        return future

    def gather(self, future: Any) -> Any:
        try:
            with self._connected():
                return future.result()
        except self._dask.KilledWorker as error:
            raise SearchFailed(f"The run killed every worker that tried it: {error}") from None

    def close(self) -> None:
        super().close()
        if self._owned:
            self.client.close()
        elif self.client.status == "running":
            self.client.cancel(list(self._futures))

    def _relaying(
        self, at: Placement, journal: StoredJournal, listener: Callable[..., None], *call: Any
    ) -> RunRecord:
        """A search on a worker. If it starts again on another, its evaluations are replaced."""
        relay = Relay(journal.recorded(), journal.earlier())
        with self._connected():
            queue = self._dask.Queue(f"metaopt-{uuid.uuid4()}", client=self.client)
            with contextlib.closing(queue):
                future = self.submit(at, *call, relay, partial(_put, queue.name))
                while not self._settled(future):
                    for message in queue.get(batch=True):
                        listener(*cloudpickle.loads(message))
                record, chunks = self.gather(future)
        journal.continue_with(chunks)
        return record

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            lost = isinstance(error, CancelledError | self._dask.comm.CommClosedError)
            if not lost and self.client.status == "running":
                raise
            raise StoreError(
                "The Dask scheduler was lost. What was stored is safe: run the same command again."
            ) from error

    def _settled(self, future: Any) -> bool:
        try:
            future.exception(timeout=_POLL_SECONDS)
        except TimeoutError:
            return False
        return True


class _RemoteWorkers(Workers):
    def __init__(self, cluster: Cluster, at: Placement) -> None:
        super().__init__(cluster.slots)
        self._submit, self._gather = partial(cluster.submit, at), cluster.gather

    def call(self, problem: Problem, method: str, arguments: Sequence[tuple]) -> list[Any]:
        futures = [self._submit(_call_problem, method, each) for each in arguments]
        return list(map(self._gather, futures))


def _put(queue_name: str, *news: Any) -> None:
    import distributed

    with contextlib.closing(distributed.Queue(queue_name, distributed.get_client())) as queue:
        queue.put(cloudpickle.dumps(news))


def _call_problem(inputs: remote.Inputs, method: str, arguments: tuple) -> Any:
    return getattr(inputs.problem, method)(*arguments)


def _build(parts: bytes) -> remote.Inputs:
    return remote.build(*cloudpickle.loads(parts))


def _unpack(inputs: remote.Inputs, call: bytes) -> Any:
    function, arguments = cloudpickle.loads(call)
    return function(inputs, *arguments)
