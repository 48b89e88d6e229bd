"""The bits of a mask: which columns each stands for, what it costs, and which masks are allowed."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from metaopt.core import InputError, Mask, checked_count, unknown

Feature = str | int
Groups = Mapping[str, Iterable[Feature]] | Iterable[Iterable[Feature]]
Costs = Mapping[Any, float] | Sequence[float] | np.ndarray


class Bits:
    """One bit for each group of columns, and one for each column outside the groups.

    A feature is given by the name of a column or group, or by a column's position.

    Attributes
    ----------
    names : list of str
        Each bit's name. A group stands where its first column does.
    of_column : int array
        Each column's bit.
    costs : float array
        Each bit's cost: unless it is given, the sum of its columns' costs, which default to 1.
    """

    def __init__(
        self, columns: Sequence[str], groups: Groups | None = None, costs: Costs | None = None
    ) -> None:
        self.columns = list(columns)
        self._positions = {name: position for position, name in enumerate(self.columns)}
        owners = self._owners(() if groups is None else groups)
        self.names = list(dict.fromkeys(owners))
        self._bits = {name: bit for bit, name in enumerate(self.names)}
        self.of_column = np.array([self._bits[owner] for owner in owners], dtype=np.intp)
        self.costs = self._costs({} if costs is None else costs)

    def find(self, features: Any) -> list[int]:
        """The bits of one feature or several, or of a bool mask over the bits."""
        features = _listed(features)
        if features and all(isinstance(each, bool | np.bool_) for each in features):
            if len(features) != len(self.names):
                raise InputError(f"A mask needs {len(self.names)} bits, not {len(features)}.")
            return np.flatnonzero(features).tolist()
        return [
            self._bits[each] if each in self._bits else int(self.of_column[self._position(each)])
            for each in features
        ]

    def variable(
        self,
        required: Any = (),
        banned: Any = (),
        min_features: int | None = None,
        max_features: int | None = None,
        n_features: int | None = None,
    ) -> Mask:
        """The masks that meet these constraints. Impossible ones are refused."""
        limits = {"least": min_features, "greatest": max_features, "exact": n_features}
        for kind, limit in limits.items():
            if limit is not None:
                checked_count(f"{kind} number of features", limit, 1)
        on, off = self.find(required), self.find(banned)
        if both := sorted(set(on) & set(off)):
            raise InputError(f"{self.names[both[0]]!r} is both required and banned. Choose one.")
        least = max(min_features or 1, n_features or 1)
        most = min(filter(None, (max_features, n_features)), default=None)
        return Mask(len(self.names), required=on, banned=off, least=least, most=most)

    def mask(self, features: Any) -> np.ndarray:
        """A bool mask from features, or from one 0 or 1 for each bit."""
        features = _listed(features)
        if len(features) == len(self.names) and set(features) <= {0, 1}:
            return np.array(features, dtype=bool)
        return np.isin(np.arange(len(self.names)), self.find(features))

    def share(self, masks: np.ndarray) -> np.ndarray:
        """Each mask's part of the cost of all features."""
        return (masks * self.costs).sum(axis=-1) / self.costs.sum()

    def _position(self, column: Any) -> int:
        if isinstance(column, Integral):
            if not 0 <= int(column) < len(self.columns):
                last = len(self.columns) - 1
                raise InputError(f"There is no feature {column}: positions run from 0 to {last}.")
            return int(column)
        if column in self._positions:
            return self._positions[column]
        plain = str(column).strip().casefold()
        alike = [at for name, at in self._positions.items() if name.strip().casefold() == plain]
        if len(alike) != 1:
            raise unknown("feature", column, [*self.columns, *getattr(self, "names", ())])
        return alike[0]

    def _owners(self, groups: Groups) -> list[str]:
        """For each column, the name of its group, or its own."""
        named = groups.items() if isinstance(groups, Mapping) else ((None, g) for g in groups)
        grouped: dict[int, str] = {}
        for name, members in named:
            positions = sorted({self._position(member) for member in _listed(members)})
            if not positions:
                raise InputError("A group needs at least one column.")
            name = "+".join(self.columns[at] for at in positions) if name is None else str(name)
            if self._positions.get(name, positions[0]) not in positions:
                raise InputError(f"The group {name!r} has the name of another column. Rename it.")
            if taken := [at for at in positions if at in grouped]:
                raise InputError(f"{self.columns[taken[0]]!r} is in two groups. Keep it in one.")
            grouped.update(dict.fromkeys(positions, name))
        return [grouped.get(at, name) for at, name in enumerate(self.columns)]

    def _costs(self, costs: Any) -> np.ndarray:
        if not hasattr(costs, "items"):
            if np.shape(costs) != (len(self.columns),):
                raise InputError(
                    f"costs needs a number for each of the {len(self.columns)} columns, "
                    "or a dict from names to numbers."
                )
            costs = dict(enumerate(costs))
        of_columns, of_groups = np.ones(len(self.columns)), {}
        for feature, given in costs.items():
            if feature in self._bits:
                of_groups[self._bits[feature]] = _checked_cost(feature, given)
            else:
                of_columns[self._position(feature)] = _checked_cost(feature, given)
        of_bits = np.bincount(self.of_column, of_columns)
        of_bits[list(of_groups)] = list(of_groups.values())
        if not of_bits.any():
            raise InputError("Every cost is 0. Give some feature a cost, or set size_weight=0.")
        return of_bits


def _listed(features: Any) -> list[Any]:
    if features is None:
        return []
    return [features] if isinstance(features, str | Integral) else list(features)


def _checked_cost(feature: Any, cost: Any) -> float:
    try:
        if 0 <= float(cost) < np.inf:
            return float(cost)
    except (TypeError, ValueError):
        pass
    raise InputError(f"The cost of {feature!r} must be a number from 0, not {cost!r}.")
