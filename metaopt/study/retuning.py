"""Tunes a detector on the columns that a method chose, just before it is refitted."""

from typing import Any

from metaopt.core import Workers
from metaopt.core.solver import TUNING_BUDGET, small_population
from metaopt.data import Split
from metaopt.methods import Outcome, Task, make_method
from metaopt.problems import Tuning
from metaopt.study.config import DataConfig
from metaopt.study.entries import Refit


def tuned(
    refit: Refit, config: DataConfig, split: Split, features: list[str], extractor: Any, seed: int
) -> Outcome:
    """The outcome of the search that `refit.tune` names. It sees training rows only."""
    X, y = split.train.X[features], split.train.y
    problem = Tuning(
        X,
        y,
        refit.detector,
        refit.space,
        metric=config.metric,
        seed=config.seed,
        max_rows=refit.tune_rows,
        preprocess=tuple(config.preprocess),
        duplicates=split.duplicates,
        row_groups=split.groups,
        fitness=refit.fitness,
        extractor=extractor,
        while_searching=refit.while_searching,
    )
    budget = refit.budget or TUNING_BUDGET
    method = make_method(refit.tune, population=refit.population or small_population(budget))
    outcome = method.run(Task(problem, X, y, seed, Workers(), budget))
    outcome.notes = [*problem.notes, *outcome.notes]
    return outcome
