"""Fitness functions, solvers and worker processes that misbehave."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import metaopt
from metaopt import Evaluation, FunctionProblem, InputError, Mask, Real, Search, SearchFailed
from metaopt.core import make_solver
from metaopt.core.files import replacing
from metaopt.core.identity import plain

UNIT = Real(0, 1)
NO_FITNESS = [math.nan, -math.inf, None, "abc", [], [[1.0]], {"a": 1}, 1j, 10**400, Evaluation("x")]


@pytest.mark.parametrize("value", NO_FITNESS, ids=lambda value: str(value)[:9])
def test_a_value_that_is_no_fitness_fails_that_candidate_alone(value, caplog):
    problem = FunctionProblem(lambda x: value if x < 0.5 else x, UNIT)
    result = metaopt.minimize(problem, "random", budget=20)
    points = np.array(result.candidates())
    assert result.fitness == points[points >= 0.5].min()
    assert result.failed == (points < 0.5).sum() > 0 and f"failed={result.failed}" in repr(result)
    assert caplog.text.count("could not be scored") == 1
    with pytest.raises(SearchFailed, match="The fitness was"):
        metaopt.minimize(FunctionProblem(lambda _: value, UNIT), "random", budget=3)


def test_ruling_a_candidate_out_with_infinity_gives_no_warning(caplog):
    problem = FunctionProblem(lambda x: math.inf if x < 0.5 else x, UNIT)
    assert metaopt.minimize(problem, "random", budget=20).failed and not caplog.text


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_vectorized_function_that_raises_fails_only_the_candidates_at_fault(jobs):
    problem = FunctionProblem(lambda xs: [math.sqrt(x - 0.3) for x in xs], UNIT, vectorized=True)
    result = metaopt.minimize(problem, "random", budget=30, jobs=jobs)
    failed = result.trace["status"] == "failed"
    assert failed.tolist() == [x < 0.3 for x in result.candidates()]
    assert result.trace["error"][failed].str.contains(r"ValueError.*test_faults.py, line").all()


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (FunctionProblem(lambda x: (x, x), UNIT), "names 1 objective"),
        (FunctionProblem(lambda x: 1.0, UNIT, vectorized=True), "one row for each"),
        (FunctionProblem(lambda x: Evaluation(x, hints=np.ones(3)), UNIT), "Hints need"),
        (FunctionProblem(abs, UNIT, starts=[math.nan]), "nan is no value"),
        (FunctionProblem(abs, {"a": UNIT}, starts=[[0.5]]), "is a dict"),
        (metaopt.Problem(), "must set `space`"),
    ],
)
def test_a_problem_of_the_wrong_shape_is_refused_at_once(problem, message):
    with pytest.raises(InputError, match=message):
        metaopt.minimize(problem, "ga")


@pytest.mark.parametrize("setting", [{"seed": -1}, {"timeout": "3"}, {"jobs": 1.5}])
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        metaopt.minimize(FunctionProblem(abs, UNIT), "ga", **setting)


def test_ctrl_c_hands_over_the_search_so_far():
    scored = []

    def fitness(x):
        if len(scored) > 40:
            raise KeyboardInterrupt
        scored.append(x)
        return x

    with pytest.raises(KeyboardInterrupt) as interrupt:
        metaopt.minimize(FunctionProblem(fitness, UNIT), "random")
    result = interrupt.value.result
    assert result.stopped_by == "interrupted" and result.fitness <= min(scored[:30])


def test_tell_takes_what_a_fitness_function_may_return():
    search = Search(UNIT, "random")
    for told in (0.5, [None], iter([np.float32(0.25)]), [Evaluation(-1.0, status="failed")]):
        search.ask(1)
        search.tell(told)
    assert search.result().trace["fitness"].tolist() == [0.5, math.inf, 0.25, math.inf]


def test_a_numpy_fitness_comes_back_from_the_store_as_a_number(tmp_path):
    problem = FunctionProblem(lambda x: Evaluation(np.float32(x)), UNIT)
    first, again = (metaopt.minimize(problem, "ga", budget=40, out=tmp_path) for _ in range(2))
    assert first.trace.equals(again.trace)


def test_a_solver_that_proposes_only_empty_masks_never_gets_one_scored():
    class Nothing(metaopt.Solver):
        def search(self, run):
            yield np.zeros((3, run.space.dim), bool)

    assert metaopt.minimize(FunctionProblem(sum, Mask(9)), Nothing()).fitness == 1


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "lacks the method search"),
        ({"search": lambda self, run: run.sample(3)}, "is no generator"),
        ({"search": lambda self: (yield)}, "takes 1 positional argument"),
        ({"search": lambda self, run: (yield [[0.5], []])}, "yielded the shape"),
    ],
)
def test_a_solver_of_the_wrong_form_is_explained(members, message):
    with pytest.raises((InputError, metaopt.SolverError), match=message):
        metaopt.minimize(FunctionProblem(abs, UNIT), type("Mine", (metaopt.Solver,), members))


def test_a_store_tells_apart_the_settings_of_a_solver_that_is_no_dataclass():
    class Plain(metaopt.Solver):
        def __init__(self, rate):
            self.rate, self.log = rate, []

        def search(self, run):
            yield run.sample(1)

    assert repr(Plain(0.1)) == "Plain(rate=0.1)"


def test_a_solver_file_imports_the_files_beside_it_and_changes_with_them(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    digests = set()
    for place in (0.25, 0.75):
        (folder := tmp_path / str(place)).mkdir()
        (folder / "my_moves.py").write_text(f"PLACE = {place}")
        (folder / "mine.py").write_text(
            "import metaopt\nfrom my_moves import PLACE\n"
            "class Mine(metaopt.Solver):\n    def search(self, run):\n        yield [[PLACE]]\n"
        )
        solver = make_solver(f"{folder / 'mine.py'}:Mine")
        assert metaopt.minimize(FunctionProblem(abs, UNIT), solver).best == place
        digests.add(plain(solver))
    assert len(digests) == 2
    with pytest.raises(InputError, match=r"as mine\.py:Class"):
        make_solver("mine.py")
    with pytest.raises(InputError, match="as pymoo:name"):
        make_solver("pymoo")


def test_a_loop_that_never_yields_ends_in_an_error():
    class Idle(metaopt.Solver):
        def search(self, run):
            yield run.sample(2)
            for _ in run.iterations():
                if run.iteration in (9000, 18_000):
                    yield run.sample(1)
                assert run.iteration < 30_000

    search = Search(UNIT, Idle())
    with pytest.raises(metaopt.core.SolverError, match="yielded nothing"):
        for _ in range(3):
            search.tell(search.ask())
    assert len(search.records) == 4


def test_an_attribute_that_is_no_setting_is_pointed_out(tmp_path, caplog):
    (file := tmp_path / "plain.py").write_text(
        "import metaopt\nclass Plain(metaopt.Solver):\n"
        "    population: int = 20\n    def search(self, run): pass\n"
    )
    for population in (20, 15, 15):
        assert make_solver(f"{file}:Plain", population=population).population == 20
    [warning] = caplog.messages
    assert "keeps population=20, and cannot be given 15" in warning
    with pytest.raises(InputError, match="@dataclass"):
        make_solver(f"{file}:Plain(population=15)")


def test_a_solver_file_may_load_another_but_not_itself(tmp_path):
    first, second = (f"{tmp_path / name}:Mine" for name in ("first.py", "second.py"))
    text = "import metaopt.core, metaopt.solvers\nclass Mine(metaopt.solvers.GA): pass\n"
    loading = f"{text}Mine.found = metaopt.core.make_solver({first!r})\n"
    (tmp_path / "first.py").write_text(text)
    (tmp_path / "second.py").write_text(loading)
    assert make_solver(second).found == make_solver(first)
    (tmp_path / "first.py").write_text(loading)
    with pytest.raises(InputError, match=r'(?s)__name__ == "__main__".*line 3'):
        make_solver(first)


def test_a_failed_write_names_the_file_and_leaves_the_old_one(tmp_path):
    (tmp_path / "table.csv").write_text("old")
    with pytest.raises(OSError, match=r"No space.*table\.csv'"), replacing(tmp_path / "table.csv"):
        raise OSError(28, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_worker_that_dies_and_a_problem_that_cannot_travel_are_explained():
    with pytest.raises(SearchFailed, match="worker process died"):
        metaopt.minimize(FunctionProblem(lambda _: os._exit(3), UNIT, processes=True), "ga", jobs=2)
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to worker processes"):
        metaopt.minimize(FunctionProblem(lambda _: lock, UNIT, processes=True), "ga", jobs=2)


UNGUARDED_SCRIPT = """
import os, signal, sys, threading, time
import metaopt

signal.signal(signal.SIGINT, signal.default_int_handler)
OFFSET = 3

class Mine(metaopt.Solver):
    def search(self, run):
        yield [[0.25], [0.5]]

def fitness(x):
    if sys.argv[1] == "scoring":
        print("ready", flush=True)
        time.sleep(600)
    return x + OFFSET

def announce():
    import multiprocessing
    while not multiprocessing.active_children():
        time.sleep(0.001)
    time.sleep(0.05)
    print("ready", flush=True)

if sys.argv[1] == "starting":
    sys.argv[1] = "scoring"
    threading.Thread(target=announce, daemon=True).start()
problem = metaopt.FunctionProblem(fitness, metaopt.Real(0, 1), processes=True)
try:
    print(metaopt.minimize(problem, Mine(), jobs=2).fitness)
except KeyboardInterrupt:
    sys.exit(130)
"""


def test_a_script_without_a_main_guard_runs_its_own_code_in_processes(tmp_path):
    (tmp_path / "mine.py").write_text(UNGUARDED_SCRIPT)
    printed = subprocess.check_output([sys.executable, tmp_path / "mine.py", "whole"], text=True)
    assert printed == "3.25\n"


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("phase", "ending"), [("starting", "ctrl-c"), ("scoring", "ctrl-c"), ("scoring", "kill")]
)
def test_no_worker_outlives_its_search(phase, ending):
    command = [sys.executable, "-c", UNGUARDED_SCRIPT, phase]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            assert "ready" in process.stdout.readline()
            if ending == "kill":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGINT)
            # The pipes close only once every process that inherited them is gone.
            errors = process.communicate(timeout=60)[1]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert ending == "kill" or (process.returncode, errors) == (130, "")
