"""What `auto` remembers: the best points, and those near the best."""

import numpy as np

from metaopt.core import Run, Steps

_BEST, _NEAR = 60, 120


class Archive:
    """Snapped points `x`, best first, with their `fitness` and `hints` (NaN where none)."""

    def __init__(self, run: Run, use_hints: bool) -> None:
        self.run, self._use_hints = run, use_hints
        self.x = self.hints = np.empty((0, run.space.dim), np.float32 if run.space.mask else float)
        self.fitness = np.empty(0)

    def score(self, points: np.ndarray) -> Steps:
        """Yield the points that are new, and take them in."""
        fresh = self.unseen(points)
        x = fresh if len(fresh) else self.run.space.snap(points)
        fitness = yield x
        hints = self.run.hints(x) if self._use_hints else np.full(x.shape, np.nan)
        # Newcomers win ties, so that the search can cross plateaus.
        fitness = np.concatenate([fitness, self.fitness])
        x = np.vstack([x, self.x], dtype=self.x.dtype)
        order = np.argsort(fitness, kind="stable")
        kept = np.arange(len(x)) < _BEST
        kept[_nearest(x[order])] = True
        rows = order[kept]
        self.x, self.fitness = x[rows], fitness[rows]
        self.hints = np.vstack([hints, self.hints], dtype=np.float32)[rows]

    def unseen(self, points: np.ndarray) -> np.ndarray:
        """The points, snapped and in order, without repeats of each other or of the past."""
        snapped = self.run.space.snap(points)
        rows = {key: row for row, key in enumerate(self.run.space.keys(snapped))}
        return snapped[[row for key, row in rows.items() if key not in self.run.scored]]

    def near(self) -> np.ndarray:
        """The rows nearest to the best point."""
        return _nearest(self.x)


def _nearest(x: np.ndarray) -> np.ndarray:
    return np.argsort(np.abs(x - x[0]).sum(axis=1), kind="stable")[:_NEAR]
