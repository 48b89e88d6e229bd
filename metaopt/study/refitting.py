"""Refits the real detector on what a method chose, and measures it on the sealed test rows."""

import logging
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from metaopt.core import InputError
from metaopt.data import Split
from metaopt.detectors import Detector, build_model, save_detector
from metaopt.filters import EXTRACTORS
from metaopt.study.config import DataConfig
from metaopt.study.metrics import measure
from metaopt.study.results import METRICS

log = logging.getLogger("metaopt")


def name_detectors(config: DataConfig) -> dict[str, Any]:
    """The label of each detector to test with; by default the twin of the search's model."""
    chosen = config.detectors or [config.model if config.tune is None else config.tune]
    if config.tune is not None and config.detectors:
        raise InputError("A study that tunes a detector tests that one, so it takes no detectors.")
    if not isinstance(chosen, dict):
        chosen = {each if isinstance(each, str) else type(each).__name__: each for each in chosen}
    for detector in chosen.values():
        build_model(detector, None)  # refuses a wrong name or a missing extra before any work
    return chosen


def split_rules(config: DataConfig, split: Split, default_folds: float) -> dict[str, Any]:
    """The arguments that make a problem's inner folds follow the rules of the outer split."""
    return {
        "cv": config.folds or default_folds,
        "duplicates": split.duplicates,
        "row_groups": split.groups,
        "preprocess": tuple(config.preprocess),
    }


def refit_and_test(
    config: DataConfig,
    split: Split,
    outcome: dict[str, Any],
    detector: Any,
    seed: int,
    jobs: int,
    save: Path | None,
) -> dict[str, Any]:
    """The test figures of the first refit, which is the one saved, and the others' metrics."""
    train, spec = split.train, outcome["extractor"]
    refits = []
    for refit_seed in range(seed, seed + config.refits):
        model = Detector(
            detector,
            outcome["params"],
            features=outcome["features"],
            preprocess=config.preprocess,
            extractor=spec and EXTRACTORS.create(spec, random_state=config.seed),
            max_fpr=config.max_fpr,
            seed=refit_seed,
            jobs=jobs,
        )
        started = perf_counter()
        model.fit(train.X, train.y)
        refits.append({"fit_seconds": perf_counter() - started, **_test_figures(model, split)})
        if save and refit_seed == seed:
            try:
                save_detector(model, save, train.schema())
            except InputError as error:
                log.warning("The results are stored, but predict will have no detector. %s", error)
    others = [{name: each[name] for name in METRICS} for each in refits[1:]]
    return refits[0] | {"refits": others}


def _test_figures(model: Detector, split: Split) -> dict[str, Any]:
    train, test = split.train, split.test
    started = perf_counter()
    predicted, known = model.predict_with_proba(test.X)
    seconds = perf_counter() - started
    probabilities = np.zeros((len(test), len(test.classes)))
    probabilities[:, model.classes_] = known
    figures = measure(
        test.y,
        predicted,
        probabilities,
        n_classes=len(test.classes),
        has_benign=test.has_benign,
        attack_types=test.attack_types,
        seen_types=None if train.attack_types is None else set(train.attack_types.unique()),
    )
    figures |= {"predict_seconds": seconds, "notes": list(model.notes_)}
    if model.extractor is not None:
        figures["components"] = len(model.frontend_.categorical_)
    return figures
