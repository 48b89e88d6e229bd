"""What a search has to beat: every feature, default settings, and a halving search."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from metaopt.methods.base import Method, Outcome, Task, outcome_of


@dataclass(frozen=True)
class AllFeatures(Method):
    """Every feature that is not banned, whatever the limits on their number."""

    seeded: ClassVar[bool] = False

    def run(self, task: Task) -> Outcome:
        mask = np.ones(task.problem.space.dim, dtype=bool)
        mask[list(task.problem.space.mask.banned)] = False
        return outcome_of(task.problem, mask, task.problem.assess(mask[None], task.workers)[0])


@dataclass(frozen=True)
class Untuned(Method):
    """The detector with its default settings."""

    seeded: ClassVar[bool] = False
    needs: ClassVar[str | None] = "tuning"

    def run(self, task: Task) -> Outcome:
        return Outcome(task.problem.untuned().fitness, list(task.problem.feature_names), {})
