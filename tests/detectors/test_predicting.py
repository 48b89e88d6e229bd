import pandas as pd
import pytest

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
