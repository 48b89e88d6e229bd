"""A space turns points of the unit cube into candidates, with no randomness."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from metaopt.core.errors import InputError, unknown
from metaopt.core.variables import Bit, Choice, Mask, Variable

# Conditional spaces up to this many combinations are counted exactly, by listing them.
_LISTABLE = 50_000


class Space:
    """What a solver searches: one variable, or several by name.

    One variable decodes to its bare value (for a `Mask`, a bool array); named
    variables decode to a dict of those that are active.

    Parameters
    ----------
    variables : Variable or mapping of name to Variable
    tidy : callable, optional
        Rewrites a decoded dict into its plain form, so that candidates which
        mean the same share one evaluation.

    Attributes
    ----------
    dim : int
        The number of coordinates.
    levels : int array
        For each coordinate its number of values, or 0 for a real.
    is_bit, is_choice : bool arrays
        The coordinates of bits, and of unordered choices.
    slices : dict
        The coordinates of each variable.
    """

    def __init__(
        self,
        variables: Variable | Mapping[str, Variable],
        tidy: Callable[[dict[str, Any]], Mapping[str, Any]] | None = None,
    ) -> None:
        if not isinstance(variables, Variable | Mapping):
            raise InputError(
                f"A space is a variable, such as Real(0, 1), or a dict of them, not {variables!r}."
            )
        self.named = not isinstance(variables, Variable)
        self.variables = {"x": variables} if isinstance(variables, Variable) else dict(variables)
        self.tidy = tidy
        if not self.variables:
            raise InputError("A space needs at least one variable.")
        self.slices: dict[str, slice] = {}
        self.dim = 0
        for name, variable in self.variables.items():
            if not isinstance(variable, Variable):
                raise InputError(
                    f"{name!r} must be a Bit, Integer, Real, Choice or Mask, not {variable!r}. "
                    "Write a list of values as Choice([...]), and a range as Real(low, high)."
                )
            if variable.when:
                self._check_condition(*variable.when)
            self.slices[name] = slice(self.dim, self.dim + variable.dim)
            self.dim += variable.dim
        self.levels = self._by_coordinate(lambda variable: variable.levels)
        self.is_bit = self._by_coordinate(lambda variable: isinstance(variable, Bit))
        self.is_choice = self._by_coordinate(lambda variable: isinstance(variable, Choice))
        self._conditional = tidy is not None or any(v.when for v in self.variables.values())
        self._bits = int(self.is_bit.sum())

    def __repr__(self) -> str:
        return f"Space({self.variables if self.named else self.variables['x']!r})"

    @property
    def mask(self) -> Mask | None:
        """The variable of a space that is one bare mask, and otherwise None."""
        variable = None if self.named else self.variables["x"]
        return variable if isinstance(variable, Mask) else None

    @cached_property
    def size(self) -> float:
        """The number of different candidates; for a large conditional space, an upper bound."""
        counts = [variable.count for variable in self.variables.values()]
        if math.inf in counts:
            return math.inf
        if self._conditional and math.prod(self.levels.tolist()) <= _LISTABLE:
            return len(self.grid())
        return math.prod(counts)

    def grid(self) -> np.ndarray:
        """One point for each candidate of a small discrete space."""
        axes: list[Any] = []
        for variable in self.variables.values():
            centres = (np.arange(variable.levels) + 0.5) / variable.levels
            if getattr(variable, "log", False):
                centres = variable.encode(np.arange(variable.low, variable.high + 1))  # type: ignore[attr-defined]
            axes += [centres] * variable.dim
        return np.unique(self.snap(np.array(list(itertools.product(*axes)))), axis=0)

    def snap(self, x: np.ndarray) -> np.ndarray:
        """Repair each row, and move it to the one point that stands for its candidate."""
        x = np.atleast_2d(x)
        snapped = np.empty(x.shape)
        for name, variable in self.variables.items():
            snapped[:, self.slices[name]] = variable.snap(x[:, self.slices[name]])
        if self._conditional:
            self._merge_equivalents(snapped)
        return snapped

    def decode(self, x: np.ndarray) -> Any:
        """The candidate of each row: an array for a bare vector or mask, otherwise a list."""
        return self.values(self.snap(x))

    def values(self, snapped: np.ndarray) -> Any:
        """As `decode`, for rows that are snapped already."""
        columns = {
            name: variable.values(snapped[:, self.slices[name]])
            for name, variable in self.variables.items()
        }
        if not self.named:
            return columns["x"]
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        return [self._active(row) for row in rows]

    def encode(self, candidate: Any) -> np.ndarray:
        """A point that decodes to `candidate`. Variables that it leaves out take the middle."""
        if self.named and not isinstance(candidate, Mapping):
            raise InputError(f"A candidate of this space is a dict, not {candidate!r}.")
        point = np.full(self.dim, 0.5)
        for name, value in (candidate if self.named else {"x": candidate}).items():
            if name not in self.variables:
                raise unknown("variable", name, self.variables)
            try:
                point[self.slices[name]] = self.variables[name].encode(value)
            except (TypeError, ValueError):
                point[self.slices[name]] = np.nan
        if np.isnan(point).any():
            name = next(name for name, part in self.slices.items() if np.isnan(point[part]).any())
            value = candidate[name] if self.named else candidate
            raise InputError(f"{value!r} is no value of {self.variables[name]!r}.")
        return point

    def keys(self, snapped: np.ndarray) -> list[bytes]:
        """Compact bytes for each snapped row, equal exactly where the candidates are equal."""
        if self._bits == self.dim:
            packed = np.packbits(snapped > 0.5, axis=1)
        else:
            numbers = np.ascontiguousarray(snapped[:, ~self.is_bit] + 0.0, dtype="<f8")
            bits = np.packbits(snapped[:, self.is_bit] > 0.5, axis=1)
            packed = np.hstack([bits, numbers.view(np.uint8)])
        return np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")[:, 0].tolist()

    def points(self, keys: Sequence[bytes]) -> np.ndarray:
        """The snapped rows that `keys` came from."""
        split = (self._bits + 7) // 8
        width = split + 8 * (self.dim - self._bits)
        packed = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), width)
        bits = np.unpackbits(packed[:, :split], axis=1, count=self._bits)
        if self._bits == self.dim:
            return bits.astype(float)
        snapped = np.empty((len(keys), self.dim))
        snapped[:, self.is_bit] = bits
        snapped[:, ~self.is_bit] = np.ascontiguousarray(packed[:, split:]).view("<f8")
        return snapped

    def bits_on(self, key: bytes) -> int:
        """How many bits of a key's candidate are on."""
        return int.from_bytes(key[: (self._bits + 7) // 8]).bit_count()

    def _check_condition(self, parent: str, enabling: Sequence[Any]) -> None:
        if parent not in self.slices:
            raise unknown("earlier variable", parent, self.slices)
        if isinstance(choice := self.variables[parent], Choice):
            for value in enabling:
                if value not in choice.options:
                    raise unknown(f"option of {parent}", value, choice.options)

    def _by_coordinate(self, read: Callable[[Variable], Any]) -> np.ndarray:
        variables = self.variables.values()
        return np.repeat([read(v) for v in variables], [v.dim for v in variables])

    def _active(self, candidate: Mapping[str, Any]) -> dict[str, Any]:
        active: dict[str, Any] = {}
        for name, variable in self.variables.items():
            parent, enabling = variable.when or (None, ())
            if parent is None or (parent in active and active[parent] in enabling):
                active[name] = candidate.get(name)
        return active

    def _merge_equivalents(self, snapped: np.ndarray) -> None:
        for point, candidate in zip(snapped, self.values(snapped), strict=True):
            tidied = self.tidy(dict(candidate)) if self.tidy else candidate
            for name, value in tidied.items():
                before = candidate.get(name)
                if value is not before and not np.array_equal(value, before):
                    point[self.slices[name]] = self.variables[name].encode(value)
            for name in self.variables.keys() - self._active(tidied).keys():
                point[self.slices[name]] = 0.0


def as_space(space: Space | Variable | Mapping[str, Variable]) -> Space:
    """Accept a bare variable or a dict of them wherever a space is wanted."""
    return space if isinstance(space, Space) else Space(space)
