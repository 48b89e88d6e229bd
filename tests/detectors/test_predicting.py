import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import metaopt
from metaopt.core import InputError
from metaopt.detectors import Detector, save_detector
from metaopt.study.predicting import write_predictions

TRAIN = pd.DataFrame(
    {"size": [0, 1, 10, 11, 20, 21], "label": ["benign"] * 2 + ["dos", "scan"] * 2}
)


@pytest.fixture
def saved(tmp_path):
    data = metaopt.load(TRAIN, task="attack")
    save_detector(Detector("tree").fit(data.X, data.y), tmp_path / "saved.zip", data.schema())
    return tmp_path / "saved.zip"


def test_an_attack_that_training_lacked_counts_in_the_figures(saved):
    later = pd.DataFrame(
        {"size": [0, 10, 0, 10, 0], "label": ["benign", "dos", "worm", "worm", ""]}
    )
    facts = write_predictions(saved, later, None)
    assert (facts["rows"], facts["labelled_rows"]) == (5, 4)
    assert (facts["test"]["recall"], facts["test"]["accuracy"]) == (2 / 3, 0.5)


def test_the_metrics_have_every_key_of_a_studys_test(saved):
    later = pd.DataFrame(
        {"size": [0, 10, 10, 0, 10, 0], "label": ["benign"] * 2 + ["DoS", "worm", "worm", "worm"]}
    )
    test = write_predictions(saved, later, None)["test"]
    assert test["auc"] == roc_auc_score([0, 0, 1, 1, 1, 1], later["size"])
    assert (test["recall_seen"], test["recall_unseen"]) == (1, 1 / 3)
    assert [sum(row) for row in test["confusion"]] == [2, 1, 0, 3]


def test_a_column_that_only_later_rows_have_stops_nothing(saved, tmp_path, caplog):
    write_predictions(saved, [TRAIN, TRAIN.assign(host="a")], tmp_path / "alerts.csv")
    assert len(pd.read_csv(tmp_path / "alerts.csv")) == 12
    assert "leaves out 'host'" in caplog.text


def test_doubt_about_the_labels_does_not_stop_the_scoring(saved):
    later = pd.DataFrame({"size": [0, 10], "class": ["a", "b"], "target": ["c", "d"]})
    assert metaopt.predict(saved, later)["alert"].tolist() == [0, 1]


@pytest.mark.parametrize("out", ["flows/monday.csv", "flows/alerts.csv", "saved.zip"])
def test_the_output_never_replaces_or_joins_an_input(saved, tmp_path, out):
    (tmp_path / "flows").mkdir()
    TRAIN.to_csv(tmp_path / "flows" / "monday.csv", index=False)
    with pytest.raises(InputError, match="Write somewhere else"):
        write_predictions(saved, tmp_path / "flows", tmp_path / out)


def test_text_is_never_a_formula(saved, tmp_path):
    later = pd.DataFrame({"size": 0, "host": ["=1+1", "\u00a0@a", "-", "-5", "a=b"]})
    write_predictions(saved, later, tmp_path / "alerts.csv")
    hosts = pd.read_csv(tmp_path / "alerts.csv")["host"]
    assert hosts.tolist() == ["'=1+1", "'\u00a0@a", "-", "-5", "a=b"]


def test_a_detector_saved_without_its_schema_says_so(tmp_path):
    save_detector(Detector("tree").fit(TRAIN[["size"]], TRAIN["label"]), tmp_path / "bare.zip")
    with pytest.raises(InputError, match=r"data\.schema\(\)"):
        metaopt.predict(tmp_path / "bare.zip", TRAIN)


def _facts(tmp_path, data, later, older):
    """What `predict` says of `later`. An `older` schema does not list the training labels."""
    schema = data.schema()
    if older:
        schema["reading"] = {k: v for k, v in schema["reading"].items() if k != "label_values"}
    save_detector(Detector("tree").fit(data.X, data.y), tmp_path / "detector.zip", schema)
    return write_predictions(tmp_path, pd.DataFrame({"size": [0, 10, 20]} | later), None)


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    ("task", "later"),
    [
        ("binary", {"label": [1, 2, 2]}),
        ("binary", {"label": [2, 0, 1]}),
        ("binary", {"label": [1, -1, -1]}),
        ("binary", {"label": [1, 1, 1]}),
        ("binary", {"label": ["clean", "dos", "dos"]}),
        ("binary", {"label": ["harmlos", "dos", "dos"]}),
        ("binary", {"label": ["clean", "benign", "dos"]}),
        ("binary", {"label": ["CIC"] * 3}),
        ("binary", {"is_benign": [1, 0, 0]}),
        ("binary", {"class": ["a", "b", "b"], "target": ["c", "d", "d"]}),
        ("attack", {"label": [0, 1, 1]}),
        ("attack", {"label": ["normal", "anomaly", "anomaly"]}),
    ],
)
def test_no_metrics_against_labels_in_another_coding(tmp_path, caplog, task, later, older):
    facts = _facts(tmp_path, metaopt.load(TRAIN, task=task), later, older)
    assert (facts["rows"], facts["alerts"], facts["test"]) == (3, 2, None)
    assert facts["label_warnings"][0] in caplog.text


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    ("labels", "accuracy"),
    [
        ([0, 1, 1], 1),
        ([False, True, True], 1),
        (["Normal", "worm", "dos"], 1),
        (["dos", "dos", "scan"], 2 / 3),
        (["benign"] * 3, 1 / 3),
    ],
)
def test_metrics_against_labels_that_are_clear(tmp_path, labels, accuracy, older):
    facts = _facts(tmp_path, metaopt.load(TRAIN), {"label": labels}, older)
    assert (facts["test"]["accuracy"], facts["label_warnings"]) == (accuracy, [])


@pytest.mark.parametrize("older", [False, True])
def test_labels_that_benign_named(tmp_path, older):
    for names, other in (([1, 2, 2], ["benign", "dos", "dos"]), (["clean", "x", "x"], [0, 1, 1])):
        data = metaopt.load(pd.DataFrame({"size": [0, 10, 20], "label": names}), benign=names[0])
        assert _facts(tmp_path, data, {"label": names}, older)["test"]["accuracy"] == 1
        assert _facts(tmp_path, data, {"label": other}, older)["test"] is None


@pytest.mark.parametrize("older", [False, True])
def test_no_metrics_against_a_placeholder_that_training_set_aside(tmp_path, older):
    quiet, scan = (pd.DataFrame({"size": sizes, "Label": "CIC"}) for sizes in ([0, 1], [10, 11]))
    data = metaopt.load(benign_data=quiet, attack_data=scan)
    for placeholder in ("CIC", "BENIGN", 0):
        facts = _facts(tmp_path, data, {"Label": [placeholder] * 3}, older)
        assert (facts["alerts"], facts["test"]) == (2, None)
    true = {"Label": ["BENIGN", "PortScan", "PortScan"]}
    assert _facts(tmp_path, data, true, older)["test"]["accuracy"] == 1


def test_a_test_file_in_another_coding_is_refused():
    with pytest.raises(InputError, match="'clean' may mean benign"):
        metaopt.data.load_pair(TRAIN, TRAIN.replace("benign", "clean"))


def test_predictions_keep_the_index_of_a_frame(saved):
    later = TRAIN.iloc[[5, 0, 3]].reindex([5, 0, 99, 3])  # with an empty row
    alerts = later.assign(alert=metaopt.predict(saved, later)["alert"])["alert"]
    assert alerts[[5, 0, 3]].tolist() == [1, 0, 1]


@pytest.mark.parametrize("name", ["alerts.parquet", "alerts.XLSX", "alerts.csv.gz"])
def test_csv_is_not_written_under_the_name_of_another_format(saved, tmp_path, name):
    with pytest.raises(InputError, match="written as CSV"):
        write_predictions(saved, TRAIN, tmp_path / name)
