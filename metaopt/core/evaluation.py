"""One evaluation, read from whatever a fitness function gives, and a search's record of it."""

import math
import reprlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from metaopt.core.errors import InputError, users_frame

Status = Literal["complete", "stopped", "failed"]
RULED_OUT = "The fitness was inf."
"""The error of a candidate that the function itself made infinite, which is no accident."""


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
        if isinstance(error, BaseException):
            frame = users_frame(error)
            where = f" ({Path(frame.filename).name}, line {frame.lineno})" if frame else ""
            error = f"{type(error).__name__}: {error}{where}"
        return cls(math.inf, status="failed", error=error)

    @classmethod
    def of(cls, value: Any) -> "Evaluation":
        """Read a number, or several objectives, whose mean is then the fitness."""
        try:
            if isinstance(value, Evaluation):
                # SQLite would keep a NumPy float32 as bytes.
                plain = type(value.fitness) is float
                return value if plain else value._replace(fitness=float(value.fitness))
            if isinstance(value, float) or np.ndim(value) == 0:
                return cls(float(value))
            objectives = tuple(float(each) for each in value)
            return cls(sum(objectives) / len(objectives), objectives if len(objectives) > 1 else ())
        except (TypeError, ValueError, ArithmeticError):
            return cls.failure(
                f"The fitness was {reprlib.repr(value)}. Give a number, or one for each objective."
            )


def checked_evaluation(value: Any, n_objectives: int, dim: int) -> Evaluation:
    """A value as a search keeps it: finite, or else failed with the fitness `inf`."""
    evaluation = Evaluation.of(value)
    fitness, objectives, status, stages, hints, error = evaluation
    if status == "failed" or not math.isfinite(sum(objectives, fitness)):
        shown = objectives if math.isfinite(fitness) and objectives else fitness
        reason = RULED_OUT if fitness == math.inf else f"The fitness was {shown}."
        return Evaluation.failure(error or reason)._replace(stages=stages)
    if (len(objectives) or 1) != n_objectives:
        raise InputError(
            f"The problem names {n_objectives} objective(s), but a candidate got "
            f"{len(objectives) or 1}. Name them all in its `objectives`."
        )
    if hints is None:
        return evaluation
    # At the store's precision, so that a replayed solver reads the very same numbers.
    hints = np.asarray(hints, np.float32)
    if hints.shape != (dim,):
        raise InputError(f"Hints need a number for each of {dim} coordinates, not {hints.shape}.")
    return Evaluation(fitness, objectives, status, stages, hints)


class Record(NamedTuple):
    """One candidate of a search, repeats included."""

    iteration: int
    seconds: float
    key: bytes
    cached: bool
    evaluation: Evaluation


class Journal(Protocol):
    """Stores the records of one search, in order, so that it can resume.

    It may also have `earlier()`: a record of each candidate that the same search scored under
    other limits, whose `seconds` are the time that this took. Those are not scored again.
    """

    def recorded(self) -> list[Record]:
        """All that was appended before."""

    def append(self, records: Sequence[Record]) -> None:
        """Keep these after the others: all of them, or none."""
