"""LightGBM and XGBoost. A fitted one keeps its library's own text form, which is safe to store."""

import json
import math
import re
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_sample_weight

from metaopt.core.errors import import_extra, import_lightgbm
from metaopt.detectors.base import (
    COUNT,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    WHOLE,
    MatrixClassifier,
    both_classes,
)
from metaopt.filters.booster import REG_LAMBDA, train_booster


@dataclass(kw_only=True, repr=False, eq=False)
class Boosting(MatrixClassifier):
    """The settings that both libraries know, under their scikit-learn names."""

    n_estimators: int = 100
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    reg_lambda: float = REG_LAMBDA
    class_weight: str | None = None
    random_state: int | None = 0

    _parameter_constraints: ClassVar = {
        "n_estimators": [COUNT],
        "learning_rate": [POSITIVE],
        "subsample": [SHARE],
        "colsample_bytree": [SHARE],
        "reg_lambda": [NOT_NEGATIVE],
        "class_weight": [StrOptions({"balanced"}), None],
    }

    @property
    def draws(self) -> bool:
        """Whether the seed has a say in the trees."""
        return min(self.subsample, self.colsample_bytree) < 1

    def _weights(self, y: np.ndarray, given: np.ndarray | None) -> np.ndarray | None:
        if not self.class_weight:
            return given
        return compute_sample_weight(self.class_weight, y) * (1 if given is None else given)

    def _native_settings(self, *own: str) -> dict[str, Any]:
        names = ("subsample", "colsample_bytree", "reg_lambda", "learning_rate", "max_depth", *own)
        settings = {name: getattr(self, name) for name in names}
        if len(self.classes_) > 2:
            settings["num_class"] = len(self.classes_)
        return settings | {"seed": (self.random_state or 0) % 2**31 if self.draws else 0}


@dataclass(kw_only=True, repr=False, eq=False)
class LightGBM(Boosting):
    """LightGBM's gradient-boosted trees, which split categories as sets.

    Leaves and bins are finer for a small table or rare attacks. A table of over 1,000 columns that
    are not 0/1 gets coarser bins. `reg_lambda` is 1, where LightGBM's own default is 0.

    Parameters
    ----------
    min_child_samples : int, optional
        By default 20, and fewer in a table of under 400 rows.
    """

    learning_rate: float = 0.1
    num_leaves: int = 31
    max_depth: int = -1
    min_child_samples: int | None = None
    categorical: Any = None
    n_jobs: int = 1

    _parameter_constraints: ClassVar = Boosting._parameter_constraints | {
        "num_leaves": [Interval(Integral, 2, 131072, closed="both")],
        "max_depth": [Integral],
        "min_child_samples": [WHOLE, None],
    }

    def _validate_params(self) -> None:
        super()._validate_params()
        import_lightgbm()  # a system that cannot run it is told before a search, not after

    def _fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> None:
        settings = self._native_settings("num_leaves")
        settings |= {"subsample_freq": int(self.subsample < 1), "num_threads": self.n_jobs}
        if self.min_child_samples is not None:
            settings["min_child_samples"] = self.min_child_samples
        self.model_ = train_booster(
            X,
            y,
            self.categorical,
            self._weights(y, sample_weight),
            rounds=self.n_estimators,
            **settings,
        ).model_to_string()

    def _proba(self, X: np.ndarray) -> np.ndarray:
        booster = import_lightgbm().Booster(model_str=self.model_)
        return both_classes(booster.predict(X, num_threads=self.n_jobs, verbosity=-1))


@dataclass(kw_only=True, repr=False, eq=False)
class XGBoost(Boosting):
    """XGBoost's gradient-boosted trees, on one thread: more would change the order of its sums."""

    learning_rate: float = 0.3
    max_depth: int = 6
    min_child_weight: float = 1.0

    extra: ClassVar = "xgboost"

    _parameter_constraints: ClassVar = Boosting._parameter_constraints | {
        "max_depth": [WHOLE],
        "min_child_weight": [NOT_NEGATIVE],
    }

    def _fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> None:
        xgboost = import_extra("xgboost", "xgboost")
        settings = self._native_settings("min_child_weight") | {
            "objective": "multi:softprob" if len(self.classes_) > 2 else "binary:logistic",
            "nthread": 1,
        }
        rows = xgboost.QuantileDMatrix(X, y, weight=self._weights(y, sample_weight), nthread=1)
        self.model_ = xgboost.train(settings, rows, self.n_estimators).save_raw("json").decode()

    def _proba(self, X: np.ndarray) -> np.ndarray:
        xgboost = import_extra("xgboost", "xgboost")
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model_, "utf-8"))
        # XGBoost 3.0 ignores the intercepts of later versions, which write them as a list.
        [written] = re.findall(r'"base_score":"(.*?)"', self.model_)
        intercepts = np.float32(json.loads(written))
        if len(self.classes_) == 2:
            margins = np.full(len(X), -math.log((1 / intercepts - 1).item()))
        else:
            margins = np.full((len(X), len(self.classes_)), intercepts)
        return both_classes(booster.inplace_predict(X, base_margin=margins))
