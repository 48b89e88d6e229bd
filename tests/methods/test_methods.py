import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest

import metaopt
from metaopt.data import holdout
from metaopt.filters import FILTERS
from metaopt.methods import METHODS
from metaopt.problems import FeatureSelection


def runs_of(data, methods, **settings):
    settings = {"runs": 1, "budget": 60, "baselines": False, "jobs": 1} | settings
    return metaopt.compare(data, methods, **settings).runs.set_index("method")


def test_a_filter_keeps_its_best_prefix_under_the_search_fitness(table):
    train = holdout(metaopt.load(table)).train
    order = FILTERS["pearson"]().fit(train.X, train.y).order_
    masks = np.array([np.isin(range(9), order[:k]) for k in range(1, len(order) + 1)])
    fitness = FeatureSelection(train.X, train.y).evaluate(masks)
    runs = runs_of(table, ["pearson", "pearson(k=5)", "pearson(patience=1)"])
    assert runs.loc["pearson", "features"] == list(train.X.columns[masks[fitness.argmin()]])
    assert runs["fitness"].tolist()[:2] == [fitness.min(), fitness[4]]
    first_rise = np.flatnonzero(np.diff(fitness) >= 0)[0]
    assert runs["n_features"]["pearson(patience=1)"] == first_rise + 1
    assert set(runs["kind"]) == {"level"}


def test_every_kind_of_method_meets_the_constraints(table):
    compositions = [name for name in METHODS if METHODS[name].needs == "features"]
    methods = ["ga", "sd", "sd(k=8)", "cfs(size=own)", "pearson(k=4)+pso", *compositions]
    methods = [name for name in methods if name not in ("pca-gwo",)]
    runs = runs_of(table, methods, require=["h"], ban=["a"], min_features=2, max_features=3)
    assert runs["features"]["all-features"] == [*"bcdefgh", "proto"]
    for features in runs["features"].drop("all-features"):
        assert "h" in features and "a" not in features and 2 <= len(features) <= 3
    assert (runs["evaluations"] <= 60).all()


def test_a_filter_before_a_solver_limits_what_it_may_choose(table):
    train = holdout(metaopt.load(table)).train
    top = set(train.X.columns[FILTERS["dmm"]().fit(train.X, train.y).order_[:3]])
    run = runs_of(table, ["dmm(k=3)+ga"]).iloc[0]
    assert set(run["features"]) <= top
    assert (run["distinct"], run["stopped_by"]) == (7, "space exhausted")


def test_a_group_is_ranked_and_chosen_as_one(table):
    runs = runs_of(table, ["pearson", "ga"], groups={"pair": ["a", "h"]})
    assert all({"a", "h"} <= set(features) for features in runs["features"])


def test_an_extractor_reports_components_and_needs_every_column(table):
    run = runs_of(table, ["pca(k=3)"]).iloc[0]
    assert (run["components"], run["n_features"]) == (3, 9)


def test_objects_and_two_settings_of_one_solver_are_methods(table):
    numeric = table.drop(columns="proto")
    methods = {
        "small": "ga(population=6)",
        "large": metaopt.solvers.ga.GA(20),
        "f": SelectKBest(k=2),
    }
    study = metaopt.compare(numeric, methods, runs=1, budget=40, jobs=1)
    assert study.runs["method"].tolist() == ["small", "large", "f", "random", "all-features"]
    first = study.traces[study.traces["iteration"] == 0].groupby("method").size()
    assert (first["small"], first["large"]) == (6, 20)
    assert study.runs["features"][2] == ["a", "b"]


def test_a_multi_objective_solver_leaves_a_front_with_one_knee(table):
    front = runs_of(table, ["hh-archive"], budget=150).iloc[0]["front"]
    assert sum(point["knee"] for point in front) == 1
    sizes = [len(point["features"]) / 9 for point in front]
    assert [point["objectives"]["size"] for point in front] == pytest.approx(sizes)


def test_a_method_on_the_wrong_kind_of_problem_is_refused():
    with pytest.raises(
        metaopt.InputError, match="rank-fusion is for a study that chooses features"
    ):
        metaopt.compare("sphere", ["rank-fusion"])


def test_the_method_select_picks_what_the_command_picks(table):
    command = metaopt.select(table, budget=60, refits=1, jobs=1).runs.iloc[0]
    method = runs_of(table, ["select"]).iloc[0]
    assert method[["features", "inner_score"]].equals(command[["features", "inner_score"]])
    with pytest.raises(metaopt.InputError, match="tolerance"):
        runs_of(table, ["select(tolerance=-1)"])


def test_a_banned_column_takes_no_place_among_a_filters_best(table):
    methods = ["pearson(k=3)", "mrmr(k=3)", SelectKBest(k=3)]
    banned, dropped = (runs_of(table, methods, **{how: ["a"]}) for how in ("ban", "drop"))
    assert banned["n_features"].tolist() == [3] * 3
    assert banned["features"].equals(dropped["features"])
