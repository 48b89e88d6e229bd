"""Transfer functions, which turn a continuous move into random bits.

An S-shaped function gives the chance that a bit is 1, and a V-shaped one the chance that it flips
(Mirjalili and Lewis, Swarm and Evolutionary Computation 9, 2013).
"""

from collections.abc import Callable

import numpy as np


def _sigmoid(slope: float) -> Callable[[np.ndarray], np.ndarray]:
    # Equal to 1/(1 + exp(-slope·z)), and cannot overflow.
    return lambda z: 0.5 + 0.5 * np.tanh(0.5 * slope * z)


def _erf(z: np.ndarray) -> np.ndarray:
    from scipy.special import erf  # slow to import, and only this function needs it

    return np.abs(erf(z * np.sqrt(np.pi) / 2))


S_SHAPED = {"s1": _sigmoid(2), "s2": _sigmoid(1), "s3": _sigmoid(1 / 2), "s4": _sigmoid(1 / 3)}
V_SHAPED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "v1": _erf,
    "v2": lambda z: np.abs(np.tanh(z)),
    "v3": lambda z: np.abs(z) / np.sqrt(1 + z * z),
    "v4": lambda z: np.abs(2 / np.pi * np.arctan(np.pi / 2 * z)),
}
TRANSFERS = S_SHAPED | V_SHAPED


def draw_bits(
    name: str, z: np.ndarray, previous: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Bits drawn by the named transfer function of `z`. A V-shaped one flips `previous`."""
    drawn = rng.random(z.shape) < TRANSFERS[name](z)
    return drawn ^ previous if name in V_SHAPED else drawn
