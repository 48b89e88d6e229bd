"""The problems on which `auto` is measured. The held-out ones played no part in its design."""

from collections.abc import Callable
from typing import NamedTuple

from sklearn import datasets

import metaopt
from experiments.benchmarks.harness import data_file
from metaopt.data import Dataset, Split, holdout, sample, synthetic_traffic
from metaopt.problems import FeatureSelection


class Entry(NamedTuple):
    load: Callable[[], Dataset]
    model: str
    rows: int
    """The most training rows. Up to 10,000 others are the sealed test rows."""
    held_out: bool = False


def _file(name: str) -> Callable[[], Dataset]:
    return lambda: metaopt.load(data_file(name))


def _shipped(loader: Callable[..., tuple]) -> Callable[[], Dataset]:
    return lambda: metaopt.load(loader(return_X_y=True))


def _planted(features: int, informative: int) -> Callable[[], Dataset]:
    settings = {"n_informative": informative, "n_redundant": 3, "class_sep": 1.5, "random_state": 0}
    return lambda: metaopt.load(datasets.make_classification(5000, features, **settings))


PROBLEMS = {
    "nsl-kdd tree": Entry(_file("nsl-kdd"), "tree", 3000),
    "unsw-nb15 tree": Entry(_file("unsw-nb15"), "tree", 1500),
    "cic-all-days knn": Entry(_file("cic-ids-2017"), "knn", 1000),
    "digits knn": Entry(_shipped(datasets.load_digits), "knn", 600),
    "breast-cancer tree": Entry(_shipped(datasets.load_breast_cancer), "tree", 400),
    "synthetic-traffic-200 tree": Entry(lambda: synthetic_traffic(features=200), "tree", 1000),
    "synthetic-20 tree": Entry(_planted(20, 6), "tree", 600),
    "synthetic-300 knn": Entry(_planted(300, 10), "knn", 450),
    "cic-thursday tree": Entry(
        _file("cic-ids-2017/Thursday-WebAttacks.sample-10180.csv.gz"), "tree", 2000, True
    ),
    "unsw-nb15 knn": Entry(_file("unsw-nb15"), "knn", 1000, True),
    "digits tree": Entry(_shipped(datasets.load_digits), "tree", 600, True),
    "synthetic-2000 tree": Entry(_planted(2000, 10), "tree", 300, True),
}


def build(name: str) -> tuple[FeatureSelection, Split]:
    """The problem, and its training and test rows."""
    entry = PROBLEMS[name]
    data = entry.load()
    split = holdout(data, test_size=0.5 if len(data) > 2 * entry.rows else 0.3)
    split = Split(sample(split.train, entry.rows, 0), sample(split.test, 10_000, 0))
    return FeatureSelection(split.train.X, split.train.y, entry.model), split
