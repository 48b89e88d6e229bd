"""Runs what a study's store lacks, seed by seed, on threads or a cluster."""

import contextlib
import logging
import math
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from sklearn.exceptions import FitFailedWarning

from metaopt.core import InputError, Problem, Search, SearchFailed, SolverError
from metaopt.methods.base import outcome_of_search
from metaopt.study.arena import Arena, stored
from metaopt.study.case import Case
from metaopt.study.config import StudyConfig
from metaopt.study.executors import Local
from metaopt.study.reading import read_store
from metaopt.study.results import DETECTOR_FILE, Study
from metaopt.study.resuming import reconcile
from metaopt.study.store import RunKey, Store, StoreError

log = logging.getLogger("metaopt")


@dataclass(frozen=True)
class Progress:
    """How far the work of this invocation is."""

    runs: int
    finished: int
    share: float
    running: list[RunKey]


class Runner:
    """Checks a study against its store; `run` then computes only what is new.

    Parameters
    ----------
    executor : Local or Cluster
    on_progress : callable
        Gets a `Progress` several times a second.
    on_seed : callable
        Called when every method has finished one more seed.
    """

    def __init__(
        self,
        config: StudyConfig,
        cases: list[Case],
        store: Store,
        executor: Local,
        on_progress: Callable[[Progress], None] = lambda _: None,
        on_seed: Callable[[], None] = lambda: None,
    ) -> None:
        self.config, self.cases, self.store, self.executor = config, cases, store, executor
        self._on_progress, self._on_seed = on_progress, on_seed
        self._stopping = threading.Event()
        self._live: dict[RunKey, tuple[Problem, Search] | None] = {}
        self._finished: set[RunKey] = set()
        self._split = 0
        self._plan = {
            RunKey(case.name, label, seed): case
            for case in cases
            for seed in range(case.config.seed, case.config.seed + config.runs)
            for label in case.methods
        }
        self.keys = list(self._plan)
        reconcile(store, config, cases)
        store.set_facts(note=config.note, paper=config.paper and config.paper.model_dump())
        outcomes = store.outcomes().items()
        self._outcomes = {key: each for key, each in outcomes if each["status"] == "complete"}
        self._tests = store.tests()
        # Each run that is left, and whether it has a search of its own.
        self._pending = {
            key: case.methods[key.method].seeded
            for key, case in self._plan.items()
            if key not in self._outcomes
            or case.detectors_after(*key[1:]).keys() - self._tests.get(key, {}).keys()
            or self._unsaved(case, key)
        }
        if self._outcomes:
            log.info("Resuming: %d of %d runs are left.", len(self._pending), len(self._plan))

    def run(self) -> Study:
        """The whole study. On Ctrl-C the best so far is stored before the interrupt goes on."""
        try:
            # Threads undo each other's warning filters, so those that methods set are set here too.
            with warnings.catch_warnings(action="ignore", category=FitFailedWarning):
                warnings.filterwarnings("ignore", "FastICA did not converge")
                for case in self.cases:
                    self._run_case(case)
        except KeyboardInterrupt:
            self._keep_best_so_far()
            raise
        finally:
            self._stopping.set()
        return read_store(self.store)

    def _run_case(self, case: Case) -> None:
        for number, (build, seeds) in enumerate(case.arenas(self.config.runs)):
            keys = [RunKey(case.name, label, seed) for seed in seeds for label in case.methods]
            if keys := [key for key in keys if key in self._pending]:
                arena = build()
                self.executor.enter(arena)
                self._split = number
                self._run_split(case, arena, seeds[0], keys)

    def _run_split(self, case: Case, arena: Arena, first_seed: int, keys: list[RunKey]) -> None:
        searches = sum(self._pending[key] and key not in self._outcomes for key in keys)
        lanes = self.executor.lanes(arena, searches, len(keys))
        once = {label: threading.Lock() for label in case.methods}

        queue, dealing = list(keys), threading.Lock()

        def last_took(key: RunKey) -> float:
            return self._outcomes.get(key._replace(seed=key.seed - 1), {}).get("seconds", math.inf)

        def work() -> None:
            with dealing:
                # A seed's slowest runs start first, so that the lanes end together.
                of_seed = takewhile(lambda key: key.seed == queue[0].seed, queue)
                queue.remove(key := max(of_seed, key=last_took))
            self._live[key] = None
            if case.methods[key.method].seeded:
                outcome = self._outcome(case, arena, key, lanes)
            else:
                with once[key.method]:
                    outcome = self._outcome(case, arena, key._replace(seed=first_seed), lanes)
                self._set_outcome(key, outcome)
            self._live[key] = None
            if outcome["status"] == "complete":
                self._test(case, arena, key, outcome, lanes)
            del self._live[key]
            self._finished.add(key)

        pool = ThreadPoolExecutor(lanes, "metaopt-run")
        try:
            futures = [pool.submit(work) for _ in keys]
            waiting, seeds_left = set(futures), len({key.seed for key in keys})
            while waiting:
                done, waiting = wait(waiting, 0.1, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                self._on_progress(self._progress())
                left = len({key.seed for key in keys if key not in self._finished})
                if left < seeds_left and len(self._finished) < len(self._pending):
                    self.store.commit()
                    self._on_seed()
                seeds_left = left
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _outcome(self, case: Case, arena: Arena, key: RunKey, lanes: int) -> dict[str, Any]:
        if key in self._outcomes:
            return self._outcomes[key]

        def watch(problem: Problem, search: Search) -> None:
            self._live[key] = problem, search
            if self._stopping.is_set():
                raise _Abandoned

        method, journal = case.methods[key.method], self.store.journal(key)
        try:
            outcome = self.executor.search(arena, method, key.seed, journal, lanes, watch)
        except StoreError:
            raise
        except (SolverError, SearchFailed, InputError) as error:
            outcome = {"status": "failed", "kind": "level", "error": str(error)}
            if self.config.command != "compare" or isinstance(error, InputError):
                # Stored as failed, the method can be mended or replaced in this folder.
                self._set_outcome(key, outcome)
                raise
            if key.seed == case.config.seed:
                log.warning("%s failed, and the study goes on without it. %s", key.method, error)
        self._set_outcome(key, outcome)
        return self._outcomes[key]

    def _set_outcome(self, key: RunKey, outcome: dict[str, Any]) -> None:
        if self._stopping.is_set():
            raise _Abandoned
        self._outcomes[key] = outcome = outcome | {"split": self._split}
        self.store.set_outcome(key, outcome)

    def _test(
        self, case: Case, arena: Arena, key: RunKey, outcome: dict[str, Any], lanes: int
    ) -> None:
        for index, (label, detector) in enumerate(case.detectors_after(*key[1:]).items()):
            save = self._unsaved(case, key) if index == 0 else None
            if save or label not in self._tests.get(key, {}):
                self.store.commit()
                try:
                    figures = self.executor.test(arena, outcome, detector, key.seed, lanes, save)
                except (SolverError, SearchFailed) as error:
                    if self.config.command != "compare":
                        raise
                    log.warning("%s failed after %s, and is left out. %s", label, key.method, error)
                else:
                    self.store.set_test(key, label, figures)

    def _unsaved(self, case: Case, key: RunKey) -> Path | None:
        """Where `select` and `tune` still have to save this run's detector."""
        chosen = RunKey(self.cases[0].name, next(iter(case.methods)), case.config.seed)
        if self.config.command == "compare" or key != chosen or not case.detectors:
            return None
        path = self.store.path and self.store.path.with_name(DETECTOR_FILE)
        return path if path and not path.exists() else None

    def _progress(self) -> Progress:
        live = dict(self._live)
        # A run that only copies a filter's outcome is far shorter than a search.
        weights = {key: 1.0 if seeded else 0.1 for key, seeded in self._pending.items()}
        spent = sum(weights[key] for key in list(self._finished))
        spent += sum(0.95 * each[1].run.progress for each in live.values() if each)
        spent += sum(
            0.95 * weights[k] for k, each in live.items() if not each and k in self._outcomes
        )
        return Progress(
            len(weights), len(self._finished), spent / sum(weights.values()), list(live)
        )

    def _keep_best_so_far(self) -> None:
        self._stopping.set()
        for key, running in dict(self._live).items():
            if running and key not in self._outcomes and self._plan[key].methods[key.method].direct:
                problem, search = running
                with contextlib.suppress(SearchFailed, StoreError):
                    outcome = outcome_of_search(problem.fresh(), search.result())
                    outcome.stopped_by = "interrupted"
                    facts = stored(outcome, search.seconds, "interrupted")
                    self.store.set_outcome(key, facts | {"split": self._split})
                    chosen = outcome.params or ", ".join(outcome.features or ())
                    log.info("%s had reached %.4g: %s.", key.method, outcome.fitness, chosen)


class _Abandoned(Exception):
    """Ends a thread's run once the study is over."""
