"""An extractor as a method: the detector sees components in place of columns."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from metaopt.filters import EXTRACTORS
from metaopt.methods.base import Method, Outcome, Task
from metaopt.problems import FeatureSelection


@dataclass(frozen=True)
class Extraction(Method):
    """Scores all of an extractor's components, which still need every input column."""

    seeded: ClassVar[bool] = False

    spec: str

    def run(self, task: Task) -> Outcome:
        fitness, scores = [], []
        for problem in component_problems(task, self.spec):
            mask = np.ones(problem.space.dim, dtype=bool)
            fitness.append(problem.evaluate(mask[None])[0])
            scores.append(problem.score(mask))
        return Outcome(
            float(np.mean(fitness)),
            list(task.X.columns),
            inner_score=float(np.mean(scores)),
            extractor=self.spec,
        )


def component_problems(task: Task, spec: str) -> list[Any]:
    """For each inner fold, a problem on the components fitted to that fold's training rows."""
    problems = []
    for train, valid in task.problem.folds:
        extractor = EXTRACTORS.create(spec, random_state=task.seed)
        components = extractor.fit(task.X.iloc[train], task.y[train]).transform(task.X)
        problems.append(FeatureSelection(components, task.y, cv=[(train, valid)], **task.options))
    return problems
