"""Points for workers that would otherwise wait until the solver's batch is scored."""

from collections.abc import Sequence
from contextlib import closing, suppress

import numpy as np
from optuna.trial import FrozenTrial

from metaopt.core import Evaluation, Run, Solver, Space
from metaopt.core.parallel.threads import one_thread
from metaopt.integrations.optuna.trials import point_of
from metaopt.solvers.auto.archive import Archive
from metaopt.solvers.auto.surrogate import by_confidence_bound
from metaopt.solvers.exhaustive import Exhaustive
from metaopt.solvers.random_search import RandomSearch

_PROPOSALS, _MOST_BATCHES = 48, 12
_MODELLED = 100  # the best trials


class Lookahead:
    """Starts the solver afresh from the best trials, and picks one of its next moves.

    Such a move rests on older results than one worker's would, since those of the running trials
    are missing. To make up for that, the surrogate of `auto` picks it among several. Even so, with
    16 workers `annealing` ends 3 times higher on a mask than with one.
    """

    def __init__(self, solver: Solver, space: Space, objectives: int) -> None:
        self._solver, self._space = solver, space
        self._population = getattr(solver, "population", None) or 1
        self._failed = (np.inf,) * objectives
        self._points: list[np.ndarray] = []
        self._values: list[tuple[float, ...]] = []
        self._known: dict[bytes, Evaluation] = {}
        self._running: dict[tuple[int, int], bytes] = {}  # by number, and parameters so far

    def learn(self, finished: Sequence[tuple[FrozenTrial, Evaluation]]) -> None:
        """Take in those that are new, at the end of the list."""
        for trial, evaluation in finished[len(self._points) :]:
            self._points.append(self._point_of(trial))
            self._values.append(self._row(evaluation))
            self._known[self._keys(self._points[-1])[0]] = evaluation

    def propose(
        self, spent: int, budget: int, running: Sequence[FrozenTrial], rng: np.random.Generator
    ) -> np.ndarray:
        """A point that no trial has had, if one is left, at this stage of the solver's run."""
        fitness = _scalar(np.array(self._values), rng)
        best = np.argsort(fitness, kind="stable")[: max(_MODELLED, self._population)]
        run = Run(self._space, rng, budget, n_objectives=len(self._failed))
        archive = Archive(run)
        archive.x, archive.fitness = np.array([self._points[at] for at in best]), fitness[best]
        archive.near = np.arange(len(best))
        run.starts = archive.x[np.isfinite(archive.fitness)][: self._population]
        self._running = {
            (trial.number, len(trial.params)): self._running.get((trial.number, len(trial.params)))
            or self._keys(self._point_of(trial))[0]
            for trial in running
        }
        taken = set(self._running.values())
        moves = archive.x[:0]
        if not isinstance(self._solver, RandomSearch | Exhaustive):  # a baseline must not learn
            moves = self._moves(run, spent, taken)
            # The solver may have converged.
            moves = moves if len(moves) else self._new(archive.leaps(_PROPOSALS), taken)
        if not len(moves):
            anywhere = rng.random((_PROPOSALS, self._space.dim))
            return np.vstack([self._new(anywhere, taken), anywhere])[0]
        with one_thread():
            return by_confidence_bound(archive, moves, 1)[0]

    def _moves(self, run: Run, spent: int, taken: set[bytes]) -> np.ndarray:
        """The new points of the batches after the first, which the solver is told have failed."""
        scored: dict[bytes, Evaluation] = {}
        run.scored = scored
        moves, unscored = np.empty((0, self._space.dim)), Evaluation.failure("Not scored.")
        with closing(self._solver.search(run)) as steps, suppress(StopIteration):
            batch = self._space.snap(next(steps))
            run.evaluations, run.iteration = spent, spent // self._population
            for _ in range(_MOST_BATCHES):
                told = [self._known.get(key, unscored) for key in self._keys(batch)]
                scored.update(zip(self._space.keys(batch), told, strict=True))
                values = np.reshape([self._row(each) for each in told], (-1, len(self._failed)))
                reply = values if self._solver.multi_objective else values[:, 0]
                batch = self._space.snap(steps.send(reply))
                moves = np.vstack([moves, self._new(batch, taken)])
                if len(moves) >= _PROPOSALS:
                    break
        return moves

    def _new(self, points: np.ndarray, taken: set[bytes]) -> np.ndarray:
        points = self._space.snap(points)
        return points[[key not in self._known and key not in taken for key in self._keys(points)]]

    def _point_of(self, trial: FrozenTrial) -> np.ndarray:
        fill = np.random.default_rng(trial.number).random(self._space.dim)
        return self._space.snap(point_of(trial, self._space, fill))[0]

    def _keys(self, snapped: np.ndarray) -> list[bytes]:
        # Rounded, since a solver may move a starting point by a rounding error.
        return self._space.keys(np.atleast_2d(snapped).round(9))

    def _row(self, evaluation: Evaluation) -> tuple[float, ...]:
        if evaluation.status != "complete":
            return self._failed
        return evaluation.objectives or (evaluation.fitness,)


def _scalar(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One fitness for each row. Of several objectives: the worst rank, under random weights."""
    if values.shape[1] == 1:
        return values[:, 0]
    ranks = values.argsort(axis=0, kind="stable").argsort(axis=0)
    worst = (ranks * rng.dirichlet(np.ones(values.shape[1]))).max(axis=1)
    return np.where(np.isfinite(values[:, 0]), worst, np.inf)
