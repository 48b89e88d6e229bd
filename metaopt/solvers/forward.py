"""Sequential forward selection."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from metaopt.core import Run, Solver, Steps
from metaopt.solvers.sequential import best_flip, constraints


@dataclass(frozen=True)
class Forward(Solver):
    """Forward selection: add the feature that helps most, until no more may be added.

    While the subset is below its least size, random features fill it up, and give way one by one.

    References
    ----------
    .. [1] Whitney, "A Direct Method of Nonparametric Measurement Selection", IEEE Transactions
       on Computers 20, 1971.
    """

    def search(self, run: Run) -> Steps:
        mask, free, fewest, most = constraints(run, type(self).__name__.lower())
        lowest = np.full(most + 1, np.inf)  # the best fitness at each size
        if mask.sum() >= fewest:
            (lowest[mask.sum()],) = yield mask[None].copy()
        fillers = list(run.rng.permutation(np.flatnonzero(free))[: max(fewest - 1 - mask.sum(), 0)])
        mask[fillers] = True
        for _ in run.iterations():
            if mask.sum() == most:
                return
            added, fitness = yield from best_flip(mask, free & ~mask)
            mask[added] = True
            lowest[mask.sum()] = min(lowest[mask.sum()], fitness)
            if fillers:
                mask[fillers.pop()] = False
            else:
                mask = yield from self.backtrack(mask, free, fewest, lowest)

    def backtrack(
        self, mask: np.ndarray, free: np.ndarray, fewest: int, lowest: np.ndarray
    ) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        """The mask to go on from after an addition. Plain forward selection takes nothing back."""
        yield from ()
        return mask
