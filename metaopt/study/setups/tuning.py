"""The setup that tunes a detector."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import metaopt.problems as problems
from metaopt.core import Problem, parse_spec
from metaopt.core.identity import plain
from metaopt.core.solver import TUNING_BUDGET, small_population
from metaopt.data import Split
from metaopt.detectors.catalogue import identity_of_spec, pinned
from metaopt.study.settings import groups
from metaopt.study.settings.groups import DataTable, declared
from metaopt.study.setups.base import merged
from metaopt.study.setups.data import DataSetup, labels_for_metric


class TuningSetup(DataSetup):
    """Tunes a detector on a data set, with or without choosing its features."""

    kind, does = "tuning", "tunes a detector"
    groups = (groups.Files, groups.OnData, groups.Tuning, groups.Limits, groups.Methods)
    baselines = ("random", "untuned")
    default_budget = TUNING_BUDGET
    default_folds = 0.2

    @cached_property
    def settings(self) -> DataTable:
        settings = super().settings
        return settings | {
            "population": settings["population"] or small_population(settings["budget"]),
            "tune": pinned(settings["tune"]),
            "space": pinned(settings["space"]),
        }

    @property
    def default_detectors(self) -> Sequence[Any]:
        return [self.settings["tune"]]

    def unread(self, key: str) -> str | None:
        if key in declared(groups.Constraints) and not self.settings["with_features"]:
            return "it applies to a search of the features, which takes --with-features"
        if key == "size_weight" and self.settings["fitness"]:
            return "a paper's fitness has weights of its own"
        if key == "detectors":
            same = plain(merged(self.tables)[key]) == plain(self.default_detectors)
            return None if same else "a study that tunes a detector tests that one"
        return super().unread(key)

    def shown_settings(self) -> dict[str, Any]:
        tune, space = map(identity_of_spec, (self.settings["tune"], self.settings["space"]))
        return super().shown_settings() | {"tune": tune, "space": space}

    def rules(self) -> dict[str, object]:
        settings, detector = self.settings, self.settings["tune"]
        name = isinstance(detector, str) and parse_spec(detector)[0]
        return super().rules() | {
            "the untuned baseline leaves out banned columns": settings["with_features"]
            and settings["ban"],
            f"{name} has settings to tune": name in ("knn", "naive-bayes", "linear"),
        }

    def problem(self, split: Split | None, **overrides: Any) -> Problem:
        """`overrides` are further arguments of `Tuning`."""
        assert split
        settings = self.settings
        return problems.Tuning(
            split.train.X,
            labels_for_metric(split.train, settings),
            settings["tune"],
            settings["space"],
            with_features=settings["with_features"],
            max_rows=settings["tune_rows"],
            fitness=settings["fitness"],
            **self._problem_options(split, settings),
            **(self._constraints(settings) if settings["with_features"] else {}),
            **overrides,
        )
