"""Reads Optuna's trials as points of a space and their evaluations."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from metaopt.core import Bit, Choice, Evaluation, Integer, Real, Space, Variable
from metaopt.solvers.bridges.genes import FAILED

Distributions = dict[str, BaseDistribution | None]
"""Each parameter seen, with its `by_position` distribution; None if trials differ in that."""
_BIT = CategoricalDistribution((False, True))


def by_position(distribution: BaseDistribution) -> BaseDistribution:
    """A distribution whose choices are replaced by their positions, unless they are a bit.

    Choices do not survive storage: JSON turns a tuple into a list, and cannot hold an object.
    """
    if not isinstance(distribution, CategoricalDistribution):
        return distribution
    return _BIT if _is_bit(distribution) else _positions(len(distribution.choices))


@cache
def _positions(count: int) -> CategoricalDistribution:
    return CategoricalDistribution(range(count))


def _is_bit(distribution: CategoricalDistribution) -> bool:
    choices = distribution.choices
    return all(isinstance(each, bool) for each in choices) and len(set(choices)) == 2


def widen(union: Distributions, trial: FrozenTrial) -> None:
    """Add a trial's parameters, other than the constant ones."""
    for name, distribution in trial.distributions.items():
        kind = by_position(distribution)
        if not kind.single() and not same(union.setdefault(name, kind), kind):
            union[name] = None


def same(first: BaseDistribution | None, second: BaseDistribution) -> bool:
    """Of `by_position` distributions. Optuna's `==` takes False and True for 0 and 1."""
    return first is second or (_BIT is not first and _BIT is not second and first == second)


def space_of(union: Mapping[str, BaseDistribution | None]) -> Space:
    """A parameter whose range varies is searched as a share of the range that it is asked with."""
    return Space({name: _variable(kind) if kind else Real(0, 1) for name, kind in union.items()})


def value_at(distribution: BaseDistribution, coordinate: float) -> Any:
    """The parameter's value at a coordinate from 0 to 1."""
    variable = _variable(distribution)
    return external(distribution, variable.values(variable.snap(np.array([[coordinate]])))[0])


def external(distribution: BaseDistribution, value: Any) -> Any:
    """A variable's value as Optuna's parameter: a choice's position becomes the choice."""
    is_bit = isinstance(value, bool)
    return value if is_bit else distribution.to_external_repr(value)


def point_of(trial: FrozenTrial, space: Space, fill: np.ndarray) -> np.ndarray:
    """A trial's coordinates, with those of `fill` for the parameters that it lacks."""
    point = fill.copy()
    for index, name in enumerate(space.variables):
        if name in trial.params and not (kind := trial.distributions[name]).single():
            variable, value = _variable(kind), trial.params[name]
            is_choice = isinstance(variable, Choice)
            point[index] = variable.encode(kind.to_internal_repr(value) if is_choice else value)
    return np.clip(point, 0, 1)


def evaluation_of(trial: FrozenTrial, directions: Sequence[StudyDirection]) -> Evaluation:
    """A finished trial's outcome. What the study maximises is negated."""
    if trial.state == TrialState.FAIL or trial.values is None:
        return Evaluation.failure(f"Trial {trial.number} gave no value.")
    if any(violation > 0 for violation in _violations(trial)):
        return Evaluation.failure(f"Trial {trial.number} breaks a constraint.")
    values = [
        max(-value if direction == StudyDirection.MAXIMIZE else value, -FAILED)
        for value, direction in zip(trial.values, directions, strict=True)
    ]
    if np.inf in values:
        return Evaluation.failure(f"Trial {trial.number} gave an infinite value.")
    evaluation = Evaluation.of(values)
    return evaluation._replace(status="stopped") if trial.state == TrialState.PRUNED else evaluation


def objective_names(count: int) -> tuple[str, ...]:
    return tuple(f"value_{index}" for index in range(count)) if count > 1 else ("fitness",)


def _violations(trial: FrozenTrial) -> Iterable[float]:
    if hasattr(trial, "constraints"):
        return trial.constraints.values()
    return trial.system_attrs.get("constraints") or ()  # where Optuna 4 keeps them


def _variable(distribution: Any) -> Variable:
    if isinstance(distribution, CategoricalDistribution):
        return Bit() if _is_bit(distribution) else Choice(range(len(distribution.choices)))
    kind = Integer if isinstance(distribution, IntDistribution) else Real
    return kind(distribution.low, distribution.high, distribution.log, distribution.step)
