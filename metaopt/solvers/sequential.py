"""What the sequential searches share: the limits on a mask, and the best change of one bit."""

from collections.abc import Generator

import numpy as np

from metaopt.core import InputError, Mask, Run

# A step over thousands of features is yielded in parts, to keep its memory linear.
_BATCH = 256


def constraints(run: Run, solver: str) -> tuple[np.ndarray, np.ndarray, int, int]:
    """The required bits, the free ones, and the fewest and most that may be on."""
    if not run.space.is_bit.all():
        raise InputError(
            f"{solver} only adds or drops features, but this space has variables other than "
            "bits. Choose a solver for mixed spaces, such as ga or hhfa."
        )
    mask = run.space.mask or Mask(run.space.dim, least=0)
    required, banned = (np.isin(np.arange(mask.size), on) for on in (mask.required, mask.banned))
    return required, ~required & ~banned, *mask.limits


def best_flip(
    mask: np.ndarray, allowed: np.ndarray
) -> Generator[np.ndarray, np.ndarray, tuple[int, float]]:
    """Flip each allowed bit alone. Gives the best one, the first of a tie, and its fitness."""
    bits, scores = np.flatnonzero(allowed), []
    for first in range(0, len(bits), _BATCH):
        scores.append((yield mask ^ (bits[first : first + _BATCH, None] == np.arange(len(mask)))))
    fitness = np.concatenate(scores)
    return bits[fitness.argmin()], fitness.min()
