"""Any scikit-learn classifier, or any detector by name, as a wrapper model."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from metaopt.detectors.catalogue import build_model
from metaopt.problems.models import Fold, FoldModel


class _Pools:
    """Holds the numerical libraries to one thread, since the search spreads fits over the cores."""

    def __init__(self) -> None:
        self.controller = ThreadpoolController()
        self.lock, self.users = threading.Lock(), 0

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        # OpenMP's limit is each thread's own. BLAS has one for all, which the last user restores.
        with self.lock:
            if not self.users:
                self.blas = self.controller.select(user_api="blas").limit(limits=1)
            self.users += 1
        try:
            with self.controller.select(user_api="openmp").limit(limits=1):
                yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.blas.restore_original_limits()


_POOLS = _Pools()


class Estimator(FoldModel):
    """Fits a new copy of `estimator` for each mask. Its seed, if it has none, is the fold's."""

    def __init__(self, fold: Fold, estimator: Any) -> None:
        self.fold, self.estimator = fold, estimator
        self.train, self.valid = fold.matrices()

    def confusions(self, masks: np.ndarray) -> np.ndarray:
        with _POOLS.one_thread():
            return np.array([self._confusion(mask) for mask in masks])

    def _confusion(self, mask: np.ndarray) -> np.ndarray:
        fold = self.fold
        model = build_model(
            self.estimator, random_state=fold.seed, categorical=fold.categorical[mask]
        )
        model.fit(self.train[:, mask], fold.y_train)
        predicted = np.ravel(model.predict(self.valid[:, mask])).astype(np.intp)
        cells = np.bincount(fold.y_valid * fold.classes + predicted, minlength=fold.classes**2)
        return cells.reshape(fold.classes, fold.classes)
