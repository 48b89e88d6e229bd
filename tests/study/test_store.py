import signal
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt import InputError
from metaopt.study.store import FILE_NAME, Store

pytestmark = pytest.mark.usefixtures("no_report")

SLOW_STUDY = """
import sys, time, metaopt, metaopt.report, metaopt.study.store
metaopt.study.store._COMMIT_SECONDS = 0.02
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
    assert len(fewer.runs) == 6 and len(metaopt.open_study(tmp_path).runs) == 24


def test_another_study_is_refused_with_the_difference_named(table, tmp_path):
    settings = {"runs": 1, "budget": 20, "out": tmp_path}
    metaopt.compare(table, ["ga"], **settings)
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(InputError, match="budget was 20, and is now 30"):
        metaopt.compare(table, ["ga"], **settings | {"budget": 30})
    with pytest.raises(InputError, match="the data has changed"):
        metaopt.compare(table.assign(c=table["c"] + 1), ["ga"], **settings)
    with pytest.raises(InputError, match="made by compare, not select"):
        metaopt.select(table, **settings)
    assert (tmp_path / FILE_NAME).read_bytes() == before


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
    path = tmp_path / FILE_NAME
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
