"""Times the reading, the merging and the report of a study of 3.6 million evaluations.

A quarter of it: `python -m experiments.benchmarks.bench_report --datasets 2`.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import metaopt
from experiments.benchmarks.harness import timed
from metaopt.api import prepare
from metaopt.data import synthetic_traffic
from metaopt.study.running.executors import Local
from metaopt.study.running.runner import Runner
from metaopt.study.storage.merging import merge_stores
from metaopt.study.storage.resume import resume
from metaopt.study.storage.store import Store

SOLVERS, RUNS, BUDGET = 10, 30, 1500


def write_store(folder: Path, datasets: int) -> None:
    """One run of each method is searched, on synthetic rows. The other seeds store copies."""
    methods = {f"solver-{n}": f"ga(population={20 + n})" for n in range(SOLVERS)}
    data = [{"source": synthetic_traffic(300, seed=n), "name": f"set {n}"} for n in range(datasets)]
    study = {"data": data, "methods": methods, "budget": BUDGET, "runs": 1, "baselines": False}
    with Store(folder) as store:
        resume(store, study, jobs := prepare(study), None)
        Runner(jobs, store, Local(1)).run()
        copy_runs(store, RUNS)


def copy_runs(store: Store, runs: int) -> None:
    """Fill the further seeds of each search with another search's run, so that seeds differ."""
    outcomes, tests = store.records(), store.tests()
    searches = [key for key, outcome in outcomes.items() if outcome.kind == "search"]
    records = {key: store.journal(key).recorded() for key in outcomes}
    for key in outcomes:
        peers = [each for each in searches if each.dataset == key.dataset]
        for seed in range(1, runs):
            copy = key._replace(seed=seed)
            source = peers[(peers.index(key) + seed % 4) % len(peers)] if key in peers else key
            store.journal(copy).append(records[source])
            store.set_record(copy, outcomes[source])
            for detector, figures in tests[source].items():
                store.set_test(copy, detector, figures)


def report(folder: Path, *options: str) -> None:
    command = [sys.executable, "-m", "metaopt", "report", folder, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=8)
    datasets = parser.parse_args().datasets
    print(
        f"\nSeconds for {SOLVERS} solvers x {RUNS} runs x {BUDGET:,} candidates x {datasets} tables"
    )
    with tempfile.TemporaryDirectory() as top:
        write_store(folder := Path(top, "study"), datasets)
        for work, (function, *arguments) in {
            "open_study": (metaopt.open_study, folder),
            "merging into a new store": (merge_stores, [folder], Path(top, "merged")),
            "metaopt report --jobs 1": (report, folder, "--jobs", "1"),
            "metaopt report": (report, folder),
            "metaopt report --ours": (report, folder, "--ours", "solver-0"),
        }.items():
            print(f"  {work:<30}{timed(function, *arguments).wall:7.2f}", flush=True)
        print(f"  The page has {(folder / 'report.html').stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
