"""Each ranker against worked examples and an independent implementation."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, spearmanr
from sklearn import feature_selection
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from metaopt import filters
from metaopt.filters.correlation import merit
from metaopt.filters.foica import fuzzy_entropy
from metaopt.filters.permutation import BatchSVM
from metaopt.kernels.information import interval_thresholds

Y = [0, 0, 1, 1]


def scores(ranker, *columns, y=Y):
    return ranker.fit(np.transpose(columns), y).scores_


@pytest.mark.parametrize(
    ("spec", "columns", "expected"),
    [
        ("sd", [[0, 0, 0, 8], [0, 0, 10, 10], [1, 1, 1, 2]], [3.4641, 5, 0.4330]),
        ("dmm", [[0, 0, 0, 8], [0, 0, 10, 10], [1, 1, 1, 2]], [2, 0, 0.25]),
        ("sd(min_max=true)", [[0, 0, 10, 10]], [0.5]),
        ("information-gain", [Y, [0, 1, 0, 1]], [1, 0]),
        ("mutual-information", [Y], [0.6931]),
        ("chi-square", [Y], [2]),
        ("pearson", [[1, 2, 3, 4]], [0.8944]),
        ("relieff(neighbors=1)", [Y, [0, 1, 0, 1]], [1, -1]),
        ("hptt-dt", [[1, 2, 3, 4]], [1]),
    ],
)
def test_worked_examples(spec, columns, expected):
    assert scores(filters.FILTERS.create(spec), *columns) == pytest.approx(expected, abs=1e-4)


def test_ties_go_to_the_earlier_column():
    fitted = filters.Pearson().fit(np.transpose([[3] * 4, [0, 1, 0, 1], Y, Y]), Y)
    assert fitted.order_.tolist() == [2, 3, 1, 0]


@pytest.mark.parametrize("classes", [2, 4])
def test_formulas_match_the_libraries(classes, planted):
    X, y = planted(classes=classes)
    chi2 = feature_selection.chi2(minmax_scale(X), y)[0]
    assert filters.ChiSquare().fit(X, y).scores_ == pytest.approx(chi2)
    unscaled = feature_selection.chi2(X - X.min(axis=0), y)[0]
    assert filters.ChiSquare(min_max=False).fit(X, y).scores_ == pytest.approx(unscaled, 1e-5)
    gains = [mutual_info_score(pd.qcut(x, 10, labels=False), y) / np.log(2) for x in X.T]
    assert filters.InformationGain().fit(X, y).scores_ == pytest.approx(gains)
    each = [np.mean(y == c) * abs(feature_selection.r_regression(X, y == c)) for c in set(y)]
    assert filters.Pearson().fit(X, y).scores_ == pytest.approx(sum(each))


@pytest.mark.parametrize("crowd", [0.0, 1.0])
def test_a_value_that_fills_most_bins_does_not_hide_the_others(crowd):
    y = np.arange(400) < 20
    x = np.where(y, np.linspace(0.1, 0.9, 400), crowd)
    assert scores(filters.InformationGain(), x, y=y) == pytest.approx(entropy([1, 19], base=2))


@pytest.mark.parametrize("neighbors", [1, 3, 7])
def test_mutual_information_is_scikit_learns(neighbors, planted):
    X, y = planted(classes=3, seed=neighbors)
    y[0] = 3  # a class of one row
    X[:, 0] = np.arange(len(y)) % 25 * y
    frame = pd.DataFrame(X).astype({0: "category"})
    expected = feature_selection.mutual_info_classif(
        X, y, discrete_features=[0], n_neighbors=neighbors, random_state=0
    )
    assert filters.MutualInformation(neighbors=neighbors).fit(frame, y).scores_ == pytest.approx(
        expected, abs=2e-3
    )


def test_mutual_information_copes_with_ties_and_an_outlier():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    x = rng.poisson(3 + 4 * y).astype(float)
    truth = mutual_info_score(x.astype(int), y)
    x[0] = 1e30
    assert scores(filters.MutualInformation(), x, y=y) == pytest.approx(truth, abs=0.02)


def test_mutual_information_has_scikit_learns_top_ten_on_real_traffic(real_data):
    frame = pd.read_csv(real_data("nsl-kdd/KDDTest+.txt.gz"), header=None, nrows=3000)
    X, y = frame.iloc[:, :41].select_dtypes("number"), frame[41] != "normal"
    theirs = feature_selection.mutual_info_classif(X, y, random_state=0)
    ours = filters.MutualInformation().fit(X, y).order_[:10]
    assert theirs[ours].min() > np.sort(theirs)[-10] - 0.02


def plain_relief(X, y, categorical, k):
    weights = np.zeros(X.shape[1])
    for i in range(len(X)):
        diffs = np.where(categorical, X[i] != X, abs(X - X[i]) / np.ptp(X, axis=0))
        nearest = np.argsort(diffs.sum(axis=1), kind="stable")
        for label in set(y):
            rows = nearest[(y[nearest] == label) & (nearest != i)][:k]
            share = -1 if label == y[i] else np.mean(y == label) / np.mean(y != y[i])
            weights += share * diffs[rows].sum(axis=0) / max(len(rows), 1)
    return weights / len(X)


@pytest.mark.parametrize(("classes", "k"), [(2, 10), (4, 3)])
def test_relieff_matches_a_plain_implementation(classes, k, planted):
    X, y = planted(rows=450, classes=classes)
    y[:3] = [classes, classes, classes + 1]  # classes with fewer rows than neighbours
    X[:, 0] = (y + np.arange(len(y)) % 2) % 4
    fitted = filters.ReliefF(neighbors=k).fit(pd.DataFrame(X).astype({0: "category"}), y)
    assert fitted.scores_ == pytest.approx(plain_relief(X, y, np.arange(8) == 0, k), abs=1e-5)


def test_xavnd_relief_is_plain_relief_plus_its_starting_weights(planted):
    X, y = planted(rows=50, columns=400)
    plain = filters.ReliefF(neighbors=1).fit(X, y).scores_
    np.testing.assert_array_equal(filters.XavNDRelief(init_scale=0).fit(X, y).scores_, plain)
    start = filters.XavNDRelief(init_scale=1).fit(X, y).scores_ - plain
    assert start.std() == pytest.approx(np.sqrt(2 / 402), rel=0.1)
    assert filters.XavNDRelief().fit(X, y).scores_ - plain == pytest.approx(start / 50)


def test_hptt_thresholds_span_the_confidence_interval():
    thresholds = interval_thresholds(np.array([1.0, 2, 3, 4]), 11)
    assert thresholds == pytest.approx(np.linspace(1.235, 3.765, 11), abs=1e-3)


def plain_hptt(X, y, depth, total):
    bits, best = np.zeros(X.shape[1]), (1e-9, None, None)
    if depth == 0 or len(set(y)) == 1:
        return bits
    for j, x in enumerate(X.T):
        half = 1.96 * x.std(ddof=1) / np.sqrt(len(x))
        for threshold in np.linspace(x.mean() - half, x.mean() + half, 11):
            low = x <= threshold
            parts = (y[side] for side in (low, ~low) if side.any())
            after = sum(len(part) * entropy(np.bincount(part), base=2) for part in parts)
            gain = entropy(np.bincount(y), base=2) - after / len(y)
            if gain > best[0] + 1e-9:
                best = (gain, j, low)
    gain, j, low = best
    if j is None:
        return bits
    bits[j] = gain * len(y) / total
    return bits + sum(plain_hptt(X[side], y[side], depth - 1, total) for side in (low, ~low))


def test_hptt_matches_a_plain_tree_and_never_selects_an_unused_column(planted):
    X, y = planted(rows=120, columns=6, classes=3)
    expected = plain_hptt(X, y, 3, len(y))
    fitted = filters.HpTTTree(depth=3, k=6).fit(X, y)
    assert fitted.scores_ == pytest.approx(expected)
    assert fitted.get_support().tolist() == (expected > 0).tolist() != [True] * 6


def test_forest_importances_are_scikit_learns_and_sum_to_one(planted):
    X, y = planted()
    ours = filters.ForestImportance(trees=10).fit(X, y).scores_
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    assert ours == pytest.approx(forest.feature_importances_)
    assert ours.sum() == pytest.approx(1)


def test_rfe_eliminates_as_scikit_learn_does(planted):
    X, y = planted()
    forest = RandomForestClassifier(5, random_state=0)
    theirs = feature_selection.RFE(forest, n_features_to_select=1).fit(X, y).ranking_
    assert filters.RFE(trees=5).fit(X, y).order_.tolist() == np.argsort(theirs).tolist()
    assert filters.RFE(trees=5, k=4).fit(X, y).get_support().tolist() == (theirs <= 4).tolist()


def test_rfe_takes_big_steps_on_wide_tables_and_leaves_exactly_k(planted):
    fitted = filters.RFE(trees=10, k=3, singly=5).fit(*planted(columns=200))
    assert fitted.get_support().sum() == 3
    assert set(fitted.order_[:2]) == {2, 5}
    assert "several columns a round" in fitted.notes_[0]


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_the_batch_svm_predicts_as_libsvm_does(classes, planted):
    X, y = planted(rows=600, classes=classes)
    weights = 1.0 + y[:300]
    theirs = SVC().fit(X[:300], y[:300], sample_weight=weights).predict(X[300:])
    np.testing.assert_array_equal(BatchSVM(X[:300], y[:300], weights).predict(X[300:]), theirs)


def test_permutation_scores_the_rise_in_error():
    rng = np.random.default_rng(0)
    y = np.arange(1000) < 100
    rises = scores(filters.Permutation(repeats=20), y, np.ones(1000), rng.random(1000), y=y)
    assert rises == pytest.approx([0.5, 0, 0], abs=0.03)
    assert rises[1] == 0


def test_shap_is_the_mean_absolute_contribution_of_default_lightgbm(planted):
    from lightgbm import LGBMClassifier

    X, y = planted()
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y).booster_
    values = model.predict(X, pred_contrib=True, num_threads=1)
    assert values.sum(axis=1) == pytest.approx(model.predict(X, raw_score=True, num_threads=1))
    assert filters.Shap().fit(X, y).scores_ == pytest.approx(abs(values[:, :-1]).mean(axis=0))


def test_mrmr_matches_a_plain_implementation():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=400)
    X = np.where(
        rng.random((400, 6)) < np.linspace(0.2, 0.7, 6), y[:, None], rng.integers(4, size=(400, 6))
    )
    X[:, 0] = X[:, 5]
    order = []

    def criterion(j):
        shared = [mutual_info_score(X[:, j], X[:, i]) for i in order]
        return mutual_info_score(X[:, j], y) - np.mean(shared or 0)

    while len(order) < 6:
        order.append(max((j for j in range(6) if j not in order), key=criterion))
    assert filters.MRMR().fit(X, y).order_.tolist() == order
    assert order[0] == 0 and order[1] != 5


def plain_merit(X, y, columns):
    k, r = len(columns), abs(np.corrcoef(X[:, columns].T, y))
    return r[-1, :-1].sum() / np.sqrt(r[:k, :k].sum())


def test_cfs_merit_worked_example():
    assert merit(2, 2 * 0.6, 2 * 1 * 0.5) == pytest.approx(0.6928, abs=1e-4)


@pytest.mark.parametrize("columns", [8, 600])
def test_cfs_merit_of_a_batch(columns, planted):
    X, y = planted(rows=60, columns=columns)
    masks = np.random.default_rng(0).random((6, columns)) < 0.6
    merits = filters.cfs_merit(X, y)
    expected = [plain_merit(X, y, np.flatnonzero(mask)) for mask in masks]
    assert merits(masks) == pytest.approx(expected, abs=1e-6)
    assert merits(masks).tolist() == [merits(mask)[0] for mask in masks]
    assert merits(np.zeros((1, columns))) == 0


def test_cfs_adds_greedily_until_the_merit_stops_rising(planted):
    X, y = planted()
    order = []
    while len(order) < 8:
        left = (j for j in range(8) if j not in order)
        order.append(max(left, key=lambda j: plain_merit(X, y, [*order, j])))
    fitted = filters.CFS().fit(X, y)
    assert fitted.order_.tolist() == order
    assert fitted.get_support(indices=True).tolist() == [2, 5]
    assert filters.CFS().fit(X[:, [2, 2]], y).get_support().tolist() == [True, False]


@pytest.mark.parametrize(
    ("other", "threshold", "kept"),
    [([1, 8, 27, 64], 0.999, 1), ([1, 3, 2, 4], 0.8, 2), ([1, 3, 2, 4], 0.799, 1)],
)
def test_decorrelation_worked_examples(other, threshold, kept):
    fitted = filters.Decorrelation(threshold=threshold).fit(np.transpose([[1, 2, 3, 4], other]))
    assert fitted.order_.tolist() == list(range(kept))


def test_decorrelation_matches_scipy_across_blocks_and_ties():
    X = np.random.default_rng(0).integers(5, size=(25, 600))
    alike, kept = abs(spearmanr(X).statistic) > 0.55, []
    for j in range(600):
        if not alike[j, kept].any():
            kept.append(j)
    assert 50 < len(kept) < 550
    assert filters.Decorrelation(threshold=0.55).fit(X).get_support(indices=True).tolist() == kept


@pytest.mark.parametrize(
    ("x", "plain", "scaled"),
    [
        ([0, 0.2, 0.2, 0.4, 0.6, 0.8, 0.8, 1], 7.0405, 2.8162),
        ([0, 0.5, 0.5, 1, 0, 0.5, 0.5, 1], 5.5452, 5.5452),
        ([0, 0, 0, 0, 1, 1, 1, 1], 0, 0),
    ],
)
def test_fuzzy_entropy_worked_examples(x, plain, scaled):
    x, y = np.array(x, float), np.repeat([0, 1], 4)
    assert fuzzy_entropy(x, y) == pytest.approx(plain, abs=1e-4)
    assert fuzzy_entropy(x, y, scaled=True) == pytest.approx(scaled, abs=1e-4)


def test_foica_order_follows_the_components_of_low_entropy():
    rng = np.random.default_rng(0)
    # Independent columns are their own components, and min-max squeezes heavy tails to the mean.
    X = np.where([0, 1, 0, 1], rng.lognormal(size=(2000, 4)), rng.random((2000, 4)))
    fitted = filters.FoicaOrder().fit(X, rng.integers(2, size=2000))
    assert fitted.scores_ == pytest.approx([0, 1, 0, 1], abs=0.15)
