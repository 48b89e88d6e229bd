"""The tree on very tall and very wide synthetic tables, and the time that it takes to compile.

Each case runs in a process of its own, whose peak memory includes the table. Needs Linux or macOS.
"""

import json
import os
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np

import metaopt
from metaopt.problems import FeatureSelection


def synthetic(rows, width):
    """Normal float32 columns, of which six decide the label; 1% of the labels are flipped."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, width), np.float32)
    attack = (X[:, 0] + X[:, 1] * X[:, 2] > 1.5) | ((X[:, 3] > 1) & (X[:, 4] < X[:, 5]))
    return X, (attack ^ (rng.random(rows) < 0.01)).astype(int)


def case(rows, width):
    """Sets up, scores half-full masks that hold the six, then searches. Returns the figures."""
    problem = FeatureSelection(*synthetic(rows, width))
    setup = os.times().user
    problem.fresh()
    masks = np.random.default_rng(1).random((2, width)) < 0.5
    masks[:, :6] = True
    started = os.times()
    problem.fresh().evaluate(masks)
    ended = os.times()
    metaopt.minimize(problem, "ga", budget=2, jobs=2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "setup": started.user - setup,
        "evaluation": (ended.user + ended.system - started.user - started.system) / len(masks),
        "gigabytes": peak * (1 if sys.platform == "darwin" else 1024) / 1e9,
    }


def main():
    from experiments.benchmarks.harness import Table, run_script

    def run(rows, width):
        return run_script(sys.executable, Path(__file__), rows, width)

    table = Table("Scale, on synthetic tables")
    short, tall, wide = run(280_000, 78), run(2_800_000, 78), run(5_000, 10_000)
    table.at_most("peak memory, 2,800,000 x 78", tall["gigabytes"], 4, "GB")
    table.at_most("peak memory, 5,000 x 10,000", wide["gigabytes"], 4, "GB")
    work = f"an evaluation, 280,000 to 2.8M rows ({tall['evaluation']:.3g} s)"
    table.at_most(work, tall["evaluation"] / short["evaluation"], 13, "fold")
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        table.at_most("compiling the default model", run(1000, 10)["setup"], 30, "s")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(case(*map(int, sys.argv[1:]))))
    else:
        main()
