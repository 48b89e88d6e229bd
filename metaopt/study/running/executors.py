"""Where jobs run on one machine: one at a time on every core, or side by side.

Side by side, runs start in threads. A search holds the GIL for much of its time, so a study that
turns out to be long goes on in worker processes, unless its table is too large to copy to each.
A network on a GPU also keeps it in threads, as does code that cannot be pickled or that writes to a
variable of the user's.
"""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from metaopt.core import Problem, Result, SearchFailed, Workers
from metaopt.core.parallel.processes import WorkerDied
from metaopt.core.parallel.serving import tell_parent
from metaopt.core.parallel.workers import count_jobs
from metaopt.data import Split
from metaopt.detectors import Detector, build_model
from metaopt.detectors.neural.base import Network
from metaopt.methods import RunRecord
from metaopt.methods.base import Watch
from metaopt.study import evaluation
from metaopt.study.plan import Job, Refit, refits_of
from metaopt.study.running import remote
from metaopt.study.running.remote import Address, Relay
from metaopt.study.setups.base import Setup
from metaopt.study.storage.chunks import Chunk
from metaopt.study.storage.journal import StoredJournal

log = logging.getLogger("metaopt")

# A larger table is not copied to processes. Its evaluations are long enough for threads.
_MOST_CELLS = 10_000_000
# What it costs to start the processes, and how long a study is watched before that is weighed.
_START_SECONDS, _WATCHED_SECONDS = 3.0, 1.0
# While processes may yet take over, this many runs go in threads. More would gain little.
_RUNS_IN_THREADS = 2

SoFar = Callable[[], tuple[Problem, Result]]
Report = Callable[[float, SoFar | None], None]
"""Gets the share of a search that is done and, if that can be had, its result so far."""


@dataclass
class Placement:
    """How the jobs on one split are run.

    Attributes
    ----------
    at_once : int
        How many run side by side.
    threads : int or None
        The cores of each run, or None where they all draw on every core.
    inputs : optional
        A parcel or a Dask future of `remote.Inputs`, where whole runs may go to other processes.
    overlaps : bool
        Whether the runs on the next split may start before these have ended.
    """

    split: Split | None
    problem: Problem
    at_once: int = 1
    threads: int | None = None
    inputs: Any = field(default=None, repr=False)
    overlaps: bool = False


class Local:
    """Shares `jobs` cores among a study's runs."""

    def __init__(self, jobs: int | None) -> None:
        self.jobs = count_jobs(jobs)
        self.every_core = Workers(self.jobs)
        self._asked_for = jobs is not None
        self._searching: set[Job] = set()
        self._warm: Setup | None = None
        self._spreadable: Placement | None = None  # the latest, if its runs may go to processes
        self._watched_since: tuple[float, float, float] | None = None
        self._uses_processes = self._told_refusal = False

    def place(self, jobs: Sequence[Job], searches: int, in_study: int) -> Placement:
        """Place the jobs of one split. They hold `searches` of the `in_study` that are left."""
        setup = jobs[0].setup
        split, problem = setup.on_split(jobs[0].split)
        placed = partial(Placement, split, problem)
        self._spreadable = None
        # Loading the kernels would count as the first run's time, and make the study look long.
        if in_study > 1 and setup is not self._warm:
            remote.warm_up(problem)
            self._warm = setup
        if problem.side_by_side or self.jobs == 1:
            return placed()
        if problem.processes:  # a search in stages leaves cores idle, for other runs to use
            return placed(at_once=self.jobs if problem.stages > 1 else 1)
        # A user's own problem may keep state, or be unsafe in threads. It gets those on request.
        if isinstance(setup.settings["source"], Problem):
            if not self._asked_for:
                return placed(threads=1)
        elif in_study != 1 and _suits_processes(jobs, split):
            threads = max(self.jobs // (in_study or self.jobs), 1)
            parcel = remote.InputsParcel(jobs, split, problem)
            self._spreadable = placed(
                at_once=self.jobs // threads, threads=threads, inputs=parcel, overlaps=True
            )
            return self._spreadable
        # A few searches go one at a time on every core, and many side by side on one each.
        return placed() if 0 < searches < self.jobs else placed(at_once=self.jobs, threads=1)

    def follow(self, share: float, runs_left: int) -> None:
        """Start processes if, at this share of the study, they would end it sooner."""
        at = self._spreadable
        if not at or at.at_once == 1:
            return
        self._uses_processes = self._uses_processes or self._seconds_to_gain(share) > _START_SECONDS
        if self._uses_processes:
            self.every_core.processes.start(
                min(at.at_once, runs_left - _RUNS_IN_THREADS), at.inputs
            )
            if (refusal := at.inputs.refusal) and not self._told_refusal:
                log.info("The runs stay in threads, which use many cores less well: %s.", refusal)
                self._told_refusal = True

    def _seconds_to_gain(self, share: float) -> float:
        """The time that is left, times the share of the cores that threads have left idle."""
        now = time.monotonic(), time.process_time(), share
        self._watched_since = self._watched_since or now
        wall, cpu, done = (a - b for a, b in zip(now, self._watched_since, strict=True))
        if wall <= _WATCHED_SECONDS:
            return -math.inf
        seconds_left = wall * (1 - share) / max(done, 0.01)
        return seconds_left * (1 - max(cpu / wall, 1) / self.jobs)

    def search(self, at: Placement, job: Job, journal: StoredJournal, report: Report) -> RunRecord:
        def here() -> RunRecord:
            return evaluation.search(job, at.split, at.problem, workers, journal, watching(report))

        with self._workers(at, shared=job.method.seeded) as workers, self._counted(job):
            if not at.inputs:
                return here()
            relay = Relay(journal.recorded(), journal.earlier())
            call = remote.search, Address.of(job), workers.jobs, relay, tell_parent
            listener = partial(relayed, at, job, journal, report)
            # A search in this process writes to the journal itself, and so returns no chunks.
            record, chunks = self._anywhere(at, *call, here=lambda: (here(), []), listener=listener)
            journal.continue_with(chunks)
            return record

    def tune(
        self,
        at: Placement,
        job: Job,
        refit: Refit,
        record: RunRecord,
        journal: StoredJournal,
        report: Report,
    ) -> RunRecord:
        """A refit's own search, on whichever cores are free."""
        given = job, at.split, refit, record, self.every_core
        return evaluation.tune(*given, journal, watching(report))

    def test(
        self, at: Placement, job: Job, refit: Refit, record: RunRecord
    ) -> tuple[dict[str, Any], Detector | None]:
        """The test metrics, and the detector if it is one to save."""

        def here() -> tuple[dict[str, Any], Detector]:
            assert at.split
            return evaluation.refit_and_test(job, refit, at.split, record, workers)

        # Beside searches that share the cores, a refit takes only what they leave idle.
        with self._workers(at, shared=not self._searching, urgent=bool(at.threads)) as workers:
            if job.saves or not at.inputs:  # a detector is saved from this process
                return here()
            call = remote.test, Address.of(job), refit.place, record, workers.jobs
            return self._anywhere(at, *call, here=lambda: here()[0]), None

    def close(self) -> None:
        self.every_core.close()

    def _anywhere(self, at: Placement, *call: Any, here: Callable[[], Any], **options: Any) -> Any:
        """The call in a worker process if one is idle, and otherwise `here`."""
        most_here = at.at_once if at.inputs.refusal else _RUNS_IN_THREADS
        run = self.every_core.processes.run
        try:
            return run(
                at.inputs, *call, here=here, most_here=most_here, starts_more=False, **options
            )
        except WorkerDied:  # most likely for lack of memory, which is no fault of the method
            log.warning("A worker process died, so its run goes on in the main one.")
            return here()

    @contextlib.contextmanager
    def _workers(self, at: Placement, shared: bool, urgent: bool = True) -> Iterator[Workers]:
        """The workers of one step: every core if it may be `shared` or runs alone, else its own."""
        if at.threads is None and (shared or at.at_once == 1):
            yield self.every_core
        else:
            with self.every_core.core(urgent), Workers(at.threads or 1) as workers:
                yield workers

    @contextlib.contextmanager
    def _counted(self, job: Job) -> Iterator[None]:
        self._searching.add(job)
        try:
            yield
        finally:
            self._searching.discard(job)


def _suits_processes(jobs: Sequence[Job], split: Split | None) -> bool:
    """Not with a large table, nor with a GPU, which each process would open for itself."""
    if not split:
        return True
    refits = refits_of(list(jobs)).values()
    models = [jobs[0].setup.settings["model"], *(each.table["detector"] for each in refits)]
    networks = (each for each in map(build_model, models) if isinstance(each, Network))
    is_small = math.prod(split.train.X.shape) <= _MOST_CELLS
    return is_small and not any(each.trains_on_cuda() for each in networks)


def watching(report: Report) -> Watch:
    """The callback that reports the progress of a search in this process."""
    return lambda problem, search: report(search.run.progress, lambda: (problem, search.result()))


def relayed(
    at: Placement,
    job: Job,
    journal: StoredJournal,
    report: Report,
    chunks: list[Chunk],
    done: float,
) -> None:
    """Store and report what a search in another process has sent."""
    journal.continue_with(chunks)

    def so_far() -> tuple[Problem, Result]:
        problem = at.problem
        result = Result(problem.space, problem.objectives, journal.recorded(), job.label, None, "")
        if not result.ranked:
            raise SearchFailed("No candidate has been scored in full.")
        return problem, result

    report(done, so_far if job.method.searches_whole_space and not job.overrides else None)
