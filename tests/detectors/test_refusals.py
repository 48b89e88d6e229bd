"""Every interface refuses what is not classification, in the same words."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import metaopt
from metaopt.core import InputError, Real
from metaopt.detectors import Detector
from metaopt.filters import Pearson, RankFusion
from metaopt.problems import FeatureSelection, Tuning

X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.arange(60) % 2
FRAME = pd.DataFrame(X, columns=list("abc")).assign(label=Y)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: FeatureSelection(X, Y, model),
        lambda model: Tuning(X, Y, model, {"alpha": Real(1, 2)}),
        lambda model: metaopt.FeatureSelector(model=model).fit(X, Y),
        lambda model: Detector(model).fit(X, Y),
        lambda model: RankFusion(estimator=model).fit(X, Y),
        lambda model: metaopt.select(FRAME, model=model, jobs=1),
        lambda model: metaopt.select(FRAME, detector=model, jobs=1),
    ],
)
@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        make_pipeline(StandardScaler(), Ridge()),
        GridSearchCV(Ridge(), {"alpha": [1]}),
        KMeans(2),
    ],
)
def test_a_model_that_is_no_classifier_is_refused(use, model):
    with pytest.raises(InputError, match="only scores classifiers"):
        use(model)


def test_a_table_with_a_continuous_label_is_refused():
    with pytest.raises(InputError, match=r"continuous numbers.*only classifies"):
        metaopt.select(FRAME.assign(label=np.arange(60) % 5 / 2), jobs=1)


@pytest.mark.parametrize(
    "use",
    [
        lambda y: FeatureSelection(X, y),
        lambda y: Tuning(X, y, "tree"),
        lambda y: metaopt.FeatureSelector().fit(X, y),
        lambda y: Detector().fit(X, y),
        lambda y: Pearson().fit(X, y),
    ],
)
@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (X[:, 0], "continuous"),
        (pd.Series(Y + 0.5, dtype=object), "continuous"),
        (np.c_[Y, 1 - Y], "several"),
        (pd.DataFrame({"dos": Y, "scan": Y}), "several"),
        (sparse.csr_array(np.c_[Y, 1 - Y]), "several"),
        ([["dos"], ["dos", "scan"]] * 30, "several"),
        (pd.Series([{"dos"}, {"dos", "scan"}] * 30), "several"),
    ],
)
def test_a_target_that_is_not_one_class_for_each_row_is_refused(use, y, kind):
    with pytest.raises(InputError, match=f"y holds {kind}.*only classifies"):
        use(y)


def test_an_svm_refuses_a_class_without_weight(flows):
    X, y = flows(classes=3)
    with pytest.raises(InputError, match="zero for a whole class"):
        Detector("svm").fit(X, y, sample_weight=y != 1)
