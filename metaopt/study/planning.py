"""What a study would do, and about how long it would take."""

from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core import Workers, planned_budget
from metaopt.core.workers import count_jobs
from metaopt.methods.base import describe
from metaopt.study.arena import Arena
from metaopt.study.case import Case

_PROBE_SECONDS = 2.0


def plan(cases: list[Case], runs: int, jobs: int | None) -> pd.DataFrame:
    """A row for each data set. `seconds` extends a few timed evaluations and one refit.

    It errs on the long side, since real searches repeat candidates and reuse work,
    but it leaves out the filters' own ranking.
    """
    rows = []
    for case in cases:
        config = case.config
        arena = next(case.arenas(runs))[0]()
        each, outcome = _time_evaluation(arena)
        budget = planned_budget(config.budget, config.iterations, config.population or 30)
        one_search = min(budget * each, config.timeout or np.inf)
        started = perf_counter()
        for detector in case.detectors.values():
            arena.test(outcome, detector, config.seed, 1)
        refit = perf_counter() - started
        searches = sum(method.seeded for method in case.methods.values())
        rows.append(
            {
                "data": case.name,
                "training rows": case.facts.get("train_rows"),
                "methods": ", ".join(case.methods),
                "detectors": ", ".join(case.detectors),
                "runs": runs * len(case.methods),
                "evaluations": runs * searches * budget,
                "seconds": runs
                * (searches * one_search + len(case.methods) * refit)
                / count_jobs(jobs),
            }
        )
    return pd.DataFrame(rows)


def _time_evaluation(arena: Arena) -> tuple[float, dict[str, Any]]:
    problem = arena.problem
    candidates = problem.space.decode(np.random.default_rng(0).random((30, problem.space.dim)))
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < len(candidates) and sum(seconds) < _PROBE_SECONDS):
        started = perf_counter()
        problem.assess(candidates[len(seconds) :][:1], Workers())
        seconds.append(perf_counter() - started)
    # The first evaluation also pays for loading the kernels.
    return float(np.mean(seconds[1:])), describe(problem, candidates[0]) | {"extractor": None}
