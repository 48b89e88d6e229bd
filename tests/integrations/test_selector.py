"""FeatureSelector inside scikit-learn."""

import numpy as np
import pytest
import sklearn
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import metaopt
from metaopt import FeatureSelector, InputError
from metaopt.problems import FeatureSelection


@pytest.fixture
def X(table):
    return table.drop(columns="label")


@pytest.fixture
def y(table):
    return table["label"] == "dos"


@parametrize_with_checks([FeatureSelector(budget=10)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_chooses_what_minimize_does_at_any_jobs(X, y):
    result = metaopt.minimize(FeatureSelection(X, y, seed=3), "ics-fso", budget=90, seed=3)
    selector = FeatureSelector("ics-fso", budget=90, random_state=3, n_jobs=2).fit(X, y)
    assert selector.get_support().tolist() == result.best.tolist()
    assert (selector.fitness_, selector.result_.evaluations) == (result.fitness, 90)


@pytest.mark.parametrize("method", ["ga", "pearson", "pearson(k=4)+exhaustive", SelectKBest(k=2)])
def test_any_method_that_chooses_columns_finds_the_planted_ones(method, X, y):
    selector = FeatureSelector(method, budget=200).fit(X.drop(columns="proto"), y)
    assert selector.get_feature_names_out().tolist() == ["a", "b"]


def test_fit_leaves_the_estimators_that_it_was_given_alone(X, y):
    model, method = DecisionTreeClassifier(max_depth=2), SelectKBest(k=2)
    before = dict(vars(model)), dict(vars(method))
    selector = FeatureSelector(method, model=model, n_jobs=-2).fit(X.drop(columns="proto"), y)
    assert selector.model is model and (vars(model), vars(method)) == before


def test_categories_and_gaps_pass_through_a_pipeline(X, y):
    X = X.astype({"proto": "category"}).assign(a=X["a"].mask(X.index % 20 == 0)).iloc[::-1]
    selector = FeatureSelector(budget=60, required=["proto", "a"]).set_output(transform="pandas")
    pipeline = make_pipeline(selector, HistGradientBoostingClassifier(max_iter=2)).fit(X, y[::-1])
    assert pipeline[0].transform(X).equals(X[selector.get_feature_names_out()])
    assert {"a", "b", "proto"} <= set(pipeline[-1].feature_names_in_)


def test_groups_reach_the_splitter_through_a_grid_search(X, y):
    X, hosts, seen = X.drop(columns="proto"), np.arange(len(X)) % 6, []

    class Watched(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(set(groups))
            return super().split(X, y, groups)

    with sklearn.config_context(enable_metadata_routing=True):
        selector = FeatureSelector(budget=60, cv=Watched(2)).set_fit_request(groups=True)
        pipeline = make_pipeline(selector, DecisionTreeClassifier(random_state=0))
        grid = {"featureselector__max_features": [1, 2]}
        search = GridSearchCV(pipeline, grid, cv=GroupKFold(2)).fit(X, y, groups=hosts)
    assert search.best_params_ == {"featureselector__max_features": 2}
    assert [len(each) for each in seen] == [3, 3, 3, 3, 6]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "pca"}, "does not choose among the columns"),
        ({"method": "gaa"}, "Did you mean"),
        ({"budget": 0}, "at least 1"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_mistakes_are_explained(settings, message, X, y):
    with pytest.raises(InputError, match=message):
        FeatureSelector(**settings).fit(X, y)
