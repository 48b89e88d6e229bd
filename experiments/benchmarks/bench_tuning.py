"""The CNN search beside a plain one, and beside Optuna's TPE with its Hyperband pruner.

All three search the paper's five genes on the same split of a sample of NSL-KDD. Each peer tries
`--candidates` networks. metaopt's search then runs until it has tried as many and has matched
both peers' best validation errors, or until it has used the plain search's whole time. Its clock
includes starting its worker processes; the peers' clocks start with torch already imported.
"""

import argparse
import math
import time
import warnings
from statistics import median
from typing import Any, NamedTuple

import optuna
import torch

from experiments.benchmarks.harness import Table, data_file, timed
from experiments.benchmarks.plain_cnn import PlainCNN
from metaopt.core import FunctionProblem, Search, minimize
from metaopt.data import load
from metaopt.problems import Tuning

# Equal errors can differ in their last bits when they are computed in two ways.
_SAME = 1e-9


class Point(NamedTuple):
    """A search's best validation error after some seconds."""

    seconds: float
    error: float


def plain_search(peer: PlainCNN, solver: str, candidates: int) -> Point:
    problem = FunctionProblem(lambda genes: next(peer.errors(genes, False)), peer.problem.space)
    run = timed(minimize, problem, solver, budget=candidates, seed=peer.problem.seed)
    return Point(run.wall, run.value.fitness)


def optuna_search(peer: PlainCNN, candidates: int) -> Point:
    def objective(trial: optuna.Trial) -> float:
        genes: dict[str, Any] = {"conv_layers": trial.suggest_int("conv_layers", 1, 4)}
        genes["pool_layers"] = trial.suggest_int("pool_layers", 0, 4)
        genes["pooling"] = trial.suggest_categorical("pooling", ["max", "average"])
        genes["dense_layers"] = trial.suggest_int("dense_layers", 1, 3)
        genes["kernel_size"] = trial.suggest_int("kernel_size", 2, 7)
        for epoch, error in enumerate(peer.errors(genes, True), 1):
            trial.report(error, epoch)
            if epoch < epochs and trial.should_prune():
                raise optuna.TrialPruned
        return error

    epochs = peer.problem.while_searching["epochs"]
    study = optuna.create_study(
        study_name="cnn",
        sampler=optuna.samplers.TPESampler(seed=peer.problem.seed),
        pruner=optuna.pruners.HyperbandPruner(min_resource=1, max_resource=epochs),
    )
    return Point(timed(study.optimize, objective, n_trials=candidates).wall, study.best_value)


def our_search(
    problem: Tuning, options: argparse.Namespace, target: float, limit: float
) -> tuple[Point, list[Point]]:
    """Where it stood after the peers' number of candidates, and after each batch."""
    started, curve, level = time.perf_counter(), [], []

    def watch(search: Search) -> None:
        curve.append(Point(time.perf_counter() - started, search.best_fitness))
        if len(search.records) >= options.candidates:
            level.append(curve[-1])
            if search.best_fitness <= target + _SAME or curve[-1].seconds > limit:
                search.stop()

    budget, seed = 10 * options.candidates, problem.seed
    minimize(problem, options.solver, budget=budget, seed=seed, jobs=options.jobs, callback=watch)
    return (level or curve)[0 if level else -1], curve


def seconds_to(curve: list[Point], error: float) -> float:
    return next((point.seconds for point in curve if point.error <= error + _SAME), math.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--candidates", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--solver", default="hhfa(population=10)")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.filterwarnings("ignore", "Using padding='same'")
    torch.set_num_threads(options.jobs)

    data, runs = load(data_file("nsl-kdd")), []
    for seed in range(options.seeds):
        problem = Tuning(data.X, data.y, size_weight=0, max_rows=options.rows, seed=seed)
        peer = PlainCNN(problem)
        plain = plain_search(peer, options.solver, options.candidates)
        tpe = optuna_search(peer, options.candidates)
        ours, curve = our_search(problem, options, min(plain.error, tpe.error), plain.seconds)
        runs.append((plain, tpe, ours, curve))
        standings = {"plain": plain, "Optuna": tpe, "metaopt": ours}
        print(
            f"seed {seed}:",
            *(f"{name} {p.error:.2%} in {p.seconds:.1f} s;" for name, p in standings.items()),
            f"matched plain at {seconds_to(curve, plain.error):.1f} s",
            f"and Optuna at {seconds_to(curve, tpe.error):.1f} s",
            flush=True,
        )

    table = Table(
        f"CNN search, {options.rows:,} rows of NSL-KDD, {options.candidates} candidates, "
        f"{options.jobs} cores, median of {options.seeds} seeds"
    )
    for index, (name, target) in enumerate([("the plain search", 4), ("TPE with Hyperband", 1)]):
        theirs = median(run[index].seconds for run in runs)
        matched = median(seconds_to(run[3], run[index].error) for run in runs)
        table.speedup(f"to the best score of {name}", matched, theirs, target, "s")
        same_budget = median(run[2].seconds for run in runs)
        table.speedup(f"as many candidates as {name}", same_budget, theirs, unit="s")


if __name__ == "__main__":
    main()
