"""A metaopt problem as an Optuna objective."""

import math
from typing import Any

import numpy as np
import optuna
from optuna.study import StudyDirection
from optuna.trial import FixedTrial

from metaopt.core import Evaluation, InputError, Problem, Workers, checked_evaluation
from metaopt.integrations.scoring import checked_problem
from metaopt.solvers.bridges.parameters import Parameters


class Objective:
    """A metaopt problem as the objective of a study that minimises.

    A study with several directions gets the problem's objectives, and any other its fitness. A
    problem that trains in stages reports to the pruner after each; a network's step is its
    epoch. A candidate that cannot be scored fails its trial, with the user attribute "error".
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = checked_problem(problem)
        self._parameters = Parameters(problem.space, getattr(problem, "bit_names", None))

    def __call__(self, trial: Any) -> float | tuple[float, ...]:
        width = self._width(trial)
        candidate = self.problem.space.decode(self._parameters.suggest(trial))[0]
        if self.problem.stages > 1 and width == 1:  # Optuna prunes on one objective only
            evaluation = self._in_stages(trial, candidate)
        else:
            evaluation = self.problem.assess(self._batch(candidate), Workers())[0]
        problem = self.problem
        evaluation = checked_evaluation(evaluation, len(problem.objectives), problem.space.dim)
        if evaluation.status == "failed":
            trial.set_user_attr("error", evaluation.error)
            return math.nan if width == 1 else (math.nan,) * width
        return evaluation.fitness if width == 1 else evaluation.objectives

    def decode(self, trial: Any) -> Any:
        """The candidate that a trial scored, repair included."""
        return self.problem.space.decode(self._parameters.suggest(FixedTrial(trial.params)))[0]

    def _batch(self, candidate: Any) -> Any:
        return candidate[None] if isinstance(candidate, np.ndarray) else [candidate]

    def _in_stages(self, trial: Any, candidate: Any) -> Evaluation:
        steps, state = self.problem.stage_ends(), None
        for stage, step in enumerate(steps):
            evaluation, state = self.problem.attempt_stage(candidate, stage, state)
            if evaluation.status == "failed":
                break
            trial.report(evaluation.fitness, step)
            if stage < self.problem.stages - 1 and trial.should_prune():
                raise optuna.TrialPruned
        return evaluation

    def _width(self, trial: Any) -> int:
        if not hasattr(trial, "study"):  # a finished trial, scored again
            return len(getattr(trial, "values", None) or [0])
        directions, names = trial.study.directions, self.problem.objectives
        if StudyDirection.MAXIMIZE in directions or len(directions) not in (1, len(names)):
            raise InputError(
                'Lower is better in metaopt. Create the study with direction="minimize", or with '
                f"that direction for each of: {', '.join(names)}."
            )
        return len(directions)
