"""Types for a solver's settings, whose limits are checked when the solver is built."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from metaopt.core import InputError, Solver, unknown


class Limits(NamedTuple):
    """The least and the greatest value of a numeric setting."""

    low: float
    high: float = math.inf


Chance = Annotated[float, Limits(0, 1)]
Weight = Annotated[float, Limits(0)]
Count = Annotated[int, Limits(1)]
Population = Annotated[int, Limits(2)]


@dataclass(frozen=True)
class CheckedSolver(Solver):
    """A solver that refuses a setting outside the `Limits` or the `Literal` of its type."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, allowed = getattr(self, field.name), get_args(field.type)
            if get_origin(field.type) is Literal and value not in allowed:
                raise unknown(f"{type(self).__name__} {field.name}", value, allowed)
            if get_origin(field.type) is Annotated and isinstance(allowed[1], Limits):
                self._check_number(field.name, value, allowed[0] is int, allowed[1])

    def _check_number(self, name: str, value: Any, whole: bool, limits: Limits) -> None:
        is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
        if is_number and math.isfinite(value) and limits.low <= value <= limits.high:
            return
        span = f"from {limits.low} to {limits.high}"
        raise InputError(
            f"The {type(self).__name__} setting {name} must be a {'whole ' * whole}number "
            f"{span if limits.high < math.inf else f'of at least {limits.low}'}, not {value!r}."
        )
