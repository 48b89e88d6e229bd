"""Checks for solver authors: the contract of the search loop, and bias to the centre."""

import contextlib
import logging
import math
import random
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metaopt.core import (
    Choice,
    InputError,
    Integer,
    Mask,
    Problem,
    Real,
    Search,
    Solver,
    SolverError,
    Space,
    checked_count,
    make_solver,
    minimize,
    solver_registry,
)
from metaopt.problems.benchmarks import benchmark_problem

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("metaopt")


def _bowl(point: np.ndarray) -> float:
    return float(((point - np.linspace(0.2, 0.9, len(point))) ** 2).sum())


class _Case(NamedTuple):
    where: str
    space: Space
    mend: str
    score: Callable[[np.ndarray], float] = _bowl
    must_move: bool = False


_BITS, _REALS = Space(Mask(16)), Space(Real(-1, 1, size=10))
_MIXED = Space(
    {"mask": Mask(8), "rate": Real(0.01, 1, log=True), "n": Integer(1, 9), "kind": Choice("abc")}
)
_ANY_SPACE = "Correct that line. To refuse a kind of space, raise metaopt.InputError."
_ONE_VARIABLE = "Do not assume two coordinates: there is no cut point, and no second index."
_TIES = "Do not divide by the spread of the fitness, or assume that one point is better."
_FAILURES = "A failed candidate has the fitness inf. Use ranks, or leave it out with np.isfinite."
_ON_BITS = _Case("on bits", _BITS, _ANY_SPACE, must_move=True)
_ON_REALS = _Case("on reals", _REALS, _ANY_SPACE, must_move=True)
_CASES = [
    _ON_BITS,
    _ON_REALS,
    _Case("on a mixed space", _MIXED, _ANY_SPACE, must_move=True),
    _Case("on a space of one variable, a real", Space(Real(0, 1)), _ONE_VARIABLE),
    _Case("on a space of one variable, a bit", Space(Mask(1, least=0)), _ONE_VARIABLE),
    *(
        _Case(where, space, mend, score)
        for space in (_BITS, _REALS)
        for where, mend, score in [
            ("on tied fitness", _TIES, lambda u: 1.0),
            ("on failed candidates", _FAILURES, lambda u: math.inf if u[0] > 0.5 else _bowl(u)),
        ]
    ),
]
# How to mend each batch that the search loop refuses, by the words of its complaint.
_BAD_BATCHES = {
    "yielded the shape": "Yield a 2-D array with a row for each candidate; one point is x[None].",
    "yielded NaN": "Look for 0/0 or inf - inf before that line.",
    "yielded points outside": "Keep points in range with np.clip(x, 0, 1) before yielding them.",
}
_USE_RNG = "Draw every random number from run.rng, and keep no state outside search()."


def check_solver(solver: Any) -> None:
    """Run a solver on small problems, and raise an AssertionError that lists its faults.

    It finds a wrong shape, NaN or out-of-range points, global or unseeded randomness, never
    moving, and failing on one variable, on tied fitness or on failed candidates. A solver may
    refuse some kinds of space with an `InputError`. `solver` is anything that `minimize` takes.

    It warns of a solver that maximises, ignores the fitness, or leaves its budget unspent.
    """
    solver = make_solver(solver)
    faults: dict[str, str] = {}  # by kind, so that each is told once
    refusals = []  # of the cases that stand for a kind of space
    for case in _CASES:
        before = _global_random_state()
        try:
            found = _faults(solver, case)
        except InputError as refusal:
            found = {}
            if case.must_move:
                refusals.append(refusal)
        except SolverError as error:
            found = _explain(str(error), case)
        if _global_random_state() != before:
            found["random"] = f"It uses the global random state of numpy or random.\n  {_USE_RNG}"
        for kind, fault in found.items():
            faults.setdefault(kind, fault)
    if len(refusals) == sum(case.must_move for case in _CASES):
        faults["refuses"] = f"It refuses every space: {refusals[0]}\n  Accept bits or reals."
    if faults:
        listed = "".join(f"\n- {fault}" for fault in faults.values())
        raise AssertionError(f"{type(solver).__name__} has {len(faults)} fault(s):{listed}")
    for case in _ON_REALS, _ON_BITS:  # the first that it takes
        with contextlib.suppress(InputError, SolverError):
            return _warn_of_weakness(solver, case)


def _warn_of_weakness(solver: Solver, case: _Case) -> None:
    """Neither is a fault: random search ignores the fitness, and a local search ends early."""
    turned = case._replace(score=lambda point: len(point) - case.score(point))
    told, misled = _run(solver, case)[0], _run(solver, turned)[0]

    def true_fitness(search: Search) -> float:
        points = case.space.points([each.key for each in search.records])
        return float(np.mean([case.score(point) for point in points]))

    if not solver.multi_objective and true_fitness(told) >= true_fitness(misled):
        log.warning(
            "%s does no better than when the fitness is reversed. Lower fitness is better, and "
            "each yield returns the fitness of its batch.",
            told.name,
        )
    if (spent := len(told.records)) < 0.9 * (budget := told.run.budget or 0):
        log.warning(
            "%s stops after %d of a budget of %d evaluations. To spend as many as its rivals, "
            "loop over run.iterations().",
            told.name,
            spent,
            budget,
        )


def _faults(solver: Solver, case: _Case) -> dict[str, str]:
    (first, moved), (again, _) = _run(solver, case), _run(solver, case)
    faults = {}
    if [each.key for each in first.records] != [each.key for each in again.records]:
        faults["random"] = f"One seed gives two different runs {case.where}.\n  {_USE_RNG}"
    if case.must_move and not moved:
        faults["still"] = (
            f"It never moves {case.where}: it proposes no new candidate after its first batch.\n"
            "  Loop over run.iterations(), and yield changed points. A bit changes only when "
            "its coordinate crosses 0.5."
        )
    return faults


def _run(solver: Solver, case: _Case) -> tuple[Search, bool]:
    """A finished search, and whether the solver got past its first batch."""
    problem = Problem()
    problem.space = case.space
    problem.objectives = ("first", "second") if solver.multi_objective else ("fitness",)
    budget = max(300, 4 * (getattr(solver, "population", None) or 0))
    search, batches = Search(problem, solver, budget=budget, seed=0), []
    while not search.done:
        points = [case.space.encode(candidate) for candidate in search.ask()]
        if solver.multi_objective:
            search.tell([(case.score(point), case.score(1 - point)) for point in points])
        else:
            search.tell([case.score(point) for point in points])
        batches.append(len(points))
    moved = len(batches) > 1 or sum(batches) > budget / 2  # one batch may be the whole plan
    return search, moved


def _explain(error: str, case: _Case) -> dict[str, str]:
    kind = next((words for words in _BAD_BATCHES if words in error), error.splitlines()[-1])
    mends = [_BAD_BATCHES[kind]] if kind in _BAD_BATCHES else []
    if not (mends and case.must_move):
        mends.append(case.mend)
    return {kind: f"It fails {case.where}. {error}\n  {' '.join(mends)}"}


def _global_random_state() -> tuple[Any, ...]:
    return random.getstate(), *(np.asarray(part).tobytes() for part in np.random.get_state())  # noqa: NPY002


def centre_bias(
    solvers: Any = None,
    problem: str = "sphere",
    *,
    dim: int = 10,
    budget: int = 3000,
    runs: int = 5,
) -> "pd.DataFrame":
    """Show which solvers only look good when the optimum is at the centre of the box.

    Each solver runs on a continuous test problem with the optimum `centred`, and `shifted`. The
    table has those median results, their `ratio`, and `biased` where shifting makes the result
    over 100 times worse. By default it has every registered solver that takes reals.
    """
    import pandas as pd

    from metaopt.study.analysis.centre_bias import bias_table
    from metaopt.study.settings.checking import listed

    checked_count("runs", runs, 1)
    centred, shifted = (
        [benchmark_problem(problem, dim, seed, shift) for seed in range(runs)]
        for shift in (False, True)
    )
    if centred[0].space.mask:
        raise InputError(f"{problem} has bits, and so no centre. Choose a continuous problem.")
    if solvers is None:
        solvers = [name for name in solver_registry() if _takes(name, centred[0])]

    def median(solver: Any, problems: Iterable[Problem]) -> float:
        results = (minimize(each, solver, budget=budget, seed=s) for s, each in enumerate(problems))
        return float(np.median([result.fitness for result in results]))

    rows = [(str(each), median(each, centred), median(each, shifted)) for each in listed(solvers)]
    return bias_table(
        pd.DataFrame(rows, columns=["solver", "centred", "shifted"]).set_index("solver")
    )


def _takes(solver: str, problem: Problem) -> bool:
    try:
        Search(problem, solver).stop()
    except InputError:
        return False
    return True
