"""The kinds of variable. Each reads its values from coordinates in [0, 1]."""

import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real as Number
from typing import Any

import numpy as np

from metaopt.core.errors import InputError, checked_count

# A coordinate is a float, and tells no more values apart.
_MOST_LEVELS = 2**52


@dataclass(frozen=True)
class Variable(ABC):
    """One part of a space.

    `when=("kernel", ["poly"])` makes it exist only while the earlier variable
    `kernel` has one of the listed values.
    """

    when: tuple[str, Sequence[Any]] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.when is None:
            return
        if not isinstance(self.when, tuple | list) or len(self.when) != 2:
            raise InputError(f'Write when=("name", [values]), not when={self.when!r}.')
        parent, enabling = self.when
        if isinstance(enabling, str) or not isinstance(enabling, Iterable):
            object.__setattr__(self, "when", (parent, (enabling,)))

    @property
    def dim(self) -> int:
        """The number of coordinates that it takes."""
        return 1

    @property
    @abstractmethod
    def levels(self) -> int:
        """The number of values of each coordinate, or 0 for a continuum."""

    @property
    def count(self) -> float:
        """The number of different values."""
        return self.levels or math.inf

    def snap(self, x: np.ndarray) -> np.ndarray:
        """Move each row to the one point that stands for its value."""
        return (self._index(x) + 0.5) / self.levels if self.levels else x

    @abstractmethod
    def values(self, snapped: np.ndarray) -> Any:
        """The value of each snapped row."""

    @abstractmethod
    def encode(self, value: Any) -> Any:
        """Coordinates that decode to `value`, or to the nearest value."""

    def _index(self, x: np.ndarray) -> np.ndarray:
        return np.minimum((x * self.levels).astype(np.int64), self.levels - 1)


@dataclass(frozen=True)
class Bit(Variable):
    """True or false: true where its coordinate is above 0.5."""

    @property
    def levels(self) -> int:
        return 2

    def snap(self, x: np.ndarray) -> np.ndarray:
        return x > 0.5

    def values(self, snapped: np.ndarray) -> Any:
        return (snapped[:, 0] > 0.5).tolist()

    def encode(self, value: Any) -> Any:
        return np.asarray(value, dtype=float)


@dataclass(frozen=True)
class Choice(Variable):
    """One of several options that have no order."""

    options: Sequence[Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        options: Any = self.options
        if isinstance(options, set | frozenset):  # its order differs from process to process
            options = sorted(options, key=repr)
        object.__setattr__(self, "options", tuple(options) if np.iterable(options) else ())
        if not self.options:
            raise InputError("A Choice needs a list of at least one option.")

    @property
    def levels(self) -> int:
        return len(self.options)

    def values(self, snapped: np.ndarray) -> Any:
        return [self.options[index] for index in self._index(snapped[:, 0])]

    def encode(self, value: Any) -> Any:
        return (self.options.index(value) + 0.5) / self.levels


@dataclass(frozen=True)
class Real(Variable):
    """A number from `low` to `high`, on a log scale or in steps; with `size`, a vector of them."""

    low: float
    high: float
    log: bool = False
    step: float | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_range(self.low, self.high, self.step)
        if self.log and (self.low <= 0 or self.step is not None):
            raise InputError("A log scale needs a range above 0, and takes no step.")
        if self.log and float(self.high) / float(self.low) == math.inf:
            raise InputError(f"The range {self.low} to {self.high} is too wide. Narrow it.")
        if self.size is not None:
            checked_count("size", self.size, 1)

    @property
    def dim(self) -> int:
        return self.size or 1

    @property
    def levels(self) -> int:
        if self.step is None:
            return int(self.low == self.high)
        return math.floor((self.high - self.low) / self.step + 1e-9) + 1

    @property
    def count(self) -> float:
        return self.levels**self.dim or math.inf

    def values(self, snapped: np.ndarray) -> Any:
        numbers = np.clip(self._numbers(snapped), self.low, self.high)
        return numbers if self.size else numbers[:, 0].tolist()

    def encode(self, value: Any) -> Any:
        value = np.clip(value, self.low, self.high)
        if self.levels:
            index = np.rint((value - self.low) / (self.step or 1))
            return (np.minimum(index, self.levels - 1) + 0.5) / self.levels
        if self.log:
            return np.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def _numbers(self, snapped: np.ndarray) -> np.ndarray:
        if self.levels:
            return self.low + self._index(snapped) * float(self.step or 0)
        if self.log:
            return self.low * (self.high / self.low) ** snapped
        return self.low + snapped * (self.high - self.low)


@dataclass(frozen=True)
class Integer(Variable):
    """A whole number from `low` to `high`, both included, in steps or on a log scale."""

    low: int
    high: int
    log: bool = False
    step: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_range(self.low, self.high, self.step)
        if any(n != int(n) or abs(n) > 2**53 for n in (self.low, self.high, self.step)):
            raise InputError("An Integer needs whole numbers, up to 2**53, for its range and step.")
        if self.log and (self.low < 1 or self.step != 1):
            raise InputError("A log scale needs a range from 1 up, and takes no step.")

    @property
    def levels(self) -> int:
        return int((self.high - self.low) // self.step) + 1

    def snap(self, x: np.ndarray) -> np.ndarray:
        return self.encode(self._numbers(x))

    def values(self, snapped: np.ndarray) -> Any:
        return self._numbers(snapped[:, 0]).tolist()

    def encode(self, value: Any) -> Any:
        value = np.clip(value, self.low, self.high)
        if self.log:
            return np.log(value / (self.low - 0.5)) / math.log(self._log_span)
        return (np.minimum(np.rint((value - self.low) / self.step), self.levels - 1) + 0.5) / (
            self.levels
        )

    @property
    def _log_span(self) -> float:
        # Half a unit at each end gives the two end values their full share.
        return (self.high + 0.5) / (self.low - 0.5)

    def _numbers(self, x: np.ndarray) -> np.ndarray:
        if not self.log:
            return (self.low + self._index(x) * self.step).astype(np.int64)
        numbers = np.rint((self.low - 0.5) * self._log_span**x)
        return np.clip(numbers, self.low, self.high).astype(np.int64)


@dataclass(frozen=True)
class Mask(Bit):
    """`size` bits that choose a subset. Decoding repairs any point into a valid subset.

    Parameters
    ----------
    size : int
        The number of bits.
    required, banned : sequence of int
        Positions that are always on, and always off.
    least, most : int
        Limits on the number of bits that are on. `least=0` allows the empty mask.
    """

    size: int
    required: Sequence[int] = ()
    banned: Sequence[int] = ()
    least: int = 1
    most: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_count("size of a mask", self.size, 1)
        checked_count("least number of bits", self.least, 0)
        if self.most is not None:
            checked_count("greatest number of bits", self.most, 0)
        for name in ("required", "banned"):
            given = getattr(self, name)
            given = given if np.iterable(given) else [given]
            positions = sorted({checked_count(f"{name} position", each, 0) for each in given})
            if positions and positions[-1] >= self.size:
                raise InputError(f"The {name} positions must be from 0 to {self.size - 1}.")
            object.__setattr__(self, name, tuple(positions))
        if both := sorted(set(self.required) & set(self.banned)):
            raise InputError(f"The features at {both} are both required and banned.")
        fewest, most = self.limits
        if fewest > most:
            raise InputError(
                f"No subset meets the constraints: it needs at least {fewest} features and can "
                f"have at most {most} ({self.size} in all, {len(self.required)} required, "
                f"{len(self.banned)} banned)."
            )

    @property
    def dim(self) -> int:
        return self.size

    @property
    def limits(self) -> tuple[int, int]:
        """The fewest and the most bits that a valid mask has on."""
        allowed = self.size - len(self.banned)
        most = allowed if self.most is None else min(self.most, allowed)
        return max(self.least, len(self.required)), most

    @property
    def count(self) -> float:
        fewest, most = self.limits
        fixed = len(self.required)
        free, total = self.size - fixed - len(self.banned), 0
        for chosen in range(fewest, most + 1):
            total += math.comb(free, chosen - fixed)
            if total > 2**62:
                return math.inf
        return total

    def snap(self, x: np.ndarray) -> np.ndarray:
        if self.required or self.banned:
            x = x.astype(float)
            x[:, self.required] = 2.0
            x[:, self.banned] = -1.0
        masks = x > 0.5
        fewest, most = self.limits
        sizes = masks.sum(axis=1)
        for row in ((sizes < fewest) | (sizes > most)).nonzero()[0]:
            masks[row] = _largest(x[row].astype(float), min(max(sizes[row], fewest), most))
        return masks

    def values(self, snapped: np.ndarray) -> Any:
        return snapped > 0.5


def _largest(point: np.ndarray, count: int) -> np.ndarray:
    """The `count` largest coordinates. Ties follow a hash, since indices favour early columns."""
    bar = np.sort(point)[-max(count, 1)]
    chosen, tied = point > bar, np.flatnonzero(point == bar)
    wanted = count - np.count_nonzero(chosen)
    if wanted < len(tied):
        digest = np.uint64(zlib.crc32((point + 0.0).tobytes()))
        mixed = (tied.astype(np.uint64) << np.uint64(32)) + digest
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's finaliser
            mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(multiplier)
        tied = tied[mixed.argpartition(wanted)[:wanted]]
    chosen[tied] = True
    return chosen


def _check_range(low: Any, high: Any, step: Any) -> None:
    known = isinstance(low, Number) and isinstance(high, Number)
    width = float(high) - float(low) if known else math.nan
    if not 0 <= width < math.inf:
        raise InputError(f"The range {low!r} to {high!r} must ascend, and have a finite width.")
    if step is not None and not (isinstance(step, Number) and 0 < float(step) < math.inf):
        raise InputError(f"A step must be above 0, not {step!r}.")
    if step is not None and width / float(step) >= _MOST_LEVELS:
        raise InputError(f"The range {low} to {high} has over 2**52 steps. Use fewer, or a Real.")
