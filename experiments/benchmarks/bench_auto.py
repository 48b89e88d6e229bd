"""`auto`'s own time, test functions, and tuning against TPE. `auto.py` benchmarks selection."""

import argparse
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

import metaopt
from experiments.benchmarks.harness import DATASETS, Table, data_file, timed
from metaopt.core.solver import TUNING_BUDGET, small_population
from metaopt.data import sample
from metaopt.problems import FeatureSelection, Tuning
from metaopt.problems.benchmarks import benchmark_problem

# `auto` as `tune` runs it, and TPE as Optuna runs it, learning from each trial before the next.
TUNERS = f"auto(population={small_population(TUNING_BUDGET)})", "optuna:tpe(batch=1)"


def own_time(table: Table) -> None:
    data = metaopt.load(data_file("nsl-kdd"))
    problem = FeatureSelection(data.X, data.y)
    metaopt.minimize(problem.fresh(), "auto", budget=30, seed=99)  # loads the kernels
    problem, spent = problem.fresh(), []
    assess = problem.assess

    def timed_assess(*arguments: object) -> object:
        spent.append(timed(assess, *arguments))
        return spent[-1].value

    problem.assess = timed_assess
    whole = timed(metaopt.minimize, problem, "auto").cpu
    fitness = sum(each.cpu for each in spent)
    table.speedup("own time, rankings included, to fitness time", whole - fitness, fitness, 4, "s")


def plain(table: Table, name: str, dim: int, seeds: int) -> None:
    problem = benchmark_problem(name, dim=dim)
    ours, *others = (
        np.median([metaopt.minimize(problem, s, budget=300, seed=k).fitness for k in range(seeds)])
        for s in ("auto", "auto(surrogate=off)", "ga")
    )
    for peer, fitness in zip(("no surrogate", "ga"), others, strict=True):
        table.speedup(f"{name} in {dim}, median at 300, against {peer}", ours, fitness, None, "")


def tuning(table: Table, name: str, detector: str, rows: int, seeds: int) -> None:
    data = sample(metaopt.load(data_file(name)), rows, 0)
    problem = Tuning(data.X, data.y, detector)
    advance, trained = problem.advance, {}

    def advance_once(candidate: Any, stage: int, state: Any) -> Any:
        """Training is deterministic, so the runs share it."""
        if (key := (repr(candidate), stage)) not in trained:
            trained[key] = advance(candidate, stage, state)
        return trained[key]

    problem.advance = advance_once
    ours, tpe = (
        [
            1000 * metaopt.minimize(problem, solver, budget=TUNING_BUDGET, seed=seed).fitness
            for seed in range(seeds)
        ]
        for solver in TUNERS
    )
    work = f"{detector} on {name}, fitness x 1000"
    table.speedup(f"{work}, median", np.median(ours), np.median(tpe), 1, "")
    table.speedup(f"{work}, mean", np.mean(ours), np.mean(tpe), None, "")
    print(f"    worse than TPE: p = {mannwhitneyu(ours, tpe, alternative='greater').pvalue:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["time", "plain", "svm", "cnn"])
    parser.add_argument("--seeds", type=int, default=15)
    options, table = parser.parse_args(), Table("auto")
    if "time" in options.parts:
        own_time(table)
    if "plain" in options.parts:
        plain(table, "planted-mask", 200, options.seeds)
        plain(table, "sphere", 10, options.seeds)
    if "svm" in options.parts:
        for name in DATASETS:
            tuning(table, name, "svm", 1500, options.seeds)
    if "cnn" in options.parts:
        tuning(table, "nsl-kdd", "cnn", 3000, options.seeds)
