"""`auto` against TPE on tuning, and its own time. `auto.py` has the long benchmark on masks."""

import argparse

import numpy as np

import metaopt
from experiments.benchmarks.harness import Table, data_file, timed
from metaopt.data import sample
from metaopt.problems import FeatureSelection, Tuning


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
    whole = timed(metaopt.minimize, problem, "auto").wall
    fitness = sum(each.wall for each in spent)
    table.speedup("own time, rankings included, to fitness time", whole - fitness, fitness, 4, "s")


def tuning(table: Table, name: str, detector: str, rows: int, seeds: int) -> None:
    data = sample(metaopt.load(data_file(name)), rows, 0)
    problem = Tuning(data.X, data.y, detector)
    ours, tpe = (
        1000
        * np.median(
            [
                metaopt.minimize(problem, solver, budget=50, seed=seed, jobs=2).fitness
                for seed in range(seeds)
            ]
        )
        for solver in ("auto(population=8)", "optuna:tpe")
    )
    table.speedup(f"{detector} on {name}, median fitness x 1000 at 50", ours, tpe, 1, "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["time", "svm", "cnn"])
    parts, table = parser.parse_args().parts, Table("auto")
    if "time" in parts:
        own_time(table)
    if "svm" in parts:
        for name in ("nsl-kdd", "unsw-nb15", "cic-ids-2017"):
            tuning(table, name, "svm", 1500, 9)
    if "cnn" in parts:
        tuning(table, "nsl-kdd", "cnn", 3000, 5)
