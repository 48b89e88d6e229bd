import numpy as np
import pytest
from sklearn import metrics as theirs

from metaopt.core import InputError
from metaopt.problems.metrics import METRICS, false_alarms, missed, resolve_metric

ORACLES = {
    "accuracy": theirs.accuracy_score,
    "balanced_accuracy": theirs.balanced_accuracy_score,
    "f1": lambda y, p: theirs.f1_score(y > 0, p > 0, zero_division=0),
    "macro_f1": lambda y, p: theirs.f1_score(y, p, average="macro"),
    "mcc": theirs.matthews_corrcoef,
}
WORKED = np.array([[45, 5], [10, 40]])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize("classes", [2, 5])
def test_equal_scikit_learn_also_where_classes_are_absent(name, classes):
    pairs = np.random.default_rng(0).integers(classes, size=(30, 2, 5))
    stack = np.array([theirs.confusion_matrix(*pair, labels=range(classes)) for pair in pairs])
    assert METRICS[name](stack) == pytest.approx([ORACLES[name](*pair) for pair in pairs])


def test_worked_example():
    assert METRICS["f1"](WORKED) == pytest.approx(0.8421, abs=5e-5)
    assert METRICS["mcc"](WORKED) == pytest.approx(0.7035, abs=5e-5)
    assert (missed(WORKED), false_alarms(WORKED)) == (0.2, 0.1)
    assert 0.99 * (1 - METRICS["accuracy"](WORKED)) + 0.01 * 10 / 40 == pytest.approx(0.151)
    assert 1 - METRICS["accuracy-f1-specificity"](WORKED) == pytest.approx(0.1489, abs=5e-5)


def test_mcc_does_not_overflow():
    assert METRICS["mcc"](WORKED * 10**6) == pytest.approx(METRICS["mcc"](WORKED))


def test_names():
    assert resolve_metric("Macro-F1") is METRICS["macro_f1"]
    with pytest.raises(InputError, match="Did you mean 'accuracy'"):
        resolve_metric("acuracy")
