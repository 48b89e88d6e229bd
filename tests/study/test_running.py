import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import metaopt
from metaopt.data import Encoder, holdout
from metaopt.problems import FeatureSelection, Tuning
from metaopt.problems.halving_search import halving_search
from metaopt.report.page import Section
from metaopt.study import evaluation
from metaopt.study.analysis.centre_bias import centre_bias

TIMES = ["seconds", "fit_seconds", "predict_seconds"]


def test_figures_come_from_the_library_twin_on_the_sealed_rows(table):
    run = metaopt.compare(table, ["ga"], runs=1, budget=80, seed=4).runs.iloc[0]
    split = holdout(metaopt.load(table), seed=4)
    problem = FeatureSelection(split.train.X, split.train.y, seed=4)
    result = metaopt.minimize(problem, "ga", budget=80, seed=4)
    assert (run["features"], run["fitness"]) == (problem.columns(result.best), result.fitness)
    encoder = Encoder().fit(split.train.X[run["features"]])
    train, test = (encoder.transform(part.X[run["features"]]) for part in (split.train, split.test))
    predicted = DecisionTreeClassifier(random_state=4).fit(train, split.train.y).predict(test)
    assert run["accuracy"] == pytest.approx(metrics.accuracy_score(split.test.y, predicted))
    assert run["mcc"] == pytest.approx(metrics.matthews_corrcoef(split.test.y, predicted))


def test_jobs_change_nothing_but_the_time(table):
    one, two = (metaopt.compare(table, ["hhfa", "sd"], runs=3, budget=50, jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.runs.drop(columns=TIMES), two.runs.drop(columns=TIMES))
    pd.testing.assert_frame_equal(
        one.traces.drop(columns="seconds"), two.traces.drop(columns="seconds")
    )
    last = one.traces.groupby(["method", "seed"])["best"].last()
    assert last.equals(one.runs.set_index(["method", "seed"])["fitness"][last.index])


def test_the_test_rows_change_no_chosen_feature(table):
    train, test = table[:400], table[400:]
    other = test.assign(a=test["a"] * 1e6, proto="new", label=test["label"][::-1].to_numpy())
    methods = ["ga", "rank-fusion", "vote-fusion"]
    first, second = (
        metaopt.compare(train, methods, test=rows, runs=1, budget=40, preprocess=["standard"]).runs
        for rows in (test, other)
    )
    assert first[["features", "fitness"]].equals(second[["features", "fitness"]])
    assert (first["accuracy"] > second["accuracy"]).any()


def test_shuffled_training_labels_give_chance_on_the_test_rows(table):
    rng, scores = np.random.default_rng(0), []
    for seed in range(20):
        train = table[:300].assign(label=rng.permutation(table["label"][:300]))
        study = metaopt.select(
            train, "sd(k=6)+ga", test=table[300:], detector="tree", refits=1, budget=60, seed=seed
        )
        scores.append(study.runs["balanced_accuracy"][0])
    assert 0.47 < np.mean(scores) < 0.53


@pytest.mark.parametrize(("protocol", "splits"), [("holdout", 1), ("repeated", 3), ("nested", 3)])
def test_protocols_give_every_method_the_same_splits(table, protocol, splits):
    settings = {"runs": 3, "budget": 20, "protocol": protocol}
    settings |= {"outer_folds": 3} if protocol == "nested" else {}
    runs = metaopt.compare(table, ["all-features"], **settings).runs
    assert runs.groupby("seed")["split"].nunique().eq(1).all()
    everything = runs[runs["method"] == "all-features"]
    assert everything["split"].nunique() == everything["fitness"].nunique() == splits
    if protocol == "nested":
        assert sum(np.sum(confusion) for confusion in everything["confusion"]) == len(table)


def test_a_broken_solver_costs_the_study_only_that_method(table, tmp_path, no_report):
    source = """
import metaopt
class Mine(metaopt.Solver):
    def search(self, run):
        yield run.sample(5)
        yield run.sample(SIZE)
"""
    (tmp_path / "mine.py").write_text(source)
    settings = {"runs": 2, "budget": 10, "out": tmp_path / "study"}
    runs = metaopt.compare(table, [f"{tmp_path}/mine.py:Mine"], **settings).runs
    assert runs["status"].tolist() == ["failed"] * 2 + ["complete"] * 4
    assert "line 6" in runs["error"][0] and "run.sample(SIZE)" in runs["error"][0]
    (tmp_path / "mine.py").write_text(source.replace("SIZE", "5"))
    runs = metaopt.compare(table, [f"{tmp_path}/mine.py:Mine"], **settings).runs
    assert set(runs["status"]) == {"complete"}
    (tmp_path / "mine.py").write_text(source.replace("SIZE", "4"))
    with pytest.raises(metaopt.InputError, match="Mine have changed"):
        metaopt.compare(table, [f"{tmp_path}/mine.py:Mine"], **settings)


def test_test_functions_and_own_problems_can_be_compared():
    runs = metaopt.compare("sphere(dim=3)", ["pso"], runs=3, budget=300).runs
    medians = runs.groupby("method")["fitness"].median()
    assert medians["pso"] < medians["random"] and len(runs["params"][0]["x"]) == 3
    problem = metaopt.FunctionProblem(lambda c: abs(c["n"] - 4), {"n": metaopt.Integer(0, 9)})
    assert metaopt.compare(problem, ["ga"], runs=1).runs["params"][0] == {"n": 4}


def test_solvers_are_compared_on_tuning_beside_the_untuned_detector(table):
    study = metaopt.compare(table, ["hhipso"], tune="svm", runs=1, budget=8, jobs=1)
    assert study.runs["method"].tolist() == ["hhipso", "random", "untuned"]
    assert "C" in study.runs["params"][0] and study.runs["accuracy"].notna().all()


def test_honest_figures_on_nsl_kdd(real_data):
    train, test = (
        real_data("nsl-kdd/KDDTrain+_20Percent.txt.gz"),
        real_data("nsl-kdd/KDDTest+.txt.gz"),
    )
    runs = metaopt.compare(train, ["ga"], test=test, runs=3, budget=300).runs
    ga, random = (runs[runs["method"] == name] for name in ("ga", "random"))
    assert ga["inner_score"].min() > 0.99 and 0.75 < ga["accuracy"].median() < 0.88
    assert ga["fitness"].median() < random["fitness"].median()
    assert (ga["recall_unseen"] < ga["recall_seen"]).all()


def test_a_papers_fitness_and_the_halving_search_tune_in_a_study(table):
    settings = {"tune": "svm", "fitness": "hhipso-svm", "runs": 1, "budget": 5, "jobs": 1}
    space = {"C": metaopt.Choice([0.001, 1.0, 10.0])}
    runs = metaopt.compare(table, ["halving"], space=space, **settings).runs.set_index("method")
    train = holdout(metaopt.load(table), seed=0).train
    problem = Tuning(train.X, train.y, "svm", space, fitness="hhipso-svm")
    params, fits = halving_search(problem)
    assert (runs["params"]["halving"], runs["evaluations"]["halving"]) == (params, fits / 5 + 1)
    assert runs["fitness"]["halving"] == problem.assess_one(params).fitness
    assert runs["fitness"]["untuned"] == problem.untuned().fitness
    with pytest.raises(
        metaopt.InputError, match="fitness has no effect: it applies to a study that tunes"
    ):
        metaopt.compare(table, fitness="hh-svm")


def test_the_centre_bias_check_finds_a_solver_that_shrinks_to_the_centre():
    class Inwards(metaopt.Solver):
        def search(self, run):
            for step, _ in enumerate(run.iterations()):
                yield 0.5 + (run.sample(5) - 0.5) / 2**step

    study = metaopt.compare("sphere(dim=3)", [Inwards()], runs=2, budget=100, centre_bias=True)
    table = centre_bias(study).set_index("method")
    assert table["biased"].to_dict() == {"Inwards": True, "random": False}
    centred = metaopt.compare("sphere(dim=3, shifted=false)", ["random"], runs=2, budget=100)
    assert table["centred"]["random"] == centred.runs["fitness"].median()
    assert metaopt.report.verdicts(study)[1].endswith("centre for Inwards.")
    with pytest.raises(metaopt.InputError, match="continuous test function"):
        metaopt.compare("trap", centre_bias=True)


def test_the_page_has_each_data_sets_settings_and_notes_and_every_source(table_file, monkeypatch):
    monkeypatch.setattr("metaopt.report.writer._Report.section", lambda *_: Section(""))
    monkeypatch.setattr("metaopt.report.writer.FORMATS", ())
    study = table_file.with_name("two.toml")
    study.write_text("""
methods = {mine = "fusion(rankers=sd+mrmr)+ics-fso", other = "cfs-ba"}
runs = 1
budget = 5
data = [{source = "flows.csv", name = "a", preprocess = ["adasyn"], max_features = 3}, "flows.csv"]
""")
    found = metaopt.run(study, out=table_file.parent / "out")
    assert "max_features" not in found.settings
    assert found.datasets["a"]["settings"] == {"preprocess": ["adasyn"], "max_features": 3}
    page = (table_file.parent / "out" / "report.html").read_text("utf-8")
    assert page.count("ADASYN added") == 1 and "<dt>max_features</dt><dd>3</dd>" in page
    for name, author in {
        "sd": "Thakkar",
        "mrmr": "Peng",
        "ics-fso": "Dahiya",
        "cfs-ba": "Zhou",
        "adasyn": "He,",
    }.items():
        assert f"<strong>{name}.</strong> {author}" in page


def test_costs_may_be_an_array_with_a_number_for_each_column(table):
    settings = {"budget": 20, "detector": "tree", "refits": 1}
    costs = np.arange(1.0, 10.0)
    by_name = dict(zip(table.columns[:9], costs.tolist(), strict=True))
    one, other = (metaopt.select(table, costs=each, **settings).runs for each in (costs, by_name))
    assert one[["features", "fitness"]].equals(other[["features", "fitness"]])


def test_no_run_is_timed_with_the_first_evaluation_on_its_data(table, monkeypatch):
    events, search = [], evaluation.search
    monkeypatch.setattr(FeatureSelection, "confusions", lambda *_: events.append("score"))
    monkeypatch.setattr(evaluation, "search", lambda *a: events.append("run") or search(*a))
    metaopt.compare(table, "ga", runs=1, budget=2, jobs=1)
    assert events[:2] == ["score", "run"]


def test_the_users_model_is_not_fitted_before_the_first_run(table, monkeypatch):
    events, fit, search = [], GaussianNB.fit, evaluation.search
    monkeypatch.setattr(GaussianNB, "fit", lambda m, X, y: events.append("fit") or fit(m, X, y))
    monkeypatch.setattr(evaluation, "search", lambda *a: events.append("run") or search(*a))
    metaopt.compare(table, "ga", model=GaussianNB(), detectors="tree", runs=1, budget=2, jobs=1)
    assert events[:2] == ["run", "fit"]
