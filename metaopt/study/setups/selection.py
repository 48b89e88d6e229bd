"""The setup that chooses features, and for `select` the judges of its frontier."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import metaopt.problems as problems
from metaopt.core import Problem
from metaopt.data import Split
from metaopt.detectors import Detector
from metaopt.methods import Method, make_method
from metaopt.methods.frontier import samples
from metaopt.methods.frontier.judge import Judge
from metaopt.methods.frontier.search import FrontierSearch, can_propose
from metaopt.study.settings import groups
from metaopt.study.settings.groups import DataTable, with_defaults
from metaopt.study.settings.sweeps import expanded
from metaopt.study.setups.base import DEFAULT_SOLVERS, merged
from metaopt.study.setups.data import DataSetup, labels_for_metric


class SelectionSetup(DataSetup):
    """Chooses a data set's features."""

    kind, does = "features", "chooses features"
    groups = (groups.Files, groups.OnData, groups.Selection, groups.Limits, groups.Methods)
    default_methods = (*DEFAULT_SOLVERS, "rank-fusion", "vote-fusion", "all-features")
    baselines = ("random", "all-features")
    default_folds = 3
    _judges: tuple[Split, Any, list[Judge]] | None = None
    """The last split and refit that judges were made for, and those judges."""

    @property
    def default_detectors(self) -> Sequence[Any]:
        return [self.settings["model"]]

    def problem(self, split: Split | None, **overrides: Any) -> Problem:
        assert split
        settings: DataTable = with_defaults(DataTable, {**self.settings, **overrides})
        notes = samples.notes(split) if self._has_frontier else []
        split = samples.to_search(split, settings["seed"]) if self._has_frontier else split
        options = self._problem_options(split, settings) | self._constraints(settings)
        if settings["objectives"]:
            options["objectives"] = tuple(settings["objectives"])
        train = split.train
        problem = problems.FeatureSelection(
            train.X, labels_for_metric(train, settings), settings["model"], **options
        )
        problem.notes = (*problem.notes, *notes)
        return problem

    def method(self, method: Method) -> Method:
        if not (can_propose(method) and method.final_pick and self._has_frontier):
            return method
        return FrontierSearch(method, None if self._by_price else self.settings["tolerance"])

    def judges(self, split: Split | None, refits: Sequence[Any]) -> list[Judge]:
        if not (split and refits and self._has_frontier):
            return []
        # The baseline shares the search's judges, which have scored all features already.
        last, refit, settings = self._judges, refits[0], self.settings
        if not last or last[0] is not split or last[1] is not refit:
            detector = Detector(
                refit.table["detector"],
                preprocess=settings["preprocess"],
                max_fpr=settings["max_fpr"],
                seed=settings["seed"],
            )
            cv = settings["folds"] or self.default_folds
            judges = samples.judges(detector, split, settings["metric"], cv)
            last = self._judges = split, refit, judges
        return last[2]

    def release(self) -> None:
        super().release()
        self._judges = None

    def unread(self, key: str) -> str | None:
        if key == "tolerance" and self._by_price:
            return "size_weight picks by a price for each feature instead"
        return super().unread(key)

    def identity(self) -> dict[str, Any]:
        pick = "size_weight" if self._by_price else "tolerance"
        return super().identity() | {"pick": pick if self._has_frontier else None}

    def rules(self) -> dict[str, object]:
        return super().rules() | {
            "the detector judges a frontier": self._has_frontier,
            "filters rank without the banned columns": self.settings["ban"],
        }

    @cached_property
    def _has_frontier(self) -> bool:
        if self.settings["tolerance"] is None or not self.settings["final_pick"]:
            return False
        first = next(iter(expanded(self.named_methods)[0].values()))
        return not isinstance(first, dict) and can_propose(make_method(first))

    @cached_property
    def _by_price(self) -> bool:
        """Whether a given `size_weight` picks from the frontier, in place of the tolerance."""
        return "size_weight" in merged(self.tables)
