"""The steps of a job as another process takes them, on this machine or on a cluster.

Such a process gets a split's inputs once, and then only the address of each job. It never writes
the store: a search sends its evaluations back, packed, every second and when it ends.
"""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from metaopt.core import Problem, Record, Search, Workers
from metaopt.core.identity import changed_variables
from metaopt.core.parallel.parcels import Parcel, own_code_by_value
from metaopt.data import Split
from metaopt.methods import RunRecord
from metaopt.problems.feature_selection import FeatureSelection
from metaopt.problems.models.building import compiled_model
from metaopt.study import evaluation
from metaopt.study.plan import Job, Refit
from metaopt.study.storage.chunks import Chunk, pack

_RELAY_SECONDS = 1.0

Send = Callable[[list[Chunk], float], None]
"""Takes new evaluations, and the share of the search that is done, to the coordinator."""


class Address(NamedTuple):
    """A job among those of one split, with its refits by their place."""

    label: str
    seed: int
    refits: tuple[int, ...]

    @classmethod
    def of(cls, job: Job) -> "Address":
        return cls(job.label, job.seed, tuple(each.place for each in job.refits))


@dataclass
class Inputs:
    """What the jobs on one split share."""

    split: Split | None
    problem: Problem
    jobs: dict[str, Job]
    refits: dict[int, Refit]

    def job(self, address: Address) -> Job:
        refits = tuple(self.refits[place] for place in address.refits)
        return replace(self.jobs[address.label], seed=address.seed, refits=refits)


def parts(jobs: Sequence[Job], split: Split | None, problem: Problem) -> tuple[Any, ...]:
    """The arguments of `build`. A problem is larger than its split, so it is built again."""
    refits = {refit.place: refit for job in jobs for refit in job.refits}
    return split, None if split else problem, {job.label: job for job in jobs}, refits


def build(
    split: Split | None, problem: Problem | None, jobs: dict[str, Job], refits: dict[int, Refit]
) -> Inputs:
    return Inputs(split, problem or next(iter(jobs.values())).setup.problem(split), jobs, refits)


class InputsParcel(Parcel):
    """The inputs for a worker process on this machine, with the user's code as it is now."""

    def __init__(self, jobs: Sequence[Job], split: Split | None, problem: Problem) -> None:
        super().__init__(_build_warm, *parts(jobs, split, problem))
        self._code = jobs[0].setup.settings, {job.label: job.method for job in jobs}

    def pickle(self) -> bytes:
        if names := changed_variables(self._code):
            raise ValueError(f"your code writes to {names[0]}, and a process has only a copy")
        with own_code_by_value():
            return super().pickle()


def _build_warm(*parts: Any) -> Inputs:
    inputs = build(*parts)
    warm_up(inputs.problem)
    return inputs


def warm_up(problem: Problem) -> None:
    """Try a compiled model once, so that no run is timed with the loading of its kernels.

    Any other model, and the metric, may be slow or keep count, and are left to the runs.
    """
    if isinstance(problem, FeatureSelection):
        with contextlib.suppress(Exception):  # the runs will report it
            if compiled_model(problem.model) and not problem.request.needs_refits:
                problem.fresh().confusions(problem.space.decode(np.ones(problem.space.dim)))


class Relay:
    """A remote search's journal: it replays what is stored, and keeps what is new."""

    def __init__(self, known: list[Record], earlier: list[Record]) -> None:
        self._known, self._earlier = known, earlier
        self._new: list[Record] = []

    def recorded(self) -> list[Record]:
        return self._known

    def earlier(self) -> list[Record]:
        return self._earlier

    def append(self, records: Sequence[Record]) -> None:
        self._new += records

    def run(self, step: Callable[..., RunRecord], send: Send) -> tuple[RunRecord, list[Chunk]]:
        """Take a step with this journal: its record, and all of its new evaluations."""
        sent, last = 0, time.monotonic()

        def watch(_: Problem, running: Search) -> None:
            nonlocal sent, last
            if time.monotonic() - last > _RELAY_SECONDS:
                send(pack(self._new[sent:], len(self._known) + sent), running.run.progress)
                sent, last = len(self._new), time.monotonic()

        return replace(step(self, watch), result=None), pack(self._new, len(self._known))


def search(inputs: Inputs, at: Address, threads: int, relay: Relay, send: Send) -> Any:
    with Workers(threads) as workers:
        given = inputs.job(at), inputs.split, inputs.problem, workers
        return relay.run(lambda *more: evaluation.search(*given, *more), send)


def tune(
    inputs: Inputs, at: Address, refit: int, record: RunRecord, relay: Relay, send: Send
) -> Any:
    given = inputs.job(at), inputs.split, inputs.refits[refit], record, Workers()
    return relay.run(lambda *more: evaluation.tune(*given, *more), send)


def test(inputs: Inputs, at: Address, refit: int, record: RunRecord, threads: int) -> Any:
    assert inputs.split
    with Workers(threads) as workers:
        given = inputs.job(at), inputs.refits[refit], inputs.split, record, workers
        return evaluation.refit_and_test(*given)[0]
