"""A folder never mixes two studies, and all that it holds describes the same runs."""

import shutil
import tomllib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import metaopt
from metaopt import InputError
from metaopt.problems import FeatureSelection
from metaopt.solvers import GA
from metaopt.study import evaluation
from metaopt.study.storage import identity
from metaopt.study.storage.store import Store

pytestmark = pytest.mark.usefixtures("no_report")
RELEASED = Path(__file__).parents[1] / "formats" / "1"
QUICK = {"budget": 8, "refits": 1, "jobs": 1}


def assert_saved_is_reported(study, folder, test):
    alerts = metaopt.predict(folder, test)["alert"]
    found = confusion_matrix(test["label"] == "dos", alerts == 1).tolist()
    assert found == study.best_run()["confusion"]
    assert found == metaopt.open_study(folder).best_run()["confusion"]


@pytest.mark.parametrize(
    ("split", "change", "message"),
    [
        ("time", {"timestamp": lambda f: f["timestamp"][::-1].to_numpy()}, "times"),
        ("group:src_ip", {"src_ip": lambda f: f["src_ip"][::-1].to_numpy()}, "groups"),
        ("stratified", {"label": lambda f: f["label"].replace("dos", "worm")}, "attack types"),
    ],
)
def test_a_changed_time_group_or_attack_name_is_refused(table, tmp_path, split, change, message):
    rows = np.arange(len(table))
    table = table.assign(
        timestamp=1_700_000_000 + 60 * rows, src_ip=[f"10.0.0.{n % 23}" for n in rows]
    )
    table.loc[(table["label"] == "dos") & (rows % 2 == 0), "label"] = "scan"
    for _ in range(2):
        metaopt.select(table, "ga", split=split, detector="tree", out=tmp_path, **QUICK)
    with pytest.raises(InputError, match=f"{message} has changed"):
        metaopt.select(
            table.assign(**change), "ga", split=split, detector="tree", out=tmp_path, **QUICK
        )


def test_after_other_methods_the_result_the_store_and_the_file_agree(table_file, tmp_path):
    out = tmp_path / "out"
    metaopt.compare(table_file, "ga(population=4),sd", runs=2, out=out, **QUICK)
    second = metaopt.compare(table_file, "pso", runs=2, out=out, **QUICK)
    again = metaopt.run(out / "study.toml", out=tmp_path / "again", jobs=1)
    columns = ["method", "seed", "fitness", "accuracy"]
    assert {"ga(population=4)", "sd", "pso"} < set(second.runs["method"])
    for other in (metaopt.open_study(out), again):
        pd.testing.assert_frame_equal(second.runs[columns], other.runs[columns])
    metaopt.compare(table_file, "pso", runs=1, out=out, **QUICK)
    assert tomllib.loads((out / "study.toml").read_text())["runs"] == 2
    metaopt.compare(table_file, [GA(population=6)], runs=2, out=out, **QUICK)
    metaopt.compare(table_file, "pso", runs=2, out=out, **QUICK)
    assert not (out / "study.toml").exists()  # no file can repeat a solver object


@pytest.mark.parametrize("error", [KeyboardInterrupt, InputError])
@pytest.mark.parametrize("failing_call", [1, 2, 3])
def test_after_a_refit_that_did_not_end_the_saved_detector_is_the_reported_one(
    table, tmp_path, monkeypatch, error, failing_call
):
    settings = {"test": table[400:], "out": tmp_path, **QUICK, "refits": 2}
    measure, calls = evaluation.measure, []

    def failing(*arguments, **options):
        calls.append(1)
        if len(calls) == failing_call:
            raise error
        return measure(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(evaluation, "measure", failing)
        metaopt.select(table[:400], "ga", detector="tree", **settings)
    # Once a detector has results, only its failure lets another take its place.
    detector = "tree" if error is KeyboardInterrupt and failing_call == 3 else "naive-bayes"
    study = metaopt.select(table[:400], "ga", detector=detector, **settings)
    assert set(study.runs["detector"]) == {detector}
    assert_saved_is_reported(study, tmp_path, table[400:])


def test_the_saved_detector_follows_more_runs_and_another_first_detector(table, tmp_path):
    settings, seeds = {"test": table[400:], "out": tmp_path, "final_pick": False, **QUICK}, []
    for runs, detectors in [(1, "tree"), (6, "tree"), (6, "knn,tree"), (1, "tree,knn")]:
        study = metaopt.select(table[:400], "random", runs=runs, detector=detectors, **settings)
        assert study.recommended()["detector"] == detectors.split(",")[0]
        assert_saved_is_reported(study, tmp_path, table[400:])
        seeds.append(study.recommended()["seed"])
    assert seeds[0] != seeds[1]


def test_random_search_is_a_baseline_of_select_and_never_recommended(table, tmp_path):
    settings = {"test": table[400:], "out": tmp_path, "detector": "tree", **QUICK}
    study = metaopt.select(table[:400], "sd(k=1)", baselines=True, **settings)
    assert study.runs.set_index("method")["fitness"].idxmin() != study.best_run()["method"]
    assert_saved_is_reported(study, tmp_path, table[400:])


def test_a_rate_that_too_few_rows_cannot_set_is_refused_first_with_one_that_works(table, tmp_path):
    settings = {"out": tmp_path / "out", **QUICK, "refits": 3, "require": "a,b"}
    with pytest.raises(InputError, match="Ask for at least") as refusal:
        metaopt.select(table, "ga", max_fpr=0.001, **settings)
    assert not (tmp_path / "out").exists()
    advised = float(str(refusal.value).split("at least ")[1].split(",")[0])
    assert metaopt.select(table, "ga", max_fpr=advised, **settings).recommended()["recall"] > 0.5


def test_a_rate_that_the_detector_cannot_reach_can_be_raised_without_a_new_search(
    table, tmp_path, monkeypatch
):
    settings = {"out": tmp_path, "detector": "tree", "ban": "a", **QUICK}
    with pytest.raises(InputError, match="cannot reach"):
        metaopt.select(table, "ga", max_fpr=0.02, **settings)
    assessed, assess = [], FeatureSelection.assess
    monkeypatch.setattr(
        FeatureSelection, "assess", lambda *given: assessed.extend(given[1]) or assess(*given)
    )
    assert metaopt.select(table, "ga", max_fpr=0.6, **settings).recommended()["recall"] > 0
    assert len(assessed) <= 2  # the new pick, and all features
    with pytest.raises(InputError, match=r"max_fpr was 0\.6"):
        metaopt.select(table, "ga", max_fpr=0.7, **settings)


def test_reduced_has_every_row_of_a_sampled_table(table, tmp_path):
    metaopt.select(table, "ga", sample=200, reduced=tmp_path / "few.csv", **QUICK)
    assert len(pd.read_csv(tmp_path / "few.csv")) == len(table)


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "1") / "stores"


def run_released(folder):
    """pca-gwo reads bits in another way than it did, so its runs have to be made again."""
    redo = ["pca-gwo"] * (folder.name == "compare")
    return metaopt.run(folder / "study.toml", out=folder, jobs=1, redo=redo)


def test_a_released_store_of_another_protocol_is_given_back_but_not_extended(released):
    folder = released.parent
    settings = {"require": "a,proto", "detector": "lightgbm(n_estimators=10)", "out": folder}
    again = partial(metaopt.select, folder / "flows.csv", "ga(population=4)", **settings)
    before = [(folder / name).read_bytes() for name in ("study.sqlite", "detector.zip")]
    pd.testing.assert_frame_equal(again(budget=12, refits=1).runs, metaopt.open_study(folder).runs)
    with pytest.raises(InputError, match=r"earlier protocol.*threshold is set for the metric"):
        again(budget=12, refits=1, runs=2)
    assert [(folder / name).read_bytes() for name in ("study.sqlite", "detector.zip")] == before


def forget_rule(folder, words):
    """Make a store look as if it was written before a rule."""
    with Store(folder) as store:
        stored = store.fact("identity")
        for each in stored.values():
            each["rules"] = [rule for rule in each["rules"] if words not in rule]
        store.set_facts(identity=stored)


def test_a_store_whose_filters_ranked_banned_columns_is_not_extended(tmp_path):
    data = metaopt.data.synthetic_traffic(200)
    again = partial(metaopt.compare, data, ["sd(k=3)"], ban="state", baselines=False, out=tmp_path)
    again(runs=1)
    forget_rule(tmp_path, "banned")
    with pytest.raises(InputError, match=r"earlier protocol.*without the banned columns"):
        again(runs=2)


def test_only_a_store_that_holds_networks_minds_how_they_trained(tmp_path):
    data = metaopt.data.synthetic_traffic(200)
    again = partial(metaopt.compare, data, ["all-features"], baselines=False, out=tmp_path)
    again(detectors=["tree"], runs=1)
    both = ["tree", "anfis(epochs=1)"]
    again(detectors=both, runs=1)
    forget_rule(tmp_path, "networks")
    with pytest.raises(InputError, match=r"earlier protocol.*networks train"):
        again(detectors=both, runs=2)


@pytest.mark.parametrize(
    ("models", "wide_from", "refused"),
    [
        ({"detectors": ["lightgbm"]}, 5, True),
        ({"detectors": ["tree"], "model": "lightgbm(n_estimators=2)"}, 5, True),
        ({"detectors": ["tree"]}, 5, False),
        ({"detectors": ["lightgbm"]}, 1000, False),
    ],
)
def test_only_a_store_that_boosted_a_wide_table_minds_how_it_was_split(
    tmp_path, monkeypatch, models, wide_from, refused
):
    monkeypatch.setattr(identity, "WIDE_TABLE", wide_from)
    settings = {**models, "baselines": False, "out": tmp_path, **QUICK}
    data = metaopt.data.synthetic_traffic(200)
    again = partial(metaopt.compare, data, ["all-features"], **settings)
    again(runs=1)
    forget_rule(tmp_path, "wide table")
    if refused:
        with pytest.raises(InputError, match=r"earlier protocol.*LightGBM splits a wide table"):
            again(runs=2)
    else:
        assert len(again(runs=2).runs) == 2


def test_the_methods_that_a_call_names_do_not_change_the_protocol(table, tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "WIDE_TABLE", 5)
    compare = partial(metaopt.compare, table[:100], runs=1, baselines=False, **QUICK)
    boosted = {"boosted": {"method": "all-features", "model": "lightgbm(n_estimators=2)"}}
    for methods, folder in [(boosted, "a"), ("all-features", "a"), ("all-features", "b")]:
        compare(methods, out=tmp_path / folder)
    assert len(compare(boosted, out=tmp_path / "a", runs=2).runs) == 3
    compare(boosted, out=tmp_path / "c")
    forget_rule(tmp_path / "b", "wide table")  # which none of its runs depends on
    metaopt.merge([tmp_path / "b", tmp_path / "c"], tmp_path / "all")
    assert len(compare(boosted, out=tmp_path / "all", runs=2).runs) == 3


def test_a_released_store_is_refused_once_an_attack_has_another_name(released):
    flows = pd.read_csv(released / "flows.csv")
    name = flows["label"].value_counts().index[1]
    flows.replace({"label": {name: f"{name}2"}}).to_csv(released / "flows.csv", index=False)
    with pytest.raises(InputError, match="other names"):
        run_released(released / "compare")


def test_a_released_store_whose_solver_has_changed_is_refused(released, monkeypatch):
    search = GA.search

    def changed(solver, run):
        run.rng.random()
        return (yield from search(solver, run))

    monkeypatch.setattr(GA, "search", changed)
    for name in ("compare", "interrupted"):
        with pytest.raises(InputError, match="no longer repeats its stored run"):
            run_released(released / name)


@pytest.mark.parametrize("name", ["compare", "centre-bias", "paper"])
def test_a_released_store_whose_protocol_holds_is_extended(released, name):
    folder = released / name
    path, stored = folder / "study.toml", metaopt.open_study(folder).runs
    runs = tomllib.loads(path.read_text())["runs"]
    path.write_text(path.read_text().replace(f"\nruns = {runs}", f"\nruns = {runs + 1}", 1))
    extended = run_released(folder).runs
    assert extended["seed"].nunique() == runs + 1
    assert set(stored.query("method != 'pca-gwo'")["seconds"]) <= set(extended["seconds"])
