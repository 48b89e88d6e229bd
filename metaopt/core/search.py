"""The search loop. It alone owns the budget, the cache, failures, the trace and replay."""

import math
import numbers
import time
from collections.abc import Generator, Iterable, Mapping
from typing import Any

import numpy as np

from metaopt.core.discovery import make_solver
from metaopt.core.errors import InputError, SearchFailed, SolverError, checked_count, explained
from metaopt.core.evaluation import Evaluation, Journal, Record, checked_evaluation
from metaopt.core.problem import Problem
from metaopt.core.result import Result
from metaopt.core.solver import DEFAULT_BUDGET, Run, Steps
from metaopt.core.space import Space, as_space
from metaopt.core.variables import Variable

# With no budget to spend, this many repeats in a row end a search.
_STALL = 100_000


class Search:
    """One search, driven from outside: `ask()` for candidates, and `tell()` their fitness.

    Parameters
    ----------
    problem : Problem, Space, a variable, or a dict of variables
    solver : str or Solver
    budget : int, optional
        The most candidates, repeats included. 1,500 if there is no other limit.
    iterations : int, optional
        The most iterations after the first population.
    timeout : float, optional
        Seconds after which no more candidates are handed out.
    patience : int, optional
        Ends the search after this many iterations in a row without a better candidate.
    seed : int
    journal : Journal, optional
        Keeps every evaluation. What it holds already is replayed, not scored again.
    """

    def __init__(
        self,
        problem: Problem | Space | Variable | Mapping[str, Variable],
        solver: Any,
        *,
        budget: int | None = None,
        iterations: int | None = None,
        timeout: float | None = None,
        patience: int | None = None,
        seed: int | None = 0,
        journal: Journal | None = None,
    ) -> None:
        budget = check_limits(budget, iterations, timeout, patience)
        if isinstance(problem, Problem) and not isinstance(getattr(problem, "space", None), Space):
            raise InputError(f"{type(problem).__name__} must set `space` to a metaopt.Space.")
        self.space = problem.space if isinstance(problem, Problem) else as_space(problem)
        self.objectives = problem.objectives if isinstance(problem, Problem) else ("fitness",)
        self.solver = make_solver(solver)
        self.name = solver if isinstance(solver, str) else type(self.solver).__name__
        self.seed = None if seed is None else checked_count("seed", seed, 0)
        self.timeout, self.patience = timeout, patience
        self.stopped_by = ""
        self.best_fitness = math.inf
        self.records: list[Record] = []
        self.scored: dict[bytes, Evaluation] = {}
        starts = [self.space.encode(each) for each in getattr(problem, "starts", ())]
        self.run = Run(
            self.space,
            np.random.default_rng(seed),
            budget,
            iterations,
            len(self.objectives),
            np.reshape(starts, (len(starts), self.space.dim)),
            rankings=getattr(problem, "rankings", list),
            scored=self.scored,
        )
        self._journal = journal
        self._replay = journal.recorded() if journal else []
        self._earlier = {each.key: each for each in getattr(journal, "earlier", list)()}
        self.recalled_seconds = 0.0
        self._started = time.perf_counter() - (self._replay[-1].seconds if self._replay else 0.0)
        self._steps = self._start()
        self._keys: list[bytes] = []  # the current batch
        self._points = self.run.starts  # its snapped rows
        self._unasked_for = 0  # starting points that the loop put before the solver's batch
        self._cursor = 0  # how much of the batch is recorded
        self._asked: list[bytes] = []
        self._told: dict[bytes, Evaluation] = {}
        self._repeats = 0
        self._improved_in = 0  # the iteration
        self._front = np.empty((0, len(self.objectives)))
        self.lone_batches = 0  # batches of one candidate, in a row
        self._propose(None)
        self._advance()

    @property
    def done(self) -> bool:
        return bool(self.stopped_by)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started + self.recalled_seconds

    def ask(self, limit: int | None = None) -> Any:
        """The decoded candidates that wait for a fitness; repeats are never among them."""
        if limit is not None:
            checked_count("limit", limit, 1)
        keys, scored, waiting = self._keys, self.scored, {}
        for row in range(len(keys) if self.done else self._cursor, len(keys)):
            if keys[row] not in scored:
                waiting[keys[row]] = row
                if len(waiting) == limit:
                    break
        self._asked = list(waiting)
        return self.space.values(self._points[list(waiting.values())])

    def recall(self) -> list[Evaluation | None]:
        """What each candidate asked for scored under smaller limits, if the journal has that.

        The time that it took then counts, so that the search is timed as if it scored them all.
        """
        found = [self._earlier.pop(key, None) for key in self._asked]
        self.recalled_seconds += sum(each.seconds for each in found if each)
        return [each and each.evaluation for each in found]

    def tell(self, fitness: Iterable[Any] | float) -> None:
        """Give a number, a row of objectives or an `Evaluation` for each candidate asked for.

        NaN, an infinity or None records that candidate as failed.
        """
        values = list(fitness) if np.iterable(fitness) else [fitness]
        if len(values) != len(self._asked):
            raise InputError(
                f"tell() got {len(values)} values for the {len(self._asked)} candidates of ask()."
            )
        width, dim = len(self.objectives), self.space.dim
        self._told = {
            key: checked_evaluation(value, width, dim)
            for key, value in zip(self._asked, values, strict=True)
        }
        self._asked = []
        self._advance()

    def stop(self, reason: str = "stopped") -> None:
        """End the search, keeping what is scored."""
        if not self.done:
            self.stopped_by = reason
            with explained(self.name):
                self._steps.close()

    def result(self) -> Result:
        """The best so far, and the trace."""
        if self.best_fitness == math.inf:
            errors = [each.error for each in self.scored.values() if each.error]
            raise SearchFailed(
                f"No candidate was scored in full. The first error: {errors[0]}"
                if errors
                else "No candidate has been scored."
            )
        reason = self.stopped_by or "running"
        return Result(self.space, self.objectives, list(self.records), self.name, self.seed, reason)

    def _start(self) -> Steps:
        with explained(self.name):
            steps = self.solver.search(self.run)
        if not isinstance(steps, Generator):
            raise SolverError(
                f"The search() of the solver {self.name} is no generator. It must yield each "
                "batch, as in: fitness = yield x"
            )
        return steps

    def _advance(self) -> None:
        """Record and propose until a candidate needs scoring, or the search ends."""
        while not self.done:
            self._record()
            if reason := self._limit_reached():
                self.stop(reason)
            elif self._cursor < len(self._keys):
                return
            else:
                self._propose(self._batch_fitness())
                # Only the next batch shows that an iteration is over.
                waited = self.run.iteration - 1 - self._improved_in
                if self.patience and waited >= self.patience and self.best_fitness < math.inf:
                    self.stop("patience")
        if len(self.records) < len(self._replay):
            raise self._changed()

    def _limit_reached(self) -> str:
        if self.run.evaluations == self.run.budget:
            return "budget"
        if len(self.scored) >= self.space.size:
            return "space exhausted"
        if self._repeats >= _STALL and (self.run.budget is None or not self._keys):
            return "stalled"
        replaying = len(self.records) < len(self._replay)
        if self.timeout and self.scored and not replaying and self.seconds >= self.timeout:
            return "timeout"
        return ""

    def _record(self) -> None:
        if len(self.records) < len(self._replay):
            self._record_replayed()
        records, scored, told = self.records, self.scored, self._told
        first, iteration, now = len(records), self.run.iteration, self.seconds
        keys = self._keys
        for row in range(self._cursor, len(keys)):
            key = keys[row]
            cached = key in scored
            if not cached and key not in told:
                break
            evaluation = scored[key] if cached else told[key]
            scored[key] = evaluation
            # Record's own constructor would be a tenth of the cost of a candidate.
            records.append(tuple.__new__(Record, (iteration, now, key, cached, evaluation)))
        self._count(records[first:])
        if self._journal and len(records) > first:
            self._journal.append(records[first:])

    def _record_replayed(self) -> None:
        first = len(self.records)
        stored = self._replay[first : first + len(self._keys) - self._cursor]
        for record, key in zip(stored, self._keys[self._cursor :], strict=False):
            if record.key != key:
                raise self._changed()
            self.records.append(record)
            self.scored[key] = record.evaluation
        self._count(stored)

    def _count(self, records: list[Record]) -> None:
        new = [evaluation for _, _, _, cached, evaluation in records if not cached]
        complete = [each for each in new if each.status == "complete"]
        best = min([self.best_fitness, *(each.fitness for each in complete)])
        if self.patience and (self._extends_front(complete) or best < self.best_fitness):
            self._improved_in = self.run.iteration
        self.best_fitness = best
        self._repeats = 0 if new else self._repeats + len(records)
        self._cursor += len(records)
        self.run.evaluations = len(self.records)

    def _extends_front(self, evaluations: list[Evaluation]) -> bool:
        """For a multi-objective solver, a new point of the Pareto front is progress too."""
        before = self._front
        for point in (each.objectives for each in evaluations if self.solver.multi_objective):
            if point and not (self._front <= point).all(axis=1).any():
                self._front = np.vstack([self._front[(self._front < point).any(axis=1)], point])
        return self._front is not before

    def _propose(self, fitness: np.ndarray | None) -> None:
        run = self.run
        with explained(self.name):
            try:
                batch = next(self._steps) if fitness is None else self._steps.send(fitness)
            except StopIteration:
                at_limit = run.iteration == run.max_iterations
                return self.stop("iterations" if at_limit else "solver finished")
        run.idle_iterations = 0
        if fitness is not None and not run.marks_iterations:
            if run.iteration == run.max_iterations:
                return self.stop("iterations")
            run.iteration += 1
        points = self.space.snap(self._valid(batch))
        keys, missing = self.space.keys(points), []
        if fitness is None:
            starts = self.space.keys(self.space.snap(run.starts))
            missing = [key for key in starts if key not in keys]
            points = np.vstack([self.space.points(missing), points])
        left = None if run.budget is None else run.budget - run.evaluations
        self._keys, self._points = (missing + keys)[:left], points
        self._cursor, self._unasked_for = 0, len(missing)
        self._repeats += not keys
        self.lone_batches = self.lone_batches + 1 if len(keys) == 1 else 0

    def _valid(self, batch: Any) -> np.ndarray:
        try:
            x = np.asarray(batch)
        except ValueError:  # rows of different lengths
            x = np.empty(len(batch), object)
        if x.dtype.kind not in "biuf" or x.ndim != 2 or x.shape[1] != self.space.dim:
            fault = f"the shape {x.shape} of {x.dtype}; yield numbers shaped (n, {self.space.dim})"
        elif x.size and not (x.min() >= 0 and x.max() <= 1):
            fault = "NaN" if np.isnan(x).any() else "points outside [0, 1]; clip them"
        else:
            return x
        frame = getattr(self._steps, "gi_frame", None)
        where = f' (File "{frame.f_code.co_filename}", line {frame.f_lineno})' if frame else ""
        raise SolverError(f"The solver {self.name} yielded {fault}{where}.")

    def _batch_fitness(self) -> np.ndarray:
        batch = [self.scored[key] for key in self._keys[self._unasked_for :]]
        if self.solver.multi_objective:
            failed = (math.inf,) * len(self.objectives)
            rows = [
                (each.objectives or (each.fitness,)) if each.status == "complete" else failed
                for each in batch
            ]
            return np.reshape(rows, (len(batch), len(failed)))
        # A stopped candidate must not look better than the best one trained in full.
        floor = math.nextafter(self.best_fitness, math.inf)
        return np.array(
            [e.fitness if e.status != "stopped" else max(e.fitness, floor) for e in batch], float
        )

    def _changed(self) -> InputError:
        return InputError(
            f"The solver {self.name} no longer repeats its stored run, from evaluation "
            f"{len(self.records) + 1} on: its code or settings have changed. Use another folder."
        )


def check_limits(
    budget: int | None, iterations: int | None, timeout: float | None, patience: int | None = None
) -> int | None:
    """Refuse limits under which no search can run. Gives the budget: with no limit, the default."""
    for name, limit in (("budget", budget), ("iterations", iterations), ("patience", patience)):
        if limit is not None:
            checked_count(name, limit, 1)
    if timeout is not None and not (isinstance(timeout, numbers.Real) and float(timeout) > 0):
        raise InputError(f"The timeout must be above 0 seconds, not {timeout!r}.")
    return budget if budget or iterations or timeout else DEFAULT_BUDGET
