"""Successive halving: candidates that train in stages stop as soon as they look hopeless."""

import math
from collections.abc import Iterable
from typing import Any

from metaopt.core.evaluation import Evaluation
from metaopt.core.problem import Problem
from metaopt.core.workers import Workers

KEPT_SHARE = 1 / 3


def assess_in_stages(
    problem: Problem, candidates: Any, earlier: Iterable[Evaluation], workers: Workers
) -> list[Evaluation]:
    """Advance a batch together, keeping what is in the best third of all scores at each stage.

    The outcome depends on the batch and on the `earlier` evaluations alone, never on
    which worker finishes first.
    """
    history = [evaluation.stages for evaluation in earlier if evaluation.status != "failed"]
    latest: dict[int, Evaluation] = {}
    scores: list[tuple[float, ...]] = [()] * len(candidates)
    states: dict[int, Any] = dict.fromkeys(range(len(candidates)))
    for stage in range(problem.stages):
        calls = [(candidates[index], stage, state) for index, state in states.items()]
        outcomes = zip(states, workers.call(problem, "attempt_stage", calls), strict=True)
        states = {}
        for index, (evaluation, state) in outcomes:
            if evaluation.status != "failed" and math.isfinite(evaluation.fitness):
                scores[index] += (evaluation.fitness,)
                states[index] = state
            latest[index] = evaluation._replace(stages=scores[index])
        if stage == problem.stages - 1 or not states:
            break
        rivals = sorted(each[stage] for each in history + scores if len(each) > stage)
        bar = rivals[math.ceil(len(rivals) * KEPT_SHARE) - 1]
        for index in [index for index in states if scores[index][stage] > bar]:
            latest[index] = latest[index]._replace(status="stopped")
            del states[index]
    return [latest[index] for index in range(len(candidates))]
