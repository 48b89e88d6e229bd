"""Each folder holds what `select` stored in one format, from a small synthetic table."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import metaopt


@pytest.fixture
def format_1(tmp_path):
    return shutil.copytree(Path(__file__).parent / "1", tmp_path / "study")


def test_a_store_of_format_1_opens_whole_and_is_reported(format_1, cli):
    study = metaopt.open_study(format_1)
    assert study.runs["method"].tolist() == ["ga(population=4)", "all-features"]
    run = study.runs.iloc[0]
    assert (run["features"], run["accuracy"]) == (["a", "b", "c", "proto"], 0.75)
    assert len(study.traces) == 12
    assert study.traces["best"].iloc[-1] == run["fitness"] == pytest.approx(0.0409375)
    assert cli("report", format_1).status == 0 and (format_1 / "report.html").exists()


def test_a_detector_of_format_1_gives_the_same_scores(format_1):
    scored = metaopt.predict(format_1, format_1 / "flows.csv")
    expected = pd.read_csv(format_1 / "predictions.csv")
    assert scored["alert"].tolist() == expected["alert"].tolist()
    assert scored["score"].tolist() == pytest.approx(expected["score"].tolist())
