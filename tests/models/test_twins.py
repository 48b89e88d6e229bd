import numpy as np
import pytest
import skops.io
from sklearn.utils.estimator_checks import check_estimator

from metaopt.core.errors import InputError
from metaopt.detectors.twins import NaiveBayesTwin, NeighboursTwin, RidgeTwin

TWINS = {"knn": NeighboursTwin, "naive-bayes": NaiveBayesTwin, "linear": RidgeTwin}


def assert_plain(model, case, mask):
    X, y, valid, _ = case.sides()
    twin = TWINS[model](case.categorical[mask]).fit(X[:, mask], y)
    assert np.array_equal(twin.predict(valid[:, mask]), case.expected(model, mask)), mask
    assert twin.predict_proba(valid[:, mask]).sum(axis=1) == pytest.approx(1)
    return twin


# scikit-learn's check for finite input sums the float32 extremes of one case.
@pytest.mark.filterwarnings("ignore:invalid value encountered in reduce")
def test_matches_the_plain_implementation_row_by_row(model, case):
    for mask in case.masks(3):
        assert_plain(model, case, mask)


def test_many_categories_stay_sparse_and_are_saved(model, make_case):
    case = make_case("many categories", rows=1000)
    twin = assert_plain(model, case, np.ones(8, bool))
    assert twin.sparse_
    saved = skops.io.dumps(twin)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert np.array_equal(loaded.predict_proba(case.X[:50]), twin.predict_proba(case.X[:50]))


def test_follows_scikit_learns_conventions(model):
    check_estimator(TWINS[model](), on_skip=None)


def test_categorical_needs_a_flag_for_each_column():
    with pytest.raises(InputError, match="each of the 2 columns"):
        RidgeTwin([True]).fit(np.eye(2), [0, 1])
