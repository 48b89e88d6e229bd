"""Each detector's test figures at its defaults, on a stratified random split.

The default is NSL-KDD's 20% training file; `--full` takes all 125,973 rows. A random split has no
unseen attack types, so these figures say nothing about KDDTest+.
"""

import argparse

from experiments.benchmarks.harness import Table, data_file, timed
from metaopt.data import Split, holdout, load
from metaopt.detectors import DETECTORS, Detector

# The most test error, in percent.
TARGETS = {"dnn": 1, "cnn-1d": 1, "cnn": 5, "bnm-tgan": 5, "gan": 5, "elman": 5, "anfis": 5}
PUBLISHED_RECALL = 82.1


def fitted(name: str, split: Split) -> tuple[Detector, float]:
    run = timed(Detector(name).fit, split.train.X, split.train.y)
    return run.value, run.cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--detectors", nargs="+", choices=DETECTORS, default=list(TARGETS))
    options = parser.parse_args()

    file = "nsl-kdd" if options.full else "nsl-kdd/KDDTrain+_20Percent.txt.gz"
    split = holdout(load(data_file(file)))
    table = Table(f"NSL-KDD, {len(split.train):,} training and {len(split.test):,} test rows")
    for name in options.detectors:
        detector, seconds = fitted(name, split)
        error = 100 * (1 - detector.score(split.test.X, split.test.y))
        work = f"{name}: test error (fitted in {seconds:.0f} CPU s)"
        table.at_most(work, error, TARGETS.get(name, 5), "%")

    split = holdout(load(data_file("cic-ids-2017/Thursday-WebAttacks.sample-10180.csv.gz")))
    table = Table(f"CIC-IDS-2017, Thursday sample, {len(split.test):,} test rows")
    attack = split.test.y > 0
    for name in (name for name in options.detectors if name.startswith("cnn")):
        alarms = fitted(name, split)[0].predict(split.test.X) > 0
        missed = 100 * (1 - alarms[attack].mean())
        table.at_most(f"{name}: attacks missed", missed, 100 - PUBLISHED_RECALL, "%")
        table.at_most(f"{name}: false alarms", 100 * alarms[~attack].mean(), 1, "%")


if __name__ == "__main__":
    main()
