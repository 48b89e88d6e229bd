"""The solver interface, and what a solver may know about its run."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from metaopt.core.errors import SolverError
from metaopt.core.evaluation import Evaluation
from metaopt.core.space import Space

DEFAULT_BUDGET = 1500
TUNING_BUDGET = 50
_MOST_IDLE_ITERATIONS = 10_000

Steps = Generator[np.ndarray, np.ndarray, None]
"""Yields batches of points `(n, dim)`, or bool masks, and is sent their fitness `(n,)`."""


@dataclass
class Run:
    """A solver's view of one search. The loop keeps it up to date; solvers only read it.

    Attributes
    ----------
    rng : numpy.random.Generator
        The source of every random draw.
    budget, max_iterations : int or None
        The limits that the search has.
    n_objectives : int
        The width of the fitness that a multi-objective solver is sent.
    starts : array (m, dim)
        The user's starting points, which `sample` includes.
    rankings : callable
        Gives orders of the first mask's bits, best first, by the problem's filters; often none.
    evaluations, iteration : int
        Candidates scored so far, and the current iteration; the first batch is iteration 0.
    marks_iterations : bool
        Whether the solver counts iterations, through `iterations()`. If not, each batch is one.
    idle_iterations : int
        The iterations begun since the solver last yielded.
    scored : mapping
        The `Evaluation` of each candidate so far, by its key from `space.keys`.
    """

    space: Space
    rng: np.random.Generator
    budget: int | None = None
    max_iterations: int | None = None
    n_objectives: int = 1
    starts: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    evaluations: int = 0
    iteration: int = 0
    marks_iterations: bool = False
    idle_iterations: int = field(default=0, kw_only=True)
    rankings: Callable[[], list[np.ndarray]] = field(default=list, repr=False)
    scored: Mapping[bytes, Evaluation] = field(default_factory=dict, repr=False)

    @property
    def progress(self) -> float:
        """The share of the run that is spent, from 0 to 1. It never depends on the clock."""
        if self.budget is None and self.max_iterations is None:
            return self.evaluations / (self.evaluations + DEFAULT_BUDGET)
        return max(
            self.evaluations / self.budget if self.budget else 0.0,
            max(self.iteration - 1, 0) / self.max_iterations if self.max_iterations else 0.0,
        )

    def iterations(self) -> Iterator[float]:
        """Mark each iteration and give its `progress`, until a limit ends the search."""
        self.marks_iterations = True
        while self.max_iterations is None or self.iteration < self.max_iterations:
            if self.max_iterations is None and self.idle_iterations == _MOST_IDLE_ITERATIONS:
                raise SolverError(
                    f"The solver yielded nothing in {self.idle_iterations:,} iterations. Its loop "
                    "must yield each batch to have it scored, as in: fitness = yield x"
                )
            self.idle_iterations += 1
            self.iteration += 1
            yield self.progress

    def sample(self, n: int) -> np.ndarray:
        """A first population: the user's starting points, then uniform random ones."""
        x = self.rng.random((n, self.space.dim))
        if len(self.starts):
            x[: len(self.starts)] = self.starts[:n]
        return x

    def seen(self, x: np.ndarray) -> np.ndarray:
        """Whether each point decodes to a candidate that has been scored."""
        return np.array([key in self.scored for key in self._keys(x)], dtype=bool)

    def hints(self, x: np.ndarray) -> np.ndarray:
        """How much each coordinate mattered to each scored point; NaN where nothing is known."""
        keys = self._keys(x)
        hints = np.full((len(keys), self.space.dim), np.nan)
        for row, key in enumerate(keys):
            if key in self.scored and self.scored[key].hints is not None:
                hints[row] = self.scored[key].hints
        return hints

    def _keys(self, x: np.ndarray) -> list[bytes]:
        return self.space.keys(self.space.snap(x))


class Solver(ABC):
    """A frozen dataclass of settings with one generator, `search`.

    Lower fitness is better, and a failed candidate has the fitness `inf`. The loop
    closes the generator when a limit is reached, which can be at any `yield`.
    """

    multi_objective: ClassVar[bool] = False
    """If true, the solver is sent `(n, run.n_objectives)` in place of `(n,)`."""

    @abstractmethod
    def search(self, run: Run) -> Steps:
        """Yield batches of points in the unit cube, and receive their fitness."""

    def __repr__(self) -> str:
        """With its settings, dataclass or not, since a store tells solvers apart by this."""
        names = inspect.signature(type(self)).parameters
        settings = (f"{name}={getattr(self, name)!r}" for name in names if hasattr(self, name))
        return f"{type(self).__name__}({', '.join(settings)})"


def small_population(budget: int | None) -> int:
    """A population that leaves about six iterations, for slow problems with small budgets."""
    return min(max((budget or TUNING_BUDGET) // 6, 6), 30)


def planned_budget(budget: int | None, iterations: int | None, population: int) -> int:
    """The evaluations that these limits allow, at one for each agent in each iteration."""
    by_iterations = iterations and (iterations + 1) * population
    return min(filter(None, (budget, by_iterations)), default=DEFAULT_BUDGET)
