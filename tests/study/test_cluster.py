import os
import sys
import threading

import pandas as pd
import pytest

import metaopt

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(**options, silence_logs=50) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def assert_same(one, other):
    for name in ("runs", "traces"):
        tables = [getattr(each, name).filter(regex="^(?!.*seconds)") for each in (one, other)]
        pd.testing.assert_frame_equal(*tables)


def test_a_cluster_gives_the_local_results_for_a_solver_file_too(
    client, table, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "beside_mine.py").write_text("def step(run): return run.sample(7)")
    (tmp_path / "mine.py").write_text("""
import metaopt, beside_mine
class Mine(metaopt.Solver):
    def search(self, run):
        for _ in run.iterations():
            yield beside_mine.step(run)
""")
    settings = {"methods": ["ga", "sd", f"{tmp_path}/mine.py:Mine"], "runs": 2, "budget": 50}
    remote = metaopt.compare(table, scheduler=client.scheduler.address, **settings)
    assert set(remote.runs["status"]) == {"complete"}
    assert_same(remote, metaopt.compare(table, **settings))


@pytest.mark.parametrize("by_candidate", [False, True])
def test_a_worker_that_dies_midway_changes_nothing(client, tmp_path, by_candidate):
    coordinator, flag = os.getpid(), tmp_path / "died"

    def fitness(x):
        if os.getpid() != coordinator:
            threading.Event().wait(0.01)
            if x[0] > 0.97 and not flag.exists():
                flag.touch()
                os._exit(1)
        return float(((x - 0.3) ** 2).sum())

    client.wait_for_workers(2)
    problem = metaopt.FunctionProblem(fitness, metaopt.Real(0, 1, size=3), processes=by_candidate)
    settings = {"methods": ["random"], "runs": 1 if by_candidate else 2, "budget": 150}
    remote = metaopt.compare(problem, scheduler=client, **settings)
    assert flag.exists()
    assert_same(remote, metaopt.compare(problem, jobs=1, **settings))
