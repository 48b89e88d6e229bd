"""What a whole study promises about its test rows."""

import numpy as np
import pytest
from sklearn import metrics

import metaopt


def test_the_test_rows_change_no_hyperparameter(table):
    train, test = table[:400], table[400:]
    other = test.assign(a=test["a"] * 1e30, proto="new", label=test["label"][::-1].to_numpy())
    first, second = (
        metaopt.tune(train, "tree", "ga", test=rows, with_features=True, budget=12, jobs=1).runs
        for rows in (test, other)
    )
    chosen = ["params", "features", "fitness"]
    assert first[chosen].equals(second[chosen])
    assert (first["accuracy"] > second["accuracy"]).all()


def test_the_figures_follow_from_the_stored_confusion_matrix(table, tmp_path, no_report):
    metaopt.select(table, "ga", detector="tree", budget=20, jobs=1, out=tmp_path)
    run = metaopt.open_study(tmp_path).runs.iloc[0]
    truth, called = np.divmod(np.repeat(range(4), np.ravel(run["confusion"])), 2)
    assert len(truth) == len(table) / 5
    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
        assert run[name] == pytest.approx(getattr(metrics, f"{name}_score")(truth, called))
    assert run["fpr"] == pytest.approx(called[truth == 0].mean())
    assert run["mcc"] == pytest.approx(metrics.matthews_corrcoef(truth, called))
