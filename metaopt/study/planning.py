"""What a study would do, and about how long it would take."""

from collections import Counter
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core import Workers, planned_budget
from metaopt.core.workers import count_jobs
from metaopt.detectors import build_model
from metaopt.methods.base import describe
from metaopt.study.arena import Arena
from metaopt.study.case import Case
from metaopt.study.detector_entries import Refit, as_refit

_PROBE_SECONDS = 2.0
_PROBE_ROWS = 10_000


def plan(cases: list[Case], runs: int, jobs: int | None) -> pd.DataFrame:
    """A row for each data set. `seconds` extends a few timed evaluations and short refits.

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
        refits = Counter(
            label
            for method in case.methods
            for seed in range(config.seed, config.seed + runs)
            for label in case.detectors_after(method, seed)
        )
        refitting = sum(
            count * _time_refit(arena, outcome, as_refit(case.detectors[label]))
            for label, count in refits.items()
        )
        searches = sum(method.seeded for method in case.methods.values())
        rows.append(
            {
                "data": case.name,
                "training rows": case.facts.get("train_rows"),
                "methods": ", ".join(case.methods),
                "detectors": ", ".join(case.detectors),
                "runs": runs * len(case.methods),
                "evaluations": runs * searches * budget,
                "refits": refits.total(),
                "seconds": (runs * searches * one_search + refitting) / count_jobs(jobs),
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


def _time_refit(arena: Arena, outcome: dict[str, Any], refit: Refit) -> float:
    """Extends a fit on a few rows, and a network's first epoch, to the whole and its tuning."""
    assert arena.split
    available = len(arena.split.train)
    rows = min(refit.rows or available, available)
    probe = Refit(detector=refit.detector, rows=_PROBE_ROWS)
    epochs = getattr(build_model(refit.detector, outcome["params"]), "epochs", None)
    if epochs:
        outcome = outcome | {"params": (outcome["params"] or {}) | {"epochs": 1}}
        arena.test(outcome, probe, 0, 1)  # pays for importing torch
    timed = arena.test(outcome, probe, 0, 1)
    fitted_rows = rows * arena.config.refits
    if refit.tune:
        fitted_rows += refit.budget * min(refit.tune_rows, available)
    scale = (epochs or 1) * fitted_rows / min(available, _PROBE_ROWS)
    return timed["fit_seconds"] * scale + timed["predict_seconds"]
