import io
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import sklearn
import skops.io
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from metaopt.core import InputError
from metaopt.data.preprocessing import STEPS
from metaopt.detectors import DETECTORS, Detector, build_model, load_detector, save_detector
from metaopt.filters import EXTRACTORS


class Stranger:
    woken = False

    def __getstate__(self):
        return {"some": "state"}

    def __setstate__(self, state):
        Stranger.woken = True


@pytest.fixture
def saved(flows, tmp_path):
    path = tmp_path / "detector"
    save_detector(Detector("tree").fit(*flows()), path)
    return path


def rewrite(path, name, content):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w") as archive:
        for each, data in members.items():
            archive.writestr(each, data)


def assert_round_trip(detector, X, path):
    save_detector(detector, path)
    loaded, _ = load_detector(path)
    assert np.array_equal(loaded.predict_proba(X), detector.predict_proba(X))
    assert (loaded.threshold_, loaded.notes_) == (detector.threshold_, detector.notes_)
    return loaded


@pytest.mark.parametrize("step", STEPS)
def test_every_preprocessing_step_is_saved(step, flows, tmp_path):
    X, y = flows(overlap=1)
    rare = (y == 0) | (np.arange(400) < 150)
    detector = Detector("logistic", preprocess=[step], max_fpr=0.2).fit(X[rare], y[rare])
    assert_round_trip(detector, X, tmp_path / "detector")
    assert_plain(tmp_path / "detector")


@pytest.mark.parametrize("name", EXTRACTORS)
def test_every_extractor_is_saved(name, flows, tmp_path):
    X, y = flows(150)
    extractor = EXTRACTORS.create(name, epochs=1)
    detector = Detector("logistic", extractor=extractor).fit(X, y)
    assert_round_trip(detector, X, tmp_path / "detector")
    assert_plain(tmp_path / "detector")
    assert not hasattr(extractor, "n_features_in_")


def test_a_scikit_learn_pipeline_is_saved(flows, tmp_path):
    X, y = flows()
    detector = Detector(make_pipeline(StandardScaler(), LinearSVC())).fit(X, y)
    assert_round_trip(detector, X, tmp_path / "detector")


@pytest.mark.parametrize("name", ["lightgbm.LGBMClassifier", "xgboost.XGBClassifier"])
def test_a_booster_of_the_users_own_is_saved(name, flows, tmp_path, monkeypatch):
    library, kind = name.split(".")
    booster = getattr(pytest.importorskip(library), kind)(n_estimators=3, n_jobs=1)
    X, y = flows(classes=3)
    loaded = assert_round_trip(Detector(booster).fit(X, y), X, tmp_path / "detector")
    assert loaded.score(X, y) > 0.9
    if library == "xgboost":
        monkeypatch.setitem(sys.modules, "xgboost", None)
        with pytest.raises(InputError, match="needs xgboost"):
            load_detector(tmp_path / "detector")


@pytest.mark.parametrize("estimator", ["LinearSVC()", "Fixed(Tree(max_depth=1), threshold=1.1)"])
def test_an_estimator_named_in_a_file_is_the_users_own(estimator, flows, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sklearn.model_selection import FixedThresholdClassifier as Fixed\n"
        "from sklearn.svm import LinearSVC\n"
        f"from sklearn.tree import DecisionTreeClassifier as Tree\nmodel = {estimator}\n"
    )
    X, y = flows()
    detector = Detector(f"{tmp_path}/mine.py:model").fit(X, y)
    loaded = assert_round_trip(detector, X, tmp_path / "detector")
    assert np.array_equal(loaded.predict(X), Detector(detector.model_).fit(X, y).predict(X))


def test_what_could_not_be_loaded_is_not_saved(flows, saved):
    before = saved.read_bytes()
    detector = Detector(make_pipeline(FunctionTransformer(lambda x: x > 0), LinearSVC()))
    with pytest.raises(InputError, match="cannot be saved"):
        save_detector(detector.fit(*flows()), saved)
    assert saved.read_bytes() == before


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def assert_plain(path):
    """Only JSON, text and arrays of numbers or strings, with no module's name in them."""
    for name, content in members(path).items():
        if name.endswith(".npy"):
            assert np.load(io.BytesIO(content), allow_pickle=False).dtype.kind in "biufU"
        else:
            assert name.endswith((".json", ".txt"))
            assert not re.search(r"sklearn|metaopt\.|numpy\.|__", content.decode())
    json.loads(members(path)["detector.json"], parse_constant=pytest.fail)


@pytest.mark.parametrize("name", DETECTORS)
def test_a_built_in_detector_is_plain_data(name, flows, quick, tmp_path):
    X, y = flows(100, classes=3)
    detector = Detector(name, quick(name)).fit(X, y)
    loaded = assert_round_trip(detector, X, tmp_path / "detector")
    assert_plain(tmp_path / "detector")
    assert loaded.depends_on_seed == detector.depends_on_seed
    assert np.array_equal(clone(loaded).fit(X, y).predict_proba(X), detector.predict_proba(X))


def test_settings_and_labels_come_back_as_they_were(flows, tmp_path):
    X, y = flows()
    params = {"C": np.inf, "max_iter": np.int64(500), "class_weight": {0: 1.5, 1: 2}}
    labels = np.array(["ok", "bad"], object)[y]
    detector = Detector("logistic", params, features=("noise",)).fit(X, labels)
    loaded = assert_round_trip(detector, X, tmp_path / "detector")
    assert_plain(tmp_path / "detector")
    assert loaded.get_params() == detector.get_params()
    assert loaded.classes_.tolist() == ["bad", "ok"]


def test_a_knn_with_many_categories_is_saved(flows, tmp_path):
    X, y = flows(600)
    X["host"] = [f"h{i}" for i in range(600)]
    assert_round_trip(Detector("knn").fit(X, y), X[:50], tmp_path / "detector")


def test_the_file_records_the_versions(saved):
    versions = json.loads(members(saved)["detector.json"])["versions"]
    assert (versions["scikit-learn"], versions["numpy"]) == (sklearn.__version__, np.__version__)


def test_our_classes_inside_the_users_pipeline_name_no_module(flows, tmp_path):
    X, y = flows()
    model = make_pipeline(EXTRACTORS["pca"](k=2), StandardScaler(), build_model("forest"))
    assert_round_trip(Detector(model).fit(X, y), X, tmp_path / "detector")
    for name, content in members(tmp_path / "detector").items():
        if name.endswith(".skops"):
            assert b"metaopt" not in members(io.BytesIO(content))["schema.json"]


def test_a_foreign_type_is_refused_before_it_is_built(flows, tmp_path):
    path = tmp_path / "detector"
    save_detector(Detector(LinearSVC()).fit(*flows()), path)
    rewrite(path, "0.skops", skops.io.dumps(Stranger()))
    with pytest.raises(InputError, match="never saves"):
        load_detector(path)
    rewrite(path, "detector.json", json.dumps({"format": 1}))
    rewrite(path, "model.skops", skops.io.dumps(Stranger()))
    with pytest.raises(InputError, match="never saves"):
        load_detector(path)
    assert not Stranger.woken


def test_a_pickled_array_is_refused_before_it_is_built(saved):
    content = io.BytesIO()
    np.save(content, np.array([Stranger()]))
    rewrite(saved, "0.npy", content.getvalue())
    with pytest.raises(InputError, match="damaged"):
        load_detector(saved)
    assert not Stranger.woken


@pytest.mark.parametrize("model", ["tree", DecisionTreeClassifier()])
@pytest.mark.parametrize(
    ("array", "value"), [("children_left", 10**6), ("children_right", 0), ("feature", 5)]
)
def test_a_tree_that_points_outside_itself_is_refused(model, array, value, flows, saved):
    save_detector(Detector(model).fit(*flows()), saved)
    detector, _ = load_detector(saved)
    if model == "tree":
        trees = detector.model_
        arrays = dict(zip(("children_left", "children_right"), trees.children.T, strict=True))
        arrays.get(array, trees.columns)[0] = value
    else:
        getattr(detector.model_.tree_, array)[0] = value
    save_detector(detector, saved)
    with pytest.raises(InputError, match="outside itself"):
        load_detector(saved)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"trees"', '"os:system"'),
        ('"medians_"', '"other"'),
        ('"0.npy"', '"lost.npy"'),
        ('"tuple"', '"set"'),
    ],
)
def test_a_file_whose_parts_do_not_fit_says_so(old, new, saved):
    rewrite(saved, "detector.json", members(saved)["detector.json"].decode().replace(old, new))
    with pytest.raises(InputError, match="damaged"):
        load_detector(saved)


def test_loading_a_tree_does_not_import_torch(saved):
    script = (
        "import sys; from metaopt.detectors import load_detector; "
        "load_detector(sys.argv[1]); assert not {'torch', 'skops'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, saved], check=True)


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, "detector.json", json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer metaopt"):
        load_detector(saved)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data[:900] + bytes(8) + data[908:]],
)
def test_a_damaged_file_says_so(damage, saved):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        load_detector(saved)


def test_a_missing_file_says_so(tmp_path):
    with pytest.raises(InputError, match="no saved detector"):
        load_detector(tmp_path / "nothing")


@pytest.mark.parametrize(
    ("name", "warned"), [(LinearSVC(), True), ("tree", False), ("logistic", False)]
)
def test_another_scikit_learn_matters_only_to_the_users_own_estimators(
    name, warned, flows, tmp_path, monkeypatch, caplog
):
    save_detector(Detector(name).fit(*flows()), tmp_path / "detector")
    monkeypatch.setattr("sklearn.base.__version__", "99.0")
    load_detector(tmp_path / "detector")
    assert ("its scores may differ" in caplog.text) == warned


class Wrapping(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        import torch

        self.classes_, self.module_ = np.unique(y), torch.nn.Linear(X.shape[1], 2)
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


def test_a_classifier_around_a_torch_module_is_refused(flows, tmp_path):
    with pytest.raises(InputError, match="cannot be saved"):
        save_detector(Detector(Wrapping()).fit(*flows()), tmp_path / "detector")


@pytest.mark.parametrize("device", ["cuda", "cuda:7", "mps"])
def test_a_network_from_another_machines_device_scores_here(device, flows, tmp_path):
    X, y = flows()
    detector = Detector("dnn(hidden=(4,), epochs=1, device=cpu)").fit(X, y)
    expected = detector.predict_proba(X)
    detector.model_.device = device
    save_detector(detector, tmp_path / "detector")
    assert load_detector(tmp_path / "detector")[0].predict_proba(X) == pytest.approx(
        expected, abs=1e-5
    )
