"""Expands settings into a flat list of jobs. Nothing here reads data or runs anything."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Annotated as A
from typing import Any, Required, TypedDict

from annotated_types import Ge, Lt

from metaopt.core import InputError, unknown
from metaopt.core.identity import plain
from metaopt.core.solver import TUNING_BUDGET
from metaopt.detectors.catalogue import build_model, identity_of_spec, pinned, short_name
from metaopt.methods import Method, make_method
from metaopt.study.results import RunKey
from metaopt.study.settings.checking import checked
from metaopt.study.settings.groups import (
    Count,
    Folds,
    Names,
    S,
    StudyTable,
    declared,
    with_defaults,
)
from metaopt.study.settings.sweeps import Sweeps, expanded
from metaopt.study.setups.base import KINDS, Setup
from metaopt.study.setups.tuning import TuningSetup


class MethodTable(TypedDict, total=False):
    """A method with settings of its own"""

    method: Required[A[Any, S(None, "The method.")]]
    final_pick: A[bool, S(None, "Its own choice of a final pick.")]
    model: A[Any, S(None, "Its own model.")]
    metric: A[Any, S(None, "Its own metric.")]
    size_weight: A[float, Ge(0), Lt(1), S(None, "Its own size weight.")]
    folds: A[Folds, S(None, "Its own inner folds.")]
    max_features: A[Count, S(None, "Its own limit on the features.")]
    n_features: A[Count, S(None, "Its own exact number of features.")]


class DetectorTable(TypedDict, total=False):
    """A detector with settings of its own"""

    detector: Required[A[Any, S(None, "The detector.")]]
    after: A[Names, S([], "The methods whose subsets it tests (all).")]
    runs: A[Count | None, S(None, "In how many of the runs it is refitted (all).")]
    rows: A[A[int, Ge(10)] | None, S(None, "Refit on this many stratified training rows.")]
    tune: A[str | None, S(None, "The solver, or halving, that tunes it before each refit.")]
    space: A[str | None, S(None, "The tuning's built-in space.")]
    fitness: A[str | None, S(None, "A paper's fitness for the tuning.")]
    budget: A[Count, S(TUNING_BUDGET, "The tuning's budget.")]
    population: A[Count | None, S(None, "The tuning's population.")]
    tune_rows: A[Count, S(20_000, "The most rows that the tuning trains on.")]
    while_searching: A[dict[str, Any], S({}, "Detector settings during the tuning only.")]


_OF_TUNING = ("space", "fitness", "budget", "population", "tune_rows")


@dataclass(frozen=True, eq=False)
class Refit:
    """A detector to fit on what a method chose, and to measure on the test rows.

    Attributes
    ----------
    place : int
        Its position among the study's detectors.
    tuning : Job, optional
        The search that first tunes it on the chosen columns.
    """

    place: int
    label: str
    table: DetectorTable
    identity: Any
    tuning: "Job | None" = None


@dataclass(frozen=True, eq=False)
class Job:
    """One run: a method with a seed on one split of one setup, and the refits that follow it.

    Attributes
    ----------
    spec : what the user named or passed for the method
    overrides : dict
        The settings of the setup that this method replaces.
    first_seed : int
        The first seed on this split. A method that draws nothing runs with that seed alone.
    saves : bool
        Whether its first detector is saved, if it is the best of the jobs that say so.
    sets_threshold : bool
        Whether a two-class detector's alarm threshold is set for the metric.
    may_fail : bool
        Whether the study goes on without it when its solver fails.
    timed : bool
        Whether its processor time is recorded, by which a paper's claims of speed are judged.
    """

    setup: Setup
    label: str
    method: Method
    spec: Any = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    split: int = 0
    first_seed: int = 0
    refits: tuple[Refit, ...] = ()
    saves: bool = False
    sets_threshold: bool = False
    may_fail: bool = True
    timed: bool = False

    @property
    def key(self) -> RunKey:
        return RunKey(self.setup.name, self.label, self.seed)

    @property
    def has_own_fitness(self) -> bool:
        return bool(self.overrides.keys() - {"max_features", "n_features"})

    def method_identity(self) -> str:
        own = f" {plain(dict(self.overrides))}" if self.overrides else ""
        return self.method.identity() + own


def plan(study: StudyTable, setups: list[Setup], without: Collection[str] = ()) -> list[Job]:
    """The jobs of a study, by setup, then by seed, then by method, `without` some methods."""
    settings = with_defaults(StudyTable, study)
    compares = settings["command"] == "compare"
    jobs = [job for setup in setups for job in _jobs(setup, settings["runs"], compares, without)]
    return [replace(job, timed=True) for job in jobs] if settings["paper"] else jobs


def _jobs(setup: Setup, runs: int, compares: bool, without: Collection[str]) -> Iterator[Job]:
    specs = method_specs(setup)
    if not compares and (sweeps := sweeps_of([setup])):
        raise InputError(f"The sweep {min(sweeps)} is several methods. Use compare, or name one.")
    methods = {k: _method(k, spec, setup) for k, spec in specs.items() if k not in without}
    if not methods:
        raise InputError("That would leave the study no method.")
    refits = _refits(setup, specs)
    first, one_split = setup.settings["seed"], setup.settings["protocol"] == "holdout"
    for run in range(runs):
        for place, (label, (method, overrides)) in enumerate(methods.items()):
            yield Job(
                setup,
                label,
                method,
                specs[label],
                overrides,
                seed=first + run,
                split=0 if one_split else run,
                first_seed=first if one_split else first + run,
                refits=tuple(each for each in refits if _follows(each, label, run)),
                saves=not compares and place == 0 and bool(refits),
                sets_threshold=not compares,
                may_fail=compares,
            )


def method_specs(setup: Setup) -> dict[str, Any]:
    """What the user named or passed for each label, with sweeps expanded, and the baselines."""
    named, _ = expanded(setup.named_methods)
    if setup.settings["baselines"]:
        present = {*named, *(spec for spec in named.values() if isinstance(spec, str))}
        named |= {name: name for name in setup.baselines if name not in present}
    return named


def added_baselines(setup: Setup) -> list[str]:
    """The baselines that run although the user did not name them."""
    named = setup.named_methods
    return [name for name in method_specs(setup) if name in setup.baselines and name not in named]


def sweeps_of(setups: Iterable[Setup]) -> Sweeps:
    return {k: v for setup in setups for k, v in expanded(setup.named_methods)[1].items()}


def at_limits(job: Job, limits: Mapping[str, Any]) -> Job:
    """The job as other limits would plan it, since a default population follows the budget."""
    setup = replace(job.setup, tables=(*job.setup.tables, limits))
    return replace(job, setup=setup, method=_method(job.label, job.spec, setup)[0])


def shard_of(jobs: list[Job], shard: str) -> list[Job]:
    """Part "I/N" of the jobs. A seed's methods stay together, unless there are too few seeds."""
    found = re.fullmatch(r"(\d+)/(\d+)", shard.strip())
    number, count = map(int, found.groups()) if found else (0, 0)
    if not 1 <= number <= count:
        raise InputError(f"Write a shard as I/N, such as 1/2 for the first of two, not {shard!r}.")
    if count > len(jobs):
        raise InputError(f"The study has {len(jobs)} runs, too few for {count} shards.")
    seeds = [list(each) for _, each in groupby(jobs, key=lambda job: (job.setup, job.seed))]
    parts = seeds if len(seeds) >= count else [[job] for job in jobs]
    return [job for part in parts[number - 1 :: count] for job in part]


def labels_named(names: Iterable[str], specs: Mapping[str, Any], sweeps: Sweeps) -> set[str]:
    """The methods that each name means: a label, a sweep, or else every variant of a solver."""
    meant: set[str] = set()
    for name in map(str, names):
        solver = re.compile(rf"(^|/|\.py:){re.escape(name)}($|\()", re.IGNORECASE)
        found = (
            [name] * (name in specs)
            or list(sweeps.get(name, ()))
            or list(filter(solver.search, specs))
            or [label for label, spec in specs.items() if solver.search(str(spec))]
        )
        if not found:
            raise unknown("method of the study", name, specs)
        meant.update(found)
    return meant


def _method(label: str, spec: Any, setup: Setup) -> tuple[Method, dict[str, Any]]:
    """A method, and the settings that it overrides."""
    own = checked(MethodTable, spec, label) if isinstance(spec, dict) else {"method": spec}
    population, needs_features = setup.settings["population"], len(own) > 1
    method = make_method(
        own.pop("method"),
        final_pick=own.pop("final_pick", setup.settings["final_pick"]),
        **({"population": population} if population else {}),
    )
    for kind in KINDS:
        if kind.kind in (method.needs, needs_features and "features") and kind.kind != setup.kind:
            raise InputError(f"{label} is for a study that {kind.does}, and this one {setup.does}.")
    if own and method.makes_components:
        raise InputError(f"{label} makes components, so it takes no settings but the study's.")
    return setup.method(method), {key: own[key] for key in declared(MethodTable) if key in own}


def _refits(setup: Setup, methods: Collection[str]) -> list[Refit]:
    given = setup.settings["detectors"] or setup.default_detectors
    if not isinstance(given, dict):
        listed = given
        given = {short_name(each): each for each in listed}
        if len(given) < len({str(plain(each)) for each in listed}):
            raise InputError("Two detectors have the same class. Pass a dict of name to detector.")
    refits = [_refit(place, *entry, setup, methods) for place, entry in enumerate(given.items())]
    for method in methods if refits else ():
        if not any(_follows(each, method, 0) and not each.table["runs"] for each in refits):
            raise InputError(f"No detector follows {method} in every run. Add one that does.")
    return refits


def _refit(place: int, label: str, spec: Any, setup: Setup, methods: Collection[str]) -> Refit:
    is_table = isinstance(spec, dict)
    given = checked(DetectorTable, spec, label) if is_table else {"detector": spec}
    table = with_defaults(DetectorTable, given)
    table["detector"], table["space"] = pinned(table["detector"]), pinned(table["space"])
    build_model(table["detector"], table["while_searching"])  # refuses a wrong name or setting
    for name in table["after"]:
        if not isinstance(name, str) or name not in methods:
            raise unknown(f"method before {label}", name, methods)
    stored = {k: v if k == "tune" else identity_of_spec(v) for k, v in table.items()}
    decisive = (f"{k}={v!r}" for k, v in stored.items() if k not in ("after", "runs"))
    identity = f"Refit({', '.join(decisive)})" if is_table else identity_of_spec(spec)
    if table["tune"] is None:
        for key in given.keys() & {*_OF_TUNING, "while_searching"}:
            raise InputError(f"{key} in {label} applies to tuning. Name its method, with tune.")
        return Refit(place, label, table, identity)

    inherited = {k: v for k, v in setup.settings.items() if k in ("metric", "preprocess", "seed")}
    own = {key: table[key] for key in _OF_TUNING}
    tuning = TuningSetup((inherited, own, {"tune": table["detector"]}))
    tuner = make_method(table["tune"], population=tuning.settings["population"])
    if tuner.needs == "features":
        raise InputError(f"{table['tune']} chooses features, so it cannot tune {label}.")
    # A user's solver file may change under the same name.
    identity += tuner.identity() if ".py:" in table["tune"] else ""
    return Refit(place, label, table, identity, Job(tuning, table["tune"], tuner))


def _follows(refit: Refit, method: str, run: int) -> bool:
    """Whether the detector is refitted for this method in this run, counted from 0."""
    return method in (refit.table["after"] or [method]) and run < (refit.table["runs"] or run + 1)


def by_setup(jobs: list[Job]) -> dict[Setup, list[Job]]:
    grouped: dict[Setup, list[Job]] = {}
    for job in jobs:
        grouped.setdefault(job.setup, []).append(job)
    return grouped


def first_runs(jobs: list[Job]) -> dict[str, Job]:
    """Each method's first job, among the jobs of one setup."""
    return {job.label: job for job in jobs if job.seed == jobs[0].seed}


def refits_of(jobs: list[Job]) -> dict[str, Refit]:
    """The detectors that follow any of these jobs, by label and in the study's order."""
    used = {refit for job in jobs for refit in job.refits}
    return {refit.label: refit for refit in sorted(used, key=lambda refit: refit.place)}
