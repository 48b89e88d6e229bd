import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from metaopt.core import InputError, SearchFailed, Workers, minimize
from metaopt.data import Encoder
from metaopt.problems import FeatureSelection
from metaopt.problems.models.base import Fold
from metaopt.problems.models.trees import Tree

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(900, 8)).astype(np.float32), columns=list("abcdefgh"))
Y = ((X.a + X.b > 0.8) ^ (RNG.random(900) < 0.05)).to_numpy(int)
MASKS = (RNG.random((12, 8)) < 0.5) | np.eye(12, 8, dtype=bool)[RNG.integers(8, size=12)]
MIXED = X.assign(
    c=X.c.mask(X.d > 1), e=X.e.mask(X.d < -2, np.inf), h=(5 * X.a).round().astype(str) + "k"
)


class Fussy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        if X.shape[1] < 2:
            raise ValueError("too few columns")
        return self

    def predict(self, X):
        return np.zeros(len(X))


def test_a_scikit_learn_model_gets_its_cross_validated_score():
    cv = StratifiedKFold(4)
    scores = [cross_val_score(GaussianNB(), X.loc[:, m], Y, cv=cv, scoring="f1") for m in MASKS]
    expected = 0.9 * (1 - np.array(scores)) + 0.1 * MASKS.mean(axis=1, keepdims=True)
    problem = FeatureSelection(X, Y, GaussianNB(), "f1", 0.1, cv)
    assert problem.fold_fitness(MASKS) == pytest.approx(expected)
    assert problem.evaluate(MASKS) == pytest.approx(expected.mean(axis=1))
    assert problem.score(MASKS[0]) == pytest.approx(scores[0].mean())


@pytest.mark.parametrize(
    "cv",
    [3, 0.3, ShuffleSplit(2, train_size=0.5, random_state=0), [([*range(600)] * 2, range(900))]],
)
def test_each_fold_is_encoded_by_its_own_training_rows(cv):
    problem = FeatureSelection(MIXED, Y, cv=cv)
    confusions = problem.confusions(MASKS)
    for f, (train, valid) in enumerate(problem.folds):
        encoded = Encoder().fit(MIXED.iloc[train]).transform(MIXED)
        fold = Fold.from_arrays(encoded[train], Y[train], encoded[valid], Y[valid])
        assert (confusions[:, f] == Tree(fold).confusions(MASKS)).all()


@pytest.mark.parametrize(
    "model", ["tree", "forest(n_estimators=3)", DecisionTreeClassifier(max_features=1)]
)
def test_jobs_change_nothing(model):
    problem = FeatureSelection(MIXED, Y, model)
    expected = problem.assess(MASKS, Workers())
    for jobs in (2, 7):
        with Workers(jobs) as workers:
            scored = problem.fresh().assess(MASKS, workers)
        for ours, one in zip(scored, expected, strict=True):
            assert ours[:2] == one[:2]
            assert np.array_equal(ours.hints, one.hints)


def test_a_users_threads_may_share_a_problem():
    problem = FeatureSelection(X, Y)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(problem.evaluate, [MASKS] * 8))
    assert (np.array(answers) == problem.fresh().evaluate(MASKS)).all()


def test_a_search_finds_the_signal_and_its_best_scores_the_same_again():
    problem = FeatureSelection(X, Y, size_weight=0.1)
    result = minimize(problem, "random", budget=300, jobs=2)
    assert {"a", "b"} <= set(problem.columns(result.best))
    assert problem.fresh().evaluate([result.best])[0] == result.fitness
    hints = problem.assess_one(np.arange(8) < 6).hints
    assert set(hints.argsort()[-2:]) == {0, 1}
    assert not hints[6:].any()


def test_the_empty_mask_is_worst_and_reaches_no_model():
    problem = FeatureSelection(X, Y, Fussy(), metric=lambda counts: 1 / int(counts.sum()))
    assert problem.evaluate(np.zeros((1, 8), bool)).tolist() == [1.0]
    assert problem.evaluate(np.zeros((0, 8), bool)).shape == (0,)


def test_a_model_that_raises_fails_that_mask_alone():
    problem, masks = FeatureSelection(X, Y, Fussy()), np.tri(2, 8, dtype=bool)
    assert [each.status for each in problem.assess(masks, Workers())] == ["failed", "complete"]
    with pytest.raises(SearchFailed, match="too few columns"):
        problem.evaluate(masks)


def test_a_class_smaller_than_the_folds_is_scored_where_it_occurs():
    x = np.arange(61.0)
    y = np.r_[[0] * 30, [1] * 30, 2]
    problem = FeatureSelection((x + 100 * y)[:, None], y, size_weight=0)
    expected = [1 / 3 if 60 in valid else 0 for _, valid in problem.folds]
    assert problem.fold_fitness([True])[0] == pytest.approx(expected)


def test_text_labels_put_the_benign_one_first():
    words = np.where(Y, "attack", "normal")
    problems = [FeatureSelection(X, y, metric="f1") for y in (words, Y)]
    assert problems[0].classes == ["normal", "attack"]
    assert (problems[0].evaluate(MASKS) == problems[1].evaluate(MASKS)).all()


def test_three_objectives():
    problem = FeatureSelection(X, Y, cv=0.5, objectives=("missed", "false_alarms", "size"))
    (tn, fp), (fn, tp) = problem.confusions(MASKS[0])[0, 0]
    expected = fn / (fn + tp), fp / (fp + tn), MASKS[0].mean()
    assert problem.assess_one(MASKS[0]).objectives == pytest.approx(expected)


@pytest.mark.parametrize(
    ("limits", "sizes"),
    [({"max_features": 2}, {1, 2}), ({"min_features": 6}, {6, 7}), ({"n_features": 3}, {3})],
)
def test_constraints_hold_from_the_first_batch(limits, sizes):
    problem = FeatureSelection(X, Y, required="c", banned=[0], **limits)
    masks = problem.space.decode(
        np.random.default_rng(0).random((200, 8)) ** np.linspace(0.1, 9, 200)[:, None]
    )
    assert masks[:, 2].all()
    assert not masks[:, 0].any()
    assert set(masks.sum(axis=1)) == sizes


def test_a_group_is_one_bit_with_its_columns_cost():
    options = {"groups": {"pair": ["a", "c"]}, "costs": {"a": 3, "h": 0}, "size_weight": 0.5}
    problem = FeatureSelection(X, Y, required=["c"], **options)
    assert problem.bit_names == ["pair", *"bdefgh"]
    assert problem.space.mask.required == (0,)
    mask = np.isin(problem.bit_names, ["pair", "b", "h"])
    assert problem.columns(mask) == [*"abch"]
    score = FeatureSelection(X, Y).score(X.columns.isin([*"abch"]))
    assert problem.evaluate(mask)[0] == pytest.approx(0.5 * (1 - score) + 0.5 * 5 / 9)


@pytest.mark.parametrize("start", [["a", "b"], [0, 1], np.arange(8) < 2, [1, 1, 0, 0, 0, 0, 0, 0]])
def test_a_starting_mask_is_scored_first(start):
    problem = FeatureSelection(X, Y, starts=[start])
    assert problem.columns(minimize(problem, "random", budget=1).best) == ["a", "b"]


def test_one_bit_covers_a_categorys_one_hot_columns():
    kinds = pd.DataFrame({"noise": X.c, "kind": np.array([*"pqrs"])[np.arange(900) % 4]})
    problem = FeatureSelection(kinds, np.arange(900) % 2, preprocess=["one-hot"])
    assert problem.score([False, True]) == 1
    assert problem.assess_one([True, True]).hints == pytest.approx([0, 1])


def test_refolding_draws_new_folds_but_keeps_given_ones():
    problem = FeatureSelection(X, Y)
    assert (
        problem.refolded(5).evaluate(MASKS) == FeatureSelection(X, Y, seed=5).evaluate(MASKS)
    ).all()
    assert (problem.refolded(5).evaluate(MASKS) != problem.evaluate(MASKS)).any()
    given = FeatureSelection(X, Y, cv=iter(problem.folds))
    assert (given.refolded(5).evaluate(MASKS) == problem.evaluate(MASKS)).all()


def test_refolding_with_another_model_equals_a_new_problem_of_that_model():
    by_name = make_pipeline(make_column_transformer(("passthrough", [*"abcdefgh"])), GaussianNB())
    for first, second in ("naive-bayes", by_name), (by_name, "naive-bayes"):
        refolded = FeatureSelection(X, Y, first).refolded(5, second)
        new = FeatureSelection(X, Y, second, seed=5)
        assert (refolded.evaluate(MASKS[:2]) == new.evaluate(MASKS[:2])).all()
    with pytest.raises(InputError, match="Did you mean 'tree'"):
        refolded.refolded(5, "tre")


def test_it_pickles_without_its_remembered_work():
    problem = FeatureSelection(X, Y)
    size, fitness = len(pickle.dumps(problem)), problem.evaluate(MASKS)
    assert len(pickle.dumps(problem)) < 1.1 * size
    assert (pickle.loads(pickle.dumps(problem)).evaluate(MASKS) == fitness).all()


def test_identity_follows_all_that_changes_a_fitness():
    changes = [{}, {"seed": 1}, {"metric": "f1"}, {"costs": {"a": 2}}, {"banned": "a"}, {"cv": 4}]
    changes += [{"model": GaussianNB(var_smoothing=v)} for v in (0.1, 0.2)] + [{"X": X + 1}]
    names = [FeatureSelection(**{"X": X, "y": Y, **change}).identity() for change in changes]
    assert len(set(names)) == len(changes)
    assert FeatureSelection(X.copy(), Y, memory=0).identity() == names[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "tre"}, "Did you mean 'tree'"),
        ({"model": "forest(n_estimator=3)"}, "Did you mean 'n_estimators'"),
        ({"model": "tree(depth=3)"}, "no settings"),
        ({"model": object()}, "scikit-learn classifier"),
        ({"required": ["aa"]}, "Did you mean 'a'"),
        ({"banned": [8]}, "from 0 to 7"),
        ({"required": "a", "banned": "a"}, "'a' is both"),
        ({"required": [*"abc"], "max_features": 2}, "No subset"),
        ({"n_features": 9}, "No subset"),
        ({"n_features": 3, "min_features": 4}, "No subset"),
        ({"max_features": 0}, "whole number"),
        ({"groups": [["a", "b"], ["b", "c"]]}, "two groups"),
        ({"groups": {"c": ["a", "b"]}}, "name of another column"),
        ({"costs": {"a": -1}}, "cost of 'a'"),
        ({"costs": [1, 2]}, "each of the 8"),
        ({"costs": [0] * 8}, "Every cost is 0"),
        ({"size_weight": 2}, "from 0 to 1"),
        ({"objectives": ("eror", "size")}, "Did you mean 'error'"),
        ({"preprocess": ["one-hott"]}, "one-hot"),
        ({"y": np.zeros(900)}, "class"),
    ],
)
def test_a_mistake_is_refused_before_the_search(options, message):
    with pytest.raises(InputError, match=message):
        FeatureSelection(**{"X": X, "y": Y, **options})


@pytest.mark.parametrize("masks", [np.ones((2, 7), bool), np.full((1, 8), 0.3)])
def test_what_is_no_mask_is_refused(masks):
    with pytest.raises(InputError, match="Masks"):
        FeatureSelection(X, Y).evaluate(masks)
