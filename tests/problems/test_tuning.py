import json
import pickle

import numpy as np
import pytest
import torch
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from metaopt.core import Choice, InputError, Integer, Real, SearchFailed, Space, Workers, minimize
from metaopt.core.errors import import_lightgbm
from metaopt.data.synthetic import synthetic_traffic
from metaopt.detectors import DETECTORS, Detector, build_model
from metaopt.filters import EXTRACTORS
from metaopt.problems import Tuning
from metaopt.problems.halving_search import halving_rounds, halving_search
from metaopt.problems.tuning.fitness import FITNESSES
from metaopt.problems.tuning.folds import epoch_ladder
from metaopt.problems.tuning_spaces import SPACES

SMALL_CNN = "cnn(filters=4, units=8, epochs=3)"


@pytest.fixture(scope="module")
def table():
    data = synthetic_traffic(400)
    useful = [name for name, role in data.planted.items() if role in ("informative", "interacting")]
    return data.X[useful], data.y


def network(problem, candidate):
    model = build_model(problem.detector, problem.params(candidate))
    module = model.build(len(problem.columns(candidate)), 2, torch.Generator())
    return repr(module), tuple(each.shape for each in module.parameters())


@pytest.mark.parametrize(
    ("name", "complexity", "expected"),
    [("hh-svm", 0.2, 0.15), ("hhipso-svm", 0.2, 0.155), ("hhfa-cnn", 1e5, 0.1495)],
)
def test_the_papers_fitnesses(name, complexity, expected):
    counts = np.array([[45, 5], [10, 40]])
    assert FITNESSES[name].formula(counts, complexity) == pytest.approx(expected)


def test_the_svms_objectives_are_error_and_support(table):
    problem = Tuning(*table, "svm", fitness="hh-svm")
    X, y, [(train, valid)] = problem.X, problem.y, problem.folds
    detector = Detector("svm(C=8)").fit(X.iloc[train], y[train])
    error = 1 - detector.score(X.iloc[valid], y[valid])
    evaluation = problem.assess_one({"C": 8})
    assert problem.objectives == ("error", "support")
    assert evaluation.objectives == pytest.approx(
        (error, len(detector.model_.vectors_) / len(train))
    )
    assert problem.score_of(evaluation.fitness, {"C": 8}) == pytest.approx(
        balanced_accuracy_score(y[valid], detector.predict(X.iloc[valid]))
    )


def test_the_middle_of_the_svm_space(table):
    [middle] = Tuning(*table, "svm").space.decode(np.full(5, 0.5))
    assert middle == {"kernel": "rbf", "C": pytest.approx(32), "gamma": pytest.approx(2**-6)}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "detector", ["tree", "svm", "lightgbm", "cnn(epochs=3, validation_fraction=0)"]
)
def test_a_fitness_is_that_of_the_detector_refitted_on_the_fold(detector, classes, table):
    X, y = table
    y = y if classes == 2 else y + y * (X.iloc[:, 0] > X.iloc[:, 0].median()).to_numpy()
    problem = Tuning(X, y, detector, with_features=True, size_weight=0.1, seed=2)
    [candidate] = problem.space.decode(np.random.default_rng(1).random(problem.space.dim))
    params, columns = json.loads(json.dumps(problem.params(candidate))), problem.columns(candidate)
    X, y, [(train, valid)] = problem.X, problem.y, problem.folds
    refitted = Detector(detector.partition("(")[0], params, features=columns, seed=2)
    refitted.fit(X.iloc[train], y[train])
    score = balanced_accuracy_score(y[valid], refitted.predict(X.iloc[valid]))
    [fitness] = problem.evaluate([candidate])
    assert 0 < len(columns) < X.shape[1]
    assert fitness == pytest.approx(0.9 * (1 - score) + 0.1 * len(columns) / X.shape[1])
    assert problem.score_of(fitness, candidate) == pytest.approx(score)


@pytest.mark.parametrize(("name", "space"), [(n, s) for n in SPACES for s in SPACES[n]])
def test_every_built_in_space_holds_valid_settings(name, space):
    variables = Space(SPACES[name][space])
    points = np.random.default_rng(0).random((20, variables.dim))
    for settings in variables.decode(np.vstack([points, 0 * points[0], 0 * points[0] + 1])):
        assert build_model(name, settings).get_params().items() >= settings.items()


@pytest.mark.parametrize("name", DETECTORS)
def test_every_detector_can_be_searched_with_its_features(name, table):
    cheaper = {"epochs": 2, "n_estimators": 3}
    cheaper = {key: cheaper[key] for key in cheaper.keys() & build_model(name).get_params()}
    problem = Tuning(*table, name, with_features=True, max_rows=60, while_searching=cheaper)
    [candidate] = problem.space.decode(np.full(problem.space.dim, 0.1))
    assert problem.assess_one(candidate).status == "complete"


@pytest.mark.parametrize("width", [1, 3])
def test_points_share_a_key_exactly_when_they_are_the_same_network(width, table):
    X, y = table
    problem = Tuning(X.select_dtypes("number").iloc[:, :width], y, SMALL_CNN)
    points = np.random.default_rng(0).random((150, 5))
    plain = Space(SPACES["cnn"]["paper"]).decode(points)
    networks = [network(problem, candidate) for candidate in plain]
    keys = problem.space.keys(problem.space.snap(points))
    assert len(set(keys)) == len(set(networks)) == len(set(zip(keys, networks, strict=True)))


def test_hopeless_networks_stop_and_jobs_change_nothing(table):
    problem = Tuning(*table, SMALL_CNN, "wide", with_features=True, max_features=3, max_rows=200)
    alone, shared = (minimize(problem, "random", budget=6, jobs=jobs) for jobs in (1, 2))
    evaluations = [record.evaluation for record in alone.records]
    assert evaluations == [record.evaluation for record in shared.records]
    assert {(e.status, len(e.stages)) for e in evaluations} == {("stopped", 1), ("complete", 2)}
    assert problem.evaluate([alone.best]) == [alone.fitness]
    assert len(problem.columns(alone.best)) <= 3


def test_the_ladder_of_epochs():
    assert [epoch_ladder(each) for each in (1, 2, 5, 9)] == [[1], [1, 2], [1, 2, 5], [1, 3, 9]]


def test_failures_are_recorded_and_the_search_goes_on(table):
    problem = Tuning(*table, SMALL_CNN, {"learning_rate": Choice([1e30, -1, 0.01])}, max_rows=100)
    result = minimize(problem, "random", budget=30)
    errors = " ".join(record.evaluation.error for record in result.records)
    assert result.best == {"learning_rate": 0.01}
    assert "diverged" in errors
    assert "Got -1" in errors
    with pytest.raises(SearchFailed, match="max_depth"):
        minimize(Tuning(*table, "tree", {"max_depth": Integer(-5, -1)}), "random", budget=3)


def test_an_own_estimator_with_an_own_tidy_space(table):
    space = Space({"max_depth": Integer(1, 9)}, tidy=lambda c: {"max_depth": min(*c.values(), 4)})
    problem = Tuning(*table, DecisionTreeClassifier(), space, with_features=True, required=[0])
    result = minimize(problem, "random", budget=20)
    assert result.best["max_depth"] <= 4
    assert problem.columns(result.best)[0] == table[0].columns[0]
    assert problem.untuned().fitness == Tuning(*table, "tree").untuned().fitness


def test_an_estimator_named_in_a_file_is_tuned_as_the_users_own(table, tmp_path):
    (tmp_path / "mine.py").write_text("from sklearn.svm import SVC\nmodel = SVC()\n")
    assert Tuning(*table, f"{tmp_path}/mine.py:model", {"C": Real(1, 2)}).processes


def test_fixed_settings_leave_the_space(table):
    problem = Tuning(*table, "svm(kernel=rbf, C=2)")
    assert list(problem.space.variables) == ["gamma"]
    assert problem.params({"gamma": np.float64(1)}) == {"kernel": "rbf", "C": 2, "gamma": 1}


def test_the_sample_keeps_a_rare_class_on_both_sides_and_is_reported():
    X, y = np.random.default_rng(0).random((5000, 2)), np.arange(5000) < 15
    problem = Tuning(X, y, "tree", max_rows=200)
    [(train, valid)] = problem.folds
    assert sorted([*train, *valid]) == list(range(200))
    assert problem.y[train].any()
    assert problem.y[valid].any()
    assert "200 of 5,000" in problem.notes[0]
    assert len(pickle.dumps(problem)) < X.nbytes


def test_validation_rows_shape_nothing_that_is_fitted(table):
    X, y = table
    split = [(np.arange(300), np.arange(300, 400))]
    wild = X.copy()
    wild.loc[300:, wild.select_dtypes("float").columns] *= 1e6
    options = {"cv": split, "preprocess": ["standard"], "extractor": EXTRACTORS.create("pca")}
    calm, moved = (Tuning(each, y, SMALL_CNN, **options)._folds[0] for each in (X, wild))
    assert np.array_equal(calm.X, moved.X)
    assert not np.array_equal(calm.X_valid, moved.X_valid)


def test_the_identity_follows_the_problem(table):
    X, y = table
    changes = [
        {},
        {"seed": 1},
        {"space": "rbf"},
        {"max_rows": 100},
        {"fitness": "hh-svm"},
        {"with_features": True},
        {"while_searching": {"max_iter": 5}},
    ]
    identities = [Tuning(X, y, "svm", **change).identity() for change in changes]
    assert len({*identities, Tuning(X, y[::-1], "svm").identity()}) == len(changes) + 1
    assert Tuning(X, y, "svm").identity() == identities[0]


def test_a_pickled_problem_scores_alike(table):
    problem = Tuning(*table, "logistic", cv=3)
    twin = pickle.loads(pickle.dumps(problem))
    assert twin.assess([{"C": 1}], Workers()) == [problem.untuned()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": "wild"}, "Did you mean 'wide'"),
        ({"space": {"filter": Integer(1, 4)}}, "Did you mean 'filters'"),
        ({"space": Real(0, 1)}, "Name each variable"),
        ({"detector": DecisionTreeClassifier()}, "Give a space"),
        ({"fitness": "hh-svm"}, "Use it with svm"),
        ({"fitness": "hhfa"}, "Did you mean 'hhfa-cnn'"),
        ({"max_features": 3}, "with-features"),
        ({"max_feature": 3}, "Did you mean 'max_features'"),
        ({"detector": "cnn(units=8)", "space": {"units": Integer(1, 4)}}, "both fixed"),
        ({"max_rows": 0}, "max_rows"),
        ({"features": ["nothing"]}, "Unknown feature 'nothing'"),
        ({"features": "nothing"}, "Unknown feature 'nothing'"),
        ({"detector": lambda w, c, features: 0, "space": {"features": Integer(1, 4)}}, "Rename"),
        ({"while_searching": {"epochs": 0}}, "epochs"),
    ],
)
def test_mistakes_are_explained_before_the_search(options, message, table):
    with pytest.raises(InputError, match=message):
        Tuning(*table, **options)


def test_the_halving_search_keeps_groups_apart():
    X, hosts = np.random.default_rng(0).random((300, 1)), np.arange(300) % 20
    search = halving_rounds(Tuning(X, X[:, 0] > 0.5, "tree", row_groups=hosts), candidates=2)
    assert not any(set(hosts[train]) & set(hosts[valid]) for train, valid in search.cv)


@pytest.mark.filterwarnings("error")
def test_the_halving_search():
    X = np.random.default_rng(0).random((600, 1))
    y = (X[:, 0] * 4).astype(int) % 2
    assert halving_rounds(Tuning(X, y, "tree")).n_candidates_ == [27, 9, 3, 1]
    problem = Tuning(X, y, "tree", {"max_depth": Choice([1, 2, 9])})
    assert halving_search(problem) == ({"max_depth": 9}, (3 + 1) * 5)
    assert halving_search(Tuning(X, y, "tree"), budget=8)[1] == (6 + 2) * 5


@pytest.mark.parametrize("detector", ["svm", SVC(), make_pipeline(StandardScaler(), SVC())])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_svm_that_does_not_converge_cannot_win(detector, table):
    cap = "svc__max_iter" if hasattr(detector, "steps") else "max_iter"
    problem = Tuning(*table, detector, {cap: Choice([3, 90_000])})
    with pytest.raises(ValueError, match="without converging"):
        problem.advance({cap: 3}, 0, None)
    assert minimize(problem, "random", budget=2).best == {cap: 90_000}


def test_halving_picks_no_svm_that_does_not_converge():
    # Three iterations already part these classes perfectly, so only convergence decides.
    y = np.arange(300) % 2
    X = np.random.default_rng(0).normal(size=(300, 3)) + 20 * y[:, None]
    problem = Tuning(X, y, "svm", {"max_iter": Choice([1, 2, 3, 90_000])})
    assert halving_search(problem)[0] == {"max_iter": 90_000}
    with pytest.raises(SearchFailed, match="converged"):
        halving_search(Tuning(X, y, "svm", {"max_iter": Choice([1, 2])}))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_booster_that_stops_early_is_tuned_and_refitted(library, piped):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y, settings = X[:, 0] + rng.normal(size=400) / 2 > 0, {"n_estimators": 500, "n_jobs": 1}
    if library == "xgboost":
        model = pytest.importorskip("xgboost").XGBClassifier(early_stopping_rounds=3, **settings)
    else:
        model = import_lightgbm().LGBMClassifier(early_stopping_round=3, verbose=-1, **settings)
    model = Pipeline([("scale", StandardScaler()), ("last", model)]) if piped else model
    prefix = "last__" * piped
    result = minimize(
        Tuning(X, y, model, {f"{prefix}max_depth": Integer(2, 4)}), "random", budget=3
    )
    detector = Detector(model, result.best).fit(X, y, **{f"{prefix}sample_weight": np.ones(400)})
    booster = detector.model_[-1] if piped else detector.model_
    assert result.failed == 0
    assert 0 < getattr(booster, "best_iteration" + "_" * (library == "lightgbm")) < 100
    assert detector.score(X, y) > 0.8


@pytest.mark.parametrize(
    ("spec", "oracle"),
    [
        ("knn(n_neighbors=21)", KNeighborsClassifier(21)),
        ("naive-bayes(var_smoothing=0.5)", GaussianNB(var_smoothing=0.5)),
        ("linear(alpha=300, class_weight=balanced)", RidgeClassifier(300, class_weight="balanced")),
    ],
)
def test_the_settings_of_the_simple_models_are_scikit_learns(spec, oracle):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X[:, 0] + X[:, 1] ** 2 > 2
    expected = make_pipeline(StandardScaler(), oracle).fit(X, y).predict(X)
    assert np.array_equal(build_model(spec).fit(X, y).predict(X), expected)
    assert not np.array_equal(build_model(spec.partition("(")[0]).fit(X, y).predict(X), expected)
