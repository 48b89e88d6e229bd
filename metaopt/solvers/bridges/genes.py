"""Candidates and their fitness, as libraries that work on vectors see them."""

from typing import Any

import numpy as np

from metaopt.core import InputError, Real, Space

FAILED = 1e30
"""The fitness of a failed candidate, since other libraries subtract and average fitnesses."""


def finite(fitness: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(fitness), fitness, FAILED)


class Genes:
    """A plain `Real` keeps its own bounds; every other space is the unit cube."""

    def __init__(self, space: Space) -> None:
        variable = None if space.named else space.variables["x"]
        self.low, self.high = 0.0, 1.0
        if isinstance(variable, Real) and not (variable.log or variable.levels):
            self.low, self.high = float(variable.low), float(variable.high)
        self.count = space.dim
        self.binary = bool(space.is_bit.all())

    def points(self, genes: Any) -> np.ndarray:
        """The points of one vector or of several. Genes beyond the bounds are clipped."""
        x = np.atleast_2d(np.asarray(genes, dtype=float))
        if x.ndim != 2 or x.shape[1] != self.count:
            raise InputError(
                f"The problem has {self.count} variables, but the optimizer's candidates have "
                f"the shape {np.shape(genes)}. Give each candidate {self.count} genes."
            )
        return np.clip((x - self.low) / (self.high - self.low), 0, 1)

    def of(self, points: np.ndarray) -> np.ndarray:
        """The genes of points."""
        return np.clip(self.low + points * (self.high - self.low), self.low, self.high)
