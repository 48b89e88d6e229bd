import contextlib
import signal
import sqlite3
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import metaopt
from metaopt import InputError
from metaopt.api import prepare
from metaopt.core.identity import plain
from metaopt.study.folder import STORE_FILE
from metaopt.study.running.executors import Local
from metaopt.study.running.runner import Runner
from metaopt.study.settings.keywords import study_of_keywords
from metaopt.study.storage.store import Store

pytestmark = pytest.mark.usefixtures("no_report")

SLOW_STUDY = """
import sys, time, metaopt, metaopt.report, metaopt.study.storage.store
metaopt.study.storage.store._COMMIT_SECONDS = 0.02
metaopt.report.write_report = lambda study, folder, **_: print(*study.runs["status"], flush=True)

def fitness(x):
    print("scored", flush=True)
    time.sleep(float(sys.argv[2]))
    return float(((x - 0.3) ** 2).sum())

problem = metaopt.FunctionProblem(fitness, metaopt.Real(0, 1, size=4))
metaopt.compare(problem, ["hhfa(population=8)"], runs=2, budget=120, jobs=1, out=sys.argv[1])
"""


def start(folder, pause):
    command = [sys.executable, "-c", SLOW_STUDY, str(folder), str(pause)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def assert_same(one, other):
    for name in ("runs", "traces"):
        tables = [getattr(each, name).filter(regex="^(?!.*seconds)") for each in (one, other)]
        pd.testing.assert_frame_equal(*tables)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_a_study_that_is_killed_or_interrupted_ends_like_an_unbroken_one(tmp_path):
    with start(tmp_path / "whole", 0) as process:
        unbroken = process.stdout.read().count("scored")
    scored = 0
    for sign, after in [(signal.SIGKILL, 70), (signal.SIGINT, 30), (signal.SIGKILL, 150)]:
        with start(tmp_path / "broken", 0.004) as process:
            for _ in range(after):
                assert process.stdout.readline() == "scored\n"
            process.send_signal(sign)
            rest = process.stdout.read()
        scored += after + rest.count("scored")
        assert ("interrupted" in rest) == (sign == signal.SIGINT)
    with start(tmp_path / "broken", 0) as process:
        scored += process.stdout.read().count("scored")
    assert_same(metaopt.open_study(tmp_path / "whole"), metaopt.open_study(tmp_path / "broken"))
    assert scored < unbroken + 150


def test_adding_methods_runs_and_detectors_computes_only_what_is_new(table, tmp_path):
    first = metaopt.compare(table, ["ga"], runs=2, budget=40, out=tmp_path)
    more = {"runs": 3, "budget": 40, "detectors": ["tree", "naive-bayes"]}
    second = metaopt.compare(table, ["ga", "sd"], out=tmp_path, **more)
    kept = second.runs.merge(first.runs[["method", "seed", "detector"]])
    assert kept[["seconds", "fit_seconds"]].equals(first.runs[["seconds", "fit_seconds"]])
    fresh = metaopt.compare(table, ["ga", "sd"], **more)
    order = ["method", "seed"]
    for study in (second, fresh):
        study.runs = study.runs.sort_values(order, ignore_index=True, kind="stable")
        study.traces = study.traces.sort_values(order, ignore_index=True, kind="stable")
    assert_same(second, fresh)
    fewer = metaopt.compare(table, ["sd"], out=tmp_path, **more | {"runs": 1})
    assert len(fewer.runs) == len(metaopt.open_study(tmp_path).runs) == 24


def test_another_study_is_refused_with_the_difference_named(table, tmp_path):
    settings = {"runs": 1, "budget": 20, "out": tmp_path}
    metaopt.compare(table, ["ga"], **settings)
    before = (tmp_path / STORE_FILE).read_bytes()
    with pytest.raises(InputError, match="budget was 20, and is now 10"):
        metaopt.compare(table, ["ga"], **settings | {"budget": 10})
    with pytest.raises(InputError, match="the data has changed"):
        metaopt.compare(table.assign(c=table["c"] + 1), ["ga"], **settings)
    with pytest.raises(InputError, match="made by compare, not select"):
        metaopt.select(table, **settings)
    assert (tmp_path / STORE_FILE).read_bytes() == before


def test_a_mistake_does_not_claim_the_folder(table, tmp_path):
    with pytest.raises(InputError, match="proto"):
        metaopt.compare(table, ["ga"], require=["protto"], out=tmp_path)
    assert len(metaopt.compare(table, ["ga"], runs=1, budget=10, out=tmp_path).runs) == 3


def test_a_second_writer_is_refused(table, tmp_path):
    with Store(tmp_path), pytest.raises(InputError, match="Another process is writing"):
        metaopt.compare(table, ["ga"], out=tmp_path)


def test_a_full_disk_loses_nothing_that_was_stored(table, tmp_path, monkeypatch):
    settings = {"budget": 200, "out": tmp_path, "jobs": 1}
    first = metaopt.compare(table, ["ga"], runs=1, **settings)
    connect = sqlite3.connect

    def nearly_full(*arguments, **options):
        connection = connect(*arguments, **options)
        pages = connection.execute("PRAGMA page_count").fetchone()[0]
        connection.execute(f"PRAGMA max_page_count = {pages + 3}")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", nearly_full)
        with pytest.raises(InputError, match=r"disk is full.*stored is safe"):
            metaopt.compare(table, ["ga"], runs=3, **settings)
    assert_same(metaopt.open_study(tmp_path), first)
    resumed = metaopt.compare(table, ["ga"], runs=3, **settings)
    assert_same(resumed, metaopt.compare(table, ["ga"], runs=3, budget=200))


def test_a_damaged_foreign_or_newer_store_is_named_and_left_alone(table, tmp_path):
    path = tmp_path / STORE_FILE
    metaopt.compare(table, ["ga"], runs=1, budget=10, out=tmp_path)
    whole = path.read_bytes()
    newer = whole[:60] + (99).to_bytes(4) + whole[64:]
    foreign = whole[:68] + bytes(4) + whole[72:]
    noise = np.random.default_rng(0).bytes(5000)
    for content, message in [(newer, "format 99"), (foreign, "not a metaopt"), (noise, "damaged")]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            metaopt.open_study(tmp_path)
        with pytest.raises(InputError, match=message):
            metaopt.compare(table, ["ga"], runs=1, budget=10, out=tmp_path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("sealed", [True, False])
def test_damage_anywhere_in_a_store_is_refused(tmp_path, sealed):
    metaopt.compare("trap", ["ga"], runs=1, budget=200, out=tmp_path)
    path, rng = tmp_path / STORE_FILE, np.random.default_rng(0)
    whole = path.read_bytes()
    if not sealed:  # as a killed study leaves it, where only SQLite's own structure is checked
        (tmp_path / f"{STORE_FILE}.checksum").unlink()
    for at in rng.integers(100, len(whole) - 4096, 25):
        size = 1 if sealed else 4096
        inverted = bytes(255 - each for each in whole[at : at + size])
        for content in (whole[:at], whole[:at] + inverted + whole[at + size :]):
            path.write_bytes(content)
            with pytest.raises(InputError, match="damaged"):
                metaopt.open_study(tmp_path)
    with pytest.raises(InputError, match="damaged"):
        metaopt.compare("trap", ["ga"], runs=2, budget=200, out=tmp_path)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("change", "opens"),
    [
        ("VACUUM", True),
        ("DROP TABLE tests", False),
        ("UPDATE runs SET outcome = '{'", False),
        ("UPDATE facts SET json = NULL IS NULL", False),
        ("DELETE FROM evaluations", False),
    ],
)
def test_a_store_that_was_edited_with_sqlite_opens_if_it_makes_sense(tmp_path, change, opens):
    study = metaopt.compare("trap", ["ga"], runs=1, budget=40, out=tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / STORE_FILE, isolation_level=None)) as db:
        db.execute(change)
    with contextlib.nullcontext() if opens else pytest.raises(InputError, match="damaged"):
        assert_same(metaopt.open_study(tmp_path), study)


def test_a_read_only_store_opens_and_refuses_more_work(tmp_path, monkeypatch):
    study = metaopt.compare("trap", ["ga"], runs=1, budget=40, out=tmp_path)
    connect = sqlite3.connect

    def read_only(path, *arguments, **options):
        return connect(f"{path.as_uri()}?mode=ro", *arguments, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with pytest.raises(InputError, match=r"readonly database.*stored is safe"):
        metaopt.compare("trap", ["ga"], runs=2, budget=40, out=tmp_path)
    assert_same(metaopt.open_study(tmp_path), study)


def test_a_function_whose_data_changed_is_refused_but_a_noisy_one_resumes(tmp_path):
    data, noise = {"target": 0.2, "noise": 0}, np.random.default_rng(0)
    problem = metaopt.FunctionProblem(
        lambda x: abs(x - data["target"]) + data["noise"] * noise.random(), metaopt.Real(0, 1)
    )
    for resume in (
        lambda: metaopt.minimize(problem, "ga", budget=20, out=tmp_path / "one").fitness,
        lambda: metaopt.compare(problem, ["ga"], runs=1, budget=20, out=tmp_path).runs["fitness"][
            0
        ],
    ):
        data.update(target=0.2, noise=0)
        first = resume()
        data.update(target=0.9)
        with pytest.raises(InputError, match="code or data have changed"):
            resume()
        data.update(target=0.2, noise=0.01)
        assert resume() == first


def test_a_users_function_is_never_called_from_two_threads_unless_jobs_are_given(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    busy = threading.Lock()

    def fitness(x):
        assert busy.acquire(blocking=False)
        threading.Event().wait(0.002)
        busy.release()
        return x

    problem = metaopt.FunctionProblem(fitness, metaopt.Real(0, 1))
    for jobs, statuses in [(None, {"complete"}), (2, {"complete", "failed"})]:
        study = metaopt.compare(problem, ["random"], runs=1, budget=30, jobs=jobs)
        assert set(study.traces["status"]) == statuses


def test_solvers_with_different_costs_for_an_iteration_get_equal_evaluations():
    traces = metaopt.compare("sphere", ["ga", "spider-monkey"], runs=1, budget=250).traces
    ends = traces.groupby("method")[["evaluation", "iteration"]].max()
    assert set(ends["evaluation"]) == {250} and ends["iteration"].nunique() > 1


def test_a_method_that_cannot_run_is_refused_first_or_can_be_replaced(table, tmp_path):
    with pytest.raises(InputError, match="forward only adds or drops"):
        metaopt.compare("sphere", ["ga", "forward"], out=tmp_path)
    assert not (tmp_path / STORE_FILE).exists()
    settings = {"min_features": 4, "budget": 9, "detector": "tree", "refits": 1, "out": tmp_path}
    with pytest.raises(InputError, match="Raise its k"):
        metaopt.select(table, "sd(k=2)+ga", **settings)
    metaopt.select(table, "sd(k=5)+ga", **settings)
    assert metaopt.open_study(tmp_path).runs["method"].tolist() == ["sd(k=5)+ga", "all-features"]
    with pytest.raises(InputError, match=r"its methods are sd\(k=5\)"):
        metaopt.select(table, "ga", **settings)


def test_another_function_or_estimator_of_the_same_name_is_another_study(table, tmp_path):
    settings = {"runs": 1, "budget": 5, "out": tmp_path}
    metaopt.compare(table, ["ga"], metric=lambda c: c[0, 0] / c.sum(), **settings)
    metaopt.compare(table, ["ga"], metric=lambda c: c[0, 0] / c.sum(), **settings)
    with pytest.raises(InputError, match="metric was"):
        metaopt.compare(table, ["ga"], metric=lambda c: c[1, 1] / c.sum(), **settings)
    weights = dict.fromkeys(range(400), 1)
    one, two = (DecisionTreeClassifier(class_weight=weights | {200: w}) for w in (2, 3))
    assert repr(one) == repr(two) and plain(one) != plain(two)


def test_a_detector_that_cannot_be_saved_loses_no_result(table, tmp_path, caplog):
    class Mine(DecisionTreeClassifier):
        pass

    metaopt.select(table, detector=Mine(), budget=30, refits=1, out=tmp_path)
    assert metaopt.open_study(tmp_path).runs["accuracy"].gt(0.5).tolist() == [True, True]
    assert "cannot be saved" in caplog.text and not (tmp_path / "detector.zip").exists()


def test_the_detector_of_a_deleted_store_is_not_taken_for_a_new_one(table, tmp_path):
    (tmp_path / "detector.zip").write_bytes(b"earlier")
    with pytest.raises(InputError, match=r"another study's detector\.zip"):
        metaopt.select(table, out=tmp_path)
    assert (tmp_path / "detector.zip").read_bytes() == b"earlier"


@pytest.mark.parametrize(("method", "kept"), [("ga", 1), ("cfs-ba", 0), ("pca-gwo", 0)])
def test_only_the_studys_own_fitness_is_kept_as_a_best_so_far(table, method, kept):
    study = study_of_keywords("compare", table, {"methods": [method], "runs": 1, "budget": 10**7})
    scored = threading.Event()

    class Held(Local):
        def search(self, at, job, journal, watch):
            def hold(*running):
                watch(*running)
                scored.set()
                released.wait()
                watch(*running)

            return super().search(at, job, journal, hold)

    def interrupt(_):
        if scored.is_set():
            raise KeyboardInterrupt

    released = threading.Event()
    with Store() as store:
        with pytest.raises(KeyboardInterrupt):
            Runner(prepare(study), store, Held(1), interrupt).run()
        released.set()
        assert [each.status for each in store.records().values()] == ["interrupted"] * kept


def test_ctrl_c_while_the_report_is_drawn_still_leaves_one(table, tmp_path, monkeypatch):
    drawn = []

    def write_report(study, *_, **__):
        drawn.append(len(study.runs))
        if len(drawn) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(metaopt.report, "write_report", write_report)
    with pytest.raises(KeyboardInterrupt):
        metaopt.compare(table, ["ga"], runs=1, budget=5, out=tmp_path)
    assert drawn == [3, 3]
