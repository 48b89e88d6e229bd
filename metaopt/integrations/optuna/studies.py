"""A search's result as an Optuna study, and the reverse."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from metaopt.core import InputError, Record, Result, checked_count
from metaopt.integrations.optuna.trials import (
    Distributions,
    evaluation_of,
    objective_names,
    point_of,
    space_of,
    widen,
)
from metaopt.solvers.bridges.parameters import Parameters

_STATES = {"complete": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}


def to_study(
    result: Result,
    *,
    names: Sequence[str] | None = None,
    multi_objective: bool = False,
    storage: Any = None,
    study_name: str | None = None,
) -> optuna.Study:
    """A search as a new Optuna study, with a trial for each row of its trace.

    `names`, such as `problem.bit_names`, name the bits of a mask. With `multi_objective` the values
    are the objectives, not the fitness. Give a `storage` for Optuna's dashboard.
    """
    parameters = Parameters(result.space, names)
    width = len(result.objectives) if multi_objective else 1
    study = optuna.create_study(
        storage=storage, study_name=study_name, directions=["minimize"] * width
    )
    began, before = datetime.now() - timedelta(seconds=result.seconds), 0.0
    points = result.space.points([record.key for record in result.records])
    for record, point in zip(result.records, points, strict=True):
        scored, params = record.evaluation, parameters.of(point)
        distributions = {name: parameters.distributions[name] for name in params}
        if isinstance(result, _StudyResult):  # its space holds only the positions of choices
            source = result.trials[record.key]
            params, distributions = source.params, source.distributions
        values = [scored.fitness] if width == 1 else list(scored.objectives)
        trial = optuna.trial.create_trial(
            state=_STATES[scored.status],
            values=None if scored.status == "failed" else values,
            params=params,
            distributions=distributions,
            intermediate_values=dict(enumerate(scored.stages, start=1)),
            user_attrs={"iteration": record.iteration, "cached": record.cached}
            | ({"error": scored.error} if scored.error else {}),
        )
        trial.datetime_start = began + timedelta(seconds=before)
        trial.datetime_complete = began + timedelta(seconds=(before := record.seconds))
        study.add_trial(trial)
    return study


@dataclass(frozen=True, repr=False)
class _StudyResult(Result):
    """A result whose candidates are the trials' own parameters, which may differ by trial."""

    trials: dict[bytes, FrozenTrial]

    def candidates(self, records: Sequence[Record] | None = None) -> Any:
        records = self.records if records is None else records
        return [dict(self.trials[each.key].params) for each in records]


def from_study(study: optuna.Study, *, population: int = 1) -> Result:
    """An Optuna study's finished trials as a `Result`, to plot or to put in a report.

    What the study maximises is negated. Every `population` trials count as one iteration.
    """
    checked_count("population", population, 1)
    trials = [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]
    evaluations = [evaluation_of(trial, study.directions) for trial in trials]
    union: Distributions = {}
    for trial in trials:
        widen(union, trial)
    if not union or not any(each.status == "complete" for each in evaluations):
        raise InputError(f"The study {study.study_name} has no complete trial with parameters.")
    # One more coordinate keeps trials apart whose parameters look alike, as noisy repeats do.
    space = space_of({**union, "": None})
    points = np.array([point_of(trial, space, np.full(space.dim, 0.5)) for trial in trials])
    points[:, -1] = np.arange(len(trials)) * np.finfo(float).eps
    keys = space.keys(space.snap(points))
    records = [
        Record(index // population, seconds, key, False, evaluation)
        for index, (seconds, key, evaluation) in enumerate(
            zip(_seconds(trials), keys, evaluations, strict=True)
        )
    ]
    by_key = dict(zip(keys, trials, strict=True))
    objectives = tuple(study.metric_names or objective_names(len(study.directions)))
    return _StudyResult(space, objectives, records, study.study_name, None, "finished", by_key)


def _seconds(trials: Sequence[Any]) -> list[float]:
    """The study's running time when each trial and those before it had ended, without pauses."""
    total, reached, seconds = 0.0, datetime.min, []
    for trial in trials:
        if trial.datetime_complete > reached:
            start = max(trial.datetime_start or trial.datetime_complete, reached)
            total += (trial.datetime_complete - start).total_seconds()
            reached = trial.datetime_complete
        seconds.append(total)
    return seconds
