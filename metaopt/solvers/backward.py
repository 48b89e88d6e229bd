"""Sequential backward elimination."""

from dataclasses import dataclass

import numpy as np

from metaopt.core import Run, Solver, Steps
from metaopt.solvers.sequential import best_flip, constraints


@dataclass(frozen=True)
class Backward(Solver):
    """Backward elimination: drop the feature that is missed least, until no more may be dropped.

    Features that do not fit under the greatest size wait in random order, and enter one a step.

    References
    ----------
    .. [1] Marill and Green, "On the Effectiveness of Receptors in Recognition Systems", IEEE
       Transactions on Information Theory 9, 1963.
    """

    def search(self, run: Run) -> Steps:
        required, free, fewest, most = constraints(run, "backward")
        mask = required | free
        waiting = list(run.rng.permutation(np.flatnonzero(free))[: mask.sum() - most])
        mask[waiting] = False
        yield mask[None].copy()
        for _ in run.iterations():
            if waiting:
                mask[waiting.pop()] = True
            if mask.sum() == fewest:
                return
            dropped, _ = yield from best_flip(mask, free & mask)
            mask[dropped] = False
