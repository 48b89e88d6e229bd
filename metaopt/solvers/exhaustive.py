"""Exhaustive search."""

import itertools
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from metaopt.core import InputError, Run, Steps
from metaopt.solvers.sequential import constraints
from metaopt.solvers.settings import CheckedSolver, Count

_SMALL = 2**20


@dataclass(frozen=True)
class Exhaustive(CheckedSolver):
    """Every candidate of a small discrete space; masks from the smallest up.

    Parameters
    ----------
    population : int
        Candidates in a batch.
    """

    population: Count = 30

    def search(self, run: Run) -> Steps:
        space = run.space
        listed = space.size if space.mask else math.prod(space.levels.tolist())
        if not 0 < listed <= max(_SMALL, run.budget or 0):
            raise InputError(
                f"exhaustive needs a discrete space of at most {_SMALL:,} candidates, and this one "
                "has more. Limit the number of features, or choose another solver, such as ga."
            )
        if run.budget and run.budget < space.size:
            logging.getLogger("metaopt").warning(
                f"exhaustive will not finish: the space has {space.size:,} candidates and the "
                f"budget is {run.budget:,}."
            )
        points = masks(run) if space.mask else iter(space.grid())
        while batch := list(itertools.islice(points, self.population)):
            yield np.array(batch)


def masks(run: Run) -> Iterator[np.ndarray]:
    """Each valid mask once, without passing through the invalid ones."""
    required, free, fewest, most = constraints(run, "exhaustive")
    for size in range(fewest, most + 1):
        for added in itertools.combinations(np.flatnonzero(free), size - required.sum()):
            mask = required.copy()
            mask[list(added)] = True
            yield mask
