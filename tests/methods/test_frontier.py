"""`select` finds the best subset of each size, and picks the smallest that is good enough."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import metaopt
from metaopt import report
from metaopt.data import holdout
from metaopt.detectors import Detector
from metaopt.methods.frontier import samples
from metaopt.problems import FeatureSelection
from metaopt.report.frontier import frontier_table
from metaopt.report.scope import scope_of
from metaopt.solvers.auto.every_size import EverySize, shortlists

pytestmark = pytest.mark.usefixtures("no_report")
QUICK = {"budget": 120, "jobs": 1, "detector": "lightgbm(n_estimators=15, learning_rate=0.3)"}


def graded(rows=3000, seed=0):
    """Synthetic rows in which `a`, `b` and `c` reveal 60%, 30% and 10% of the attacks."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(4, rows, p=[0.5, 0.3, 0.15, 0.05])
    frame = pd.DataFrame(rng.random((rows, 7)).round(4), columns=[*"abc", *"wxyz"])
    frame[[*"abc"]] += kind[:, None] == [1, 2, 3]
    return frame.assign(label=np.where(kind > 0, "dos", "benign"))


@pytest.mark.parametrize(("tolerance", "expected"), [(0.25, "abc"), (8, "ab"), (25, "a")])
def test_the_pick_is_the_smallest_within_the_tolerance(tolerance, expected):
    study = metaopt.select(graded(), tolerance=tolerance, **QUICK)
    frontier, run = study.frontier(), study.recommended()
    assert list(frontier) == ["features", "inner_score", "cost_share"]
    assert frontier["features"][:3].tolist() == [["a"], ["a", "b"], ["a", "b", "c"]]
    assert frontier["inner_score"][:3].tolist() == pytest.approx([0.8, 0.95, 1], abs=0.025)
    assert frontier["features"].map(len).is_monotonic_increasing
    assert run["features"] == [*expected]
    assert run["inner_score"] == frontier["inner_score"][len(expected) - 1]


def test_the_picks_score_is_the_detectors_on_folds_of_the_training_rows(table):
    table = table.assign(label=table["label"].mask(table["c"] > 1, "scan"))
    run = metaopt.select(table, task="attack", **QUICK).recommended()
    split = holdout(metaopt.load(table, task="attack"))
    X, y, predicted = split.train.X, split.train.y, np.empty(len(split.train))
    for train, valid in split.inner_folds(3, seed=2).pairs:
        detector = Detector(QUICK["detector"], features=run["features"])
        predicted[valid] = detector.fit(X.iloc[train], y[train]).predict(X.iloc[valid])
    assert run["inner_score"] == pytest.approx(balanced_accuracy_score(y, predicted))


def test_one_search_finds_the_best_mask_of_each_size():
    X, y = graded(500).drop(columns="label"), graded(500)["label"]
    problem = FeatureSelection(X.round(1), y, size_weight=0, duplicates="keep")
    result = metaopt.minimize(problem, EverySize(tuple(range(6, -1, -1)), 10), budget=70)
    sizes, fitness = np.array(result.sizes), result.trace["fitness"]
    for size in (1, 2, 3):
        masks = [np.isin(range(7), chosen) for chosen in combinations(range(7), size)]
        assert fitness[sizes == size].min() == problem.evaluate(np.array(masks)).min()


def test_a_small_budget_still_tries_every_ranking():
    X = np.random.default_rng(0).random((300, 40))
    problem = FeatureSelection(X, (X[:, 38] > 0.5) ^ (X[:, 39] > 0.5))
    result = metaopt.minimize(problem, EverySize(tuple(range(40))), budget=6)
    assert problem.columns(result.candidates(result.ranked)[0]) == ["x38", "x39"]


def test_shortlists_follow_the_pareto_front():
    errors, sizes = np.array([0.5, 0.4, 0.45, 0.1, 0.2, np.inf]), np.array([1, 1, 2, 3, 4, 1])
    assert [each.tolist() for each in shortlists(errors, sizes, 2)] == [[1, 0], [3, 1]]


def test_the_detector_judges_and_not_the_searchs_model():
    rng = np.random.default_rng(0)
    code, attack = rng.integers(20, size=1500), rng.random(1500) < 0.5
    frame = pd.DataFrame(rng.normal(size=(1500, 2)) + 2.5 * attack[:, None], columns=["u", "v"])
    frame = frame.assign(parity=2 * code + attack, label=np.where(attack, "dos", "benign"))
    tree, linear = (
        metaopt.select(frame, **QUICK | {"detector": name, "refits": 1}).recommended()
        for name in ("tree", "logistic")
    )
    assert tree["features"] == ["parity"]
    assert {"u", "v"} <= set(linear["features"]) and linear["balanced_accuracy"] > 0.9


def test_where_every_feature_counts_it_says_so():
    study = metaopt.select(graded().drop(columns=[*"wxyz"]), **QUICK)
    assert report.verdicts(study)[0].startswith("Only all 3 features will do")


@pytest.mark.parametrize(("rows", "columns"), [(600, 6), (80, 300)])
def test_a_result_at_chance_is_called_that_and_not_recommended(rows, columns):
    rng = np.random.default_rng(1)
    study = metaopt.select((rng.normal(size=(rows, columns)), np.arange(rows) % 2), **QUICK)
    assert study.recommended() is None
    words = " ".join(report.verdicts(study))
    assert "at chance" in words and "Recommended" not in words


def test_a_filter_at_chance_is_not_recommended_either():
    rng = np.random.default_rng(0)
    study = metaopt.select((rng.normal(size=(400, 5)), np.arange(400) % 2), "mrmr", **QUICK)
    assert report.verdicts(study)[0].startswith("Nothing is recommended")
    assert study.recommended() is None


@pytest.mark.parametrize("method", ["auto", "ga"])
def test_every_subset_keeps_the_constraints(method):
    rules = {"require": "w", "ban": "b", "max_features": 3, "min_features": 2}
    study = metaopt.select(graded(1500), method, **rules, **QUICK)
    assert study.frontier()["features"].tolist() == [["a", "w"], ["a", "c", "w"]]
    assert study.recommended()["features"] == ["a", "c", "w"]


def test_costs_choose_between_equal_columns_and_a_size_weight_picks_by_its_price():
    frame = graded(1500).assign(w=lambda f: f["a"] * 2)
    for dear, cheap in ("aw", "wa"):
        chosen = metaopt.select(frame, costs={dear: 20}, **QUICK).recommended()["features"]
        assert set(chosen) == {cheap, "b", "c"}
    assert len(metaopt.select(frame, size_weight=0.4, **QUICK).recommended()["features"]) == 2
    with pytest.raises(metaopt.InputError, match="tolerance has no effect"):
        metaopt.select(frame, size_weight=0.4, tolerance=1)


def test_neither_jobs_nor_the_test_rows_change_the_frontier():
    train, test = graded(900), graded(300, seed=1)
    other = test.assign(label=test["label"][::-1].to_numpy())
    one = metaopt.select(train, test=test, **QUICK).frontier()
    pd.testing.assert_frame_equal(
        one, metaopt.select(train, test=other, **QUICK | {"jobs": 2}).frontier()
    )


def test_a_large_table_races_on_samples_that_keep_a_rare_attack(monkeypatch):
    monkeypatch.setattr(samples, "SAMPLES", (600, 1500, 4000))
    frame = graded(9000)
    frame = frame[(frame["c"] < 1) | (np.arange(9000) % 6 == 0)]
    frame = frame.assign(label=frame["label"].mask(frame["c"] >= 1, "worm"))
    run = metaopt.select(frame, task="attack", **QUICK).recommended()
    assert run["features"] == [*"abc"]
    assert any("confirmed on 1,500, then 4,000 rows" in note for note in run["notes"])


@pytest.mark.parametrize("metric", ["balanced_accuracy", "roc_auc"])
def test_the_selector_does_the_same(metric):
    frame = graded(900)
    selector = metaopt.FeatureSelector(
        tolerance=0.25, detector=DecisionTreeClassifier(max_depth=3), metric=metric, budget=30
    ).fit(frame.drop(columns="label"), frame["label"])
    assert selector.get_feature_names_out().tolist() == [*"abc"]
    assert selector.frontier_["features"][0] == ["a"]


def test_the_terminal_the_json_and_the_plot_show_one_frontier(cli, tmp_path, monkeypatch):
    graded().to_csv(tmp_path / "flows.csv", index=False)
    arguments = [
        "select",
        "flows.csv",
        "--budget",
        60,
        "--detector",
        QUICK["detector"],
        "--jobs",
        1,
        "--out",
        "o",
    ]
    printed, study = cli(*arguments, "--json").json, metaopt.open_study("o")
    assert pd.DataFrame(printed["frontier"]).equals(study.frontier())
    shown = cli(*arguments).out
    assert shown.startswith("Recommended: 3 of 7 features") and "elimination" in shown
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "50")
    narrow = cli(*arguments).out
    assert narrow.count("\n") > 50
    assert "more lines" not in narrow and "for each attack" in " ".join(narrow.split())
    ours, theirs = report.plot_frontier(study).lines[:2]
    assert ours.get_ydata().tolist() == [each["inner_score"] for each in printed["frontier"]]
    assert theirs.get_ydata().tolist() == [each["inner_score"] for each in printed["elimination"]]


def select_with(frame, **settings):
    settings = {"tolerance": 0.25, "budget": 8, "detector": "tree"} | settings
    selector = metaopt.FeatureSelector(**settings)
    return selector.fit(frame.drop(columns="label"), frame["label"])


def test_a_weak_signal_is_not_called_chance():
    X, y = np.random.default_rng(4).normal(size=(600, 100)), np.arange(600) % 2
    X[:, 0] += 0.42 * y  # too little to show on one fold, or among all columns
    selector = metaopt.FeatureSelector(tolerance=2, budget=8, detector=LogisticRegression())
    assert selector.fit(X, y).get_support(indices=True).tolist() == [0]


def test_a_wide_tolerance_never_picks_a_subset_at_chance():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=[*"abc"])
    frame["label"] = frame["a"] * frame["b"] > 0
    assert select_with(frame, tolerance=60).get_feature_names_out().tolist() == ["a", "b"]


def test_a_scoring_name_judges_text_labels():
    selector = select_with(graded(400), metric="average_precision")
    assert selector.get_feature_names_out().tolist() == [*"abc"]
    assert selector.inner_score_ == pytest.approx(1, abs=0.01)


def test_the_judge_keeps_the_detectors_class_weights_and_its_own_rule():
    # Without the weights, a stump catches 60% of the attacks.
    weighted = DecisionTreeClassifier(max_depth=1, class_weight={"dos": 100, "benign": 1})
    assert select_with(graded(400), detector=weighted, metric="recall").inner_score_ > 0.98
    alarmist = FixedThresholdClassifier(DecisionTreeClassifier(), threshold=0.0)
    assert select_with(graded(400), detector=alarmist).inner_score_ == 0.5


def test_the_detector_may_pick_columns_by_name_and_by_type():
    frame = graded(400)
    frame["c"] = pd.Series(np.where(frame["c"] >= 1, "odd", "usual"), dtype=object)
    columns = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include=object)), ("passthrough", [*"abw"])
    )
    selector = select_with(frame, detector=make_pipeline(columns, DecisionTreeClassifier()))
    assert selector.get_feature_names_out().tolist() == [*"abc"]


def test_subsets_that_the_detector_cannot_take_are_left_out():
    detector = make_pipeline(PCA(3), LogisticRegression())
    selector = select_with(graded(400), detector=detector)
    assert selector.frontier_["features"].map(len).min() == 3
    assert "The detector failed on" in selector.notes_[-1]
    with pytest.raises(ValueError, match="n_components=3"):
        select_with(graded(400), detector=detector, max_features=2)


def test_autos_own_settings_count():
    plain, unguided = (
        select_with(graded(400), method=method).result_.trace["fitness"].tolist()
        for method in ("auto", "auto(guidance='off')")
    )
    assert plain != unguided


def test_a_rate_is_judged_on_few_benign_rows_and_on_a_period_without_attacks():
    few = metaopt.select(graded(1500), max_fpr=0.01, folds=0.1, **QUICK | {"refits": 1})
    assert few.recommended()["features"] == [*"abc"]
    frame = graded(900).assign(timestamp=pd.date_range("2020", periods=900, freq="min"))
    frame = frame[(frame["label"] == "benign") | ~frame.index.isin(range(530, 780))]
    quiet = metaopt.select(frame, split="time", folds=6, max_fpr=0.1, **QUICK | {"refits": 1})
    assert set(quiet.recommended()["features"]) >= {*"abc"}


def test_the_reason_names_costs_and_constraints():
    study = metaopt.select(graded(400), costs={"a": 2}, max_features=2, **QUICK)
    assert "the cheapest that are" in (reason := report.verdicts(study)[0])
    assert "that the constraints allow" in reason
    chosen = study.recommended()["features"]
    share = (len(chosen) + ("a" in chosen)) / 8
    assert f"with {share:.1%} of their cost" in reason
    assert report.plot_frontier(study, ax=Figure().subplots()).lines[-1].get_xdata() == [share]


@pytest.mark.parametrize("costs", [{}, {"costs": {"a": 2}}])
def test_a_frontier_stored_without_shares_of_the_cost_is_shown_by_size(costs):
    study = metaopt.select(graded(400), max_features=2, **costs, **QUICK)
    found = study.recommended()["frontier"]
    for point in (*found["points"], *found["elimination"], found["all_features"]):
        del point["cost_share"]
    assert report.verdicts(study)[0].startswith("Recommended: ")
    assert "cost_share" not in frontier_table(scope_of(study))
    assert report.plot_frontier(study, ax=Figure().subplots()).get_xlabel() == "Features"


def test_a_folder_never_mixes_two_judges(tmp_path):
    settings = {"budget": 8, "jobs": 1, "refits": 1, "out": tmp_path}
    rng, attack = np.random.default_rng(0), np.arange(600) % 2
    data = rng.normal(size=(600, 3)) + attack[:, None], attack
    with pytest.raises(metaopt.InputError, match="cannot reach"):
        metaopt.select(data, detector="tree", max_fpr=0.05, **settings)
    mended = metaopt.select(data, detector="logistic", max_fpr=0.05, **settings)
    fresh = metaopt.select(data, detector="logistic", max_fpr=0.05, **settings | {"out": None})
    pd.testing.assert_frame_equal(mended.frontier(), fresh.frontier())
    with pytest.raises(metaopt.InputError, match="judged by logistic, not knn"):
        metaopt.select(data, detectors=["knn", "logistic"], max_fpr=0.05, **settings)


def test_a_smaller_subset_that_was_passed_over_in_doubt_is_explained():
    X = np.random.default_rng(3).normal(size=(900, 8))
    settings = {"budget": 40, "refits": 1, "detector": "lightgbm(n_estimators=15)"}
    study = metaopt.select((X, X[:, :3] @ [1, 0.7, 0.4] > 0), **QUICK | settings)
    frontier = study.frontier()
    first = frontier[frontier["inner_score"] >= frontier["inner_score"].max() - 0.0025].iloc[0]
    assert len(first["features"]) == 3 < len(study.recommended()["features"])
    assert f"3 features reached {first['inner_score']:.2%}, but" in " ".join(report.verdicts(study))


def test_eliminations_subset_far_behind_a_smaller_one_is_not_on_the_frontier():
    data = metaopt.data.synthetic_traffic(2500, features=20)
    found = metaopt.select(data, **QUICK | {"budget": 600}).runs["frontier"].iloc[0]
    best = max(found["points"], key=lambda each: each["inner_score"])
    behind = [
        each
        for each in found["elimination"][:-1]
        if len(each["features"]) > len(best["features"])
        and each["inner_score"] < best["inner_score"] - 0.05
    ]
    assert behind and not [each for each in behind if each in found["points"]]
