"""From the model that the user names to a `FoldModel` for each fold."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core import Workers, parse_spec, unknown
from metaopt.core.registry import check_setting_names
from metaopt.problems.metrics import resolve_scorer
from metaopt.problems.models.base import MODELS, Fold, FoldModel, Request
from metaopt.problems.models.fold_encoding import Splits, plain_folds, prepared_fold

# A model, and the source column of each of its columns, unless they are the table's own.
Built = tuple[FoldModel, np.ndarray | None]


class Models:
    """A model for each fold, built on first use and shared by all copies of a problem."""

    def __init__(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        splits: Splits,
        request: Request,
        model: Any,
        preprocess: Sequence[str],
        seed: int,
        memory: int,
    ) -> None:
        self._arguments = X, y, splits, request, model, preprocess, seed, memory
        self.folds, self.classes = len(splits), len(request.labels)
        self.memory = memory // len(splits)
        self._built: list[Built] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Models, self._arguments

    def get(self, workers: Workers) -> list[Built]:
        """Each fold's model."""
        with self._lock:
            self._built = self._built or self._build(workers)
        return self._built

    def _build(self, workers: Workers) -> list[Built]:
        X, y, splits, request, model, steps, seed, _ = self._arguments
        classes, compiled = self.classes, compiled_model(model)
        if not compiled or request.needs_refits:
            from metaopt.detectors.pipeline import InputPipeline
            from metaopt.problems.models.estimators import PreparedFold, Refitted

            def refitted(split: Any) -> Built:
                fold = PreparedFold.prepare(X, y, split, InputPipeline(steps, None, seed), request)
                return Refitted(fold, model, seed), None

            return workers.map(refitted, splits)
        pairs: Sequence[tuple[Fold, np.ndarray | None]]
        if steps:
            pairs = workers.map(lambda s: prepared_fold(X, y, s, classes, steps, seed), splits)
        else:
            pairs = [(fold, None) for fold in plain_folds(X, y, splits, classes)]
        folds = [replace(fold, seed=seed, memory=self.memory) for fold, _ in pairs]
        kind, settings = compiled
        models = kind.for_folds(folds, workers, **settings)
        return [(model, sources) for model, (_, sources) in zip(models, pairs, strict=True)]


def compiled_model(model: Any) -> tuple[type[FoldModel], dict[str, Any]] | None:
    """The class and settings for a spec such as "forest(n_estimators=10)", if it is compiled."""
    name, settings = parse_spec(model) if isinstance(model, str) else (None, {})
    if name is None or name not in MODELS:
        return None
    _fold, *known = (p for p in signature(MODELS[name]).parameters if p[0] != "_")
    check_setting_names(name, settings, known)
    return MODELS[name], settings


def make_request(
    model: Any,
    metric: Any,
    fit_params: Mapping[str, Any],
    table: pd.DataFrame,
    y: np.ndarray,
    labels: list[Any],
) -> Request:
    """Check a model, a metric and fit parameters against each other, before any search."""
    # A scoring name knows no class by its text, and takes the code 1, an attack, for positive.
    coded = isinstance(metric, str) and isinstance(labels[0], str)
    targets = np.arange(len(labels)) if coded else np.array(labels)
    given = {name: value for name, value in fit_params.items() if value is not None}
    request = Request(
        labels, table.columns.tolist(), resolve_scorer(metric, labels), targets, given
    )
    if compiled_model(model) and not request.needs_refits:
        return request

    from metaopt.detectors.catalogue import DETECTORS, build_model
    from metaopt.detectors.fitting import checked_fit_params, reads_frames

    if isinstance(model, str) and (name := parse_spec(model)[0]) not in DETECTORS:
        raise unknown("model", name, [*MODELS, *DETECTORS])
    built = build_model(model)
    params = checked_fit_params(built, given, y)
    return replace(request, fit_params=params, frames=reads_frames(built, table, y))
