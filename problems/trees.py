"""The decision tree and the bagged forest as wrapper models."""

from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from metaopt.problems.estimators import Estimator
from metaopt.problems.models import Fold


class Tree(Estimator):
    def __init__(self, fold: Fold) -> None:
        super().__init__(fold, DecisionTreeClassifier())


class Forest(Estimator):
    def __init__(self, fold: Fold) -> None:
        super().__init__(fold, RandomForestClassifier(30, max_features=None))
