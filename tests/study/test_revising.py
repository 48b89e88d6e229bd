"""A researcher's daily loop: edits, larger budgets, shards, sweeps and patience."""

import importlib
import subprocess
import sys
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt import Evaluation, FunctionProblem, InputError, Mask, Real
from metaopt.api import redraw
from metaopt.core import fingerprint
from metaopt.solvers import GA

pytestmark = pytest.mark.usefixtures("no_report")
SOLVER = """
from dataclasses import dataclass
import metaopt

@dataclass(frozen=True)
class Mine(metaopt.Solver):
    rate: float = 0.5
    sizes: tuple = (4,)

    def search(self, run):
        while True:
            yield run.rng.random((sum(self.sizes), run.space.dim)) < self.rate
"""
SMALL = ["--runs", 2, "--budget", 12, "--jobs", 1]


def assert_same(one, other):
    for part in ("runs", "traces"):
        frames = (getattr(each, part).filter(regex="^(?!.*seconds)") for each in (one, other))
        pd.testing.assert_frame_equal(*frames, check_exact=True)


def of(study, method):
    return study.runs[study.runs["method"] == method][["fitness", "seconds"]].to_numpy().tolist()


def test_a_comment_changes_nothing_and_an_edit_is_redone_alone(cli):
    def compare(out, *more):
        return cli("compare", "trap", "--methods", "mine.py:Mine,ga", *SMALL, "--out", out, *more)

    Path("mine.py").write_text(SOLVER)
    compare("out")
    first = metaopt.open_study("out")
    Path("mine.py").write_text("# Mine\n" + SOLVER.replace("< self.rate", "<  (self.rate)  # on"))
    assert compare("out").status == 0
    assert of(metaopt.open_study("out"), "mine.py:Mine") == of(first, "mine.py:Mine")

    Path("mine.py").write_text(SOLVER.replace("< self.rate", "> self.rate"))
    assert "--redo mine.py:Mine" in compare("out").err
    assert "Did you mean 'ga'" in compare("out", "--redo", "gaa").err
    assert compare("out", "--redo", "Mine").status == compare("fresh").status == 0
    assert_same(redone := metaopt.open_study("out"), metaopt.open_study("fresh"))
    assert of(redone, "ga") == of(first, "ga")
    assert not redone.traces["fitness"].equals(first.traces["fitness"])

    Path("mine.py").unlink()
    dropped = cli("run", "out/study.toml", "--out", "out", "--drop-method", "mine.py:Mine,random")
    assert dropped.status == 0
    for study in (metaopt.open_study("out"), metaopt.run("out/study.toml", jobs=1)):
        assert set(study.runs["method"]) == set(study.traces["method"]) == {"ga"}
    assert "no method" in cli("run", "out/study.toml", "--out", "out", "--drop-method", "ga").err


@pytest.mark.parametrize(("protocol", "count"), [("holdout", 2), ("repeated", 3)])
def test_merged_shards_equal_one_run(cli, table_file, protocol, count):
    study = ["compare", table_file, "--methods", "ga(population=[4,6]),sd", "--protocol", protocol]
    study += ["--runs", 2, "--budget", 12, "--jobs", 1]
    parts = [f"part{number}" for number in range(1, count + 1)]
    for number, part in enumerate(parts, 1):
        assert cli(*study, "--shard", f"{number}/{count}", "--out", part).status == 0
    cli(*study, "--out", "one")
    one = metaopt.open_study("one")
    assert sum(len(metaopt.open_study(part).runs) for part in parts) == len(one.runs)
    before = {path: path.read_bytes() for part in parts for path in Path(part).iterdir()}
    for _ in range(2):
        assert cli("report", *parts[::-1], "--out", "all").status == 0
    assert before == {path: path.read_bytes() for part in parts for path in Path(part).iterdir()}
    assert_same(merged := metaopt.open_study("all"), one)
    assert (merged.settings, merged.datasets) == (one.settings, one.datasets)
    assert metaopt.run("all/study.toml", out="all").runs["seconds"].equals(merged.runs["seconds"])
    for out in ([], ["--out", "one"], ["--out", parts[0]]):
        assert cli("report", *parts, *out).status == 2


def test_stores_that_differ_are_not_merged_and_other_methods_and_data_are(table, tmp_path):
    def store(name, data=table, method="ga", **changes):
        settings = {"runs": 1, "budget": 5, "baselines": False, "jobs": 1} | changes
        metaopt.compare(
            data, {"it": method} if name == "b" else method, out=tmp_path / name, **settings
        )
        return tmp_path / name

    first = store("b")
    for name, changes in {
        "seed": {"seed": 1},
        "test_size": {"test_size": 0.3},
        "data": {"data": table[1:]},
        "budget": {"data": "synthetic", "budget": 6, "sample": 200},
    }.items():
        with pytest.raises(InputError, match=f"cannot be merged.*{name}"):
            metaopt.merge([first, store(name, **changes)], tmp_path / "all")
    metaopt.compare(table, {"it": "pso"}, runs=1, budget=5, baselines=False, out=tmp_path / "pso")
    with pytest.raises(InputError, match="settings of it"):
        metaopt.merge([first, tmp_path / "pso"], tmp_path / "all")
    assert not (tmp_path / "all").exists()
    functions = [store("x", "trap"), store("y", "trap", "pso"), store("z", "sphere")]
    runs = metaopt.merge(functions, tmp_path / "all").runs
    assert (runs["dataset"] + " " + runs["method"]).tolist() == ["trap ga", "trap pso", "sphere ga"]


@pytest.mark.parametrize("shard", ["0/2", "3/2", "half", "1/99"])
def test_a_shard_that_cannot_be_is_refused_before_anything_is_written(cli, shard):
    assert cli("compare", "trap", "--methods", "ga", "--shard", shard, "--out", "a").status == 2
    assert not Path("a").exists()


class Counted(metaopt.Problem):
    space = metaopt.Space(Mask(12))

    def __init__(self, interrupt_at=None):
        self.calls, self.interrupt_at = Counter(), interrupt_at

    def assess_one(self, mask):
        if self.calls.total() == self.interrupt_at:
            raise KeyboardInterrupt
        self.calls[mask.tobytes()] += 1
        return float(np.sin(mask @ np.arange(12)))

    def identity(self):
        return "counted"


@pytest.mark.parametrize("interrupt_at", [None, 0, 9])
def test_a_larger_budget_scores_only_what_is_new_and_equals_a_fresh_study(tmp_path, interrupt_at):
    def compare(problem, budget, out=tmp_path):
        methods = "ipso(population=6)"  # it paces itself by the budget
        return metaopt.compare(problem, methods, runs=1, budget=budget, baselines=False, out=out)

    small = compare(first := Counted(), 60)
    if interrupt_at is not None:
        with pytest.raises(KeyboardInterrupt):
            compare(Counted(interrupt_at), 5000)
        assert_same(compare(back := Counted(), 60), small)
        assert not back.calls
    larger, fresh = compare(second := Counted(), 120), compare(third := Counted(), 120, None)
    assert_same(larger, fresh)
    assert fresh.traces["fitness"][:60].tolist() != small.traces["fitness"].tolist()
    assert second.calls and not second.calls & first.calls
    assert interrupt_at or second.calls == third.calls - first.calls
    with pytest.raises(InputError, match="budget was 120, and is now 60"):
        compare(Counted(), 60)


def test_a_larger_budget_covers_filters_tuning_and_every_stored_method(table, tmp_path):
    settings = {"methods": "ipso,sd,sd+ga", "runs": 2, "jobs": 1}
    small = metaopt.compare(table, budget=5, out=tmp_path, **settings)
    for fewer, message in [({"methods": "ipso"}, "its methods are"), ({"runs": 1}, "2 runs")]:
        with pytest.raises(InputError, match=message):
            metaopt.compare(table, budget=40, out=tmp_path, **settings | fewer)
    larger = metaopt.compare(table, budget=40, out=tmp_path, **settings)
    assert_same(larger, metaopt.compare(table, budget=40, **settings))
    assert of(larger, "all-features") == of(small, "all-features")

    def tune(budget, out):  # its default population grows with the budget
        return metaopt.tune(table[:150], "tree", "ga", budget=budget, jobs=1, out=out)

    tune(7, tmp_path / "tuned")
    assert_same(tune(42, tmp_path / "tuned"), tune(42, None))


class Staged(Counted):
    space, stages = metaopt.Space(Real(0, 1)), 3

    def advance(self, x, stage, state):
        assert state == (stage or None)
        self.calls[float(x), stage] += 1
        return Evaluation(np.sin(40 * x * (stage + 1))), stage + 1


@pytest.mark.parametrize("kind", [Counted, Staged])
def test_one_search_takes_a_larger_budget_too(tmp_path, kind):
    first = metaopt.minimize(small := kind(), "ipso(population=9)", budget=13, out=tmp_path)
    larger = metaopt.minimize(again := kind(), "ipso(population=9)", budget=40, out=tmp_path)
    fresh = metaopt.minimize(whole := kind(), "ipso(population=9)", budget=40)
    assert [r[2:] for r in larger.records] == [r[2:] for r in fresh.records]
    assert again.calls.total() <= whole.calls.total() - first.distinct // 2
    assert kind is Staged or not again.calls & small.calls
    assert larger.records[8].seconds >= first.records[8].seconds


def test_a_larger_budget_does_not_reuse_the_scores_of_a_changed_function(tmp_path):
    weights = np.ones(3)
    problem = FunctionProblem(lambda x: x @ weights, Real(0, 1, size=3))
    calls = [
        lambda budget: metaopt.minimize(problem, "ga", budget=budget, out=tmp_path / "one"),
        lambda budget: metaopt.compare(problem, "ga", runs=1, budget=budget, out=tmp_path),
    ]
    for call in calls:
        call(5)
        weights += 1
        with pytest.raises(InputError, match="have changed"):
            call(9)


def test_a_sweep_is_its_grid_written_out(cli):
    Path("mine.py").write_text(SOLVER)
    sweep = "mine.py:Mine(rate=[0.1, 0.3], sizes=[1,2])"
    methods = f"{sweep},pso(transfer=[s1,v2],population=[4,5]),mine.py:Mine(sizes=[[1],[2,3]])"
    assert cli("compare", "trap", "--methods", methods, *SMALL, "--out", "out").status == 0
    study = metaopt.open_study("out")
    first, second, third = study.settings["sweeps"].values()
    assert study.settings["sweeps"][sweep] == first
    assert first == {f"mine.py:Mine(rate={r}, sizes=[1,2])": {"rate": r} for r in (0.1, 0.3)}
    assert second["pso(transfer=v2,population=4)"] == {"transfer": "v2", "population": 4}
    assert len(second) == 4 and list(third.values()) == [{"sizes": [1]}, {"sizes": [2, 3]}]
    written = metaopt.compare("trap", [*first, *second, *third], runs=2, budget=12, jobs=1)
    assert_same(study, written)
    assert "sweeps" not in written.settings

    grown = methods.replace("0.1, 0.3", "0.1, 0.2, 0.3")
    cli("compare", "trap", "--methods", grown, *SMALL, "--out", "out")
    assert_same(metaopt.open_study("out"), metaopt.compare("trap", grown, runs=2, budget=12))
    sweep = sweep.replace("0.1, 0.3", "0.1, 0.2, 0.3")
    assert cli("run", "out/study.toml", "--out", "out", "--drop-method", sweep).status == 0
    assert len(tomllib.loads(Path("out/study.toml").read_text())["methods"]) == 3
    assert list(metaopt.open_study("out").settings["sweeps"].values()) == [second, third]


@dataclass(frozen=True)
class Weighted(metaopt.Solver):
    weights: object = 1

    def search(self, run):
        yield run.sample(int(np.sum(self.weights)))


def test_objects_get_labels_from_their_settings(tmp_path):
    def labels(methods):
        study = metaopt.compare("trap", methods, runs=1, budget=9, baselines=False)
        return dict(zip(study.runs["method"], study.runs["evaluations"], strict=True))

    assert list(labels([GA(), GA(population=4), GA(elites=1)])) == [
        "GA",
        "GA(population=4)",
        "GA(elites=1)",
    ]
    assert labels([Weighted([2, [3, 4]])]) == {
        "Weighted(weights=2)": 2,
        "Weighted(weights=[3, 4])": 7,
    }
    assert list(labels({"ours": "ga(elites=[0,1])"})) == ["ours(elites=0)", "ours(elites=1)"]
    for methods, message in [([GA(), GA()], "Two methods"), ("ga(elites=[])", "no values")]:
        with pytest.raises(InputError, match=message):
            labels(methods)


@pytest.mark.parametrize("solver", ["ga", "spider-monkey", "annealing", "pymoo:ga"])
def test_patience_ends_a_search_after_that_many_whole_iterations_with_no_gain(solver):
    problem = FunctionProblem(lambda x: np.abs(x).sum().round(1), Real(-1, 1, size=4))
    whole = metaopt.minimize(problem, f"{solver}(population=6)", budget=400).trace
    best = whole.groupby("iteration")["best"].last()
    last = best.index[best == best.shift(3)][0]
    result = metaopt.minimize(problem, f"{solver}(population=6)", budget=400, patience=3)
    assert result.stopped_by == "patience"
    assert result.trace["fitness"].equals(whole["fitness"][whole["iteration"] <= last])


def test_a_growing_front_is_progress():
    problem = FunctionProblem(lambda x: (x[0], -x[0]), Real(0, 1, size=2), objectives=("a", "b"))
    assert metaopt.minimize(problem, "hh-archive", budget=300, patience=2).stopped_by == "budget"


def test_patience_in_every_interface(cli, table):
    X, y = np.random.default_rng(0).normal(size=(60, 25)), np.arange(60) % 2
    selector = metaopt.FeatureSelector("ga(population=4)", budget=9000, patience=2).fit(X, y)
    assert selector.result_.stopped_by == "patience"
    command = ["compare", "trap", "--methods", "ga", "--runs", 1, "--out", "out", "--json"]
    assert {run["stopped_by"] for run in cli(*command, "--patience", 2).json["runs"]} == {
        "patience"
    }
    assert "patience was 2" in cli(*command, "--patience", 3).err
    with pytest.raises(InputError, match="patience"):
        metaopt.Search(Mask(3), "ga", patience=0)


def test_progress_shows_the_best_and_changes_nothing(capsys):
    seen = []
    shown = metaopt.minimize(Counted(), "ga", budget=50, progress=True, callback=seen.append)
    assert f"50 evaluations: best {shown.fitness:.6g}" in capsys.readouterr().err
    assert seen and metaopt.minimize(Counted(), "ga", budget=50).fitness == shown.fitness
    assert capsys.readouterr() == ("", "")


def test_a_filter_that_spread_its_sizes_over_a_small_budget_runs_again(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 40))
    data, settings = (X, X[:, :9].sum(axis=1) > 0), {"runs": 1, "baselines": False, "jobs": 1}
    small = metaopt.compare(data, "sd", budget=39, out=tmp_path, **settings)
    larger = metaopt.compare(data, "sd", budget=50, out=tmp_path, **settings)
    assert small.runs["evaluations"][0] < 39 < larger.runs["evaluations"][0]


def test_a_library_outside_site_packages_counts_by_its_name(tmp_path, monkeypatch):
    (tmp_path / "targeted-1.0.dist-info").mkdir()
    (tmp_path / "targeted").mkdir()
    (tmp_path / "targeted" / "__init__.py").write_text("class Agent:\n    made = 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    agent = importlib.import_module("targeted").Agent
    before, agent.made = fingerprint(agent), 5
    assert fingerprint(agent) == before


def test_a_style_may_name_the_method_that_is_dropped(tmp_path):
    settings = {"runs": 1, "budget": 5, "style": {"labels": {"pso": "PSO"}}, "out": tmp_path}
    metaopt.compare("trap", "ga,pso,deap:ga", **settings)
    study = metaopt.compare("trap", "ga,pso", drop_method="pso,ga", **settings)
    assert study.runs["method"].tolist() == ["deap:ga", "random"]


@pytest.mark.parametrize("label", ["ga", "GA"])
def test_a_repeated_drop_leaves_the_variants_of_the_method(tmp_path, label):
    settings = {"runs": 1, "budget": 5, "baselines": False, "out": tmp_path}
    variant = {"ga(population=4)" if label == "ga" else "four": "ga(population=4)"}
    metaopt.compare("trap", {label: "ga"} | variant, **settings)
    for _ in range(2):
        runs = metaopt.compare("trap", variant, drop_method="ga", **settings).runs
        assert runs["method"].tolist() == list(variant)


def test_the_reference_and_the_style_may_name_a_stored_method(tmp_path):
    settings = {"runs": 1, "budget": 5, "out": tmp_path}
    metaopt.compare("trap", "ga,gwo", **settings)
    study = metaopt.compare("trap", "pso", reference="gwo", **settings)
    assert metaopt.report.verdicts(study)[0].startswith("gwo ")
    study = metaopt.compare("trap", "pso", style={"methods": ["gwo", "pso"]}, **settings)
    assert study.shown().runs["method"].tolist() == ["gwo", "pso"]
    with pytest.raises(InputError, match="Unknown reference"):
        metaopt.compare("trap", "pso", reference="gwo", drop_method="gwo", **settings)
    assert "gwo" in set(metaopt.open_study(tmp_path).runs["method"])


def test_merging_again_renews_the_study_file_but_not_the_users_own(tmp_path):
    shards, file = [tmp_path / "1", tmp_path / "2"], tmp_path / "all" / "study.toml"
    for budget in (5, 8):
        for out in shards:
            metaopt.compare("trap", "ga", runs=2, budget=budget, shard=f"{out.name}/2", out=out)
        metaopt.merge(shards, file.parent)
        assert tomllib.loads(file.read_text())["budget"] == budget
    file.write_text("runs = 2")
    metaopt.merge(shards, file.parent)
    assert file.read_text() == "runs = 2"


def test_a_file_beside_a_function_is_a_data_set_and_a_refusal_names_it(table_file):
    settings = {"runs": 1, "budget": 3, "baselines": False, "jobs": 1}
    study = metaopt.compare(["trap", table_file], "ga", **settings)
    assert list(study.datasets) == ["trap", Path(table_file).name]
    with pytest.raises(InputError, match="'tarp'"):
        metaopt.compare(["trap", "tarp"], "ga", **settings)
    with pytest.raises(InputError, match=f"^{Path(table_file).name}: .*absent"):
        metaopt.compare(["trap", table_file], "ga", require="absent", **settings)


def test_the_first_study_of_a_process_leaves_the_global_generators_alone():
    script = (
        "import random, numpy as np; random.seed(1); np.random.seed(1); import metaopt;"
        "metaopt.compare('trap', 'ga', runs=1, budget=5, jobs=1, progress=True);"
        "assert random.random() == random.Random(1).random();"
        "assert np.random.rand() == np.random.RandomState(1).rand()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_report_takes_a_solvers_name_for_its_one_method(tmp_path):
    methods = {"Theirs": "pso", "ga(population=4)": "ga(population=4)", "a": "gwo", "b": "gwo"}
    metaopt.compare("trap", methods, runs=1, budget=5, out=tmp_path)
    assert redraw(tmp_path, ours="GA")[0].style["ours"] == "ga(population=4)"
    assert redraw(tmp_path, reference="pso")[0].settings["reference"] == "Theirs"
    with pytest.raises(InputError, match="'gwo'"):
        redraw(tmp_path, ours="gwo")


def test_merging_keeps_the_baselines_of_any_store_and_needs_a_store(tmp_path):
    for name, baselines in [("ga", False), ("pso", True)]:
        metaopt.compare("trap", name, runs=1, budget=5, baselines=baselines, out=tmp_path / name)
    merged = metaopt.merge([tmp_path / "ga", tmp_path / "pso"], tmp_path / "all")
    assert merged.settings["added_baselines"] == ["random"]
    assert len(metaopt.merge(str(tmp_path / "ga"), tmp_path / "one").runs) == 1
    with pytest.raises(InputError, match="folders to merge"):
        metaopt.merge([], tmp_path / "none")


def test_the_default_budget_of_one_search_can_be_raised(tmp_path):
    first = metaopt.minimize(Counted(), "random", out=tmp_path)
    for budget in (first.evaluations, first.evaluations + 1):
        result = metaopt.minimize(Counted(), "random", budget=budget, out=tmp_path)
        assert result.evaluations == budget


def test_only_a_comparison_sweeps_and_there_each_method_has_its_frontier(table):
    sweep, settings = "ga(population=[4,6])", {"budget": 6, "runs": 1, "jobs": 1}
    with pytest.raises(InputError, match="is several methods"):
        metaopt.tune(table, "tree", sweep, **settings)
    study = metaopt.compare(table, sweep, tolerance=1, final_pick=True, **settings)
    assert study.runs["frontier"][:2].notna().all()
    with pytest.raises(InputError, match="Did you mean 'table'"):
        study.recommended("tabel")


def test_the_advice_to_redo_keeps_the_methods_that_were_named(tmp_path):
    file = tmp_path / "mine.py"
    methods = {"a": f"{file}:Mine", "b": f"{file}:Mine(rate=0.2)"}
    settings = {"runs": 1, "budget": 5, "jobs": 1, "out": tmp_path / "out"}
    file.write_text(SOLVER)
    metaopt.compare("trap", methods, **settings)
    file.write_text(SOLVER.replace("< self.rate", "> self.rate"))
    with pytest.raises(InputError, match="--redo a,b"):
        metaopt.compare("trap", methods, redo="a", **settings)
