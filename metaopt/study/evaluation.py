"""The steps of a job: the search on the training rows, any tuning, and the refit that is tested.

`refit_and_test` is the only function that reads the test rows.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter, thread_time
from typing import Any

import numpy as np

from metaopt.core import InputError, Journal, Problem, Search, Workers
from metaopt.core.parallel.cores import unpaused_clock
from metaopt.core.parallel.threads import one_thread
from metaopt.data import Split
from metaopt.detectors import Detector
from metaopt.detectors.detector import HELD_OUT
from metaopt.detectors.threshold import allowed_rank
from metaopt.filters import EXTRACTORS
from metaopt.methods import RunRecord, Task
from metaopt.methods.base import Watch, record_of
from metaopt.problems.metrics import threshold_metric
from metaopt.study.metrics import measure
from metaopt.study.plan import Job, Refit
from metaopt.study.results import METRICS

_THRESHOLD_FOLDS = 3
# A tuning is tried on this many rows before the study begins.
_CHECKED_ROWS = 500

SecondsByStep = dict[str, float]


def search(
    job: Job,
    split: Split | None,
    problem: Problem,
    workers: Workers,
    journal: Journal | None = None,
    watch: Watch | None = None,
) -> RunRecord:
    """Run a job's method, with nothing remembered from any other. `problem` is its setup's."""
    own = _own_problem(job, split, problem).fresh()
    replayed = journal.recorded() if journal else []
    started = perf_counter() - (replayed[-1].seconds if replayed else 0)
    recalled_seconds, on_processor = 0.0, None if replayed else _thread_clock(job, workers)

    def watch_and_time(searched: Problem, running: Search) -> None:
        nonlocal recalled_seconds
        recalled_seconds = running.recalled_seconds
        if watch:
            watch(searched, running)

    task = _task(job, own, workers, journal, watch_and_time)
    record = job.method.run(replace(task, judges=job.setup.judges(split, job.refits)))
    record.notes += list(own.notes)
    record.seconds, record.split = perf_counter() - started + recalled_seconds, job.split
    if on_processor and not recalled_seconds:
        record.processor_seconds = {"selection": thread_time() - on_processor, "training": 0.0}
    return _scored_again(record, problem.fresh(), workers) if job.has_own_fitness else record


def check_search(
    job: Job, split: Split | None, problem: Problem, journal: Journal | None = None
) -> None:
    """Refuse a method that cannot search the problem, or no longer repeats its stored run."""
    job.method.check(_task(job, _own_problem(job, split, problem), Workers(), journal))


def tune(
    job: Job,
    split: Split | None,
    refit: Refit,
    record: RunRecord,
    workers: Workers,
    journal: Journal | None = None,
    watch: Watch | None = None,
) -> RunRecord:
    """The record with the settings that a refit's own search finds on the chosen columns."""
    assert split and refit.tuning
    extractor, on_processor = _extractor(job, record), _thread_clock(job, workers)
    problem = _tuning_problem(refit, split, features=record.features, extractor=extractor)
    tuning = replace(refit.tuning, seed=job.seed, timed=job.timed)
    tuned = search(tuning, split, problem, workers, journal, watch)
    spent = tuned.processor_seconds and _with_training(record, on_processor)
    return replace(record, params=tuned.params, notes=tuned.notes, processor_seconds=spent)


def refit_and_test(
    job: Job, refit: Refit, split: Split, record: RunRecord, workers: Workers
) -> tuple[dict[str, Any], Detector]:
    """Fit the detector on the chosen columns, and give its test metrics and the detector.

    Fits with further seeds add their main metrics as `refits`. A refit that is tuned first takes
    the record that `tune` gives.
    """
    settings, params = job.setup.settings, record.params
    notes = list(record.notes) if refit.tuning else []
    extractor, on_processor = _extractor(job, record), _thread_clock(job, workers)
    if (fewer := _rows_to_refit_on(job, refit, split)) is not split:
        notes.append(f"A detector is refitted on {len(fewer.train):,} stratified training rows.")
    detectors: list[Detector] = []
    tests: list[dict[str, Any]] = []
    for seed in range(job.seed, job.seed + settings["refits"]):
        detector = Detector(
            refit.table["detector"],
            params,
            features=record.features,
            preprocess=settings["preprocess"],
            extractor=extractor,
            max_fpr=settings["max_fpr"],
            seed=seed,
            jobs=workers.jobs,
        )
        rule = _threshold_rule(job, fewer, seed)
        with one_thread(openmp_threads=workers.jobs):
            started = unpaused_clock()
            detector.fit(fewer.train.X, fewer.train.y, workers=workers, **rule)
            seconds = unpaused_clock() - started
            spent = None if tests else _with_training(record, on_processor)
            tests.append({"fit_seconds": seconds, **_test_metrics(detector, fewer, spent)})
        detectors = detectors or [detector]
        if not detector.depends_on_seed:
            break
    others = [{name: each[name] for name in METRICS} for each in tests[1:]]
    notes += [*detectors[0].notes_, *_frequent_row_notes(detectors[0], fewer)]
    return tests[0] | {"refits": others, "params": params, "notes": notes}, detectors[0]


def check_refit(job: Job, refit: Refit, split: Split) -> None:
    """Refuse a tuning that does not suit the detector, or a rate that too few rows cannot set."""
    settings = job.setup.settings
    if refit.tuning:
        few = split.with_fewer_rows(_CHECKED_ROWS, settings["seed"])
        check_search(refit.tuning, few, _tuning_problem(refit, few))
    if settings["max_fpr"]:
        split = _rows_to_refit_on(job, refit, split)
        seeds = range(job.seed, job.seed + settings["refits"])
        held = (split.inner_folds(HELD_OUT, seed).pairs[0][1] for seed in seeds)
        allowed_rank(
            min(int((split.train.y[rows] == 0).sum()) for rows in held), settings["max_fpr"]
        )


def _thread_clock(job: Job, workers: Workers) -> float | None:
    """This thread's processor time, if the job is timed and no other thread shares its work."""
    return thread_time() if job.timed and workers.jobs == 1 else None


def _with_training(record: RunRecord, since: float | None) -> SecondsByStep | None:
    """The record's processor seconds, with the time `since` that clock added to the training."""
    if not (since and (spent := record.processor_seconds)):
        return None
    return spent | {"training": spent["training"] + thread_time() - since}


def _own_problem(job: Job, split: Split | None, problem: Problem) -> Problem:
    return job.setup.problem(split, **job.overrides) if job.overrides else problem


def _task(
    job: Job,
    problem: Problem,
    workers: Workers,
    journal: Journal | None,
    watch: Watch | None = None,
) -> Task:
    settings: Mapping[str, Any] = job.setup.settings
    keys = "budget", "iterations", "timeout", "patience", "rank_prepared"
    given = {key: settings[key] for key in keys}
    return Task(problem, job.seed, workers, journal=journal, watch=watch, **given)


def _scored_again(record: RunRecord, problem: Any, workers: Workers) -> RunRecord:
    """Score with the study's fitness what a method chose with its own, and drop its curve."""
    mask = np.zeros(problem.space.dim, dtype=bool)
    mask[problem.bit_of_column[np.isin(problem.feature_names, record.features or [])]] = True
    ours = record_of(problem, mask, problem.assess(mask[None], workers)[0])
    note = "It searched under a fitness of its own. The one shown is the study's."
    return replace(
        record,
        fitness=ours.fitness,
        inner_score=ours.inner_score,
        kind="level",
        notes=[*record.notes, note],
    )


def _extractor(job: Job, record: RunRecord) -> Any:
    seed = job.setup.settings["seed"]
    return record.extractor and EXTRACTORS.create(record.extractor, random_state=seed)


def _tuning_problem(refit: Refit, split: Split, **options: Any) -> Problem:
    assert refit.tuning
    return refit.tuning.setup.problem(
        split, while_searching=refit.table["while_searching"], **options
    )


def _rows_to_refit_on(job: Job, refit: Refit, split: Split) -> Split:
    rows = refit.table["rows"]
    return split.with_fewer_rows(rows, job.setup.settings["seed"]) if rows else split


def _threshold_rule(job: Job, split: Split, seed: int) -> dict[str, Any]:
    """The arguments of `Detector.fit` that set the alarm threshold."""
    settings = job.setup.settings
    if settings["max_fpr"]:
        return {"folds": split.inner_folds(HELD_OUT, seed)}
    metric = threshold_metric(settings["metric"])
    if metric and job.sets_threshold and len(split.train.classes) == 2:
        with contextlib.suppress(InputError):  # too few rows for folds are too few for a threshold
            folds = split.inner_folds(_THRESHOLD_FOLDS, settings["seed"])
            return {"folds": folds, "metric": metric}
    return {}


def _test_metrics(detector: Detector, split: Split, spent: SecondsByStep | None) -> dict[str, Any]:
    train, test = split.train, split.test
    started, on_processor = perf_counter(), thread_time()
    predicted, known = detector.predict_with_proba(test.X)
    seconds: dict[str, Any] = {"predict_seconds": perf_counter() - started}
    if spent:
        seconds["processor_seconds"] = spent | {"detection": thread_time() - on_processor}
    probabilities = np.zeros((len(test), len(test.classes)))
    probabilities[:, detector.classes_] = known
    metrics = measure(
        test.y,
        predicted,
        probabilities,
        n_classes=len(test.classes),
        has_benign=test.has_benign,
        attack_types=test.attack_types,
        seen_types=None if train.attack_types is None else set(train.attack_types.unique()),
        copy_ids=split.test_repeats.copy_ids,
    )
    if detector.extractor is not None:
        metrics["components"] = len(detector.pipeline_.categorical_)
    return metrics | seconds


def _frequent_row_notes(detector: Detector, split: Split) -> list[str]:
    """Frequent rows are never tested, so a detector that gets some wrong must say so here."""
    repeats, train = split.train_repeats, split.train
    rows = repeats.distinct[repeats.frequent[repeats.distinct]]
    copies = np.bincount(repeats.copy_ids)[repeats.copy_ids[rows]]
    wrong = (
        int(copies[detector.predict(train.X.iloc[rows]) != train.y[rows]].sum()) if len(rows) else 0
    )
    note = (
        f"The detector is wrong on {wrong:,} of the {copies.sum():,} copies of frequent rows, "
        "which the test metrics leave out."
    )
    return [note] if wrong else []
