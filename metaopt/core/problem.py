"""The problem interface, and the record of one evaluation."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from metaopt.core.errors import InputError, SearchFailed
from metaopt.core.space import Space, as_space
from metaopt.core.variables import Variable
from metaopt.core.workers import Workers

Status = Literal["complete", "stopped", "failed"]


class Evaluation(NamedTuple):
    """What scoring one candidate gave. Lower is better throughout."""

    fitness: float
    objectives: tuple[float, ...] = ()
    """One value for each of the problem's `objectives`; empty where fitness is the only one."""
    status: Status = "complete"
    stages: tuple[float, ...] = ()
    """The fitness after each stage that it was trained for."""
    hints: np.ndarray | None = None
    """How much each coordinate mattered, such as a tree's split gains."""
    error: str = ""

    @classmethod
    def failure(cls, error: BaseException | str) -> "Evaluation":
        reason = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
        return cls(math.inf, status="failed", error=reason)

    @classmethod
    def of(cls, value: Any) -> "Evaluation":
        """Read a number, or several objectives, whose mean is then the fitness."""
        if isinstance(value, Evaluation):
            return value
        if np.ndim(value) == 0:
            return cls(float(value))
        objectives = tuple(float(each) for each in value)
        return cls(sum(objectives) / len(objectives), objectives if len(objectives) > 1 else ())


class Problem:
    """A space, and a way to score its candidates.

    A subclass sets `space` and overrides one method: `assess_one`; `assess`, to
    score a batch in its own way; or `advance`, with `stages`, to train in stages.
    """

    space: Space
    objectives: tuple[str, ...] = ("fitness",)
    starts: Sequence[Any] = ()
    """Candidates that every search scores in its first batch."""
    stages: int = 1
    processes: bool = False
    """Whether several jobs need processes, because scoring holds the GIL or global state."""

    def evaluate(self, candidates: Any) -> np.ndarray:
        """The fitness of each decoded candidate, on one thread."""
        evaluations = self.assess(candidates, Workers())
        for evaluation in evaluations:
            if evaluation.status == "failed":
                raise SearchFailed(f"A candidate could not be scored. {evaluation.error}")
        return np.array([evaluation.fitness for evaluation in evaluations], dtype=float)

    def assess(self, candidates: Any, workers: Workers) -> list[Evaluation]:
        """The whole record for each candidate. One that raises is recorded as failed."""
        return workers.call(self, "_attempt", [(candidate,) for candidate in candidates])

    def assess_one(self, candidate: Any) -> Evaluation:
        """Score one candidate in full."""
        state, scores = None, []
        for stage in range(self.stages):
            evaluation, state = self.advance(candidate, stage, state)
            scores.append(evaluation.fitness)
        return evaluation._replace(stages=tuple(scores))

    def advance(self, candidate: Any, stage: int, state: Any) -> tuple[Evaluation, Any]:
        """Train one more stage, from `state` (None at first). The state must pickle."""
        raise NotImplementedError("A problem overrides assess_one, assess or advance.")

    def stage_ends(self) -> Sequence[int]:
        """How much training, such as epochs, lies behind each stage's score."""
        return range(1, self.stages + 1)

    def rankings(self) -> list[np.ndarray]:
        """Orders of the bits of the space's first mask, best first, that took no evaluation."""
        return []

    def fresh(self) -> "Problem":
        """The same problem with nothing remembered, so that a search is timed fairly."""
        return self

    def identity(self) -> str:
        """Text that changes with the problem, so that a store can refuse another one."""
        return f"{type(self).__qualname__} {self.space!r}"

    def _attempt(self, candidate: Any) -> Evaluation:
        try:
            return self.assess_one(candidate)
        except InputError:
            raise
        except Exception as error:
            return Evaluation.failure(error)

    def attempt_stage(self, candidate: Any, stage: int, state: Any) -> tuple[Evaluation, Any]:
        """`advance`, with an error recorded as a failed evaluation."""
        try:
            return self.advance(candidate, stage, state)
        except InputError:
            raise
        except Exception as error:
            return Evaluation.failure(error), None


class FunctionProblem(Problem):
    """A Python function over a space.

    Parameters
    ----------
    function : callable
        Takes a decoded candidate, and returns a number or one number for each objective.
    space : Space, a variable, or a dict of variables
    objectives : sequence of str
        The names of the objectives, where there are several.
    vectorized : bool
        The function takes a whole batch and returns an array.
    processes : bool
        Use processes for `jobs`, which suits a slow function in plain Python.
    starts : sequence of candidates
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        space: Space | Variable | Mapping[str, Variable],
        *,
        objectives: Sequence[str] = ("fitness",),
        vectorized: bool = False,
        processes: bool = False,
        starts: Sequence[Any] = (),
    ) -> None:
        self.function = function
        self.space = as_space(space)
        self.objectives = tuple(objectives)
        self.vectorized = vectorized
        self.processes = processes
        self.starts = starts

    def assess(self, candidates: Any, workers: Workers) -> list[Evaluation]:
        if not self.vectorized:
            return super().assess(candidates, workers)
        share = math.ceil(len(candidates) / workers.jobs) or 1
        batches = [(candidates[at : at + share],) for at in range(0, len(candidates), share)]
        return [each for batch in workers.call(self, "_assess_batch", batches) for each in batch]

    def assess_one(self, candidate: Any) -> Evaluation:
        return Evaluation.of(self.function(candidate))

    def identity(self) -> str:
        code = getattr(self.function, "__code__", None)
        constants = [c for c in code.co_consts if isinstance(c, int | float | str)] if code else []
        body = (code.co_code, code.co_names, constants) if code else type(self.function).__name__
        return f"{super().identity()} {hashlib.sha256(repr(body).encode()).hexdigest()[:16]}"

    def _assess_batch(self, candidates: Any) -> list[Evaluation]:
        values = np.asarray(self.function(candidates), dtype=float)
        if values.shape[:1] != (len(candidates),):
            raise InputError(
                f"A vectorized function must return one row for each of its {len(candidates)} "
                f"candidates, but returned the shape {values.shape}."
            )
        return list(map(Evaluation if values.ndim == 1 else Evaluation.of, values.tolist()))
