"""An extractor as a method: the detector sees components in place of columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from metaopt.data.splitting.folds import InnerFolds
from metaopt.detectors.pipeline import InputPipeline
from metaopt.filters import EXTRACTORS
from metaopt.methods.base import Method, RunRecord, Task
from metaopt.problems import FeatureSelection


@dataclass(frozen=True)
class Extraction(Method):
    """Scores all of an extractor's components, which still need every input column."""

    seeded: ClassVar[bool] = False
    makes_components: ClassVar[bool] = True
    reads = frozenset[str]()

    spec: str

    def run(self, task: Task) -> RunRecord:
        fitness, scores = [], []
        for problem in _component_problems(task, self.spec):
            mask = np.ones(problem.space.dim, dtype=bool)
            fitness.append(problem.evaluate(mask[None])[0])
            scores.append(problem.score(mask))
        return RunRecord(
            float(np.mean(fitness)),
            list(task.allowed_columns.columns),
            inner_score=float(np.mean(scores)),
            extractor=self.spec,
        )


def _component_problems(task: Task, spec: str) -> Iterator[FeatureSelection]:
    """For each inner fold, a problem on the components fitted to that fold's training rows."""
    problem, X = task.problem, task.allowed_columns
    for train, valid in problem.inner_folds.scored:
        extractor = EXTRACTORS.create(spec, random_state=task.seed)
        pipeline = InputPipeline(problem.preprocess, extractor, task.seed)
        fitted, labels = pipeline.fit_resample(X.iloc[train], problem.y[train])
        components = np.vstack([fitted, pipeline.transform(X.iloc[valid])])
        fold = np.split(np.arange(len(components)), [len(fitted)])
        cv = InnerFolds.given([(fold[0], fold[1])], len(components))
        yield problem.on_components(components, np.r_[labels, problem.y[valid]], cv)
