"""The alarm threshold for a wanted false-alarm rate."""

import math

import numpy as np

from metaopt.core.errors import InputError


def threshold_for(scores: np.ndarray, attack: np.ndarray, max_fpr: float) -> float:
    """The lowest threshold whose expected false-alarm rate on new rows is at most `max_fpr`.

    `scores` belong to rows that the model was not fitted on. A row above the threshold is an
    alarm.
    """
    benign = np.sort(scores[~attack])[::-1]
    # A new benign row is above the k-th highest of n with a chance of at most k / (n + 1).
    rank = math.floor(max_fpr * (len(benign) + 1) + 1e-9)
    if rank < 1:
        raise InputError(
            f"A false-alarm rate of {max_fpr:g} cannot be set from the {len(benign):,} benign rows "
            f"held out of training: it takes {math.ceil(1 / max_fpr) - 1:,}. Ask for at least "
            f"{_rounded_up(1 / (len(benign) + 1)):g}, or give more rows."
        )
    highest_passed = benign[min(rank, len(benign)) - 1]
    best_attack = scores[attack].max()
    if best_attack <= highest_passed:
        least = (np.count_nonzero(benign >= best_attack) + 1) / (len(benign) + 1)
        raise InputError(
            f"This detector cannot reach a false-alarm rate of {max_fpr:g} and still flag an "
            f"attack: the least that it reaches is {_rounded_up(least):g}. Ask for that, or use a "
            "detector with finer scores, such as lightgbm."
        )
    # Halfway to the next score, so that rounding cannot turn a repeat of that row into an alarm.
    return float((highest_passed + scores[scores > highest_passed].min()) / 2)


def _rounded_up(rate: float) -> float:
    scale = 10 ** (1 - math.floor(math.log10(rate)))
    return math.ceil(rate * scale) / scale
