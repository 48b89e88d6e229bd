"""What a study compares: a method turns one task into one record."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from metaopt.core import Evaluation, Journal, Problem, Record, Result, Search, Workers, minimize
from metaopt.core.identity import plain

if TYPE_CHECKING:
    from metaopt.methods.frontier.judge import Judge

Watch = Callable[[Problem, Search], None]

SIZE_LIMITS = frozenset({"min_features", "max_features", "n_features"})
CONSTRAINTS = SIZE_LIMITS | {"require", "groups", "costs"}
OPTIONAL_SETTINGS = dict.fromkeys(CONSTRAINTS, "a method that chooses among the columns") | {
    "starts": "a solver",
    "final_pick": "a solver",
    "tolerance": "a solver with its final pick",
    "objectives": "a multi-objective solver, such as pymoo:nsga2, for a Pareto front",
    "rank_prepared": "a filter",
}
"""The settings of a study that only some methods read, each with the method that it takes."""


@dataclass(frozen=True)
class Task:
    """What a method is given: a problem on training rows only, a seed, and limits."""

    problem: Any
    """A `FeatureSelection`, a `Tuning`, or a problem with no data."""
    seed: int
    workers: Workers
    budget: int | None
    iterations: int | None = None
    timeout: float | None = None
    journal: Journal | None = None
    watch: Watch | None = None
    rank_prepared: bool = False
    """Whether filters rank the rows after the problem's preprocessing."""
    patience: int | None = None
    judges: "list[Judge]" = field(default_factory=list)
    """For a frontier: they score subsets with the detector to be saved, ever more thoroughly."""

    @property
    def search_options(self) -> dict[str, Any]:
        keys = ("iterations", "timeout", "patience", "seed", "journal")
        return {key: getattr(self, key) for key in keys}

    @property
    def allowed(self) -> np.ndarray:
        """Whether each column may be chosen: it is not banned."""
        return ~np.isin(self.problem.bit_of_column, self.problem.space.mask.banned)

    @property
    def allowed_columns(self) -> Any:
        """The training rows without the banned columns."""
        return self.problem.X if self.allowed.all() else self.problem.X.loc[:, self.allowed]

    def search(self, solver: Any, other: Problem | None = None, *, reserve: int = 0) -> Result:
        """Run a solver on the task's problem, or another, under the task's seed and limits.

        `reserve` keeps that many evaluations of the budget back. A method searches once.
        """
        problem = other or self.problem
        return minimize(
            problem,
            solver,
            budget=self.budget and max(self.budget - reserve, 1),
            jobs=self.workers,
            callback=self.watch and partial(self.watch, problem),
            **self.search_options,
        )


@dataclass
class RunRecord:
    """What one run chose and what that took. The store holds it as JSON, without `result`.

    The fields that `Study.runs` shows are described there.
    """

    fitness: float
    features: list[str] | None = None
    params: dict[str, Any] | None = None
    inner_score: float | None = None
    evaluations: int | None = 1
    distinct: int | None = 1
    stopped_by: str | None = "finished"
    extractor: str | None = None
    """A spec of `EXTRACTORS`, such as "pca(k=5)", that the detector is fitted behind."""
    components: int | None = None
    front: list[dict[str, Any]] | None = None
    frontier: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    status: Literal["complete", "interrupted", "failed"] = "complete"
    error: str | None = None
    seconds: float | None = None
    processor_seconds: dict[str, float] | None = None
    split: int = 0
    kind: Literal["search", "level"] = "level"
    """A "search" has a curve: its stored evaluations are of the study's own fitness."""
    curve_length: int = 0
    sizes: list[int] | None = None
    """The number of features of each candidate of the curve."""
    diversity: list[float] | None = None
    """The spread of the candidates in each iteration of the curve."""
    result: Result | None = None
    """The search behind the curve."""

    @classmethod
    def failure(cls, error: object, split: int) -> Self:
        nothing: dict[str, Any] = dict.fromkeys(["evaluations", "distinct", "stopped_by"])
        return cls(np.nan, status="failed", error=str(error), split=split, **nothing)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        if values["status"] == "failed":
            return cls.failure(values["error"], values["split"])
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        return {
            each.name: getattr(self, each.name) for each in fields(self) if each.name != "result"
        }


class Method(ABC):
    """A frozen dataclass of settings with one function, `run`."""

    seeded: ClassVar[bool] = True
    """If false, it runs once for each split, and every seed shares the record."""
    needs: ClassVar[str | None] = "features"
    """The kind of problem that it runs on: "features", "tuning", or None for any."""
    direct: ClassVar[bool] = True
    """Whether it searches the task's own fitness and features, so that its best so far counts."""
    makes_components: ClassVar[bool] = False
    """Whether its detector sees an extractor's components in place of columns."""
    searches_whole_space: ClassVar[bool] = False
    """Whether its stored evaluations are of the task's own problem."""

    @property
    def reads(self) -> frozenset[str]:
        """Which of `OPTIONAL_SETTINGS` have a say in what it does."""
        return frozenset(OPTIONAL_SETTINGS) - {"objectives", "final_pick", "tolerance"}

    @abstractmethod
    def run(self, task: Task) -> RunRecord:
        """Choose features or hyperparameters."""

    def check(self, task: Task) -> None:  # noqa: B027
        """Refuse a task that it cannot run, or a stored run that it no longer repeats."""

    def identity(self) -> str:
        """Text that changes with the method, so that a store can refuse another one."""
        return plain(self)


def record_of(problem: Problem, candidate: Any, evaluation: Evaluation, **more: Any) -> RunRecord:
    """The record of one scored candidate."""
    score = problem.inner_score_of(candidate, evaluation.fitness)
    chosen = problem.describe_candidate(candidate)
    return RunRecord(evaluation.fitness, inner_score=score, **chosen, **more)


def record_of_mask(task: Task, mask: np.ndarray, **more: Any) -> RunRecord:
    """Repair a mask to meet the constraints, and score it."""
    masks = task.problem.space.decode(mask)
    evaluation = task.problem.assess(masks, task.workers)[0]
    return record_of(task.problem, masks[0], evaluation, **more)


def record_of_search(
    problem: Problem, result: Result, *, curve: bool = True, chosen: Record | None = None
) -> RunRecord:
    """The record of a search's best candidate, or of another that was `chosen`."""
    chosen = chosen or result.ranked[0]
    record = record_of(
        problem,
        result.candidates([chosen])[0],
        chosen.evaluation,
        evaluations=result.evaluations,
        distinct=result.distinct,
        stopped_by=result.stopped_by,
    )
    if curve:
        record.kind, record.result, record.curve_length = "search", result, result.evaluations
        record.sizes = result.sizes if result.space.is_bit.any() else None
        record.diversity = [round(each, 5) for each in result.diversity.values()]
    return record
