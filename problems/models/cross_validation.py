"""Scores batches of masks on every fold, with threads shared out over both."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt.core import InputError, Workers
from metaopt.problems.models.base import FoldModel
from metaopt.problems.models.building import Models


@dataclass
class Scored:
    """A batch's confusions `(n, folds, C, C)`, each column's importance, and what went wrong.

    `scores`, `(n, folds)`, are the scorer's, if there is one. `filled` indexes the masks that are
    not empty.
    """

    confusions: np.ndarray
    scores: np.ndarray
    worth: np.ndarray | None
    errors: dict[int, Exception]
    filled: np.ndarray | slice


class CrossValidation:
    """Lends the models to threads. What they remember belongs to this object alone."""

    def __init__(self, models: Models) -> None:
        self.models = models
        self._idle: list[list[FoldModel]] = [[] for _ in range(models.folds)]

    def __reduce__(self) -> tuple[Any, ...]:
        return CrossValidation, (self.models,)

    def score(self, masks: np.ndarray, workers: Workers) -> Scored:
        """Score masks over the source columns. An empty one gets confusions of zero."""
        built, classes = self.models.get(workers), self.models.classes
        confusions = np.zeros((len(masks), len(built), classes, classes), np.int64)
        scores = np.zeros((len(masks), len(built)))
        worths: dict[int, np.ndarray] = {}
        errors: dict[int, Exception] = {}
        filled = np.flatnonzero(masks.any(axis=1))
        index = slice(None) if len(filled) == len(masks) else filled
        asked = np.ascontiguousarray(masks[index])

        def score_piece(fold: int, piece: slice) -> None:
            model, sources = built[fold]
            idle = self._idle[fold]
            try:
                model = idle.pop()
            except IndexError:
                model = model.fresh(self.models.memory)
            rows = filled[piece] if index is filled else piece
            try:
                chosen = asked[piece] if sources is None else asked[piece].take(sources, axis=1)
                confusions[rows, fold], worth, scores[rows, fold] = model.measure(chosen)
            except InputError:
                raise
            except Exception as error:
                errors.update(dict.fromkeys(filled[piece].tolist(), error))
                return
            idle.append(model)
            if worth is not None:
                if fold not in worths:
                    worths.setdefault(fold, np.zeros((len(masks), worth.shape[1])))
                worths[fold][rows] = worth

        model = built[0][0]
        if workers.jobs > 1 and len(filled) * len(built) >= 2 * model.least_piece:
            _Scheduler(len(filled), len(built), model).run(score_piece, workers)
        else:
            for fold in range(len(built)):
                for start in range(0, len(filled), model.piece):
                    score_piece(fold, slice(start, start + model.piece))
        if not worths:
            return Scored(confusions, scores, None, errors, index)
        total = np.zeros(masks.shape)
        for fold, worth in sorted(worths.items()):
            if (sources := built[fold][1]) is None:
                total += worth
            else:
                np.add.at(total.T, sources, worth.T)
        return Scored(confusions, scores, total / len(built), errors, index)


class _Scheduler:
    """Deals out (fold, a few masks) to whichever thread is free.

    The fold with the most work left goes first, so that all folds end together. A model that
    remembers gets a second thread, and so a second memory, only if threads outnumber folds.
    """

    def __init__(self, masks: int, folds: int, model: FoldModel) -> None:
        self.left = [range(masks)] * folds
        self.busy = [0] * folds
        self.model = model
        self.lock = threading.Lock()

    def run(self, work: Callable[[int, slice], None], workers: Workers) -> None:
        jobs = min(workers.jobs, sum(map(len, self.left)))

        def take_turns(_: int) -> None:
            fold = None
            while turn := self._next(fold, jobs):
                fold = turn[0]
                work(*turn)

        try:
            workers.map(take_turns, range(jobs))
        finally:
            with self.lock:  # after Ctrl-C or an error, the other threads stop too
                self.left = [rows[:0] for rows in self.left]

    def _next(self, finished: int | None, jobs: int) -> tuple[int, slice] | None:
        with self.lock:
            if finished is not None:
                self.busy[finished] -= 1
            seats = -(-jobs // len(self.left)) if self.model.remembers else jobs
            free = [f for f, rows in enumerate(self.left) if len(rows) and self.busy[f] < seats]
            if not free:
                return None
            fold = max(free, key=lambda f: len(self.left[f]))
            # Ever smaller pieces, so that no thread waits long for the last.
            share = -(-sum(map(len, self.left)) // (3 * jobs))
            size = min(self.model.piece, max(self.model.least_piece, share))
            rows, self.left[fold] = self.left[fold][:size], self.left[fold][size:]
            self.busy[fold] += 1
            return fold, slice(rows.start, rows.stop)
