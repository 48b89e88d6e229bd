"""Scorers, sparse matrices, pipelines over frames and fit parameters, against scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import metrics
from sklearn.compose import make_column_selector as pick
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import metaopt
from metaopt import FeatureSelector, InputError
from metaopt.core import Real
from metaopt.detectors import Detector, load_detector, save_detector
from metaopt.problems import FeatureSelection, Tuning, feature_selection
from metaopt.problems.metrics import confusion_matrix, resolve_metric, threshold_metric

CV = StratifiedKFold(2)
rng = np.random.default_rng(0)
X = rng.normal(size=(160, 4)).astype(np.float32)
Y = (X[:, 0] + X[:, 2] + rng.normal(size=160) > 0.8).astype(int)
WORDS = np.array(["normal", "attack"])[Y]
WEIGHTS = np.where(Y, 6, 1) * rng.random(160)
MASK = np.array([True, True, False, True])
FRAME = pd.DataFrame(
    {
        "bytes": np.where(rng.random(160) < 0.2, np.nan, np.exp(X[:, 0])),
        "rate": X[:, 1],
        "port": pd.Series(np.where(X[:, 2] > 0, "80", "443"), dtype=object),
        "proto": pd.Series(np.where(X[:, 2] > 1, "udp", "tcp"), dtype=object),
    }
).set_axis(rng.permutation(160))


def theirs(model, X, y, metric="balanced_accuracy", **options):
    scores = cross_val_score(model, X, y, cv=CV, scoring=metric, error_score="raise", **options)
    return pytest.approx(scores.mean(), abs=1e-6)


def by_columns(numbers, words):
    columns = make_column_transformer((SimpleImputer(), numbers), (OneHotEncoder(), words))
    return make_pipeline(columns, GaussianNB())


def benign_missed(model, X, y):
    return -np.mean(model.predict(X[y == "normal"]) != "normal")


@pytest.mark.parametrize("mean", ["macro", "micro", "weighted", None])
@pytest.mark.parametrize("name", ["f1", "precision", "recall"])
def test_scoring_names_of_a_confusion_matrix(name, mean):
    # Class 2 is never predicted, class 3 never occurs, and class 4 is neither.
    truth, called = np.minimum(np.arange(50) % 7, 2), np.array([0, 1, 3, 1])[np.arange(50) % 4]
    ours = resolve_metric(f"{name}_{mean}" if mean else name)(confusion_matrix(truth, called, 5))
    sides = (truth, called) if mean else (truth > 0, called > 0)
    score = getattr(metrics, f"{name}_score")(*sides, average=mean or "binary", zero_division=0)
    assert ours == pytest.approx(score)


@pytest.mark.parametrize(
    ("metric", "y"),
    [
        ("roc_auc", WORDS),
        ("average_precision", Y > 0),
        ("neg_log_loss", 2 * Y - 1),
        ("recall", Y + 1),
        ("roc_auc_ovr", Y + 2 * (X[:, 1] > 1)),
        (metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="attack"), WORDS),
        (benign_missed, WORDS),
        (metrics.check_scoring(GaussianNB()), WORDS),
    ],
)
def test_scorers_equal_cross_val_score(metric, y):
    problem = FeatureSelection(X, y, GaussianNB(), metric, 0, CV)
    problem = pickle.loads(pickle.dumps(problem))
    assert problem.score(MASK) == theirs(GaussianNB(), X[:, MASK], y, metric)
    fitness = problem.evaluate([MASK, np.zeros(4, bool)])
    assert fitness.tolist() == [pytest.approx(1 - problem.score(MASK)), np.inf]


def test_roc_auc_of_several_classes_names_the_scorer_to_use():
    with pytest.raises(InputError, match="roc_auc_ovr"):
        FeatureSelection(X, np.arange(160) % 3, metric="roc_auc")


def test_a_scoring_name_takes_the_attack_for_positive_among_words():
    problem = FeatureSelection(X, WORDS, GaussianNB(), "average_precision", cv=CV)
    assert problem.score(MASK) == theirs(GaussianNB(), X[:, MASK], Y, "average_precision")


@pytest.mark.parametrize(
    ("name", "twin"), [("linear", RidgeClassifier()), ("naive-bayes", GaussianNB())]
)
def test_a_twin_stands_in_and_the_user_is_told_once(name, twin, caplog):
    feature_selection._tell_of_twin.cache_clear()
    twin = make_pipeline(StandardScaler(), twin)
    selector = FeatureSelector("ga", budget=4, model=name, metric="f1_macro", cv=CV)
    assert not selector.fit(X, Y).notes_
    for _ in range(2):
        kept = selector.set_params(metric="roc_auc").fit_transform(X, Y)
    assert selector.inner_score_ == theirs(twin, kept, Y, "roc_auc")
    assert caplog.messages == list(selector.notes_) and "twin" in caplog.text

    kept = selector.set_params(metric="accuracy").fit_transform(X, Y, sample_weight=WEIGHTS)
    params = {f"{twin.steps[1][0]}__sample_weight": WEIGHTS}
    assert selector.inner_score_ == theirs(twin, kept, Y, "accuracy", params=params)


def test_fit_parameters_and_class_weights_reach_a_pipelines_step():
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight={"attack": 0.2}))
    params = {"logisticregression__sample_weight": WEIGHTS.tolist()}
    problem = FeatureSelection(X, WORDS, model, cv=CV, fit_params=params)
    assert problem.score(MASK) == theirs(model, X[:, MASK], WORDS, params=params)
    assert problem.identity() != FeatureSelection(X, WORDS, model, cv=CV).identity()
    ours = Detector(model).fit(X, WORDS, **params).predict_proba(X)
    assert ours == pytest.approx(model.fit(X, WORDS, **params).predict_proba(X))


def test_weights_follow_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        steps = FeatureSelector("ga", budget=2), Detector("naive-bayes")
        asking = [step.set_fit_request(sample_weight=True) for step in steps]
        routed = make_pipeline(*asking).fit(X, Y, sample_weight=WEIGHTS)
    assert "sample_weight" in routed[0].notes_[0]
    assert routed[1].model_.prior_[1] == pytest.approx(WEIGHTS @ Y / WEIGHTS.sum())


@pytest.mark.parametrize(
    "name",
    ["lightgbm(n_estimators=9)", "forest(n_estimators=3)", "logistic", "svm", "linear", "tree"],
)
def test_detectors_learn_from_weighted_rows(name):
    # Every row comes with both labels, so that only the weights tell which is right.
    y = X[:, 0] > 0
    weights = np.repeat([1, 0.01], len(X))
    detector = Detector(name, max_fpr=0.4 if name == "logistic" else None)
    detector.fit(np.r_[X, X], np.r_[y, ~y], sample_weight=weights)
    assert metrics.roc_auc_score(y, detector.predict_proba(X)[:, 1]) > 0.75


@pytest.mark.parametrize(
    "model",
    [
        by_columns(["bytes", "rate"], ["port", "proto"]),
        by_columns(slice("bytes", "rate"), slice("port", None)),
        by_columns(pick(dtype_include="number"), pick(dtype_include=object)),
    ],
    ids=["names", "slices", "types"],
)
def test_a_pipeline_picks_among_the_chosen_columns(model):
    chosen, narrow = ["bytes", "port"], by_columns(["bytes"], ["port"])
    problem = FeatureSelection(FRAME, Y, model, cv=CV)
    assert problem.score(FRAME.columns.isin(chosen)) == theirs(narrow, FRAME, Y)
    assert problem.score([False, False, False, True]) == theirs(by_columns([], ["proto"]), FRAME, Y)
    detector = Detector(model, features=chosen).fit(FRAME, Y)
    assert detector.predict_proba(FRAME[chosen]) == pytest.approx(
        narrow.fit(FRAME, Y).predict_proba(FRAME)
    )


def test_a_pipeline_over_frames_is_prepared_tuned_and_saved(tmp_path):
    model = by_columns(pick(dtype_include="number"), pick(dtype_include=object))
    space = {"gaussiannb__var_smoothing": Real(1e-9, 1)}
    tuning = Tuning(FRAME, Y, model, space, metric="roc_auc", size_weight=0, cv=CV)
    assert 1 - tuning.untuned().fitness == theirs(model, FRAME, Y, "roc_auc")

    detector = Detector(model, preprocess=["standard"]).fit(FRAME, Y)
    assert detector.model_[-1].n_features_in_ == 6
    save_detector(detector, tmp_path / "d.zip")
    loaded = load_detector(tmp_path / "d.zip")[0]
    assert np.array_equal(loaded.predict_proba(FRAME), detector.predict_proba(FRAME))
    assert loaded.feature_names_in_.tolist() == list(FRAME)
    assert not hasattr(Detector("tree").fit(FRAME, Y).fit(X, Y), "feature_names_in_")


@pytest.mark.parametrize(
    ("first", "columns"),
    [
        (SimpleImputer(strategy="constant", fill_value=-9), ["bytes", "rate"]),
        (FunctionTransformer(lambda frame: frame.select_dtypes("number").fillna(-9)), list(FRAME)),
    ],
)
def test_a_pipeline_fills_missing_values_its_own_way(first, columns):
    model, frame = make_pipeline(first, GaussianNB()), FRAME[columns]
    score = FeatureSelection(frame, Y, model, cv=CV).score(np.ones(len(columns), bool))
    assert score == theirs(model, frame, Y)


def test_a_pipeline_for_numbers_still_gets_numbers():
    model = make_pipeline(FunctionTransformer(np.arcsinh), GaussianNB())
    assert Detector(model).fit(FRAME, Y).score(FRAME, Y) > 0.7


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_counts_as_its_dense_form(kind):
    dense = np.where(abs(X) > 0.5, X, 0)
    thin, full = (FeatureSelector("ga", budget=8).fit(t, Y) for t in (kind(dense), dense))
    assert np.array_equal(thin.transform(kind(dense)).toarray(), full.transform(dense))
    thin, full = (Detector("linear").fit(t, Y).predict_proba(t) for t in (kind(dense), dense))
    assert thin == pytest.approx(full)


def test_a_study_searches_by_a_scorer_and_leaves_the_threshold():
    settings = {"budget": 4, "runs": 1, "baselines": False, "jobs": 1, "detectors": "tree"}
    data = metaopt.data.synthetic_traffic(200)
    scorer = metrics.make_scorer(metrics.fbeta_score, beta=2, greater_is_better=False)
    [run] = metaopt.compare(data, "ga", metric=scorer, **settings).runs.itertuples()
    assert -1 < run.inner_score < 0 and "twin" in " ".join(run.notes)
    assert threshold_metric("f1_macro") and not any(map(threshold_metric, ["roc_auc", "recall"]))


def test_a_network_is_tuned_by_a_scorer():
    pytest.importorskip("torch")
    scores = [
        Tuning(X, WORDS, "elman(epochs=1)", {"learning_rate": Real(0.01, 0.1)}, metric=metric)
        .untuned()
        .fitness
        for metric in ("f1", metrics.make_scorer(metrics.f1_score, pos_label="attack"))
    ]
    assert scores[0] == pytest.approx(scores[1]) and scores[0] < 1


@pytest.mark.parametrize(
    ("settings", "params", "message"),
    [
        ({"metric": "roc_au"}, {}, "Did you mean 'roc_auc'"),
        ({"metric": metrics.f1_score}, {}, "make_scorer"),
        ({"model": "knn"}, {"sample_weight": WEIGHTS}, "no fit parameter 'sample_weight'"),
        ({"model": DecisionTreeClassifier()}, {"weight": WEIGHTS}, "no fit parameter 'weight'"),
        ({}, {"sample_weight": WEIGHTS[1:]}, "a weight for each row"),
        ({}, {"sample_weight": -WEIGHTS}, "a weight for each row"),
        ({}, {"sample_weight": Y}, "all classes but one"),
        ({"preprocess": "oversample"}, {"sample_weight": WEIGHTS}, "oversampled rows"),
    ],
)
def test_mistakes_are_explained(settings, params, message):
    with pytest.raises(InputError, match=message):
        FeatureSelector("ga", budget=2, **settings).fit(X, Y, **params)
