"""One split of one data set, on which methods search and detectors are tested."""

from dataclasses import fields
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import metaopt.problems as problems
from metaopt.core import Journal, Problem, Workers
from metaopt.data import Split
from metaopt.methods import Method, Outcome, Task
from metaopt.methods.base import Watch, outcome_of
from metaopt.methods.searches import SolverSearch
from metaopt.study.config import DataConfig
from metaopt.study.method_entries import OnOwnProblem
from metaopt.study.refitting import refit_and_test, split_rules


class Arena:
    """Holds the problem, which sees training rows only, and the sealed test rows beside it."""

    def __init__(self, config: DataConfig, split: Split | None, problem: Problem | None) -> None:
        # The sources can be whole tables, which need not travel to a cluster twice.
        sources: dict[str, Any] = {
            "source": None,
            "test": None,
            "benign_data": [],
            "attack_data": [],
        }
        self.config = config.model_copy(update=sources)
        self.split = split
        self.problem = problem or self._build_problem()

    def check(self, method: Method) -> None:
        """Refuse a solver that cannot search this problem, before any other has run."""
        if isinstance(method, OnOwnProblem):
            self._under(method.settings).check(method.method)
        elif type(method) is SolverSearch:
            method.check(self.problem, **self._limits)

    def search(
        self,
        method: Method,
        seed: int,
        journal: Journal,
        workers: Workers,
        watch: Watch | None = None,
    ) -> dict[str, Any]:
        """Run a method, with nothing remembered from any other, and give its stored outcome."""
        if isinstance(method, OnOwnProblem):
            own = self._under(method.settings).search(method.method, seed, journal, workers, watch)
            return self._rescored(own, workers) if method.has_own_fitness else own
        problem = self.problem.fresh()
        earlier = journal.recorded()
        started = perf_counter() - (earlier[-1].seconds if earlier else 0)
        train = self.split.train if self.split else None
        X, y = (pd.DataFrame(), np.empty(0)) if train is None else (train.X, train.y)
        task = Task(
            problem,
            X,
            y,
            seed,
            workers,
            **self._limits,
            options=self._scoring,
            journal=journal,
            watch=watch,
            rank_prepared=self.config.rank_prepared,
        )
        outcome = method.run(task)
        outcome.notes += getattr(problem, "notes", ())
        return stored(outcome, perf_counter() - started)

    def test(
        self, outcome: dict[str, Any], detector: Any, seed: int, jobs: int, save: Path | None = None
    ) -> dict[str, Any]:
        """Refit a detector on what a method chose, and measure it on the test rows."""
        assert self.split
        return refit_and_test(self.config, self.split, outcome, detector, seed, jobs, save)

    def _under(self, settings: dict[str, Any]) -> "Arena":
        return Arena(self.config.model_copy(update=settings), self.split, None)

    def _rescored(self, outcome: dict[str, Any], workers: Workers) -> dict[str, Any]:
        """A subset that another fitness chose, as a level of the study's own."""
        problem: Any = self.problem.fresh()
        mask = np.zeros(problem.space.dim, dtype=bool)
        mask[problem.bit_of_column[np.isin(problem.feature_names, outcome["features"])]] = True
        ours = outcome_of(problem, mask, problem.assess(mask[None], workers)[0])
        note = "It searched under a fitness of its own. The one shown is the study's."
        scores = {"fitness": ours.fitness, "inner_score": ours.inner_score}
        return outcome | scores | {"kind": "level", "notes": [*outcome["notes"], note]}

    @cached_property
    def _limits(self) -> dict[str, Any]:
        return {key: getattr(self.config, key) for key in ("budget", "iterations", "timeout")}

    @cached_property
    def _scoring(self) -> dict[str, Any]:
        return {
            key: getattr(self.config, key) for key in ("model", "metric", "size_weight", "seed")
        }

    def _build_problem(self) -> Problem:
        config, split = self.config, self.split
        assert split
        options = {
            "required": config.require,
            "banned": config.ban,
            "min_features": config.min_features,
            "max_features": config.max_features,
            "n_features": config.n_features,
            "groups": config.groups,
            "costs": config.costs,
            "starts": config.starts,
            "objectives": tuple(config.objectives),
        }
        # Costs may be an array, which has no truth value.
        options = {k: v for k, v in options.items() if (v is not None if k == "costs" else v)}
        options |= self._scoring | split_rules(config, split, 3 if config.tune is None else 0.2)
        X, y = split.train.X, split.train.labels
        if config.tune is None:
            return problems.FeatureSelection(X, y, **options)
        del options["model"]
        return problems.Tuning(
            X,
            y,
            config.tune,
            config.space,
            with_features=config.with_features,
            max_rows=config.tune_rows,
            fitness=config.fitness,
            **options,
        )


def stored(outcome: Outcome, seconds: float, status: str = "complete") -> dict[str, Any]:
    """An outcome as JSON, with what the plots need beyond the journal."""
    facts = {each.name: getattr(outcome, each.name) for each in fields(outcome)}
    curve = facts.pop("curve")
    facts |= {"seconds": seconds, "status": status, "kind": "search" if curve else "level"}
    if curve:
        facts["curve_length"] = curve.evaluations
        facts["sizes"] = curve.sizes if curve.space.is_bit.any() else None
        facts["diversity"] = [round(each, 5) for each in curve.diversity.values()]
    return facts
