"""One data set of a study: its rows, its splits, and the methods and detectors to run on it."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import metaopt.data as datasets
from metaopt.core import InputError, Problem, parse_spec
from metaopt.core.registry import configure
from metaopt.data import Dataset, Split
from metaopt.data.audit import audit
from metaopt.methods import Method, make_method, name_methods
from metaopt.problems.benchmarks import BENCHMARKS, benchmark_problem
from metaopt.study.config import DataConfig, Settings
from metaopt.study.costs import read_costs
from metaopt.study.plain import plain
from metaopt.study.refitting import name_detectors

log = logging.getLogger("metaopt")

SOLVERS = ("ga", "ics-fso", "hhfa", "ipso", "random")
FILTERS = ("rank-fusion", "vote-fusion", "all-features")
_READING = (
    "label",
    "benign",
    "task",
    "keep",
    "drop",
    "categorical",
    "separator",
    "decimal",
    "encoding",
)


def load_data(config: DataConfig, **options: Any) -> tuple[Dataset, Dataset | None]:
    """The data and its given test rows, if it has any."""
    given = config.model_dump(include={*_READING}, exclude_defaults=True)
    files = {key: getattr(config, key) for key in ("benign_data", "attack_data")}
    options |= given | {key: value for key, value in files.items() if value}
    data, test = datasets.load_pair(config.source, config.test, **options)
    if config.sample:
        data = datasets.sample(data, config.sample, config.seed)
    return data, test


class Case:
    """Checks the names in its settings, then loads its data."""

    def __init__(self, config: DataConfig) -> None:
        self.problem = _ready_problem(config)
        self.kind = "function" if self.problem else "tuning" if config.tune else "features"
        self.config = config = self._with_defaults(config)
        self.methods = self._methods()
        self.detectors = {} if self.problem else name_detectors(config)
        if self.problem:
            named = config.source if isinstance(config.source, str) else None
            self.name = config.name or named or type(self.problem).__name__
        else:
            self.data, self.test = load_data(config)
            self.name = config.name or self.data.name
            if self.test is not None and (config.protocol, config.split) != (
                "holdout",
                "stratified",
            ):
                raise InputError(
                    f"{self.name} has a given test file, so it takes no other split or protocol. "
                    "Name the training file alone to split that."
                )

    def splits(self, runs: int) -> Iterator[tuple[int, Split | None, range]]:
        """Each split's number, its rows, and the seeds that run on it."""
        config = self.config
        seeds = range(config.seed, config.seed + runs)
        if self.problem or config.protocol == "holdout":
            yield 0, None if self.problem else next(self._all_splits()), seeds
        else:
            for number, split in enumerate(islice(self._all_splits(), runs)):
                yield number, split, seeds[number : number + 1]

    def identity(self) -> dict[str, Any]:
        """All that decides this case's numbers, apart from which methods and detectors run."""
        keys = Settings.model_fields.keys() - {"methods", "detectors", "baselines"}
        settings = {key: plain(getattr(self.config, key)) for key in sorted(keys)}
        if self.problem:
            return settings | {"problem": self.problem.identity()}
        test = None if self.test is None else self.test.fingerprint()
        return settings | {"data": self.data.fingerprint(), "test data": test}

    def facts(self, split: Split | None) -> dict[str, Any]:
        """What a report says about the data. Serious findings are logged too."""
        if split is None:
            return {"features": [], "optimum": plain(getattr(self.problem, "optimum", None))}
        data = self.data
        findings = audit(data, self.test).to_dict()["findings"]
        test_notes = () if self.test is None else (f"Test data: {n}" for n in self.test.notes)
        facts = {
            "rows": len(data),
            "train_rows": len(split.train),
            "test_rows": len(split.test),
            "features": list(data.X.columns),
            "classes": data.class_counts(),
            "has_benign": data.has_benign,
            "synthetic": data.synthetic,
            "planted": data.planted,
            "set_aside": data.set_aside,
            "notes": [*data.notes, *test_notes, *split.notes],
            "findings": findings,
            "citation": data.citation,
        }
        for finding in findings:
            if finding["serious"]:
                log.warning("%s: %s", self.name, finding["text"])
        return facts

    def _all_splits(self) -> Iterator[Split]:
        config = self.config
        if self.test is not None:
            yield datasets.given(self.data, self.test, duplicates=config.duplicates)
            return
        for seed in range(config.seed, 2**32):
            rule: dict[str, Any] = {
                "seed": seed,
                "by": config.split,
                "duplicates": config.duplicates,
            }
            if config.protocol == "nested":
                yield from datasets.outer_folds(self.data, config.outer_folds, **rule)
            else:
                yield datasets.holdout(self.data, test_size=config.test_size, **rule)

    def _with_defaults(self, config: DataConfig) -> DataConfig:
        update: dict[str, Any] = {}
        if not (config.budget or config.iterations or config.timeout):
            update["budget"] = config.tune_budget if config.tune else 1500
        if config.tune and not config.population:
            update["population"] = small_population(update.get("budget", config.budget))
        if isinstance(config.costs, str | Path):
            update["costs"] = read_costs(config.costs)
        return config.model_copy(update=update)

    def _methods(self) -> dict[str, Method]:
        config = self.config
        baseline = {"features": ["all-features"], "tuning": ["untuned"], "function": []}[self.kind]
        named = name_methods(config.methods or [*SOLVERS, *FILTERS * (self.kind == "features")])
        if config.baselines:
            named |= {name: name for name in ["random", *baseline] if name not in named}
        defaults = {"population": config.population} if config.population else {}
        methods = {label: make_method(spec, **defaults) for label, spec in named.items()}
        for label, method in methods.items():
            if method.needs not in (None, self.kind):
                job = {"features": "chooses features", "tuning": "tunes a detector"}
                raise InputError(f"{label} {job[method.needs or '']}, which this study does not.")
        return methods


def small_population(budget: int | None) -> int:
    """A population that leaves about six iterations, for slow problems with small budgets."""
    return min(max((budget or 50) // 6, 6), 30)


def _ready_problem(config: DataConfig) -> Problem | None:
    """The source, if it is a problem or names a test function."""
    source = config.source
    if isinstance(source, Problem):
        return source
    named = isinstance(source, str) and source.partition("(")[0] in BENCHMARKS
    if not named or Path(source).exists():
        return None
    name, settings = parse_spec(source)
    return configure(benchmark_problem, name, settings, {"name": name})
