"""The points that `auto` tries in a space with numbers or choices, and perhaps masks too."""

from collections.abc import Sequence

import numpy as np

from metaopt.core import Mask, Run
from metaopt.operators import choose_genes, draw_mutation, uniform_crossover
from metaopt.solvers.auto_archive import Archive
from metaopt.solvers.auto_masks import MaskMoves

_PARENTS = 8  # the mean rank of a parent at the start; at the end only the best is one
_CROSSOVER = 0.1
_MATES = 30


class Moves:
    """Draws moves for a run. `orders` rank the bits of the space's first mask, best first."""

    def __init__(self, run: Run, orders: Sequence[np.ndarray]) -> None:
        self.run, space = run, run.space
        self.masks: list[tuple[slice, MaskMoves]] = []
        self.in_mask = np.zeros(space.dim, dtype=bool)
        for name, each in space.variables.items():
            if isinstance(each, Mask):
                moves = MaskMoves(run, each, () if self.masks else orders)
                self.masks.append((space.slices[name], moves))
                self.in_mask[space.slices[name]] = True

    def spread(self, count: int) -> np.ndarray:
        """The user's starts, then random points, with ranked prefixes as their masks."""
        points, given = self.run.sample(count), len(self.run.starts)
        for part, moves in self.masks:
            if moves.orders:
                prefixes = self.run.rng.permutation(moves.prefixes())[: len(points[given:])]
                points[given : given + len(prefixes), part] = prefixes
        return points

    def propose(self, archive: Archive, count: int) -> np.ndarray:
        """Neighbours of the best points, and a few crosses between them."""
        run, rng = self.run, self.run.rng
        ranks = rng.geometric(1 / (1 + _PARENTS * (1 - run.progress)), count) - 1
        parents = archive.x[np.minimum(ranks, len(archive.x) - 1)]
        x = parents.copy() if self.in_mask.all() else self._step(parents, archive)
        rows = slice(None, None, 1 if self.in_mask.all() else 2)
        for part, moves in self.masks:
            x[rows, part] = moves.mutate(parents[rows, part])
        crossed = np.flatnonzero(rng.random(count) < _CROSSOVER)
        mates = archive.x[rng.integers(min(len(archive.x), _MATES), size=len(crossed))]
        x[crossed] = uniform_crossover(parents[crossed], mates, rng)
        return x

    def _step(self, x: np.ndarray, archive: Archive) -> np.ndarray:
        """Move the numbers at every scale from a hair to the whole range, and redraw choices."""
        rng, space, others = self.run.rng, self.run.space, ~self.in_mask
        numbers = others & ~space.is_bit & ~space.is_choice
        genes = np.zeros(x.shape, dtype=bool)
        genes[:, others] = choose_genes((len(x), int(others.sum())), 1.0, rng, at_least_one=True)
        x = draw_mutation(genes & (space.levels > 0), space, rng).apply(x)
        finest = max(archive.x[:10, numbers].std(axis=0).sum() / max(numbers.sum(), 1) / 4, 1e-9)
        scale = finest * (0.5 / finest) ** rng.random((len(x), 1))
        moving = numbers & (genes | (rng.random((len(x), 1)) < 0.5))
        x = np.clip(x + moving * scale * rng.standard_normal(x.shape), 0, 1)
        fresh = (rng.random((len(x), 1)) < 0.2 * (1 - self.run.progress)) & others
        return np.where(fresh, rng.random(x.shape), x)
