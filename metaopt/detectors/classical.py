"""Bagged trees and logistic regression."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from metaopt.detectors.base import MatrixClassifier
from metaopt.detectors.inputs import Inputs


@dataclass(kw_only=True, repr=False, eq=False)
class BaggedTrees(MatrixClassifier):
    """A majority vote of unpruned trees on bootstrap samples, each seeing every column.

    A class's probability is its share of the votes.

    References
    ----------
    .. [1] Priyavengatesh and Kannan, "A Predictive Model Using Deep Learning Neural Network for
       Efficient Intrusion Detection", 2023.
    """

    n_estimators: int = 30
    max_depth: int | None = None
    min_samples_leaf: int = 1
    random_state: int | None = 0
    n_jobs: int = 1

    _parameter_constraints: ClassVar = RandomForestClassifier._parameter_constraints

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        forest = RandomForestClassifier(max_features=None, **self.get_params())
        self.trees_ = forest.fit(X, y).estimators_

    def _proba(self, X: np.ndarray) -> np.ndarray:
        votes, rows = np.zeros((len(X), len(self.classes_))), np.arange(len(X))
        for tree in self.trees_:
            votes[rows, tree.predict(X).astype(int)] += 1
        return votes / len(self.trees_)


class Forest(BaggedTrees):
    """Bagged trees that average their leaves' class shares."""

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return np.divide(sum(tree.predict_proba(X) for tree in self.trees_), len(self.trees_))


@dataclass(kw_only=True, repr=False, eq=False)
class Logistic(MatrixClassifier):
    """Logistic regression on rescaled numbers and category indicators."""

    C: float = 1.0
    max_iter: int = 1000
    class_weight: str | None = None
    categorical: Any = None

    _parameter_constraints: ClassVar = LogisticRegression._parameter_constraints

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.inputs_ = Inputs(self.categorical).fit(X, y)
        model = LogisticRegression(C=self.C, max_iter=self.max_iter, class_weight=self.class_weight)
        self.model_ = model.fit(self._rescaled(X), y)
        self.n_iter_ = model.n_iter_

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(self._rescaled(X))

    def _rescaled(self, X: np.ndarray) -> np.ndarray:
        # In float32 the line search stalls early and confident scores round to exactly 1.
        return self.inputs_.transform(X).astype(np.float64)
