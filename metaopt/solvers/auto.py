"""The default solver: an informed start, then a local search that a surrogate screens."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from metaopt.core import Run, Steps
from metaopt.core.threads import one_thread
from metaopt.solvers.auto_archive import Archive
from metaopt.solvers.auto_moves import Moves
from metaopt.solvers.auto_surrogate import screen
from metaopt.solvers.settings import Chance, CheckedSolver, Population

_PROPOSALS = 100
# Batches start small, where each answer matters most, and grow to spread their cost.
_FIRST_BATCH, _LAST_BATCH, _GROWTH = 4, 16, 75


@dataclass(frozen=True)
class Auto(CheckedSolver):
    """The default: starts from ranked prefixes, then screens small moves with a surrogate.

    Parameters
    ----------
    population : int
        The candidates in an iteration, and the most random points to start from.
    screened : float
        The share of each batch of masks that the surrogate picks. The rest is drawn blind.
    guidance : {"all", "rankings", "hints", "off"}
        Whether to use the problem's filter rankings, and what it learnt about scored points.
    """

    population: Population = 30
    screened: Chance = 0.5
    guidance: Literal["all", "rankings", "hints", "off"] = "all"

    def search(self, run: Run) -> Steps:
        archive = Archive(run, use_hints=self.guidance in ("all", "hints"))
        moves = yield from self._open(run, archive)
        for _ in run.iterations():
            left = self.population
            while left:
                size = int(np.clip(run.evaluations // _GROWTH, _FIRST_BATCH, _LAST_BATCH))
                yield from archive.score(self._batch(run, archive, moves, min(size, left)))
                left -= min(size, left)

    def _open(self, run: Run, archive: Archive) -> Generator[np.ndarray, np.ndarray, Moves]:
        """Score the first points, which tell the moves what each feature is worth."""
        orders = run.rankings() if self.guidance in ("all", "rankings") else []
        if run.space.mask is None:
            moves = Moves(run, orders)
            count = min(self.population, max((run.budget or 10**6) // 6, 2))
            yield from archive.score(moves.spread(run.sample(count), len(run.starts)))
            return moves
        yield from archive.score(np.vstack([run.starts, np.ones(run.space.dim)]))
        gains = archive.hints[archive.x.sum(axis=1).argmax()]
        if (gains > 0).any():
            orders = [*orders, np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]]
        moves = Moves(run, orders)
        yield from archive.score(moves.prefixes())
        return moves

    def _batch(self, run: Run, archive: Archive, moves: Moves, size: int) -> np.ndarray:
        proposals = archive.unseen(moves.propose(archive, _PROPOSALS))
        if len(proposals) < size:  # the neighbourhood is used up
            far = archive.unseen(np.vstack([proposals, moves.leap(archive, _PROPOSALS)]))
            return far[:size] if len(far) else run.rng.random((size, run.space.dim))
        # Blind draws guard against a rugged fitness, which is what a tree makes of masks.
        blind = size - round(size * self.screened) if run.space.mask else 0
        with one_thread():
            picked = screen(archive, proposals[blind:], moves.weights(archive), size - blind)
        return np.vstack([proposals[:blind], picked])
