"""The points that `auto` may try: prefixes of rankings, and small moves from its best points."""

from collections.abc import Sequence

import numpy as np

from metaopt.core import Mask, Run
from metaopt.operators import choose_genes, draw_mutation, prefix_points, uniform_crossover
from metaopt.solvers.auto_archive import Archive

_PREFIX_SIZES = 7
_PARENTS = 8  # the mean rank of a parent at the start; at the end only the best is one
_MORE_FLIPS = 0.3  # the chance of each further drop, or add
_CROSSOVER = _BIG_MOVE = 0.1
_GOOD = 30  # the best points, whose hints are trusted and which serve as mates


class Moves:
    """Draws moves for a run. `orders` rank the bits of the space's first mask, best first."""

    def __init__(self, run: Run, orders: Sequence[np.ndarray]) -> None:
        self.run, space = run, run.space
        self.masks = {
            name: each for name, each in space.variables.items() if isinstance(each, Mask)
        }
        self.orders = list(orders)
        self.in_mask = np.zeros(space.dim, dtype=bool)
        self.merit = np.ones(space.dim)
        for name in self.masks:
            self.in_mask[space.slices[name]] = True
        if orders:
            merit = self.merit[space.slices[next(iter(self.masks))]]
            merit[:] = np.mean([1 / (_ranks(order, len(merit)) + 3) for order in orders], axis=0)
            merit /= merit.mean()
            if len(orders) > 1:
                self.orders.append(np.argsort(-merit, kind="stable"))

    def prefixes(self) -> np.ndarray:
        """Prefixes of every ranking, from short to long; without rankings, of random orders."""
        mask, rng = next(iter(self.masks.values())), self.run.rng
        longest = min(0.7 * mask.size, mask.limits[1])
        sizes = np.unique(np.geomspace(min(2, longest), longest, _PREFIX_SIZES).round().astype(int))
        orders = self.orders or [rng.permutation(mask.size) for _ in range(3)]
        allowed = (order[~np.isin(order, mask.banned)] for order in reversed(orders))
        return np.vstack([prefix_points(order, sizes, mask.size) for order in allowed])

    def spread(self, points: np.ndarray, given: int) -> np.ndarray:
        """Random points of a mixed space, those after the first `given` with prefixes as masks."""
        if self.orders:
            prefixes = self.prefixes()
            drawn = self.run.rng.permutation(len(prefixes))[: len(points[given:])]
            where = self.run.space.slices[next(iter(self.masks))]
            points[given : given + len(drawn), where] = prefixes[drawn]
        return points

    def propose(self, archive: Archive, count: int) -> np.ndarray:
        """Neighbours of the best points, and a few crosses between them."""
        run, rng = self.run, self.run.rng
        ranks = rng.geometric(1 / (1 + _PARENTS * (1 - run.progress)), count) - 1
        parents = np.minimum(ranks, len(archive.x) - 1)
        x = archive.x[parents].astype(float)
        if not self.in_mask.all():
            x = self._step(x, archive)
        for name, mask in self.masks.items():
            part = run.space.slices[name]
            rows = np.arange(count) if self.in_mask.all() else np.arange(0, count, 2)
            x[rows, part] = self._flip(archive, parents[rows], mask, part)
        crossed = np.flatnonzero(rng.random(count) < _CROSSOVER)
        mates = archive.x[rng.integers(min(len(archive.x), _GOOD), size=len(crossed))]
        x[crossed] = uniform_crossover(archive.x[parents[crossed]], mates, rng, 1.0)
        return x

    def leap(self, archive: Archive, count: int) -> np.ndarray:
        """Points ever further from the best, the last of them wholly random."""
        rng, shape = self.run.rng, (count, self.run.space.dim)
        redrawn = rng.random(shape) < np.geomspace(min(3 / shape[1], 1), 1, count)[:, None]
        return np.where(redrawn, rng.random(shape), archive.x[0])

    def weights(self, archive: Archive) -> np.ndarray:
        """For the surrogate's distances: a feature counts more, the more it seems to matter."""
        weights = np.ones(self.run.space.dim)
        for name in self.masks:
            part = self.run.space.slices[name]
            on, gains = archive.x[:_GOOD, part], archive.hints[:_GOOD, part]
            chosen = on[0] > 0.5 if on[0].any() else slice(None)
            if np.isnan(gains).any():
                worth = self.merit[part] / self.merit[part][chosen].mean()
            else:
                worth = (_relative(gains, on).sum(axis=0) + 0.3) / (on.sum(axis=0) + 1)
            worth = np.minimum(worth, 4) + 0.5
            weights[part] = worth / worth[chosen].mean() / (on[0].sum() + 4)
        return weights

    def _flip(self, archive: Archive, parents: np.ndarray, mask: Mask, part: slice) -> np.ndarray:
        """Drop features that did little, and add ones that rank well or serve other good masks."""
        rng, count, merit = self.run.rng, len(parents), self.merit[part]
        on, gains = archive.x[parents, part] > 0.5, archive.hints[parents, part]
        size = on.sum(axis=1)
        weak = np.where(np.isnan(gains), merit, _relative(gains, on) + 0.1) ** -0.5
        # A feature that no split used changes no prediction, and only costs its place.
        on &= (gains != 0) | (rng.random((count, 1)) < 0.1)
        on[:, mask.required] = True
        popular = archive.x[: 2 * _GOOD, part].mean(axis=0)
        promising = 0.3 + 0.7 * merit + 0.2 * popular * mask.size / max(size[0], 1)
        weak[:, mask.required] = promising[list(mask.banned)] = 0

        drops, adds = rng.geometric(1 - _MORE_FLIPS, (2, count)) - 1
        idle, kind = drops + adds == 0, rng.random(count)
        drops[idle & (kind < 0.7)] = adds[idle & (kind > 0.4)] = 1
        drops += (rng.random(count) < _BIG_MOVE) * (0.3 * size * rng.random(count)).astype(int)
        fewest, most = mask.limits
        drops = np.maximum(drops, on.sum(axis=1) + adds - most)
        adds = np.maximum(adds, fewest - on.sum(axis=1) + drops)
        return on & ~_draw(weak * on, drops, rng) | _draw(promising * ~on, adds, rng)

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


def _ranks(order: np.ndarray, size: int) -> np.ndarray:
    """Each bit's place in an order; those that it leaves out share the middle of the rest."""
    ranks = np.full(size, (len(order) + size) / 2)
    ranks[order] = np.arange(len(order))
    return ranks


def _relative(gains: np.ndarray, on: np.ndarray) -> np.ndarray:
    """Each row's gains as multiples of the mean gain of its chosen features."""
    gains = np.abs(gains)
    return (
        gains * on.sum(axis=1, keepdims=True) / np.maximum(gains.sum(axis=1, keepdims=True), 1e-30)
    )


def _draw(weights: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row, a mask of up to its count of columns, drawn by weight with replacement."""
    edges = np.cumsum(weights, axis=1, dtype=float)
    edges = edges / np.maximum(edges[:, -1:], 1e-30) + np.arange(len(edges))[:, None]
    rows = np.repeat(np.arange(len(edges)), counts)
    cells = np.searchsorted(edges.ravel(), rows + rng.random(len(rows)), side="right")
    drawn = np.zeros(weights.shape, dtype=bool)
    drawn.ravel()[cells[cells // weights.shape[1] == rows]] = True
    return drawn & (weights > 0)
