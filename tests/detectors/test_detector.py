import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from metaopt.core import InputError
from metaopt.data.preprocessing.encoding import Encoder
from metaopt.detectors import DETECTORS, Detector, build_model, load_detector, save_detector
from metaopt.detectors.threshold import threshold_for

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", DETECTORS)
def test_every_detector_learns_and_survives_saving(name, classes, flows, quick, tmp_path, capfd):
    (X, y), (X_new, y_new) = flows(400, classes), flows(200, classes, seed=1)
    X_new["service"] = X_new["service"].cat.rename_categories({"ftp": "unseen"})
    X_new.loc[0, "bytes"], X_new.loc[1, "bytes"] = np.inf, 3e38
    labels = np.array(["a", "b", "c"])
    detector = Detector(name, quick(name)).fit(X, labels[y])
    predicted, proba = detector.predict_with_proba(X_new)
    assert (predicted == labels[y_new]).mean() > 0.8
    assert proba.shape == (200, classes)
    assert np.allclose(proba.sum(axis=1), 1, atol=1e-6)

    save_detector(detector, tmp_path / "saved", {"label": "class"})
    loaded, schema = load_detector(tmp_path / "saved")
    assert schema == {"label": "class"}
    assert np.array_equal(loaded.predict_proba(X_new), proba)
    assert np.array_equal(loaded.predict(X_new), predicted)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", DETECTORS)
def test_a_fit_depends_on_its_seed_alone(name, flows, quick):
    X, y = flows(64, overlap=1)

    def fit(jobs):
        return Detector(name, quick(name), jobs=jobs, seed=3).fit(X, y).predict_proba(X)

    def global_state():
        legacy = np.random.get_state()  # noqa: NPY002
        drawn = random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()
        return drawn, torch.get_num_threads()

    before = global_state()
    alone = fit(1)
    with ThreadPoolExecutor(2) as pool:
        assert all(np.array_equal(alone, each) for each in pool.map(fit, [1, 2]))
    assert global_state() == before


def test_the_tree_is_scikit_learns(flows):
    (X, y), (X_new, _) = flows(overlap=1), flows(seed=1, overlap=1)
    encoder = Encoder().fit(X)
    tree = DecisionTreeClassifier(random_state=4).fit(encoder.transform(X), y)
    ours = Detector("tree", seed=4).fit(X, y)
    assert np.array_equal(ours.predict(X_new), tree.predict(encoder.transform(X_new)))


def test_later_tables_need_only_the_chosen_columns(flows):
    X, y = flows()
    detector = Detector("tree", features=["rate", "service"]).fit(X, y)
    assert np.array_equal(detector.predict(X[["service", "rate"]]), detector.predict(X))
    assert detector.predict_proba(X[:0]).shape == (0, 2)
    with pytest.raises(InputError, match="lacks 'rate'"):
        detector.predict(X.drop(columns="rate"))


def test_arrays_and_grid_search(flows):
    X, y = flows()
    X = X.drop(columns="service").to_numpy()
    grid = {"detector": ["tree", "logistic"]}
    search = GridSearchCV(Detector(features=["x1"]), grid, cv=2).fit(X, y)
    assert search.score(X, y) > 0.9
    with pytest.raises(InputError, match="expecting 4"):
        search.predict(X[:, :2])


def test_own_estimators_keep_their_rule_and_get_scores_and_a_seed(flows):
    X, y = flows(overlap=0.6)
    margins = Detector(make_pipeline(StandardScaler(), LinearSVC())).fit(X, y)
    assert np.array_equal(margins.predict_proba(X).argmax(axis=1), margins.predict(X))

    forest = RandomForestClassifier(10, max_depth=2)
    wary = Detector(FixedThresholdClassifier(forest, threshold=0.2)).fit(X, y)
    assert np.array_equal(wary.predict(X), wary.predict_proba(X)[:, 1] >= 0.2)
    assert wary.model_.estimator.random_state == 0
    assert forest.random_state is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"detector": "lightgmb"}, "Did you mean 'lightgbm'"),
        ({"detector": "cnn(epoch=3)"}, "Did you mean 'epochs'"),
        ({"detector": "cnn(epochs=0)"}, "epochs"),
        ({"detector": "cnn(device=abacus)"}, "abacus"),
        ({"detector": "dnn(hidden=5)"}, "layer widths"),
        ({"detector": "svm(C=-1)"}, "'C'"),
        ({"detector": "logistic(C=-1)"}, "'C'"),
        ({"detector": "bagged-trees(n_estimators=0)"}, "n_estimators"),
        ({"detector": "tree", "params": {"max_depth": -2}}, "max_depth"),
        ({"detector": DecisionTreeClassifier}, "instance"),
        ({"detector": "cnn(learning_rate=1e30)"}, "diverged"),
        ({"features": ["rates"]}, "Did you mean 'rate'"),
        ({"features": []}, "at least one"),
        ({"max_fpr": 5}, "fraction"),
        ({"max_fpr": 1e-4}, "it takes 9,999"),
    ],
)
def test_mistakes_are_explained(settings, message, flows):
    with pytest.raises(InputError, match=message):
        Detector(**settings).fit(*flows())


def test_one_class_is_refused(flows):
    X, y = flows()
    with pytest.raises(InputError, match="one class"):
        Detector("tree").fit(X, 0 * y)


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="pip install torch"):
        build_model("cnn")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rate", [0.02, 0.2])
def test_the_false_alarm_rate_holds_on_new_rows(rate, classes, flows):
    X_new, y_new = flows(20_000, classes, seed=1, overlap=0.8)
    # Boosting overfits, so a threshold set on the fitted rows would let far more through.
    detector = Detector("lightgbm", max_fpr=rate).fit(*flows(6000, classes, overlap=0.8))
    alarms = detector.predict(X_new) > 0
    assert alarms[y_new == 0].mean() == pytest.approx(rate, abs=2.5 * np.sqrt(rate / 400))
    assert "not fitted on" in detector.notes_[-1]


def test_a_rate_that_a_full_tree_cannot_reach_is_an_error(flows):
    with pytest.raises(InputError, match=r"cannot reach.*least that it reaches is 0\.\d"):
        Detector("tree", max_fpr=0.01).fit(*flows(3000, overlap=1))


def test_a_false_alarm_rate_needs_to_know_the_benign_class(flows):
    X, y = flows()
    with pytest.raises(InputError, match="label 0"):
        Detector(max_fpr=0.1).fit(X, np.array(["normal", "attack"])[y])


def test_the_threshold_lies_between_scores():
    scores, attack = np.r_[np.arange(1, 20) / 20, 1], np.arange(20) == 19
    assert threshold_for(scores, attack, 0.1) == pytest.approx(0.925)
    assert threshold_for(scores, attack, 0.05) == pytest.approx(0.975)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("lightgbm(n_estimators=5)", {}),
        ("lightgbm(n_estimators=5, subsample=0.5)", {}),
        ("lightgbm(n_estimators=5)", {"max_fpr": 0.1}),
        ("forest(n_estimators=3)", {}),
        ("linear", {}),
    ],
)
def test_a_detector_knows_whether_its_seed_matters(name, settings, flows):
    X, y = flows(overlap=1)
    one, other = (Detector(name, seed=seed, **settings).fit(X, y) for seed in (1, 2))
    assert one.depends_on_seed == (one.predict_proba(X) != other.predict_proba(X)).any()
