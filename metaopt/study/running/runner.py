"""Runs the jobs that a store lacks: it searches, tests and stores."""

import contextlib
import logging
import math
import threading
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, takewhile
from typing import Any

from sklearn.exceptions import FitFailedWarning

from metaopt.core import InputError, SearchFailed, SolverError
from metaopt.core.identity import fingerprint
from metaopt.detectors import Detector, save_detector
from metaopt.methods import RunRecord
from metaopt.methods.base import record_of_search
from metaopt.study.plan import Job, Refit, by_setup
from metaopt.study.results import RunKey
from metaopt.study.running.executors import Local, Placement, SoFar
from metaopt.study.storage.resume import unfinished
from metaopt.study.storage.store import Store, StoreError

log = logging.getLogger("metaopt")

# The next split is made while this many runs for each core are still to end.
_QUEUED = 4


@dataclass(frozen=True)
class StudyProgress:
    """How far the runs that this call has to make are."""

    runs: int
    finished: int
    share: float
    running: list[RunKey]


class Runner:
    """Runs jobs split by split and seed by seed, wherever the executor places them.

    Parameters
    ----------
    executor : Local or Cluster
    on_progress : callable
        Gets a `StudyProgress` several times a second.
    on_seed : callable
        Called when every method has finished one more seed.
    """

    def __init__(
        self,
        jobs: list[Job],
        store: Store,
        executor: Local,
        on_progress: Callable[[StudyProgress], None] = lambda _: None,
        on_seed: Callable[[], None] = lambda: None,
    ) -> None:
        self.jobs, self.store, self.executor = jobs, store, executor
        self._on_progress, self._on_seed = on_progress, on_seed
        self._stopping = threading.Event()
        self._live: dict[Job, tuple[float, SoFar | None]] = {}
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._futures: set[Future[Job]] = set()
        self._planned = {job.key for job in jobs}
        self._warned: set[tuple[Any, ...]] = set()
        self._detectors: dict[Job, Detector | None] = {}
        records = store.records().items()
        self._records = {key: each for key, each in records if each.status == "complete"}
        self._tested = store.tests()
        self._pending = unfinished(jobs, self._records, self._tested)
        self._in_seed = Counter((job.setup, job.seed) for job in self._pending)
        self._work, self._work_done = sum(map(_weight, self._pending)), 0.0
        self._searches, self._finished = sum(map(self._needs_search, self._pending)), 0
        if self._records:
            log.info("Resuming: %d of %d runs are left.", len(self._pending), len(jobs))

    def run(self) -> None:
        """On Ctrl-C the best so far is stored before the interrupt goes on."""
        pending = set(self._pending)
        if any(
            job.saves and job.refits[0].label not in self._tested.get(job.key, ())
            for job in pending
        ):
            self.store.forget_detector()  # the run that it came from may not stay the best
        try:
            # Threads undo each other's warning filters, so those that methods set are set here too.
            with warnings.catch_warnings(action="ignore", category=FitFailedWarning):
                warnings.filterwarnings("ignore", "FastICA did not converge")
                for number, (setup, jobs) in enumerate(by_setup(self.jobs).items()):
                    left = (job for job in jobs if job in pending)
                    for _, of_split in groupby(left, key=lambda job: job.split):
                        self._start_split(list(of_split))
                    # A folder has room for one detector.
                    if number == 0 and (saving := [job for job in jobs if job.saves]):
                        self._wait_until(0)
                        self._save_best(saving)
                    setup.release()
                self._wait_until(0)
        except KeyboardInterrupt:
            self._keep_best_so_far()
            raise
        finally:
            self._stopping.set()
            for pool in self._pools.values():
                pool.shutdown(wait=False, cancel_futures=True)

    def _needs_search(self, job: Job) -> bool:
        return job.method.seeded and job.key not in self._records

    def _start_split(self, jobs: list[Job]) -> None:
        at = self.executor.place(jobs, sum(map(self._needs_search, jobs)), self._searches)
        one_at_a_time = {job.label: threading.Lock() for job in jobs}
        queue, queue_lock = list(jobs), threading.Lock()

        def last_took(job: Job) -> float:
            before = self._records.get(job.key._replace(seed=job.seed - 1))
            return (before and before.seconds) or math.inf

        def run_next() -> Job:
            with queue_lock:
                # A seed's slowest runs start first, so that the threads end together.
                of_seed = takewhile(lambda job: job.seed == queue[0].seed, queue)
                queue.remove(job := max(of_seed, key=last_took))
            self._live[job] = 0.0, None
            if job.method.seeded:
                record = self._search(at, job, job)
            else:
                with one_at_a_time[job.label]:
                    record = self._search(at, replace(job, seed=job.first_seed), job)
                self._store(job, record)
            self._live[job] = 1.0, None
            if record.status == "complete":
                self._test(at, job, record)
            return job

        if not at.overlaps:
            self._wait_until(0)
        if at.at_once not in self._pools:
            self._pools[at.at_once] = ThreadPoolExecutor(at.at_once, "metaopt-run")
        self._futures |= {self._pools[at.at_once].submit(run_next) for _ in jobs}
        self._wait_until(_QUEUED * at.at_once if at.overlaps else 0)

    def _wait_until(self, most_left: int) -> None:
        """Follow the runs until at most so many are left."""
        while len(self._futures) > most_left:
            done, self._futures = wait(self._futures, 0.1, FIRST_EXCEPTION)
            ends_seed = False
            for job in [future.result() for future in done]:
                del self._live[job]
                self._finished, self._work_done = self._finished + 1, self._work_done + _weight(job)
                self._in_seed[job.setup, job.seed] -= 1
                ends_seed |= not self._in_seed[job.setup, job.seed]
            self.store.commit_if_due()
            self._on_progress(progress := self._progress())
            left = progress.runs - progress.finished
            self.executor.follow(progress.share, left)
            if ends_seed and left:
                self._on_seed()

    def _report(self, job: Job, done: float, so_far: SoFar | None) -> None:
        self._live[job] = done, so_far
        self._stop_if_over()

    def _stop_if_over(self, *_: Any) -> None:
        if self._stopping.is_set():
            raise _Abandoned

    def _search(self, at: Placement, job: Job, shown_as: Job) -> RunRecord:
        if job.key in self._records:
            return self._records[job.key]
        try:
            journal, report = self.store.journal(job.key), partial(self._report, shown_as)
            record = self.executor.search(at, job, journal, report)
        except StoreError:
            raise
        except (SolverError, SearchFailed, InputError) as error:
            # Stored as failed, the method can be mended or replaced in this folder.
            self._store(job, record := RunRecord.failure(error, job.split))
            if not job.may_fail or isinstance(error, InputError):
                raise
            if job.key[:2] not in self._warned:
                self._warned.add(job.key[:2])
                log.warning("%s failed, and the study goes on without it. %s", job.label, error)
            return record
        self._store(job, record)
        return record

    def _store(self, job: Job, record: RunRecord) -> None:
        self._stop_if_over()
        self._records[job.key] = record = replace(record, result=None)
        if job.key in self._planned:  # a filter's first seed may be another shard's
            self.store.set_record(job.key, record)

    def _refit(
        self, at: Placement, job: Job, refit: Refit, record: RunRecord
    ) -> tuple[dict[str, Any], Detector | None]:
        record = replace(record, result=None, sizes=None, diversity=None)  # it may travel
        if refit.tuning:
            searched = fingerprint((refit.identity, record.features, record.extractor))
            journal = self.store.journal(job.key, f"tuning {searched}")
            record = self.executor.tune(at, job, refit, record, journal, self._stop_if_over)
        return self.executor.test(at, job, refit, record)

    def _test(self, at: Placement, job: Job, record: RunRecord) -> None:
        for refit in job.refits:
            if refit.label in self._tested.get(job.key, ()):
                continue
            try:
                metrics, detector = self._refit(at, job, refit, record)
            except StoreError:
                raise
            except (SolverError, SearchFailed, InputError) as error:
                self._stop_if_over()
                self.store.note_failed_refit(job.key.dataset, refit.label)
                if not job.may_fail or isinstance(error, InputError):
                    raise
                log.warning(
                    "%s failed after %s, and is left out. %s", refit.label, job.label, error
                )
            else:
                self.store.set_test(job.key, refit.label, metrics)
                if job.saves and refit is job.refits[0]:
                    self._detectors[job] = detector

    def _save_best(self, jobs: list[Job]) -> None:
        """Save the detector of the run with the best fitness, unless the folder has that one."""
        path = self.store.detector_path
        if not path:
            return
        records = self._records.items()
        fitness = {key: each.fitness for key, each in records if key[:2] == jobs[0].key[:2]}
        best = min(fitness, key=lambda key: (fitness[key], key.seed))
        # An earlier call may have had more runs than this one.
        earlier = replace(jobs[0], seed=best.seed, split=self._records[best].split)
        job = next((each for each in jobs if each.key == best), earlier)
        refit, detector = job.refits[0], self._detectors.get(job)
        saved = [*job.key, refit.label]
        if self.store.fact("saved") == saved and path.exists() and not detector:
            return
        self.store.forget_detector()
        split, _ = job.setup.on_split(job.split)
        if detector is None:
            at = self.executor.place([job], 1, 1)
            metrics, detector = self._refit(at, job, refit, self._records[job.key])
            self.store.set_test(job.key, refit.label, metrics)
        assert split and detector is not None
        try:
            save_detector(detector, path, split.train.schema())
        except InputError as error:
            log.warning("The results are stored, but predict will have no detector. %s", error)
        self.store.set_facts(saved=saved)

    def _progress(self) -> StudyProgress:
        live = dict(self._live)
        spent = self._work_done + sum(0.95 * _weight(job) * live[job][0] for job in live)
        keys = [job.key for job in live]
        return StudyProgress(len(self._pending), self._finished, spent / self._work, keys)

    def _keep_best_so_far(self) -> None:
        self._stopping.set()
        for job, (_, so_far) in dict(self._live).items():
            comparable = job.method.direct and not job.has_own_fitness
            if so_far and comparable and job.key not in self._records:
                with contextlib.suppress(SearchFailed, StoreError):
                    problem, result = so_far()
                    record = record_of_search(problem.fresh(), result)
                    record.status, record.stopped_by = "interrupted", "interrupted"
                    record.seconds, record.split = result.seconds, job.split
                    self.store.set_record(job.key, record)
                    chosen = record.params or ", ".join(record.features or ())
                    log.info("%s had reached %.4g: %s.", job.label, record.fitness, chosen)


def _weight(job: Job) -> float:
    """A run that only copies a filter's record is far shorter than a search."""
    return 1.0 if job.method.seeded else 0.1


class _Abandoned(Exception):
    """Ends a thread's run once the study is over."""
