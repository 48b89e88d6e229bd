"""Methods that are a solver's search."""

import hashlib
import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from metaopt.core import Evaluation, InputError, Mask, Problem, Result, Solver, Space, Workers
from metaopt.methods.base import Method, Outcome, Task, describe, outcome_of_search
from metaopt.methods.sizing import rank_bits


@dataclass(frozen=True)
class SolverSearch(Method):
    """A solver on the task's problem."""

    needs: ClassVar[str | None] = None

    solver: Solver

    def run(self, task: Task) -> Outcome:
        return self._outcome(task.problem, task.search(self.solver))

    def identity(self) -> str:
        return f"{self!r} {_source_digest(self.solver)}"

    def _outcome(self, problem: Any, result: Result) -> Outcome:
        outcome = outcome_of_search(problem, result)
        if self.solver.multi_objective and len(result.objectives) > 1:
            outcome.front = [
                {
                    "objectives": {name: point[name] for name in result.objectives},
                    "knee": bool(point["knee"]),
                    **describe(problem, point["candidate"]),
                }
                for point in result.front.to_dict("records")
            ]
        return outcome


@dataclass(frozen=True)
class FilteredSearch(SolverSearch):
    """A solver among a filter's top `k` features: by default the better half."""

    needs: ClassVar[str | None] = "features"

    filter: Any = None

    def run(self, task: Task) -> Outcome:
        order, fitted = rank_bits(task, self.filter)
        k = getattr(self.filter, "k", None) or (task.problem.space.dim + 1) // 2
        narrowed = Narrowed(task.problem, order[:k])
        outcome = self._outcome(narrowed, task.search(self.solver, narrowed))
        outcome.notes += getattr(fitted, "notes_", [])
        return outcome


class Narrowed(Problem):
    """A feature selection with only some of its bits, and the required ones, left to search."""

    def __init__(self, whole: Any, bits: np.ndarray) -> None:
        mask = whole.space.mask
        self.whole = whole
        self.bits = np.union1d(bits, mask.required).astype(int)
        if len(self.bits) < mask.least:
            raise InputError(
                f"The filter keeps {len(self.bits)} features, but at least {mask.least} are "
                "wanted. Raise its k."
            )
        required = np.searchsorted(self.bits, mask.required).tolist()
        self.space = Space(Mask(len(self.bits), required, least=mask.least, most=mask.most))
        self.objectives = whole.objectives
        self.starts = [start[self.bits] for start in whole.starts]

    def assess(self, candidates: Any, workers: Workers) -> list[Evaluation]:
        return [
            each if each.hints is None else each._replace(hints=each.hints[self.bits])
            for each in self.whole.assess(self._widen(candidates), workers)
        ]

    def columns(self, mask: np.ndarray) -> list[str]:
        return self.whole.columns(self._widen(mask))

    def score(self, mask: np.ndarray) -> float:
        return self.whole.score(self._widen(mask))

    def _widen(self, masks: np.ndarray) -> np.ndarray:
        wide = np.zeros((*masks.shape[:-1], self.whole.space.dim), dtype=bool)
        wide[..., self.bits] = masks
        return wide


def _source_digest(solver: Solver) -> str:
    """Changes when a user's solver file does. Replay checks the built-in ones."""
    if type(solver).__module__.startswith("metaopt."):
        return ""
    path = Path(inspect.getfile(solver.search))
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else ""
