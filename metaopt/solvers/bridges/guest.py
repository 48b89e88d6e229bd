"""Runs another library's code with random state of its own, and explains its errors."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from metaopt.core import Run
from metaopt.core.errors import explained

_global_generators = threading.RLock()


def draw_seed(run: Run) -> int:
    """Never 0, which some libraries read as "no seed"."""
    return int(run.rng.integers(1, 2**31))


class Guest:
    """Within `turn()`, `random` and `numpy.random` continue the streams of one search.

    Guests take turns across the process, so searches in threads repeat, provided that no other
    thread draws from the global generators meanwhile. An algorithm that makes an unseeded generator
    of its own, as pymoo's `PatternSearch` does, never repeats; `check_solver` finds that.
    """

    def __init__(self, name: str, seed: int) -> None:
        self._name = name
        self._states = random.Random(seed).getstate(), np.random.RandomState(seed + 1).get_state()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with _global_generators, explained(self._name):
            outer = _swap(self._states)
            try:
                yield
            finally:
                self._states = _swap(outer)


def _swap(states: tuple[Any, Any]) -> tuple[Any, Any]:
    before = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002
    return before
