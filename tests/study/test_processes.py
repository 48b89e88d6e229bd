"""Whole runs in worker processes, and searches that share the cores."""

import importlib
import json
import os
import pickle
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import metaopt
from metaopt.api import prepare
from metaopt.core import Evaluation, Record, Workers
from metaopt.core.parallel.cores import give_way
from metaopt.core.parallel.processes import Processes, WorkerDied
from metaopt.problems import FeatureSelection, Tuning
from metaopt.study.results import RunKey
from metaopt.study.running import executors
from metaopt.study.settings.keywords import study_of_keywords
from metaopt.study.storage.chunks import pack, unpack
from metaopt.study.storage.store import Store

pytestmark = pytest.mark.usefixtures("no_report")


def assert_same(one, other):
    for name in ("runs", "traces"):
        tables = [getattr(each, name).filter(regex="^(?!.*seconds)") for each in (one, other)]
        pd.testing.assert_frame_equal(*tables)


SOLVERS = """
import logging, os, warnings, metaopt
BATCH, HISTORY = 5, []

class Telling(metaopt.Solver):
    def search(self, run):
        logging.getLogger("metaopt").warning("process %d", os.getpid())
        warnings.warn("from a solver")
        print("a solver prints")
        while True:
            self.last = yield run.sample(BATCH)

class Broken(metaopt.Solver):
    def search(self, run):
        yield run.sample(3)
        raise ZeroDivisionError

class Recording(metaopt.Solver):
    def search(self, run):
        HISTORY.append((yield run.sample(3)))
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "my_solvers.py").write_text(SOLVERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("my_solvers")
    del sys.modules["my_solvers"]


def test_runs_in_processes_give_the_results_and_messages_of_one_job(
    table, mine, monkeypatch, caplog
):
    mine.BATCH = 7  # a process that imported the file would not see this
    methods = {"ga": "ga", "sd": "sd", "telling": mine.Telling(), "broken": mine.Broken()}
    settings = {"runs": 3, "budget": 50, "protocol": "repeated", "detectors": ["tree", "knn"]}
    with pytest.warns(UserWarning, match="from a solver"):
        alone = metaopt.compare(table, methods, jobs=1, **settings)
    caplog.clear()
    for name, value in {"_START_SECONDS": -1, "_WATCHED_SECONDS": 0, "_RUNS_IN_THREADS": 0}.items():
        monkeypatch.setattr(executors, name, value)
    monkeypatch.setattr("time.process_time", lambda: 0.0)
    with pytest.warns(UserWarning, match="from a solver"):
        spread = metaopt.compare(table, methods, jobs=2, **settings)
    assert_same(spread, alone)
    told = [each for each in caplog.messages if each.startswith("process ")]
    assert sum(each != f"process {os.getpid()}" for each in told) == 3


def test_the_run_of_a_worker_that_dies_goes_on_here(table, monkeypatch, caplog):
    def dying(self, parcel, function, *arguments, listener=None, **_):
        build, parts = pickle.loads(parcel.pickled)  # a detector to tune travels too
        if listener:
            _, chunks = function(build(*parts), *arguments)
            listener(pack(unpack(chunks)[:17], 0), 0.3)
        raise WorkerDied

    tuned = {"tuned": {"detector": "naive-bayes", "tune": "random", "budget": 2}}
    settings = {"runs": 2, "budget": 50, "baselines": False, "detectors": tuned}
    alone = metaopt.compare(table, ["ga"], jobs=1, **settings)
    monkeypatch.setattr(Processes, "run", dying)
    monkeypatch.setattr(executors, "_WATCHED_SECONDS", 60)
    assert_same(metaopt.compare(table, ["ga"], jobs=2, **settings), alone)
    assert "worker process died" in caplog.text


def test_a_tuning_sends_the_users_module_as_it_is_now(table, mine):
    mine.BATCH = 7
    problem = Tuning(table[["a", "b"]], table["label"], "knn")
    problem.solver = mine.Telling
    pickled = Workers(2)._parcel(problem).pickled
    assert b"BATCH" in pickled
    mine.BATCH = threading.Lock()  # this cannot travel, so the module goes by its name
    assert b"BATCH" not in Workers(2)._parcel(problem).pickled


def test_a_solver_that_writes_to_the_users_list_is_not_sent_to_a_process(mine):
    jobs = prepare(study_of_keywords("compare", "sphere", {"methods": [mine.Recording()]}))
    with pytest.raises(ValueError, match="writes to HISTORY"):
        executors.Local(2).place(jobs, 4, 4).inputs.pickle()


def test_a_short_tuning_starts_no_process(table, monkeypatch):
    monkeypatch.setattr("metaopt.core.parallel.processes._PATIENCE_SECONDS", 60)
    monkeypatch.setattr("metaopt.core.parallel.processes._Process", None)
    space = {"var_smoothing": metaopt.Real(1e-9, 1, log=True)}
    problem = Tuning(table[["a", "b", "c"]], table["label"], GaussianNB(), space)
    assert problem.processes
    one, two = (metaopt.minimize(problem, "ga", budget=12, jobs=jobs) for jobs in (1, 2))
    assert one.trace["fitness"].tolist() == two.trace["fitness"].tolist()


def test_threads_that_share_workers_never_use_more_cores_than_jobs():
    cores, over = threading.Semaphore(3), []

    def work(_=None):
        over.append(not cores.acquire(blocking=False))
        threading.Event().wait(0.005)
        cores.release()

    def own_step():
        with workers.core():
            work()

    with Workers(3) as workers:
        steps = [lambda: workers.map(work, range(6)), own_step] * 3
        threads = [threading.Thread(target=step) for step in steps]
        for action in ("start", "join"):
            for thread in threads:
                getattr(thread, action)()
    assert over == [False] * 21


def test_work_that_is_not_urgent_pauses_for_work_that_is():
    working, over, meeting = threading.Event(), threading.Event(), threading.Barrier(2)

    def refit():
        with workers.core(urgent=False):
            working.set()
            while not over.wait(0.001):
                give_way()

    with Workers(2) as workers:
        (thread := threading.Thread(target=refit)).start()
        working.wait()
        try:  # the two meet only if they have both cores
            assert sorted(workers.map(meeting.wait, [30, 30])) == [0, 1]
        finally:
            over.set()
            thread.join()


def test_what_a_solver_prints_stays_out_of_the_json(cli, mine):
    with pytest.warns(UserWarning, match="from a solver"):
        ran = cli(
            "compare", "sphere", "--methods", f"{mine.__file__}:Telling", "--runs", 1, "--json"
        )
    assert json.loads(ran.out) and "a solver prints" in ran.err


def test_a_tuning_after_selection_resumes(table, tmp_path, monkeypatch):
    scored, advance = [], Tuning.advance

    def counted(self, *arguments):
        scored.append(threading.current_thread().name)
        if len(scored) == stop_at:
            raise KeyboardInterrupt
        return advance(self, *arguments)

    monkeypatch.setattr(Tuning, "advance", counted)
    tuned = {"svm": {"detector": "svm", "tune": "random", "budget": 24, "population": 6}}
    settings = {"runs": 1, "baselines": False, "detectors": tuned}
    stop_at = 0
    whole = metaopt.compare(table, ["sd"], jobs=2, **settings)
    assert any(name.startswith("metaopt_") for name in scored)
    needed, stop_at = len(scored), 20
    scored.clear()
    with pytest.raises(KeyboardInterrupt):
        metaopt.compare(table, ["sd"], jobs=1, out=tmp_path, **settings)
    scored.clear()
    assert_same(metaopt.compare(table, ["sd"], jobs=1, out=tmp_path, **settings), whole)
    assert len(scored) <= needed - 18


@pytest.mark.parametrize("seed", range(3))
def test_evaluations_come_back_from_the_store_as_they_went_in(seed, tmp_path):
    rng, first, records = np.random.default_rng(seed), {}, []
    for number in range(2500):
        key = int(rng.integers(1500)).to_bytes(3, "little")  # some end in zero bytes
        cached = key in first
        numbers = [tuple(rng.random(rng.integers(3)).tolist()) for _ in range(2)]
        hints = rng.random(4).astype("f4") if rng.random() < 0.5 else None
        status = str(rng.choice(["complete", "stopped"]))
        good = Evaluation(rng.random(), numbers[0], status, numbers[1], hints)
        first.setdefault(key, good if rng.random() < 0.9 else Evaluation.failure(f"né {number}"))
        records.append(Record(number // 30, number / 7, key, cached, first[key]))

    def listed(records):
        return [(*r[:4], *r.evaluation._replace(hints=repr(r.evaluation.hints))) for r in records]

    key = RunKey("data", "ga", 0)
    with Store(tmp_path) as store:
        journal = store.journal(key)
        journal.append(records[:10])
        store.commit()
        # Another process sends some, dies, and its successor sends them all.
        journal.continue_with(pack(records[10:50], 10))
        journal.continue_with(pack(records[50:90], 50))
        journal.continue_with(pack(records[10:2400], 10))
        journal.append(records[2400:])
    with Store(tmp_path, write=False) as store:
        assert listed(store.journal(key).recorded()) == listed(records)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_liblinear_in_threads_gives_the_scores_of_one_job():
    X, y = make_classification(1500, 30, flip_y=0.2, random_state=0)
    model = make_pipeline(StandardScaler(), LinearSVC(dual=True, C=100, max_iter=60))
    problem, masks = FeatureSelection(X, y, model), np.random.default_rng(0).random((8, 30)) < 0.5
    with Workers(4) as workers:
        assert problem.assess(masks, workers) == problem.assess(masks, Workers())
